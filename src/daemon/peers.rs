//! An object that one app has lost may be about to turn up in another. This tells when that can be ruled out.

use std::collections::HashMap;
use std::sync::Arc;

use super::fleet::{Fleet, Seen};
use super::reading::Reading;
use crate::config::clusters::Directory;
use crate::git::{Git, normalize_url};
use crate::model::application::{ApplicationDestination, ApplicationSpec};
use crate::model::key::ResourceKey;
use crate::model::tree::Tree;
use crate::render::{self, Tool};

/// Where an app reads and writes, by its spec alone.
#[derive(Default)]
pub struct Place {
    /// Each source's normalized URL and its path.
    sources: Vec<(String, String)>,
    destination: ApplicationDestination,
    has_chart: bool,
}

impl Place {
    pub fn of(spec: &ApplicationSpec) -> Self {
        let sources = spec.all_sources().iter().map(|it| (normalize_url(&it.repo_url), it.path.clone())).collect();
        let has_chart = spec.all_sources().iter().any(|it| it.helm.is_some() || !it.chart.is_empty());
        Self { sources, destination: spec.destination.clone(), has_chart }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().map(|(_, path)| path.trim_start_matches("./").trim_matches('/'))
    }

    pub fn is_near(&self, other: &Self, clusters: &Directory) -> bool {
        (self.destination.namespace == other.destination.namespace || self.shares_a_repository(other))
            && clusters.server_of(&self.destination) == clusters.server_of(&other.destination)
    }

    fn shares_a_repository(&self, other: &Self) -> bool {
        self.sources.iter().any(|(repo, _)| other.sources.iter().any(|(theirs, _)| repo == theirs))
    }
}

pub struct Peer {
    pub name: String,
    pub place: Arc<Place>,
    /// `None` until a pass has finished with its present spec.
    pub seen: Option<Arc<Seen>>,
}

/// How an app's neighbours stand.
#[derive(Default)]
pub struct Peers {
    /// Some have yet to read their spec or their commit, or the app itself has.
    pub behind: bool,
    /// Objects that a neighbour which cannot say what it wants may want, with that neighbour.
    pub maybe_moved: HashMap<ResourceKey, String>,
}

/// `readings` are the app's own, and `keys` the objects that it has lost. This blocks on trees.
pub fn survey(
    fleet: &Fleet,
    git: &Git,
    clusters: &Directory,
    app: &str,
    readings: &[Reading],
    keys: &[ResourceKey],
) -> Peers {
    let moves = git.moves();
    let may_lag = |seen: &Seen| *seen.current_at.lock() != Some(moves);
    let is_broken = |seen: &Seen| match &seen.readings[..] {
        [] => !seen.deleting,
        readings => readings.iter().any(|it| it.render.result.is_err()),
    };
    let (own, mut neighbours) =
        fleet.neighbours(app, clusters, |seen| !may_lag(seen) && !is_broken(seen) && !seen.owes_children);
    // All have to be at the same commit, and only the newest is one that all will come to. Between two commits an object
    // may have moved on, or back, so that no app is found to want it.
    let is_behind = |peer: &Peer| peer.seen.as_deref().is_none_or(|seen| seen.owes_children || !seen.is_current(git));
    let behind = !readings.iter().all(|it| it.is_current(git)) || neighbours.iter().any(is_behind);
    let mut peers = Peers { behind, ..Peers::default() };
    neighbours.retain(|it| it.seen.as_deref().is_some_and(is_broken));
    neighbours.sort_by(|a, b| b.name.cmp(&a.name));
    for Peer { name, place, seen } in neighbours {
        let Some(seen) = seen else { continue };
        let mut suspect = |hits: Vec<bool>| {
            peers
                .maybe_moved
                .extend(keys.iter().zip(hits).filter(|(_, hit)| *hit).map(|(key, _)| (key.clone(), name.clone())));
        };
        // A tool makes names that no file holds, so only the destination says what it might make.
        let is_there = |key: &ResourceKey| {
            place.destination.namespace
                == *if key.namespace.is_empty() { &own.destination.namespace } else { &key.namespace }
        };
        let all_there = || keys.iter().map(is_there).collect();
        for theirs in seen.readings.iter().filter(|theirs| theirs.render.result.is_err()) {
            if makes_names(theirs) {
                suspect(all_there());
            }
            if let Some(tree) = theirs.tree() {
                suspect(named_in(&theirs.request.source.path, tree, &place.destination.namespace, keys));
            }
        }
        // It got no further than its spec, so its folder is looked at in our own commit.
        for source @ (repo, path) in place.sources.iter().filter(|_| seen.readings.is_empty() && !seen.deleting) {
            let is_shared = |ours: &&Reading| normalize_url(&ours.request.source.repo_url) == *repo;
            match readings.iter().find(is_shared).and_then(Reading::tree) {
                Some(tree) => suspect(named_in(path, tree, &place.destination.namespace, keys)),
                None => suspect(vec![
                    own.destination.namespace == place.destination.namespace
                        && own.sources.contains(source);
                    keys.len()
                ]),
            }
            if place.has_chart {
                suspect(all_there());
            }
        }
    }
    peers
}

fn makes_names(reading: &Reading) -> bool {
    let is_tool = reading.render.basis.choice.as_ref().is_some_and(|choice| choice.tool != Tool::Directory);
    is_tool || reading.tree().is_none() || matches!(reading.render.result, Err(render::RenderError::ToolFailed { .. }))
}

/// For each key, whether the files under `path` name it, and name its namespace or are deployed to it.
fn named_in(path: &str, tree: Arc<dyn Tree>, destination: &str, keys: &[ResourceKey]) -> Vec<bool> {
    let is_placed = |key: &ResourceKey| key.namespace.is_empty() || key.namespace == destination;
    let words = keys.iter().flat_map(|key| [&*key.name, if is_placed(key) { &key.name } else { &key.namespace }]);
    render::mentions(path, tree, &words.collect::<Vec<_>>()).chunks(2).map(|both| both[0] && both[1]).collect()
}
