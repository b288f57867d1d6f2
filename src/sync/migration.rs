//! Moves the objects of a CRD out of the versions that are to go. Every step may be repeated.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::WIDTH;
use crate::cluster::{ApiError, Cluster, Patch, Selection, Writer};
use crate::drift::owners::Owners;
use crate::model::condition::summary;
use crate::model::key::Gvk;
use crate::model::live::Live;
use crate::plan::crds::{Migration, storage};

/// Nothing tells when every API server stores at the new version. This is how long Kubernetes gives them for a new CRD.
pub const PROPAGATION: Duration = Duration::from_secs(5);
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(30);
/// How often a write that needs an unchanged object is tried against a busy one.
const TRIES: usize = 8;

#[derive(Debug, Clone, thiserror::Error)]
pub enum MigrationError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(
        "its objects cannot be read at {0}, so nothing was moved: {1}. \
         Mend its conversion webhook in a commit before this one"
    )]
    Unreadable(String, ApiError),
    #[error("these objects could not be written again, so the old version is kept: {}", summary(.0))]
    Objects(Vec<String>),
    #[error("someone changed its versions meanwhile")]
    Overtaken,
}

pub struct Migrator<'a> {
    pub cluster: &'a Cluster,
    pub writer: Writer<'a>,
    pub plan: &'a Migration,
}

impl Migrator<'_> {
    /// `crd` is the one that the plan was made from.
    pub async fn run(&self, mut crd: Arc<Live>) -> Result<(), MigrationError> {
        let (plan, before) = (self.plan, crd.to_value()["spec"]["versions"].take());
        if before != plan.bridge {
            if let Some(versions) = &plan.rehearsal {
                crd = self.set_versions(crd, versions).await?;
            }
            match self.rehearse(&crd).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => return self.set_versions(crd, &before).await.and(Err(error)),
            }
        }
        let crd = self.set_versions(crd, &plan.bridge).await?;
        tokio::time::sleep(PROPAGATION).await;

        let objects = self.list(&plan.target).await?;
        tracing::info!(crd = crd.key.name, to = plan.target.version, objects = objects.len(), "migrating");
        all_written(objects.into_iter().map(|live| self.rewrite(live)).collect()).await?;
        if plan.rewrites {
            self.trim(&crd).await?;
        }
        tracing::info!(crd = crd.key.name, to = plan.target.version, "migrated");
        Ok(())
    }

    /// No version is cut off for a migration that could not end. Returns whether there is anything to do.
    async fn rehearse(&self, crd: &Live) -> Result<bool, MigrationError> {
        let Some(gvk) = self.plan.served_by(&crd.to_value()) else { return Ok(true) };
        let mut objects = self.list(&gvk).await.map_err(|error| match error.is_outage() {
            true => error.into(),
            false => MigrationError::Unreadable(gvk.version.clone(), error),
        })?;
        objects.retain(|live| self.change(live).is_some());
        let try_write = async |live: &Live| match self.writer.dry_run().patch(live, Patch::Merge(json!({}))).await {
            Err(error) if error.is_outage() => Err(error),
            answer => {
                Ok(answer.err().filter(|error| !error.is_not_found()).map(|error| format!("{}: {error}", live.key)))
            }
        };
        all_written(objects.iter().map(try_write).collect()).await?;
        Ok(self.plan.rewrites || !objects.is_empty())
    }

    /// A write that changes nothing still stores the object afresh.
    fn change(&self, live: &Live) -> Option<Patch> {
        let dropped = Vec::from_iter(self.plan.dropped.iter().map(|it| live.key.at_version(it).api_version()));
        let repair = |entries| {
            Patch::IfUnchanged(vec![json!({"op": "add", "path": "/metadata/managedFields", "value": entries})])
        };
        let entries = Owners::of(&live.to_value(), true).moved(&dropped, &self.plan.target.api_version());
        entries.map(repair).or(self.plan.rewrites.then(|| Patch::Merge(json!({}))))
    }

    /// The metadata of all objects, once the version is served.
    async fn list(&self, gvk: &Gvk) -> Result<Vec<Live>, ApiError> {
        let (began, selection) = (Instant::now(), Selection::default().metadata_only());
        loop {
            let mut all = Vec::new();
            match self.cluster.scan(gvk, &selection, |live| all.push(live)).await {
                Err(ApiError::NoSuchKind(_) | ApiError::Refused { code: 404, .. })
                    if began.elapsed() < DISCOVERY_PATIENCE =>
                {
                    tokio::time::sleep(Duration::from_millis(100)).await
                }
                answer => return answer.map(|()| all),
            }
        }
    }

    async fn set_versions(&self, crd: Arc<Live>, versions: &Value) -> Result<Arc<Live>, MigrationError> {
        let before = crd.to_value()["spec"]["versions"].take();
        if before == *versions {
            return Ok(crd);
        }
        // Its status changes by itself, so the resource version would not do as the precondition.
        let test = |path: &str, value: &Value| json!({"op": "test", "path": path, "value": value});
        let change = json!({"op": "replace", "path": "/spec/versions", "value": versions});
        let operations = vec![test("/metadata/uid", &json!(crd.uid)), test("/spec/versions", &before), change];
        Ok(self.writer.patch(&crd, Patch::Operations(operations)).await?)
    }

    /// Returns why it could not be written.
    async fn rewrite(&self, mut live: Live) -> Result<Option<String>, ApiError> {
        let mut tries = 1..TRIES;
        loop {
            let Some(patch) = self.change(&live) else { return Ok(None) };
            match self.writer.patch(&live, patch).await {
                Ok(_) => return Ok(None),
                Err(error) if error.is_outage() => return Err(error),
                // It may be the version that is not found, and then the object is still there.
                Err(error) if (error.is_conflict() || error.is_not_found()) && tries.next().is_some() => {}
                Err(error) => return Ok(Some(format!("{}: {error}", live.key))),
            }
            let (mut fresh, named) =
                (None, Selection::namespace(&live.key.namespace).metadata_only().named(&live.key.name));
            self.cluster.scan(&self.plan.target, &named, |live| fresh = Some(live)).await?;
            let Some(fresh) = fresh else { return Ok(None) };
            live = fresh;
        }
    }

    /// Only if nothing can have been stored at another version since the bridge was set.
    async fn trim(&self, bridged: &Live) -> Result<(), MigrationError> {
        let crd = self.cluster.get(&bridged.key, &bridged.version).await?.ok_or(MigrationError::Overtaken)?;
        let (now, then) = (crd.to_value(), bridged.to_value());
        let is_same = crd.uid == bridged.uid && now["metadata"]["generation"] == then["metadata"]["generation"];
        if !is_same || storage(&now) != self.plan.target.version {
            return Err(MigrationError::Overtaken);
        }
        let change = json!({"op": "add", "path": "/status/storedVersions", "value": [self.plan.target.version]});
        Ok(self.writer.of_status().patch(&crd, Patch::IfUnchanged(vec![change])).await.map(drop)?)
    }
}

/// Each write gives why it could not be made.
async fn all_written(
    writes: Vec<impl Future<Output = Result<Option<String>, ApiError>>>,
) -> Result<(), MigrationError> {
    let outcomes = stream::iter(writes).buffer_unordered(WIDTH).collect::<Vec<_>>().await;
    let failures = Vec::from_iter(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten());
    if failures.is_empty() { Ok(()) } else { Err(MigrationError::Objects(failures)) }
}
