//! Writes Kubernetes Events one at a time, behind real work.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::on_behalf;
use crate::cluster::ApiError;
use crate::daemon::Daemon;
use crate::daemon::queue::Priority;
use crate::metrics::deliveries::Outcome;
use crate::model::names::DAEMON_MANAGER;

/// Events go once no pass has begun for this long, and none waits.
const CALM: Duration = Duration::from_millis(250);
/// One goes this often whatever else is going on.
const TRICKLE: Duration = Duration::from_secs(1);
/// A write is followed by a rest this many times as long, so the pace follows the API server's own.
const REST: u32 = 2;
const SHORTEST_REST: Duration = Duration::from_millis(20);
/// How long a stop goes on writing them.
const FLUSH: Duration = Duration::from_millis(500);

/// Never ends.
pub async fn follow(daemon: &Daemon) {
    let mut told = None;
    loop {
        if daemon.herald.events.lock().is_empty() {
            daemon.herald.new_events.notified().await;
        }
        let _ = timeout(TRICKLE, calm(daemon)).await;
        let began = Instant::now();
        let Some(outcome) = write_next(daemon).await else { continue };
        // An outage is reported elsewhere, and a missing permission once is enough.
        let error = outcome.err().filter(|error| !error.is_outage());
        let code = error.as_ref().map(std::mem::discriminant);
        if let Some(error) = error.filter(|_| told != code) {
            tracing::warn!(%error, "cannot write an Event; allow create and patch, or turn notifications.events off");
        }
        told = code;
        sleep((began.elapsed() * REST).clamp(SHORTEST_REST, TRICKLE)).await;
    }
}

pub async fn flush(daemon: &Daemon) {
    let _ = timeout(FLUSH, async { while write_next(daemon).await.is_some() {} }).await;
}

async fn calm(daemon: &Daemon) {
    let is_busy = || daemon.herald.last_work.lock().is_some_and(|at| at.elapsed() < CALM);
    while is_busy() || daemon.queue.depth(Priority::Work) > 0 {
        sleep(CALM / 2).await;
    }
}

async fn write_next(daemon: &Daemon) -> Option<Result<(), ApiError>> {
    let event = daemon.herald.events.lock().take()?;
    let ((key, body), writer) = (event.manifest(), daemon.cluster.own_writer(DAEMON_MANAGER));
    // An apply also makes anew an Event that has expired since it was last repeated.
    let written = on_behalf(&event.subject, writer.apply(&key, &body)).await.map(drop);
    let outcome = match written {
        Ok(()) => Outcome::Delivered,
        Err(ApiError::NoLease) => Outcome::Dropped,
        Err(_) => Outcome::Failed,
    };
    daemon.metrics.deliveries.count_events(outcome, 1);
    Some(written)
}
