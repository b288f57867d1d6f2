//! How a broker's verdict changes the record of an instance or a binding. No I/O, and the caller supplies the time.

#[cfg(test)]
mod tests;

use std::time::Duration;

use super::protocol::{Effect, Fault, Verdict};
use super::round::PATIENCE;
use crate::model::meta::Time;
use crate::model::services::{Action, Failure, Operation, Record};
use crate::plan::backoff::grow;

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// A request, as it was sent or is being polled for.
pub struct Attempt<'a> {
    pub operation: Operation,
    /// The verdict is about the only request for this operation that can have arrived.
    pub is_first: bool,
    pub is_binding: bool,
    /// For [`Failure::request`].
    pub request: &'a str,
    pub now: Time,
}

impl Attempt<'_> {
    pub fn settle(self, record: &mut Record, verdict: Verdict) {
        match verdict {
            // The broker may not have got to the request that timed out. Under a new id, it would make a second one.
            Verdict::Gone if self.operation.action == Action::Mitigate && record.in_doubt => {
                record.operation = Some(self.follow_up(Action::Create));
                self.back_off(record);
            }
            Verdict::Done | Verdict::Gone => self.succeed(record),
            Verdict::Accepted(key) => {
                record.operation = Some(Operation { accepted: true, key, since: self.now, ..self.operation });
            }
            Verdict::Pending(note) => {
                record.operation = Some(Operation { note, unclear_since: None, ..self.operation })
            }
            Verdict::Unclear(note) => {
                let unclear_since = self.operation.unclear_since.or(Some(self.now));
                record.operation = Some(Operation { note, unclear_since, ..self.operation });
            }
            Verdict::Exists(fault) if self.is_first => self.fail(record, fault),
            // Our earlier request got through, with other parameters. A binding holds nothing, and cannot be updated.
            Verdict::Exists(fault) if self.is_binding => {
                self.fail(record, Fault { effect: Effect::Debris, is_lasting: false, ..fault });
            }
            Verdict::Exists(_) => {
                let polled = |earlier| Operation { accepted: true, presumed: true, since: self.now, ..earlier };
                record.operation = record.operation.take().map(polled);
            }
            Verdict::Failed(fault) => self.fail(record, fault),
        }
    }

    /// Another operation about the same plan and parameters.
    fn follow_up(&self, action: Action) -> Operation {
        let Operation { plan, parameters, .. } = self.operation.clone();
        Operation { action, since: self.now, plan, parameters, ..Operation::default() }
    }

    fn back_off(&self, record: &mut Record) {
        record.failure.iter_mut().for_each(|it| it.retry_at = Some(after(self.now, pause(it.count))));
    }

    fn succeed(self, record: &mut Record) {
        (record.operation, record.in_doubt) = (None, false);
        match self.operation.action {
            Action::Create | Action::Update => {
                (record.created, record.unusable, record.failure) = (true, false, None);
                (record.plan, record.parameters) = (self.operation.plan, self.operation.parameters);
            }
            Action::Delete => (record.id, record.created, record.failure) = Default::default(),
            Action::Mitigate => {
                // A broker need not take an id twice.
                record.id.clear();
                self.back_off(record);
            }
        }
    }

    fn fail(self, record: &mut Record, fault: Fault) {
        let (action, cause) = (self.operation.action, record.failure.as_ref().map(|it| it.message.clone()));
        let mut failure = failure(record.failure.as_ref(), &fault, self.request, self.now);
        match (action, fault.effect) {
            (Action::Create, Effect::Unknown | Effect::Debris) => {
                record.operation = Some(self.follow_up(Action::Mitigate));
                // An error in answer to a repeated request says nothing of the first. A second such error is
                // more likely about the id.
                record.in_doubt = fault.effect == Effect::Unknown || (!self.is_first && !record.in_doubt);
                failure.retry_at = Some(after(self.now, fault.retry_after.unwrap_or_default()));
            }
            (Action::Create, Effect::None) if self.is_first => (record.id, record.operation) = Default::default(),
            // The earlier request still has to be settled.
            (Action::Create, Effect::None | Effect::Unreadable) => {}
            (Action::Update, effect) => {
                record.in_doubt |= !self.is_first || matches!(effect, Effect::Unknown | Effect::Unreadable);
                record.operation = None;
            }
            (Action::Delete, _) => record.operation = None,
            (Action::Mitigate, _) => {
                record.operation = Some(Operation { note: fault.message, ..self.follow_up(Action::Mitigate) });
                failure.message = cause.unwrap_or(failure.message);
            }
        }
        if action == Action::Update && !fault.is_repeatable {
            (failure.retry_at, failure.lasting) = (None, true);
        }
        if record.created && !self.is_binding {
            record.unusable = fault.is_usable.map_or(record.unusable, |is_usable| !is_usable);
        }
        record.failure = Some(failure);
    }
}

/// One more in a row.
pub fn failure(earlier: Option<&Failure>, fault: &Fault, request: &str, now: Time) -> Failure {
    let earlier = earlier.filter(|it| it.request == request);
    let (count, since) = earlier.map_or((1, now), |it| (it.count.saturating_add(1), it.since));
    Failure {
        message: fault.message.clone(),
        retry_at: Some(after(now, pause(count).max(fault.retry_after.unwrap_or_default()))),
        lasting: fault.is_lasting || now >= after(since, PATIENCE),
        request: request.to_owned(),
        count,
        since,
    }
}

fn pause(failures: u32) -> Duration {
    grow(Duration::from_secs(1), 3, failures.saturating_sub(1), LONGEST_PAUSE)
}

/// No earlier than that, though `time` has lost its fraction of a second.
pub fn after(time: Time, span: Duration) -> Time {
    let span = if span.is_zero() { span } else { span + Duration::from_secs(1) };
    Time::new(time.0.saturating_add(span).unwrap_or(time.0))
}
