//! Which of an app's deletions Cluster API is not ready for.

use std::collections::HashMap;

use super::{Change, Estate, effect};
use crate::model::cluster_api::{self, Object, Role};
use crate::model::key::ResourceKey;
use crate::plan::guard::Cause;
use crate::plan::resource::{Observed, Resource};
use crate::plan::steps::{Fates, Left};

/// Whether Cluster API may depend on any of the objects that are to go.
pub fn is_concerned(resources: &[Resource], doomed: &[&ResourceKey], cause: Cause) -> bool {
    // A prune looks into a Namespace anyway.
    let may_matter = |key: &&ResourceKey| {
        key.kind.ends_with("MachineTemplate")
            || key.kind.ends_with("ConfigTemplate")
            || (key.is_namespace() && cause == Cause::Cascade)
    };
    !doomed.is_empty() && (resources.iter().any(|it| cluster_api::is_related(&it.key)) || doomed.iter().any(may_matter))
}

/// Why each of `doomed` that would cost a cluster, or its workers along with that, has to be held.
///
/// `is_selected` picks the objects that the same sync makes.
pub fn stakes(
    resources: &[Resource],
    doomed: &[&Observed],
    estate: &Estate,
    is_selected: impl Fn(&ResourceKey) -> bool,
) -> HashMap<ResourceKey, String> {
    let doomed = Vec::from_iter(doomed.iter().map(|it| &it.live.key));
    let is_dropped =
        |key: &ResourceKey| resources.iter().any(|it| it.key == *key && it.extra().is_some_and(|it| !it.going));
    let arrivals = Vec::from_iter(
        resources
            .iter()
            .filter(|it| is_selected(&it.key))
            .filter_map(Change::of)
            .filter(|it| it.live.is_none())
            .map(|it| it.wanted),
    );
    let stake = |key: &ResourceKey| {
        if key.is_namespace() {
            let is_lost = |it: &&Object| {
                it.role == Role::Cluster
                    && it.key.namespace == key.name
                    && !it.is_deleting()
                    && !doomed.contains(&&it.key)
            };
            return estate.objects.iter().find(is_lost).map(|it| format!("it holds {}", it.key));
        }
        let object = estate.objects.iter().find(|it| it.key == *key)?;
        let cluster = estate.cluster_of(object);
        let machines = || estate.members(&cluster).filter(|it| it.role == Role::Machine);
        let head = estate
            .members(&cluster)
            .find(|it| matches!(it.role, Role::Cluster | Role::ControlPlane) && is_dropped(&it.key));
        match (object.role, head) {
            (Role::Cluster, _) => Some(format!(
                "it is a whole cluster, with {} and all its data",
                effect::machines(Some(machines().count() as u64))
            )),
            (Role::ControlPlane, _) => None,
            (_, Some(head)) => Some(format!("it belongs with {}, which is dropped too", head.key)),
            (Role::Machine, None) if object.is_control_plane() => {
                let new = arrivals.iter().filter(|it| it.role == Role::Machine && estate.cluster_of(it) == cluster);
                let members = machines().filter(|it| !it.is_deleting()).chain(new).filter(|it| it.is_control_plane());
                let (going, staying): (Vec<_>, Vec<_>) = members.partition(|it| doomed.contains(&&it.key));
                (going.len() > staying.len()).then(|| {
                    format!(
                        "its control plane would lose {} and keep {}",
                        effect::machines(Some(going.len() as u64)),
                        staying.len()
                    )
                })
            }
            _ => None,
        }
    };
    doomed.iter().filter_map(|key| Some(((*key).clone(), stake(key)?))).collect()
}

impl Fates {
    /// `estate` is an error where it could not be read, and then nothing goes.
    pub fn spare_for_cluster_api(&mut self, resources: &[Resource], estate: Result<&Estate, &str>) {
        let is_leaving = |key: &ResourceKey| {
            let resource = resources.iter().find(|it| it.key == *key);
            resource.is_some_and(|it| {
                it.extra().is_some() && matches!(self.spared.get(key), None | Some(Left::AlreadyGoing))
            })
        };
        let is_cluster = |key: &ResourceKey| Role::of(key) == Some(Role::Cluster);
        let cluster = resources.iter().map(|it| &it.key).find(|key| is_cluster(key) && is_leaving(key));
        let mut wanted = HashMap::new();
        for it in resources.iter().filter_map(Resource::wanted).filter(|it| cluster_api::is_related(&it.key)) {
            wanted.extend(
                cluster_api::references(&it.key, &it.manifest.to_value()).into_iter().map(|used| (used, &it.key)),
            );
        }
        let verdict = |key: &ResourceKey| match (cluster, estate) {
            _ if is_cluster(key) => None,
            // Its controller needs the network, the credentials and all the rest, in order to take Machines down.
            (Some(cluster), _) => Some(Left::Paced(format!("{cluster} to be torn down"))),
            (None, Err(why)) => Some(Left::Paced(format!("a list of Cluster API's objects ({why})"))),
            // A person has confirmed it.
            _ if Role::of(key) == Some(Role::ControlPlane) => None,
            (None, Ok(estate)) => {
                let users = estate.users.get(key).into_iter().flatten().chain(wanted.get(key).copied());
                let user = users.max_by_key(|user| is_leaving(user))?;
                Some(if is_leaving(user) { Left::Paced(format!("{user} to go")) } else { Left::InUse(user.clone()) })
            }
        };
        let doomed = resources.iter().filter(|it| self.deletes(it));
        let spared = Vec::from_iter(doomed.filter_map(|it| Some((it.key.clone(), verdict(&it.key)?))));
        self.spare_with_containers(resources, spared);
    }

    /// Machines go one by one, perhaps for hours after a confirmation, so a pause has to be able to stop that.
    pub fn pause_cluster_api(&mut self, resources: &[Resource]) {
        let going = resources.iter().filter(|it| self.deletes(it) && Role::of(&it.key).is_some());
        let paused = going.map(|it| (it.key.clone(), Left::Paced("the app to be resumed".into()))).collect();
        self.spare_with_containers(resources, paused);
    }

    /// The guard let a Namespace or a CRD go because its contents go too, so it stays while one of them does.
    pub fn spare_with_containers(&mut self, resources: &[Resource], spared: Vec<(ResourceKey, Left)>) {
        for container in resources.iter().filter(|it| it.extra().is_some()).map(|it| &it.key) {
            let holds = |key: &ResourceKey| match container.name.split_once('.') {
                Some((_, group)) if container.is_crd() => key.group == group,
                _ => container.is_namespace() && key.namespace == container.name,
            };
            if let Some((_, why)) = spared.iter().find(|(key, _)| holds(key)) {
                self.spared.entry(container.clone()).or_insert_with(|| why.clone());
            }
        }
        self.spared.extend(spared);
    }
}
