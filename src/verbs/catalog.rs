//! The service catalog as people see it, and the request for a relist.

use std::time::{Duration, Instant};

use anyhow::bail;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::Client;
use crate::cluster::{ApiError, Patch};
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::names::RELIST;
use crate::model::services::{self, BROKER, Broker};
use crate::plan::backoff::grow;
use crate::services::catalog::schemas::{self, Schemas};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub broker: String,
    pub ready: bool,
    pub message: String,
    pub listed_at: Option<Time>,
    pub services: Vec<Service>,
}

/// What services and plans share.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub name: String,
    pub former_names: Vec<String>,
    pub description: String,
    pub removed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Service {
    #[serde(flatten)]
    pub entry: Entry,
    pub plans: Vec<Plan>,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    #[serde(flatten)]
    pub entry: Entry,
    pub free: bool,
    pub bindable: bool,
    pub changeable: bool,
    pub schemas: Schemas,
}

impl Entry {
    pub fn is_named(&self, word: &str) -> bool {
        [&self.id, &self.name].into_iter().chain(&self.former_names).any(|it| it == word)
    }
}

impl Listing {
    fn of(live: &Live) -> Result<Self, ApiError> {
        let Broker { status, .. } = live.decode()?;
        let (ready, message) =
            (status.is_ready(), status.ready().map_or("no daemon has seen it yet", |it| &it.message).to_owned());
        let schemas = schemas::unpack(&status.schemas);
        let plan =
            |services::Plan { id, name, former_names, description, removed, free, bindable, changeable, .. }| Plan {
                schemas: schemas.get(&id).cloned().unwrap_or_default(),
                entry: Entry { id, name, former_names, description, removed },
                free,
                bindable,
                changeable,
            };
        let service = |services::Service { id, name, former_names, description, removed, plans, .. }| Service {
            entry: Entry { id, name, former_names, description, removed },
            plans: plans.into_iter().map(plan).collect(),
        };
        let services = status.services.into_iter().map(service).collect();
        Ok(Self { broker: live.key.name.clone(), ready, message, listed_at: status.listed_at, services })
    }
}

impl Client {
    /// `None` if the kind is not installed.
    async fn brokers(&self) -> Result<Option<Vec<Live>>, ApiError> {
        match self.cluster.list(&services::gvk(BROKER), &self.namespace).await {
            Err(ApiError::NoSuchKind(_)) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    /// `None` if the catalog has never been on.
    pub async fn catalog(&self) -> Result<Option<Vec<Listing>>, ApiError> {
        self.brokers().await?.map(|all| all.iter().map(Listing::of).collect()).transpose()
    }

    /// Returns once the daemon has tried, whatever came of it.
    pub async fn relist(&self, is_meant: impl Fn(&str) -> bool, patience: Duration) -> anyhow::Result<()> {
        let (began, request) = (Instant::now(), jiff::Timestamp::now().to_string());
        let is_due = |live: &Live| is_meant(&live.key.name) && !live.deleting;
        for live in self.brokers().await?.iter().flatten().filter(|live| is_due(live)) {
            let change = Patch::Merge(json!({"metadata": {"annotations": {RELIST: request}}}));
            self.cluster.writer_for_person().patch(live, change).await?;
        }
        for looks in 0.. {
            // Someone may have asked again since, and that list is as good.
            let is_behind = |live: &Live| {
                let is_answered =
                    |it: Broker| it.metadata.annotations.get(RELIST).is_none_or(|asked| *asked == it.status.relisted);
                is_due(live) && !live.decode().is_ok_and(is_answered)
            };
            let Some(late) = self.brokers().await?.into_iter().flatten().find(is_behind) else { break };
            if began.elapsed() >= patience {
                bail!(
                    "broker {} was not listed within {patience:?}; is the daemon running, with services.enabled?",
                    late.key.name
                );
            }
            tokio::time::sleep(grow(Duration::from_millis(25), 2, looks, Duration::from_millis(500))).await;
        }
        Ok(())
    }
}
