//! `windlass sandbox`: a throwaway control plane that runs until it is told to stop.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::signals::stop_requested;
use super::{Exit, block_on};
use crate::sandbox::{self, Program, SIMULATION_NOTICE, Sandbox};

#[derive(clap::Args)]
pub struct Args {
    /// Also stop when standard input closes, so that the sandbox ends with the program that started it
    #[arg(long)]
    until_stdin_closes: bool,
    /// Have the API server add a line of JSON to this file for each request
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    #[command(subcommand)]
    internal: Option<Internal>,
}

#[derive(clap::Subcommand)]
enum Internal {
    /// Print the path of a program, installing it if need be
    #[command(hide = true)]
    Locate { program: Program },
    /// Run a program that is killed when its parent ends
    #[command(hide = true)]
    Tether {
        parent: u32,
        #[arg(last = true, required = true)]
        command_line: Vec<OsString>,
    },
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match args.internal {
        None => block_on(serve(args.until_stdin_closes, args.audit_log.as_deref()))?,
        Some(Internal::Locate { program }) => block_on(locate(program))?,
        Some(Internal::Tether { parent, command_line }) => match sandbox::exec_tethered(parent, &command_line)? {},
    }
    Ok(Exit::Fine)
}

async fn serve(until_stdin_closes: bool, audit_log: Option<&Path>) -> anyhow::Result<()> {
    let signalled = stop_requested()?;
    let mut stop = std::pin::pin!(async {
        tokio::select! {
            () = signalled => {}
            () = stdin_closed(), if until_stdin_closes => {}
        }
    });
    let mut sandbox = tokio::select! {
        started = Sandbox::start_with(audit_log) => started?,
        () = &mut stop => return Ok(()),
    };
    eprintln!("The sandbox is ready. {SIMULATION_NOTICE}");
    eprintln!("Try: {} --kubeconfig {} get nodes", sandbox.kubectl().display(), sandbox.kubeconfig().display());
    print_path(sandbox.kubeconfig())?;
    let outcome = tokio::select! {
        error = sandbox.failed() => Err(error),
        () = stop => Ok(()),
    };
    sandbox.stop().await;
    outcome
}

async fn locate(program: Program) -> anyhow::Result<()> {
    let stop = stop_requested()?;
    tokio::select! {
        path = program.locate() => print_path(&path?),
        () = stop => anyhow::bail!("stopped before {program} was installed"),
    }
}

async fn stdin_closed() {
    // A stdin that cannot be read is as good as closed.
    let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
}

fn print_path(path: &Path) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{}", path.display()).context("cannot write to standard output")
}
