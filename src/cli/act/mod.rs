//! The commands that act. Each leaves a request in the cluster, and the daemon does the work.

pub mod confirm;
pub mod pause;
pub mod rollback;
pub mod set;
pub mod wait;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::json;

use super::Exit;
use super::client::{Client, ClusterArgs, Record, decode};
use super::look::{describe_app, describe_result};
use super::table::print;
use crate::cluster::Patch;
use crate::model::application::{
    Application, Operation, OperationInitiator, SyncOperation, SyncOperationResource, SyncStrategy, SyncStrategyHook,
};
use crate::model::duration;
use crate::model::names::{CLI_MANAGER, REFRESH};

const NO_DAEMON: &str = "is a daemon running in sync mode for this namespace?";

#[derive(clap::Args)]
struct Waiting {
    /// Leave the request and return at once
    #[arg(long)]
    no_wait: bool,
    /// Wait for the result; this is the default
    #[arg(long, conflicts_with = "no_wait")]
    wait: bool,
    /// How long to wait. The request stands even if this runs out
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration::parse_or_seconds)]
    timeout: Duration,
}

#[derive(clap::Args)]
pub struct SyncArgs {
    app: String,
    /// Also delete the objects that git no longer has
    #[arg(long)]
    prune: bool,
    /// Have the API server check each change, and make none
    #[arg(long)]
    dry_run: bool,
    /// Delete and make again an object that cannot be changed in place
    #[arg(long)]
    force: bool,
    /// Sync this revision in place of the app's targetRevision; once for each source
    #[arg(long)]
    revision: Vec<String>,
    /// Sync only this object; repeatable
    #[arg(long, value_name = "GROUP:KIND:[NAMESPACE/]NAME", value_parser = parse_resource)]
    resource: Vec<SyncOperationResource>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
pub struct RefreshArgs {
    app: String,
    /// Also render and compare afresh, past every cache
    #[arg(long)]
    hard: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn parse_resource(text: &str) -> Result<SyncOperationResource, &'static str> {
    let [group, kind, place] = text.splitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("write GROUP:KIND:NAME, as in apps:Deployment:web or :Service:web");
    };
    let (namespace, name) = place.split_once('/').unwrap_or(("", place));
    Ok(SyncOperationResource { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() })
}

pub async fn sync(args: SyncArgs) -> anyhow::Result<Exit> {
    let (name, client) = (&args.app, args.cluster.connect().await?);
    let hook = Some(SyncStrategyHook { force: true });
    let sync = SyncOperation {
        prune: args.prune,
        dry_run: args.dry_run,
        resources: args.resource,
        sync_strategy: args.force.then_some(SyncStrategy { hook, apply: None }),
        ..Default::default()
    };
    follow(&client, name, request(&client, name, sync, &args.revision).await?, &args.waiting).await
}

/// Shows what the sync waits for as that changes, and then how it ended.
async fn follow(client: &Client, name: &str, operation: Operation, waiting: &Waiting) -> anyhow::Result<Exit> {
    if waiting.no_wait {
        return Ok(Exit::Fine);
    }
    let mut narrator = wait::Narrator::default();
    let is_over = |app: &Application| {
        let running =
            app.status.operation_state.as_ref().filter(|it| it.operation == operation && it.phase == "Running");
        narrator.say(name, running.map_or("", |state| &state.message));
        app.operation.as_ref() != Some(&operation)
    };
    let Some(app) = client.wait_for(name, waiting.timeout, is_over).await? else {
        let state = decode(&client.app(name).await?)?.status.operation_state;
        let running = state.filter(|state| state.operation == operation && state.phase == "Running");
        bail!(
            "the sync has not ended within {:?}: {}",
            waiting.timeout,
            running.map_or(NO_DAEMON.to_owned(), |it| it.message)
        );
    };
    let state = app.status.operation_state.filter(|state| state.operation == operation);
    let state = state.with_context(|| format!("another sync has followed this one; see `windlass status {name}`"))?;
    print(&describe_result(&state))?;
    ensure!(state.phase == "Succeeded", "the sync of {name} failed: {}", state.message);
    eprintln!(
        "{name}: {}{}",
        state.message,
        if operation.sync.is_some_and(|it| it.dry_run) { ", as a dry run" } else { "" }
    );
    app.status.conditions.iter().for_each(|it| eprintln!("{}: {}", it.r#type, it.message.escape_debug()));
    Ok(Exit::Fine)
}

/// Sets the `operation` field, unless someone else has.
async fn request(
    client: &Client,
    name: &str,
    mut sync: SyncOperation,
    revisions: &[String],
) -> anyhow::Result<Operation> {
    let mut asked = Operation::default();
    let ask = |app: Application| {
        ensure!(app.operation.is_none(), "a sync of {name} is already asked for; see `windlass status {name}`");
        let is_syncing = app.status.operation_state.as_ref().is_some_and(|it| it.finished_at.is_none());
        ensure!(!(sync.dry_run && is_syncing), "{name} is syncing; make the dry run when that has ended");
        let sources = app.spec.all_sources().len();
        ensure!(
            revisions.is_empty() || revisions.len() == sources,
            "give --revision once for each of the app's {sources} sources"
        );
        match app.spec.has_multiple_sources() {
            true => sync.revisions = revisions.to_vec(),
            false => sync.revision = revisions.concat(),
        }
        let initiated_by = OperationInitiator { username: std::env::var("USER").unwrap_or_default(), automated: false };
        let retry = app.spec.sync_policy.and_then(|policy| policy.retry).filter(|_| !sync.dry_run).unwrap_or_default();
        asked = Operation { sync: Some(sync.clone()), initiated_by, retry, ..Default::default() };
        Ok(json!({"op": "add", "path": "/operation", "value": asked}))
    };
    client.change(name, ask).await?;
    Ok(asked)
}

pub async fn refresh(args: RefreshArgs) -> anyhow::Result<Exit> {
    let (name, client) = (&args.app, args.cluster.connect().await?);
    let change = json!({"metadata": {"annotations": {REFRESH: if args.hard { "hard" } else { "normal" }}}});
    client.cluster.own_writer(CLI_MANAGER).patch(&client.app(name).await?, Patch::Merge(change)).await?;
    if args.waiting.no_wait {
        return Ok(Exit::Fine);
    }
    let done =
        client.wait_for(name, args.waiting.timeout, |app| !app.metadata.annotations.contains_key(REFRESH)).await?;
    done.with_context(|| format!("the refresh has not ended within {:?}; {NO_DAEMON}", args.waiting.timeout))?;
    let record: Record = client.records(Some(name)).await?.remove(0);
    print(&describe_app(&record))?;
    let is_fatal = |kind: &str| ["ComparisonError", "InvalidSpecError"].contains(&kind);
    ensure!(
        !record.app.status.conditions.iter().any(|it| is_fatal(&it.r#type)),
        "{name} could not be compared with git"
    );
    Ok(Exit::Fine)
}

#[derive(clap::Args)]
pub struct TerminateArgs {
    app: String,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn terminate(args: TerminateArgs) -> anyhow::Result<Exit> {
    let (name, client) = (&args.app, args.cluster.connect().await?);
    let is_running = |app: &Application| {
        app.status.operation_state.as_ref().is_some_and(|it| it.phase == "Running" || it.phase == "Terminating")
    };
    let stop = |app: Application| match (is_running(&app), app.operation) {
        (true, _) => Ok(json!({"op": "replace", "path": "/status/operationState/phase", "value": "Terminating"})),
        (false, Some(_)) => Ok(json!({"op": "remove", "path": "/operation"})),
        (false, None) => bail!("{name} has no sync that is running or asked for"),
    };
    client.change(name, stop).await?;
    if !args.waiting.no_wait {
        let is_over =
            |app: &Application| app.status.operation_state.as_ref().is_none_or(|it| it.phase != "Terminating");
        let over = client.wait_for(name, args.waiting.timeout, is_over).await?;
        over.with_context(|| format!("the sync has not ended within {:?}; {NO_DAEMON}", args.waiting.timeout))?;
        eprintln!("{name}: terminated; what was applied stays");
    }
    Ok(Exit::Fine)
}
