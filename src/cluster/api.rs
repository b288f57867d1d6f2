//! Requests and their errors.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use kube::client::Body;
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};

use super::Tally;
use super::flow::Flow;
use crate::plan::limits::NotPermitted;

/// The API server gives up on a request after a minute itself.
const DEADLINE: Duration = Duration::from_secs(65);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(32);

#[derive(Debug, Clone, thiserror::Error)]
pub enum ApiError {
    #[error("the API server is unreachable: {0}")]
    Unreachable(String),
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("the API server's answer cannot be read: {0}")]
    Unreadable(String),
    #[error("the cluster does not serve {0}; install its CRD, or correct the apiVersion")]
    NoSuchKind(String),
    #[error("nothing is written in observe mode")]
    Observing,
    #[error("this replica does not hold the lease")]
    NoLease,
    #[error(transparent)]
    NotPermitted(#[from] NotPermitted),
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: 404, .. })
    }

    /// Whether the manifest is at fault, whatever else the cluster holds or comes to hold.
    pub fn is_malformed(&self) -> bool {
        let Self::Refused { code, message } = self else { return false };
        let depends =
            ["admission webhook", "AdmissionPolicy", "already allocated"].iter().any(|it| message.contains(it));
        ([400, 422].contains(code) && !depends) || message.contains("failed to create typed patch object")
    }

    /// Whether another object has the port or the address, or takes up the quota.
    pub fn is_taken(&self) -> bool {
        let signs = ["already allocated", "exceeded quota", "is already defined in ingress"];
        matches!(self, Self::Refused { message, .. } if signs.iter().any(|it| message.contains(it)))
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { code: 409, .. })
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused { code: 422, .. })
    }

    /// Whether this says nothing about the object, only that we cannot work now.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::NoLease | Self::Refused { code: 401 | 429, .. })
    }

    /// Whether the server, or something that it calls, failed in a way that the same request may not meet again.
    pub fn may_pass(&self) -> bool {
        let Self::Refused { code: 500.., message } = self else { return false };
        let is_a_verdict = ["denied the request", "too large", "larger than max"].iter().any(|it| message.contains(it));
        !is_a_verdict && !self.is_malformed()
    }

    /// A server that is still filling its cache of a new kind answers 429 too.
    fn is_overload(&self) -> bool {
        matches!(self, Self::Refused { code: 429, message } if !message.contains("initializing"))
    }

    pub(super) fn unreachable(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let why = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Unreachable(why.replace("deadline has elapsed", "it takes no connection"))
    }
}

impl From<serde_json::Error> for ApiError {
    // The parser's own message may quote the body, which may be a Secret.
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(format!("unexpected JSON at column {}", error.column()))
    }
}

/// The body of a refusal, and of a watch's error event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub code: u16,
    pub message: String,
}

pub(super) struct Api {
    /// It is replaced when credentials are.
    client: RwLock<Option<kube::Client>>,
    flow: Flow,
    tally: Mutex<Tally>,
    /// The end of the latest `Retry-After`.
    barred_until: Mutex<Option<Instant>>,
    reachable: AtomicBool,
    pub outage: watch::Sender<Option<String>>,
    pub trouble: Notify,
}

/// What a request says besides its method, path and body.
#[derive(Clone, Copy)]
pub(super) struct Headers<'a> {
    /// For a GET, that of the answer.
    pub content_type: &'a str,
    pub impersonate: Option<&'a str>,
}

impl<'a> From<&'a str> for Headers<'a> {
    fn from(content_type: &'a str) -> Self {
        Self { content_type, impersonate: None }
    }
}

impl Api {
    pub fn new() -> Self {
        let (client, tally, barred_until, reachable, outage, trouble) = Default::default();
        Self { client, flow: Flow::new(), tally, barred_until, reachable, outage, trouble }
    }

    pub fn tally(&self) -> Tally {
        Tally { limit: self.flow.width(), ..self.tally.lock().clone() }
    }

    pub fn set_client(&self, client: kube::Client) {
        *self.client.write() = Some(client);
    }

    /// Whether the latest request had an answer.
    pub fn is_reachable(&self) -> bool {
        self.reachable.load(Ordering::Relaxed)
    }

    pub async fn get(&self, path: &str) -> Result<String, ApiError> {
        self.call(Method::GET, path, "application/json", Vec::new(), || Ok(())).await
    }

    /// Asks for one of these media types.
    pub async fn get_as(&self, path: &str, accepted: &str) -> Result<String, ApiError> {
        self.call(Method::GET, path, accepted, Vec::new(), || Ok(())).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        Ok(serde_json::from_str(&self.get(path).await?)?)
    }

    /// Sends a request once it is its turn, if `may_send` still agrees by then.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        headers: impl Into<Headers<'_>> + Copy,
        body: Vec<u8>,
        may_send: impl Fn() -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let body = Bytes::from(body);
        let mut pauses = (0..5).map(|times| Duration::from_millis(250 << times));
        loop {
            let exchange = async {
                let mut passage = self.flow.enter(method == Method::GET, path).await;
                may_send()?;
                let answer = passage.carry(self.call_now(method.clone(), path, headers, body.clone())).await;
                match &answer {
                    Ok(_) => passage.served(),
                    Err(error) if error.is_overload() => passage.turned_away(),
                    // A refusal is quick, and a timeout slow, whatever the load.
                    Err(_) => {}
                }
                answer
            };
            let answer = tokio::select! {
                biased;
                why = self.outage_begins() => Err(ApiError::Unreachable(why)),
                answer = exchange => answer,
            };
            // kube can retry by itself, but would then send a write long after the gate was checked.
            match (&answer, pauses.next()) {
                (Err(ApiError::Refused { code: 429, .. }), Some(pause)) => {
                    tokio::time::sleep(pause.max(self.barred_for()).mul_f64(1.0 + fastrand::f64() / 4.0)).await;
                }
                _ => return answer,
            }
        }
    }

    /// What is left of the latest `Retry-After`.
    pub fn barred_for(&self) -> Duration {
        self.barred_until.lock().map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default()
    }

    async fn outage_begins(&self) -> String {
        self.outage.subscribe().wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    /// Sends a request without queueing behind others.
    pub async fn call_now(
        &self,
        method: Method,
        path: &str,
        headers: impl Into<Headers<'_>> + Copy,
        body: Bytes,
    ) -> Result<String, ApiError> {
        let exchange = async { text(self.open(method, path, headers, body).await?).await };
        tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|_| Err(self.gave_up_after(DEADLINE)))
    }

    pub fn gave_up_after(&self, patience: Duration) -> ApiError {
        self.reachable.store(false, Ordering::Relaxed);
        ApiError::Unreachable(format!("no answer within {patience:?}"))
    }

    /// A successful answer whose body is still to be read.
    pub async fn open(
        &self,
        method: Method,
        path: &str,
        headers: impl Into<Headers<'_>> + Copy,
        body: Bytes,
    ) -> Result<Response<Body>, ApiError> {
        let role = if method == Method::GET { header::ACCEPT } else { header::CONTENT_TYPE };
        let Headers { content_type, impersonate } = headers.into();
        self.tally.lock().count(&method, path);
        let request = Request::builder().method(method).uri(path).header(role, content_type);
        let request = impersonate.into_iter().fold(request, |request, user| request.header("Impersonate-User", user));
        let request = request
            .header(header::USER_AGENT, concat!("windlass/", env!("CARGO_PKG_VERSION")))
            .body(Body::from(body))
            .map_err(|error| ApiError::Refused { code: 400, message: format!("cannot address {path}: {error}") })?;
        let client = self.client.read().clone().ok_or_else(|| ApiError::Unreachable("we have not logged in".into()))?;
        let response = client.send(request).await;
        self.reachable.store(response.is_ok(), Ordering::Relaxed);
        if !response.as_ref().is_ok_and(|response| response.status() != 401) {
            self.trouble.notify_one();
        }
        let response = response.map_err(|error| ApiError::unreachable(&error))?;
        let code = response.status();
        if code.is_success() {
            return Ok(response);
        }
        let retry_after = response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err(self.refusal(code, retry_after, &text(response).await?))
    }

    fn refusal(&self, code: StatusCode, retry_after: Option<u64>, body: &str) -> ApiError {
        let status: Status = serde_json::from_str(body).unwrap_or_default();
        let message =
            if status.message.is_empty() { format!("the API server answered {code}") } else { status.message };
        let error = match (code.as_u16(), retry_after) {
            // The request was not looked at, so it is as safe to repeat as one that met a cache still being filled.
            (503, Some(_)) => {
                ApiError::Refused { code: 429, message: format!("the server is initializing or stopping: {message}") }
            }
            (code, _) => ApiError::Refused { code, message },
        };
        if error.is_overload() {
            self.tally.lock().throttled += 1;
            let pause = retry_after.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
            *self.barred_until.lock() = pause.map(|pause| Instant::now() + pause);
        }
        error
    }
}

async fn text(response: Response<Body>) -> Result<String, ApiError> {
    let bytes = response.into_body().collect_bytes().await.map_err(|error| ApiError::unreachable(&error))?;
    String::from_utf8(bytes.into()).map_err(|_| ApiError::Unreadable("it is not UTF-8".into()))
}

/// Escapes one path segment or query value.
pub(super) fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_error_may_pass_unless_it_is_about_the_manifest() {
        for (code, message, may_pass) in [
            (502, "the API server answered 502 Bad Gateway", true),
            (500, "etcdserver: leader changed", true),
            (500, "Internal error occurred: failed calling webhook \"a.example.com\": connection refused", true),
            (500, "admission webhook \"a.example.com\" denied the request: no", false),
            (500, "etcdserver: request is too large", false),
            (500, "failed to create typed patch object (a/b; /v1, Kind=Pod): .spec.x: field not declared", false),
            (403, "forbidden", false),
        ] {
            assert_eq!(ApiError::Refused { code, message: message.into() }.may_pass(), may_pass, "{message}");
        }
    }

    #[test]
    fn a_server_that_starts_or_stops_is_out_and_only_a_busy_one_bars_requests() {
        for (code, retry_after, message, is_outage, is_barred) in [
            (503, Some(30), "apiserver is shutting down", true, false),
            (503, None, "service unavailable", false, false),
            (504, Some(30), "Timeout", false, false),
            (429, Some(30), "storage is (re)initializing", true, false),
            (429, Some(30), "", true, true),
        ] {
            let (api, body) = (Api::new(), serde_json::json!({"message": message}).to_string());
            let error = api.refusal(StatusCode::from_u16(code).unwrap(), retry_after, &body);
            assert_eq!((error.is_outage(), !api.barred_for().is_zero()), (is_outage, is_barred), "{code} {message}");
        }
    }
}
