//! `windlass expand`: the Applications that the ApplicationSets in a file generate.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::json;

use super::Exit;
use super::offline::{OfflineArgs, SetArgs, is_set, read_manifests};
use super::output::{Format, print_objects};

#[derive(clap::Args)]
pub struct Args {
    /// A file of ApplicationSets
    file: PathBuf,
    #[command(flatten)]
    sets: SetArgs,
    #[command(flatten)]
    offline: OfflineArgs,
    /// A YAML stream, or one JSON array
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    ensure!(
        !args.file.is_dir(),
        "{} is a folder; give a file, or use `windlass render --recursive`",
        args.file.display()
    );
    let (manifests, others): (Vec<_>, Vec<_>) = read_manifests(&args.file)?.into_iter().partition(is_set);
    ensure!(!manifests.is_empty(), "{} holds no ApplicationSet", args.file.display());
    for other in others.iter().filter(|_| !args.sets.names(&args.file)) {
        eprintln!(
            "warning: {}: {} {} is skipped: it is not an ApplicationSet",
            other.origin, other.gvk.kind, other.name
        );
    }
    let mut offline = args.offline.open()?;
    let sets = args.sets.open(&offline)?;
    let mut apps = Vec::new();
    for manifest in &manifests {
        let name = format!("ApplicationSet {} ({})", manifest.name, manifest.origin);
        let expanded =
            sets.read(manifest, "").and_then(|set| sets.expand(&mut offline, &set, None)).context(name.clone())?;
        for warning in expanded.warnings {
            eprintln!("warning: {name}: {warning}");
        }
        if expanded.apps.is_empty() {
            eprintln!("warning: {name}: it generates no Applications");
        }
        for (app, fault) in expanded.apps {
            if let Some(fault) = fault {
                eprintln!("warning: {name}: Application {:?} would not be created: {fault}", app.metadata.name);
            }
            apps.push(app);
        }
    }
    print_objects(apps.iter().map(|app| json!(app)), args.output)?;
    Ok(Exit::Fine)
}
