//! Reads apps from the cluster, past any cache.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};

use super::record::Record;
use crate::cluster::{ApiError, Cluster};
use crate::model::application::{API_VERSION, Application};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::problem::closest;
use crate::model::set::{self, state::SetState};
use crate::model::state::{self, ApplicationState, Hold};
use crate::model::tenancy;
use crate::plan::backoff::grow;

pub struct Client {
    pub cluster: Arc<Cluster>,
    pub namespace: String,
}

pub fn decode(live: &Live) -> anyhow::Result<Application> {
    live.decode_explained().map_err(|why| anyhow!("cannot read {}: {why}", live.key))
}

impl Client {
    pub async fn find(&self, name: &str) -> Result<Option<Live>, ApiError> {
        match tenancy::place(&self.namespace, name) {
            (_, "") => Ok(None),
            (namespace, name) => {
                self.cluster.get(&ResourceKey::new("argoproj.io", "Application", namespace, name), "v1alpha1").await
            }
        }
    }

    /// Its error may name other apps.
    pub async fn app(&self, name: &str) -> anyhow::Result<Live> {
        if let Some(live) = self.find(name).await? {
            return Ok(live);
        }
        let ((namespace, name), all) = (tenancy::place(&self.namespace, name), self.apps().await?);
        let hint = match closest(name, all.iter().map(|live| live.key.name.as_str())) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "`windlass status` lists the apps, and -n names another namespace".to_owned(),
        };
        bail!("there is no app {name:?} in namespace {namespace}; {hint}")
    }

    pub async fn apps(&self) -> anyhow::Result<Vec<Live>> {
        match self.cluster.list(&Gvk::new(API_VERSION, "Application"), &self.namespace).await {
            Err(ApiError::NoSuchKind(_)) => bail!("this cluster has no Application kind; `windlass run` installs it"),
            answer => Ok(answer?),
        }
    }

    pub async fn state(&self, name: &str) -> anyhow::Result<Option<Live>> {
        let Gvk { group, version, kind } = state::gvk();
        let (namespace, name) = tenancy::place(&self.namespace, name);
        Ok(self.cluster.get(&ResourceKey::new(&group, &kind, namespace, name), &version).await?)
    }

    /// `None` also for someone who may not read sets.
    pub async fn set(&self, name: &str) -> anyhow::Result<Option<Live>> {
        let (namespace, name) = tenancy::place(&self.namespace, name);
        match self.cluster.get(&ResourceKey::new("argoproj.io", set::KIND, namespace, name), "v1alpha1").await {
            Err(ApiError::Refused { code: 403, .. }) => Ok(None),
            _ if name.is_empty() => Ok(None),
            answer => Ok(answer?),
        }
    }

    /// With the object that stores it.
    pub async fn set_hold(&self, name: &str) -> anyhow::Result<Option<(Live, Hold)>> {
        let Some(set) = self.set(name).await? else { return Ok(None) };
        let stored = self.cluster.get(&state::frame(&set).0, &set::state::gvk().version).await?;
        let state = SetState::of(&set.uid, stored.as_ref()).map_err(anyhow::Error::msg)?;
        Ok(stored.zip(state.status.hold))
    }

    /// One app, or all of them.
    pub async fn records(&self, name: Option<&str>) -> anyhow::Result<Vec<Record>> {
        let (apps, states) = match name {
            Some(name) => (vec![self.app(name).await?], self.state(name).await?.into_iter().collect()),
            None => match (self.apps().await?, self.cluster.list(&state::gvk(), &self.namespace).await) {
                (apps, Err(ApiError::NoSuchKind(_))) => (apps, Vec::new()),
                (apps, states) => (apps, states?),
            },
        };
        let states: HashMap<_, _> = states.iter().map(|live| (&live.key.name, live)).collect();
        let record = |live: &Live| {
            let state = ApplicationState::of(&live.uid, states.get(&live.key.name).copied());
            Ok(Record {
                observation: None,
                app: decode(live)?,
                state: state.map_err(|why| anyhow!("cannot read the state of {}: {why}", live.key))?,
            })
        };
        apps.iter().map(record).collect()
    }

    pub async fn wait_for(
        &self,
        name: &str,
        patience: Duration,
        is_done: impl FnMut(&Application) -> bool,
    ) -> anyhow::Result<Option<Application>> {
        poll(async || decode(&self.app(name).await?), patience, is_done).await
    }
}

/// The app once `is_done` says so, or `None` if that takes longer than `patience`.
pub async fn poll(
    read: impl AsyncFn() -> anyhow::Result<Application>,
    patience: Duration,
    mut is_done: impl FnMut(&Application) -> bool,
) -> anyhow::Result<Option<Application>> {
    let began = Instant::now();
    for looks in 0.. {
        let app = read().await?;
        if is_done(&app) {
            return Ok(Some(app));
        } else if began.elapsed() >= patience {
            break;
        }
        tokio::time::sleep(grow(Duration::from_millis(25), 2, looks, Duration::from_millis(500))).await;
    }
    Ok(None)
}
