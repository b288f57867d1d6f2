//! Arguments and printing. Results go to stdout and everything else to stderr.

mod act;
mod catalog;
mod check;
mod client;
mod clusters;
mod confine;
mod demo;
mod expand;
mod health;
mod logging;
mod look;
mod machines;
mod migrate;
mod offline;
mod output;
mod plan;
mod plugin;
mod render;
mod run;
mod sandbox;
mod signals;
mod table;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Called by this name, we are `windlass plugin serve`, so that a sidecar made for Argo CD works as it is.
const ARGO_SERVER: &str = "argocd-cmp-server";

/// Keeps Kubernetes clusters in step with git.
#[derive(Parser)]
#[command(name = "windlass", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Run(run::Args),
    /// Try it out: run a sandbox, an example repository and the daemon together
    Demo(demo::Args),
    /// Show how each app stands, or one app in full
    Status(look::Args),
    /// Show what a sync would change; exits with 1 if there is anything
    Diff(look::Args),
    /// Show the changes that were made in the cluster, healed ones too; exits with 1 if any still stands
    Drift(look::Args),
    /// Sync an app, and wait for the result
    Sync(act::SyncArgs),
    /// Have the daemon fetch an app's repositories and compare it again
    Refresh(act::RefreshArgs),
    /// Release an app's held deletions or changes
    Confirm(act::confirm::Args),
    /// Wait until an app is synced and healthy
    Wait(act::wait::Args),
    /// Stop an app's running sync, and its hooks
    Terminate(act::TerminateArgs),
    /// Show the syncs that succeeded
    History(look::Args),
    /// Pause an app, and sync it as it was at an earlier sync
    Rollback(act::rollback::Args),
    /// Override an app's revision or parameters
    Set(act::set::Args),
    /// Stop an app's automated syncs and heals
    Pause(act::pause::PauseArgs),
    /// Lift a pause, also that of a rollback
    Resume(act::pause::ResumeArgs),
    /// Show the Machines of Cluster API beside their Nodes; exits with 1 if they differ
    Machines(machines::Args),
    /// Show the services and plans that brokers offer
    Catalog(catalog::Args),
    /// Look at the clusters that apps deploy to
    #[command(subcommand)]
    Clusters(clusters::Command),
    /// Judge the health of the live objects in a file; needs no cluster
    Health(health::Args),
    /// List what is wrong with config files, Applications, ApplicationSets, AppProjects and manifests; needs no cluster
    Check(check::Args),
    /// Print the manifests of a folder, or of the Applications in a file; needs no cluster
    Render(render::Args),
    /// Print the Applications that the ApplicationSets in a file generate; needs no cluster
    Expand(expand::Args),
    /// Show what a change in git does to every app and cluster; needs no cluster; exits with 1 if there is anything
    Plan(plan::Args),
    /// Serve a sidecar plugin, or look at those that are registered
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Run a throwaway Kubernetes control plane, and print the path of its kubeconfig
    Sandbox(sandbox::Args),
    /// Read an Argo CD installation, print the matching config, and list what would change;
    /// exits with 1 if anything is unsupported
    Migrate(migrate::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Confine(confine::Args),
}

/// How a command ended that has no error to print.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Fine,
    Differences,
    /// It has said why itself.
    Failed,
}

pub fn main() -> ExitCode {
    let called = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let command = match called.ends_with(ARGO_SERVER) {
        true => Command::Plugin(plugin::Command::Serve(plugin::ServeArgs::parse())),
        false => Cli::parse().command,
    };
    match run(command) {
        Ok(Exit::Fine) => ExitCode::SUCCESS,
        Ok(Exit::Differences) => ExitCode::from(1),
        Ok(Exit::Failed) => ExitCode::from(2),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Run(args) => block_on(run::run(args)),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Status(args) => block_on(look::status(args)),
        Command::Diff(args) => block_on(look::diff(args)),
        Command::Drift(args) => block_on(look::drift(args)),
        Command::Sync(args) => block_on(act::sync(args)),
        Command::Refresh(args) => block_on(act::refresh(args)),
        Command::Confirm(args) => block_on(act::confirm::run(args)),
        Command::Wait(args) => block_on(act::wait::run(args)),
        Command::Terminate(args) => block_on(act::terminate(args)),
        Command::History(args) => block_on(act::rollback::history(args)),
        Command::Rollback(args) => block_on(act::rollback::run(args)),
        Command::Set(args) => block_on(act::set::run(args)),
        Command::Pause(args) => block_on(act::pause::pause(args)),
        Command::Resume(args) => block_on(act::pause::resume(args)),
        Command::Machines(args) => block_on(machines::run(args)),
        Command::Catalog(args) => block_on(catalog::run(args)),
        Command::Clusters(clusters::Command::Diff(args)) => block_on(clusters::diff(args)),
        Command::Health(args) => health::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Render(args) => render::run(args),
        Command::Expand(args) => expand::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Plugin(command) => plugin::run(command),
        Command::Sandbox(args) => sandbox::run(args),
        Command::Migrate(args) => block_on(migrate::run(args)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "windlass", &mut script);
            table::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Fine)
        }
        Command::Confine(args) => Ok(confine::run(&args)),
    }
}

/// Runs a command's async part.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // Dropping the runtime would wait for blocking work, such as a fetch from a silent server.
    runtime.shutdown_background();
    result
}
