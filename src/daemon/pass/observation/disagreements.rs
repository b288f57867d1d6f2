//! Sets our status beside the one that Argo CD has written. Nothing here touches a disk, a network or a clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::daemon::observations::{Disagreement, Onsets, list};
use crate::daemon::pass::status::{OUT_OF_SYNC, UNKNOWN};
use crate::model::application::{ApplicationStatus, ResourceStatus};
use crate::model::condition::shorten;
use crate::model::key::ResourceKey;

/// Argo CD hears of a change in the cluster when we do, and then has to get round to the app.
const EVENT_LAG: Duration = Duration::from_secs(10);
/// By default it polls every two to three minutes, and may then be given a revision that was cached two minutes before.
const POLL_LAG: Duration = Duration::from_secs(300);
const MOST_SHOWN: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Sync,
    Health,
    Revision,
    /// Only one of us counts this object as the app's.
    Objects,
    ObjectSync,
    Doubt,
}

impl Topic {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Health => "health",
            Self::Revision => "revision",
            Self::Objects => "objects",
            Self::ObjectSync => "object_sync",
            Self::Doubt => "doubt",
        }
    }
}

pub struct Found {
    pub topic: Topic,
    said: Disagreement,
}

fn found(topic: Topic, about: impl ToString, ours: impl Into<String>, theirs: impl Into<String>) -> Found {
    Found { topic, said: Disagreement { about: about.to_string(), ours: ours.into(), theirs: theirs.into() } }
}

/// `doubts` are the objects that differ only if a dry run says so, each with its fields.
pub fn between(
    ours: &ApplicationStatus,
    theirs: &ApplicationStatus,
    doubts: &BTreeMap<ResourceKey, Vec<String>>,
) -> Vec<Found> {
    // Whoever could not compare has only old news of all the rest.
    match (ours.sync.status == UNKNOWN, theirs.sync.status == UNKNOWN) {
        (true, true) => return Vec::new(),
        (false, false) => {}
        _ => return vec![found(Topic::Sync, "sync status", sync_status(ours), sync_status(theirs))],
    }
    // All else may follow from that.
    if revisions(ours) != revisions(theirs) {
        return vec![found(Topic::Revision, "revision", revisions(ours), revisions(theirs))];
    }
    let (our_objects, their_objects) = (objects(ours), objects(theirs));
    let mut all = Vec::new();
    let is_in_doubt = ours.sync.status == OUT_OF_SYNC
        && !doubts.is_empty()
        && our_objects.iter().all(|(key, it)| it.status != OUT_OF_SYNC || doubts.contains_key(key));
    if ours.sync.status != theirs.sync.status && !is_in_doubt {
        all.push(found(Topic::Sync, "sync status", &ours.sync.status, &theirs.sync.status));
    }
    if ours.health.status != theirs.health.status && !theirs.health.status.is_empty() {
        all.push(found(Topic::Health, "health", health(ours), health(theirs)));
    }
    for (key, our) in &our_objects {
        all.extend(match (their_objects.get(key), doubts.get(key)) {
            (None, _) => Some(found(Topic::Objects, key, standing(our), "not among the app's objects")),
            (Some(their), _) if standing(our) == standing(their) => None,
            (Some(their), None) => Some(found(Topic::ObjectSync, key, standing(our), standing(their))),
            (Some(their), Some(fields)) => {
                let doubt = format!("perhaps OutOfSync: only a dry run could tell whether {} differs", list(fields));
                Some(found(Topic::Doubt, key, doubt, standing(their)))
            }
        });
    }
    for (key, their) in their_objects.iter().filter(|(key, _)| !our_objects.contains_key(key)) {
        all.push(found(Topic::Objects, key, "not among the app's objects", standing(their)));
    }
    all
}

/// Argo CD also lists hooks, and objects that have only a copy of a mark, and gives those no sync status.
fn objects(status: &ApplicationStatus) -> BTreeMap<ResourceKey, &ResourceStatus> {
    status.inventory().filter(|it| !it.status.is_empty()).map(|it| (it.key(), it)).collect()
}

fn standing(object: &ResourceStatus) -> &str {
    if object.requires_pruning { "no longer in git" } else { &object.status }
}

fn revisions(status: &ApplicationStatus) -> String {
    if status.sync.revisions.is_empty() { status.sync.revision.clone() } else { status.sync.revisions.join(", ") }
}

fn sync_status(status: &ApplicationStatus) -> String {
    let error = status.conditions.iter().find(|it| it.r#type.ends_with("Error") && status.sync.status == UNKNOWN);
    error.map_or_else(|| status.sync.status.clone(), |it| format!("{UNKNOWN}: {}", shorten(&it.message)))
}

/// With the objects that account for it. By default Argo CD keeps theirs outside the status.
fn health(status: &ApplicationStatus) -> String {
    let code = &status.health.status;
    let is_cause = |it: &&ResourceStatus| code != "Healthy" && it.health.as_ref().is_some_and(|it| it.status == *code);
    match &Vec::from_iter(status.inventory().filter(is_cause).map(ResourceStatus::key))[..] {
        [] => code.clone(),
        causes => format!("{code}, because of {}", list(causes)),
    }
}

/// Those that have outlasted a lag, and when the next one will have. `poll` is our own interval.
pub fn lasting(found: Vec<Found>, onsets: &mut Onsets, poll: Duration, now: Instant) -> (Vec<Found>, Option<Duration>) {
    let (earlier, mut lasting, mut pauses) = (std::mem::take(onsets), Vec::new(), Vec::new());
    for it in found {
        // On a busy branch Argo CD is always a poll behind. As long as its revision moves, it is keeping up.
        let (name, lag) = match it.topic {
            Topic::Revision => (format!("revision {}", it.said.theirs), POLL_LAG.max(poll.saturating_mul(3))),
            _ => (it.said.about.clone(), EVENT_LAG),
        };
        let since = earlier.get(&name).copied().unwrap_or(now);
        onsets.insert(name, since);
        match lag.saturating_sub(now.duration_since(since)) {
            Duration::ZERO => lasting.push(it),
            pause => pauses.push(pause),
        }
    }
    (lasting, pauses.into_iter().min())
}

/// The first few. The metrics count them all.
pub fn shown(all: Vec<Found>) -> Vec<Disagreement> {
    let more = all.len().saturating_sub(MOST_SHOWN);
    let rest = (more > 0).then(|| found(Topic::Objects, format!("{more} more objects"), "not listed", "not listed"));
    all.into_iter().take(MOST_SHOWN).chain(rest).map(|it| it.said).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each object is a ConfigMap, from its name and further fields.
    fn status(sync: &str, objects: &[(&str, Value)], change: Value) -> ApplicationStatus {
        let object = |(name, more): &(&str, Value)| {
            let mut object = json!({"kind": "ConfigMap", "name": name, "status": "Synced"});
            json_patch::merge(&mut object, more);
            object
        };
        let mut status = json!({
            "sync": {"status": sync, "revision": "one"}, "health": {"status": "Healthy"},
            "resources": Vec::from_iter(objects.iter().map(object)),
        });
        json_patch::merge(&mut status, &change);
        serde_json::from_value(status).unwrap()
    }

    fn lines(found: &[Found]) -> Vec<String> {
        let line = |Found { topic, said }: &Found| [topic.as_str(), &said.about, &said.ours, &said.theirs].join(" | ");
        found.iter().map(line).collect()
    }

    #[test]
    fn what_argo_cd_leaves_out_or_lists_besides_is_no_disagreement() {
        let ours = status("Synced", &[("a", json!({"health": {"status": "Healthy"}}))], json!({}));
        let besides = [("a", json!({})), ("hook", json!({"hook": true})), ("copy", json!({"status": null}))];
        let theirs = status("Synced", &besides, json!({"resourceHealthSource": "appTree"}));
        assert_eq!(lines(&between(&ours, &theirs, &BTreeMap::new())), [""; 0]);
    }

    #[test]
    fn each_difference_is_named_with_both_sides() {
        let extra = json!({"status": "OutOfSync", "requiresPruning": true});
        let objects = [("a", json!({"status": "OutOfSync", "health": {"status": "Degraded"}})), ("b", json!({}))];
        let ours = status("OutOfSync", &objects, json!({"health": {"status": "Degraded"}}));
        let theirs = status("Synced", &[("a", json!({})), ("c", extra)], json!({}));
        assert_eq!(
            lines(&between(&ours, &theirs, &BTreeMap::new())),
            [
                "sync | sync status | OutOfSync | Synced",
                "health | health | Degraded, because of ConfigMap a | Healthy",
                "object_sync | ConfigMap a | OutOfSync | Synced",
                "objects | ConfigMap b | Synced | not among the app's objects",
                "objects | ConfigMap c | not among the app's objects | no longer in git",
            ]
        );
    }

    #[test]
    fn a_doubt_is_worded_as_one_and_does_not_count_against_the_app() {
        let ours = status("OutOfSync", &[("a", json!({"status": "OutOfSync"}))], json!({}));
        let doubts = BTreeMap::from([(ResourceKey::new("", "ConfigMap", "", "a"), vec!["data.x".to_owned()])]);
        assert_eq!(
            lines(&between(&ours, &status("Synced", &[("a", json!({}))], json!({})), &doubts)),
            ["doubt | ConfigMap a | perhaps OutOfSync: only a dry run could tell whether data.x differs | Synced"]
        );
    }

    #[test]
    fn a_failure_to_compare_or_another_revision_is_all_that_is_said() {
        let theirs = status("Synced", &[("a", json!({}))], json!({}));
        let failed = status(UNKNOWN, &[], json!({"conditions": [{"type": "ComparisonError", "message": "no helm"}]}));
        let differences = |ours| lines(&between(ours, &theirs, &BTreeMap::new()));
        assert_eq!(differences(&failed), ["sync | sync status | Unknown: no helm | Synced"]);
        let ahead = status("OutOfSync", &[], json!({"sync": {"revision": "two"}}));
        assert_eq!(differences(&ahead), ["revision | revision | two | one"]);
        assert!(between(&failed, &failed, &BTreeMap::new()).is_empty());
    }

    #[test]
    fn only_a_difference_that_outlasts_argo_cds_lag_is_reported() {
        let (start, mut onsets) = (Instant::now(), Onsets::new());
        let mut look = |seconds, all: &[(Topic, &str)]| {
            let all = all.iter().map(|(topic, theirs)| found(*topic, topic.as_str(), "ours", *theirs)).collect();
            let now = start + Duration::from_secs(seconds);
            let (lasting, next) = lasting(all, &mut onsets, Duration::from_secs(60), now);
            (lasting.len(), next.map(|pause| pause.as_secs()))
        };
        assert_eq!(look(0, &[(Topic::Health, "Healthy")]), (0, Some(10)));
        assert_eq!(look(10, &[(Topic::Health, "Healthy")]), (1, None));
        assert_eq!(look(11, &[]), (0, None));
        assert_eq!(look(12, &[(Topic::Health, "Healthy")]), (0, Some(10)));

        assert_eq!(look(100, &[(Topic::Revision, "one")]), (0, Some(300)));
        assert_eq!(look(390, &[(Topic::Revision, "two")]), (0, Some(300)));
        assert_eq!(look(690, &[(Topic::Revision, "two")]), (1, None));
    }
}
