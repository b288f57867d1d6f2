//! `windlass machines`: each Cluster's Machines beside its Nodes.

use anyhow::ensure;

use super::Exit;
use super::client::ClusterArgs;
use super::look::Format;
use super::table::table;
use crate::drift::nodes::Class;
use crate::verbs::machines::{Report, Row};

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

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let name = args.name.as_deref().unwrap_or_default();
    let Report { installed, clusters, rows, problems } = args.cluster.link().await?.machines(name).await?;
    ensure!(installed, "this cluster has no Machine kind; name the management cluster with --context or --kubeconfig");
    let name = name.split_once('/').map_or(name, |(_, name)| name);
    ensure!(args.name.is_none() || clusters > 0, "there is no Cluster {name:?}; `windlass machines` shows them all");
    args.output.print(&rows, "There are no Machines.", text)?;
    // No answer must not pass for no differences.
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(if rows.iter().flat_map(|row| &row.drift).all(Vec::is_empty) { Exit::Fine } else { Exit::Differences })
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
            cell(health.as_deref()),
            cell(node.map(|it| &*it.name)),
            cell(node.map(|it| &*it.version)),
            cell(node.map(|it| if it.ready { "yes" } else { "no" })),
            notes.join("; "),
        ]
    };
    table(["CLUSTER", "MACHINE", "VERSION", "HEALTH", "NODE", "KUBELET", "READY", "NOTES"], rows.iter().map(line))
}
