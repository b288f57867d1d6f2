//! The series of notifications and Kubernetes Events.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, add, label};

#[derive(Clone, Copy)]
pub enum Outcome {
    Delivered,
    /// It was refused, or its time ran out.
    Failed,
    /// It was not tried.
    Dropped,
}

pub struct Deliveries {
    notifications: Family<Labels, Counter>,
    retries: Family<Labels, Counter>,
    pending: Family<Labels, Gauge>,
    events: Family<Labels, Counter>,
}

impl Outcome {
    const ALL: [Self; 3] = [Self::Delivered, Self::Failed, Self::Dropped];

    fn label(self, success: &str) -> (&'static str, String) {
        match self {
            Self::Delivered => label("outcome", success),
            Self::Failed => label("outcome", "failed"),
            Self::Dropped => label("outcome", "dropped"),
        }
    }
}

impl Deliveries {
    pub fn new(into: &mut Registry) -> Self {
        let deliveries = Self {
            notifications: add(into, "windlass_notifications", "Notifications that are done with", Family::default()),
            retries: add(into, "windlass_notification_retries", "Tries that are to be repeated", Family::default()),
            pending: add(into, "windlass_notifications_pending", "Notifications that wait", Family::default()),
            events: add(into, "windlass_events", "Kubernetes Events that are done with", Family::default()),
        };
        Outcome::ALL.into_iter().for_each(|outcome| deliveries.count_events(outcome, 0));
        deliveries
    }

    /// A counter that begins at 1 shows no increase.
    pub fn introduce(&self, receiver: &str) {
        Outcome::ALL.into_iter().for_each(|outcome| self.count(receiver, outcome, 0));
        self.retries.get_or_create(&vec![label("receiver", receiver)]).inc_by(0);
    }

    pub fn count(&self, receiver: &str, outcome: Outcome, count: usize) {
        let labels = vec![label("receiver", receiver), outcome.label("delivered")];
        self.notifications.get_or_create(&labels).inc_by(count as u64);
    }

    pub fn count_retry(&self, receiver: &str) {
        self.retries.get_or_create(&vec![label("receiver", receiver)]).inc();
    }

    pub fn set_pending(&self, receiver: &str, count: usize) {
        self.pending.get_or_create(&vec![label("receiver", receiver)]).set(count as i64);
    }

    pub fn count_events(&self, outcome: Outcome, count: usize) {
        self.events.get_or_create(&vec![outcome.label("written")]).inc_by(count as u64);
    }
}
