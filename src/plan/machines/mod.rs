//! Changes to the clusters that Cluster API runs. We drive its controllers, and decide only what they get, and when.
//!
//! `effect` says what a change does to Machines, `skew` holds versions that do not fit, `order` says what waits, and
//! `removal` what may be deleted yet.

pub mod effect;
pub mod order;
pub mod removal;
pub mod skew;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::resource::Resource;
use crate::model::cluster_api::{self, Object, Role, cluster_key};
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::version::Version;

/// One of Cluster API's objects that a sync would write.
pub struct Change {
    pub wanted: Object,
    pub live: Option<Object>,
    wave: i64,
    /// The fields that make it replace Machines.
    causes: Vec<&'static str>,
    /// Its topology changes in a way whose outcome depends on its class.
    may_replace: bool,
}

impl Change {
    pub fn of(resource: &Resource) -> Option<Self> {
        let wanted = resource.wanted().filter(|_| resource.needs_apply())?;
        let (object, observed) = (Object::new(&resource.key, || wanted.manifest.to_value())?, resource.observed());
        let fields = Vec::from_iter(observed.iter().flat_map(|it| &it.differences).map(|it| it.change.field.as_str()));
        Some(Self::new(observed.and_then(|it| Object::of(&it.live)), object, wanted.wave, &fields))
    }

    /// `fields` are those that differ.
    pub fn new(live: Option<Object>, wanted: Object, wave: i64, fields: &[&str]) -> Self {
        let causes = live.as_ref().map(|live| effect::causes(live, &wanted, fields)).unwrap_or_default();
        let is_weighty = |field: &&str| {
            field.starts_with("spec.topology.")
                && [".class", ".variables", ".failureDomain"].iter().any(|it| field.contains(it))
        };
        Self { wanted, live, wave, causes, may_replace: fields.iter().any(is_weighty) }
    }

    fn replaces(&self) -> bool {
        !self.causes.is_empty()
    }

    /// Why a Cluster may not be given another control plane or other infrastructure unasked.
    fn repointing(&self) -> Option<String> {
        let live = self.live.as_ref().filter(|it| it.role == Role::Cluster)?;
        let field = ["controlPlaneRef", "infrastructureRef"]
            .into_iter()
            .find(|it| self.causes.contains(it) && live.value["spec"].has(it))?;
        let name = live.value["spec"][field].text("name");
        Some(format!(
            "spec.{field} no longer names {name}, so the cluster would lose that and start afresh. Keep the old name"
        ))
    }

    /// The version, if it is a new one.
    fn new_version(&self) -> Option<Version> {
        self.wanted.version().filter(|version| self.live.as_ref().and_then(Object::version) != Some(*version))
    }
}

/// Cluster API's live objects in the namespaces that a sync touches.
#[derive(Default)]
pub struct Estate {
    objects: Vec<Object>,
    /// For each object, those that need it.
    users: HashMap<ResourceKey, Vec<ResourceKey>>,
    /// Each control plane with its Cluster.
    clusters: HashMap<ResourceKey, ResourceKey>,
}

impl Estate {
    pub fn add(&mut self, live: &Live) {
        let value = live.to_value();
        // A MachineDeployment keeps its old sets, which make nothing once they are empty.
        let is_spent = live.key.kind == "MachineSet"
            && value["metadata"]["ownerReferences"].as_array().into_iter().flatten().any(|it| it["controller"] == true)
            && value["spec"]["replicas"] == 0
            && value["status"]["replicas"].as_u64().unwrap_or(0) == 0;
        if is_spent {
            return;
        }
        for used in cluster_api::references(&live.key, &value) {
            self.users.entry(used).or_default().push(live.key.clone());
        }
        if let Some(object) = Object::new(&live.key, || value) {
            self.clusters.extend(object.control_plane().map(|it| (it, object.key.clone())));
            self.objects.push(object);
        }
    }

    /// Takes in the Clusters that are yet to be made.
    pub fn expect(&mut self, changes: &[Change]) {
        self.clusters.extend(changes.iter().filter_map(|it| Some((it.wanted.control_plane()?, it.wanted.key.clone()))));
    }

    pub fn control_planes(&self) -> impl Iterator<Item = &ResourceKey> {
        self.clusters.keys()
    }

    pub fn cluster_of(&self, object: &Object) -> ResourceKey {
        let stated = self.clusters.get(&object.key).cloned().or_else(|| object.cluster());
        stated.unwrap_or_else(|| cluster_key(&object.key.namespace, &object.key.name))
    }

    fn members(&self, cluster: &ResourceKey) -> impl Iterator<Item = &Object> + use<'_> {
        let cluster = cluster.clone();
        self.objects.iter().filter(move |it| self.cluster_of(it) == cluster)
    }

    /// The versions of a cluster's API servers, which differ during an upgrade.
    fn api_servers(&self, cluster: &ResourceKey) -> Vec<Version> {
        let parts = || self.members(cluster).filter(|it| it.is_control_plane());
        let running = Vec::from_iter(parts().flat_map(|it| match it.running_versions() {
            none if none.is_empty() && it.role == Role::Machine => Vec::from_iter(it.version()),
            versions => versions,
        }));
        if running.is_empty() { parts().filter_map(Object::version).collect() } else { running }
    }
}
