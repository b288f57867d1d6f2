//! What a pass hands to the herald. None of it waits, and none of it is called in observe mode.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::subject;
use crate::daemon::Daemon;
use crate::metrics::deliveries::Outcome;
use crate::model::application::Application;
use crate::model::live::Live;
use crate::model::meta::{ObjectMeta, Time};
use crate::model::names::OUTBOX;
use crate::notifications::Subject;
use crate::notifications::desk::Stage;
use crate::notifications::news::{News, Occasion, Transition};
use crate::notifications::outbox::{Entry, Item, Outbox};
use crate::notifications::receiver::{Channel, Receiver};

/// For an app whose status cannot be written.
const MOST_UNPOSTED: usize = 8;

/// What a write is about to make known. It counts only once that write has gone through.
#[derive(Default)]
pub struct Tidings {
    news: Vec<News>,
    /// The entries that made room.
    dropped: Vec<Entry>,
    /// The annotation's new value, if it is to change.
    pub outbox: Option<String>,
}

/// What a write of a set's status has done to its hold, by the hold's description.
pub struct HoldChange {
    pub before: Option<String>,
    pub after: Option<String>,
    /// The set has judged all of its dropped apps. After a start that takes a while.
    pub is_final: bool,
}

fn now() -> Time {
    Time::new(Timestamp::now())
}

fn project(app: &Application) -> &str {
    if app.spec.project.is_empty() { "default" } else { &app.spec.project }
}

/// The JSON Patch operation that gives an Application this outbox, unless it has it.
pub fn outbox_change(app: &ObjectMeta, text: &str) -> Option<Value> {
    let path = format!("/metadata/annotations/{}", OUTBOX.replace('/', "~1"));
    match app.annotations.get(OUTBOX) {
        Some(_) if text.is_empty() => Some(json!({"op": "remove", "path": path})),
        stored if stored.map_or("", String::as_str) == text => None,
        _ => Some(json!({"op": "add", "path": path, "value": text})),
    }
}

impl Daemon {
    pub(in crate::daemon) fn note_work(&self) {
        *self.herald.last_work.lock() = Some(Instant::now());
    }

    /// Takes on whatever the app's outbox holds, whichever process put it there.
    pub(in crate::daemon) fn read_outbox(&self, id: &str, live: &Live, app: &ObjectMeta) {
        let (settings, subject) = (self.settings(), subject(id, live));
        let first = |entry: &Entry, name: &str| match settings.config.notifications.receiver(name) {
            Some(receiver) if entry.is_sealed_for(&subject, receiver) => {
                Stage::Waiting { failures: 0, until: Instant::now() }
            }
            Some(_) => {
                tracing::warn!(
                    receiver = name,
                    "a notification is dropped: it was not made with the receiver's secret"
                );
                self.metrics.deliveries.count(name, Outcome::Dropped, 1);
                Stage::Finished
            }
            None => Stage::Finished,
        };
        if self.herald.desk.lock().mirror(&subject, Outbox::of(app).entries, first) {
            self.herald.letters.send_replace(());
            self.herald.untidy.notify_one();
        }
    }

    pub(in crate::daemon) fn tidings(&self, id: &str, live: &Live, transition: &Transition<'_>) -> Tidings {
        let (settings, project) = (self.settings(), project(transition.app));
        let receivers = &settings.config.notifications.receivers;
        let mut outbox = Outbox::of(&transition.app.metadata);
        let marks = outbox.marks.clone();
        let news = transition.news(&mut outbox.marks);
        let statuses = transition.statuses(&mut outbox.marks, news.iter().any(|it| it.occasion == Occasion::Held));
        // Marks that nobody needs would be on every app, and could cost a write.
        let followers = || receivers.iter().filter(|it| it.follows(id, project));
        let takes_statuses = |it: &Receiver| matches!(it.channel, Channel::Statuses(_));
        outbox.marks.deploying &= followers().any(|it| it.takes(Occasion::Deployed));
        outbox.marks.commits.take_if(|_| !followers().any(takes_statuses));

        let statuses = statuses.into_iter().map(|(commit, state)| Item::Status { commit, state });
        let items = news.iter().cloned().map(Item::News).chain(statuses);
        let mut entries = self.herald.unposted.lock().get(id).cloned().unwrap_or_default();
        entries.extend(items.filter_map(|item| Entry::addressed(item, &subject(id, live), project, receivers, now())));
        if entries.is_empty() && outbox.marks == marks {
            return Tidings { news, ..Tidings::default() };
        }
        outbox.strike(&self.herald.desk.lock().finished(id));
        let dropped = entries.into_iter().filter_map(|entry| outbox.add(entry)).collect();
        Tidings { news, dropped, outbox: Some(outbox.text()) }
    }

    /// `live` and `app` are what the write has left.
    pub(in crate::daemon) fn announce(&self, id: &str, live: &Live, app: &ObjectMeta, tidings: Tidings) {
        self.record_events(&subject(id, live), &tidings.news);
        for receiver in tidings.dropped.iter().flat_map(|entry| entry.to.keys()) {
            self.metrics.deliveries.count(receiver, Outcome::Dropped, 1);
        }
        if tidings.outbox.is_some() {
            self.herald.unposted.lock().remove(id);
            self.read_outbox(id, live, app);
        }
    }

    /// Drift is stored in the app's state, a moment before its status.
    pub(in crate::daemon) fn announce_drift(&self, id: &str, live: &Live, app: &Application, news: News) {
        let (settings, subject) = (self.settings(), subject(id, live));
        self.record_events(&subject, std::slice::from_ref(&news));
        let receivers = &settings.config.notifications.receivers;
        if let Some(entry) = Entry::addressed(Item::News(news), &subject, project(app), receivers, now()) {
            let mut all = self.herald.unposted.lock();
            let unposted = all.entry(id.to_owned()).or_default();
            unposted.truncate(MOST_UNPOSTED - 1);
            unposted.push(entry);
        }
    }

    /// `project` is that of the set's template.
    pub(in crate::daemon) fn announce_set_hold(&self, id: &str, live: &Live, project: &str, change: HoldChange) {
        let told = self.herald.resting_holds.lock().remove(&live.uid).or(change.before);
        if change.after.is_none() && !change.is_final {
            self.herald.resting_holds.lock().extend(told.clone().map(|told| (live.uid.clone(), told)));
        }
        let Some(message) = change.after.as_ref().filter(|_| change.after != told) else { return };
        let (settings, subject) = (self.settings(), subject(id, live));
        let (receivers, news) =
            (&settings.config.notifications.receivers, News::new(Occasion::Held, message, Vec::new()));
        self.record_events(&subject, std::slice::from_ref(&news));
        if let Some(entry) = Entry::addressed(Item::News(news), &subject, project, receivers, now()) {
            self.herald.desk.lock().add(subject, entry, Instant::now());
            self.herald.letters.send_replace(());
        }
    }

    fn record_events(&self, subject: &Subject, news: &[News]) {
        if news.is_empty() || !self.settings().config.notifications.events {
            return;
        }
        let mut backlog = self.herald.events.lock();
        let dropped = news.iter().filter(|news| backlog.add(subject, news, now(), Instant::now())).count();
        self.metrics.deliveries.count_events(Outcome::Dropped, dropped);
        self.herald.new_events.notify_one();
    }
}
