//! Tells people what has happened to an app.

use std::sync::Arc;

use super::Daemon;

#[derive(Default)]
pub struct Herald {}

impl Herald {
    /// The app has gone, or is another replica's now.
    pub fn forget(&self, _app: &str) {}
}

/// Never ends.
pub async fn follow(_daemon: Arc<Daemon>) {
    std::future::pending().await
}
