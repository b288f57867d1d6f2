//! Server-sent events. Each listener is told how the overview differs from what it was told last, so a slow one misses
//! nothing and holds no backlog.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::app::Answer;
use super::visit::Visit;
use crate::daemon::portal::overview::{Entries, Entry, Overview};
use crate::server::access::Need;
use crate::verbs::holds::Owner;

/// How often every permission is asked again.
const REVIEW: Duration = Duration::from_secs(5);

struct Listener {
    visit: Visit,
    _overview: Arc<Overview>,
    latest: watch::Receiver<Option<Entries>>,
    /// What it has been through, and whether each was permitted.
    told: Vec<(Arc<Entry>, bool)>,
    review_at: Instant,
}

#[derive(Default, Serialize)]
struct Batch<'a> {
    apps: Vec<&'a RawValue>,
    gone: Vec<String>,
    sets: Vec<String>,
}

pub async fn events(visit: Visit) -> Answer {
    let (overview, entries) = visit.overview().await?;
    let (latest, review_at) = (overview.subscribe(), Instant::now() + REVIEW);
    let mut listener = Listener { visit, _overview: overview, latest, told: Vec::new(), review_at };
    let first = Event::default().event("apps").json_data(listener.catch_up(&entries, true).await.apps);
    let rest = stream::unfold(listener, |mut listener| async move { Some((listener.next().await?, listener)) });
    let events = Sse::new(stream::iter([first]).chain(rest)).keep_alive(KeepAlive::default());
    // nginx would hold the events back.
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

impl Listener {
    async fn next(&mut self) -> Option<Result<Event, axum::Error>> {
        loop {
            let has_died = matches!(timeout_at(self.review_at, self.latest.changed()).await, Ok(Err(_)));
            if has_died || !self.visit.caller.is_valid().await {
                return None;
            }
            let is_review = self.review_at <= Instant::now();
            if is_review {
                self.review_at = Instant::now() + REVIEW;
            }
            let entries = self.latest.borrow_and_update().clone()?;
            let batch = self.catch_up(&entries, is_review).await;
            if !(batch.apps.is_empty() && batch.gone.is_empty() && batch.sets.is_empty()) {
                return Some(Event::default().event("changes").json_data(batch));
            }
        }
    }

    async fn catch_up<'a>(&mut self, entries: &'a [Arc<Entry>], is_review: bool) -> Batch<'a> {
        let (earlier, mut batch) = (std::mem::take(&mut self.told), Batch::default());
        let mut left = HashMap::with_capacity(earlier.len());
        for (entry, may) in &earlier {
            left.insert((entry.identity.kind, entry.identity.id.as_str()), (entry, *may));
        }
        for entry in entries {
            let before = left.remove(&(entry.identity.kind, entry.identity.id.as_str()));
            let (is_same, was_shown) = before.map_or((false, false), |(old, may)| (Arc::ptr_eq(old, entry), may));
            let may = if is_same && !is_review { was_shown } else { self.visit.may(Need::See, &entry.identity).await };
            match (may, was_shown) {
                (true, _) if !(is_same && was_shown) => batch.show(entry),
                (false, true) => batch.withdraw(entry),
                _ => {}
            }
            self.told.push((entry.clone(), may));
        }
        left.into_values().filter(|(_, was_shown)| *was_shown).for_each(|(entry, _)| batch.withdraw(entry));
        batch
    }
}

impl<'a> Batch<'a> {
    fn show(&mut self, entry: &'a Entry) {
        match entry.identity.kind {
            Owner::App => self.apps.extend(entry.summary.as_deref()),
            Owner::Set => self.sets.push(entry.identity.id.clone()),
        }
    }

    fn withdraw(&mut self, entry: &Entry) {
        let list = if entry.identity.kind == Owner::App { &mut self.gone } else { &mut self.sets };
        list.push(entry.identity.id.clone());
    }
}
