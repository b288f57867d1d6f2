//! What the commands that look and act share: finding the cluster, and reading apps from it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};

use crate::cluster::{ApiError, Cluster, Gate, Patch};
use crate::model::application::{API_VERSION, Application};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::names::CLI_MANAGER;
use crate::model::problem::closest;
use crate::model::set::{self, state::SetState};
use crate::model::state::{self, ApplicationState, Hold};
use crate::model::tenancy;
use crate::plan::backoff::grow;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The daemon's namespace [default: the context's, unless that is `default`; else argocd]
    #[arg(short, long, env = "WINDLASS_NAMESPACE")]
    pub namespace: Option<String>,
    /// [default: as kubectl finds it]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A context of the kubeconfig
    #[arg(long)]
    pub context: Option<String>,
}

pub struct Client {
    pub cluster: Arc<Cluster>,
    pub namespace: String,
}

/// An Application with what the daemon keeps about it.
pub struct Record {
    pub app: Application,
    pub state: ApplicationState,
}

impl ClusterArgs {
    pub async fn connect(self) -> anyhow::Result<Client> {
        let cluster = Cluster::connect(self.kubeconfig.as_deref(), self.context, Gate::Open).await?;
        let of_context = Some(cluster.default_namespace.clone()).filter(|name| name != "default");
        let namespace =
            self.namespace.filter(|name| !name.is_empty()).or(of_context).unwrap_or_else(|| "argocd".to_owned());
        Ok(Client { cluster, namespace })
    }
}

pub fn decode(live: &Live) -> anyhow::Result<Application> {
    live.decode_explained().map_err(|why| anyhow!("cannot read {}: {why}", live.key))
}

impl Client {
    pub async fn app(&self, name: &str) -> anyhow::Result<Live> {
        let (namespace, name) = tenancy::place(&self.namespace, name);
        let key = ResourceKey::new("argoproj.io", "Application", namespace, name);
        if !name.is_empty()
            && let Some(live) = self.cluster.get(&key, "v1alpha1").await?
        {
            return Ok(live);
        }
        let all = self.apps().await?;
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
                app: decode(live)?,
                state: state.map_err(|why| anyhow!("cannot read the state of {}: {why}", live.key))?,
            })
        };
        apps.iter().map(record).collect()
    }

    /// Applies the JSON Patch operation that `decide` makes of the app, to the app as `decide` saw it.
    pub async fn change(
        &self,
        name: &str,
        mut decide: impl FnMut(Application) -> anyhow::Result<serde_json::Value>,
    ) -> anyhow::Result<()> {
        let mut conflicts = 0..10;
        loop {
            let live = self.app(name).await?;
            anyhow::ensure!(!live.deleting, "{name} is being deleted");
            let change = Patch::IfUnchanged(vec![decide(decode(&live)?)?]);
            match self.cluster.own_writer(CLI_MANAGER).patch(&live, change).await {
                Err(error) if error.is_conflict() && conflicts.next().is_some() => {}
                answer => return Ok(answer.map(drop)?),
            }
        }
    }

    /// The app once `is_done` says so, or `None` if that takes longer than `patience`.
    pub async fn wait_for(
        &self,
        name: &str,
        patience: Duration,
        mut is_done: impl FnMut(&Application) -> bool,
    ) -> anyhow::Result<Option<Application>> {
        let began = Instant::now();
        for looks in 0.. {
            let app = decode(&self.app(name).await?)?;
            if is_done(&app) {
                return Ok(Some(app));
            } else if began.elapsed() >= patience {
                break;
            }
            tokio::time::sleep(grow(Duration::from_millis(25), 2, looks, Duration::from_millis(500))).await;
        }
        Ok(None)
    }
}
