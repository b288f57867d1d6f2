//! `/api/v1`. Every handler takes the `Caller`, and asks it before it reads or acts.

use std::sync::Arc;

use axum::Router;

use crate::daemon::Front;

pub fn routes(_front: Arc<Front>) -> Router {
    Router::new()
}
