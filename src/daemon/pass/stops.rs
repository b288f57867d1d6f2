//! What the status says when a pass cannot compare its app: it has to wait, is blocked, or its cluster is silent.

use std::time::Instant;

use super::publish::Draft;
use super::view::Setting;
use super::{Pass, Stop, now, status};
use crate::health::HealthCode;
use crate::model::condition::{Condition, Conditions};

impl Pass<'_> {
    /// Leaves the status as it is, apart from the reason for a long wait.
    pub(super) async fn keep_waiting(&mut self, what: &str) -> Result<(), Stop> {
        self.memory.peers_awaited_since = None;
        let waited = self.memory.waiting_since.get_or_insert_with(Instant::now).elapsed();
        self.come_back_in(self.patience.checked_sub(waited).unwrap_or(self.patience));
        if waited < self.patience || self.is_onlooker {
            return Ok(());
        }
        self.draft = Draft::of(&self.app);
        self.draft.keeps_conditions = true;
        self.conditions = Conditions::default();
        self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
        self.publish().await
    }

    /// The inventory stays as it is, so nothing is forgotten and nothing pruned.
    pub(super) fn block(&mut self, condition: Condition, why: String) {
        if condition != Condition::Comparison || !self.holds_out_for("its manifests") {
            self.end_operation_in_error(&why);
        }
        self.leave_uncompared(condition, why);
        if condition != Condition::Comparison {
            self.forget_sources();
            status::set_health(&mut self.draft.status, HealthCode::Unknown, now());
        }
    }

    /// For a cluster that does not answer. A sync that is under way goes on from where it was, if that is in time.
    pub(super) fn sit_out(&mut self, why: String) {
        let requested = self.requested_operation();
        let running = self.running_operation().cloned();
        if running.map_or(requested.is_some(), |state| !self.has_time(&state, self.timeout())) {
            self.end_operation_in_error(&why);
        }
        self.leave_uncompared(Condition::Comparison, why);
        status::set_health(&mut self.draft.status, HealthCode::Unknown, now());
    }

    /// What an app runs still has a health when its manifests cannot be had.
    pub(super) async fn judge_health_alone(&mut self, setting: &Setting) -> Result<(), Stop> {
        let resources = self.survey_inventory(setting).await?;
        status::describe_health(&mut self.draft.status, &resources, &self.live.key, now());
        Ok(())
    }

    fn leave_uncompared(&mut self, condition: Condition, why: String) {
        self.memory.peers_awaited_since = None;
        self.refuse_question(&why);
        self.daemon.inspections.answer(self.name(), || Err(why.clone()));
        self.conditions.add(condition, why);
        self.draft.settles_refresh = true;
        self.draft.status.sync.status = status::UNKNOWN.to_owned();
    }
}
