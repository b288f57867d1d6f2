//! Keeps the roster of plugins, and tells the apps, the log and the cluster when it changes.

mod controller;
mod sidecars;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::RecommendedWatcher;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use self::controller::Controller;
use super::Daemon;
use crate::cluster::ApiError;
use crate::model::application::Application;
use crate::model::key::ResourceKey;
use crate::model::names::{DAEMON_MANAGER, PLUGIN_LIST};
use crate::model::remembered::Remembered;
use crate::plugin::{self, Listing, Roster};

/// A server that is killed causes no file event, and a folder that does not exist yet cannot be watched.
const INTERVAL: Duration = Duration::from_secs(2);
/// A socket appears just before its server listens.
const SETTLE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Plugins {
    bell: Arc<Notify>,
    watcher: Option<(PathBuf, RecommendedWatcher)>,
    controller: Controller,
    published: Option<Vec<Listing>>,
    /// The last trouble that was logged.
    told: String,
}

impl Plugins {
    /// Comes before any pass, so that no app is rendered without a plugin that is there.
    pub async fn start(daemon: &Daemon) -> Result<Self, ApiError> {
        let apps = daemon.home.apps.all().into_iter().filter_map(|live| live.decode::<Application>().ok());
        let names = apps.filter_map(|app| Remembered::of(&app.metadata)).flat_map(|remembered| remembered.0);
        *daemon.roster.write() = Arc::new(Roster::awaiting(names));
        let mut plugins = Self::default();
        match plugins.controller.prepare(daemon, &plugins.bell).await {
            // A missing permission must not stop the apps. `follow` tries again.
            Err(error) if !error.is_outage() => plugins.tell(Some(error.to_string())),
            prepared => prepared?,
        }
        plugins.look(daemon).await;
        Ok(plugins)
    }

    /// Never ends.
    pub async fn follow(mut self, daemon: Arc<Daemon>) {
        loop {
            if daemon.cluster.gate.is_leader() {
                let outcome = self.publish(&daemon).await.and(self.controller.reconcile(&daemon).await);
                self.tell(outcome.err().filter(|error| !error.is_outage()).map(|error| error.to_string()));
            } else {
                self.published = None;
            }
            if timeout(INTERVAL, self.bell.notified()).await.is_ok() {
                sleep(SETTLE).await;
            }
            if let Err(error) = self.controller.prepare(&daemon, &self.bell).await {
                self.tell(Some(error.to_string()));
            }
            self.look(&daemon).await;
        }
    }

    async fn look(&mut self, daemon: &Daemon) {
        let (folder, before) = (daemon.settings().config.plugins.socket_dir.clone(), daemon.roster());
        if self.watcher.as_ref().is_none_or(|(watched, _)| *watched != folder) && folder.is_dir() {
            let bell = self.bell.clone();
            self.watcher = plugin::watch(&folder, move || bell.notify_one()).map(|watcher| (folder.clone(), watcher));
        }
        let roster = match before.next(&folder, &self.controller.declared()).await {
            Ok(roster) => Arc::new(roster),
            Err(error) => {
                return self.tell(Some(format!("cannot read plugins.socketDir, {}: {error}", folder.display())));
            }
        };
        *daemon.roster.write() = roster.clone();
        let (then, now) = (before.listing(), roster.listing());
        for Listing { name, registered, message, .. } in now.iter().filter(|listing| !then.contains(listing)) {
            match registered {
                true => tracing::info!(plugin = name, "a plugin has registered"),
                false => tracing::warn!(plugin = name, "a plugin is passed over: {message}"),
            }
        }
        // A pass costs an app that this does not affect no render and no request.
        if then != now || !Arc::ptr_eq(&before.plugins, &roster.plugins) {
            daemon.fleet.wake_all();
        }
    }

    /// For `windlass plugin list`. A daemon that has never had a plugin writes nothing.
    async fn publish(&mut self, daemon: &Daemon) -> Result<(), ApiError> {
        let (listing, key) =
            (daemon.roster().listing(), ResourceKey::new("", "ConfigMap", &daemon.namespace, PLUGIN_LIST));
        if self.published.as_ref() == Some(&listing) {
            return Ok(());
        }
        if !listing.is_empty() || daemon.cluster.get(&key, "v1").await?.is_some() {
            let metadata = json!({"name": key.name, "namespace": key.namespace});
            let data = json!({"v1.json": json!(listing).to_string()});
            let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
            daemon.cluster.own_writer(DAEMON_MANAGER).apply(&key, &body).await?;
        }
        self.published = Some(listing);
        Ok(())
    }

    fn tell(&mut self, trouble: Option<String>) {
        if let Some(trouble) = trouble.filter(|trouble| *trouble != self.told) {
            tracing::error!("plugins: {trouble}");
            self.told = trouble;
        }
    }
}
