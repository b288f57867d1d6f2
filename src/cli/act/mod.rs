//! The commands that act. Each leaves a request in the cluster, and the daemon does the work.

pub mod confirm;
pub mod pause;
pub mod rollback;
pub mod set;
pub mod wait;

use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::Exit;
use super::client::{ClusterArgs, Link};
use super::look::{describe_app, describe_result};
use super::table::print;
use crate::model::application::{Application, Operation, SyncOperationResource};
use crate::model::duration;
use crate::model::names::REFRESH;
use crate::verbs::actions::{Action, SyncRequest};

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
    let SyncArgs { app, prune, dry_run, force, revision: revisions, resource: resources, waiting, cluster } = args;
    let (link, request) = (cluster.link().await?, SyncRequest { prune, dry_run, force, revisions, resources });
    follow(&link, &app, link.act(&app, Action::Sync(request)).await?.operation, &waiting).await
}

/// Shows what the sync waits for as that changes, and then how it ended.
async fn follow(link: &Link, name: &str, operation: Option<Operation>, waiting: &Waiting) -> anyhow::Result<Exit> {
    let Some(operation) = operation.filter(|_| !waiting.no_wait) else { return Ok(Exit::Fine) };
    let mut narrator = wait::Narrator::default();
    let is_over = |app: &Application| {
        let running =
            app.status.operation_state.as_ref().filter(|it| it.operation == operation && it.phase == "Running");
        narrator.say(name, running.map_or("", |state| &state.message));
        app.operation.as_ref() != Some(&operation)
    };
    let Some(app) = link.wait_for(name, waiting.timeout, is_over).await? else {
        let state = link.app(name).await?.status.operation_state;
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

pub async fn refresh(args: RefreshArgs) -> anyhow::Result<Exit> {
    let (name, link) = (&args.app, args.cluster.link().await?);
    link.act(name, Action::Refresh { hard: args.hard }).await?;
    if args.waiting.no_wait {
        return Ok(Exit::Fine);
    }
    let done = link.wait_for(name, args.waiting.timeout, |app| !app.metadata.annotations.contains_key(REFRESH)).await?;
    done.with_context(|| format!("the refresh has not ended within {:?}; {NO_DAEMON}", args.waiting.timeout))?;
    let record = link.records(Some(name)).await?.remove(0);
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
    let (name, link) = (&args.app, args.cluster.link().await?);
    link.act(name, Action::Terminate {}).await?;
    if !args.waiting.no_wait {
        let is_over =
            |app: &Application| app.status.operation_state.as_ref().is_none_or(|it| it.phase != "Terminating");
        let over = link.wait_for(name, args.waiting.timeout, is_over).await?;
        over.with_context(|| format!("the sync has not ended within {:?}; {NO_DAEMON}", args.waiting.timeout))?;
        eprintln!("{name}: terminated; what was applied stays");
    }
    Ok(Exit::Fine)
}
