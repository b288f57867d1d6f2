//! What the HTTP server sees of the daemon. It exists before the cluster has answered.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use tokio::sync::watch;

use super::portal::Portal;
use super::pushes::Pushes;
use crate::config::Config;
use crate::config::webhook::Secrets;
use crate::git::Push;
use crate::metrics::Metrics;

pub struct Front {
    pub metrics: Arc<Metrics>,
    pub config: watch::Receiver<Arc<Config>>,
    pub(super) portal: OnceLock<Portal>,
    pub(super) secrets: RwLock<Arc<Secrets>>,
    pub(super) pushes: Arc<Pushes>,
    pub(super) ready: AtomicBool,
    /// A line for each app that readiness waits for.
    pub(super) awaited: RwLock<String>,
}

impl Front {
    /// `None` until the cluster has listed our namespace.
    pub fn portal(&self) -> Option<&Portal> {
        self.portal.get()
    }

    pub fn webhook_secrets(&self) -> Arc<Secrets> {
        self.secrets.read().clone()
    }

    pub fn take_push(&self, push: Push) {
        self.pushes.take(&push);
    }

    /// The error says what is awaited, a line each.
    pub fn readiness(&self) -> Result<(), String> {
        match (self.ready.load(Relaxed), self.awaited.read().clone()) {
            (true, awaited) if awaited.is_empty() => Ok(()),
            (true, awaited) => Err(awaited),
            (false, _) => Err("not connected to the cluster yet; the log says why\n".into()),
        }
    }

    pub(super) fn set_secrets(&self, secrets: Secrets) {
        *self.secrets.write() = Arc::new(secrets);
    }

    pub(super) fn set_awaited(&self, awaited: &[String]) {
        *self.awaited.write() = awaited.iter().map(|what| format!("waiting for {what}\n")).collect();
    }

    pub(super) fn set_ready(&self) {
        self.ready.store(true, Relaxed);
    }
}
