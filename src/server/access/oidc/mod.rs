//! An OpenID provider: what it publishes, and the tokens that it signs.

mod flow;
mod signatures;
mod token;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::Url;

pub use self::flow::Attempt;
pub use self::token::claimed_issuer;
use self::token::{Flaw, Key};
use super::refusal::Refusal;
use crate::config::access::Provider;
use crate::git::{self, Credentials, Failure};
use crate::task::blocking;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_ANSWER: usize = 1 << 20;
/// After this, a key that the provider has withdrawn no longer counts.
const MAX_AGE: Duration = Duration::from_secs(600);
/// Anybody can send a token with an unknown key, so this is the least time between two fetches.
const REST: Duration = Duration::from_secs(5);

pub struct Issuer {
    url: String,
    ca: Option<String>,
    published: Mutex<Option<Arc<Published>>>,
    /// The end of the latest fetch, and how it failed. It is locked during one.
    latest: tokio::sync::Mutex<Option<(Instant, Result<(), String>)>>,
}

struct Published {
    fetched: Instant,
    client: Client,
    authorization_endpoint: Url,
    token_endpoint: Url,
    keys: Vec<Key>,
}

impl Issuer {
    pub fn new(provider: &Provider) -> Self {
        let (published, latest) = Default::default();
        Self { url: provider.issuer.clone(), ca: provider.ca.clone(), published, latest }
    }

    pub fn is(&self, provider: &Provider) -> bool {
        self.url == provider.issuer && self.ca == provider.ca
    }

    /// The claims of an ID token for one of these clients, and when they expire.
    pub async fn verify(self: &Arc<Self>, token: &str, audiences: &[String]) -> Result<(Value, i64), Refusal> {
        let check = |published: Arc<Published>| token::check(token, &published.keys, &self.url, audiences);
        let verdict = match check(self.published().await?) {
            Err(Flaw::UnknownKey) => check(self.refreshed().await?),
            verdict => verdict,
        };
        verdict.map_err(|flaw| Refusal::unknown_caller(format!("the ID token is refused: {flaw}")))
    }

    async fn published(self: &Arc<Self>) -> Result<Arc<Published>, Refusal> {
        let known = self.published.lock().clone();
        match known.filter(|known| known.fetched.elapsed() < MAX_AGE) {
            Some(known) => Ok(known),
            None => self.refreshed().await,
        }
    }

    async fn refreshed(self: &Arc<Self>) -> Result<Arc<Published>, Refusal> {
        let this = self.clone();
        // A task of its own, so that a caller who hangs up neither ends the fetch nor is spared the rest.
        let fetch = tokio::spawn(async move {
            let mut latest = this.latest.lock().await;
            if let Some((_, outcome)) = latest.as_ref().filter(|(ended, _)| ended.elapsed() < REST) {
                return outcome.clone();
            }
            let outcome = this.fetch().await.map(|fresh| *this.published.lock() = Some(Arc::new(fresh)));
            if let Err(error) = &outcome {
                tracing::warn!(issuer = this.url, error, "cannot read what the OIDC provider publishes");
            }
            latest.insert((Instant::now(), outcome)).1.clone()
        });
        let outcome = fetch.await.unwrap_or_else(|error| Err(error.to_string()));
        let published = outcome.ok().and_then(|()| self.published.lock().clone());
        published.ok_or_else(|| bad_gateway("the provider cannot be used now; the daemon's log says why"))
    }

    async fn fetch(&self) -> Result<Published, String> {
        let address = format!("{}/.well-known/openid-configuration", self.url.trim_end_matches('/'));
        let address = Url::parse(&address).map_err(|why| why.to_string())?;
        let credentials = Credentials { ca: self.ca.clone(), ..Credentials::default() };
        let (access, url) = (git::Access { credentials, ..git::Access::default() }, address.clone());
        let client = blocking(move || access.client(&url, true)).await.map_err(|why| why.to_string())?;
        let metadata = get(&client, address.clone()).await?;
        if metadata["issuer"] != self.url {
            return Err(format!("it calls itself {}; set the issuer to exactly that", metadata["issuer"]));
        }
        let endpoint = |name: &str| {
            let url = metadata[name].as_str().and_then(|text| Url::parse(text).ok());
            let url = url.filter(|url| url.scheme() == "https" || url.scheme() == address.scheme());
            url.ok_or_else(|| format!("{address} has no {name}, or one without TLS"))
        };
        Ok(Published {
            keys: token::keys(&get(&client, endpoint("jwks_uri")?).await?),
            authorization_endpoint: endpoint("authorization_endpoint")?,
            token_endpoint: endpoint("token_endpoint")?,
            fetched: Instant::now(),
            client,
        })
    }
}

fn bad_gateway(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, message)
}

async fn get(client: &Client, url: Url) -> Result<Value, String> {
    match send(client.get(url.clone())).await.map_err(|why| format!("{url}: {why}"))? {
        (StatusCode::OK, answer) if answer.is_object() => Ok(answer),
        (status, _) => Err(format!("{url} answered {status}, and not with the JSON that was expected")),
    }
}

/// An answer that is not JSON comes out as null.
async fn send(request: RequestBuilder) -> Result<(StatusCode, Value), String> {
    let explained = |error| Failure::from(error).to_string();
    let request = request.header(http::header::ACCEPT, "application/json").timeout(PATIENCE);
    let mut response = request.send().await.map_err(explained)?;
    let body = crate::body::read(&mut response, MAX_ANSWER).await.map_err(explained)?;
    let body = body.ok_or_else(|| format!("the answer is over {} MiB", MAX_ANSWER >> 20))?;
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}
