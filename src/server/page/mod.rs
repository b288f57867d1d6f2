//! The page's files, built into the binary.

use axum::Router;

pub fn routes() -> Router {
    Router::new()
}
