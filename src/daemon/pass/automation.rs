//! What a pass does when nobody has asked for anything: an automated sync, a heal, or nothing.

use std::time::{Duration, Instant};

use super::operation::{FAILED, is_under_way};
use super::steering::SUPERSEDED;
use super::view::{Setting, View};
use super::{Pass, Stop, status};
use crate::model::application::{
    Operation, OperationInitiator, OperationState, RetryStrategy, SyncOperation, SyncPolicyAutomated,
};
use crate::model::condition::Condition;
use crate::model::key::ResourceKey;
use crate::plan::baseline::Baseline;
use crate::plan::steps::Fates;
use crate::plan::trigger::{Git, Situation, Trigger, would_empty};

impl Pass<'_> {
    pub(super) async fn automate(&mut self, setting: &Setting, view: &mut View) -> Result<(), Stop> {
        let policy = self.automation().cloned();
        let prunes = self.may_prune(view, policy.as_ref());
        let mut fates = self.prune_fates(setting, view, &setting.options, &|_| prunes).await?;
        self.note_hold(&fates, &view.resources);
        let held = self.check_for_automation(setting, view, &mut fates).await?;
        self.intend_to_leave(&fates);

        let operation = self.automated_operation(view);
        let trigger = self.trigger(setting, view, policy.as_ref(), &fates);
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
            return self.stop_for(setting, view, &held).await;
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

    /// If only an empty git stands in the way, a condition says so.
    fn may_prune(&mut self, view: &View, policy: Option<&SyncPolicyAutomated>) -> bool {
        let wipes = would_empty(policy, &view.resources);
        if wipes {
            let advice = "run `windlass sync --prune`, or set syncPolicy.automated.allowEmpty";
            self.conditions.add(
                Condition::Sync,
                format!("git has no objects for this app, so nothing is pruned; to prune them all, {advice}"),
            );
        }
        !wipes && policy.is_some_and(|policy| policy.prunes())
    }

    fn trigger(
        &mut self,
        setting: &Setting,
        view: &View,
        automated: Option<&SyncPolicyAutomated>,
        fates: &Fates,
    ) -> Trigger {
        let git = self.git_standing(view);
        if automated.is_some() && git == Git::Changed && (self.is_namespace_due(view) || self.owes_hooks(view)) {
            return Trigger::Sync;
        }
        let situation = Situation { app: &setting.placement.app, automated, git, resources: &view.resources, fates };
        situation.trigger(&self.memory.pacer, Instant::now())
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
