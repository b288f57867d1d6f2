//! Finds a Helm source's value files and file parameters.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use crate::download::Want;
use crate::model::application::ApplicationSourceHelm;
use crate::model::{redact, yaml};
use crate::render::RenderError;
use crate::render::desk::Desk;
use crate::render::files::{Files, Target};
use crate::render::path;
use crate::render::pattern::{self, is_pattern};
use crate::render::stage::Item;

const VALUE_FILES: &str = "helm.valueFiles";
const FILE_PARAMETERS: &str = "helm.fileParameters";

/// In the order in which Helm is given them.
pub(super) struct Values(Vec<Input>);

pub(super) struct Input {
    /// The file parameter that it is for. `None` for a file of values.
    pub flag: Option<String>,
    pub name: String,
    pub item: Item,
    /// `name` is a URL for a plugin of Helm's to read, and `item` only our best guess at what it reads.
    pub is_address: bool,
    /// Equal for two ways to one file.
    identity: String,
}

enum Place {
    /// A path from the root of the source's own tree, or of the one that this `$ref` lends.
    File(Option<(String, Rc<Files>)>, String),
    Url {
        scheme: String,
        url: String,
    },
    /// In a tree that has yet to be fetched.
    Lacking,
}

struct Finder<'a> {
    desk: &'a Desk<'a>,
    folder: &'a str,
    files: &'a Files,
    has_plugins: bool,
}

impl Values {
    pub fn gather(
        desk: &Desk<'_>,
        helm: &ApplicationSourceHelm,
        folder: &str,
        files: &Files,
        has_plugins: bool,
    ) -> Result<Self, RenderError> {
        let finder = Finder { desk, folder, files, has_plugins };
        let mut inputs = finder.value_files(helm)?;
        let inline = helm.values_object.clone().map_or_else(|| helm.values.clone(), |it| yaml::to_string(&it.into()));
        if !inline.is_empty() {
            inputs.push(Input::new("inline-values", Item::text(inline)));
        }
        let parameters: BTreeMap<_, _> = helm.file_parameters.iter().map(|it| (&it.name, &it.path)).collect();
        for (name, written) in parameters {
            // Either would let the name bring a path of its own.
            if name.contains(['=', ',']) || name.ends_with('\\') {
                let reason = "a name cannot hold `=` or `,`, or end in `\\`".into();
                return Err(RenderError::BadSetting { field: FILE_PARAMETERS, reason });
            }
            let input = finder.load(FILE_PARAMETERS, &finder.locate(FILE_PARAMETERS, written)?)?;
            inputs.push(Input { flag: Some(name.clone()), ..input.ok_or_else(|| missing(FILE_PARAMETERS, written))? });
        }
        Ok(Self(inputs))
    }

    pub fn all(&self) -> impl Iterator<Item = &Input> {
        self.0.iter()
    }

    pub fn into_all(self) -> impl Iterator<Item = Input> {
        self.0.into_iter()
    }
}

impl Input {
    fn new(name: &str, item: Item) -> Self {
        Self { flag: None, name: name.to_owned(), item, is_address: false, identity: name.to_owned() }
    }
}

impl Place {
    fn identity(&self) -> Option<(Option<&str>, &str)> {
        match self {
            Self::File(lender, path) => Some((lender.as_ref().map(|(name, _)| name.as_str()), path)),
            _ => None,
        }
    }
}

impl Finder<'_> {
    fn value_files(&self, helm: &ApplicationSourceHelm) -> Result<Vec<Input>, RenderError> {
        let places = helm.value_files.iter().map(|written| self.locate(VALUE_FILES, written));
        let places = places.collect::<Result<Vec<_>, _>>()?;
        let (mut inputs, mut taken) = (Vec::new(), HashSet::new());
        let named: HashSet<_> = places.iter().filter_map(Place::identity).collect();
        for (place, written) in places.iter().zip(&helm.value_files) {
            let matches = match place {
                Place::File(lender, pattern) if is_pattern(written) && is_pattern(pattern) => {
                    let files = lender.as_ref().map_or(self.files, |(_, files)| files);
                    let found = pattern::matches(VALUE_FILES, files, pattern)?;
                    Some(found.into_iter().map(|path| Place::File(lender.clone(), path)).collect::<Vec<_>>())
                }
                _ => None,
            };
            let mut is_found = false;
            for found in matches.as_deref().unwrap_or(std::slice::from_ref(place)) {
                let Some(input) = self.load(VALUE_FILES, found)? else { continue };
                is_found = true;
                // A file that is also named outright keeps that place in the order, and of two places, the first.
                let is_named_too = matches.is_some() && found.identity().is_some_and(|it| named.contains(&it));
                if !is_named_too && taken.insert(input.identity.clone()) {
                    inputs.push(input);
                }
            }
            if !is_found && !helm.ignore_missing_value_files {
                return Err(missing(VALUE_FILES, written));
            }
        }
        Ok(inputs)
    }

    fn locate(&self, field: &'static str, written: &str) -> Result<Place, RenderError> {
        let outside = || RenderError::InputOutside { named_by: field.into(), path: written.into() };
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        let name = first.strip_prefix('$').filter(|name| !name.starts_with(['$', '{']));
        if let Some((name, need)) = self.desk.request.refs.iter().find(|(known, _)| Some(known.as_str()) == name) {
            let Some(files) = self.desk.open(need)? else { return Ok(Place::Lacking) };
            let path = path::lexical("", self.desk.expand(rest).trim_start_matches('/')).ok_or_else(outside)?;
            return Ok(Place::File(Some((name.clone(), files)), path));
        }
        // As an unknown variable it would be empty, and the rest would name a file in the wrong tree.
        if let Some(name) = name.filter(|name| !name.starts_with("ARGOCD_")) {
            let reason = format!("{written} starts with ${name}, and no source has `ref: {name}`");
            return Err(RenderError::BadSetting { field, reason });
        }
        let text = self.desk.expand(written);
        if let Some((scheme, _)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
            return Ok(Place::Url { scheme: scheme.to_ascii_lowercase(), url: text.clone() });
        }
        let from = if text.starts_with('/') { "" } else { self.folder };
        Ok(Place::File(None, path::lexical(from, text.trim_start_matches('/')).ok_or_else(outside)?))
    }

    /// `None` if there is no such file.
    fn load(&self, field: &'static str, place: &Place) -> Result<Option<Input>, RenderError> {
        let refuse = |reason| Err(RenderError::BadSetting { field, reason });
        match place {
            Place::Lacking => Ok(Some(Input::new("", Item::Folder))),
            Place::File(lender, path) => {
                let files = lender.as_ref().map_or(self.files, |(_, files)| files);
                let Target::File(real) = files.resolve("", path)? else { return Ok(None) };
                let identity = format!("{}:{real}", lender.as_ref().map_or("", |(name, _)| name));
                Ok(Some(Input { identity, ..Input::new(path, Item::file(files, &real)?) }))
            }
            Place::Url { scheme, .. } if !self.desk.request.settings.allows_scheme(scheme) => {
                refuse(format!("the URL scheme {scheme} is not allowed; see render.helm.valuesFileSchemes"))
            }
            Place::Url { scheme, url } if scheme == "http" || scheme == "https" => {
                let bytes = self.desk.download(Want::File { url: url.clone() })?;
                Ok(Some(Input {
                    identity: url.clone(),
                    ..Input::new("remote-values", Item::Bytes(bytes.unwrap_or_default()))
                }))
            }
            Place::Url { scheme, .. } if !self.has_plugins => {
                refuse(format!("{scheme}:// needs a plugin of Helm's, which takes an entry in render.grants"))
            }
            // Helm would cut it into several paths.
            Place::Url { url, .. } if url.contains([',', '"']) => refuse("a URL cannot hold `,` or `\"`".into()),
            Place::Url { url, .. } => {
                // helm-secrets writes `secrets://FILE` and `secrets+age-import://KEY?FILE`,
                // and `?FILE` if it is optional.
                let file =
                    url.rsplit_once('?').or(url.split_once("://")).and_then(|it| path::lexical(self.folder, it.1));
                let content = file.map(|file| self.files.read_if_there("", &file)).transpose()?.flatten();
                Ok(Some(Input { is_address: true, ..Input::new(url, Item::text(content.unwrap_or_default())) }))
            }
        }
    }
}

fn missing(field: &str, written: &str) -> RenderError {
    RenderError::InputMissing { named_by: field.into(), path: redact::url_logins(written) }
}
