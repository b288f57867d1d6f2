//! Keeps this replica in the election, and does what falls to a new leader.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Daemon;
use crate::cluster::{Election, Tenure};
use crate::plan::backoff::grow;

/// What the rest of the daemon and the election tell each other.
#[derive(Default)]
pub struct Signals {
    /// A Lease has changed hands.
    pub stirred: Arc<Notify>,
    /// The daemon can drive apps.
    pub started: Notify,
    /// It is known who leads.
    pub decided: Notify,
}

/// Never ends.
pub async fn keep(election: &mut Election, signals: &Signals) {
    let mut told = None;
    loop {
        let (outcome, pause) = election.step().await;
        let is_news = !outcome.as_ref().is_err_and(|error| error.is_conflict());
        let outcome = outcome.map_err(|error| error.to_string());
        if is_news && told.as_ref() != Some(&outcome) {
            match &outcome {
                Ok(Tenure::Held) => tracing::info!("holding the lease"),
                Ok(Tenure::HeldBy(holder)) => tracing::info!(holder, "standing by: another replica holds the lease"),
                Err(error) => tracing::error!(error, "cannot take or renew the lease; nothing is written without it"),
            }
            outcome.iter().for_each(|_| signals.decided.notify_one());
            told = Some(outcome);
        }
        tokio::select! {
            () = signals.started.notified() => election.join(),
            _ = timeout(pause, signals.stirred.notified()) => {}
        }
    }
}

/// Never ends. Another release may have led since our last term. `prepared` is the one that the start has dealt with.
pub async fn follow_terms(daemon: Arc<Daemon>, mut prepared: Option<u64>) {
    let mut failures = 0;
    loop {
        let (gate, deal) = (&daemon.cluster.gate, daemon.cluster.gate.deal());
        let term = tokio::select! {
            biased;
            term = gate.next_term(prepared) => term,
            deal = gate.next_deal(&deal), if daemon.shared.is_some() => {
                // An app may have gone while its replica was dead.
                if deal.share.is_settled() && gate.is_leader() {
                    super::policies::sweep(&daemon).await;
                }
                continue;
            }
        };
        daemon.fleet.membership.notify_one();
        if let Err(error) = super::install::install(&daemon.cluster, &daemon.namespace).await {
            (failures == 0).then(|| tracing::warn!(%error, "cannot bring the CRDs up to date; trying again"));
            sleep(grow(Duration::from_millis(250), 2, failures, Duration::from_secs(300))).await;
            failures += 1;
            continue;
        }
        super::policies::sweep(&daemon).await;
        (prepared, failures) = (Some(term), 0);
    }
}
