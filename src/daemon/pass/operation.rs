//! Runs a sync, and keeps Argo CD's record of it: `operationState` and `history`.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::attempt::Standing;
use super::course::Try;
use super::publish::Draft;
use super::view::{Setting, View};
use super::{Pass, Stop, now, status};
use crate::daemon::fleet::spec_stamp;
use crate::daemon::reading::Reading;
use crate::model::application::{
    ManagedNamespaceMetadata, Operation, OperationState, ResourceStatus, RevisionHistory, SyncOperation,
    SyncOperationResource, SyncOperationResult, unsupported_option,
};
use crate::model::condition::{Condition, summary};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::plan::backoff::retry_pause;
use crate::plan::baseline::{Baseline, Circumstances};
use crate::plan::steps::Fates;
use crate::sync::progress::Progress;

pub const SUCCEEDED: &str = "Succeeded";
/// It was tried. An automated sync that ends so is not repeated for the same commit.
pub const FAILED: &str = "Failed";
/// It could not be tried.
pub const ERROR: &str = "Error";
const RUNNING: &str = "Running";
const TERMINATING: &str = "Terminating";

pub const TERMINATED: &str = "Operation terminated";

const HISTORY_LIMIT: i64 = 10;

/// Whether a try has begun and not ended. Between two tries the phase is still Running.
pub fn is_under_way(state: &OperationState) -> bool {
    [RUNNING, TERMINATING].contains(&state.phase.as_str()) && state.finished_at.is_none()
}

impl Pass<'_> {
    pub(super) fn running_operation(&self) -> Option<&OperationState> {
        self.draft
            .status
            .operation_state
            .as_ref()
            .filter(|state| [RUNNING, TERMINATING].contains(&state.phase.as_str()))
    }

    pub(super) fn start(&mut self, operation: Operation) -> OperationState {
        (self.memory.retry_at, self.memory.clock_began, self.memory.falters) = (None, None, 0);
        // Hooks are known by their run's start, which is kept only to the second.
        let last =
            self.draft.status.operation_state.as_ref().filter(|_| self.draft.status.resources.iter().any(|it| it.hook));
        let earliest = last.map(|last| last.started_at.0 + Duration::from_secs(1 + last.retry_count.unsigned_abs()));
        let started_at = earliest.filter(|it| *it > now().0).map_or_else(now, Time::new);
        OperationState { operation, phase: RUNNING.to_owned(), started_at, ..Default::default() }
    }

    /// The operation in the `operation` field, begun or taken up again. One that was called off is ended here.
    pub(super) fn requested_operation(&mut self) -> Option<OperationState> {
        if self.is_observing() || self.draft.settles_operation {
            return None;
        }
        match (self.app.operation.clone(), self.running_operation().cloned()) {
            (requested, Some(state))
                if state.phase == TERMINATING || (requested.is_none() && !state.operation.initiated_by.automated) =>
            {
                self.finish(state, FAILED, TERMINATED.to_owned());
                None
            }
            (Some(operation), Some(state)) if state.operation == operation => Some(state),
            // A dry run would take the running sync's record, so it has its turn afterwards.
            (Some(Operation { sync: Some(sync), .. }), Some(state))
                if sync.dry_run && state.operation.initiated_by.automated && is_under_way(&state) =>
            {
                None
            }
            (Some(operation), _) => Some(self.start(operation)),
            (None, _) => None,
        }
    }

    /// The automated try that is under way, as a person's own, if it does all that they ask for.
    pub(super) fn joined(&self, view: &View, operation: &Operation) -> Option<OperationState> {
        let running = self.running_operation().filter(|it| it.operation.initiated_by.automated && is_under_way(it))?;
        let (asked, doing) = operation.sync.as_ref().zip(running.operation.sync.as_ref())?;
        let is_plain =
            |sync: &SyncOperation| sync.resources.is_empty() && !sync.dry_run && sync.sync_strategy.is_none();
        let adds_nothing = asked.sync_options.iter().all(|option| doing.sync_options.contains(option));
        (is_plain(asked) && is_plain(doing) && adds_nothing && view.read.is_target && !self.is_overtaken(view))
            .then(|| OperationState { operation: operation.clone(), ..running.clone() })
    }

    /// Why a person's operation cannot be run.
    pub(super) fn objection(&self, view: &View, operation: &Operation) -> Option<String> {
        let Some(sync) = &operation.sync else { return Some("the operation has no `sync`".to_owned()) };
        let is_absent = |entry: &&SyncOperationResource| !view.resources.iter().any(|it| entry.names(&it.key));
        if let Some(outage) = view.read.outage.as_ref().filter(|_| !self.has_begun(operation)) {
            Some(outage.clone())
        } else if !sync.manifests.is_empty() {
            Some("operation.sync.manifests is not supported: only what is in git is synced".to_owned())
        } else if self.running_operation().is_some_and(|running| running.operation == *operation) {
            // An earlier run may have pruned what it names.
            None
        } else {
            sync.resources.iter().find(is_absent).map(|entry| format!("the app has no {} {}", entry.kind, entry.name))
        }
    }

    pub(super) fn has_begun(&self, operation: &Operation) -> bool {
        self.running_operation().is_some_and(|running| running.operation == *operation && is_under_way(running))
    }

    /// Whether the manifests are no longer those that the last whole sync set out with.
    pub(super) fn is_overtaken(&self, view: &View) -> bool {
        matches!(&self.draft.baseline, Some(Baseline::Attempted(tried)) if *tried != view.fingerprint)
    }

    /// Takes an operation as far as it can go now.
    pub(super) async fn carry_on(
        &mut self,
        setting: &Setting,
        view: &mut View,
        mut state: OperationState,
        fates: &Fates,
    ) -> Result<(), Stop> {
        if self.is_rehearsing() {
            self.intend_sync(&Try::new(setting, view, &mut state, fates));
            return Ok(());
        }
        if let Some(pause) = self.memory.retry_at.and_then(|at| at.checked_duration_since(Instant::now())) {
            self.come_back_in(pause);
            return Ok(());
        }
        let sync = state.operation.sync.clone().unwrap_or_default();
        let is_whole = sync.resources.is_empty() && !sync.dry_run;
        for notice in
            sync.sync_options.iter().filter(|it| !setting.options.has(it)).filter_map(|it| unsupported_option(it))
        {
            self.conditions.add(Condition::Unsupported, notice);
        }
        self.take_up(&mut state, view, is_whole);
        if is_whole {
            self.draft.baseline = Some(Baseline::Attempted(view.fingerprint.clone()));
        }
        // An operation that is only being looked in on has it all stored, and each write would wake the app again.
        let is_resumed = self.running_operation().is_some_and(|it| {
            it.operation == state.operation && it.sync_result == state.sync_result && is_under_way(it)
        });
        let is_stored = is_resumed
            && self.draft.baseline == Draft::of(&self.app).baseline
            && self.is_recorded(view.desired.objects.keys());
        if is_stored {
            self.write_state().await?;
        } else if !sync.dry_run {
            self.draft.status.operation_state = Some(state.clone());
            self.write_ahead(view).await?;
        }
        let mut it = Try::new(setting, view, &mut state, fates);
        let standing = self.pursue(&mut it).await?;
        it.progress.store(it.state);
        // How each hook ended is stored before any is cleared away.
        if !matches!(standing, Standing::Waits(_)) && !sync.dry_run && it.progress.hooks().next().is_some() {
            self.save(&mut it).await?;
        }
        match standing {
            Standing::Done => {}
            Standing::Waits(message) => {
                self.draft.status.operation_state = Some(OperationState { message, ..state });
                return Ok(());
            }
            Standing::Failed(why) => {
                self.retry_or_fail(state, why);
                return Ok(());
            }
            Standing::GivenUp(why) => {
                self.finish(state, FAILED, why);
                return Ok(());
            }
        }
        if !sync.dry_run {
            state.sync_result.get_or_insert_default().managed_namespace_metadata =
                view.desired.namespace_metadata.clone();
        }
        if is_whole {
            self.draft.baseline = Some(Baseline::Synced(view.fingerprint.clone()));
            self.add_to_history(&state, view);
        }
        let message = match &fates.hold {
            Some(hold) => format!("synced, but for {} held deletions", hold.objects.len()),
            None => "successfully synced (all tasks run)".to_owned(),
        };
        self.finish(state, SUCCEEDED, message);
        Ok(())
    }

    /// Keeps as much of a try's stored progress as still holds.
    fn take_up(&mut self, state: &mut OperationState, view: &View, is_whole: bool) {
        let mut progress = Progress::of(state);
        if state.finished_at.take().is_some() {
            (progress, self.memory.clock_began) = (Progress::default(), Some(Instant::now()));
        }
        if std::mem::take(&mut self.memory.stands_still) {
            self.memory.clock_began = Some(Instant::now());
        }
        // A try keeps its revision through commits that change nothing for it, because its hooks are named after that.
        if progress.is_empty() {
            self.name_sources(state, view);
        } else if is_whole && self.is_overtaken(view) {
            progress.forget_objects();
        }
        progress.store(state);
    }

    /// Heals these objects, or prunes them if an earlier sync had to leave them. The pacer stands in for retries.
    pub(super) async fn mend(
        &mut self,
        setting: &Setting,
        view: &mut View,
        mut operation: Operation,
        keys: &[ResourceKey],
        fates: &Fates,
    ) -> Result<(), Stop> {
        let entry = |key: &ResourceKey| {
            let ResourceKey { group, kind, namespace, name } = key.clone();
            SyncOperationResource { group, kind, namespace, name }
        };
        let sync = operation.sync.get_or_insert_default();
        sync.resources = keys.iter().map(entry).collect();
        sync.prune |= view.resources.iter().any(|resource| fates.deletes(resource));
        // The status follows the heal, unless the inventory has to precede it.
        if self.is_recorded(keys.iter()) {
            self.write_state().await?;
        } else {
            self.write_ahead(view).await?;
        }
        sync.auto_heal_attempts_count = self.memory.pacer.attempt(keys, Instant::now()).into();
        let mut state = self.start(operation);
        self.name_sources(&mut state, view);
        let mut it = Try::new(setting, view, &mut state, fates);
        self.run_at_once(&mut it).await?;
        it.progress.store(it.state);
        match &it.progress.failures()[..] {
            [] => self.finish(state, SUCCEEDED, "successfully synced (all tasks run)".to_owned()),
            failures => self.finish(state, FAILED, summary(failures)),
        }
        Ok(())
    }

    pub(super) async fn save(&mut self, it: &mut Try<'_>) -> Result<(), Stop> {
        it.progress.store(it.state);
        self.draft.status.operation_state = Some(it.state.clone());
        self.write_ahead(it.view).await
    }

    /// Stores the inventory, the hold and the drift before anything is changed.
    async fn write_ahead(&mut self, view: &View) -> Result<(), Stop> {
        self.describe(view);
        self.write_state().await?;
        self.publish().await
    }

    pub(super) fn is_recorded<'k>(&self, mut keys: impl Iterator<Item = &'k ResourceKey>) -> bool {
        let inventory: HashSet<_> = self.app.status.inventory().map(ResourceStatus::key).collect();
        keys.all(|key| inventory.contains(key))
    }

    /// A plan knows nothing of a spec that came after it, such as the new path of a folder that was moved.
    pub(super) fn ensure_current(&self) -> Result<(), Stop> {
        let latest = self.daemon.home.apps.named(self.name()).ok_or(Stop::Stale)?;
        let is_changed = |live: &Live| live.deleting || spec_stamp(live) != self.spec;
        if is_changed(&latest) || is_changed(&self.live) { Err(Stop::Stale) } else { Ok(()) }
    }

    fn name_sources(&self, state: &mut OperationState, view: &View) {
        let (revision, revisions) = status::one_or_many(&self.app.spec, view.read.revisions());
        let (source, sources) = status::one_or_many(&self.app.spec, view.read.sources());
        let earlier = state.sync_result.take().unwrap_or_default();
        let managed_namespace_metadata = self.last_namespace_metadata().cloned();
        state.sync_result =
            Some(SyncOperationResult { revision, revisions, source, sources, managed_namespace_metadata, ..earlier });
    }

    fn last_namespace_metadata(&self) -> Option<&ManagedNamespaceMetadata> {
        self.draft.status.operation_state.as_ref()?.sync_result.as_ref()?.managed_namespace_metadata.as_ref()
    }

    pub(super) fn is_namespace_due(&self, view: &View) -> bool {
        view.desired.namespace_metadata.as_ref().is_some_and(|wanted| Some(wanted) != self.last_namespace_metadata())
    }

    fn retry_or_fail(&mut self, mut state: OperationState, why: String) {
        let Some(pause) = retry_pause(&state.operation.retry, state.retry_count) else {
            let retried =
                if state.retry_count > 0 { format!(" (retried {} times)", state.retry_count) } else { String::new() };
            return self.finish(state, FAILED, why + &retried);
        };
        tracing::warn!(error = why, "a sync failed; trying again in {pause:?}");
        state.retry_count += 1;
        state.message = format!("{why}; retry {} follows after {pause:?}", state.retry_count);
        state.finished_at = Some(now());
        self.draft.status.operation_state = Some(state);
        self.memory.retry_at = Some(Instant::now() + pause);
        self.come_back_in(pause);
    }

    /// Ends whichever operation is asked for or running, if any.
    pub(super) fn end_operation_in_error(&mut self, why: &str) {
        if self.is_rehearsing() {
            return self.intend_to_refuse(why);
        } else if self.draft.settles_operation || self.is_observing() {
            return;
        }
        if let Some(state) = self.requested_operation().or_else(|| self.running_operation().cloned()) {
            self.finish(state, ERROR, why.to_owned());
        }
    }

    pub(super) fn finish(&mut self, state: OperationState, phase: &str, message: String) {
        if let (FAILED, Some(Baseline::Attempted(tried)), Some(result)) =
            (phase, &self.draft.baseline, &state.sync_result)
        {
            let circumstances = Circumstances::new(&result.all_revisions(), self.app.spec.sync_policy.as_ref());
            self.draft.baseline = Some(Baseline::Failed(tried.clone(), circumstances));
        }
        self.draft.settles_operation = self.app.operation.as_ref() == Some(&state.operation);
        self.draft.status.operation_state =
            Some(OperationState { phase: phase.to_owned(), message, finished_at: Some(now()), ..state });
        self.draft.ends_operation = true;
        self.memory.retry_at = None;
    }

    fn add_to_history(&mut self, state: &OperationState, view: &View) {
        let SyncOperationResult { revision, revisions, source, sources, .. } =
            state.sync_result.clone().unwrap_or_default();
        let history = &mut self.draft.status.history;
        // A new app, or a new spec, may well be at a commit that is months old.
        let follows_a_push = history.last().is_some_and(|last| {
            (&last.source, &last.sources) == (&source, &sources)
                && (&last.revision, &last.revisions) != (&revision, &revisions)
        });
        let newest = view.read.readings.iter().flat_map(Reading::snapshots).max_by_key(|snapshot| snapshot.noticed);
        if let Some(snapshot) = newest.filter(|_| follows_a_push && state.operation.initiated_by.automated) {
            let since_commit = Timestamp::now().duration_since(snapshot.committed_at).try_into().unwrap_or_default();
            self.daemon.metrics.commit_applied(since_commit, snapshot.noticed.elapsed());
        }
        history.push(RevisionHistory {
            id: history.last().map_or(0, |last| last.id.saturating_add(1)),
            deploy_started_at: Some(state.started_at),
            deployed_at: now(),
            initiated_by: state.operation.initiated_by.clone(),
            revision,
            revisions,
            source,
            sources,
        });
        let limit = usize::try_from(self.app.spec.revision_history_limit.unwrap_or(HISTORY_LIMIT)).unwrap_or(0);
        history.drain(..history.len().saturating_sub(limit));
    }
}
