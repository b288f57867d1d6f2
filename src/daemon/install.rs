//! Puts in place what the daemon needs in a cluster, and starts its watches on its own namespace.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::Notify;

use super::changes::{Change, Changes};
use super::fleet::Fleet;
use super::queue::{Priority, Queue};
use super::sets::Board;
use super::settings::{ARGOCD_CM, Found, KNOWN_HOSTS_CM, PARAMETERS_CM, RBAC_CM, SIGNING_KEYS_CM, TLS_CM};
use super::tenants::{ByApp, Tenants};
use crate::cluster::{ApiError, Cluster, Observer, Selection, Watch};
use crate::config::Config;
use crate::model::application::API_VERSION;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::names::{CLUSTER_SECRETS, DAEMON_MANAGER};
use crate::model::tenancy::Namespaces;
use crate::model::{crd, set, state};

const REPOSITORY_SECRETS: &str = "argocd.argoproj.io/secret-type in (repository,repo-creds)";

/// The objects in the daemon's own namespace.
pub struct Home {
    pub apps: ByApp,
    pub projects: Arc<Watch>,
    /// In observe mode these three may be `None`, because their kinds may not be installed.
    pub states: Option<ByApp>,
    pub sets: Option<ByApp>,
    pub set_states: Option<ByApp>,
    config_maps: Arc<Watch>,
    repositories: Arc<Watch>,
    pub clusters: Arc<Watch>,
    argocd_secret: Arc<Watch>,
    /// Rung when a project, or a ConfigMap or Secret that holds settings, changes.
    pub changed: Arc<Notify>,
    pub changes: Changes,
}

/// Installs our kinds and the default project. A project that is there already is left alone.
pub async fn install(cluster: &Arc<Cluster>, namespace: &str) -> Result<(), ApiError> {
    super::kinds::install(
        cluster,
        &[crd::application(), crd::project(), state::definition(), set::definition(), set::state::definition()],
    )
    .await?;
    let writer = cluster.own_writer(DAEMON_MANAGER);
    let project = json!({
        "apiVersion": API_VERSION, "kind": "AppProject", "metadata": {"name": "default", "namespace": namespace},
        "spec": {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        },
    });
    writer
        .create_if_absent(&ResourceKey::new("argoproj.io", "AppProject", namespace, "default"), &project)
        .await
        .map(drop)
}

impl Home {
    /// Returns once everything has been listed.
    pub async fn watch(
        cluster: &Arc<Cluster>,
        config: &Config,
        fleet: Arc<Fleet>,
        board: &Arc<Board>,
        queue: Arc<Queue>,
    ) -> Result<Self, ApiError> {
        let (changed, here) = (Arc::new(Notify::new()), || Selection::namespace(&config.namespace));
        let bell = |names| Arc::new(Bell { changed: changed.clone(), names });
        let start = async |gvk: Gvk, selection: Selection, observer: Arc<dyn Observer>| {
            let watch = Watch::start(cluster, cluster.served(&gvk).await?, selection, observer);
            watch.listed().await.map(|()| watch)
        };
        let secret = || Gvk::new("v1", "Secret");
        let names = &[ARGOCD_CM, KNOWN_HOSTS_CM, TLS_CM, SIGNING_KEYS_CM, PARAMETERS_CM, RBAC_CM];
        let changes = Changes::new();
        let config_maps = start(Gvk::new("v1", "ConfigMap"), here(), bell(Some(names))).await?;
        let listed = || Found { config_maps: config_maps.all(), ..Found::default() }.application_namespaces();
        let others = Namespaces::new(&config.application_namespaces.clone().unwrap_or_else(listed));
        let others =
            others.inspect_err(|why| tracing::error!("{PARAMETERS_CM}: application.namespaces is not used: {why}"));
        let tenants = Tenants { home: config.namespace.clone(), others: others.unwrap_or_default() };
        let by_app = async |gvk: Gvk, change: fn(String) -> Change, observer: Arc<dyn Observer>| {
            ByApp::start(cluster, &gvk, tenants.clone(), changes.beside(change, observer)).await
        };
        Ok(Self {
            config_maps,
            clusters: start(secret(), here().labelled(CLUSTER_SECRETS), bell(None)).await?,
            repositories: start(secret(), here().labelled(REPOSITORY_SECRETS), bell(None)).await?,
            argocd_secret: start(secret(), here().named("argocd-secret"), bell(None)).await?,
            projects: start(Gvk::new(API_VERSION, "AppProject"), here(), bell(None)).await?,
            states: match cluster.gate.is_observing() {
                true => None,
                false => Some(by_app(state::gvk(), Change::App, Arc::new(WakeNamesake(queue))).await?),
            },
            set_states: match cluster.gate.is_observing() {
                true => None,
                false => Some(by_app(set::state::gvk(), Change::Set, board.namesakes()).await?),
            },
            sets: match cluster.kind(&set::gvk()).await? {
                None => None,
                Some(_) => Some(by_app(set::gvk(), Change::Set, board.clone()).await?),
            },
            apps: by_app(Gvk::new(API_VERSION, "Application"), Change::App, board.beside(fleet)).await?,
            changed,
            changes,
        })
    }

    pub fn settings(&self) -> Found {
        Found {
            config_maps: self.config_maps.all(),
            repositories: self.repositories.all(),
            clusters: self.clusters.all(),
            argocd_secret: self.argocd_secret.all().pop(),
        }
    }
}

pub struct Bell {
    pub changed: Arc<Notify>,
    /// `None` for objects of any name.
    pub names: Option<&'static [&'static str]>,
}

impl Observer for Bell {
    fn wants(&self, key: &ResourceKey) -> bool {
        self.names.is_none_or(|names| names.contains(&key.name.as_str()))
    }

    fn changed(&self, _: &ResourceKey, _: Option<&Arc<Live>>) {
        self.changed.notify_one();
    }
}

struct WakeNamesake(Arc<Queue>);

impl Observer for WakeNamesake {
    fn changed(&self, key: &ResourceKey, _: Option<&Arc<Live>>) {
        self.0.wake(&key.name, Priority::Work);
    }
}
