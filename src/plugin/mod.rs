//! Sidecar plugins: both ends of Argo CD's protocol, on Unix sockets. The only user of `tonic`.
//!
//! The `roster` says which plugins there are, `client` calls one, and `server` is what a sidecar runs.

mod client;
mod roster;
mod server;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

pub use self::client::{Archive, CallError, Shipment};
pub use self::roster::{Listing, Roster, watch};
pub use self::server::{Matcher, Server, run_as_init};
use crate::model::plugin::Discovery;

/// Argo CD's limit.
const MAX_MESSAGE_BYTES: usize = 100 << 20;

/// One running server, or one that is expected. A restart makes another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plugin {
    /// Its socket's name, without `.sock`.
    pub name: String,
    socket: PathBuf,
    /// Tells this socket from an earlier one of the same name.
    pub instance: String,
    pub discovery: Discovery,
    pub provide_git_creds: bool,
    /// Empty if it may read anything.
    pub reads: Vec<String>,
    pub lifetime: Option<Duration>,
    pub uses_revision: bool,
}

/// Where sockets are, unless a setting says otherwise.
pub fn default_socket_dir() -> PathBuf {
    let named = std::env::var_os("ARGOCD_PLUGINSOCKFILEPATH").filter(|folder| !folder.is_empty());
    named.map_or_else(|| "/home/argocd/cmp-server/plugins".into(), PathBuf::from)
}
