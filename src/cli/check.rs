//! `windlass check`: lists what is wrong with config files, Applications, sets, AppProjects and folders of manifests.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Exit;
use super::offline::{Interrupted, LocalSource, NoCheckout, Offline, OfflineArgs};
use super::output::count;
use crate::appset;
use crate::config::{Config, ConfigError};
use crate::drift::jq::JqPath;
use crate::model::application::{Application, ApplicationSourceDirectory};
use crate::model::lines::{Lines, Located};
use crate::model::lint;
use crate::model::meta::ObjectMeta;
use crate::model::problem::{Problem, Severity, join};
use crate::model::tenancy::Namespaces;
use crate::model::yaml::{self, Document, Reader, Text};
use crate::plan::limits::Limits;
use crate::plan::windows;
use crate::render::{self, RenderError, Tool};

#[derive(clap::Args)]
pub struct Args {
    /// Config files, files of Applications, ApplicationSets, AppProjects or other manifests, and folders of manifests
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the subfolders of each folder too
    #[arg(long)]
    recurse: bool,
    #[command(flatten)]
    offline: OfflineArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut checker = Checker {
        offline: args.offline.open()?,
        renders: args.offline.has_repos() || args.offline.has_plugins(),
        has_plugins: args.offline.has_plugins(),
        errors: 0,
    };
    for path in &args.files {
        let errors_before = checker.errors;
        match if path.is_dir() { checker.folder(path, args.recurse) } else { checker.file(path) } {
            // A closed pipe must not hide the verdict, which is the exit code.
            Ok(what) if checker.errors == errors_before => {
                drop(writeln!(std::io::stdout(), "{}: ok, {what}", path.display()))
            }
            Ok(_) => {}
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => checker.say(Severity::Error, format!("{error:#}")),
        }
    }
    match checker.errors {
        0 => Ok(Exit::Fine),
        errors => bail!("found {}", count(errors, "error")),
    }
}

struct Checker {
    /// Only with `--repo` or `--plugin-dir` are Applications rendered.
    renders: bool,
    has_plugins: bool,
    offline: Offline,
    errors: usize,
}

impl Checker {
    /// Checks a file, and says what it was taken for.
    fn file(&mut self, path: &Path) -> anyhow::Result<String> {
        let bytes = read(path)?;
        let text = Text::decode(&bytes).map_err(|error| unreadable(path, error))?;
        match Reader::default().yaml(&text) {
            Ok(documents) if documents.iter().any(is_manifest) => {
                if text.is_lossy() {
                    let message = "is not valid UTF-8, so some characters became U+FFFD; save it as UTF-8";
                    self.say(Severity::Warning, format!("{} {message}", path.display()));
                }
                self.manifests(path, &text, documents)
            }
            Err(error) if ["apiVersion:", "\"apiVersion\""].iter().any(|key| text.as_str().contains(key)) => {
                Err(unreadable(path, error).into())
            }
            Ok(documents) if documents.is_empty() => {
                self.say(Severity::Warning, format!("{} is empty", path.display()));
                self.config(path, &bytes, &text)
            }
            _ => self.config(path, &bytes, &text),
        }
    }

    fn manifests(&mut self, path: &Path, text: &Text, documents: Vec<Document>) -> anyhow::Result<String> {
        let errors_before = self.errors;
        let manifests = render::manifests(&path.display().to_string(), self.lint(path, text, documents))?;
        if manifests.is_empty() && self.errors == errors_before {
            bail!(
                "{} is neither a config file nor manifests, which have apiVersion, kind and metadata",
                path.display()
            );
        }
        Ok(count(manifests.len(), "manifest"))
    }

    fn config(&mut self, path: &Path, bytes: &[u8], text: &Text) -> anyhow::Result<String> {
        let config = match Config::parse(path, bytes) {
            Ok(config) => config,
            Err(ConfigError::Invalid(problems)) => {
                self.report(problems);
                return Ok(String::new());
            }
            Err(error) => return Err(error.into()),
        };
        for notice in &config.notices {
            self.say(Severity::Warning, notice);
        }
        let what = format!("a config file with {}", count(config.applications.len(), "application"));
        let mut problems = Vec::new();
        for (index, root) in config.applications.into_iter().enumerate() {
            let metadata = ObjectMeta { name: root.name, ..Default::default() };
            let app = Application { metadata, spec: root.spec, ..Default::default() };
            let at = format!("applications[{index}]");
            problems.extend(jq_problems(&app, &at).chain(self.render(&app, &at)));
        }
        self.report(Lines::new(text).locate(path, None, problems));
        Ok(what)
    }

    /// Renders a folder, and then checks the Applications and AppProjects that its plain files hold.
    fn folder(&mut self, path: &Path, recurse: bool) -> anyhow::Result<String> {
        let directory = ApplicationSourceDirectory { recurse, ..Default::default() };
        let LocalSource { inside, render } = self.offline.folder(path, directory)?;
        let is_plain = render.basis.choice.is_some_and(|choice| choice.tool == Tool::Directory);
        let rendered = render.result.context(path.display().to_string())?;
        for warning in &rendered.warnings {
            self.say(Severity::Warning, warning);
        }
        if rendered.manifests.is_empty() {
            let hint = if recurse || !is_plain { "" } else { "; subfolders are read only with --recurse" };
            self.say(Severity::Warning, format!("found no manifests in {}{hint}", path.display()));
        }
        let mut files = BTreeSet::new();
        for manifest in rendered.manifests.iter() {
            let file = Path::new(&*manifest.origin.file);
            if is_plain && file.extension().is_none_or(|it| it != "jsonnet") {
                files.insert(file);
                continue;
            }
            // A tool's output has no lines to point at, and a base may leave required fields to its overlays.
            for problem in lint::unknown_keys(manifest) {
                let message = format!("{}: {} {}: {problem}", path.display(), manifest.gvk.kind, manifest.name);
                self.say(Severity::Warning, message);
            }
        }
        for file in files {
            let file = path.join(file.strip_prefix(&inside)?);
            let text = Text::decode(&read(&file)?).map_err(|error| unreadable(&file, error))?;
            self.lint(&file, &text, Reader::default().yaml(&text).map_err(|error| unreadable(&file, error))?);
        }
        Ok(count(rendered.manifests.len(), "manifest"))
    }

    /// Checks the Applications, sets and AppProjects among the documents. Returns the documents that had no error.
    fn lint(&mut self, path: &Path, text: &Text, mut documents: Vec<Document>) -> Vec<Document> {
        let mut lines = None;
        documents.retain(|document| {
            let lint::Findings { mut problems, applications, sets } = lint::document(&document.value);
            for (at, app) in applications {
                let at = join(&at, "spec");
                problems.extend(jq_problems(&app, &at).chain(self.render(&app, &at)));
            }
            for (at, set) in sets {
                let found = appset::problems(&set.spec).into_iter();
                problems.extend(found.map(|problem| Problem { field: join(&at, &problem.field), ..problem }));
            }
            problems.extend(project_problems(&document.value));
            let is_sound = !problems.iter().any(Problem::is_error);
            if !problems.is_empty() {
                self.report(lines.get_or_insert_with(|| Lines::new(text)).locate(path, Some(document.line), problems));
            }
            is_sound
        });
        documents
    }

    /// What the renderer says of an Application whose spec stands at the field `at`.
    fn render(&mut self, app: &Application, at: &str) -> Vec<Problem> {
        let at = join(at, if app.spec.has_multiple_sources() { "sources" } else { "source" });
        if self.renders && !self.has_plugins && app.spec.all_sources().iter().any(|source| source.plugin.is_some()) {
            return vec![Problem::warning(at, "not rendered: it takes a plugin; pass --plugin-dir")];
        }
        let renders = match self.renders.then(|| self.offline.application(app)) {
            None => Vec::new(),
            Some(Ok(renders)) => renders,
            Some(Err(error)) if error.is::<NoCheckout>() => {
                return vec![Problem::warning(at, format!("not rendered: {error:#}"))];
            }
            Some(Err(error)) => return vec![Problem::error(at, format!("{error:#}"))],
        };
        let problems = |(index, render): (usize, render::Render)| {
            let at = if app.spec.has_multiple_sources() { format!("{at}[{index}]") } else { at.clone() };
            match render.result {
                Ok(rendered) => rendered.warnings.iter().map(|warning| Problem::warning(&at, warning)).collect(),
                Err(error) => vec![Problem::error(at, error)],
            }
        };
        renders.into_iter().enumerate().flat_map(problems).collect()
    }

    fn report(&mut self, problems: Vec<Located>) {
        for found in problems {
            self.say(found.problem.severity, found);
        }
    }

    fn say(&mut self, severity: Severity, message: impl Display) {
        let label = match severity {
            Severity::Warning => "warning",
            Severity::Error => {
                self.errors += 1;
                "error"
            }
        };
        let _ = writeln!(std::io::stderr(), "{label}: {message}");
    }
}

pub(super) fn jq_problems<'a>(app: &'a Application, at: &'a str) -> impl Iterator<Item = Problem> + 'a {
    app.spec.ignore_differences.iter().enumerate().flat_map(move |(index, rule)| {
        let errors =
            rule.jq_path_expressions.iter().enumerate().filter_map(|(n, text)| Some((n, JqPath::compile(text).err()?)));
        errors.map(move |(n, error)| {
            Problem::error(format!("{at}.ignoreDifferences[{index}].jqPathExpressions[{n}]"), error)
        })
    })
}

pub(super) fn project_problems(object: &serde_json::Value) -> Vec<Problem> {
    let project = (object["kind"] == "AppProject").then(|| serde_json::from_value(object.clone()).ok()).flatten();
    let Some(limits) = project.map(|project| Limits::new(project, Default::default())) else { return Vec::new() };
    let (spec, notices) = (&limits.project.spec, limits.unused_fields().map(|notice| Problem::warning("spec", notice)));
    let tenants =
        Namespaces::new(&spec.source_namespaces).err().map(|why| Problem::error("spec.sourceNamespaces", why));
    notices.chain(tenants).chain(windows::problems(&spec.sync_windows)).collect()
}

/// A config file has none of these keys, so any one of them tells the two apart.
fn is_manifest(document: &Document) -> bool {
    ["apiVersion", "kind", "metadata", "spec"].iter().any(|key| document.value.get(key).is_some())
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    File::open(path).and_then(yaml::bytes_of).with_context(|| format!("cannot read {}", path.display()))
}

fn unreadable(path: &Path, error: yaml::YamlError) -> RenderError {
    RenderError::Yaml { file: path.display().to_string(), error }
}
