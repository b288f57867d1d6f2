//! Gathers what the guards on Machines need, and has them judge an app's changes and deletions.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use tokio::sync::OwnedMutexGuard;

use super::fates::Selector;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::model::cluster_api::{Object, Role};
use crate::model::key::ResourceKey;
use crate::model::names::MACHINE_BUDGET;
use crate::model::version::Version;
use crate::plan::guard::Cause;
use crate::plan::holds::{Grounds, Objection};
use crate::plan::machines::order::Order;
use crate::plan::machines::skew::{self, Gate, Workload};
use crate::plan::machines::{Change, Estate, effect, removal};
use crate::plan::resource::{Observed, Resource, images};
use crate::plan::steps::{Fates, Left};
use crate::sync::machines;
use crate::task::Task;

/// After this a cluster is asked again, and after the next its last answer is no longer used meanwhile.
const WORKLOAD_AGE: Duration = Duration::from_secs(60);
const TOO_OLD: Duration = Duration::from_secs(120);

/// What each Cluster that was asked has said. One that is slow must hold no worker.
#[derive(Default)]
pub struct Workloads(HashMap<ResourceKey, Asked>);

struct Asked {
    began: Instant,
    task: Option<Task<Result<Workload, String>>>,
    answer: Option<Result<Workload, String>>,
}

/// While a pass has it, no other app decides on Machines of that destination.
pub type Turn = OwnedMutexGuard<()>;

impl Pass<'_> {
    async fn estate(&mut self, setting: &Setting, keys: &[&ResourceKey]) -> Result<Result<Estate, String>, Stop> {
        if self.machine_turn.is_none() && keys.iter().any(|key| Role::of(key) == Some(Role::Machine)) {
            self.machine_turn = Some(setting.destination.machine_turn.clone().lock_owned().await);
        }
        match machines::estate(&setting.destination.cluster, keys).await {
            Err(error) if error.is_outage() => Err(error.into()),
            answer => Ok(answer.map_err(|error| error.to_string())),
        }
    }

    /// `None` if Cluster API has no stake in these deletions.
    pub(super) async fn estate_for_deletions(
        &mut self,
        setting: &Setting,
        resources: &[Resource],
        doomed: &[&Observed],
        cause: Cause,
    ) -> Result<Option<Result<Estate, String>>, Stop> {
        let keys = Vec::from_iter(doomed.iter().map(|it| &it.live.key));
        if !removal::is_concerned(resources, &keys, cause) {
            return Ok(None);
        }
        Ok(Some(Box::pin(self.estate(setting, &keys)).await?))
    }

    pub(super) fn pace(&self, resources: &[Resource], fates: &mut Fates, changes: &[Change], estate: &Estate) {
        let budget =
            self.app.metadata.annotations.get(MACHINE_BUDGET).and_then(|text| text.parse::<NonZeroUsize>().ok());
        let removals = removals(resources, fates);
        fates.notes.extend(
            removals.iter().filter(|it| it.role != Role::Cluster).map(|it| (it.key.clone(), effect::of_deletion(it))),
        );
        let waits = Order {
            changes,
            removals: &removals,
            dropped: &dropped(resources),
            estate,
            budget: budget.map_or(1, usize::from),
        }
        .waits();
        let (deletions, applies): (Vec<_>, _) =
            waits.into_iter().partition(|(key, _)| removals.iter().any(|it| it.key == *key));
        fates.paced.extend(applies);
        let old_members =
            removals.iter().filter(|it| it.role == Role::Machine && it.is_control_plane()).map(|it| &it.key);
        fates.early = old_members.filter(|key| deletions.iter().all(|(paced, _)| paced != *key)).cloned().collect();
        fates.spare_with_containers(
            resources,
            deletions.into_iter().map(|(key, what)| (key, Left::Paced(what))).collect(),
        );
    }

    pub(super) async fn check_machines(
        &mut self,
        setting: &Setting,
        view: &View,
        fates: &mut Fates,
        is_selected: Selector<'_>,
    ) -> Result<Vec<Objection>, Stop> {
        let due = view.resources.iter().filter(|it| Role::of(&it.key).is_some() && is_selected(&it.key));
        let (changes, removals) = (Vec::from_iter(due.filter_map(Change::of)), removals(&view.resources, fates));
        let keys = Vec::from_iter(changes.iter().map(|it| &it.wanted.key).chain(removals.iter().map(|it| &it.key)));
        if keys.is_empty() {
            self.memory.workloads = Workloads::default();
            return Ok(Vec::new());
        }
        let unknown = |why| Stop::Wait(format!("a list of Cluster API's objects ({why})"));
        let mut estate = self.estate(setting, &keys).await?.inspect_err(|_| self.must_poll = true).map_err(unknown)?;
        estate.expect(&changes);
        fates.notes.extend(changes.iter().filter_map(|it| Some((it.wanted.key.clone(), it.effect()?))));
        self.pace(&view.resources, fates, &changes, &estate);

        let dropped = dropped(&view.resources);
        let (gate, mut workloads) = (Gate { changes: &changes, dropped: &dropped, estate: &estate }, HashMap::new());
        let answers =
            Vec::from_iter(gate.questions().into_iter().map(|cluster| (self.ask_workload(setting, &cluster), cluster)));
        let mut silent = Vec::new();
        for (answer, cluster) in answers {
            match answer.ok_or_else(|| Stop::Wait(format!("{cluster} to say what it runs")))? {
                Ok(workload) => _ = workloads.insert(cluster, workload),
                Err(why) => {
                    let all =
                        changes.iter().filter(|it| estate.cluster_of(&it.wanted) == cluster && it.effect().is_some());
                    let subject = all.max_by_key(|it| it.wanted.is_control_plane());
                    let note = subject.and_then(|it| fates.notes.get_mut(&it.wanted.key));
                    note.into_iter()
                        .for_each(|note| *note += &format!("; the cluster was not asked what else it runs: {why}"));
                    silent.push(cluster);
                }
            }
        }
        let objection = |change: &Change| {
            let uid = change.live.as_ref().and_then(|it| it.value["metadata"]["uid"].as_str()).unwrap_or_default();
            let (wanted, cluster) = (view.desired.objects.get(&change.wanted.key)?, estate.cluster_of(&change.wanted));
            let of_workload = "what the cluster runs".to_owned();
            match (gate.objection(change, &HashMap::new()), gate.objection(change, &workloads)) {
                (Some(reason), _) => Some(Objection::new(wanted, uid, &reason.into())),
                (None, Some(reason)) => {
                    Some(Objection::new(wanted, uid, &Grounds { harms: vec![reason.clone(), of_workload], reason }))
                }
                // A cluster that falls silent has not mended what it once told of.
                (None, None) => {
                    silent.contains(&cluster).then(|| Objection::new(wanted, uid, &of_workload.into()).unless_new())
                }
            }
        };
        Ok(changes.iter().filter_map(objection).collect())
    }

    /// `None` until there is an answer, which wakes the app.
    fn ask_workload(&mut self, setting: &Setting, cluster: &ResourceKey) -> Option<Result<Workload, String>> {
        let known = self.memory.workloads.0.remove(cluster).filter(|it| self.memory.asks.refreshed() < Some(it.began));
        let mut asked = known.unwrap_or(Asked { began: Instant::now(), task: None, answer: None });
        if let Some(answer) = asked.task.as_mut().and_then(Task::take) {
            asked = Asked { began: Instant::now(), task: None, answer: Some(answer) };
        } else if asked.task.is_none() && (asked.answer.is_none() || asked.began.elapsed() > WORKLOAD_AGE) {
            let (destination, key) = (setting.destination.clone(), cluster.clone());
            let ask = async move {
                machines::workload(&destination.cluster, &key).await.map_err(|error| format!("{error:#}"))
            };
            asked.task = Some(self.spawn(ask));
        }
        let asked = self.memory.workloads.0.entry(cluster.clone()).or_insert(asked);
        asked.answer.clone().filter(|_| asked.began.elapsed() < TOO_OLD)
    }

    /// The gate's other side: a cloud controller manager that an app deploys.
    pub(super) async fn check_cloud_controllers(
        &mut self,
        setting: &Setting,
        view: &View,
        is_selected: Selector<'_>,
    ) -> Result<Vec<Objection>, Stop> {
        let mut objections = Vec::new();
        for resource in
            view.resources.iter().filter(|it| it.key.group == "apps" && it.needs_apply() && is_selected(&it.key))
        {
            let Some(wanted) = resource.wanted().filter(|it| it.manifest.json().contains("cloud-")) else { continue };
            let (uid, running) = resource.observed().map_or(("", &[][..]), |it| (&it.live.uid, &it.images));
            for image in images(&wanted.manifest.to_value()).iter().filter(|image| !running.contains(image)) {
                let Some(version) = skew::cloud_controller_version(image) else { continue };
                let api_server = Version::parse(&setting.destination.cluster.version().await?);
                let why = api_server.and_then(|it| skew::cloud_controller("a cloud controller manager", version, it));
                objections.extend(why.map(|why| Objection::new(wanted, uid, &why.into())));
            }
        }
        Ok(objections)
    }
}

fn removals(resources: &[Resource], fates: &Fates) -> Vec<Object> {
    resources.iter().filter(|it| fates.deletes(it)).filter_map(|it| Object::of(&it.observed()?.live)).collect()
}

fn dropped(resources: &[Resource]) -> Vec<&ResourceKey> {
    resources.iter().filter(|it| it.extra().is_some()).map(|it| &it.key).collect()
}
