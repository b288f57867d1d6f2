//! `windlass migrate`: reads an Argo CD installation, prints the config that matches it, and lists what would change.
//!
//! Only `installation` asks the cluster, and it only reads. Each of the others looks at one part of what was read.

mod allowances;
mod apps;
mod config;
mod health;
mod installation;
mod parameters;
mod report;
mod settings;
#[cfg(test)]
mod tests;
mod workloads;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde_json::json;

use self::config::Draft;
use self::installation::Installation;
use self::report::{Level, Report};
use super::Exit;
use super::client::ClusterArgs;
use super::output::print;
use crate::config::Config;
use crate::daemon::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// The config on stdout and the findings on stderr, or both as one JSON object
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (client, mut report) = (args.cluster.connect().await?, Report::default());
    let installation = Installation::read(&client, &mut report).await?;
    let config = examine(&installation, &mut report)?;
    match args.output {
        Format::Text => {
            print(|out| out.write_all(config.text().as_bytes()))?;
            let _ = write!(std::io::stderr(), "{}", report.text(&installation));
        }
        Format::Json => {
            let all = json!({"config": config.value(), "findings": report.findings()});
            print(|out| writeln!(out, "{all:#}"))?;
        }
    }
    Ok(match (report.has(Level::Unread), report.has(Level::Unsupported)) {
        (true, _) => Exit::Failed,
        (false, true) => Exit::Differences,
        (false, false) => Exit::Fine,
    })
}

fn examine(installation: &Installation, report: &mut Report) -> anyhow::Result<Draft> {
    let mut draft = Draft::new(&installation.namespace);
    parameters::examine(installation, &mut draft, report);
    allowances::examine(installation, &mut draft, report);
    apps::examine(installation, &mut draft, report);
    workloads::examine(installation, report);
    // What is left to say is what a daemon with this config would say.
    let config = Config::parse(Path::new("windlass.yaml"), draft.text().as_bytes());
    let config = config.context("the installation's settings make no valid config")?;
    let settings = Settings::new(Arc::new(config), &installation.found, None);
    settings::examine(installation, &settings, report);
    health::examine(installation, &settings, report);
    Ok(draft)
}
