//! Installs the daemon's CRDs, and takes them to this release's form, up or down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::cluster::{ApiError, Cluster, Patch};
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::{Live, annotation};
use crate::model::names::{CRD_TRACKING_ID, DAEMON_MANAGER};
use crate::plan::crds::own::{Lead, merged};
use crate::plan::crds::{Fate, Migration, Update, kind_at, storage};
use crate::sync::migration::{MigrationError, Migrator};

const PATIENCE: Duration = Duration::from_secs(30);

/// Returns once the kinds are served.
pub async fn install(cluster: &Arc<Cluster>, definitions: &[Value]) -> Result<(), ApiError> {
    try_join_all(definitions.iter().map(|definition| install_one(cluster, definition))).await.map(drop)
}

async fn install_one(cluster: &Arc<Cluster>, ours: &Value) -> Result<(), ApiError> {
    let key = ResourceKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", ours["metadata"].text("name"));
    match cluster.get(&key, "v1").await? {
        None => {
            let made = cluster.own_writer(DAEMON_MANAGER).create(&key, ours).await?;
            made.inspect(|_| tracing::info!(crd = key.name, "installed a CRD"));
        }
        Some(live) => match update(cluster, live, ours).await {
            Err(error) if error.is_outage() || error.is_conflict() => return Err(error),
            Err(error) => {
                tracing::warn!(crd = key.name, %error, "cannot update a CRD, so it may lack this release's fields")
            }
            Ok(()) => {}
        },
    }
    let (began, gvk) = (Instant::now(), kind_at(ours, storage(ours)));
    while cluster.kind(&gvk).await?.is_none() {
        if began.elapsed() > PATIENCE {
            return Err(ApiError::NoSuchKind(gvk.to_string()));
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    Ok(())
}

/// Argo CD's are left alone, and so is one that an app has from git.
fn is_ours_to_update(live: &Value) -> bool {
    let has_versions = |entry: &&Value| entry["fieldsV1"]["f:spec"].has("f:versions");
    let is_our_work =
        live["metadata"].list("managedFields").iter().filter(has_versions).any(|it| it["manager"] == DAEMON_MANAGER);
    annotation(live, CRD_TRACKING_ID).is_none() && (is_our_work || live["spec"]["group"] == "windlass.dev")
}

async fn update(cluster: &Arc<Cluster>, live: Live, ours: &Value) -> Result<(), ApiError> {
    let (found, mut live) = (live.to_value(), Arc::new(live));
    if !is_ours_to_update(&found) {
        return Ok(());
    }
    let mut wanted = merged(&found, ours, Lead::Ours);
    if wanted != found {
        let update = Update { live: &found, wanted: &wanted };
        if let Some(why) =
            crate::sync::crds::objection(cluster, update, ResourceKey::to_string, |_| Fate::Untouched).await?
        {
            tracing::warn!(
                crd = live.key.name,
                "a CRD keeps the storage version and types of another release: {}",
                why.reason
            );
            wanted = merged(&found, ours, Lead::Live);
        }
    }
    if wanted != found {
        let change = json!({"op": "replace", "path": "/spec/versions", "value": wanted["spec"]["versions"]});
        live = cluster.own_writer(DAEMON_MANAGER).patch(&live, Patch::IfUnchanged(vec![change])).await?;
        cluster.note_redefinition(&live.key.name);
        tracing::info!(crd = live.key.name, "updated a CRD");
    }
    // Every version stays served, so no work has to wait for this.
    if let Some(plan) = Migration::to_storage(&live.to_value()).filter(|_| storage(&wanted) == storage(ours)) {
        let (cluster, name) = (cluster.clone(), live.key.name.clone());
        tokio::spawn(async move {
            let migrator = Migrator { cluster: &cluster, writer: cluster.own_writer(DAEMON_MANAGER), plan: &plan };
            let tell = |error: MigrationError| {
                tracing::warn!(crd = name, %error, "cannot migrate a CRD; the next start tries again");
            };
            migrator.run(live).await.unwrap_or_else(tell);
        });
    }
    Ok(())
}
