//! The git generator.

use std::sync::Arc;

use anyhow::{Context, bail};
use serde_json::{Map, Value};

use super::generate::{Elements, Run};
use super::scale::Scale;
use super::{Answer, Ask, params, paths};
use crate::model::problem::Problem;
use crate::model::set::generator::GitGenerator;
use crate::model::tree::Tree;
use crate::model::yaml;
use crate::render;
use crate::template::{Param, Params, normalize};

const MOST_MIB: usize = 64;
pub(super) const NO_PATHS: &str = "needs `directories` or `files`";

impl Run<'_> {
    pub(super) fn git(&mut self, git: GitGenerator, at: &str) -> Elements {
        match (git.directories.is_empty(), git.files.is_empty()) {
            (true, true) => return Err(Problem::error(at, NO_PATHS)),
            (false, false) => self.warn(at, "`files` has no effect beside `directories`"),
            _ => {}
        }
        let ask = Ask::Repository {
            url: git.repo_url.clone(),
            revision: git.revision.clone(),
            every: git.requeue_after_seconds,
        };
        let Some(Answer::Tree(tree)) = self.ask(ask, at)? else { return Ok(Vec::new()) };
        let elements = self.walk(&git, tree, at).map_err(|error| Problem::error(at, format!("{error:#}")))?;
        self.with_values(elements, &git.values, at)
    }

    fn walk(&self, git: &GitGenerator, tree: &Arc<dyn Tree>, at: &str) -> anyhow::Result<Vec<Params>> {
        let (mut elements, mut bytes, scale) = (Vec::new(), 0, Scale::default());
        let mut add = |mut element: Params, folder: &str, file: Option<&str>| {
            element.extend(self.place(&git.path_param_prefix, folder, file));
            elements.push(element);
            self.within_limits(at, elements.len()).map_err(|problem| anyhow::anyhow!(problem.message))
        };
        for folder in paths::select(&git.directories, |pattern| {
            paths::folders(&**tree, pattern, self.inputs.settings.hidden_folders == Some(true))
        })? {
            add(Params::new(), &folder, None)?;
        }
        let find = |pattern: &str| {
            if self.inputs.settings.new_globbing == Some(true) {
                paths::files_by_glob(tree, pattern)
            } else {
                paths::files(&**tree, pattern)
            }
        };
        for path in paths::select(if git.directories.is_empty() { &git.files } else { &[] }, find)? {
            let content =
                render::read_file(tree.clone(), &path)?.with_context(|| format!("{path} leads to no file"))?;
            bytes += content.len();
            anyhow::ensure!(bytes >> 20 < MOST_MIB, "its files take over {MOST_MIB} MiB");
            let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
            for fields in objects(&content).with_context(|| path.clone())? {
                let element = scale.element(params::of(&fields)).map_err(anyhow::Error::msg)?;
                add(params::for_engine(&self.engine, element), folder, Some(name))?;
            }
        }
        Ok(elements)
    }

    /// The parameters that say where an element is from.
    fn place(&self, prefix: &str, folder: &str, file: Option<&str>) -> Params {
        let base = folder.rsplit('/').next().unwrap_or(folder);
        let mut names = params::from_pairs([("basename", base), ("basenameNormalized", &normalize(base))]);
        names.extend(
            file.into_iter()
                .flat_map(|file| params::from_pairs([("filename", file), ("filenameNormalized", &normalize(file))])),
        );
        if self.engine.is_go() {
            names.insert("path".into(), folder.into());
            names.insert("segments".into(), Param::Words(folder.split('/').map(str::to_owned).collect()));
            let place = Params::from([("path".into(), Param::Map(names))]);
            return if prefix.is_empty() { place } else { Params::from([(prefix.into(), Param::Map(place))]) };
        }
        let key = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
        let segments = folder.split('/').enumerate().map(|(index, name)| (format!("{key}[{index}]"), name.into()));
        let names = names.into_iter().map(|(name, param)| (format!("{key}.{name}"), param));
        names.chain(segments).chain([(key.clone(), folder.into())]).collect()
    }
}

/// An empty file is one element too. As under Argo CD, only the first document counts.
fn objects(content: &[u8]) -> anyhow::Result<Vec<Map<String, Value>>> {
    let object = |value| match value {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => bail!("it must hold a map, or a list of maps"),
    };
    match yaml::documents(content)?.into_iter().next().map(|document| document.value).unwrap_or_default() {
        Value::Array(items) => items.into_iter().map(object).collect(),
        value => Ok(vec![object(value)?]),
    }
}
