//! Takes what is done with out of the outboxes, so that no other process sends it again.

use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::outbox_change;
use crate::cluster::{ApiError, Patch, driving};
use crate::daemon::Daemon;
use crate::model::meta::Head;
use crate::model::names::DAEMON_MANAGER;
use crate::notifications::desk::{Letter, Stage};
use crate::notifications::outbox::Outbox;
use crate::plan::backoff::grow;

/// Other receivers, or the end of a short sync, may share the write.
const GATHER: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 4;

/// Never ends.
pub async fn follow(daemon: &Daemon) {
    let mut failures = 0;
    loop {
        if failures == 0 {
            daemon.herald.untidy.notified().await;
        }
        sleep(grow(GATHER, 2, failures, LONGEST_PAUSE)).await;
        failures = if clear_all(daemon).await { 0 } else { failures.saturating_add(1) };
    }
}

/// Returns whether none is left.
pub async fn clear_all(daemon: &Daemon) -> bool {
    let piles = daemon.herald.desk.lock().untidy();
    let mut outcomes = stream::iter(piles).map(|letters| clear(daemon, letters)).buffer_unordered(AT_ONCE);
    let mut is_tidy = true;
    while let Some(outcome) = outcomes.next().await {
        is_tidy &= outcome.inspect_err(|error| tracing::debug!(%error, "cannot clear an outbox yet")).is_ok();
    }
    is_tidy
}

async fn clear(daemon: &Daemon, letters: Vec<Letter>) -> Result<(), ApiError> {
    let Some(id) = letters.first().map(|letter| letter.subject.id.as_str()) else { return Ok(()) };
    if let Some(live) = daemon.home.apps.named(id) {
        let Head { metadata } = live.decode()?;
        let mut outbox = Outbox::of(&metadata);
        outbox.strike(&daemon.herald.desk.lock().finished(id));
        if let Some(change) = outbox_change(&metadata, &outbox.text()) {
            let writer = daemon.cluster.own_writer(DAEMON_MANAGER);
            driving(id, writer.patch(&live, Patch::IfUnchanged(vec![change]))).await?;
        }
    }
    let mut desk = daemon.herald.desk.lock();
    letters.iter().for_each(|letter| desk.set_stage(letter, Stage::Cleared));
    Ok(())
}
