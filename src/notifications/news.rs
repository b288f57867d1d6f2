//! What in a change of an app's status is news, and how it is worded.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::commits::Unsettled;
use super::cut;
use crate::model::application::{Application, ApplicationStatus, OperationState, SyncOperation};
use crate::model::condition::{Condition, summary};
use crate::model::state::{DriftClass, DriftRecord, FieldChange};
use crate::model::wire::is_default;

const LONGEST_MESSAGE: usize = 1000;
const HEALTHY: &str = "Healthy";
const DEGRADED: &str = "Degraded";
pub(super) const SUCCEEDED: &str = "Succeeded";

/// The most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Occasion {
    Held,
    SyncFailed,
    Error,
    Degraded,
    Drift,
    Recovered,
    Deployed,
    Healed,
    SyncSucceeded,
    SyncStarted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub occasion: Occasion,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revisions: Vec<String>,
}

/// What has been said of matters that are still open. A status alone does not show it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// The ids of the holds.
    #[serde(skip_serializing_if = "is_default")]
    pub held: BTreeSet<String>,
    /// The app turned Degraded after this many syncs, and has not been Healthy since.
    #[serde(skip_serializing_if = "is_default")]
    pub degraded: Option<i64>,
    /// A sync has succeeded, and the app has not been Healthy since.
    #[serde(skip_serializing_if = "is_default")]
    pub deploying: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub commits: Option<Unsettled>,
}

/// A status write that is about to be made.
pub struct Transition<'a> {
    /// With the status that is stored.
    pub app: &'a Application,
    pub after: &'a ApplicationStatus,
    pub ends_operation: bool,
    /// The operation has ended in favour of newer manifests.
    pub gives_way: bool,
    /// Some object's health is from before its spec.
    pub awaits_controller: bool,
    /// Each that waits for a person, by id, with its description if it is certain enough to be announced.
    pub holds: Vec<(&'a str, Option<String>)>,
}

impl News {
    pub fn new(occasion: Occasion, message: &str, revisions: Vec<String>) -> Self {
        Self { occasion, message: cut(message, LONGEST_MESSAGE), revisions }
    }
}

impl<'a> Transition<'a> {
    pub(super) fn running(&self) -> Option<&'a OperationState> {
        running(self.after)
    }

    pub(super) fn ended(&self) -> Option<&'a OperationState> {
        real_operation(self.after).filter(|_| self.ends_operation && self.running().is_none())
    }

    /// Brings `marks` up to date.
    pub fn news(&self, marks: &mut Marks) -> Vec<News> {
        let (start, end, held) = (self.start(), self.end(), self.held(marks));
        let (health, deployed) = (self.health(marks), self.deployed(marks));
        [start, end, held, self.error(), health, deployed].into_iter().flatten().collect()
    }

    fn about_target(&self, occasion: Occasion, message: &str) -> News {
        News::new(occasion, message, compared_revisions(self.after))
    }

    fn start(&self) -> Option<News> {
        let state = self.running()?;
        let is_same = |old: &OperationState| {
            old.started_at == state.started_at && (old.sync_result.is_none() || revisions(old) == revisions(state))
        };
        if running(&self.app.status).is_some_and(is_same) {
            return None;
        }
        let message = match (state.operation.initiated_by.automated, state.operation.initiated_by.username.as_str()) {
            (true, _) => format!("Initiated automated sync{}", target(state)),
            (false, "") => format!("Initiated sync{}", target(state)),
            (false, user) => format!("{user} initiated sync{}", target(state)),
        };
        Some(News::new(Occasion::SyncStarted, &message, revisions(state)))
    }

    fn end(&self) -> Option<News> {
        let state = self.ended()?;
        let what = format!("{} operation{}", if is_whole(state) { "Sync" } else { "Partial sync" }, target(state));
        let prunes = || state.sync_result.iter().flat_map(|it| &it.resources).any(|it| it.status == "Pruned");
        let (occasion, message) = match state.phase.as_str() {
            SUCCEEDED if sync(state).is_some_and(|it| it.auto_heal_attempts_count > 0) && !prunes() => {
                let objects = sync(state).into_iter().flat_map(|it| &it.resources);
                let objects = Vec::from_iter(objects.map(|it| format!("{} {}", it.kind, it.name)));
                (Occasion::Healed, format!("{what} succeeded, and healed {}", summary(&objects)))
            }
            SUCCEEDED => (Occasion::SyncSucceeded, format!("{what} succeeded")),
            // The hold, or the next sync, is the news.
            _ if self.gives_way || self.is_stopped_by_hold(state) => return None,
            _ => (Occasion::SyncFailed, format!("{what} failed: {}", state.message)),
        };
        Some(News::new(occasion, &message, revisions(state)))
    }

    pub(super) fn is_stopped_by_hold(&self, state: &OperationState) -> bool {
        state.phase == "Error" && self.holds.iter().any(|(id, _)| state.message.contains(id))
    }

    fn held(&self, marks: &mut Marks) -> Option<News> {
        marks.held.retain(|told| self.holds.iter().any(|(id, _)| id == told));
        let certain = self.holds.iter().filter_map(|(id, text)| Some((*id, text.as_ref()?)));
        let fresh: Vec<_> = certain.filter(|(id, _)| marks.held.insert((*id).to_owned())).map(|it| it.1).collect();
        (!fresh.is_empty()).then(|| self.about_target(Occasion::Held, &summary(fresh)))
    }

    /// The wording of an error may change with every try, so only its coming counts.
    fn error(&self) -> Option<News> {
        let has_failed = self.after.operation_state.as_ref().is_some_and(|it| it.phase == "Failed");
        let kinds = [Condition::InvalidSpec, Condition::Comparison, Condition::Deletion, Condition::Sync].into_iter();
        let kinds = kinds.filter(|kind| condition(&self.app.status, *kind).is_none());
        let (kind, message) = kinds
            .filter(|kind| !(*kind == Condition::Sync && has_failed))
            .filter_map(|kind| Some((kind, condition(self.after, kind)?)))
            .find(|(_, message)| self.ended().is_none_or(|state| state.message != *message))?;
        Some(self.about_target(Occasion::Error, &format!("{}: {message}", kind.as_str())))
    }

    fn health(&self, marks: &mut Marks) -> Option<News> {
        let (before, after) = (self.app.status.health.status.as_str(), self.after.health.status.as_str());
        let syncs = self.after.history.last().map_or(0, |last| last.id.saturating_add(1));
        let said = |from: &str| format!("Updated health status: {from} -> {after}");
        match after {
            // A Pod in a crash loop goes back and forth, but a fix that did not help is news again.
            DEGRADED if before != DEGRADED && marks.degraded.replace(syncs) != Some(syncs) => {
                let unwell = self.after.resources.iter().filter_map(|it| {
                    let health = it.health.as_ref().filter(|health| health.status == DEGRADED)?;
                    let why = if health.message.is_empty() { "is Degraded" } else { &health.message };
                    Some(format!("{}: {why}", it.key()))
                });
                let from = if before.is_empty() { "Unknown" } else { before };
                let lines = Vec::from_iter(std::iter::once(said(from)).chain(unwell));
                Some(self.about_target(Occasion::Degraded, &summary(&lines)))
            }
            HEALTHY if marks.degraded.take().is_some() || before == DEGRADED => {
                Some(self.about_target(Occasion::Recovered, &said(DEGRADED)))
            }
            _ => None,
        }
    }

    fn deployed(&self, marks: &mut Marks) -> Option<News> {
        if let Some(state) = self.running().or(self.ended()).filter(|state| is_whole(state)) {
            marks.deploying = state.phase == SUCCEEDED;
        }
        if !marks.deploying || self.after.health.status != HEALTHY || self.awaits_controller {
            return None;
        }
        marks.deploying = false;
        let revisions = match self.after.history.last() {
            Some(last) => one_or_many(&last.revision, &last.revisions),
            None => compared_revisions(self.after),
        };
        Some(News::new(Occasion::Deployed, &format!("Synced to {} and healthy", revisions.join(", ")), revisions))
    }
}

/// The drift that `after` has and `before` has not. Values are left out, as they may not be for every reader.
pub fn drift(before: &[DriftRecord], after: &[DriftRecord], status: &ApplicationStatus) -> Option<News> {
    let is_new = |new: &&DriftRecord| !before.iter().any(|old| old.count == new.count && old.change == new.change);
    let line = |record: &DriftRecord| {
        let FieldChange { object, field, manager, .. } = &record.change;
        let by = manager.as_ref().map(|manager| format!(" by {manager}")).unwrap_or_default();
        match (record.class, record.class.as_str().to_lowercase()) {
            (class, verb) if class == DriftClass::Deleted || field.is_empty() => format!("{object} was {verb}{by}"),
            (_, verb) => format!("{field} of {object} was {verb}{by}"),
        }
    };
    let lines = Vec::from_iter(after.iter().filter(is_new).map(line));
    (!lines.is_empty()).then(|| News::new(Occasion::Drift, &summary(&lines), compared_revisions(status)))
}

fn sync(state: &OperationState) -> Option<&SyncOperation> {
    state.operation.sync.as_ref()
}

fn real_operation(status: &ApplicationStatus) -> Option<&OperationState> {
    status.operation_state.as_ref().filter(|state| !sync(state).is_some_and(|it| it.dry_run))
}

fn running(status: &ApplicationStatus) -> Option<&OperationState> {
    real_operation(status).filter(|state| ["Running", "Terminating"].contains(&state.phase.as_str()))
}

pub(super) fn is_whole(state: &OperationState) -> bool {
    sync(state).is_some_and(|it| it.resources.is_empty())
}

pub(super) fn condition(status: &ApplicationStatus, kind: Condition) -> Option<&str> {
    status.conditions.iter().find(|it| it.r#type == kind.as_str()).map(|it| it.message.as_str())
}

fn one_or_many(one: &str, many: &[String]) -> Vec<String> {
    if many.is_empty() && !one.is_empty() { vec![one.to_owned()] } else { many.to_vec() }
}

pub(super) fn revisions(state: &OperationState) -> Vec<String> {
    state.sync_result.as_ref().map(|it| one_or_many(&it.revision, &it.revisions)).unwrap_or_default()
}

pub(super) fn compared_revisions(status: &ApplicationStatus) -> Vec<String> {
    one_or_many(&status.sync.revision, &status.sync.revisions)
}

fn target(state: &OperationState) -> String {
    let revisions = revisions(state);
    if revisions.is_empty() { String::new() } else { format!(" to {}", revisions.join(", ")) }
}
