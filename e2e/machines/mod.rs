//! Cluster API, with small CRDs of our own. No controller of its runs: `provider` writes what one would.

mod bare;
mod destinations;
mod provider;
mod removal;
mod upgrades;

use std::sync::LazyLock;

use serde_json::{Value, json};

use self::provider::*;
use crate::support::cluster::Cluster;
use crate::support::rig::{Rig, condition, with};
use crate::support::wait;

/// Apart from the shared one, where every daemon would take our Clusters for destinations.
static MANAGEMENT: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::private();
    install(&cluster);
    cluster
});

fn rig(name: &str) -> Rig<'static> {
    Rig::with(&MANAGEMENT, name, &format!("clusters: {{clusterApiNamespaces: [{name}-live]}}"))
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{}/v1beta2", group(kind)), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn reference(kind: &str, name: &str) -> Value {
    json!({"apiGroup": group(kind), "kind": kind, "name": name})
}

/// Its control plane has the same name.
fn cluster(name: &str) -> Value {
    object("Cluster", name, json!({"controlPlaneRef": reference(CONTROL_PLANE, name)}))
}

fn control_plane(cluster: &str, version: &str) -> Value {
    let template = json!({"spec": {"infrastructureRef": reference(TEMPLATE, "large")}});
    object(CONTROL_PLANE, cluster, json!({"replicas": 3, "version": version, "machineTemplate": template}))
}

fn machine_spec(cluster: &str, version: &str, template: &str) -> Value {
    let infrastructure = reference(TEMPLATE, template);
    json!({"clusterName": cluster, "version": version, "bootstrap": {"dataSecretName": "join"}, "infrastructureRef": infrastructure})
}

/// It has its cluster's name.
fn workers(cluster: &str, version: &str, template: &str) -> Value {
    let labels = json!({"pool": cluster});
    let template = json!({"metadata": {"labels": labels}, "spec": machine_spec(cluster, version, template)});
    object(
        WORKERS,
        cluster,
        json!({"clusterName": cluster, "replicas": 5, "selector": {"matchLabels": labels}, "template": template}),
    )
}

/// Of the cluster `prod`.
fn machine(name: &str, version: &str) -> Value {
    object("Machine", name, machine_spec("prod", version, "small"))
}

impl Rig<'_> {
    /// A Cluster, its control plane and its workers, for the app of the same name.
    fn write_cluster(&self, name: &str, control_plane_version: &str, worker_version: &str) {
        let all = [cluster(name), control_plane(name, control_plane_version), workers(name, worker_version, "small")];
        all.iter().for_each(|object| self.write_object(name, object));
    }

    fn finish_cluster(&self, name: &str) {
        ["Cluster", CONTROL_PLANE, WORKERS].iter().for_each(|kind| self.finish(kind, name));
    }

    #[track_caller]
    fn await_health(&self, app: &str, health: &str) -> Value {
        self.status(app, health, |status| status["health"]["status"] == health)
    }
}
