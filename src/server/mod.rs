//! The HTTP routes. The only user of `axum`.

mod access;
mod api;
mod open;
mod page;
mod webhook;

use std::sync::Arc;

use axum::Extension;
use tokio::net::TcpListener;

use crate::daemon::Front;

/// Never ends.
pub async fn serve(listener: TcpListener, front: Arc<Front>) {
    let guarded = api::routes(front.clone()).merge(page::routes()).layer(Extension(access::Caller::default()));
    let _ = axum::serve(listener, open::routes(front).merge(guarded)).await;
}
