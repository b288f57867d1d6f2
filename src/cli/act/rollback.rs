//! `windlass history` and `rollback`.

use serde::Serialize;

use super::{Waiting, follow};
use crate::cli::Exit;
use crate::cli::client::ClusterArgs;
use crate::cli::look;
use crate::cli::table::table;
use crate::model::meta::Time;
use crate::verbs::actions::Action;
use crate::verbs::record::{revisions, short};

#[derive(clap::Args)]
pub struct Args {
    app: String,
    /// An id from `windlass history` [default: the last but one]
    id: Option<i64>,
    /// Also delete the objects that it did not have then
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Deployed<'a> {
    app: &'a str,
    id: i64,
    deployed_at: Time,
    revisions: Vec<&'a str>,
    automated: bool,
    username: &'a str,
}

pub async fn history(args: look::Args) -> anyhow::Result<Exit> {
    let records = args.cluster.link().await?.records(args.app.as_deref()).await?;
    let entries =
        records.iter().flat_map(|it| it.app.status.history.iter().map(|entry| (&it.app.metadata.name, entry)));
    let all: Vec<_> = entries
        .map(|(app, it)| Deployed {
            app,
            id: it.id,
            deployed_at: it.deployed_at,
            revisions: revisions(it),
            automated: it.initiated_by.automated,
            username: &it.initiated_by.username,
        })
        .collect();
    let row = |it: &Deployed<'_>| {
        let by = if it.automated { "automation" } else { it.username };
        [it.app.into(), it.id.to_string(), it.deployed_at.to_string(), short(&it.revisions), by.into()]
    };
    let text = |all: &[Deployed<'_>]| table(["APP", "ID", "DEPLOYED", "REVISION", "BY"], all.iter().map(row));
    args.output.print(&all, "Nothing has been synced yet.", text).map(|()| Exit::Fine)
}

pub async fn run(Args { app, id, prune, waiting, cluster }: Args) -> anyhow::Result<Exit> {
    let link = cluster.link().await?;
    let done = link.act(&app, Action::Rollback { id, prune }).await?;
    eprintln!("{app}: {}", done.message);
    follow(&link, &app, done.operation, &waiting).await
}
