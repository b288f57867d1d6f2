//! Starts the daemon's parts in order, and stops them.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context;
use parking_lot::RwLock;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::dispatch::Dispatcher;
use super::election::Signals;
use super::feeds::{follow_git, follow_settings};
use super::fleet::Fleet;
use super::folder::Folder;
use super::install::{Home, install};
use super::plugins::Plugins;
use super::portal::Portal;
use super::pushes::Pushes;
use super::queue::Queue;
use super::sets::Board;
use super::settings::{Found, Settings};
use super::{Daemon, Front, gauges};
use crate::cluster::{ApiError, Cluster, Election, Gate, Leases};
use crate::config::{Config, Mode, Replicas};
use crate::download::Downloads;
use crate::git::{self, Git};
use crate::metrics::Metrics;
use crate::plan::backoff::grow;
use crate::render::{self, Renderer};
use crate::task::Task;

/// How long a stop waits for syncs that are under way. Whatever is cut short, the next start takes up.
const DRAIN: Duration = Duration::from_secs(5);
const LAST_DELIVERIES: Duration = Duration::from_secs(2);
const RELEASE: Duration = Duration::from_secs(2);
const DOWNLOAD_BYTES: u64 = 1 << 30;
const START_PATIENCE: Duration = Duration::from_secs(120);

/// A daemon that has its cache folder, and has yet to send a request.
pub struct Service {
    parts: Parts,
    folder: Folder,
    events: UnboundedReceiver<git::Event>,
}

/// What exists before the cluster has answered.
struct Parts {
    front: Arc<Front>,
    cluster: Arc<Cluster>,
    /// `None` in observe mode.
    leases: Option<Leases>,
    git: Git,
    downloads: Arc<Downloads>,
    renderer: Arc<Renderer>,
    queue: Arc<Queue>,
    sets: Arc<Board>,
}

struct Started {
    daemon: Arc<Daemon>,
    plugins: Plugins,
    /// That in which it has installed what a leader does.
    term: Option<u64>,
}

impl Service {
    pub async fn new(config: watch::Receiver<Arc<Config>>, kubeconfig: Option<&Path>) -> anyhow::Result<Self> {
        let first = config.borrow().clone();
        let gate = if first.mode == Mode::Observe { Gate::Observing } else { Gate::leased() };
        let cluster = Cluster::connect(kubeconfig, None, gate).await?;
        let (folder, metrics) = (Folder::lock(&first.cache_dir)?, Metrics::new(&first.namespace, first.mode));
        let leases = (first.mode == Mode::Sync).then(|| Leases::new(cluster.clone(), &first.namespace, &folder.id));

        let ((sender, events), counter) = (unbounded_channel(), metrics.clone());
        let observe = Arc::new(move |request| counter.git_request(request));
        let git = Git::new(first.cache_dir.clone(), first.git.clone(), sender, observe);
        let downloads = Arc::new(Downloads::new(first.cache_dir.join("downloads"), first.git.clone(), DOWNLOAD_BYTES));
        let counter = metrics.clone();
        let observe = Arc::new(move |run| counter.tool_ran(&run));
        let renderer = Arc::new(Renderer::with_cache(&first.cache_dir, git.clone(), observe));

        let (portal, secrets, ready, awaited, queue, sets): (_, _, _, _, _, Arc<Board>) = Default::default();
        let pushes = Arc::new(Pushes::new(git.clone(), sets.clone(), cluster.gate.clone()));
        let front = Arc::new(Front { metrics, config, portal, secrets, pushes, ready, awaited });
        front.set_secrets(Settings::new(first.clone(), &Found::default(), None).webhook);
        front.set_awaited(&Vec::from_iter(first.ready_after.iter().map(|app| format!("app {app}"))));
        let parts = Parts { front, cluster, leases, git, downloads, renderer, queue, sets };
        parts.report_gauges(None);
        Ok(Self { parts, folder, events })
    }

    pub fn front(&self) -> Arc<Front> {
        self.parts.front.clone()
    }

    /// Runs until `stop` resolves. An error means that one of the daemon's own loops died.
    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { parts, folder: _locked, events } = self;
        let (front, signals, mut loops) = (&parts.front, Signals::default(), JoinSet::new());
        loops.spawn(super::readiness::follow(parts.cluster.clone(), front.config.clone(), front.clone()));
        if let Some(missing) = render::missing_confinement() {
            tracing::warn!("{missing}");
        }
        let mut election = parts.leases.as_ref().map(|leases| Election::new(leases, front.config.borrow().replicas));
        let _listening = parts.leases.as_ref().map(|leases| {
            let pushes = front.pushes.clone();
            // Apart from the loops, because webhooks still come while a stop waits for syncs.
            let passing_on = Task::spawn(pushes.clone().pass_on(leases.clone()), || ());
            (passing_on, leases.listen(move |urls| pushes.act_on(&git::Push { urls }), signals.stirred.clone()))
        });

        let work = async {
            let mut stop = std::pin::pin!(stop);
            let Started { daemon, plugins, term } = tokio::select! {
                started = parts.start(&signals) => started,
                () = &mut stop => return Ok(()),
            };
            let mut librarian = super::library::Librarian::default();
            librarian.look(&daemon).await;
            loops.spawn(librarian.follow(daemon.clone()));
            loops.spawn(follow_git(daemon.clone(), front.pushes.clone(), events));
            loops.spawn(plugins.follow(daemon.clone()));
            loops.spawn(super::herald::follow(daemon.clone()));
            loops.spawn(super::sets::follow(daemon.clone()));
            loops.spawn(super::election::follow_terms(daemon.clone(), term));
            loops.spawn(super::workloads::follow(daemon.clone()));
            loops.spawn(super::services::follow(daemon.clone(), front.config.clone()));
            loops.spawn(follow_settings(daemon.clone(), front.config.clone(), front.clone()));
            front.portal.get_or_init(|| Portal(daemon.clone()));
            front.set_ready();
            signals.started.notify_one();
            tracing::info!(apps = daemon.home.apps.all().len(), "ready");

            let mut dispatcher = Dispatcher::new(daemon.clone());
            tokio::select! {
                () = dispatcher.run() => {}
                Some(ended) = loops.join_next() => ended.context("one of the daemon's loops died")?,
                () = stop => tracing::info!("stopping"),
            }
            loops.abort_all();
            let _ = timeout(DRAIN, dispatcher.drain()).await;
            let _ = timeout(LAST_DELIVERIES, super::herald::finish(&daemon)).await;
            Ok(())
        };
        let outcome = match &mut election {
            None => work.await,
            Some(election) => tokio::select! {
                outcome = work => outcome,
                () = super::election::keep(election, &signals) => Ok(()),
            },
        };
        if let Some(election) = election
            && !matches!(timeout(RELEASE, election.leave()).await, Ok(Ok(())))
        {
            tracing::warn!("could not release the lease; it expires by itself");
        }
        tracing::info!("stopped");
        outcome
    }
}

impl Parts {
    /// Waits for the cluster for as long as it takes. A standby starts too, to serve the page and to take over quickly.
    async fn start(&self, signals: &Signals) -> Started {
        let (gate, mut failures) = (&self.cluster.gate, 0);
        if self.leases.is_some() {
            signals.decided.notified().await;
        }
        loop {
            let term = gate.term();
            match timeout(START_PATIENCE, self.try_start(term)).await {
                Ok(Ok(started)) => return started,
                Ok(Err(error @ (ApiError::NoSuchKind(_) | ApiError::NoLease))) if term.is_none() => {
                    // The leader may be of a release that lacks it, and a rolling update would wait for ever for us.
                    self.front.set_ready();
                    (failures == 0).then(|| tracing::info!(%error, "waiting for the leader to install the CRDs"));
                }
                Ok(Err(error)) => tracing::error!(%error, "cannot start yet; trying again"),
                Err(_) => {
                    tracing::error!("the cluster has not listed our namespace within {START_PATIENCE:?}; trying again")
                }
            }
            let pause = grow(Duration::from_millis(250), 2, failures, Duration::from_secs(15));
            let _ = timeout(pause, gate.next_term(term)).await;
            failures += 1;
        }
    }

    async fn try_start(&self, term: Option<u64>) -> Result<Started, ApiError> {
        let Self { front, cluster, git, queue, sets, .. } = self;
        let (config, metrics) = (front.config.borrow().clone(), &front.metrics);
        let installs = term.is_some() && !cluster.gate.is_observing();
        metrics.set_cluster_version(cluster.version().await?);
        if installs {
            install(cluster, &config.namespace).await?;
            if config.services.is_some() {
                // Before any app, whose first sync would otherwise fail for want of these kinds.
                super::kinds::install(cluster, &crate::model::services::definitions()).await?;
            }
        }
        let fleet = Arc::new(Fleet::new(queue.clone(), &config.namespace));
        sets.clear();
        let home = Home::watch(cluster, &config, fleet.clone(), sets, queue.clone()).await?;
        let settings = Settings::new(config.clone(), &home.settings(), None);
        git.configure(settings.git.clone());
        self.downloads.configure(settings.git.clone());
        front.set_secrets(settings.webhook.clone());
        let daemon = Arc::new(Daemon {
            namespace: config.namespace.clone(),
            cluster: cluster.clone(),
            shared: self.leases.clone().filter(|_| config.replicas == Replicas::Active),
            destinations: Default::default(),
            workloads: Default::default(),
            herald: Default::default(),
            inspections: Default::default(),
            observations: Default::default(),
            queue: queue.clone(),
            git: git.clone(),
            downloads: self.downloads.clone(),
            roster: RwLock::default(),
            library: RwLock::default(),
            renderer: self.renderer.clone(),
            metrics: metrics.clone(),
            settings: RwLock::new(Arc::new(settings)),
            tree_work: Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from)),
            sets: sets.clone(),
            home,
            fleet,
        });
        daemon.adopt_clusters(&daemon.settings().clusters);
        let plugins = Plugins::start(&daemon).await?;
        if installs {
            super::policies::sweep(&daemon).await;
        }
        self.report_gauges(Some(&daemon));
        Ok(Started { daemon, plugins, term })
    }

    fn report_gauges(&self, daemon: Option<&Arc<Daemon>>) {
        let (cluster, queue, daemon) = (self.cluster.clone(), self.queue.clone(), daemon.map(Arc::downgrade));
        self.front.metrics.set_gauges(move || gauges::read(&cluster, &queue, daemon.as_ref().and_then(Weak::upgrade)));
    }
}
