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
use super::roles::Roles;
use crate::cluster::under;
use crate::model::live::Live;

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
    roles: Roles,
}

/// An app that is due.
struct Call {
    app: String,
    priority: Priority,
    memory: Option<Box<Memory>>,
    /// Another replica drives it, or none does.
    is_foreign: bool,
}

struct Ended {
    app: String,
    memory: Option<Box<Memory>>,
    again: Option<Duration>,
}

impl Dispatcher {
    pub fn new(daemon: Arc<Daemon>) -> Self {
        let (roles, workers) = (Roles::new(daemon.clone()), Semaphore::new(MOST_PASSES).into());
        Self { daemon, memories: HashMap::new(), passes: JoinSet::new(), workers, roles }
    }

    /// Never ends. Cancelling it leaves the passes running.
    pub async fn run(&mut self) {
        let (daemon, workers) = (self.daemon.clone(), self.workers.clone());
        loop {
            let next = async {
                daemon.cluster.gate.not_lapsed().await;
                (workers.clone().acquire_owned().await.ok(), daemon.queue.next().await)
            };
            tokio::select! {
                biased;
                Some(Ok(Ended { app, mut memory, again })) = self.passes.join_next() => {
                    let written = memory.as_mut().and_then(|memory| memory.written.take());
                    daemon.queue.finish(&app, Ending { again, written });
                    self.memories.extend(memory.map(|memory| (app, memory)));
                }
                () = self.roles.follow() => {}
                (worker, (app, priority)) = next => {
                    if daemon.cluster.gate.is_lapsed() {
                        daemon.queue.wake(&app, priority);
                        daemon.queue.finish(&app, Ending::default());
                        continue;
                    }
                    let (deal, span) = (self.roles.deal(), tracing::error_span!("pass", app));
                    let (memory, is_foreign) = (self.memories.remove(&app), !deal.share.covers(&app));
                    let call = Call { app: app.clone(), priority, memory, is_foreign };
                    self.passes.spawn(under(deal, &app, in_turn(daemon.clone(), worker, call)).instrument(span));
                }
            }
        }
    }

    /// Lets the passes that are under way finish.
    pub async fn drain(&mut self) {
        while self.passes.join_next().await.is_some() {}
    }
}

async fn in_turn(daemon: Arc<Daemon>, mut worker: Option<OwnedSemaphorePermit>, call: Call) -> Ended {
    let destination = daemon.destinations.of(&call.app);
    let Some(lanes) = destination.as_ref().and_then(|it| it.lanes.as_ref()) else {
        return Box::pin(visit(daemon, call)).await;
    };
    worker.take_if(|_| lanes.available_permits() == 0);
    let _lane = lanes.acquire().await;
    let mut pass = Box::pin(visit(daemon, call));
    if let Ok(ended) = tokio::time::timeout(SLOW, &mut pass).await {
        return ended;
    }
    drop(worker);
    pass.await
}

async fn visit(daemon: Arc<Daemon>, Call { app, priority, memory, is_foreign }: Call) -> Ended {
    if let Some(set) = app.strip_prefix(super::sets::PREFIX) {
        daemon.sets.wake(set);
        return Ended { app, memory: None, again: None };
    }
    let Some(live) = daemon.home.apps.named(&app) else {
        return see_off(&daemon, app, memory.filter(|_| !is_foreign)).await;
    };
    // What its driver remembers of an app goes stale once another replica has it.
    let memory = memory.filter(|memory| memory.uid == live.uid && (memory.is_foreign || !is_foreign));
    let mut memory = memory.unwrap_or_else(|| {
        daemon.forget_reports(&app);
        Box::new(Memory::new(&live.uid))
    });
    memory.is_foreign = is_foreign;
    if is_foreign {
        let Some(interest) = daemon.fleet.interest_in(&app) else {
            daemon.forget_sources(&app);
            daemon.claim_afresh(&live);
            return Ended { app, memory: None, again: None };
        };
        let ended = attend(&daemon, app, live, priority, memory).await;
        return Ended { again: Some(ended.again.map_or(interest, |sooner| sooner.min(interest))), ..ended };
    }
    let began = Instant::now();
    let ended = attend(&daemon, app, live, priority, memory).await;
    let destination = daemon.destinations.of(&ended.app);
    daemon.metrics.pass_took(destination.as_ref().map_or("", |it| &it.server), began.elapsed());
    ended
}

async fn attend(daemon: &Daemon, app: String, live: Arc<Live>, priority: Priority, mut memory: Box<Memory>) -> Ended {
    match AssertUnwindSafe(pass::run(daemon, live, priority, &mut memory)).catch_unwind().await {
        Ok(again) => Ended { app, memory: Some(memory), again },
        Err(_) => {
            tracing::error!("a pass panicked, which is a bug; the app is tried again in {AFTER_PANIC:?}");
            Ended { app, memory: None, again: Some(AFTER_PANIC) }
        }
    }
}

/// For an Application that has gone.
async fn see_off(daemon: &Daemon, app: String, memory: Option<Box<Memory>>) -> Ended {
    if app != super::library::TRACKER {
        daemon.forget_sources(&app);
    }
    daemon.inspections.answer(&app, || Err("the app has been deleted".into()));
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
    daemon.forget_reports(&app);
    Ended { app, memory: None, again: None }
}
