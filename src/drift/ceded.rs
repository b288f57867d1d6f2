//! Fields that are left to others: a CA that an injector keeps up, and the size of a pool of Machines.
//!
//! They are neither compared nor applied, and we give them up before an apply, so that leaving them out erases nothing.

use serde_json::Value;

use super::ignore::keep_live_at;
use super::owners::Owners;
use super::path::{FieldPath, Step};
use crate::model::cluster_api::{self, Role};
use crate::model::fields::Fields;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::annotation;
use crate::model::yaml::decode_base64;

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
                ["machineDeployments", "machinePools"].into_iter().flat_map(|it| items(&workers.then(it), wanted));
            // Here Cluster API refuses a number beside the annotations, and keeps the size itself.
            let pools = pools.filter(|pool| !pool.get(wanted).is_some_and(is_autoscaled));
            let control_plane =
                FieldPath::of("spec.topology").get(wanted).map(|_| FieldPath::of("spec.topology.controlPlane"));
            pools.chain(control_plane).filter_map(replicas).collect()
        }
        Some(Role::Machine) => Vec::new(),
        None => bundles(key, wanted, live).into_iter().filter(|path| is_injectors(key, path, wanted, owners)).collect(),
    }
}

/// The items of a list that is keyed by name.
fn items(list: &FieldPath, object: &Value) -> Vec<FieldPath> {
    let all = list.get(object).and_then(Value::as_array).into_iter().flatten();
    all.map(|item| list.join(Step::key_of(item, &["name".into()]))).collect()
}

fn bundles(key: &ResourceKey, wanted: &Value, live: &Value) -> Vec<FieldPath> {
    let holders = match (key.group.as_str(), key.kind.as_str()) {
        _ if key.is_crd() && !drops_conversion(wanted, live) => {
            vec![FieldPath::of("spec.conversion.webhook.clientConfig")]
        }
        ("apiregistration.k8s.io", "APIService") => vec![FieldPath::of("spec")],
        ("admissionregistration.k8s.io", _) => {
            items(&FieldPath::of("webhooks"), wanted).iter().map(|it| it.then("clientConfig")).collect()
        }
        _ => Vec::new(),
    };
    holders.iter().map(|it| it.then("caBundle")).collect()
}

fn is_injectors(key: &ResourceKey, path: &FieldPath, wanted: &Value, owners: &Owners) -> bool {
    // Charts write `Cg==`, a line break, to hold the place.
    let is_placeholder = |text| decode_base64(text).is_some_and(|it| it.trim_ascii().is_empty());
    let mut names = wanted["metadata"]["annotations"].as_object().into_iter().flat_map(|it| it.keys());
    match path.get(wanted).and_then(Value::as_str) {
        Some(text) if is_placeholder(text) => true,
        Some(_) => owners.is_injected(path) && (key.is_crd() || names.any(|name| name.contains("/inject-"))),
        None => owners.is_injected(path),
    }
}

/// Whether git turns off the conversion webhook of a CRD. The injector's CA then has to go too, or the CRD is invalid.
pub fn drops_conversion(wanted: &Value, live: &Value) -> bool {
    let has_webhook = |it: &Value| it["spec"]["conversion"]["strategy"] == "Webhook";
    let was_stated = || wanted["spec"].has("conversion") || has_webhook(&Owners::of(live, true).applied_part(live));
    has_webhook(live) && !has_webhook(wanted) && was_stated()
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

    #[test]
    fn a_real_ca_in_a_webhook_configuration_gives_way_only_to_an_injector_that_it_asks_for() {
        let key = ResourceKey::new("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "", "a");
        let is_ceded = |ca: &str, annotation: &str, manager: &str| {
            let fields = json!({"f:webhooks": {r#"k:{"name":"w"}"#: {"f:clientConfig": {"f:caBundle": {}}}}});
            let live = json!({"metadata": {"managedFields": [{"manager": manager, "fieldsV1": fields}]}});
            let wanted = json!({"metadata": {"annotations": {annotation: "x"}}, "webhooks": [{"name": "w", "clientConfig": {"caBundle": ca}}]});
            !find(&key, &wanted, &live, &Owners::of(&live, true)).is_empty()
        };
        let asks = "cert-manager.io/inject-ca-from";
        assert!(is_ceded("Cg==", "other", "injector") && is_ceded("cmVhbA==", asks, "injector"));
        assert!(!is_ceded("cmVhbA==", "other", "injector") && !is_ceded("cmVhbA==", asks, "kubectl-edit"));
    }
}
