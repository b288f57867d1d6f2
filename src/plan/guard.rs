//! Holds back deletions that look like accidents, until a person confirms them.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::resource::Observed;
use crate::config::PruneLimits;
use crate::model::cluster_api::{self, Role};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::options::Options;
use crate::model::services;
use crate::model::state::{HeldObject, Hold};

/// Why objects are to go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Git dropped them.
    Prune,
    /// Their Application is being deleted.
    /// That is on purpose, so only a cluster, a backing service and what asks for it are held.
    Cascade,
}

impl Cause {
    /// The sync option that governs this kind of deletion.
    pub fn option(self) -> &'static str {
        match self {
            Self::Prune => "Prune",
            Self::Cascade => "Delete",
        }
    }
}

/// What deleting a Namespace, a CRD or a volume would destroy with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Contents {
    /// `more` is set where the list is cut short.
    Objects {
        keys: Vec<ResourceKey>,
        more: bool,
    },
    Volume(String),
    Unknown(String),
}

impl Contents {
    /// Adds the objects that git wants inside `container`, which the same sync may be about to make.
    pub fn with_arrivals<'a>(mut self, container: &Live, wanted: impl Iterator<Item = &'a ResourceKey>) -> Self {
        let spec = if container.key.is_crd() { container.to_value()["spec"].take() } else { Value::Null };
        let is_inside = |key: &&ResourceKey| {
            (container.key.is_namespace() && key.namespace == container.key.name)
                || (spec["group"] == *key.group && spec["names"]["kind"] == *key.kind)
        };
        if let Self::Objects { keys, .. } = &mut self {
            let arrivals: Vec<_> = wanted.filter(is_inside).filter(|key| !keys.contains(key)).cloned().collect();
            keys.extend(arrivals);
        }
        self
    }

    /// Whether it holds anything besides these objects.
    pub fn is_beyond(&self, going: &HashSet<&ResourceKey>) -> bool {
        matches!(self, Self::Objects { keys, .. } if keys.iter().any(|key| !going.contains(key)))
    }
}

/// What was looked up about the objects that are to go.
#[derive(Debug, Default)]
pub struct Findings {
    pub contents: HashMap<ResourceKey, Contents>,
    /// Objects that may have moved to an app which fails to render, with that app.
    pub maybe_moved: HashMap<ResourceKey, String>,
    /// ApplicationSets that would take too many apps with them, with how many.
    pub large_sets: HashMap<ResourceKey, usize>,
    /// The machines or backing services that would be lost with each.
    pub stakes: HashMap<ResourceKey, String>,
    /// Other apps may yet claim some of them.
    pub is_provisional: bool,
}

/// What a person has said.
#[derive(Debug, Clone, Copy, Default)]
pub struct Consent<'a> {
    /// The id that `windlass confirm` left.
    pub confirmed_hold: &'a str,
    /// Argo CD's deletion-approved annotation.
    pub approval: &'a str,
}

impl Consent<'_> {
    pub fn releases(&self, hold: &Hold) -> bool {
        let in_time = self.approval.parse::<Timestamp>().is_ok_and(|time| time >= hold.since.0);
        self.confirmed_hold == hold.id || (in_time && self.approval != hold.earlier_approval)
    }
}

pub struct Guard<'a> {
    /// The Application whose objects these are.
    pub app: &'a ResourceKey,
    pub cause: Cause,
    pub limits: PruneLimits,
    pub app_options: &'a Options,
    /// How many live objects the app has.
    pub total: usize,
    pub findings: &'a Findings,
    pub previous: Option<&'a Hold>,
    pub consent: Consent<'a>,
    pub revision: &'a str,
    pub now: Time,
}

impl Guard<'_> {
    /// Which of `doomed` must wait. The others may be deleted.
    pub fn hold(&self, doomed: &[&Observed]) -> Option<Hold> {
        let (released, standing) = match self.previous {
            Some(hold) if self.consent.releases(hold) => (hold.objects.iter().map(|held| &held.uid).collect(), None),
            other => (HashSet::new(), other),
        };
        let open: Vec<_> = doomed.iter().copied().filter(|object| !released.contains(&object.live.uid)).collect();
        // The rest of the commit may have added objects since, and they must not dilute the share.
        let out_of = standing.map_or(self.total, |hold| hold.out_of.min(self.total));
        let too_many = self.cause == Cause::Prune
            && open.len() >= self.limits.hold_at_least
            && open.len() * 100 > out_of * usize::from(self.limits.hold_over_percent);
        let many = too_many.then(|| format!("one of {} to go, of the app's {out_of} objects", open.len()));

        // What a Namespace or CRD holds is harmless only if it is itself free to go, so those are judged last.
        let mut going: HashSet<_> = doomed.iter().map(|object| &object.live.key).collect();
        let mut ordered = open.clone();
        let is_cluster = |key: &ResourceKey| Role::of(key) == Some(Role::Cluster);
        ordered.sort_by_key(|Observed { live, .. }| {
            let key = &live.key;
            (!is_cluster(key), key.is_namespace() || key.is_crd(), !services::is_instance(key), key)
        });
        let cluster = ordered.first().map(|object| &object.live.key).filter(|key| is_cluster(key));
        let after_cluster = cluster.map(|key| format!("it goes only after {key}"));
        let large = standing.iter().flat_map(|hold| &hold.objects).filter(|held| held.in_large_prune);
        let (large, mut objects): (HashMap<_, _>, _) =
            (large.map(|held| (&held.uid, &held.reason)).collect(), Vec::new());
        for Observed { live, options, .. } in ordered {
            // Putting a few back in git, or being unable to read them, must not let the rest slip under the limits.
            let earlier = large.get(&live.uid).map(|reason| (*reason).clone());
            let in_large_prune = earlier.is_some() || (too_many && !self.findings.is_provisional);
            // To unbind ends the credentials, and with some brokers all that their user owns.
            let instance =
                services::instance_of(live).filter(|key| objects.iter().any(|it: &HeldObject| it.object == *key));
            let with_instance = instance.map(|key| format!("it goes only with {key}"));
            let shared = || after_cluster.clone().or(with_instance).or(many.clone()).or(earlier);
            if let Some(reason) = self.reason(&live.key, options, &going).or_else(shared) {
                going.remove(&live.key);
                objects.push(HeldObject { object: live.key.clone(), uid: live.uid.clone(), reason, in_large_prune });
            }
        }
        (!objects.is_empty()).then(|| self.record(objects, out_of, standing))
    }

    fn reason(&self, key: &ResourceKey, options: &Options, going: &HashSet<&ResourceKey>) -> Option<String> {
        let option = self.cause.option();
        if options.or(self.app_options).value(option) == Some("confirm") {
            return Some(format!("it has {option}=confirm"));
        }
        if key == self.app {
            return Some("it is this very app".to_owned());
        }
        if let Some(app) = self.findings.maybe_moved.get(key) {
            return Some(format!("it may have moved to app {app}, whose sources cannot be rendered"));
        }
        if let Some(count) = self.findings.large_sets.get(key) {
            return Some(format!("its {count} apps go with it"));
        }
        match (Role::of(key), self.findings.stakes.get(key)) {
            (_, Some(stake)) => return Some(stake.clone()),
            (Some(Role::Cluster), _) => return Some("it is a whole cluster, with all its data".to_owned()),
            (Some(Role::ControlPlane), _) => {
                return Some("it is a control plane, with all that its cluster stores".to_owned());
            }
            _ if services::is_instance(key) => return Some("it is a backing service, with all its data".to_owned()),
            _ if services::is_broker(key) => return Some("it is a broker, which instances may need".to_owned()),
            _ => {}
        }
        if self.cause == Cause::Cascade || !may_hold_something(key) {
            return None;
        }
        match self.findings.contents.get(key) {
            None => Some("what it holds is not known".to_owned()),
            Some(Contents::Unknown(why)) => Some(format!("what it holds is not known: {why}")),
            Some(Contents::Volume(what)) => Some(format!("it holds data: {what}")),
            Some(Contents::Objects { keys, more }) => {
                let lost: Vec<_> = keys.iter().filter(|key| !going.contains(key)).collect();
                match (lost.first(), lost.len() > 1 || *more) {
                    (Some(first), true) => Some(format!("it holds {first} and more")),
                    (Some(only), false) => Some(format!("it holds {only}")),
                    (None, true) => Some("it holds too many objects to check".to_owned()),
                    (None, false) => None,
                }
            }
        }
    }

    fn record(&self, objects: Vec<HeldObject>, out_of: usize, standing: Option<&Hold>) -> Hold {
        if let Some(hold) = standing {
            let known: HashSet<_> = hold.objects.iter().map(|held| &held.uid).collect();
            if objects.iter().all(|held| known.contains(&held.uid)) {
                return Hold { objects, ..hold.clone() };
            }
        }
        // The last confirmed id goes in, so that it cannot match again if the same objects are held once more.
        let mut id = Sha256::new_with_prefix(format!("{} {}", self.revision, self.consent.confirmed_hold));
        objects.iter().for_each(|held| id.update(&held.uid));
        Hold {
            id: hex::encode(&id.finalize()[..6]),
            since: self.now,
            revision: self.revision.to_owned(),
            out_of,
            earlier_approval: self.consent.approval.to_owned(),
            objects,
        }
    }
}

pub fn may_hold_something(key: &ResourceKey) -> bool {
    key.is_namespace() || key.is_crd() || key.is("", "PersistentVolumeClaim") || key.is("", "PersistentVolume")
}

/// Whether no option and no hook policy may delete it in order to make it again. A Machine is left to its budget.
pub fn is_irreplaceable(key: &ResourceKey) -> bool {
    may_hold_something(key)
        || services::is_instance(key)
        || services::is_broker(key)
        || (cluster_api::is_related(key) && Role::of(key) != Some(Role::Machine))
}

/// What is held and how to go on, for a condition.
pub fn describe(hold: &Hold, app: &str) -> String {
    let lines: Vec<_> = hold.objects.iter().map(|held| format!("{} ({})", held.object, held.reason)).collect();
    let list = crate::model::condition::summary(&lines);
    format!("deletion is held for {list}. To go on, run `windlass confirm {app}`; to keep them, put them back in git")
}
