//! `windlass pause` and `resume`.

use anyhow::ensure;

use crate::cli::Exit;
use crate::cli::client::ClusterArgs;
use crate::model::duration::{self, DurationError};
use crate::verbs::actions::Action;

#[derive(clap::Args)]
pub struct PauseArgs {
    app: String,
    /// Why, for those who come upon it
    #[arg(long)]
    reason: String,
    /// Lift the pause after this long, as in 2h [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = checked)]
    length: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    app: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn checked(text: &str) -> Result<String, DurationError> {
    duration::parse(text).map(|_| text.to_owned())
}

pub async fn pause(PauseArgs { app, reason, length, cluster }: PauseArgs) -> anyhow::Result<Exit> {
    ensure!(!reason.trim().is_empty(), "--reason is empty; say why");
    eprintln!("{app}: {}", cluster.link().await?.act(&app, Action::Pause { reason, length }).await?.message);
    Ok(Exit::Fine)
}

pub async fn resume(ResumeArgs { app, cluster }: ResumeArgs) -> anyhow::Result<Exit> {
    eprintln!("{app}: {}", cluster.link().await?.act(&app, Action::Resume {}).await?.message);
    Ok(Exit::Fine)
}
