//! `windlass confirm`: lifts a hold on deletions, or on changes.

use crate::cli::Exit;
use crate::cli::client::ClusterArgs;
use crate::cli::table::{print, table};
use crate::verbs::holds::choose;

#[derive(clap::Args)]
pub struct Args {
    app: String,
    /// Lift only the hold with this id, which `windlass status APP` shows; fails if there is none
    #[arg(long, value_name = "ID")]
    hold: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (name, link) = (&args.app, args.cluster.link().await?);
    let (owner, hold) = choose(name, &link.holds(name).await?, args.hold.as_deref())?;
    let done = link.confirm(owner, name, hold).await?;
    let rows = done.released.into_iter().map(|it| [it.object.to_string(), it.reason]);
    print(&table(["OBJECT", "WAS HELD BECAUSE"], rows))?;
    eprintln!("{name}: {}", done.message);
    Ok(Exit::Fine)
}
