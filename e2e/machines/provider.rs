//! Stands in for Cluster API and a provider, a step at a time.

use super::*;

pub const CONTROL_PLANE: &str = "KubeadmControlPlane";
pub const WORKERS: &str = "MachineDeployment";
pub const TEMPLATE: &str = "FakeMachineTemplate";

pub fn group(kind: &str) -> &'static str {
    match kind {
        CONTROL_PLANE => "controlplane.cluster.x-k8s.io",
        TEMPLATE => "infrastructure.cluster.x-k8s.io",
        _ => "cluster.x-k8s.io",
    }
}

pub fn install(cluster: &Cluster) {
    for kind in ["Cluster", "Machine", "MachineSet", "MachinePool", WORKERS, CONTROL_PLANE, TEMPLATE] {
        let (plural, group) = (format!("{}s", kind.to_lowercase()), group(kind));
        let version = |name: &str| {
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            json!({"name": name, "served": true, "storage": name == "v1beta2", "schema": schema, "subresources": {"status": {}}})
        };
        let names = json!({"kind": kind, "plural": plural});
        let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": (["v1beta1", "v1beta2"].map(version))});
        let head = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"});
        cluster
            .apply(&with(head, json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec})).to_string());
        wait::until(kind, || cluster.get(&format!("/apis/{group}/v1beta2/{plural}")));
    }
}

/// From as in `Ready=True Deleting=True:DrainingNode`.
pub fn conditions(line: &str, message: &str) -> Value {
    let condition = |word: &str| {
        let (kind, rest) = word.split_once('=').unwrap();
        let (status, reason) = rest.split_once(':').unwrap_or((rest, kind));
        json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"})
    };
    line.split_whitespace().map(condition).collect()
}

pub fn node_info(version: &Value) -> Value {
    let others = "architecture bootID containerRuntimeVersion kernelVersion kubeProxyVersion machineID operatingSystem osImage systemUUID";
    with(others.split(' ').map(|field| (field, "")).collect(), json!({"kubeletVersion": version}))
}

impl Rig<'_> {
    pub(super) fn place(&self, kind: &str, name: &str) -> String {
        format!("/apis/{}/v1beta2/namespaces/{}/{}s/{name}", group(kind), self.live, kind.to_lowercase())
    }

    pub(super) fn find(&self, kind: &str, name: &str) -> Option<Value> {
        self.cluster.get(&self.place(kind, name))
    }

    /// Makes an object as a controller does, outside git.
    pub(super) fn provide(&self, object: Value) -> Value {
        self.cluster.apply(&with(object, json!({"metadata": {"namespace": self.live}})).to_string())
    }

    pub(super) fn asked_version(&self, kind: &str, name: &str) -> String {
        let spec = self.find(kind, name).unwrap_or_default()["spec"].clone();
        spec["version"].as_str().or(spec["template"]["spec"]["version"].as_str()).unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub(super) fn await_version(&self, kind: &str, name: &str, version: &str) {
        wait::that(&format!("{kind} {name} to ask for {version}"), || self.asked_version(kind, name) == version);
    }

    /// The controller has seen the spec, and says this.
    pub(super) fn report(&self, kind: &str, name: &str, status: Value) {
        let seen = json!({"observedGeneration": wait::until(name, || self.find(kind, name))["metadata"]["generation"]});
        self.cluster.patch(
            &format!("{}/status", self.place(kind, name)),
            "manager",
            json!({"status": with(status, seen)}),
        );
    }

    /// The object has become all that its spec asks for.
    pub(super) fn finish(&self, kind: &str, name: &str) {
        let spec = wait::until(name, || self.find(kind, name))["spec"].take();
        let (count, version) = (&spec["replicas"], json!(self.asked_version(kind, name)));
        let status = match kind {
            "Cluster" => json!({}),
            "Machine" => json!({"nodeRef": {"name": name}, "nodeInfo": node_info(&version)}),
            _ => {
                json!({"replicas": count, "upToDateReplicas": count, "versions": [{"version": version, "replicas": count}]})
            }
        };
        self.report(
            kind,
            name,
            with(status, json!({"conditions": conditions("Available=True Ready=True RollingOut=False", "")})),
        );
    }

    /// With `true`, a deletion waits for the controller.
    pub(super) fn set_finalizer(&self, kind: &str, name: &str, is_so: bool) {
        let finalizers = Vec::from_iter(is_so.then_some("cluster.x-k8s.io/test"));
        self.cluster.patch(&self.place(kind, name), "manager", json!({"metadata": {"finalizers": finalizers}}));
    }

    pub(super) fn is_going(&self, kind: &str, name: &str) -> bool {
        self.find(kind, name).is_none_or(|it| it["metadata"]["deletionTimestamp"].is_string())
    }

    /// The Secret by which this Cluster is reached.
    pub(super) fn publish_kubeconfig(&self, name: &str, kubeconfig: &str) {
        let metadata = json!({"name": format!("{name}-kubeconfig"), "labels": {"cluster.x-k8s.io/cluster-name": name}});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "type": "cluster.x-k8s.io/secret", "metadata": metadata});
        self.provide(with(secret, json!({"stringData": {"value": kubeconfig}})));
    }
}

pub fn kubeconfig_of(cluster: &Cluster) -> String {
    cluster.kubectl(&["config", "view", "--flatten"], "")
}

pub fn owned_by(owner: &Value, is_controller: bool) -> Value {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": is_controller});
    json!({"metadata": {"ownerReferences": [reference]}})
}
