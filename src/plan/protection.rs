//! The ValidatingAdmissionPolicy that keeps others from changing an app's objects.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::model::key::{Gvk, ResourceKey};
use crate::model::names::{PROTECTOR, PROTECTS};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
pub const KINDS: [&str; 2] = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];
/// Kubernetes' own, without which no Deployment rolls out and no deletion ends.
const COMPONENTS: [&str; 3] = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"];
/// The accounts in `kube-system` that its controller manager writes other people's objects with.
const CONTROLLERS: &str = "attachdetach-controller clusterrole-aggregation-controller cronjob-controller \
    daemon-set-controller deployment-controller endpoint-controller expand-controller generic-garbage-collector \
    horizontal-pod-autoscaler job-controller namespace-controller node-controller persistent-volume-binder \
    pod-garbage-collector pv-protection-controller pvc-protection-controller replicaset-controller \
    replication-controller resource-claim-controller service-cidrs-controller service-controller \
    statefulset-controller ttl-after-finished-controller volumeattributesclass-protection-controller";
/// An expression has a limit on its length.
const NAMES_PER_RULE: usize = 100;

pub struct Policy<'a> {
    /// The daemon's namespace, and the app's id.
    pub home: &'a str,
    pub app: &'a str,
    /// Each with its kind's name in URLs.
    pub objects: Vec<(ResourceKey, String)>,
    /// One that ends in `*` stands for all that start so.
    pub users: Vec<String>,
    pub break_glass_group: &'a str,
}

pub fn gvk(kind: &str) -> Gvk {
    Gvk::new(API_VERSION, kind)
}

/// The policy and its binding.
pub fn keys(home: &str, app: &str) -> [ResourceKey; 2] {
    let digest = hex::encode(&Sha256::digest(format!("{home}/{app}"))[..4]);
    let readable = app.replace(['_', '.'], "-");
    let name = format!("windlass-{}-{digest}", &readable[..readable.floor_char_boundary(50)]);
    KINDS.map(|kind| ResourceKey::new(&gvk(kind).group, kind, "", &name))
}

impl Policy<'_> {
    /// The two objects, with every default written out, so that a live `spec` that differs has been changed.
    pub fn manifests(&self) -> [Value; 2] {
        let [policy, binding] = keys(self.home, self.app);
        let manifest = |key: &ResourceKey, spec: Value| {
            let metadata =
                json!({"name": key.name, "labels": {PROTECTOR: self.home}, "annotations": {PROTECTS: self.app}});
            json!({"apiVersion": API_VERSION, "kind": key.kind, "metadata": metadata, "spec": spec})
        };
        let constraints = json!({
            "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}, "resourceRules": self.rules(),
        });
        // Names, and not marks: a request to scale shows no mark. The request itself names nothing in a mass deletion.
        let object = "request.resource.group + '/' + request.resource.resource + '/' + \
            (has(oldObject.metadata.namespace) ? oldObject.metadata.namespace : '') + '/' + oldObject.metadata.name";
        let spec = json!({
            "failurePolicy": "Fail",
            "matchConstraints": constraints,
            "matchConditions": [
                {"name": "untrusted", "expression": format!("!({})", self.trusted())},
                // A kubelet ends the deletion of a Pod with one of its own.
                {
                    "name": "not-going-already",
                    "expression": "request.operation != 'DELETE' || !has(oldObject.metadata.deletionTimestamp)",
                },
            ],
            "variables": [{"name": "object", "expression": object}],
            "validations": self.validations(),
        });
        [manifest(&policy, spec), manifest(&binding, json!({"policyName": policy.name, "validationActions": ["Deny"]}))]
    }

    fn rules(&self) -> Vec<Value> {
        let rule = |(group, plural, is_crd): (&String, &String, bool)| {
            // A status is its controller's, but that of a CRD says which versions are stored.
            let resources = [plural.clone(), format!("{plural}/{}", if is_crd { "status" } else { "scale" })];
            json!({
                "apiGroups": [group], "apiVersions": ["*"], "operations": ["UPDATE", "DELETE"],
                "resources": resources, "scope": "*",
            })
        };
        BTreeSet::from_iter(self.objects.iter().map(|(key, plural)| (&key.group, plural, key.is_crd())))
            .into_iter()
            .map(rule)
            .collect()
    }

    fn trusted(&self) -> String {
        let controllers = CONTROLLERS.split(' ').map(|name| format!("system:serviceaccount:kube-system:{name}"));
        let users =
            BTreeSet::from_iter(controllers.chain(COMPONENTS.map(Into::into)).chain(self.users.iter().cloned()));
        let (patterns, names): (Vec<_>, Vec<_>) = users.iter().partition(|user| user.ends_with('*'));
        let starts = |pattern: &String| {
            format!("request.userInfo.username.startsWith({})", json!(pattern.trim_end_matches('*')))
        };
        let group =
            format!("(has(request.userInfo.groups) && {} in request.userInfo.groups)", json!(self.break_glass_group));
        let tests = [format!("request.userInfo.username in {}", json!(names)), group];
        Vec::from_iter(tests.into_iter().chain(patterns.into_iter().map(starts))).join(" || ")
    }

    fn validations(&self) -> Vec<Value> {
        let name =
            |(key, plural): &(ResourceKey, String)| format!("{}/{plural}/{}/{}", key.group, key.namespace, key.name);
        let message = format!(
            "the Windlass app {} protects it: change it in git, or in an emergency as a member of the group {}",
            self.app, self.break_glass_group
        );
        let rule = |names: &[String]| {
            json!({
                "expression": format!("!(variables.object in {})", json!(names)),
                "message": message, "reason": "Forbidden",
            })
        };
        Vec::from_iter(BTreeSet::from_iter(self.objects.iter().map(name))).chunks(NAMES_PER_RULE).map(rule).collect()
    }
}
