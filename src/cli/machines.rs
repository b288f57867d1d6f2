//! `windlass machines`: each Cluster's Machines beside its Nodes.

use std::collections::{BTreeMap, HashSet};

use anyhow::{bail, ensure};
use futures::{StreamExt, stream};
use serde::Serialize;

use super::Exit;
use super::client::ClusterArgs;
use super::look::Format;
use super::table::table;
use crate::cluster::Cluster;
use crate::drift::nodes::{self, Class, Machine, Node};
use crate::health::cluster_api::judge;
use crate::model::cluster_api::{self, Object, Role};
use crate::model::key::{Gvk, ResourceKey};

const CLUSTERS_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// [default: every Cluster]
    #[arg(value_name = "[NAMESPACE/]CLUSTER")]
    name: Option<String>,
    /// Text for people, or one JSON array
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Scripts read these fields, so none may be renamed or removed.
#[derive(Serialize)]
struct Row {
    namespace: String,
    cluster: String,
    machine: Option<Machine>,
    health: Option<&'static str>,
    message: String,
    node: Option<Node>,
    /// `None` where the Nodes cannot be read.
    drift: Option<Vec<Class>>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let management = args.cluster.connect().await?.cluster;
    let (namespace, name) = args.name.as_deref().map_or(("", ""), |it| it.split_once('/').unwrap_or(("", it)));
    let is_installed = management.kind_at_any_version(&cluster_api::gvk("Machine")).await?.is_some();
    ensure!(
        is_installed,
        "this cluster has no Machine kind; name the management cluster with --context or --kubeconfig"
    );
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    for kind in ["Cluster", "Machine", "MachinePool"] {
        for object in
            management.list_any_version(&cluster_api::gvk(kind), namespace).await?.iter().filter_map(Object::of)
        {
            let cluster = object.cluster().filter(|it| name.is_empty() || it.name == name);
            cluster.into_iter().for_each(|key| clusters.entry(key).or_default().push(object.clone()));
        }
    }
    ensure!(
        args.name.is_none() || !clusters.is_empty(),
        "there is no Cluster {name:?}; `windlass machines` shows them all"
    );

    let asks = stream::iter(clusters.keys()).map(|key| read_nodes(&management, key)).buffered(CLUSTERS_AT_ONCE);
    let (mut all, mut failures) = (Vec::new(), Vec::new());
    for ((key, objects), nodes) in clusters.iter().zip(asks.collect::<Vec<_>>().await) {
        let nodes = nodes.map_err(|error| failures.push(format!("cannot read the Nodes of {key}: {error:#}")));
        all.extend(rows(key, objects, nodes.ok().as_deref()));
    }
    args.output.print(&all, "There are no Machines.", text)?;
    // No answer must not pass for no differences.
    if !failures.is_empty() {
        bail!("{}", failures.join("\n"));
    }
    Ok(if all.iter().flat_map(|row| &row.drift).all(Vec::is_empty) { Exit::Fine } else { Exit::Differences })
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
            health: health.as_ref().map(|it| it.status.as_str()),
            message: health.map(|it| it.message).unwrap_or_default(),
            node: pair.node.cloned(),
            drift: nodes.map(|_| pair.drift),
        }
    };
    pairs.into_iter().enumerate().map(row).collect()
}

fn text(rows: &[Row]) -> String {
    let line = |Row { namespace, cluster, machine, health, message, node, drift }: &Row| {
        let words = |class: &Class| match class {
            Class::WrongVersion => "wrong kubelet version",
            Class::NoNode => "no Node",
            Class::NoMachine => "no Machine",
            Class::Uninitialized => "no cloud controller has initialized it",
        };
        let mut notes = drift.as_ref().map_or(vec!["Nodes unknown"], |all| all.iter().map(words).collect());
        notes.extend(Some(message.as_str()).filter(|it| !it.is_empty()));
        let (machine, node, cell) =
            (machine.as_ref(), node.as_ref(), |text: Option<&str>| text.unwrap_or("-").to_owned());
        [
            format!("{namespace}/{cluster}"),
            cell(machine.map(|it| &*it.name)),
            cell(machine.and_then(|it| it.version.as_deref())),
            cell(*health),
            cell(node.map(|it| &*it.name)),
            cell(node.map(|it| &*it.version)),
            cell(node.map(|it| if it.ready { "yes" } else { "no" })),
            notes.join("; "),
        ]
    };
    table(["CLUSTER", "MACHINE", "VERSION", "HEALTH", "NODE", "KUBELET", "READY", "NOTES"], rows.iter().map(line))
}
