//! Removes the admission policies of apps that have gone or opted out. One left behind would lock their objects.

use super::Daemon;
use crate::cluster::{ApiError, Cluster, Propagation};
use crate::model::live::annotation;
use crate::model::names::{DAEMON_MANAGER, PROTECTOR, PROTECTS};
use crate::plan::protection;

pub async fn remove(cluster: &Cluster, home: &str, app: &str) -> Result<(), ApiError> {
    for key in protection::keys(home, app).iter().rev() {
        if let Some(live) = cluster.get(key, "v1").await? {
            cluster.own_writer(DAEMON_MANAGER).delete(&live, Propagation::Background).await?;
        }
    }
    Ok(())
}

pub async fn remove_or_warn(cluster: &Cluster, home: &str, app: &str) {
    if let Err(error) = remove(cluster, home, app).await {
        let [policy, _] = protection::keys(home, app);
        tracing::warn!(app, %error, "cannot remove {policy} and its binding; delete them with kubectl");
    }
}

/// For the apps that went while no daemon ran. A login that may not list policies has made none.
pub async fn sweep(daemon: &Daemon) {
    let (cluster, home) = (&daemon.cluster, &daemon.namespace);
    let all = cluster.list_labelled(&protection::gvk(protection::KINDS[0]), "", &format!("{PROTECTOR}={home}")).await;
    for policy in all.unwrap_or_default().iter().map(|live| live.to_value()) {
        if let Some(app) = annotation(&policy, PROTECTS).filter(|app| daemon.home.apps.named(app).is_none()) {
            remove_or_warn(cluster, home, app).await;
        }
    }
}
