//! What the commands that look and act share: finding the cluster or the daemon, and asking either in one way.

mod remote;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use self::remote::{Remote, ServerArgs, segment};
use crate::cluster::{Cluster, Gate};
use crate::model::application::Application;
use crate::model::tenancy;
use crate::verbs::actions::{Action, Actor, Done};
use crate::verbs::catalog::Listing;
use crate::verbs::client::poll;
pub use crate::verbs::client::{Client, decode};
use crate::verbs::holds::{Held, Owner};
use crate::verbs::machines::{self, Report};
use crate::verbs::record::{self, Record};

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
    #[command(flatten)]
    pub server: ServerArgs,
}

/// A command's way to its apps.
pub enum Link {
    Cluster(Client),
    Server(Remote),
}

impl ClusterArgs {
    /// For a command that needs the cluster itself.
    pub async fn connect(self) -> anyhow::Result<Client> {
        // The kubeconfig may well be for another installation than the one that was meant.
        ensure!(
            self.server.url()?.is_none(),
            "this command needs a kubeconfig, and cannot go through a daemon; drop --server, or unset WINDLASS_SERVER"
        );
        let cluster = Cluster::connect(self.kubeconfig.as_deref(), self.context, Gate::Open).await?;
        let of_context = Some(cluster.default_namespace.clone()).filter(|name| name != "default");
        let namespace =
            self.namespace.filter(|name| !name.is_empty()).or(of_context).unwrap_or_else(|| "argocd".to_owned());
        Ok(Client { cluster, namespace })
    }

    pub async fn link(self) -> anyhow::Result<Link> {
        let Some(url) = self.server.url()? else { return self.connect().await.map(Link::Cluster) };
        ensure!(
            self.kubeconfig.is_none() && self.context.is_none(),
            "--kubeconfig and --context have no effect on a server; drop them, or --server and WINDLASS_SERVER"
        );
        let remote = Remote::connect(url, &self.server).await?;
        let (meant, actual) = (self.namespace.unwrap_or_default(), &remote.namespace);
        ensure!(
            meant.is_empty() || meant == *actual,
            "this daemon's namespace is {actual}, not {meant}; an app of another namespace is written NAMESPACE/NAME"
        );
        Ok(Link::Server(remote))
    }
}

impl Link {
    pub fn namespace(&self) -> &str {
        match self {
            Self::Cluster(client) => &client.namespace,
            Self::Server(remote) => &remote.namespace,
        }
    }

    /// One app, or all of them.
    pub async fn records(&self, name: Option<&str>) -> anyhow::Result<Vec<Record>> {
        match (self, name) {
            (Self::Cluster(client), _) => client.records(name).await,
            (Self::Server(remote), Some(name)) => {
                Ok(vec![remote.get(&format!("apps/{}/record", segment(name))).await?])
            }
            (Self::Server(remote), None) => {
                let mut all: Vec<Record> = remote.get("records").await?;
                // A daemon has the apps of other namespaces too, whose names need not be unique.
                all.iter_mut().for_each(|it| it.app.metadata.name = record::id(&remote.namespace, &it.app.metadata));
                Ok(all)
            }
        }
    }

    pub async fn app(&self, name: &str) -> anyhow::Result<Application> {
        match self {
            Self::Cluster(client) => decode(&client.app(name).await?),
            Self::Server(_) => Ok(self.records(Some(name)).await?.remove(0).app),
        }
    }

    pub async fn wait_for(
        &self,
        name: &str,
        patience: Duration,
        is_done: impl FnMut(&Application) -> bool,
    ) -> anyhow::Result<Option<Application>> {
        poll(async || self.app(name).await, patience, is_done).await
    }

    pub async fn act(&self, name: &str, action: Action) -> anyhow::Result<Done> {
        match self {
            Self::Cluster(client) => {
                let by = std::env::var("USER").unwrap_or_default();
                Actor { client, name, by: &by, permitted: None }.act(action).await
            }
            Self::Server(remote) => {
                let (verb, body) = action.to_request();
                remote.post(&format!("apps/{}/{verb}", segment(name)), &body).await
            }
        }
    }

    /// Those of the set and of the app of this name.
    pub async fn holds(&self, name: &str) -> anyhow::Result<Vec<Held>> {
        match self {
            Self::Cluster(client) => client.holds(name).await,
            Self::Server(remote) => {
                let (mut all, home): (Vec<Held>, _) = (remote.get("holds").await?, &remote.namespace);
                all.retain(|held| tenancy::place(home, &held.id) == tenancy::place(home, name));
                Ok(all)
            }
        }
    }

    pub async fn confirm(&self, owner: Owner, name: &str, hold: String) -> anyhow::Result<Done> {
        match (owner, self) {
            (Owner::App, _) => self.act(name, Action::Confirm { hold }).await,
            (Owner::Set, Self::Cluster(client)) => client.confirm_set(name, &hold).await,
            (Owner::Set, Self::Server(remote)) => {
                remote.post(&format!("sets/{}/confirm", segment(name)), &json!({"hold": hold})).await
            }
        }
    }

    /// `None` if the service catalog is off.
    pub async fn catalog(&self) -> anyhow::Result<Option<Vec<Listing>>> {
        match self {
            Self::Cluster(client) => Ok(client.catalog().await?),
            Self::Server(remote) => remote.get("catalog").await,
        }
    }

    pub async fn machines(&self, name: &str) -> anyhow::Result<Report> {
        match self {
            Self::Cluster(Client { cluster, .. }) => match machines::find(cluster, name).await? {
                Some(clusters) => Ok(Report::join(machines::reports(cluster, &clusters).await)),
                None => Ok(Report::default()),
            },
            Self::Server(remote) => remote.get(&format!("machines?cluster={}", segment(name))).await,
        }
    }
}
