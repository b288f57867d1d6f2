//! Gives each app that is due a pass, a bounded number at a time.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Daemon;

use super::pass::{self, Memory};
use super::queue::{Ending, Priority};

/// Enough to keep the API server busy. A pass never waits for anything but its own requests.
const MOST_PASSES: usize = 32;
/// A pass that takes longer on another cluster makes room, so that a slow cluster holds up only its own apps.
const SLOW: Duration = Duration::from_millis(500);
const AFTER_PANIC: Duration = Duration::from_secs(60);

pub struct Dispatcher {
    daemon: Arc<Daemon>,
    /// An app's memory travels with its pass, so it needs no lock.
    memories: HashMap<String, Box<Memory>>,
    passes: JoinSet<Ended>,
    workers: Arc<Semaphore>,
}

struct Ended {
    app: String,
    memory: Option<Box<Memory>>,
    again: Option<Duration>,
}

impl Dispatcher {
    pub fn new(daemon: Arc<Daemon>) -> Self {
        Self { daemon, memories: HashMap::new(), passes: JoinSet::new(), workers: Semaphore::new(MOST_PASSES).into() }
    }

    /// Never ends. Cancelling it leaves the passes running.
    pub async fn run(&mut self) {
        let (daemon, workers) = (self.daemon.clone(), self.workers.clone());
        loop {
            let next = async {
                if daemon.cluster.gate.is_standing_by() {
                    daemon.cluster.gate.not_standing_by().await;
                    daemon.claim_what_is_recorded(&daemon.settings().clusters, &daemon.destinations.all());
                    daemon.fleet.distrust_git();
                }
                (workers.clone().acquire_owned().await.ok(), daemon.queue.next().await)
            };
            tokio::select! {
                biased;
                Some(Ok(Ended { app, mut memory, again })) = self.passes.join_next() => {
                    let written = memory.as_mut().and_then(|memory| memory.written.take());
                    daemon.queue.finish(&app, Ending { again, written });
                    self.memories.extend(memory.map(|memory| (app, memory)));
                }
                (worker, (app, priority)) = next => {
                    if daemon.cluster.gate.is_standing_by() {
                        daemon.queue.wake(&app, priority);
                        daemon.queue.finish(&app, Ending::default());
                        continue;
                    }
                    let (memory, span) = (self.memories.remove(&app), tracing::error_span!("pass", app));
                    self.passes.spawn(in_turn(daemon.clone(), worker, app, priority, memory).instrument(span));
                }
            }
        }
    }

    /// Lets the passes that are under way finish.
    pub async fn drain(&mut self) {
        while self.passes.join_next().await.is_some() {}
    }
}

async fn in_turn(
    daemon: Arc<Daemon>,
    mut worker: Option<OwnedSemaphorePermit>,
    app: String,
    priority: Priority,
    memory: Option<Box<Memory>>,
) -> Ended {
    let destination = daemon.destinations.of(&app);
    let Some(lanes) = destination.as_ref().and_then(|it| it.lanes.as_ref()) else {
        return Box::pin(visit(daemon, app, priority, memory)).await;
    };
    worker.take_if(|_| lanes.available_permits() == 0);
    let _lane = lanes.acquire().await;
    let mut pass = Box::pin(visit(daemon, app, priority, memory));
    if let Ok(ended) = tokio::time::timeout(SLOW, &mut pass).await {
        return ended;
    }
    drop(worker);
    pass.await
}

async fn visit(daemon: Arc<Daemon>, app: String, priority: Priority, memory: Option<Box<Memory>>) -> Ended {
    if let Some(set) = app.strip_prefix(super::sets::PREFIX) {
        daemon.sets.wake(set);
        return Ended { app, memory: None, again: None };
    }
    let Some(live) = daemon.home.apps.named(&app) else {
        if app != super::library::TRACKER {
            daemon.forget_sources(&app);
        }
        if let Some(cluster) = memory.as_ref().and_then(|memory| memory.guarded_in()) {
            super::policies::remove_or_warn(cluster, &daemon.namespace, &app).await;
        }
        if let Some((destination, memory)) = daemon.destinations.of(&app).zip(memory)
            && let Err(error) = pass::release_hooks(&destination, &memory).await
        {
            if error.is_conflict() || error.is_outage() {
                return Ended { app, memory: Some(memory), again: Some(Duration::from_secs(5)) };
            }
            tracing::warn!(%error, "cannot take the finalizer off a deleted app's hook");
        }
        daemon.destinations.assign(&app, None);
        daemon.observations.forget(&app);
        daemon.metrics.observed.forget(&app);
        daemon.herald.forget(&app);
        daemon.metrics.forget_app(&app);
        return Ended { app, memory: None, again: None };
    };
    let mut memory = memory.filter(|memory| memory.uid == live.uid).unwrap_or_else(|| {
        daemon.metrics.forget_app(&app);
        Box::new(Memory::new(&live.uid))
    });
    let began = Instant::now();
    let outcome = AssertUnwindSafe(pass::run(&daemon, live, priority, &mut memory)).catch_unwind().await;
    let destination = daemon.destinations.of(&app);
    daemon.metrics.pass_took(destination.as_ref().map_or("", |it| &it.server), began.elapsed());
    match outcome {
        Ok(again) => Ended { app, memory: Some(memory), again },
        Err(_) => {
            tracing::error!("a pass panicked, which is a bug; the app is tried again in {AFTER_PANIC:?}");
            Ended { app, memory: None, again: Some(AFTER_PANIC) }
        }
    }
}
