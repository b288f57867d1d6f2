//! Takes webhooks, and passes them on to the other replicas if those may have apps.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::sets::Board;
use crate::cluster::{Gate, Leases};
use crate::git::{Git, Push, display_url};
use crate::plan::backoff::grow;

/// Where no secret is set, anyone can send a webhook. These three bound what that costs the API server.
const GAP: Duration = Duration::from_millis(100);
const MOST_URLS: usize = 256;
const LONGEST_URL: usize = 400;

pub struct Pushes {
    git: Git,
    sets: Arc<Board>,
    gate: Gate,
    outbox: Mutex<BTreeSet<String>>,
    filled: Notify,
}

impl Pushes {
    pub fn new(git: Git, sets: Arc<Board>, gate: Gate) -> Self {
        Self { git, sets, gate, outbox: Mutex::default(), filled: Notify::new() }
    }

    pub fn take(&self, push: &Push) {
        self.act_on(push);
        self.tell_others(push);
    }

    pub fn tell_others(&self, push: &Push) {
        if !self.gate.deal().share.is_whole() || self.gate.is_lapsed() {
            self.queue(push.urls.iter().filter(|url| url.len() <= LONGEST_URL).map(|url| display_url(url)));
        }
    }

    pub fn act_on(&self, push: &Push) {
        self.sets.hint(push);
        let repositories = self.git.hint(push);
        tracing::debug!(repositories, "took a webhook");
    }

    fn queue(&self, urls: impl Iterator<Item = String>) {
        let mut outbox = self.outbox.lock();
        let room = MOST_URLS.saturating_sub(outbox.len());
        outbox.extend(urls.take(room));
        (!outbox.is_empty()).then(|| self.filled.notify_one());
    }

    /// Never ends.
    pub async fn pass_on(self: Arc<Self>, leases: Leases) {
        let mut failures = 0;
        loop {
            self.filled.notified().await;
            let urls = Vec::from_iter(std::mem::take(&mut *self.outbox.lock()));
            match leases.pass_on(urls.clone()).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    (failures == 0).then(|| tracing::warn!(%error, "cannot pass a webhook on to the other replicas"));
                    failures += 1;
                    error.is_outage().then(|| self.queue(urls.into_iter()));
                }
            }
            sleep(grow(GAP, 2, failures, Duration::from_secs(15))).await;
        }
    }
}
