//! The routes that look at one app.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use super::failure::Failure;
use super::visit::Visit;
use crate::cluster::LogQuery;
use crate::daemon::portal::ReadError;
use crate::daemon::portal::children::takes_a_search;
use crate::model::key::ResourceKey;
use crate::server::access::Need;
use crate::verbs::Invalid;
use crate::verbs::progress::Progress;
use crate::verbs::summary::Summary;

/// People share the API servers with the syncs, and must not crowd those out.
static READS: Semaphore = Semaphore::const_new(32);
const READ_PATIENCE: Duration = Duration::from_secs(45);

pub type Answer = Result<Response, Failure>;

pub fn reply(value: impl Serialize) -> Answer {
    Ok(Json(value).into_response())
}

/// For work that asks a cluster.
async fn bounded<T>(read: impl Future<Output = Result<T, ReadError>>) -> Result<T, Failure> {
    in_time(in_turn(read)).await
}

async fn in_turn<T>(read: impl Future<Output = T>) -> T {
    let _turn = READS.acquire().await;
    read.await
}

pub async fn in_time<T>(read: impl Future<Output = Result<T, ReadError>>) -> Result<T, Failure> {
    let late =
        |_| Failure::new(StatusCode::GATEWAY_TIMEOUT, format!("the cluster gave no answer within {READ_PATIENCE:?}"));
    Ok(tokio::time::timeout(READ_PATIENCE, read).await.map_err(late)??)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Which {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Which {
    fn key(&self) -> Result<ResourceKey, Invalid> {
        match self.kind.is_empty() || self.name.is_empty() {
            true => Err(Invalid::new("name an object, as in ?group=apps&kind=Deployment&namespace=shop&name=web")),
            false => Ok(ResourceKey::new(&self.group, &self.kind, &self.namespace, &self.name)),
        }
    }
}

pub async fn details(visit: Visit, Path(id): Path<String>) -> Answer {
    let (identity, record) = visit.app(&id).await?;
    let (sync, update) = (visit.can_act(Need::Sync, &identity).await, visit.can_act(Need::Update, &identity).await);
    let logs = visit.may(Need::Logs, &identity).await;
    let (state, rollback) = (record.redacted_state(), sync && (update || record.app.spec.automated().is_none()));
    reply(json!({
        "summary": Summary::of(visit.portal.namespace(), &record),
        "application": record.redacted()["application"],
        "pause": record.pause(),
        "hold": record.hold(),
        "heldChanges": Vec::from_iter(state.unconfirmed_changes()),
        "effects": state.status.effects,
        "differences": state.status.differences,
        "drift": state.status.drift,
        "tools": record.tools(),
        "can": {"sync": sync, "update": update, "rollback": rollback, "logs": logs},
        "observation": record.observation,
    }))
}

pub async fn record(visit: Visit, Path(id): Path<String>) -> Answer {
    let (identity, known) = visit.app(&id).await?;
    reply(visit.portal.current(&identity.id, known).await?.redacted())
}

pub async fn progress(visit: Visit, Path(id): Path<String>) -> Answer {
    let (_, record) = visit.app(&id).await?;
    reply(Progress::of(&record.app.status))
}

pub async fn diff(visit: Visit, Path(id): Path<String>) -> Answer {
    let (_, record) = visit.app(&id).await?;
    reply(bounded(visit.portal.diff(record)).await?)
}

pub async fn children(visit: Visit, Path(id): Path<String>, Query(which): Query<Which>) -> Answer {
    let ((identity, record), key) = (visit.app(&id).await?, which.key()?);
    let read = async { visit.portal.tree(&record.app).await?.children(&key).await };
    if !takes_a_search(&key) {
        return reply(bounded(read).await?);
    }
    let search = (record.app.metadata.uid.clone(), identity.project, key.clone());
    reply(in_time(visit.shared.searches.get(search, in_turn(read))).await?)
}

pub async fn object(visit: Visit, Path(id): Path<String>, Query(which): Query<Which>) -> Answer {
    let ((_, record), key) = (visit.app(&id).await?, which.key()?);
    reply(bounded(async { visit.portal.tree(&record.app).await?.object(&key).await }).await?)
}

pub async fn events(visit: Visit, Path(id): Path<String>, Query(which): Query<Which>) -> Answer {
    let (identity, record) = visit.app(&id).await?;
    if which.kind.is_empty() && which.name.is_empty() {
        return reply(bounded(visit.portal.events(&identity.id)).await?);
    }
    let key = which.key()?;
    reply(bounded(async { visit.portal.tree(&record.app).await?.events(&key).await }).await?)
}

pub async fn logs(
    visit: Visit,
    Path(id): Path<String>,
    Query(which): Query<Which>,
    Query(query): Query<LogQuery>,
) -> Answer {
    let ((identity, record), key) = (visit.app(&id).await?, which.key()?);
    visit.require(Need::Logs, &identity).await?;
    if !key.is("", "Pod") {
        return Err(Invalid::new("only a Pod has logs; the children route leads to them").into());
    }
    Ok(bounded(async { visit.portal.tree(&record.app).await?.log(&key, &query).await }).await?.into_response())
}
