//! Gives the daemon's own Deployment a sidecar for each `ConfigManagementPlugin`, and says on each how it stands.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::Notify;

use super::sidecars::{self, Host};
use crate::cluster::{ApiError, Patch, Selection, Watch, Writer};
use crate::daemon::Daemon;
use crate::daemon::install::Bell;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::names::PLUGIN_MANAGER;
use crate::model::plugin::{self, ConfigManagementPlugin, PluginStatus};

#[derive(Default)]
pub struct Controller {
    watches: Option<Watches>,
    applied: Option<Applied>,
    /// That in which we installed the CRD, as leader.
    term: Option<u64>,
}

struct Applied {
    wanted: Value,
    /// The Deployment's, afterwards.
    version: String,
    refusals: Refusals,
    at: Instant,
}

/// Why the Deployment lacks a plugin's sidecar, by the plugin's name. The empty name stands for all.
type Refusals = HashMap<String, String>;

/// A refusal may be for a permission or a policy, which can change without a sign.
const RETRY: Duration = Duration::from_secs(30);

struct Watches {
    name: String,
    plugins: Arc<Watch>,
    deployment: Arc<Watch>,
}

impl Controller {
    /// Starts or ends the watches, as the settings say.
    pub async fn prepare(&mut self, daemon: &Daemon, changed: &Arc<Notify>) -> Result<(), ApiError> {
        let name = daemon.settings().config.plugins.deployment.clone().filter(|_| !daemon.cluster.gate.is_observing());
        let term = daemon.cluster.gate.term();
        if self.watches.as_ref().map(|watches| &watches.name) == name.as_ref() && (term.is_none() || term == self.term)
        {
            return Ok(());
        }
        *self = Self { term, ..Self::default() };
        let Some(name) = name else { return Ok(()) };
        if term.is_some() {
            crate::daemon::kinds::install(&daemon.cluster, &[plugin::definition()]).await?;
        } else if daemon.cluster.kind(&plugin::gvk()).await?.is_none() {
            return Ok(());
        }
        let start = async |gvk: Gvk, selection| {
            let bell = Arc::new(Bell { changed: changed.clone(), names: None });
            let watch = Watch::start(&daemon.cluster, daemon.cluster.served(&gvk).await?, selection, bell);
            watch.listed().await.map(|()| watch)
        };
        let here = || Selection::namespace(&daemon.namespace);
        let plugins = start(plugin::gvk(), here()).await?;
        self.watches = Some(Watches {
            plugins,
            deployment: start(Gvk::new("apps/v1", "Deployment"), here().named(&name)).await?,
            name,
        });
        Ok(())
    }

    pub fn declared(&self) -> Vec<ConfigManagementPlugin> {
        self.objects().into_iter().filter_map(|(_, plugin)| plugin.ok()).collect()
    }

    /// In the order of their names, each as it is or with what is wrong with it.
    fn objects(&self) -> Vec<(Arc<Live>, Result<ConfigManagementPlugin, String>)> {
        let mut all: Vec<_> =
            self.watches.iter().flat_map(|it| it.plugins.all()).filter(|live| !live.deleting).collect();
        all.sort_by(|a, b| a.key.cmp(&b.key));
        let mut names = Vec::new();
        let mut read = |live: &Live| {
            let plugin: ConfigManagementPlugin = live.decode_explained()?;
            sidecars::check(&plugin)?;
            if names.contains(&plugin.full_name()) {
                return Err(format!("another plugin is called {} too", plugin.full_name()));
            }
            names.push(plugin.full_name());
            Ok(plugin)
        };
        all.into_iter().map(|live| (live.clone(), read(&live))).collect()
    }

    /// Costs no request where nothing has changed.
    pub async fn reconcile(&mut self, daemon: &Daemon) -> Result<(), ApiError> {
        let objects = self.objects();
        let refusals = self.deploy(daemon, &objects).await?;
        let roster = daemon.roster();
        for (live, plugin) in objects {
            let registered = plugin.as_ref().is_ok_and(|plugin| roster.is_running(&plugin.full_name()));
            let message = match (plugin, refusals.get(&live.key.name).or(refusals.get(""))) {
                (Err(why), _) => format!("{why}; its sidecar is left as it is"),
                (_, Some(trouble)) => trouble.clone(),
                (Ok(plugin), None) if registered => format!("apps name it {}", plugin.full_name()),
                (Ok(plugin), None) => {
                    format!(
                        "waiting for its socket; see the container {}",
                        sidecars::container_name(&plugin.metadata.name)
                    )
                }
            };
            let status = json!(PluginStatus { registered: Some(registered), message });
            if live.to_value()["status"] != status {
                let change = Patch::Merge(json!({"status": status}));
                daemon.cluster.own_writer(PLUGIN_MANAGER).patch(&live, change).await?;
            }
        }
        Ok(())
    }

    async fn deploy(
        &mut self,
        daemon: &Daemon,
        objects: &[(Arc<Live>, Result<ConfigManagementPlugin, String>)],
    ) -> Result<Refusals, ApiError> {
        let for_all = |why| Refusals::from([(String::new(), why)]);
        let Some(Watches { name, deployment, .. }) = &self.watches else { return Ok(Refusals::new()) };
        let Some(live) = deployment.named(name) else {
            return Ok(for_all(format!("there is no Deployment {name} in this namespace; correct plugins.deployment")));
        };
        let (mut object, settings) = (live.to_value(), daemon.settings());
        let host = Host::this_process(&settings.config.plugins.socket_dir);
        let body = |is_taken: &dyn Fn(&String) -> bool| {
            let plugins = objects.iter().map(|(live, plugin)| (&live.key.name, plugin.as_ref().ok()));
            sidecars::patch(
                &object,
                &host,
                plugins.map(|(name, plugin)| (name.as_str(), plugin.filter(|_| is_taken(name)))),
            )
        };
        let wanted = match body(&|_| true) {
            Ok(body) => body,
            Err(why) => return Ok(for_all(why)),
        };
        let version = |object: &Value| format!("{} {}", object["metadata"]["uid"], object["metadata"]["generation"]);
        let stands = |it: &Applied| it.refusals.is_empty() || it.at.elapsed() < RETRY;
        match &self.applied {
            Some(it) if it.wanted == wanted && it.version == version(&object) && stands(it) => {
                return Ok(it.refusals.clone());
            }
            None if objects.is_empty() && !sidecars::has_any(&object) => return Ok(Refusals::new()),
            _ => {}
        }
        let writer = || daemon.cluster.own_writer(PLUGIN_MANAGER);
        let (mut refusals, mut outcome) = (Refusals::new(), attempt(writer(), &live.key, Ok(wanted.clone())).await?);
        if outcome.is_err() {
            // A plugin that the API server refuses must not keep the others out.
            for name in objects.iter().map(|(live, _)| &live.key.name) {
                let alone = body(&|other| other == name);
                refusals
                    .extend(attempt(writer().dry_run(), &live.key, alone).await?.err().map(|why| (name.clone(), why)));
            }
            let rest = body(&|name| !refusals.contains_key(name));
            outcome = attempt(writer(), &live.key, rest).await?;
        }
        match outcome {
            Ok(written) => object = written.to_value(),
            Err(why) => refusals.extend(for_all(why)),
        }
        self.applied =
            Some(Applied { wanted, version: version(&object), refusals: refusals.clone(), at: Instant::now() });
        Ok(refusals)
    }
}

/// The inner error is a refusal, in words for the plugin's status.
async fn attempt(
    writer: Writer<'_>,
    key: &ResourceKey,
    body: Result<Value, String>,
) -> Result<Result<Arc<Live>, String>, ApiError> {
    let Ok(body) = &body else { return Ok(Err(body.err().unwrap_or_default())) };
    match writer.apply(key, body).await {
        Err(error @ ApiError::Refused { .. }) if !error.is_outage() => {
            Ok(Err(format!("the Deployment was not changed: {error}")))
        }
        written => written.map(Ok),
    }
}
