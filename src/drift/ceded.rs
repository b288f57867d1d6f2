//! Fields that are left to others: a CA that an injector keeps up, and the size of a pool of Machines.
//!
//! They are neither compared nor applied, and we give them up before an apply, so that leaving them out erases nothing.

use serde_json::Value;

use super::ignore::keep_live_at;
use super::injected;
use super::owners::Owners;
use super::path::FieldPath;
use crate::model::cluster_api::{self, Role};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::annotation;

pub fn find(key: &ResourceKey, wanted: &Value, live: &Value, owners: &Owners) -> Vec<FieldPath> {
    let is_autoscaled = |it: &Value| cluster_api::is_autoscaled(|name| annotation(it, name));
    let replicas = |holder: FieldPath| Some(holder.then("replicas")).filter(|it| it.get(wanted).is_none());
    match Role::of(key) {
        // Git may be taking the autoscaler's annotations away, and then its number counts.
        Some(Role::Pool) if is_autoscaled(wanted) || is_autoscaled(&owners.others_part(live)) => {
            vec![FieldPath::of("spec.replicas")]
        }
        // The default is 1.
        Some(Role::Pool | Role::ControlPlane) => Vec::from_iter(replicas(FieldPath::of("spec"))),
        Some(Role::Cluster) => {
            let workers = FieldPath::of("spec.topology.workers");
            let pools =
                ["machineDeployments", "machinePools"].into_iter().flat_map(|it| workers.then(it).named_items(wanted));
            // Here Cluster API refuses a number beside the annotations, and keeps the size itself.
            let pools = pools.filter(|pool| !pool.get(wanted).is_some_and(is_autoscaled));
            let control_plane =
                FieldPath::of("spec.topology").get(wanted).map(|_| FieldPath::of("spec.topology.controlPlane"));
            pools.chain(control_plane).filter_map(replicas).collect()
        }
        Some(Role::Machine) => Vec::new(),
        None => injected::find(key, wanted, live, owners),
    }
}

/// At v1beta1, Cluster API moves each reference to its provider's newest version. To move it back would never end.
pub fn follow_references(key: &ResourceKey, wanted: &mut Value, live: &Value, owners: &Owners) {
    let holders =
        ["spec", "spec.template.spec", "spec.machineTemplate"].into_iter().filter(|_| Role::of(key).is_some());
    for holder in holders.map(FieldPath::of) {
        for name in ["infrastructureRef", "controlPlaneRef", "bootstrap.configRef"] {
            let path = holder.then(name).then("apiVersion");
            let group = |object| Some(Gvk::new(path.get(object)?.as_str()?, "").group);
            if group(wanted).is_some() && group(wanted) == group(live) && owners.is_injected(&path) {
                keep_live_at(wanted, &path, path.get(live));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_topology_keeps_the_sizes_that_git_leaves_out() {
        let scaled = json!({"annotations": {"cluster.x-k8s.io/replicas-managed-by": "autoscaler"}});
        let pools =
            json!([{"name": "stated", "replicas": 2}, {"name": "silent"}, {"name": "scaled", "metadata": scaled}]);
        let wanted = json!({"spec": {"topology": {"workers": {"machineDeployments": pools}}}});
        let found = find(&cluster_api::cluster_key("n", "c"), &wanted, &wanted, &Owners::default());
        let expected =
            ["spec.topology.workers.machineDeployments[name=silent].replicas", "spec.topology.controlPlane.replicas"];
        assert_eq!(Vec::from_iter(found.iter().map(ToString::to_string)), expected);
    }
}
