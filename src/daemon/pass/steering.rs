//! Chooses what a pass does once it has its view: a rehearsal, a person's operation, or what automation calls for.

use super::view::{Setting, View};
use super::{Pass, Stop, now, status};
use crate::model::application::OperationState;
use crate::model::condition::Condition;
use crate::model::names::INPUTS;
use crate::model::options::Options;
use crate::plan::resource::{Resource, Standing};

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
            return self.stop_for(setting, view, &held).await;
        }
        self.carry_on(setting, view, state, &fates).await
    }

    pub(super) fn stand_still(&mut self, state: OperationState, what: &str) {
        self.memory.stands_still = true;
        if self.is_rehearsing() {
            return self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
        }
        self.draft.status.operation_state = Some(OperationState { message: format!("waiting for {what}"), ..state });
    }
}
