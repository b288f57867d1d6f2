//! What `/metrics` says. The `argocd_*` names and labels are Argo CD's, so that its dashboards and alerts work.

mod apps;
pub mod deliveries;
mod machines;
pub mod observed;
mod sets;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub use self::apps::AppReport;
use self::apps::Apps;
pub use self::machines::MachineCount;
use crate::cluster::Tally;
use crate::config::Mode;
use crate::git::{Request, RequestKind};
use crate::model::application::IN_CLUSTER_SERVER;
use crate::model::state::DriftClass;
use crate::render::Run;

pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// The figures that are read when a scrape comes.
#[derive(Default)]
pub struct Gauges {
    pub connected: bool,
    /// Those in use, by server, each with its version if it answers.
    pub other_clusters: Vec<(String, Option<String>)>,
    pub leader: bool,
    pub replicas: usize,
    pub driven: usize,
    pub work: usize,
    pub chores: usize,
    pub watched_kinds: usize,
    /// By server.
    pub traffic: Vec<(String, Tally)>,
    pub machines: Vec<MachineCount>,
}

pub struct Metrics {
    registry: Registry,
    apps: Arc<Apps>,
    sets: sets::Sets,
    pub observed: observed::Observed,
    pub deliveries: deliveries::Deliveries,
    machines: machines::Machines,
    namespace: String,
    passes: Histograms,
    git_requests: Family<Labels, Counter>,
    git_failures: Family<Labels, Counter>,
    git_durations: Histograms,
    commit_to_applied: Histogram,
    fetch_to_applied: Histogram,
    cache_hits: Counter,
    cache_misses: Counter,
    tool_failures: Family<Labels, Counter>,
    tool_durations: Histograms,
    connection: Family<Labels, Gauge>,
    leader: Gauge,
    replicas: Gauge,
    driven: Gauge,
    queue: Family<Labels, Gauge>,
    watched_kinds: Gauge,
    api_requests: Family<Labels, Counter>,
    api_throttled: Family<Labels, Counter>,
    api_limit: Family<Labels, Gauge>,
    cluster_version: Mutex<String>,
    gauges: Mutex<Box<dyn Fn() -> Gauges + Send>>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.to_owned())
}

impl Metrics {
    pub fn new(namespace: &str, mode: Mode) -> Arc<Self> {
        let (mut registry, apps) = (Registry::default(), Arc::new(Apps::new(namespace)));
        registry.register_collector(Box::new(apps.clone()));
        let into = &mut registry;
        let about = vec![label("version", env!("CARGO_PKG_VERSION")), ("mode", format!("{mode:?}").to_lowercase())];
        add(into, "windlass_info", "Always 1", Family::<Labels, Gauge>::default()).get_or_create(&about).set(1);
        let passes = Histograms::new_with_constructor(|| Histogram::new([0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0]));
        let passes = add(into, "argocd_app_reconcile", "Seconds that one pass over an app took", passes);
        let git_durations =
            Histograms::new_with_constructor(|| Histogram::new([0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0]));
        Arc::new(Self {
            passes,
            sets: sets::Sets::new(into),
            observed: observed::Observed::new(into, namespace),
            deliveries: deliveries::Deliveries::new(into),
            machines: machines::Machines::new(into),
            namespace: namespace.to_owned(),
            git_requests: add(into, "argocd_git_request", "Listings of refs, and fetches", Family::default()),
            git_durations: add(
                into,
                "argocd_git_request_duration_seconds",
                "Time that a git request took",
                git_durations,
            ),
            connection: add(into, "argocd_cluster_connection_status", "1 if the API server answers", Family::default()),
            git_failures: add(into, "windlass_git_failures", "Git requests that failed", Family::default()),
            commit_to_applied: add(
                into,
                "windlass_commit_to_applied_seconds",
                "Time from a commit's own date to the end of its automated sync",
                Histogram::new(exponential_buckets(1.0, 2.0, 13)),
            ),
            fetch_to_applied: add(
                into,
                "windlass_fetch_to_applied_seconds",
                "Time from the poll that found a commit to the end of its automated sync",
                Histogram::new(exponential_buckets(0.025, 2.0, 13)),
            ),
            cache_hits: add(
                into,
                "windlass_render_cache_hits",
                "New commits that needed no render",
                Counter::default(),
            ),
            cache_misses: add(into, "windlass_render_cache_misses", "Renders", Counter::default()),
            tool_failures: add(
                into,
                "windlass_tool_failures",
                "Runs of a rendering tool that failed",
                Family::default(),
            ),
            tool_durations: add(
                into,
                "windlass_tool_duration_seconds",
                "Time that a run of a tool, or a call to a plugin, took",
                Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.025, 2.0, 13))),
            ),
            queue: add(into, "windlass_queue_depth", "Apps that wait for a pass", Family::default()),
            leader: add(into, "windlass_leader", "1 while this replica holds the lease", Gauge::default()),
            replicas: add(into, "windlass_replicas", "Replicas that this one divides the apps among", Gauge::default()),
            driven: add(into, "windlass_driven_apps", "Apps that this replica drives", Gauge::default()),
            watched_kinds: add(into, "windlass_watched_kinds", "Kinds that are watched for apps", Gauge::default()),
            api_requests: add(into, "windlass_api_requests", "Requests to an API server", Family::default()),
            api_throttled: add(into, "windlass_api_throttled", "Requests that met a 429", Family::default()),
            api_limit: add(into, "windlass_api_limit", "Requests that may be under way at once", Family::default()),
            cluster_version: Mutex::default(),
            gauges: Mutex::new(Box::new(Gauges::default)),
            registry,
            apps,
        })
    }

    pub fn encode(&self) -> Result<String, std::fmt::Error> {
        // Held to the end, so that no scrape sees another's half-set gauges.
        let read = self.gauges.lock();
        let Gauges {
            connected,
            other_clusters,
            leader,
            replicas,
            driven,
            work,
            chores,
            watched_kinds,
            traffic,
            machines,
        } = read();
        self.machines.set(machines);
        self.set_traffic(traffic);
        let cluster = vec![label("server", IN_CLUSTER_SERVER), label("k8s_version", &self.cluster_version.lock())];
        self.connection.clear();
        self.connection.get_or_create(&cluster).set(connected.into());
        for (server, version) in other_clusters {
            let labels = vec![("server", server), ("k8s_version", version.clone().unwrap_or_default())];
            self.connection.get_or_create(&labels).set(version.is_some().into());
        }
        self.leader.set(leader.into());
        self.replicas.set(replicas as i64);
        self.driven.set(driven as i64);
        self.queue.get_or_create(&vec![label("queue", "work")]).set(work as i64);
        self.queue.get_or_create(&vec![label("queue", "status")]).set(chores as i64);
        self.watched_kinds.set(watched_kinds as i64);
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).map(|()| text)
    }

    fn set_traffic(&self, traffic: Vec<(String, Tally)>) {
        self.api_requests.clear();
        self.api_throttled.clear();
        self.api_limit.clear();
        for (server, Tally { requests, throttled, limit }) in traffic {
            let server = ("server", server);
            for (r#type, count) in requests {
                self.api_requests.get_or_create(&vec![server.clone(), label("request_type", r#type)]).inc_by(count);
            }
            self.api_throttled.get_or_create(&vec![server.clone()]).inc_by(throttled);
            self.api_limit.get_or_create(&vec![server]).set(limit as i64);
        }
    }

    pub fn set_gauges(&self, read: impl Fn() -> Gauges + Send + 'static) {
        *self.gauges.lock() = Box::new(read);
    }

    pub fn set_cluster_version(&self, version: String) {
        *self.cluster_version.lock() = version;
    }

    pub fn git_request(&self, request: Request) {
        let kind = match request.kind {
            RequestKind::LsRemote => "ls-remote",
            RequestKind::Fetch => "fetch",
        };
        let labels = vec![("repo", request.repo), label("request_type", kind)];
        self.git_requests.get_or_create(&labels).inc();
        self.git_failures.get_or_create(&labels).inc_by(request.failed.into());
        self.git_durations.get_or_create(&labels).observe(request.duration.as_secs_f64());
    }

    pub fn pass_took(&self, server: &str, time: Duration) {
        let labels = vec![label("namespace", &self.namespace), label("dest_server", server)];
        self.passes.get_or_create(&labels).observe(time.as_secs_f64());
    }

    pub fn render_cache(&self, hit: bool) {
        (if hit { &self.cache_hits } else { &self.cache_misses }).inc();
    }

    pub fn tool_ran(&self, run: &Run) {
        let labels = vec![label("tool", &run.tool)];
        self.tool_failures.get_or_create(&labels).inc_by(run.failed.into());
        self.tool_durations.get_or_create(&labels).observe(run.duration.as_secs_f64());
    }

    pub fn commit_applied(&self, since_commit: Duration, since_fetch: Duration) {
        self.commit_to_applied.observe(since_commit.as_secs_f64());
        self.fetch_to_applied.observe(since_fetch.as_secs_f64());
    }

    pub fn set_app(&self, report: AppReport<'_>) {
        self.apps.set(report);
    }

    pub fn sync_ended(&self, app: &str, phase: &str, dry_run: bool) {
        self.apps.count_sync(app, phase, dry_run);
    }

    pub fn drift_found(&self, app: &str, class: DriftClass) {
        self.apps.count_drift(app, class);
    }

    pub fn policy_restored(&self, app: &str) {
        self.apps.count_restoration(app);
    }

    pub fn forget_app(&self, app: &str) {
        self.apps.forget(app);
    }
}
