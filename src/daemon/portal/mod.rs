//! What the API may read of the running daemon, and ask of it. Who may do so is the server's to decide.

mod installation;

use std::sync::Arc;

use super::Daemon;

#[derive(Clone)]
pub struct Portal(pub(super) Arc<Daemon>);
