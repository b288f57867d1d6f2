//! Chooses what a pass does once it has its view: a person's operation, an automated sync, a heal, or nothing.

use std::time::{Duration, Instant};

use super::operation::{FAILED, SUCCEEDED, is_under_way};
use super::view::{Setting, View};
use super::{Pass, Stop, now, status};
use crate::model::application::{
    Operation, OperationInitiator, OperationState, RetryStrategy, SyncOperation, SyncPolicyAutomated,
};
use crate::model::condition::Condition;
use crate::model::key::ResourceKey;
use crate::model::names::INPUTS;
use crate::model::options::Options;
use crate::plan::baseline::{Baseline, Circumstances};
use crate::plan::hooks::Phase;
use crate::plan::resource::{Resource, Standing};
use crate::plan::steps::Fates;
use crate::plan::trigger::{Git, Situation, Trigger, would_empty};

pub(super) const SUPERSEDED: &str = "it has given way to newer manifests";

impl Pass<'_> {
    pub(super) async fn steer(
        &mut self,
        setting: &Setting,
        view: &mut View,
        requested: Option<OperationState>,
    ) -> Result<(), Stop> {
        let is_dry =
            requested.as_ref().and_then(|state| state.operation.sync.as_ref()).is_some_and(|sync| sync.dry_run);
        if self.is_rehearsing() {
            Box::pin(self.rehearse(setting, view)).await?;
        } else if let Some(state) = requested {
            self.follow_request(setting, view, state).await?;
        } else {
            self.automate(setting, view).await?;
        }
        if view.read.is_target || !is_dry {
            self.describe(view);
        }
        self.note_differences(view);
        self.awaits_controller = self.awaits_controller(view);
        if self.app.metadata.controller().is_some() {
            self.turn = Some((self.stand(setting, view).await?, view.fingerprint.as_str().to_owned()));
        }
        if !view.read.is_target && self.draft.settles_operation {
            self.daemon.queue.wake(self.name(), self.priority);
        }
        Ok(())
    }

    /// Puts the view in the status. The objects of another revision go in too: they are the inventory.
    pub(super) fn describe(&mut self, view: &View) {
        status::describe_resources(&mut self.draft.status, &view.resources, self.record.hold.as_ref());
        status::describe_health(&mut self.draft.status, &view.resources, &self.live.key, now());
        self.draft.status.sync.compared_to.destination = self.app.spec.destination.clone();
        self.draft.awaited = Some(self.awaited(view));
        if view.read.is_target {
            self.plan_farewell(view);
            let found =
                if self.is_namespace_due(view) { status::OUT_OF_SYNC } else { status::sync_status(&view.resources) };
            self.draft.status.sync.status = found.to_owned();
        }
        for Resource { key, standing, .. } in &view.resources {
            match standing {
                Standing::Unknown { reason, .. } => {
                    self.conditions.add(Condition::Comparison, format!("{key}: {reason}"))
                }
                Standing::Contested { owner, .. } => {
                    let message =
                        format!("{key} belongs to app {owner}, which still has it in git, so it is left alone");
                    self.conditions.add(Condition::SharedResource, message);
                }
                Standing::Present(wanted, _) if wanted.is_kept_in_doubt => {
                    let advice = format!("to generate it anew, set its annotation {INPUTS} to `new`");
                    let what = "has a generated text that is kept, though the rest of that text differs from git";
                    self.conditions.add(Condition::Render, format!("{key} {what}; {advice}"));
                }
                _ => {}
            }
        }
    }

    pub(super) async fn follow_request(
        &mut self,
        setting: &Setting,
        view: &mut View,
        mut state: OperationState,
    ) -> Result<(), Stop> {
        let sync = state.operation.sync.clone().unwrap_or_default();
        let options = Options::from_list(&sync.sync_options).or(&setting.options);
        self.note_drift(view, &[]);
        let objection = self
            .objection(view, &state.operation)
            .or_else(|| view.refusal(setting, &options))
            .or_else(|| self.dependency_cycle());
        let window = self.awaited_window(setting, Some(&state)).filter(|_| !sync.dry_run);
        if self.running_operation().is_some_and(|running| running.operation != state.operation) {
            match self.joined(view, &state.operation).filter(|_| objection.is_none() && window.is_none()) {
                Some(joined) => state = joined,
                None if !self.is_at_safe_point(setting).await? => return Ok(()),
                None => {}
            }
        }
        if let Some(why) = objection {
            self.end_operation_in_error(&why);
            return Ok(());
        }
        if let Some(what) = window {
            match self.running_operation().is_some_and(|it| it.operation == state.operation)
                && (state.operation.initiated_by.automated || self.has_time(&state, self.timeout()))
            {
                true => self.stand_still(state, &what),
                false => self.end_operation_in_error(&format!("a sync has to wait for {what}")),
            }
            return Ok(());
        }
        if super::turn::is_for(&state.operation, view) == Some(false)
            || (self.has_begun(&state.operation) && self.gives_way(&state) && self.is_overtaken(view))
        {
            if self.is_at_safe_point(setting).await? {
                self.end_operation_in_error(SUPERSEDED);
            }
            return Ok(());
        }
        let mut fates = self.prune_fates(setting, view, &options, &|key| sync.prune && sync.selects(key)).await?;
        if !sync.dry_run {
            self.note_hold(&fates, &view.resources);
        }
        let held = self.check_changes(setting, view, &mut fates, &|key| sync.selects(key)).await?;
        self.intend_to_leave(&fates);
        if !held.is_empty() {
            return self.stop_for(setting, &held).await;
        }
        self.carry_on(setting, view, state, &fates).await
    }

    pub(super) async fn automate(&mut self, setting: &Setting, view: &mut View) -> Result<(), Stop> {
        let policy = self.automation().cloned();
        let wipes = would_empty(policy.as_ref(), &view.resources);
        if wipes {
            let advice = "run `windlass sync --prune`, or set syncPolicy.automated.allowEmpty";
            self.conditions.add(
                Condition::Sync,
                format!("git has no objects for this app, so nothing is pruned; to prune them all, {advice}"),
            );
        }
        let prunes = !wipes && policy.as_ref().is_some_and(|policy| policy.prunes());
        let mut fates = self.prune_fates(setting, view, &setting.options, &|_| prunes).await?;
        self.note_hold(&fates, &view.resources);
        let held = self.check_for_automation(setting, view, &mut fates).await?;
        self.intend_to_leave(&fates);

        let operation = self.automated_operation(view);
        let git = self.git_standing(view);
        let situation = Situation {
            app: &setting.placement.app,
            automated: policy.as_ref(),
            git,
            resources: &view.resources,
            fates: &fates,
        };
        let trigger =
            match policy.is_some() && git == Git::Changed && (self.is_namespace_due(view) || self.owes_hooks(view)) {
                true => Trigger::Sync,
                false => situation.trigger(&self.memory.pacer, Instant::now()),
            };
        if trigger != Trigger::Sync {
            self.settle(view);
        }
        self.note_drift(view, &[]);
        if let Some(why) = view.refusal(setting, &setting.options).or_else(|| self.dependency_cycle()) {
            self.end_operation_in_error(&why);
            self.conditions.add(Condition::Sync, why);
            return Ok(());
        }
        // What comes with a CRD or an upgrade most often needs it, so none of the commit goes ahead.
        if !held.is_empty() && (trigger == Trigger::Sync || self.running_operation().is_some()) {
            return self.stop_for(setting, &held).await;
        }
        let running = self.running_operation().cloned();
        let is_attempted = self.draft.baseline == Some(Baseline::Attempted(view.fingerprint.clone()));
        // A commit that changes nothing for the app must not run its hooks again.
        let goes_on = |state: &OperationState| match is_under_way(state) {
            true => at_no_revision(&state.operation) == at_no_revision(&operation),
            false => state.operation == operation,
        };
        let going_on = running.as_ref().filter(|state| is_attempted && goes_on(state));
        // With automation off, a prune that a person has confirmed counts as their sync.
        let by_hand = OperationState::default();
        if ((policy.is_some() && running.is_some()) || trigger != Trigger::Nothing)
            && let Some(what) = self.awaited_window(setting, if policy.is_some() { going_on } else { Some(&by_hand) })
        {
            self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
            running.into_iter().for_each(|state| self.stand_still(state, &what));
            return Ok(());
        }
        let state = match (running, trigger) {
            (Some(state), _) if policy.is_some() && is_attempted && goes_on(&state) => Some(state),
            (Some(_), _) if !self.is_at_safe_point(setting).await? => None,
            (Some(_), _) if policy.is_none() => {
                self.end_operation_in_error("automated sync was paused or turned off");
                None
            }
            // What was last fetched may be older than the spec, so no new sync starts from it.
            (Some(_), _) | (None, Trigger::Sync) if view.read.outage.is_some() => None,
            (Some(_), _) | (None, Trigger::Sync) => match self.awaited_dependency().await {
                Some(what) => {
                    self.end_operation_in_error(SUPERSEDED);
                    self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
                    None
                }
                None => Some(self.start(operation)),
            },
            (None, Trigger::Mend(keys)) if self.is_rehearsing() => {
                self.intend_mend(view, &keys, &fates);
                None
            }
            (None, Trigger::Mend(mut keys)) => {
                self.migrate_for_heal(setting, view, &mut keys, &mut fates);
                if !keys.is_empty() {
                    self.mend(setting, view, operation, &keys, &fates).await?;
                }
                None
            }
            (None, Trigger::Nothing) => None,
        };
        if let Some(state) = state {
            self.carry_on(setting, view, state, &fates).await?;
        }
        self.note_setbacks(setting, view, &fates);
        Ok(())
    }

    pub(super) fn has_synced(&self, view: &View) -> bool {
        self.draft.baseline == Some(Baseline::Synced(view.fingerprint.clone()))
    }

    fn stand_still(&mut self, state: OperationState, what: &str) {
        self.memory.stands_still = true;
        if self.is_rehearsing() {
            return self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
        }
        self.draft.status.operation_state = Some(OperationState { message: format!("waiting for {what}"), ..state });
    }

    /// The app's policy, unless it is paused, or a rollout decides. A set may be unable to turn that policy off.
    pub(super) fn automation(&self) -> Option<&SyncPolicyAutomated> {
        self.app
            .spec
            .automated()
            .filter(|_| !self.is_rolled && self.state.spec.pause_at(jiff::Timestamp::now()).is_none())
    }

    pub(super) fn note_pause(&mut self) {
        if let Some(pause) = self.state.spec.pause_at(jiff::Timestamp::now()).cloned() {
            self.conditions.add(Condition::Paused, pause.to_string());
            pause.until.into_iter().for_each(|until| self.come_back_at(until.0));
        }
    }

    /// The sync that automation would ask for now.
    fn automated_operation(&self, view: &View) -> Operation {
        let spec = &self.app.spec;
        let (revision, revisions) = status::one_or_many(spec, view.read.revisions());
        let retry = spec.sync_policy.as_ref().and_then(|policy| policy.retry.clone());
        let sync = SyncOperation {
            prune: spec.automated().is_some_and(|policy| policy.prunes()),
            sync_options: spec.sync_options().to_vec(),
            revision,
            revisions,
            ..Default::default()
        };
        Operation {
            sync: Some(sync),
            initiated_by: OperationInitiator { automated: true, ..Default::default() },
            retry: retry.unwrap_or_else(RetryStrategy::automated),
            ..Default::default()
        }
    }

    pub(super) fn git_standing(&mut self, view: &View) -> Git {
        let last = self.draft.status.operation_state.as_ref();
        if self.draft.baseline.is_none() && last.is_some_and(|last| self.was_synced_by_argo_cd(view, last)) {
            self.draft.baseline = Some(Baseline::Synced(view.fingerprint.clone()));
        }
        let now = || Circumstances::new(&view.read.revisions(), self.app.spec.sync_policy.as_ref());
        match &self.draft.baseline {
            Some(Baseline::Synced(synced)) if *synced == view.fingerprint => Git::Synced,
            Some(Baseline::Failed(tried, then)) if *tried == view.fingerprint && *then == now() => Git::Failed,
            _ => Git::Changed,
        }
    }

    /// Taking over must not undo edits that an app without self-heal has been living with.
    fn was_synced_by_argo_cd(&self, view: &View, last: &OperationState) -> bool {
        let (spec, Some(result)) = (&self.app.spec, self.app.status.history.last()) else { return false };
        last.phase == SUCCEEDED
            && status::one_or_many(spec, view.read.revisions()) == (result.revision.clone(), result.revisions.clone())
            && status::one_or_many(spec, view.read.sources()) == (result.source.clone(), result.sources.clone())
            && self.is_recorded(view.desired.objects.keys())
    }

    /// No object shows that a sync stopped short of a hook.
    fn owes_hooks(&self, view: &View) -> bool {
        matches!(self.draft.baseline, Some(Baseline::Attempted(_) | Baseline::Failed(..)))
            && [Phase::PreSync, Phase::Sync, Phase::PostSync].into_iter().any(|phase| view.desired.has_hook(phase))
    }

    /// Where the cluster already matches git, no sync is needed for later differences to count as drift.
    pub(super) fn settle(&mut self, view: &View) {
        let owes_prunes = self.rolled_prunes().is_some();
        let matches = |it: &Resource| match it.extra() {
            Some(extra) => !owes_prunes || extra.going,
            None => it.observed().is_some() && !it.needs_apply() && !it.is_doomed(),
        };
        if view.resources.iter().all(matches) && self.running_operation().is_none() && !self.owes_hooks(view) {
            self.draft.baseline = Some(Baseline::Synced(view.fingerprint.clone()));
        }
    }

    /// Says why an automated app is not being synced or healed just now, and sets when to look again.
    fn note_setbacks(&mut self, setting: &Setting, view: &View, fates: &Fates) {
        let (git, policy) = (self.git_standing(view), self.automation().cloned());
        if let (Git::Failed, Some(_), Some(last)) = (git, &policy, &self.draft.status.operation_state) {
            let why = if last.phase == FAILED { format!(": {}", last.message) } else { String::new() };
            let advice = format!("push a fix, or run `windlass sync {}`", self.name());
            self.conditions.add(Condition::Sync, format!("the sync of this commit failed{why}; {advice}"));
        }
        // No heal will come of it, so looking again soon would never end.
        if self.is_rehearsing() {
            return;
        }
        let situation = Situation {
            app: &setting.placement.app,
            automated: policy.as_ref(),
            git,
            resources: &view.resources,
            fates,
        };
        let now = Instant::now();
        for key in situation.to_mend() {
            let pause = self.memory.pacer.blocked_until(key, now).map(|until| until - now);
            self.come_back_in(pause.unwrap_or_default().max(Duration::from_millis(100)));
        }
        // The warning stays through the short calm after each heal, or it would come and go with every round.
        for resource in &view.resources {
            if let Some(until) = self.memory.pacer.contended_until(&resource.key, now) {
                self.conditions.add(Condition::SelfHealBackoff, self.describe_fight(&resource.key));
                self.come_back_in(until - now);
            }
        }
    }

    fn describe_fight(&self, key: &ResourceKey) -> String {
        let change = self.record.drift.iter().rev().map(|record| &record.change).find(|change| change.object == *key);
        let what = match change.map(|change| (&change.manager, change.field.as_str())) {
            Some((Some(manager), field)) => format!("{manager} keeps changing {field} of {key}"),
            Some((None, "")) => format!("{key} keeps being deleted, or cannot be made"),
            Some((None, field)) => format!("{field} of {key} keeps being removed"),
            None => format!("{key} keeps needing to be written"),
        };
        format!("{what}, so self-heal is backing off; stop the other writer, or use ignoreDifferences")
    }
}

fn at_no_revision(operation: &Operation) -> Operation {
    let sync =
        operation.sync.clone().map(|sync| SyncOperation { revision: String::new(), revisions: Vec::new(), ..sync });
    Operation { sync, ..operation.clone() }
}
