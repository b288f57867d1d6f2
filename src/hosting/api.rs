//! Requests to one server with one login: their redirects, deadlines, size limits, ETags and rate limits.

use std::fmt::Display;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use jiff::Timestamp;
use reqwest::Client;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::address::Base;
use super::answer::Answer;
use super::cache::Entry;
use super::clients::Trust;
use super::login::{Fingerprint, Login, fingerprint};
use super::{Hosting, HostingError, Result, limits};
use crate::git::Failure;

const AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
pub const MAX_BODY: usize = 32 << 20;
/// A 304 need not repeat these.
const KEPT_HEADERS: [&str; 4] = ["etag", "link", "x-next-page", "x-ms-continuationtoken"];

pub struct Api<'a> {
    hosting: &'a Hosting,
    client: Client,
    base: Base,
    login: Login,
    timeout: Duration,
    /// The server and the login, which is what a rate limit applies to.
    asker: Fingerprint,
    /// As `asker`, and the trust too: what came over an unverified connection must not serve a verified one.
    reader: String,
}

impl<'a> Api<'a> {
    pub async fn open(hosting: &'a Hosting, base: Base, login: Login, trust: Trust) -> Result<Self> {
        let client = hosting.clients.get(base.root(), &trust).await?;
        let asker = fingerprint(&[&base.root().origin().ascii_serialization(), &hex::encode(login.identity)]);
        let ca = trust.ca.as_deref().unwrap_or_default();
        let reader = hex::encode(fingerprint(&[&hex::encode(asker), &trust.insecure.to_string(), ca]));
        Ok(Self { hosting, client, base, login, timeout: TIMEOUT, asker, reader })
    }

    /// Zero keeps the default.
    pub fn within(self, timeout: Duration) -> Self {
        if timeout.is_zero() { self } else { Self { timeout, ..self } }
    }

    pub fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        self.base.url(segments, query)
    }

    /// Conditional, if an earlier answer is at hand. The status is the caller's to judge.
    pub async fn get(&self, url: &Url) -> Result<Answer> {
        self.get_unless(url, self.hosting.cache.get(&self.cache_key(url))).await
    }

    pub async fn get_afresh(&self, url: &Url) -> Result<Answer> {
        self.get_unless(url, None).await
    }

    pub async fn post(&self, url: &Url, body: &Value) -> Result<Answer> {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        self.send(Method::POST, url, headers, body.to_string().into()).await
    }

    /// `None` if the service says that there is no such thing.
    pub async fn find<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let answer = self.get(url).await?;
        if answer.is_missing() { Ok(None) } else { self.read(&answer).map(Some) }
    }

    /// The body of a good answer.
    pub fn read<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        if !matches!(answer.status, StatusCode::OK | StatusCode::CREATED) {
            return Err(self.refusal(answer));
        }
        let mut parser = serde_json::Deserializer::from_slice(&answer.body);
        let problem = match serde_path_to_error::deserialize(&mut parser) {
            Ok(value) if parser.end().is_ok() => return Ok(value),
            Err(error) if error.inner().is_data() => format!("is not as expected ({})", self.quote(&error.to_string())),
            _ => "is not JSON, perhaps a sign-in page".into(),
        };
        Err(self.error(&answer.url, format!("the answer {problem}; check the API's address and the login")))
    }

    pub fn refusal(&self, answer: &Answer) -> HostingError {
        let advice = match answer.status.as_u16() {
            // 203 is how Azure DevOps sends its sign-in page.
            203 | 401 | 403 if self.login.header.is_none() => "give the generator a token",
            203 | 401 | 403 => "check that the token is valid and may read this",
            404 => "check the API's address and the names, and that the login may see them",
            500.. => "the fault is the server's, so see its log or status page",
            _ => "check the generator's fields",
        };
        let complaint = answer.complaint().map(|text| format!(" ({})", self.quote(&text))).unwrap_or_default();
        self.error(&answer.url, format!("the server answered HTTP {}{complaint}; {advice}", answer.status.as_u16()))
    }

    /// Where a redirect or a link in `answer` leads. The login goes along, so it must be the same origin.
    pub fn follow(&self, answer: &Answer, target: &str) -> Result<Url> {
        let url = answer.url.join(target).map_err(|_| self.error(&answer.url, "the answer points to no valid URL"))?;
        if url.origin() == self.base.root().origin() && url.username().is_empty() && url.password().is_none() {
            return Ok(url);
        }
        let other = self.quote(&url.origin().ascii_serialization());
        let problem = format!("the answer points to another origin, {other}; check the login, or use that address");
        Err(self.error(&answer.url, problem))
    }

    pub fn error(&self, url: &Url, problem: impl Display) -> HostingError {
        HostingError::new(format!("{}{}: {problem}", url.origin().ascii_serialization(), self.quote(url.path())))
    }

    fn quote(&self, text: &str) -> String {
        self.login.quote(text)
    }

    fn cache_key(&self, url: &Url) -> Fingerprint {
        fingerprint(&[&self.reader, url.as_str()])
    }

    async fn get_unless(&self, url: &Url, known: Option<Entry>) -> Result<Answer> {
        let etag = known.as_ref().and_then(|known| known.headers.get(header::ETAG));
        let headers = etag.map(|etag| (header::IF_NONE_MATCH, etag.clone())).into_iter().collect();
        let mut answer = self.send(Method::GET, url, headers, Bytes::new()).await?;
        if let Some(Entry { mut headers, body }) = known.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
            headers.extend(answer.headers);
            answer = Answer { url: answer.url, status: StatusCode::OK, headers, body, is_cached: true };
        }
        if answer.status == StatusCode::OK && answer.headers.contains_key(header::ETAG) {
            let entry = Entry { headers: kept(&answer.headers), body: answer.body.clone() };
            self.hosting.cache.put(self.cache_key(url), entry);
        }
        Ok(answer)
    }

    async fn send(&self, method: Method, url: &Url, mut headers: HeaderMap, body: Bytes) -> Result<Answer> {
        headers.insert(header::USER_AGENT, HeaderValue::from_static(AGENT));
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        headers.extend(self.login.header.clone());
        let hops = async {
            let mut at = url.clone();
            for _ in 0..=MAX_REDIRECTS {
                let mut request = self.client.request(method.clone(), at.clone()).headers(headers.clone());
                if method == Method::POST {
                    request = request.body(body.clone());
                }
                let answer = self.exchange(request, at).await?;
                match (answer.status.as_u16(), answer.header("location")) {
                    (301 | 302 | 307 | 308, Some(target)) => at = self.follow(&answer, target)?,
                    (303, Some(target)) if method == Method::GET => at = self.follow(&answer, target)?,
                    _ => return Ok(answer),
                }
            }
            Err(self.error(url, format!("more than {MAX_REDIRECTS} redirects in a row; check the API's address")))
        };
        let late = |_| self.error(url, format!("no complete answer within {:?}; check the server", self.timeout));
        tokio::time::timeout(self.timeout, hops).await.map_err(late)?
    }

    async fn exchange(&self, request: reqwest::RequestBuilder, url: Url) -> Result<Answer> {
        if let Some(left) = self.hosting.limits.left(&self.asker, Instant::now()) {
            return Err(self.limited(left));
        }
        let broken = |error: reqwest::Error| self.error(&url, self.quote(&Failure::from(error).to_string()));
        let mut response = request.send().await.map_err(broken)?;
        let too_large = || self.error(&url, format!("the answer is larger than the limit of {} MiB", MAX_BODY >> 20));
        let body = crate::body::read(&mut response, MAX_BODY).await.map_err(broken)?.ok_or_else(too_large)?;
        // The cache counts lengths, not capacities.
        let body = body.into_boxed_slice().into();
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let answer = Answer { url, status, headers, body, is_cached: false };
        if let Some(wait) = limits::wait(&answer, Timestamp::now()) {
            self.hosting.limits.hold(self.asker, Instant::now(), wait);
            if matches!(status.as_u16(), 403 | 429 | 503) {
                return Err(self.limited(wait));
            }
        }
        Ok(answer)
    }

    /// The text names no time, so that a status which holds it does not change at every attempt.
    fn limited(&self, wait: Duration) -> HostingError {
        let origin = self.base.root().origin().ascii_serialization();
        let advice = if self.login.header.is_some() { "raise requeueAfterSeconds" } else { "give it a token" };
        let message = format!("the generator waits for a rate limit of {origin} to end; if this recurs, {advice}");
        HostingError { message, retry_after: Some(wait) }
    }
}

/// Copies the values, which would otherwise keep the connection's whole buffer alive.
fn kept(headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for name in KEPT_HEADERS {
        for value in headers.get_all(name).iter().filter_map(|value| HeaderValue::from_bytes(value.as_bytes()).ok()) {
            kept.append(HeaderName::from_static(name), value);
        }
    }
    kept
}
