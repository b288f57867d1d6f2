//! Follows the Clusters of Cluster API in the daemon's own cluster.
//!
//! `register` makes each a destination, and `nodes` sets its Machines beside its Nodes. Until a kubeconfig Secret
//! appears, the watch for one is all that runs.

mod nodes;
mod register;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

pub use self::nodes::Census;
use super::Daemon;
use crate::cluster::{ApiError, Observer, Selection, Watch, leading};
use crate::config::clusters::Login;
use crate::model::cluster_api::{self, CLUSTER_LABEL, KUBECONFIG_SUFFIX};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::plan::backoff::grow;

/// Between two rounds, so that a burst of events costs one.
const GAP: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Workloads {
    pub census: Census,
    changed: Arc<Notify>,
}

struct Bell(Arc<Notify>);

impl Observer for Bell {
    /// The same label is on the keys of each cluster's CA.
    fn wants(&self, key: &ResourceKey) -> bool {
        !key.is_secret() || key.name.ends_with(KUBECONFIG_SUFFIX)
    }

    fn changed(&self, _: &ResourceKey, _: Option<&Arc<Live>>) {
        self.0.notify_one();
    }

    fn kind_changed(&self, _: &Gvk) {
        self.0.notify_one();
    }
}

/// A Cluster, with its login if it has a kubeconfig yet.
struct Member {
    cluster: Arc<Live>,
    login: Option<Result<Login, String>>,
}

impl Workloads {
    pub fn rouse(&self) {
        self.changed.notify_one();
    }
}

#[derive(Default)]
struct Follower {
    secrets: Option<Arc<Watch>>,
    clusters: Option<Arc<Watch>>,
    registrar: register::Registrar,
}

/// Never ends.
pub async fn follow(daemon: Arc<Daemon>) {
    let (mut follower, mut failures) = (Follower::default(), 0);
    loop {
        if daemon.cluster.gate.term().is_none() {
            // Only the leader reports on Machines.
            follower = Follower::default();
            daemon.workloads.census.clear();
        }
        let term = daemon.cluster.gate.next_term(None).await;
        match leading(Some(term), follower.round(&daemon)).await {
            Ok(()) => failures = 0,
            Err(error) => {
                (failures == 0)
                    .then(|| tracing::warn!(%error, "cannot follow the Clusters of Cluster API; trying again"));
                failures += 1;
            }
        }
        tokio::time::sleep(GAP).await;
        tokio::select! {
            () = daemon.workloads.changed.notified() => {}
            () = daemon.cluster.gate.end_of_term(term) => {}
            () = tokio::time::sleep(grow(GAP, 2, failures, Duration::from_secs(300))), if failures > 0 => {}
        }
    }
}

impl Follower {
    async fn round(&mut self, daemon: &Daemon) -> Result<(), ApiError> {
        let (settings, home) = (daemon.settings(), &daemon.cluster);
        let (namespaces, bell) =
            (&settings.config.clusters.cluster_api_namespaces, Arc::new(Bell(daemon.workloads.changed.clone())));
        if namespaces.is_empty() {
            (self.secrets, self.clusters) = (None, None);
            daemon.workloads.census.clear();
            return self.registrar.round(daemon, &BTreeMap::new()).await;
        }
        let secrets = match &self.secrets {
            Some(watch) => watch,
            None => {
                let kind = home.served(&Gvk::new("v1", "Secret")).await?;
                self.secrets.insert(Watch::start(
                    home,
                    kind,
                    Selection::default().labelled(CLUSTER_LABEL),
                    bell.clone(),
                ))
            }
        };
        if secrets.all().is_empty() && self.clusters.is_none() && register::made(daemon).is_empty() {
            return Ok(());
        }
        self.clusters.take_if(|watch| watch.is_gone());
        let clusters = match &self.clusters {
            Some(watch) => watch,
            None => {
                let gvk = cluster_api::gvk("Cluster");
                let kind =
                    home.kind_at_any_version(&gvk).await?.ok_or_else(|| ApiError::NoSuchKind(gvk.to_string()))?;
                self.clusters.insert(Watch::start(home, kind, Selection::default(), bell))
            }
        };
        // A list that has not ended, or has failed, does not say that a Cluster is gone.
        if !secrets.is_ready() || !clusters.is_ready() {
            return Ok(());
        }
        let member = |cluster: Arc<Live>| {
            let secret = secrets.at(&cluster.key.namespace, &format!("{}{KUBECONFIG_SUFFIX}", cluster.key.name));
            (cluster.key.clone(), Member { login: secret.map(|it| Login::of(&it.to_value())), cluster })
        };
        let members = clusters.all().into_iter().filter(|it| namespaces.has(&it.key.namespace)).map(member).collect();
        let registered = self.registrar.round(daemon, &members).await;
        daemon.workloads.census.follow(home, &members).await.and(registered)
    }
}
