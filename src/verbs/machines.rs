//! Each Cluster's Machines beside its Nodes.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::cluster::{ApiError, Cluster};
use crate::drift::nodes::{self, Class, Machine, Node};
use crate::health::cluster_api::judge;
use crate::model::cluster_api::{self, Object, Role};
use crate::model::key::{Gvk, ResourceKey};

const CLUSTERS_AT_ONCE: usize = 16;

/// By Cluster: itself, its Machines and its pools.
pub type Clusters = BTreeMap<ResourceKey, Vec<Object>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// Whether the cluster has the Machine kind.
    pub installed: bool,
    pub clusters: usize,
    pub rows: Vec<Row>,
    pub problems: Vec<String>,
}

/// Scripts read these fields, so none may be renamed or removed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub namespace: String,
    pub cluster: String,
    pub machine: Option<Machine>,
    pub health: Option<String>,
    pub message: String,
    pub node: Option<Node>,
    /// `None` where the Nodes cannot be read.
    pub drift: Option<Vec<Class>>,
}

/// `name` is `[namespace/]cluster`, or empty for all. `None` without Cluster API.
pub async fn find(management: &Cluster, name: &str) -> Result<Option<Clusters>, ApiError> {
    let (namespace, _) = name.split_once('/').unwrap_or_default();
    if management.kind_at_any_version(&cluster_api::gvk("Machine")).await?.is_none() {
        return Ok(None);
    }
    let mut clusters = Clusters::new();
    for kind in ["Cluster", "Machine", "MachinePool"] {
        let listed = management.list_any_version(&cluster_api::gvk(kind), namespace).await?;
        for object in listed.iter().filter_map(Object::of) {
            if let Some(key) = object.cluster().filter(|it| is_named(it, name)) {
                clusters.entry(key).or_default().push(object);
            }
        }
    }
    Ok(Some(clusters))
}

pub fn is_named(cluster: &ResourceKey, name: &str) -> bool {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    (namespace.is_empty() || cluster.namespace == namespace) && (name.is_empty() || cluster.name == name)
}

/// One for each Cluster, in their order.
pub async fn reports(management: &Cluster, clusters: &Clusters) -> Vec<Report> {
    let asks = Vec::from_iter(clusters.keys().map(|key| read_nodes(management, key)));
    let answers: Vec<_> = stream::iter(asks).buffered(CLUSTERS_AT_ONCE).collect().await;
    let mut all = Vec::new();
    for ((key, objects), nodes) in clusters.iter().zip(answers) {
        let problem = nodes.as_ref().err().map(|error| format!("cannot read the Nodes of {key}: {error:#}"));
        let rows = rows(key, objects, nodes.ok().as_deref());
        all.push(Report { installed: true, clusters: 1, rows, problems: Vec::from_iter(problem) });
    }
    all
}

impl Report {
    pub fn join(parts: Vec<Self>) -> Self {
        let mut whole = Self { installed: true, ..Self::default() };
        for part in parts {
            whole.clusters += part.clusters;
            whole.rows.extend(part.rows);
            whole.problems.extend(part.problems);
        }
        whole
    }
}

async fn read_nodes(management: &Cluster, key: &ResourceKey) -> anyhow::Result<Vec<Node>> {
    let nodes = management.workload(key).await?.list(&Gvk::new("v1", "Node"), "").await?;
    Ok(nodes.iter().map(|live| Node::of(&live.to_value())).collect())
}

fn rows(cluster: &ResourceKey, objects: &[Object], nodes: Option<&[Node]>) -> Vec<Row> {
    let (machines, others): (Vec<_>, Vec<_>) = objects.iter().partition(|it| it.role == Role::Machine);
    let (specs, pooled) =
        (Vec::from_iter(machines.iter().map(|it| Machine::of(it))), others.into_iter().flat_map(nodes::pooled));
    let pairs =
        nodes::pair(&Vec::from_iter(&specs), &Vec::from_iter(nodes.unwrap_or_default()), &HashSet::from_iter(pooled));
    let row = |(index, pair): (usize, nodes::Pair<'_>)| {
        let health = machines.get(index).map(|it| judge(it));
        Row {
            namespace: cluster.namespace.clone(),
            cluster: cluster.name.clone(),
            machine: pair.machine.cloned(),
            health: health.as_ref().map(|it| it.status.to_string()),
            message: health.map(|it| it.message).unwrap_or_default(),
            node: pair.node.cloned(),
            drift: nodes.map(|_| pair.drift),
        }
    };
    pairs.into_iter().enumerate().map(row).collect()
}
