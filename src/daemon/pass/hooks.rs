//! A sync's hooks: each is recorded before it is made, and its end before it is cleared away.

use super::course::{Try, first_of};
use super::operation::{ERROR, SUCCEEDED, TERMINATED, is_under_way};
use super::view::Setting;
use super::{Memory, Pass, Stop};
use crate::cluster::ApiError;
use crate::daemon::claims::Claim;
use crate::daemon::destination::Destination;
use crate::model::application::{OperationState, ResourceStatus};
use crate::model::condition::Condition;
use crate::model::key::ResourceKey;
use crate::model::names::{DAEMON_MANAGER, HOOK_FINALIZER};
use crate::plan::hooks::{HookTask, Phase, Run};
use crate::plan::waves::Readiness;
use crate::sync::hooks::Sighted;
use crate::sync::progress::{Progress, RUNNING};

/// Hooks with generated names and no delete policy pile up, and a status has to stay small.
const MOST_RECORDED: usize = 200;

pub fn run_of(state: &OperationState) -> Run<'_> {
    let revisions = state.sync_result.iter().flat_map(|result| [&result.revision].into_iter().chain(&result.revisions));
    let revision = revisions.map(String::as_str).find(|revision| !revision.is_empty()).unwrap_or_default();
    Run { revision, began: state.started_at.0.as_second(), retries: state.retry_count }
}

/// For an app that went in mid-sync. Its hooks stay, but our finalizer must not keep them for ever.
pub async fn release_hooks(destination: &Destination, memory: &Memory) -> Result<(), ApiError> {
    for (key, gvk) in &memory.hooks {
        let Some(live) = destination.cluster.get(key, &gvk.version).await? else { continue };
        destination.cluster.own_writer(DAEMON_MANAGER).remove_finalizer(&live, HOOK_FINALIZER).await?;
    }
    Ok(())
}

impl Pass<'_> {
    /// Returns what is awaited. Unless `may_start`, only those go on that have been made.
    pub(super) async fn run_hooks(
        &mut self,
        it: &mut Try<'_>,
        hooks: &[HookTask],
        may_start: bool,
    ) -> Result<Option<String>, Stop> {
        let new: Vec<_> = hooks.iter().filter(|hook| may_start && it.progress.hook(hook).is_none()).collect();
        for hook in &new {
            it.progress.note_hook(hook, false, &Readiness::Awaited(String::new()));
            self.record_hook(hook);
        }
        if !new.is_empty() {
            self.save(it).await?;
            self.ensure_current()?;
        }
        let is_open = |hook: &&HookTask| {
            it.progress.hook(hook).is_some_and(|it| it.hook_phase == RUNNING)
                && (may_start || it.progress.is_made(hook))
        };
        let mut open: Vec<_> = hooks.iter().filter(is_open).collect();
        open.sort_by_key(|hook| crate::plan::steps::tier(&hook.wanted.key));
        let (mut awaited, falters) = (Vec::new(), self.memory.falters);
        for hook in open {
            let mut is_made = it.progress.is_made(hook);
            // It may need the one that faltered, as a Pod needs its account.
            if !is_made && self.memory.falters != falters {
                continue;
            }
            let readiness = self.advance_hook(it.setting, hook, &mut is_made).await?;
            it.progress.note_hook(hook, is_made, &readiness);
            if let Readiness::Awaited(how) = readiness {
                awaited.push(format!("{} hook {} ({how})", hook.phase.as_str(), hook.wanted.key));
            }
        }
        Ok(first_of(awaited))
    }

    pub(super) async fn advance_hook(
        &mut self,
        setting: &Setting,
        hook: &HookTask,
        is_made: &mut bool,
    ) -> Result<Readiness, Stop> {
        let (destination, key, gvk) = (&setting.destination, &hook.wanted.key, &hook.wanted.manifest.gvk);
        let advance = async {
            let kind = destination.cluster.served(gvk).await?;
            // The watch comes first, so that no change after the look is missed.
            let mut claims = destination.claims.of(&setting.placement.app);
            claims.objects.entry(key.clone()).or_insert(Claim::Had);
            claims.kinds.insert(gvk.clone());
            destination.claim(&setting.placement.app, claims);
            destination.store.find(&kind, key).await;
            setting.site().advance(hook, is_made).await
        };
        self.memory.hooks.insert(key.clone(), gvk.clone());
        match advance.await {
            Err(error) if error.is_outage() => Err(error.into()),
            Err(error) if error.may_pass() => {
                self.must_poll = true;
                self.falter();
                Ok(Readiness::Awaited(error.to_string()))
            }
            Err(error) if *is_made || matches!(error, ApiError::NoSuchKind(_)) => {
                self.must_poll = true;
                Ok(Readiness::Awaited(error.to_string()))
            }
            answer => Ok(answer.unwrap_or_else(|error| Readiness::Failed(error.to_string()))),
        }
    }

    /// Puts it in `status.resources`, by which it goes with its app.
    pub(super) fn record_hook(&mut self, hook: &HookTask) {
        let (resources, ResourceKey { group, kind, namespace, name }) =
            (&mut self.draft.status.resources, hook.wanted.key.clone());
        if resources.iter().all(|entry| entry.key() != hook.wanted.key) {
            let (version, sync_wave) = (hook.wanted.manifest.gvk.version.clone(), hook.wanted.wave);
            resources.push(ResourceStatus {
                group,
                kind,
                namespace,
                name,
                version,
                sync_wave,
                hook: true,
                ..Default::default()
            });
        }
        let mut surplus = 0..resources.iter().filter(|entry| entry.hook).count().saturating_sub(MOST_RECORDED);
        resources.retain(|entry| !entry.hook || surplus.next().is_none());
    }

    /// A hook of the running sync that must not be cut short.
    pub(super) async fn working_hook(&self, setting: &Setting) -> Result<Option<ResourceKey>, Stop> {
        let progress =
            self.running_operation().filter(|state| is_under_way(state)).map(Progress::of).unwrap_or_default();
        for hook in progress.hooks().filter(|hook| hook.hook_phase == RUNNING) {
            match setting.site().sight(&hook.key(), &hook.version).await {
                Ok(Some(found)) if found.is_ours && found.is_working => return Ok(Some(hook.key())),
                Err(error) if error.is_outage() => return Err(error.into()),
                _ => {}
            }
        }
        Ok(None)
    }

    /// If the status that is about to be written ends a try, does to that try's hooks what their policies say.
    pub(super) async fn clear_hooks_of_ended_try(&mut self) -> Result<(), Stop> {
        let Some(stored) = self.app.status.operation_state.clone().filter(is_under_way) else { return Ok(()) };
        let next = self
            .draft
            .status
            .operation_state
            .clone()
            .filter(|next| next.started_at == stored.started_at)
            .unwrap_or_default();
        let progress = Progress::of(&stored);
        if (is_under_way(&next) && next.retry_count == stored.retry_count) || progress.hooks().next().is_none() {
            return Ok(());
        }
        self.memory.hooks.clear();
        // The status must not wait for a cluster that is down. The next run clears what is left.
        let Some(setting) = self.setting().ok().filter(|it| matches!(it.outage(), Ok(None))) else { return Ok(()) };
        for hook in progress.hooks() {
            let stamp = run_of(&stored).stamp(&hook.hook_type);
            let goes = |found: &Sighted| match found.outcome() {
                Readiness::Awaited(_) if next.message == TERMINATED => true,
                // It is that of another run, or of a later phase.
                _ if found.stamp.as_ref().is_some_and(|its| *its != stamp) || next.phase == ERROR => false,
                Readiness::Awaited(_) => !found.is_working,
                ended if hook.hook_type == Phase::SyncFail.as_str() => found.policy.after(ended == Readiness::Ready),
                _ => found.policy.after(next.phase == SUCCEEDED),
            };
            match setting.site().clear_hook(&hook.key(), &hook.version, goes).await {
                Ok(true) => {}
                Ok(false) => self.draft.status.resources.retain(|entry| !entry.hook || entry.key() != hook.key()),
                Err(error) if error.is_outage() => return Err(error.into()),
                Err(error) => {
                    self.conditions.add(Condition::Sync, format!("cannot clear the hook {} away: {error}", hook.key()))
                }
            }
        }
        Ok(())
    }
}
