//! Errors, each as `{"error": "..."}` with its status.

use axum::Json;
use axum::body::to_bytes;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde_json::json;

use crate::cluster::ApiError;
use crate::daemon::portal::ReadError;
use crate::model::redact::url_logins;
use crate::verbs::Invalid;

pub struct Failure {
    status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: url_logins(&message.to_string()) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.message}))).into_response()
    }
}

/// The API server's 401 and 403 are about the daemon's login, and must not pass for a verdict on the caller's.
fn status_of(error: &ApiError) -> StatusCode {
    match error {
        ApiError::NotPermitted(_) => StatusCode::FORBIDDEN,
        ApiError::Refused { code: 400 | 422, .. } => StatusCode::BAD_REQUEST,
        ApiError::Refused { code: 404 | 409, .. } | ApiError::Observing => StatusCode::CONFLICT,
        _ => StatusCode::BAD_GATEWAY,
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::new(status_of(&error), error)
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::NotTheApps(_) => Self::new(StatusCode::NOT_FOUND, error),
            ReadError::NotTheAccounts(_) => Self::new(StatusCode::FORBIDDEN, error),
            ReadError::Blocked(why) => Self::new(StatusCode::CONFLICT, why),
            ReadError::Api(error) => error.into(),
        }
    }
}

impl From<Invalid> for Failure {
    fn from(error: Invalid) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }
}

/// Whatever else a verb refuses, it refuses for the state of its app.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let other = if error.is::<Invalid>() { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
        Self::new(error.downcast_ref().map_or(other, status_of), format!("{error:#}"))
    }
}

/// Gives axum's own refusals our form.
pub async fn finish(mut response: Response) -> Response {
    let status = response.status();
    if status.is_client_error()
        && response.headers().get(header::CONTENT_TYPE).is_none_or(|it| it != "application/json")
    {
        let text = to_bytes(response.into_body(), 1 << 16).await.unwrap_or_default();
        let message = if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
        response = Failure::new(status, message).into_response();
    }
    response
}
