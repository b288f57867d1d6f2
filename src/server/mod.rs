//! The HTTP routes. The only user of `axum`.

mod access;
mod api;
mod listener;
mod open;
mod page;
mod webhook;

use std::sync::Arc;

use axum::middleware::map_response;
use tokio::net::TcpListener;

pub use self::access::Reach;
use crate::daemon::Front;

/// Never ends.
pub async fn serve(listener: TcpListener, reach: Reach, front: Arc<Front>) {
    // As the fallback, the guard has every path that is not listed as open.
    let guarded = access::guard(front.clone(), reach, api::routes(front.clone()).merge(page::routes()));
    let routes = open::routes(front.clone()).fallback_service(guarded).layer(map_response(access::harden));
    listener::accept(listener, routes, front.config.clone()).await;
}
