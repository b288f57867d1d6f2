//! Keeps the Applications of every ApplicationSet. Each set has a task, which makes a `round` whenever it is woken.

mod answers;
mod board;
mod departures;
mod foreign;
mod members;
mod objects;
mod observation;
mod rollout;
mod round;
mod status;
mod summary;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tracing::Instrument;

pub use self::board::{Board, PREFIX};
pub use self::departures::later_sibling;
use self::round::Memory;
use super::Daemon;
use crate::cluster::leading;
use crate::task::Task;

/// Every change of an app wakes its set, and these share a round.
const GAP: Duration = Duration::from_millis(50);
/// A round looks at each app, so a large set rests longer, unless its inputs change.
const REST_PER_APP: Duration = Duration::from_micros(500);
const AFTER_PANIC: Duration = Duration::from_secs(60);

/// Never ends.
pub async fn follow(daemon: Arc<Daemon>) {
    let Some(sets) = &daemon.home.sets else { return std::future::pending().await };
    let mut keepers = HashMap::new();
    loop {
        let all: HashMap<_, _> = sets.all().iter().map(|live| (sets.id(&live.key), live.uid.clone())).collect();
        for ((id, _), task) in keepers.extract_if(|(id, uid), _| all.get::<String>(id) != Some(uid)) {
            drop(task);
            daemon.git.track(&format!("{PREFIX}{id}"), &[]);
            daemon.metrics.forget_set(&id);
            daemon.metrics.observed.forget_set(&id);
            daemon.observations.forget_set(&id);
        }
        for (id, uid) in all {
            keepers.entry((id.clone(), uid)).or_insert_with(|| {
                let span = tracing::error_span!("set", set = id);
                Task::spawn(keep(daemon.clone(), id).instrument(span), || ())
            });
        }
        daemon.sets.membership.notified().await;
    }
}

async fn keep(daemon: Arc<Daemon>, id: String) {
    let ((bell, alarm), mut memory) = (daemon.sets.bell_and_alarm(&id), Memory::default());
    let (gate, mut term, mut watcher) = (&daemon.cluster.gate, None, foreign::Watcher::default());
    loop {
        // Another replica may have acted on answers that we have not seen.
        if std::mem::replace(&mut term, gate.term()) != term {
            memory = Memory::default();
            term.inspect(|_| daemon.sets.ask_about_all(term));
        }
        if term.is_none() {
            watcher.wake_for_strategy(&daemon, &id);
            if !daemon.sets.is_asked_about() {
                memory = Memory::default();
                daemon.git.track(&format!("{PREFIX}{id}"), &[]);
                daemon.metrics.forget_set(&id);
                daemon.sets.lose_track(&id);
                tokio::select! {
                    () = bell.notified() => continue,
                    _ = gate.next_term(None) => continue,
                }
            }
        }
        memory.is_foreign = term.is_none();
        let began = Instant::now();
        let round = leading(term, round::run(&daemon, &id, &mut memory));
        let again = AssertUnwindSafe(round).catch_unwind().await.unwrap_or_else(|_| {
            tracing::error!("a round panicked, which is a bug; the set is tried again in {AFTER_PANIC:?}");
            memory = Memory::default();
            Some(AFTER_PANIC)
        });
        let (ended, rest) = (Instant::now(), REST_PER_APP.mul_f64(memory.members.len() as f64));
        term.inspect(|_| daemon.metrics.round_took(&id, ended - began));
        tokio::time::sleep(GAP).await;
        let _ = tokio::time::timeout(rest, alarm.notified()).await;
        let due = async {
            match again.or(term.is_none().then_some(board::INTEREST)) {
                Some(pause) => _ = tokio::time::timeout_at((ended + pause).into(), bell.notified()).await,
                None => bell.notified().await,
            }
        };
        match term {
            Some(term) => tokio::select! { () = due => {} () = gate.end_of_term(term) => {} },
            None => tokio::select! { () = due => {} _ = gate.next_term(None) => {} },
        }
    }
}
