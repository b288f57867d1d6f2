//! `windlass render`: the manifests of a folder, or of the Applications in a file.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::Exit;
use super::offline::{Content, Family, Offline, OfflineArgs, SetArgs, explain, read_applications, read_manifests};
use super::output::{Format, print_objects};
use crate::model::application::ApplicationSourceDirectory;
use crate::model::manifest::Manifest;
use crate::render::{self, Render, Rendered};

#[derive(clap::Args)]
pub struct Args {
    /// A folder of manifests, a chart or a kustomization, or a file of Applications
    path: PathBuf,
    /// Read the folder's subfolders too
    #[arg(long)]
    recurse: bool,
    /// Read only the folder's files that match; `*` matches `/` too
    #[arg(long, value_name = "GLOB")]
    include: Option<String>,
    /// Leave out the folder's files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Option<String>,
    #[command(flatten)]
    offline: OfflineArgs,
    /// Follow ApplicationSets and apps of apps down to the manifests, and print every level
    #[arg(long)]
    recursive: bool,
    #[command(flatten)]
    sets: SetArgs,
    /// Say which tool renders each source, and why
    #[arg(short, long)]
    verbose: bool,
    /// A YAML stream, or one JSON array
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(args.recursive || !args.sets.is_used(), "--clusters, --objects and --allow-host need --recursive");
    ensure!(
        args.path.is_dir() || args.directory() == ApplicationSourceDirectory::default(),
        "--recurse, --include and --exclude are for a folder; an Application has them in spec.source.directory"
    );
    // Nothing is printed until all has rendered, so that a pipe to `kubectl apply --prune` never gets a part.
    let mut offline = args.offline.open()?;
    let mut manifests = match (args.path.is_dir(), args.recursive) {
        (true, _) => manifests_of(&[render_folder(&args, &mut offline)?]),
        (false, true) => read_manifests(&args.path)?,
        (false, false) => manifests_of(&render_applications(&args, &mut offline)?),
    };
    if args.recursive {
        manifests.extend(descendants(&args, &mut offline, &manifests)?);
    }
    print_objects(manifests.iter().map(Manifest::to_value), args.output)?;
    Ok(Exit::Fine)
}

fn manifests_of(renders: &[Rendered]) -> Vec<Manifest> {
    for warning in renders.iter().flat_map(|rendered| &rendered.warnings) {
        eprintln!("warning: {warning}");
    }
    renders.iter().flat_map(|rendered| rendered.manifests.iter().cloned()).collect()
}

/// All that the Applications and sets among `roots` lead to, parents first.
fn descendants(args: &Args, offline: &mut Offline, roots: &[Manifest]) -> anyhow::Result<Vec<Manifest>> {
    let sets = args.sets.open(offline)?;
    let mut family = Family::new(roots, &sets, None);
    family.grow(offline, |_, _| Ok(None))?;
    for warning in &family.warnings {
        eprintln!("warning: {warning}");
    }
    let (mut manifests, mut failures) = (Vec::new(), Vec::new());
    for member in family.members {
        for choice in member.bases.iter().filter_map(|basis| basis.choice.as_ref()).filter(|_| args.verbose) {
            eprintln!("{}: {choice}", member.key);
        }
        match member.content {
            Content::Known(made) => manifests.extend(made),
            Content::Failed(why) | Content::Elsewhere(why) => failures.push(format!("{}: {why}", member.key)),
            Content::PutOff => unreachable!("nothing was put off"),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    Ok(manifests)
}

impl Args {
    fn directory(&self) -> ApplicationSourceDirectory {
        ApplicationSourceDirectory {
            recurse: self.recurse,
            include: self.include.clone().unwrap_or_default(),
            exclude: self.exclude.clone().unwrap_or_default(),
            ..Default::default()
        }
    }

    fn result(&self, source: &str, render: Render) -> anyhow::Result<Rendered> {
        if let Some(plugin) = render.silent_plugin() {
            eprintln!("warning: {source}: plugin {plugin} printed no manifests");
        }
        if let Some(choice) = render.basis.choice.filter(|_| self.verbose) {
            eprintln!("{source}: {choice}");
        }
        render.result.map_err(|error| explain(error, self.offline.has_plugins()))
    }
}

fn render_folder(args: &Args, offline: &mut Offline) -> anyhow::Result<Rendered> {
    let render = offline.folder(&args.path, args.directory())?.render;
    let is_plain = render.basis.choice.as_ref().is_some_and(|choice| choice.tool == render::Tool::Directory);
    ensure!(
        !is_plain || args.recursive || !args.offline.has_repos(),
        "--repo is for Applications and remote bases, and {} is a plain folder",
        args.path.display()
    );
    let rendered = args.result(&args.path.display().to_string(), render)?;
    if rendered.manifests.is_empty() {
        let hint = if args.recurse || !is_plain { "" } else { "; subfolders are read only with --recurse" };
        eprintln!("warning: found no manifests in {}{hint}", args.path.display());
    }
    Ok(rendered)
}

fn render_applications(args: &Args, offline: &mut Offline) -> anyhow::Result<Vec<Rendered>> {
    let applications = read_applications(&args.path)?;
    let mut renders = Vec::new();
    for (name, app) in applications {
        let sources = offline.application(&app).context(name.clone())?;
        let is_one = sources.len() == 1;
        for (index, render) in sources.into_iter().enumerate() {
            let source = if is_one { name.clone() } else { format!("{name}: spec.sources[{index}]") };
            renders.push(args.result(&source, render).context(source)?);
        }
    }
    Ok(renders)
}
