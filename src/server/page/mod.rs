//! The page's files, built into the binary.

mod files;

use axum::Router;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{HeaderMap, StatusCode, header};
use sha2::{Digest, Sha256};

use self::files::{FILES, INDEX};

/// The addresses of `page/main.js`. They are listed, so that any other path is a plain 404.
const VIEWS: [&str; 8] = ["/", "/apps/{*app}", "/holds", "/drift", "/sets", "/machines", "/plugins", "/repositories"];

pub fn routes() -> Router {
    let asset = async |Path(path): Path<String>, headers: HeaderMap| file(&path, &headers);
    let index = async |headers: HeaderMap| file(INDEX, &headers);
    VIEWS.iter().fold(Router::new().route("/assets/{*path}", get(asset)), |all, view| all.route(view, get(index)))
}

fn file(path: &str, request: &HeaderMap) -> Response {
    let Some(&(_, content)) = FILES.iter().find(|(name, _)| *name == path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(content)[..16]));
    // The names do not change with a release, so a browser has to ask each time.
    let caching = [(header::ETAG, tag.as_str()), (header::CACHE_CONTROL, "private, no-cache")];
    // A proxy that compresses makes the tag weak, with a prefix.
    if request.get_all(header::IF_NONE_MATCH).iter().any(|known| known.to_str().is_ok_and(|it| it.contains(&tag))) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, [(header::CONTENT_TYPE, content_type(path))], content).into_response()
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
