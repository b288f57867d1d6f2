//! Keeps `/readyz` waiting for the apps in `readiness.apps`. It reads their status, so a standby says the same.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Front;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::model::application::Application;
use crate::model::key::ResourceKey;
use crate::model::tenancy;

const INTERVAL: Duration = Duration::from_millis(500);

/// Never ends. It is a gate for start-up: an app that falls ill later must not take the daemon's webhooks away.
pub async fn follow(cluster: Arc<Cluster>, mut config: watch::Receiver<Arc<Config>>, front: Arc<Front>) {
    let mut passed = Vec::new();
    loop {
        let (current, mut awaited) = (config.borrow_and_update().clone(), Vec::new());
        for app in &current.ready_after {
            if !passed.contains(app) {
                awaited.extend(
                    obstacle(&cluster, &current.namespace, app).await.map(|how| format!("app {app}, which {how}")),
                );
            }
        }
        front.set_awaited(&awaited);
        if !awaited.is_empty() {
            tokio::time::sleep(INTERVAL).await;
            continue;
        }
        passed.clone_from(&current.ready_after);
        if config.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

async fn obstacle(cluster: &Cluster, home: &str, id: &str) -> Option<String> {
    let (namespace, name) = tenancy::place(home, id);
    let found = cluster.get(&ResourceKey::new("argoproj.io", "Application", namespace, name), "v1alpha1").await;
    let app = match found.map(|live| live.map(|live| live.decode::<Application>())) {
        Ok(Some(Ok(app))) => app,
        Ok(None) => return Some("does not exist".into()),
        Ok(Some(Err(_))) | Err(_) => return Some("cannot be read".into()),
    };
    let is_syncing = app.status.operation_state.as_ref().is_some_and(|state| state.phase == "Running");
    match (app.status.sync.status.as_str(), app.status.health.status.as_str()) {
        _ if !app.is_compared() => Some("has not been compared yet".into()),
        _ if is_syncing => Some("is syncing".into()),
        ("Synced", "Healthy") => None,
        (sync, health) => Some(format!("is {sync} and {health}")),
    }
}
