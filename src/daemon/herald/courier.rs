//! Delivers to one receiver, one request at a time, so that a slow one holds up no other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::time::sleep;

use super::on_behalf;
use crate::daemon::Daemon;
use crate::hosting::{ForgeKind, Undelivered};
use crate::metrics::deliveries::Outcome;
use crate::model::meta::Head;
use crate::model::stamp;
use crate::notifications::desk::{Letter, Stage};
use crate::notifications::outbox::Outbox;
use crate::notifications::rate::{Allowance, Rate};
use crate::notifications::receiver::{Channel, Receiver};
use crate::notifications::send::send;
use crate::plan::backoff::grow;

const SECOND: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(6 * 3600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// After a failure, for all letters alike. It is short, since the fault may have been that one letter's.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const CHAT: Rate = Rate { burst: 10, every: Duration::from_secs(30) };
/// In chat, for one occasion of one app at one revision. What is over the limit waits, and is folded.
const REPEATS: Rate = Rate { burst: 3, every: Duration::from_secs(15 * 60) };
/// GitHub asks for a second between writes.
const GITHUB: Rate = Rate { burst: 10, every: SECOND };

struct Courier<'a> {
    daemon: &'a Daemon,
    name: &'a str,
    /// In a row.
    failures: u32,
    allowance: Allowance,
    repeats: HashMap<u64, Allowance>,
}

enum Rest {
    For(Duration),
    /// Or for this long, if that is sooner.
    UntilNews(Option<Duration>),
}

/// Ends when the daemon stops.
pub async fn run(daemon: Arc<Daemon>, name: String) {
    let (herald, metrics) = (&daemon.herald, &daemon.metrics.deliveries);
    let (allowance, repeats) = Default::default();
    let mut courier = Courier { daemon: &daemon, name: &name, failures: 0, allowance, repeats };
    let mut letters = herald.letters.subscribe();
    metrics.introduce(&name);
    loop {
        letters.mark_unchanged();
        let (pause, wakes) = match courier.step().await {
            Rest::For(pause) => (pause, false),
            Rest::UntilNews(pause) => (pause.unwrap_or(DEADLINE), true),
        };
        courier.report();
        tokio::select! {
            biased;
            () = herald.stopping.cancelled() => return,
            _ = letters.changed(), if wakes => {}
            () = sleep(pause) => {}
        }
    }
}

fn repeat_key(letter: &Letter) -> u64 {
    stamp::of((&letter.subject.uid, letter.entry.item.news().map(|news| (news.occasion, &news.revisions))))
}

impl Courier<'_> {
    fn report(&self) {
        let waiting = self.daemon.herald.desk.lock().waiting(self.name);
        self.daemon.metrics.deliveries.set_pending(self.name, waiting);
    }

    async fn step(&mut self) -> Rest {
        let (settings, now) = (self.daemon.settings(), Instant::now());
        let receiver = settings.config.notifications.receiver(self.name);
        let is_chat = receiver.is_some_and(|it| matches!(it.channel, Channel::Slack { .. }));
        let held_back =
            |it: &Letter| self.repeats.get(&repeat_key(it)).map_or(Duration::ZERO, |it| it.wait(REPEATS, now));
        let due = match is_chat {
            true => self.daemon.herald.desk.lock().batch(self.name, now, held_back),
            false => self.daemon.herald.desk.lock().next(self.name, now),
        };
        let due = match due {
            Ok(due) => due,
            Err(pause) => return Rest::UntilNews(pause),
        };
        let Some(receiver) = receiver else {
            self.finish(&due, Outcome::Dropped);
            return Rest::For(Duration::ZERO);
        };
        let mut letters = Vec::new();
        for letter in due {
            if self.is_to_be_sent(&letter, receiver).await {
                letters.push(letter);
            }
        }
        if letters.is_empty() {
            return Rest::For(Duration::from_millis(20));
        }
        self.report();
        let outcome = send(&self.daemon.herald.hosting, receiver, &letters, settings.config.access.url.as_ref()).await;
        let pause = self.conclude(&letters, outcome);
        Rest::For(pause.max(self.pace(receiver)))
    }

    /// If not, the letter is put off or done with.
    async fn is_to_be_sent(&self, letter: &Letter, receiver: &Receiver) -> bool {
        let (daemon, Letter { subject, entry, .. }) = (self.daemon, letter);
        if on_behalf(subject, async { daemon.cluster.gate.check() }).await.is_err() {
            let failures = if let Stage::Waiting { failures, .. } = letter.stage { failures } else { 0 };
            daemon.herald.desk.lock().set_stage(letter, Stage::Waiting { failures, until: Instant::now() + SECOND });
            return false;
        }
        // Another replica may have had the app meanwhile.
        let is_stored = || {
            let head = daemon.home.apps.named(&subject.id).and_then(|live| live.decode::<Head>().ok());
            let entries = head.map(|head| Outbox::of(&head.metadata).entries).unwrap_or_default();
            entries.iter().any(|it| it.id == entry.id && it.to.contains_key(self.name))
        };
        if subject.key.is_application() && !is_stored() {
            daemon.herald.desk.lock().set_stage(letter, Stage::Cleared);
        } else if !receiver.wants(&subject.id, &entry.project, &entry.item) {
            self.finish(std::slice::from_ref(letter), Outcome::Dropped);
        } else if Timestamp::now().duration_since(entry.time.0).as_secs_f64() > DEADLINE.as_secs_f64() {
            tracing::warn!(receiver = self.name, app = subject.id, "a notification is given up: it is hours old");
            self.finish(std::slice::from_ref(letter), Outcome::Failed);
        } else {
            return true;
        }
        false
    }

    /// Returns how long the receiver is to be left alone.
    fn conclude(&mut self, letters: &[Letter], outcome: Result<(), Undelivered>) -> Duration {
        let (receiver, now) = (self.name, Instant::now());
        let app = if let [only] = letters { Some(only.subject.id.as_str()) } else { None };
        match outcome {
            Ok(()) => {
                self.finish(letters, Outcome::Delivered);
                self.repeats.retain(|_, allowance| !allowance.is_whole(now));
                let keys: HashSet<_> = letters.iter().map(repeat_key).collect();
                keys.into_iter().for_each(|key| self.repeats.entry(key).or_default().take(REPEATS, now));
            }
            Err(Undelivered::Refused(error)) => {
                tracing::warn!(receiver, app, error, "a notification was refused, and is not tried again");
                self.finish(letters, Outcome::Failed);
            }
            Err(Undelivered::NotNow { why: error, retry_after }) => {
                match self.failures {
                    0 => tracing::warn!(receiver, app, error, "cannot deliver a notification; trying again"),
                    _ => tracing::debug!(receiver, app, error, "still cannot deliver a notification"),
                }
                self.daemon.metrics.deliveries.count_retry(receiver);
                // One for all, so that what was one message stays one.
                let (mut desk, jitter) = (self.daemon.herald.desk.lock(), 1.0 + fastrand::f64() / 4.0);
                for letter in letters {
                    let Stage::Waiting { failures, .. } = letter.stage else { continue };
                    let pause = grow(SECOND, 2, failures, LONGEST_BACKOFF).mul_f64(jitter);
                    desk.set_stage(letter, Stage::Waiting { failures: failures + 1, until: now + pause });
                }
                self.failures += 1;
                return retry_after.unwrap_or(grow(SECOND, 2, self.failures - 1, LONGEST_PAUSE));
            }
        }
        self.failures = 0;
        Duration::ZERO
    }

    /// Counts a request, and returns how long it is until the next may go.
    fn pace(&mut self, receiver: &Receiver) -> Duration {
        let (rate, gap) = match &receiver.channel {
            // Slack takes one message a second.
            Channel::Slack { .. } => (CHAT, SECOND),
            Channel::Statuses(statuses) if statuses.forge.service == ForgeKind::GitHub => (GITHUB, Duration::ZERO),
            _ => return Duration::ZERO,
        };
        self.allowance.take(rate, Instant::now());
        self.allowance.wait(rate, Instant::now()).max(gap)
    }

    fn finish(&self, letters: &[Letter], outcome: Outcome) {
        let mut desk = self.daemon.herald.desk.lock();
        letters.iter().for_each(|letter| desk.set_stage(letter, Stage::Finished));
        self.daemon.metrics.deliveries.count(self.name, outcome, letters.len());
        self.daemon.herald.untidy.notify_one();
    }
}
