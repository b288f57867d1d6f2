//! `windlass status`, `diff` and `drift`: what the daemon last found.

mod report;
mod text;

use anyhow::bail;
use serde::Serialize;

use self::report::{Change, Drifted, Status};
pub use self::text::{describe_app, describe_result};
use super::Exit;
use super::client::ClusterArgs;
use super::table::print;
use crate::model::state::DriftState;
use crate::verbs::record::Record;

#[derive(clap::Args)]
pub struct Args {
    /// [default: every app]
    pub app: Option<String>,
    /// Text for people, or one JSON array
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    pub output: Format,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// `nothing` goes to stderr in place of an empty text.
    pub fn print<T: Serialize>(
        self,
        items: &[T],
        nothing: &str,
        text: impl FnOnce(&[T]) -> String,
    ) -> anyhow::Result<()> {
        match self {
            Self::Json => print(&(serde_json::to_string_pretty(items)? + "\n")),
            Self::Text if items.is_empty() => {
                eprintln!("{nothing}");
                Ok(())
            }
            Self::Text => print(&text(items)),
        }
    }
}

pub async fn status(args: Args) -> anyhow::Result<Exit> {
    let link = args.cluster.link().await?;
    let records = link.records(args.app.as_deref()).await?;
    let nothing = format!("There are no apps in namespace {}.", link.namespace());
    let text = |all: &[Status<'_>]| if args.app.is_some() { describe_app(&records[0]) } else { text::overview(all) };
    args.output.print(&records.iter().map(Status::of).collect::<Vec<_>>(), &nothing, text)?;
    Ok(Exit::Fine)
}

fn note_observations(records: &[Record]) {
    for record in records {
        for (what, line) in text::observation(record) {
            eprintln!("{}: {what}: {}", record.app.metadata.name, line.replace(char::is_control, " "));
        }
    }
}

pub async fn diff(args: Args) -> anyhow::Result<Exit> {
    let records = args.cluster.link().await?.records(args.app.as_deref()).await?;
    let (compared, unknown): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.has_verdict());
    let changes: Vec<_> = compared.iter().copied().flat_map(Change::all).collect();
    if unknown.is_empty() || !changes.is_empty() {
        args.output.print(&changes, "No differences.", text::changes)?;
    }
    for Record { app, state, .. } in compared.into_iter().filter(|record| record.state.status.more_differences > 0) {
        eprintln!("{}: {} more fields differ", app.metadata.name, state.status.more_differences);
    }
    note_observations(&records);
    // No answer must not pass for no differences.
    if !unknown.is_empty() {
        bail!("{}", unknown.into_iter().map(Record::why_unknown).collect::<Vec<_>>().join("\n"));
    }
    Ok(if changes.is_empty() { Exit::Fine } else { Exit::Differences })
}

pub async fn drift(args: Args) -> anyhow::Result<Exit> {
    let records = args.cluster.link().await?.records(args.app.as_deref()).await?;
    let drift: Vec<_> = records.iter().flat_map(Drifted::all).collect();
    args.output.print(&drift, "No drift is on record.", text::drift)?;
    note_observations(&records);
    Ok(if drift.iter().any(|it| it.record.state == DriftState::Open) { Exit::Differences } else { Exit::Fine })
}
