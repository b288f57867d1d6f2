//! What the API may read of the running daemon, and ask of it. Who may do so is the server's to decide.

pub mod children;
mod diff;
mod events;
mod installation;
pub mod machines;
pub mod overview;
mod records;
mod repositories;
pub mod sets;
mod tree;

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::Daemon;
use crate::cluster::ApiError;
use crate::plugin::Listing;
use crate::task::blocking;
use crate::verbs::client::Client;

/// Lists share the blocking threads with renders, and each may take much memory.
static LISTS: Semaphore = Semaphore::const_new(2);

#[derive(Clone)]
pub struct Portal(pub(super) Arc<Daemon>);

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// One answer for both, so that it tells nothing of what others have.
    #[error("{0} does not exist, or is not this app's")]
    NotTheApps(String),
    /// The app's spec or project stands in the way.
    #[error("{0}")]
    Blocked(String),
    #[error("the project's service account may not read this: {0}")]
    NotTheAccounts(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl Portal {
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    pub fn is_observing(&self) -> bool {
        self.0.cluster.gate.is_observing()
    }

    /// It has the daemon's own login.
    pub fn client(&self) -> Client {
        Client { cluster: self.0.cluster.clone(), namespace: self.0.namespace.clone() }
    }

    /// The work keeps its turn even if its caller hangs up.
    async fn list<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let (portal, turn) = (self.clone(), LISTS.acquire().await);
        blocking(move || {
            let _turn = turn;
            work(&portal)
        })
        .await
    }

    pub fn plugins(&self) -> Vec<Listing> {
        self.0.roster().listing()
    }
}
