//! Cluster API's objects, read alike at v1beta1 and v1beta2.

use serde_json::{Value, json};

use super::fields::Fields;
use super::key::{Gvk, ResourceKey};
use super::live::{Live, annotation};
use super::names::{FROM_CLUSTER, MANAGER, TRACKING_ID};
use super::version::Version;

pub const GROUP: &str = "cluster.x-k8s.io";
pub const CONTROL_PLANE_GROUP: &str = "controlplane.cluster.x-k8s.io";
pub const POOLS: [&str; 3] = ["MachineDeployment", "MachineSet", "MachinePool"];
pub const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
/// Follows a Cluster's name in that of its Secret.
pub const KUBECONFIG_SUFFIX: &str = "-kubeconfig";
const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Cluster,
    /// Of any provider.
    ControlPlane,
    Pool,
    Machine,
}

impl Role {
    pub fn of(key: &ResourceKey) -> Option<Self> {
        match (key.group.as_str(), key.kind.as_str()) {
            (GROUP, "Cluster") => Some(Self::Cluster),
            (GROUP, "Machine") => Some(Self::Machine),
            (GROUP, kind) if POOLS.contains(&kind) => Some(Self::Pool),
            // Some providers have theirs in the infrastructure group.
            (_, kind) if is_related(key) && kind.ends_with("ControlPlane") => Some(Self::ControlPlane),
            _ => None,
        }
    }
}

/// Whether it is Cluster API's own or a provider's.
pub fn is_related(key: &ResourceKey) -> bool {
    key.group.strip_suffix(GROUP).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// A core kind at the version that we prefer.
pub fn gvk(kind: &str) -> Gvk {
    Gvk { group: GROUP.into(), version: "v1beta2".into(), kind: kind.into() }
}

pub fn cluster_key(namespace: &str, name: &str) -> ResourceKey {
    ResourceKey::new(GROUP, "Cluster", namespace, name)
}

/// The Cluster that we made this cluster Secret for.
pub fn source_of(secret: &Value) -> Option<ResourceKey> {
    let (namespace, name) = annotation(secret, FROM_CLUSTER)?.strip_prefix("v1:")?.split_once('/')?;
    Some(cluster_key(namespace, name))
}

pub fn is_autoscaled<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> bool {
    (annotation(MIN_SIZE).is_some() && annotation(MAX_SIZE).is_some())
        || annotation(REPLICAS_MANAGED_BY).is_some_and(|by| by != "false")
}

/// The objects that this one is made from, or makes its Machines from.
pub fn references(key: &ResourceKey, object: &Value) -> Vec<ResourceKey> {
    let mut found = Vec::new();
    collect_references(&key.namespace, &object["spec"], &mut found);
    let topology = &object["spec"]["topology"];
    if let Some(class) = topology["classRef"]["name"].as_str().or(topology["class"].as_str()) {
        let namespace = topology["classRef"]["namespace"].as_str().or(topology["classNamespace"].as_str());
        found.push(ResourceKey::new(GROUP, "ClusterClass", namespace.unwrap_or(&key.namespace), class));
    }
    found
}

fn collect_references(namespace: &str, value: &Value, found: &mut Vec<ResourceKey>) {
    value.as_array().into_iter().flatten().for_each(|item| collect_references(namespace, item, found));
    for (name, field) in value.as_object().into_iter().flatten() {
        match name.as_str() {
            "infrastructureRef" | "configRef" | "controlPlaneRef" | "templateRef" | "ref" => {
                found.extend(target(namespace, field))
            }
            "dataSecretName" => found.extend(field.as_str().map(|it| ResourceKey::new("", "Secret", namespace, it))),
            _ => collect_references(namespace, field, found),
        }
    }
}

fn target(namespace: &str, reference: &Value) -> Option<ResourceKey> {
    let group =
        reference["apiGroup"].as_str().map_or_else(|| Gvk::new(reference.text("apiVersion"), "").group, Into::into);
    Some(ResourceKey::new(&group, reference["kind"].as_str()?, namespace, reference["name"].as_str()?))
}

/// A live object or a manifest.
#[derive(Debug, Clone)]
pub struct Object {
    pub key: ResourceKey,
    pub role: Role,
    pub value: Value,
}

impl Object {
    pub fn new(key: &ResourceKey, value: impl FnOnce() -> Value) -> Option<Self> {
        Some(Self { role: Role::of(key)?, key: key.clone(), value: value() })
    }

    pub fn of(live: &Live) -> Option<Self> {
        Self::new(&live.key, || live.to_value())
    }

    /// A control plane may not say, and is then found by its Cluster's [`Self::control_plane`].
    pub fn cluster(&self) -> Option<ResourceKey> {
        let name = match self.role {
            Role::Cluster => &self.key.name,
            _ => self.value["spec"]["clusterName"].as_str().or(self.label(CLUSTER_LABEL))?,
        };
        Some(cluster_key(&self.key.namespace, name))
    }

    pub fn control_plane(&self) -> Option<ResourceKey> {
        target(&self.key.namespace, &self.value["spec"]["controlPlaneRef"])
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.value["metadata"]["labels"][name].as_str()
    }

    /// Whether its version is that of API servers.
    pub fn is_control_plane(&self) -> bool {
        matches!(self.role, Role::Cluster | Role::ControlPlane) || self.label(CONTROL_PLANE_LABEL).is_some()
    }

    /// Whether it is a Machine that no pool or control plane has made.
    pub fn is_bare(&self) -> bool {
        let (metadata, key) = (&self.value["metadata"], &self.key);
        let is_parent = |owner: &Value| owner["controller"] == true && owner["kind"] != "Cluster";
        let is_from_git = metadata.list("managedFields").iter().any(|it| it["manager"] == MANAGER)
            || annotation(&self.value, TRACKING_ID)
                .is_some_and(|it| it.ends_with(&format!("/Machine:{}/{}", key.namespace, key.name)));
        self.role == Role::Machine && (is_from_git || !metadata.list("ownerReferences").iter().any(is_parent))
    }

    /// Whether a Machine has had no host yet. Its status alone may have been lost, in a restore.
    pub fn is_unprovisioned(&self) -> bool {
        self.node().is_none() && !self.value["spec"].has("providerID")
    }

    pub fn is_deleting(&self) -> bool {
        self.value["metadata"].has("deletionTimestamp")
    }

    pub fn is_paused(&self) -> bool {
        self.value["spec"]["paused"] == true || annotation(&self.value, "cluster.x-k8s.io/paused").is_some()
    }

    fn machine_spec(&self) -> &Value {
        let spec = &self.value["spec"];
        match self.role {
            Role::Pool => &spec["template"]["spec"],
            Role::Cluster => &spec["topology"],
            Role::ControlPlane | Role::Machine => spec,
        }
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(self.machine_spec().text("version"))
    }

    /// What its status says that its Machines, or its Node, run.
    pub fn running_versions(&self) -> Vec<Version> {
        let status = &self.value["status"];
        let listed = status
            .list("versions")
            .iter()
            .chain(status["controlPlane"].list("versions"))
            .filter(|it| it["replicas"] != 0)
            .map(|it| it.text("version"));
        let all = listed.chain([status.text("version"), status["nodeInfo"].text("kubeletVersion")]);
        all.filter_map(Version::parse).collect()
    }

    pub fn node(&self) -> Option<&str> {
        self.value["status"]["nodeRef"]["name"].as_str()
    }

    /// `None` where it is left to an autoscaler or a default, and no status tells.
    pub fn machines(&self) -> Option<u64> {
        let (status, topology) = (&self.value["status"], &self.value["spec"]["topology"]);
        match self.role {
            Role::Machine => Some(1),
            Role::ControlPlane | Role::Pool => status["replicas"].as_u64().or(self.value["spec"]["replicas"].as_u64()),
            Role::Cluster => {
                let status = if status.has("v1beta2") { &status["v1beta2"] } else { status };
                let counted = ["controlPlane", "workers"].iter().map(|it| status[it]["replicas"].as_u64()).sum();
                let pools = ["machineDeployments", "machinePools"].iter().flat_map(|it| topology["workers"].list(it));
                let asked = || pools.chain([&topology["controlPlane"]]).map(|it| it["replicas"].as_u64()).sum();
                Option::or_else(counted, asked)
            }
        }
    }

    /// The fields whose change makes new Machines, by name. A null is a field that is left out.
    pub fn blueprint(&self) -> [(&'static str, Value); 7] {
        let (spec, machine) = (&self.value["spec"], self.machine_spec());
        let places = [&spec["machineTemplate"]["spec"], &spec["machineTemplate"], machine, spec];
        let infrastructure = places.iter().find_map(|it| target("", &it["infrastructureRef"]));
        let after = Some(&spec["rollout"]["after"]).filter(|it| !it.is_null()).unwrap_or(&spec["rolloutAfter"]);
        [
            ("version", machine["version"].clone()),
            ("infrastructureRef", json!(infrastructure)),
            ("bootstrap.configRef", json!(target("", &machine["bootstrap"]["configRef"]))),
            ("bootstrap.dataSecretName", machine["bootstrap"]["dataSecretName"].clone()),
            ("controlPlaneRef", json!(self.control_plane())),
            ("failureDomain", machine["failureDomain"].clone()),
            ("rollout.after", after.clone()),
        ]
    }

    /// Of the new style if it has that type, and else of the old.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        let status = &self.value["status"];
        [&status["v1beta2"], status, &status["deprecated"]["v1beta1"]].into_iter().find_map(|it| it.condition(kind))
    }
}
