//! Runs the main job: decides when each app is looked at, and publishes what was found.
//!
//! `service` starts and stops everything. Watches and git wake apps in the `queue`, and `dispatch` gives each a `pass`.

mod changes;
mod claims;
mod dependants;
mod destination;
mod destinations;
mod dispatch;
mod election;
mod feeds;
mod fleet;
mod folder;
mod front;
mod gauges;
mod herald;
mod inspections;
mod install;
mod kinds;
mod library;
pub mod observations;
mod pass;
mod peers;
mod plugins;
mod policies;
pub mod portal;
mod projects;
mod pushes;
mod queue;
mod readiness;
mod reading;
mod roles;
mod roots;
mod served;
mod service;
mod services;
mod sets;
pub mod settings;
mod tenants;
mod workloads;

use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::Semaphore;

use self::destinations::Destinations;
use self::fleet::Fleet;
use self::install::Home;
use self::queue::Queue;

pub use self::changes::Change;
pub use self::front::Front;
pub use self::pass::recorded_server;
pub use self::service::Service;
use self::settings::Settings;
use crate::cluster::Cluster;
use crate::download::Downloads;
use crate::git::Git;
use crate::metrics::Metrics;

use crate::plugin::Roster;
use crate::render::Renderer;
use crate::sync::health::Library;
use crate::task::blocking;

/// What all passes share.
struct Daemon {
    namespace: String,
    /// The one that holds the Applications.
    cluster: Arc<Cluster>,
    /// Set if several replicas may be driving apps.
    shared: Option<crate::cluster::Leases>,
    home: Home,
    destinations: Destinations,
    workloads: workloads::Workloads,
    fleet: Arc<Fleet>,
    herald: herald::Herald,
    inspections: inspections::Inspections,
    observations: observations::Observations,
    sets: Arc<sets::Board>,
    queue: Arc<Queue>,
    git: Git,
    downloads: Arc<Downloads>,
    renderer: Arc<Renderer>,
    roster: RwLock<Arc<Roster>>,
    /// With a number that changes when it does.
    library: RwLock<(u64, Arc<Library>)>,
    metrics: Arc<Metrics>,
    settings: RwLock<Arc<Settings>>,
    /// One for each core. More threads on trees would only take more memory.
    tree_work: Semaphore,
}

impl Daemon {
    fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    fn roster(&self) -> Arc<Roster> {
        self.roster.read().clone()
    }

    /// Runs work that blocks on git trees.
    async fn on_trees<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.tree_work.acquire().await;
        blocking(work).await
    }

    /// The app has gone, or is another replica's now.
    fn forget_reports(&self, app: &str) {
        self.observations.forget(app);
        self.metrics.observed.forget(app);
        self.metrics.forget_app(app);
        self.herald.forget(app);
    }

    fn forget_sources(&self, app: &str) {
        self.git.track(app, &[]);
        self.destinations.of(app).inspect(|destination| destination.served.forget(app));
    }
}
