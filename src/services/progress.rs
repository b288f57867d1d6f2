//! What an instance or a binding reports while an operation is under way, or waits to be tried again.

use serde_json::json;

use super::digest;
use super::operation::after;
use super::round::{PATIENCE, Report, Round, State, now};
use crate::model::services::{Action, Broker, Operation, Record};

impl Round<'_, Record> {
    /// Stands for all that a person can change to have a failed request sent again at once.
    pub fn stamp(&self, broker: &Broker, operation: &Operation) -> String {
        let parameters = if self.live.deleting { None } else { Some((&operation.plan.id, &operation.parameters)) };
        let broker = (broker.metadata.generation, &broker.status.relisted);
        digest(&json!([self.metadata.generation, self.live.deleting, parameters, broker]))
    }

    /// Ends the round if this request has failed, and is not due again. Gives its stamp.
    pub fn await_retry(&mut self, broker: &Broker, operation: &Operation) -> Result<String, Report> {
        let stamp = self.stamp(broker, operation);
        let Some(failure) = self.status.failure.clone().filter(|it| it.request == stamp) else { return Ok(stamp) };
        if failure.retry_at.is_some_and(|time| !self.awaits(time)) {
            return Ok(stamp);
        }
        let (mut message, is_mitigation) = (failure.message, operation.action == Action::Mitigate);
        if is_mitigation {
            let trouble = Some(&operation.note).filter(|it| !it.is_empty() && **it != message);
            let trouble = trouble.map(|note| format!(": {note}")).unwrap_or_default();
            message += &format!("; what the attempt may have left is not removed yet{trouble}");
        }
        message += if failure.retry_at.is_some() { ". It is tried again" } else { ". It is not tried again as it is" };
        if self.live.deleting || (is_mitigation && failure.lasting) {
            message += &format!(". {}", self.way_out());
        }
        Err(if failure.lasting { State::Stalled } else { State::Working }
            .because(self.words(operation.action).1, message))
    }

    pub fn progress(&self, operation: &Operation) -> Report {
        let failure = self.status.failure.as_ref();
        let mut message =
            if operation.note.is_empty() { "waiting for the broker".to_owned() } else { operation.note.clone() };
        message.extend(failure.map(|it| format!(" (before that, {})", it.message)));
        if self.live.deleting && operation.action != Action::Delete {
            message += &format!("; it is deleted once that has ended. {}", self.way_out());
        }
        // A retry must not make an object that keeps failing look as if it were on its way.
        let is_stalled = failure.is_some_and(|it| it.lasting)
            || operation.unclear_since.is_some_and(|since| now() >= after(since, PATIENCE));
        if is_stalled { State::Stalled } else { State::Working }.because(self.words(operation.action).0, message)
    }

    /// The reasons for an action under way, and for its failure.
    fn words(&self, action: Action) -> (&'static str, &'static str) {
        match (action, self.is_binding()) {
            (Action::Create, false) => ("Provisioning", "ProvisionFailed"),
            (Action::Create, true) => ("Binding", "BindFailed"),
            (Action::Update, false) => ("Updating", "UpdateFailed"),
            (Action::Update, true) => ("Restoring", "CredentialsLost"),
            (Action::Delete, false) => ("Deprovisioning", "DeprovisionFailed"),
            (Action::Delete, true) => ("Unbinding", "UnbindFailed"),
            (Action::Mitigate, _) => ("RemovingOrphan", "RemovingOrphan"),
        }
    }
}
