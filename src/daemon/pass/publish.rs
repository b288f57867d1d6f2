//! Writes an app's status, and tells the log and the metrics. A status write is dear, so only news gets one.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::operation::SUCCEEDED;
use super::{LONGEST_PAUSE, Pass, Stop, now, size};
use crate::cluster::Patch;
use crate::daemon::Daemon;
use crate::daemon::herald::outbox_change;
use crate::daemon::queue::Priority;
use crate::metrics::AppReport;
use crate::model::application::{Application, ApplicationCondition, ApplicationStatus, OperationState};
use crate::model::condition::{Condition, Conditions};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::names::{ANNOUNCE, BASELINE, CLUSTER, DAEMON_MANAGER, PLUGINS, REFRESH, TOOL};
use crate::model::remembered::Remembered;
use crate::model::stamp;
use crate::notifications::news::Transition;
use crate::plan::baseline::Baseline;
use crate::plan::hooks::Phase;
use crate::plan::{guard, holds};

/// How often a write is tried against an Application that others keep changing.
const TRIES: usize = 5;

/// What the Application is to say. It is written in one piece.
#[derive(Default)]
pub struct Draft {
    pub status: ApplicationStatus,
    pub baseline: Option<Baseline>,
    /// For these four, `None` leaves the annotation as it is.
    pub cluster: Option<String>,
    pub tools: Option<String>,
    pub plugins: Option<Remembered>,
    pub announced: Option<String>,
    /// As those, and empty to remove it.
    pub outbox: Option<String>,
    /// The phases of a deletion that have hooks.
    pub farewell: Option<Vec<Phase>>,
    /// The refresh annotation, or the `operation` field, has had its answer and is to be removed.
    pub settles_refresh: bool,
    pub settles_operation: bool,
    pub ends_operation: bool,
    /// The pass did not get far enough to say that the stored conditions are over.
    pub keeps_conditions: bool,
    /// The objects whose results the running sync goes by, if this pass has seen them.
    pub awaited: Option<HashSet<ResourceKey>>,
}

impl Draft {
    pub fn of(app: &Application) -> Self {
        let baseline = app.metadata.annotations.get(BASELINE).and_then(|text| Baseline::parse(text));
        Self { status: app.status.clone(), baseline, ..Self::default() }
    }
}

struct Written {
    live: Arc<Live>,
    stored: Application,
    /// Nothing else has changed the Application since the pass began.
    is_ours_alone: bool,
}

fn hash(status: &ApplicationStatus) -> u64 {
    stamp::of(serde_json::to_vec(status).unwrap_or_default())
}

/// The whole status costs the API server a fifth more than the revision alone.
fn status_changes(status: &ApplicationStatus, has_only_a_new_revision: bool) -> Vec<Value> {
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    match has_only_a_new_revision {
        true => vec![add("/status/sync", json!(status.sync)), add("/status/reconciledAt", json!(status.reconciled_at))],
        false => vec![add("/status", json!(status))],
    }
}

fn annotation_path(name: &str) -> String {
    format!("/metadata/annotations/{}", name.replace('/', "~1"))
}

impl Pass<'_> {
    pub(super) async fn publish(&mut self) -> Result<(), Stop> {
        if self.is_observing() {
            let told = &mut self.memory.unwritten.get_or_insert_default().0;
            let conditions = self.conditions.to_status(told, now());
            log_news(&std::mem::replace(told, conditions), told);
            return Ok(());
        }
        Box::pin(self.clear_hooks_of_ended_try()).await?;
        let merge = if self.draft.keeps_conditions { Conditions::over } else { Conditions::to_status };
        self.draft.status.conditions = merge(&self.conditions, &self.app.status.conditions, now());
        self.draft.status.controller_namespace.clone_from(&self.daemon.namespace);
        let ended = self.draft.status.operation_state.as_ref().filter(|_| self.draft.ends_operation).cloned();
        size::fit(&mut self.draft.status, self.draft.awaited.as_ref());
        let tidings = self.daemon.tidings(self.name(), &self.live, &self.transition());
        self.draft.outbox.clone_from(&tidings.outbox);
        let mut is_chore = false;
        if self.other_changes(&self.app).is_empty() && !self.draft.ends_operation {
            // An older CRD drops the fields that it does not know, and sending them again would never end.
            let is_known = |sent| sent == (hash(&self.draft.status), hash(&self.app.status));
            if self.draft.status == self.app.status || self.memory.sent.is_some_and(is_known) {
                return Ok(());
            }
            is_chore = self.has_only_a_new_revision();
            if is_chore && self.priority == Priority::Work {
                self.daemon.queue.wake(self.name(), Priority::Chore);
                return Ok(());
            }
        }
        self.draft.status.reconciled_at = Some(now());
        let Written { live, stored, is_ours_alone } = self.write(is_chore).await?;
        self.memory.written = (is_chore && is_ours_alone).then(|| live.resource_version.clone());
        log_news(&self.app.status.conditions, &self.draft.status.conditions);
        self.daemon.announce(self.name(), &live, &stored.metadata, tidings);
        self.draft.ends_operation = false;
        ended.inspect(|state| self.report_operation(state));
        if std::mem::take(&mut self.draft.settles_refresh) {
            self.memory.asks.refresh_done();
        }
        if self.draft.settles_operation {
            self.memory.asks.operation_done();
        }
        self.memory.sent =
            (stored.status != self.draft.status).then(|| (hash(&self.draft.status), hash(&stored.status)));
        self.app.metadata.finalizers = stored.metadata.finalizers;
        (self.live, self.app.status, self.app.metadata.annotations) =
            (live, stored.status, stored.metadata.annotations);
        Ok(())
    }

    fn transition(&self) -> Transition<'_> {
        // A deletion is not held for certain until the other apps have said what they want.
        let is_certain = self.conditions.has(Condition::DeletionHeld);
        let deletions = self.record.hold.iter().filter(|_| !self.is_hold_released());
        let deletions = deletions.map(|it| (it.id.as_str(), is_certain.then(|| guard::describe(it, self.name()))));
        let changes = self.unconfirmed_changes().map(|it| (it.id.as_str(), Some(holds::describe(it, self.name()))));
        Transition {
            app: &self.app,
            after: &self.draft.status,
            ends_operation: self.draft.ends_operation,
            gives_way: self
                .draft
                .status
                .operation_state
                .as_ref()
                .is_some_and(|state| state.message == super::steering::SUPERSEDED),
            awaits_controller: self.awaits_controller,
            holds: deletions.chain(changes).collect(),
        }
    }

    async fn write(&self, is_chore: bool) -> Result<Written, Stop> {
        let (cluster, mut live) = (&self.daemon.cluster, self.live.clone());
        let read = |live: &Live| live.decode::<Application>().map_err(|error| Stop::Api(error.into()));
        // An earlier write of this pass may have met a newer `operation` than the pass began with.
        let is_first = |live: &Live| live.resource_version == self.app.metadata.resource_version;
        let mut current = if is_first(&live) { None } else { Some(read(&live)?) };
        for _ in 0..TRIES {
            let mut changes = self.other_changes(current.as_ref().unwrap_or(&self.app));
            changes.extend(status_changes(&self.draft.status, is_chore));
            match cluster.own_writer(DAEMON_MANAGER).patch(&live, Patch::IfUnchanged(changes)).await {
                Ok(new) => return Ok(Written { stored: read(&new)?, is_ours_alone: is_first(&live), live: new }),
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                // The patch is applied before its precondition is checked, so a path that has gone fails first.
                Err(error) if error.is_invalid() && cluster.has_changed(&live).await? => {}
                Err(error) => return Err(error.into()),
            }
            live = Arc::new(cluster.get(&live.key, &live.version).await?.ok_or(Stop::Stale)?);
            if live.uid != self.live.uid || current.insert(read(&live)?).status != self.app.status {
                break;
            }
        }
        Err(Stop::Stale)
    }

    /// The JSON Patch for all but the status.
    fn other_changes(&self, current: &Application) -> Vec<Value> {
        let (annotations, mut changes) = (&current.metadata.annotations, Vec::new());
        let ours = [
            (BASELINE, self.draft.baseline.as_ref().map(Baseline::to_string)),
            (CLUSTER, self.draft.cluster.clone()),
            (TOOL, self.draft.tools.clone()),
            (PLUGINS, self.draft.plugins.as_ref().map(Remembered::to_string)),
            // The question may have been withdrawn.
            (ANNOUNCE, self.draft.announced.clone().filter(|_| annotations.contains_key(ANNOUNCE))),
        ];
        for (name, value) in
            ours.iter().filter(|(name, value)| value.is_some() && annotations.get(*name) != value.as_ref())
        {
            changes.push(json!({"op": "add", "path": annotation_path(name), "value": value}));
        }
        changes.extend(self.draft.outbox.as_ref().and_then(|text| outbox_change(&current.metadata, text)));
        if annotations.is_empty() && !changes.is_empty() {
            changes.insert(0, json!({"op": "add", "path": "/metadata/annotations", "value": {}}));
        }
        let finalizers = self
            .draft
            .farewell
            .as_ref()
            .map(|phases| super::farewell::finalizers(&current.metadata.finalizers, phases));
        if let Some(finalizers) =
            finalizers.filter(|it| *it != current.metadata.finalizers && current.metadata.deletion_timestamp.is_none())
        {
            changes.push(json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers}));
        }
        let answered = self.app.metadata.annotations.get(REFRESH).filter(|_| self.draft.settles_refresh);
        if answered.is_some() && answered == annotations.get(REFRESH) {
            changes.push(json!({"op": "remove", "path": annotation_path(REFRESH)}));
        }
        if self.draft.settles_operation && current.operation == self.app.operation {
            changes.push(json!({"op": "remove", "path": "/operation"}));
        }
        changes
    }

    fn has_only_a_new_revision(&self) -> bool {
        let (mut draft, stored) = (self.draft.status.clone(), &self.app.status);
        (draft.sync.revision, draft.sync.revisions) = (stored.sync.revision.clone(), stored.sync.revisions.clone());
        draft == *stored
    }

    fn report_operation(&self, state: &OperationState) {
        let (sync, result) =
            (state.operation.sync.clone().unwrap_or_default(), state.sync_result.clone().unwrap_or_default());
        self.daemon.metrics.sync_ended(self.name(), &state.phase, sync.dry_run);
        let revision = result.all_revisions().join(",");
        let count = |verb: &str| {
            result.resources.iter().filter(|resource| resource.message.split(';').next() == Some(verb)).count()
        };
        let (created, updated, pruned) = (count("created"), count("configured"), count("pruned"));
        match state.phase.as_str() {
            SUCCEEDED if sync.dry_run => tracing::info!(revision, "finished a dry run"),
            SUCCEEDED if sync.auto_heal_attempts_count > 0 && pruned == 0 => tracing::info!(created, updated, "healed"),
            SUCCEEDED => tracing::info!(revision, created, updated, pruned, "synced"),
            _ => tracing::warn!(revision, error = state.message, "a sync failed"),
        }
    }

    pub(super) fn report(&self) {
        let is_held = !self.is_hold_released();
        self.daemon.metrics.set_app(AppReport {
            id: &self.id,
            app: &self.app,
            server: self.settings.clusters.server_of(&self.app.spec.destination).unwrap_or_default(),
            orphans: self.memory.orphans.count,
            status: &self.draft.status,
            is_syncing: self.running_operation().is_some(),
            held: self.record.hold.as_ref().filter(|_| is_held).map_or(0, |hold| hold.objects.len()),
            held_changes: self.unconfirmed_changes().count(),
            drift: &self.record.drift,
        });
    }
}

fn log_news(before: &[ApplicationCondition], now: &[ApplicationCondition]) {
    for condition in now.iter().filter(|condition| !before.contains(condition)) {
        tracing::warn!(condition = condition.r#type, "{}", condition.message);
    }
}

/// Says, in the status of an Application that our types cannot hold, what is wrong with it.
pub async fn unreadable(daemon: &Daemon, live: &Live, why: &str) -> Option<Duration> {
    let (message, mut conditions) = (format!("cannot read this Application: {why}"), Conditions::default());
    if live.to_value()["status"]["conditions"][0]["message"] == message {
        return None;
    }
    tracing::warn!("{message}");
    conditions.add(Condition::InvalidSpec, message);
    let change =
        json!({"status": {"sync": {"status": super::status::UNKNOWN}, "conditions": conditions.to_status(&[], now())}});
    let outcome = daemon.cluster.own_writer(DAEMON_MANAGER).patch(live, Patch::Merge(change)).await;
    outcome.is_err_and(|error| error.is_outage()).then_some(LONGEST_PAUSE)
}
