//! The HTTP routes. The only user of `axum`.

pub mod webhook;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, StatusCode, header};
use parking_lot::RwLock;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::webhook::{Secrets, WebhookError};
use crate::git::Git;
use crate::metrics::{self, Metrics};

/// A body is held before its signature can be checked, so these two bound what strangers can make us hold.
const MOST_DELIVERIES: usize = 16;
const DELIVERY_PATIENCE: Duration = Duration::from_secs(10);

type Listener = Box<dyn Fn(&crate::git::Push) + Send + Sync>;

pub struct Routes {
    metrics: Arc<Metrics>,
    git: Git,
    secrets: RwLock<Arc<Secrets>>,
    /// It hears of each webhook, besides git.
    listener: RwLock<Option<Listener>>,
    deliveries: Semaphore,
    ready: AtomicBool,
    /// A line for each app that readiness waits for.
    awaited: RwLock<String>,
    standing_by: AtomicBool,
}

impl Routes {
    pub fn new(metrics: Arc<Metrics>, git: Git) -> Self {
        Self {
            metrics,
            git,
            secrets: RwLock::default(),
            listener: RwLock::default(),
            deliveries: Semaphore::new(MOST_DELIVERIES),
            ready: false.into(),
            awaited: RwLock::default(),
            standing_by: false.into(),
        }
    }

    pub fn set_secrets(&self, secrets: Secrets) {
        *self.secrets.write() = Arc::new(secrets);
    }

    pub fn set_listener(&self, listener: impl Fn(&crate::git::Push) + Send + Sync + 'static) {
        *self.listener.write() = Some(Box::new(listener));
    }

    pub fn set_standing_by(&self, standing_by: bool) {
        self.standing_by.store(standing_by, Ordering::Relaxed);
    }

    pub fn set_awaited(&self, awaited: &[String]) {
        *self.awaited.write() = awaited.iter().map(|what| format!("waiting for {what}\n")).collect();
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }
}

/// Never ends.
pub async fn serve(listener: TcpListener, routes: Arc<Routes>) {
    let router = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/api/webhook", post(take_webhook));
    let _ = axum::serve(listener, router.with_state(routes)).await;
}

async fn scrape(State(routes): State<Arc<Routes>>) -> Response {
    match routes.metrics.encode() {
        Ok(text) => ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn readiness(State(routes): State<Arc<Routes>>) -> (StatusCode, String) {
    match (routes.ready.load(Ordering::Relaxed), routes.awaited.read().clone()) {
        (true, awaited) if awaited.is_empty() => (StatusCode::OK, "ok\n".into()),
        (true, awaited) => (StatusCode::SERVICE_UNAVAILABLE, awaited),
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "not connected to the cluster yet; the log says why\n".into()),
    }
}

/// The answer is the same whether or not we know the repository.
async fn take_webhook(State(routes): State<Arc<Routes>>, headers: HeaderMap, body: Body) -> (StatusCode, String) {
    let delivery = async {
        let _turn = routes.deliveries.acquire().await;
        let body = to_bytes(body, webhook::MAX_BODY).await.map_err(|_| WebhookError::TooLarge)?;
        let secrets = routes.secrets.read().clone();
        webhook::parse(&headers, &body, &secrets)
    };
    match tokio::time::timeout(DELIVERY_PATIENCE, delivery).await {
        Ok(Ok(Some(_))) if routes.standing_by.load(Ordering::Relaxed) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "this replica stands by; send webhooks to the one that holds the lease\n".to_owned(),
        ),
        Ok(Ok(push)) => {
            push.iter().zip(&*routes.listener.read()).for_each(|(push, listener)| listener(push));
            let repositories = push.map(|push| routes.git.hint(&push));
            tracing::debug!(repositories, "took a webhook");
            (StatusCode::OK, "ok\n".to_owned())
        }
        Ok(Err(error)) => {
            tracing::warn!(%error, "refused a webhook");
            (error.status(), format!("{error}\n"))
        }
        Err(_) => (StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {DELIVERY_PATIENCE:?}\n")),
    }
}
