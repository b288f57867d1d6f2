//! Follows ApplicationSets and apps of apps, down to the manifests.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Context;
use serde_json::json;

use super::files::{is_application, is_set, parse};
use super::{Interrupted, NoCheckout, Offline, Overlay, Sets, explain};
use crate::model::application::Application;
use crate::model::key::ResourceKey;
use crate::model::lint;
use crate::model::manifest::{Manifest, Origin};
use crate::model::set::ApplicationSet;
use crate::render::Basis;

/// A cycle ends where a name comes again. These end one that makes up new names.
const MOST_LEVELS: usize = 10;
const MOST_MEMBERS: usize = 50_000;

/// The Applications and sets that some manifests lead to. One that fails spoils only itself and what is beneath it.
pub struct Family<'a> {
    /// Parents come before their children.
    pub members: Vec<Member>,
    pub warnings: BTreeSet<String>,
    places: HashMap<ResourceKey, usize>,
    /// How many of the members `grow` has seen.
    visited: usize,
    sets: &'a Sets,
    overlay: Option<&'a Overlay>,
}

pub struct Member {
    pub key: ResourceKey,
    /// `None` for one of the roots.
    pub parent: Option<usize>,
    pub spec: Spec,
    pub content: Content,
    /// What each of an app's sources depends on.
    pub bases: Vec<Basis>,
    level: usize,
}

#[derive(Clone, PartialEq)]
pub enum Spec {
    App(Arc<Application>),
    Set(Arc<ApplicationSet>),
    Invalid,
}

#[derive(Clone)]
pub enum Content {
    /// An app's manifests, or a set's Applications.
    Known(Vec<Manifest>),
    PutOff,
    /// It is in a repository of which there is no checkout.
    Elsewhere(String),
    Failed(String),
}

impl<'a> Family<'a> {
    pub fn new(roots: &[Manifest], sets: &'a Sets, overlay: Option<&'a Overlay>) -> Self {
        let (members, warnings, places) = Default::default();
        let mut family = Self { members, warnings, places, visited: 0, sets, overlay };
        family.adopt(roots, None);
        family
    }

    pub fn get(&self, key: &ResourceKey) -> Option<&Member> {
        self.places.get(key).map(|place| &self.members[*place])
    }

    /// Opens each new member, and those that it leads to. `shortcut` may spare an app its render.
    pub fn grow(
        &mut self,
        offline: &mut Offline,
        mut shortcut: impl FnMut(&mut Offline, &Member) -> anyhow::Result<Option<(Content, Vec<Basis>)>>,
    ) -> anyhow::Result<()> {
        while let Some(member) = self.members.get(self.visited) {
            if matches!(member.content, Content::PutOff) {
                match shortcut(offline, member)? {
                    Some((content, bases)) => self.settle(self.visited, content, bases),
                    None => self.open(offline, self.visited)?,
                }
            }
            self.visited += 1;
        }
        Ok(())
    }

    /// Renders or expands one member. Its children are left for `grow`.
    pub fn open(&mut self, offline: &mut Offline, place: usize) -> anyhow::Result<()> {
        let mut bases = Vec::new();
        let made = match self.members[place].spec.clone() {
            Spec::App(app) => self.render(offline, place, &app, &mut bases),
            Spec::Set(set) => self.expand(offline, place, &set),
            Spec::Invalid => return Ok(()),
        };
        let content = match made {
            Ok(manifests) => Content::Known(manifests),
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) if error.is::<NoCheckout>() => Content::Elsewhere(format!("{error:#}")),
            Err(error) => Content::Failed(format!("{error:#}")),
        };
        self.settle(place, content, bases);
        Ok(())
    }

    fn settle(&mut self, place: usize, content: Content, bases: Vec<Basis>) {
        if let Content::Known(manifests) = &content {
            self.adopt(manifests, Some(place));
        }
        (self.members[place].content, self.members[place].bases) = (content, bases);
    }

    fn render(
        &mut self,
        offline: &mut Offline,
        place: usize,
        app: &Application,
        bases: &mut Vec<Basis>,
    ) -> anyhow::Result<Vec<Manifest>> {
        let (mut manifests, key) = (Vec::new(), &self.members[place].key);
        for (index, render) in offline.application_with(app, self.overlay)?.into_iter().enumerate() {
            let silence = render.silent_plugin().map(|plugin| format!("plugin {plugin} printed no manifests"));
            let field = || {
                if app.spec.has_multiple_sources() { format!("spec.sources[{index}]") } else { "spec.source".into() }
            };
            let rendered = render.result.map_err(|error| explain(error, offline.has_plugins)).with_context(field)?;
            self.warnings.extend(rendered.warnings.iter().chain(&silence).map(|warning| format!("{key}: {warning}")));
            manifests.extend(rendered.manifests.iter().cloned());
            bases.push(render.basis);
        }
        Ok(manifests)
    }

    fn expand(&mut self, offline: &mut Offline, place: usize, set: &ApplicationSet) -> anyhow::Result<Vec<Manifest>> {
        let (expanded, key) = (self.sets.expand(offline, set, self.overlay)?, self.members[place].key.clone());
        self.warnings.extend(expanded.warnings.iter().map(|warning| format!("{key}: {warning}")));
        let (mut manifests, origin) = (Vec::new(), Origin { file: key.to_string().into(), line: 1 });
        for (app, fault) in expanded.apps {
            match fault {
                None => manifests.push(Manifest::new(&json!(app), origin.clone())?),
                Some(fault) => {
                    let child = ResourceKey::new(&key.group, "Application", &key.namespace, &app.metadata.name);
                    self.add(child, Some(place), Err(format!("{key} would not write it: {fault}")));
                }
            }
        }
        Ok(manifests)
    }

    fn adopt(&mut self, manifests: &[Manifest], parent: Option<usize>) {
        let inherited =
            parent.and_then(|place| self.members[place].spec.namespace()).unwrap_or(&self.sets.home).to_owned();
        // Backwards, because the last of one name is the one that is applied.
        let mut seen = BTreeSet::new();
        let mut children = Vec::new();
        for manifest in manifests.iter().rev().filter(|it| is_application(it) || is_set(it)) {
            let namespace = if manifest.namespace.is_empty() { &inherited } else { &manifest.namespace };
            let key = ResourceKey::new(&manifest.gvk.group, &manifest.gvk.kind, namespace, &manifest.name);
            if seen.insert(key.clone()) {
                children.push((key, manifest));
            }
        }
        for (key, manifest) in children.into_iter().rev() {
            let spec = match is_set(manifest) {
                true => self.sets.read(manifest, &key.namespace).map(|set| Spec::Set(set.into())),
                false => {
                    self.warnings
                        .extend(lint::unknown_keys(manifest).iter().map(|problem| format!("{key}: {problem}")));
                    parse(manifest).map(Arc::new).map(Spec::App)
                }
            };
            self.add(key, parent, spec.map_err(|error| format!("{}: {error:#}", manifest.origin)));
        }
    }

    fn add(&mut self, key: ResourceKey, parent: Option<usize>, spec: Result<Spec, String>) {
        if let Some(first) = self.get(&key) {
            // An app that manages itself is common, and says the same both times.
            if spec.is_ok_and(|spec| spec != first.spec) {
                self.warnings.insert(format!("{key} is defined twice, in different ways; only the first is followed"));
            }
            return;
        }
        let level = parent.map_or(1, |place| self.members[place].level + 1);
        let (spec, content) = match spec {
            Err(why) => (Spec::Invalid, Content::Failed(why)),
            Ok(spec) if level > MOST_LEVELS || self.members.len() >= MOST_MEMBERS => {
                let limits = format!("over {MOST_LEVELS} levels or {MOST_MEMBERS} apps");
                (spec, Content::Failed(format!("it takes {limits} to reach; look for an app that generates itself")))
            }
            Ok(spec) => (spec, Content::PutOff),
        };
        self.places.insert(key.clone(), self.members.len());
        self.members.push(Member { key, parent, spec, content, bases: Vec::new(), level });
    }
}

impl Spec {
    pub fn app(&self) -> Option<&Application> {
        if let Self::App(app) = self { Some(app) } else { None }
    }

    /// For those of its objects that state none.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.app()?.spec.destination.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }
}
