//! `windlass plan`: what a change in git does to every app and cluster.
//!
//! `checkout` finds the two commits, `survey` follows the apps of each, `compare` makes a `report` of them, and
//! `text` prints it.

mod checkout;
mod compare;
mod effect;
mod fate;
pub mod fields;
mod inventory;
mod report;
mod survey;
mod text;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use self::checkout::Checkout;
use super::Exit;
use super::offline::{OfflineArgs, SetArgs};
use super::output::print;
use crate::model::application::ApplicationSourceDirectory;

#[derive(clap::Args)]
pub struct Args {
    /// A file or folder in a git checkout, with the Applications and ApplicationSets to start from
    path: PathBuf,
    /// The commit before the change, as in origin/main or HEAD~1
    #[arg(long, value_name = "REV")]
    base: String,
    /// The commit after the change [default: HEAD]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// The branch that the change is meant for; repeatable [default: that of --base, or else the default branch]
    #[arg(long, value_name = "NAME")]
    branch: Vec<String>,
    /// Read the folder's subfolders too
    #[arg(long)]
    recurse: bool,
    #[command(flatten)]
    sets: SetArgs,
    #[command(flatten)]
    offline: OfflineArgs,
    /// Text is coloured on a terminal, unless NO_COLOR is set
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let checkout = Checkout::around(&args.path)?;
    let commits = [
        checkout.commit(&args.base).context("--base")?,
        checkout.commit(args.head.as_deref().unwrap_or("HEAD")).context("--head")?,
    ];
    if args.head.is_none() && checkout.is_dirty() {
        eprintln!("warning: the work tree has changes that are not committed, and the plan leaves them out");
    }
    let mut offline = args.offline.open()?;
    checkout.remotes().into_iter().for_each(|url| offline.add_checkout(url, &checkout.root));
    let sets = args.sets.open(&offline)?;
    let revisions = checkout.revisions(&args.base, &args.branch);
    let overlays = [checkout.overlay(&commits[0], &revisions)?, checkout.overlay(&commits[1], &revisions)?];

    let directory = ApplicationSourceDirectory { recurse: args.recurse, ..Default::default() };
    let mut roots = |side: usize| survey::roots(&mut offline, &checkout, &overlays[side], &directory);
    let roots = [roots(0)?, roots(1)?];
    ensure!(roots.iter().any(Option::is_some), "{} is in neither of the two commits", args.path.display());
    let sides = survey::both(&mut offline, &sets, &overlays, roots)?;

    let mut report = compare::report(&sides, &sets, &args.path.display().to_string(), commits.clone());
    if !checkout.is_ancestor(&commits[0], &commits[1]) {
        let advice = "rebase, or pass their merge base as --base";
        report.warnings.push(format!("the head lacks commits of the base, so their changes show as undone; {advice}"));
    }
    if sides.iter().all(|side| side.family.members.is_empty()) {
        let hint = if args.recurse || !args.path.is_dir() { "" } else { "; subfolders are read only with --recurse" };
        report.warnings.push(format!("found no Application or ApplicationSet in {}{hint}", args.path.display()));
    } else if !overlays.iter().any(|overlay| overlay.is_read()) {
        let advice = "if any should, name its URL with --repo URL=DIR, or its revision with --branch";
        report.warnings.push(format!("no app or set reads this checkout at {}; {advice}", revisions.join(" or ")));
    }
    let is_coloured = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    print(|out| match args.output {
        Format::Text => out.write_all(text::plain(&report, is_coloured).as_bytes()),
        Format::Markdown => out.write_all(text::markdown(&report).as_bytes()),
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&report)?),
    })?;
    Ok(match (report.failures.is_empty(), report.changes.is_empty()) {
        (false, _) => Exit::Failed,
        (true, false) => Exit::Differences,
        (true, true) => Exit::Fine,
    })
}
