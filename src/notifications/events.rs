//! The Kubernetes Events that are yet to be written: folded, rationed and bounded.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Subject;
use super::news::{News, Occasion};
use super::rate::{Allowance, Rate};
use crate::model::application::API_VERSION;
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::stamp;

pub(super) const MOST_WAITING: usize = 4096;
/// For each app and occasion, so that a fight over one field cannot hide a failed sync.
const RATE: Rate = Rate { burst: 10, every: Duration::from_secs(60) };
/// How many different Events of an app a repeat is looked for among.
const REMEMBERED: usize = 8;

#[derive(Default)]
pub struct Backlog {
    diaries: HashMap<String, Diary>,
    /// By series.
    waiting: HashMap<u64, Event>,
    warnings: VecDeque<u64>,
    others: VecDeque<u64>,
}

#[derive(Default)]
struct Diary {
    allowances: Vec<(Occasion, Allowance)>,
    /// Latest last.
    recent: Vec<Series>,
}

/// The times that one thing was said of one object.
#[derive(Clone, Copy)]
struct Series {
    hash: u64,
    first: Time,
    count: u32,
}

pub struct Event {
    pub subject: Subject,
    news: News,
    series: Series,
    last: Time,
}

/// Argo CD's reason where it has one, and whether it is a warning.
fn reason(occasion: Occasion) -> Option<(&'static str, bool)> {
    Some(match occasion {
        Occasion::SyncStarted => ("OperationStarted", false),
        Occasion::SyncSucceeded | Occasion::Healed => ("OperationCompleted", false),
        Occasion::SyncFailed => ("OperationCompleted", true),
        Occasion::Degraded => ("ResourceUpdated", true),
        Occasion::Recovered => ("ResourceUpdated", false),
        Occasion::Error => ("StatusRefreshed", true),
        Occasion::Drift => ("DriftDetected", true),
        Occasion::Held => ("Held", true),
        Occasion::Deployed => return None,
    })
}

impl Backlog {
    /// Returns whether this one, or another in its favour, was dropped.
    pub fn add(&mut self, subject: &Subject, news: &News, time: Time, now: Instant) -> bool {
        let Some((_, is_warning)) = reason(news.occasion) else { return false };
        let diary = self.diaries.entry(subject.id.clone()).or_default();
        let series = diary.count(stamp::of((&subject.uid, news.occasion, &news.message)), time);
        if let Some(event) = self.waiting.get_mut(&series.hash) {
            (event.series.count, event.last) = (event.series.count.saturating_add(1).max(series.count), time);
            return false;
        }
        if !diary.allows(news.occasion, now) {
            return true;
        }
        let is_full = self.waiting.len() >= MOST_WAITING;
        if is_full {
            let Some(oldest) = self.others.pop_front() else { return true };
            self.waiting.remove(&oldest);
        }
        (if is_warning { &mut self.warnings } else { &mut self.others }).push_back(series.hash);
        self.waiting.insert(series.hash, Event { subject: subject.clone(), news: news.clone(), series, last: time });
        is_full
    }

    /// Warnings first.
    pub fn take(&mut self) -> Option<Event> {
        let event =
            self.warnings.pop_front().or_else(|| self.others.pop_front()).and_then(|it| self.waiting.remove(&it));
        if event.is_none() {
            self.waiting.shrink_to_fit();
        }
        event
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn forget(&mut self, app: &str) {
        self.diaries.remove(app);
    }
}

impl Diary {
    fn count(&mut self, hash: u64, time: Time) -> Series {
        let earlier = self.recent.iter().position(|it| it.hash == hash).map(|index| self.recent.remove(index));
        let series = earlier.unwrap_or(Series { hash, first: time, count: 0 });
        let series = Series { count: series.count.saturating_add(1), ..series };
        self.recent.drain(..(self.recent.len() + 1).saturating_sub(REMEMBERED));
        self.recent.push(series);
        series
    }

    fn allows(&mut self, occasion: Occasion, now: Instant) -> bool {
        let known = self.allowances.iter().position(|(it, _)| *it == occasion);
        let mut allowance = known.map(|index| self.allowances.swap_remove(index).1).unwrap_or_default();
        let allows = allowance.wait(RATE, now).is_zero();
        if allows {
            allowance.take(RATE, now);
        }
        self.allowances.push((occasion, allowance));
        allows
    }
}

impl Event {
    /// A repeat has the name of the first, and so takes its place.
    pub fn manifest(&self) -> (ResourceKey, Value) {
        let (ResourceKey { kind, namespace, name, .. }, series) = (&self.subject.key, self.series);
        let (reason, is_warning) = reason(self.news.occasion).unwrap_or_default();
        let stem: String = name.chars().take(200).collect();
        let own = format!("{}.{:016x}", stem.trim_end_matches(['.', '-']), stamp::of((series.hash, series.first)));
        let body = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": own, "namespace": namespace},
            "involvedObject": {
                "apiVersion": API_VERSION, "kind": kind, "namespace": namespace, "name": name, "uid": self.subject.uid,
            },
            "type": if is_warning { "Warning" } else { "Normal" }, "reason": reason, "message": self.news.message,
            "count": series.count, "firstTimestamp": series.first, "lastTimestamp": self.last,
            "source": {"component": "windlass"}, "reportingComponent": "windlass",
        });
        (ResourceKey::new("", "Event", namespace, &own), body)
    }
}
