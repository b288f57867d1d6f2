//! The routes that need no sign-in: probes, metrics and webhooks.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, StatusCode, header};
use tokio::sync::Semaphore;

use super::webhook::{self, WebhookError};
use crate::daemon::Front;
use crate::metrics;

/// A body is held before its signature can be checked, so these two bound what strangers can make us hold.
static DELIVERIES: Semaphore = Semaphore::const_new(16);
const DELIVERY_PATIENCE: Duration = Duration::from_secs(10);

pub fn routes(front: Arc<Front>) -> Router {
    Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/api/webhook", post(take_webhook))
        .with_state(front)
}

async fn scrape(State(front): State<Arc<Front>>) -> Response {
    match front.metrics.encode() {
        Ok(text) => ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn readiness(State(front): State<Arc<Front>>) -> (StatusCode, String) {
    match front.readiness() {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(awaited) => (StatusCode::SERVICE_UNAVAILABLE, awaited),
    }
}

/// The answer is the same whether or not we know the repository.
async fn take_webhook(State(front): State<Arc<Front>>, headers: HeaderMap, body: Body) -> (StatusCode, String) {
    let delivery = async {
        let _turn = DELIVERIES.acquire().await;
        let body = to_bytes(body, webhook::MAX_BODY).await.map_err(|_| WebhookError::TooLarge)?;
        webhook::parse(&headers, &body, &front.webhook_secrets())
    };
    match tokio::time::timeout(DELIVERY_PATIENCE, delivery).await {
        Ok(Ok(push)) => {
            push.into_iter().for_each(|push| front.take_push(push));
            (StatusCode::OK, "ok\n".to_owned())
        }
        Ok(Err(error)) => {
            tracing::warn!(%error, "refused a webhook");
            (error.status(), format!("{error}\n"))
        }
        Err(_) => (StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {DELIVERY_PATIENCE:?}\n")),
    }
}
