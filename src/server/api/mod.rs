//! `/api/v1`. Every handler takes a `Visit`, and asks its `Caller` before it reads or acts.

mod act;
mod app;
mod failure;
mod lists;
mod recent;
mod stream;
mod visit;

use std::sync::{Arc, Weak};

use axum::Router;
use axum::middleware::map_response;
use axum::routing::{get, post};
use http::StatusCode;
use parking_lot::Mutex;

use self::failure::Failure;
use self::recent::Recent;
use crate::daemon::Front;
use crate::daemon::portal::children::Child;
use crate::daemon::portal::machines::Workload;
use crate::daemon::portal::overview::Overview;
use crate::model::key::ResourceKey;
use crate::verbs::catalog::Listing;

struct Shared {
    front: Arc<Front>,
    /// It lives while a request holds it.
    overview: Mutex<Weak<Overview>>,
    /// By the app's UID and project, and the parent.
    searches: Recent<(String, String, ResourceKey), Vec<Child>>,
    workloads: Recent<(), Option<Vec<Workload>>>,
    catalog: Recent<(), Option<Vec<Listing>>>,
}

pub fn routes(front: Arc<Front>) -> Router {
    let routes = Router::new()
        .route("/session", get(lists::session))
        .route("/events", get(stream::events))
        .route("/apps", get(lists::apps))
        .route("/apps/{id}", get(app::details))
        .route("/apps/{id}/record", get(app::record))
        .route("/apps/{id}/progress", get(app::progress))
        .route("/apps/{id}/diff", get(app::diff))
        .route("/apps/{id}/children", get(app::children))
        .route("/apps/{id}/object", get(app::object))
        .route("/apps/{id}/events", get(app::events))
        .route("/apps/{id}/logs", get(app::logs))
        .route("/apps/{id}/{verb}", post(act::on_app))
        .route("/records", get(lists::records))
        .route("/sets", get(lists::sets))
        .route("/sets/{id}/confirm", post(act::confirm_set))
        .route("/holds", get(lists::holds))
        .route("/drift", get(lists::drift))
        .route("/machines", get(lists::machines))
        .route("/catalog", get(lists::catalog))
        .route("/plugins", get(lists::plugins))
        .route("/repositories", get(lists::repositories))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such route; docs/api.md lists them"))
        .layer(map_response(failure::finish))
        .with_state(Arc::new(Shared {
            front,
            overview: Mutex::default(),
            searches: Recent::new(),
            workloads: Recent::new(),
            catalog: Recent::new(),
        }));
    Router::new().nest("/api/v1", routes)
}
