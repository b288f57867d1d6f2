//! Turns a source and its trees into manifests.
//!
//! [`prepare`] runs no program and opens no connection. It chooses the tool and reads the trees through `files`, which
//! keeps paths inside them and notes what the result depends on. A plain directory is done by then. For a tool it
//! gives a [`Job`]: a `stage` that holds just what the tool can read, and the commands that `run` carries out.

mod budget;
mod desk;
mod digest;
mod directory;
mod env;
mod error;
mod files;
mod folder;
mod foresee;
mod helm;
mod inputs;
mod job;
mod jsonnet;
mod kustomize;
mod lookup;
mod mentions;
mod objects;
mod path;
mod pattern;
mod plugin;
mod request;
mod run;
mod settings;
mod stage;
#[cfg(test)]
pub mod tests;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use self::desk::{Breadth, Desk};
pub use self::error::RenderError;
pub use self::folder::Folder;
pub use self::foresee::rule_out;
pub use self::inputs::Inputs;
use self::job::Job;
pub use self::jsonnet::evaluate as evaluate_jsonnet;
pub use self::lookup::{find_paths, read_file};
pub use self::mentions::mentions;
pub use self::objects::manifests;
pub use self::plugin::has_match;
pub use self::request::{Capabilities, Need, Request, Supply, World};
pub use self::run::{Announced, Confinement, NOT_STARTED, Renderer, Run, missing_confinement};
pub use self::settings::{Binary, ExecPlugins, Grant, PluginSettings, Settings, ToolSettings};
pub use self::tool::{Choice, Tool};
use crate::model::manifest::Manifest;

/// What a source gave, and what that depends on.
#[derive(Clone)]
pub struct Render {
    pub result: Result<Rendered, RenderError>,
    pub basis: Basis,
    /// Other apps with the same inputs share a tool's work for as long as anyone holds it.
    shared: Vec<Shared>,
}

impl Render {
    /// The plugin that printed no manifests, which a script with a broken pipe does too.
    pub fn silent_plugin(&self) -> Option<&str> {
        self.basis.plugin().filter(|_| self.result.as_ref().is_ok_and(|rendered| rendered.manifests.is_empty()))
    }
}

type Shared = Arc<dyn Send + Sync>;

/// What was learnt about a source before any tool ran.
#[derive(Debug, Clone, Default)]
pub struct Basis {
    pub choice: Option<Choice>,
    /// All that was taken from the world, with the parts of it that were read.
    inputs: Box<[(Need, Inputs)]>,
    /// The source's own revision went in, so every commit gives another result.
    uses_revision: bool,
    /// When the result ends, whatever its inputs.
    pub expiry: Option<Instant>,
}

impl Basis {
    pub fn needs(&self) -> impl Iterator<Item = &Need> + Clone {
        self.inputs.iter().map(|(need, _)| need)
    }

    pub fn inputs_of(&self, need: &Need) -> Option<&Inputs> {
        self.inputs.iter().find(|(its, _)| its == need).map(|(_, inputs)| inputs)
    }

    pub fn plugin(&self) -> Option<&str> {
        self.choice.as_ref()?.plugin.as_deref()
    }

    /// Whether the render would give the same with `now` for this need as it did with `then`. This blocks on trees.
    pub fn holds(&self, request: &Request, need: &Need, then: &Supply, now: &Supply) -> bool {
        let is_renamed = self.uses_revision && *need == request.own && then.revision() != now.revision();
        match (now, self.inputs_of(need)) {
            _ if then.is_same(now) => true,
            (Supply::Tree { tree, .. }, Some(inputs)) => !is_renamed && inputs.unchanged_in(&**tree),
            (_, inputs) => inputs.is_none(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rendered {
    /// In the order of their files, with any duplicates.
    pub manifests: Arc<[Manifest]>,
    pub warnings: Vec<String>,
    /// SHA-256 of the manifests, whatever their comments, files and order.
    pub digest: [u8; 32],
}

impl Rendered {
    fn new(manifests: impl Into<Arc<[Manifest]>>, warnings: Vec<String>) -> Self {
        let manifests = manifests.into();
        Self { digest: digest::of(&manifests), manifests, warnings }
    }
}

pub enum Prepared {
    Done(Render),
    /// It takes a tool, and so a [`Renderer`].
    ForTool(Basis),
}

/// What a tool's module makes of a source.
enum Work {
    Done(Rendered),
    Job(Box<Job>),
    Call(Box<plugin::Call>),
}

/// Fails with all that it needs, if the world lacks any of it. This blocks on the trees.
pub fn prepare(request: &Request, world: &World) -> Result<Prepared, Vec<Need>> {
    let (work, basis) = plan(request, world, Breadth::Narrow, &HashMap::new())?;
    let result = match work {
        Ok(Work::Job(_) | Work::Call(_)) => return Ok(Prepared::ForTool(basis)),
        Ok(Work::Done(rendered)) => Ok(rendered),
        Err(error) => Err(error),
    };
    Ok(Prepared::Done(Render { result, basis, shared: Vec::new() }))
}

/// `answers` are those of the plugins that have been asked whether they take the source.
fn plan(
    request: &Request,
    world: &World,
    breadth: Breadth,
    answers: &HashMap<String, bool>,
) -> Result<(Result<Work, RenderError>, Basis), Vec<Need>> {
    let (desk, mut choice) = (Desk::new(request, world, breadth, answers), None);
    let work = work(&desk, &mut choice);
    // An error that was met while something was lacking may be only the echo of that lack.
    Ok((work, desk.close(choice)?))
}

fn work(desk: &Desk<'_>, chosen: &mut Option<Choice>) -> Result<Work, RenderError> {
    let (request, nothing) = (desk.request, || Work::Done(Rendered::new(Vec::new(), Vec::new())));
    let Some(files) = desk.open(&request.own)? else { return Ok(nothing()) };
    let Some(path) = request.path()? else {
        *chosen = Some(Choice::lender());
        return Ok(nothing());
    };
    let folder = files.open_folder(path)?;
    let (source, overrides) = tool::with_overrides(&request.app, &request.source, &folder, &files)?;
    if matches!(tool::stated(&source)?, None | Some((_, Tool::Plugin))) {
        let plugins = plugin::Source { desk, files: &files, folder: &folder, settings: source.plugin.as_ref() };
        if let Some((call, choice)) = plugins.find()? {
            *chosen = choice.map(|choice| choice.overridden_by(&overrides));
            return Ok(Work::Call(call.into()));
        }
    }
    let choice = chosen.insert(tool::choose(&source, &folder, &files, &request.settings)?.overridden_by(&overrides));
    match choice.tool {
        Tool::Helm => helm::prepare(desk, &source.helm.unwrap_or_default(), &folder, &files),
        Tool::Kustomize => kustomize::prepare(desk, &source.kustomize.unwrap_or_default(), &folder, &files),
        Tool::Directory | Tool::Plugin => {
            directory::prepare(desk, &source.directory.unwrap_or_default(), &folder, &files)
        }
    }
}
