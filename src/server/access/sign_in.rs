//! The routes under `/auth`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use serde_json::json;

use super::cookies::{self, Scope};
use super::form::{self, Offer};
use super::installation::Installation;
use super::oidc::Attempt;
use super::refusal::{LOGIN, Refusal};
use super::session::{Person, Proof, Session};
use super::{Guard, door, now, site};
use crate::config::access::Provider;
use crate::server::listener::Connection;

pub const TOKEN: &str = "/auth/token";
const FORM: &str = "/auth/sign-in";
const PROVIDER: &str = "/auth/oidc";
/// Argo CD's, so that a client that was registered for it keeps working.
const CALLBACK: &str = "/auth/callback";
const ATTEMPT: &str = "attempt";
const TOKEN_SESSION: Duration = Duration::from_secs(12 * 3600);
const FORM_PATIENCE: Duration = Duration::from_secs(10);
const MAX_FORM: usize = 32 << 10;
const MAX_NEXT: usize = 1500;

pub fn routes(guard: Arc<Guard>) -> Router {
    Router::new()
        .route(LOGIN, get(login))
        .route(FORM, get(async |visit: Visit| visit.form(None)))
        .route(PROVIDER, get(async |visit: Visit| visit.or_form(visit.to_provider().await)))
        .route(CALLBACK, get(async |visit: Visit| visit.or_form(visit.back_from_provider().await)))
        .route(TOKEN, post(take_token))
        .route(
            "/auth/logout",
            post(async |visit: Visit| (Session::erase(visit.is_secure()), Json(json!({"next": FORM})))),
        )
        .route(form::STYLE_PATH, get(async || ([(header::CONTENT_TYPE, "text/css")], form::STYLE)))
        .with_state(guard)
}

pub fn with_next(address: &str, next: &str) -> String {
    format!("{address}?next={}", String::from_iter(form_urlencoded::byte_serialize(next.as_bytes())))
}

struct Visit {
    installation: Arc<Installation>,
    headers: HeaderMap,
    /// From the query, or from the form.
    fields: HashMap<String, String>,
    is_tls: bool,
}

impl FromRequestParts<Arc<Guard>> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Guard>) -> Result<Self, StatusCode> {
        Ok(Self {
            installation: parts.extensions.remove().ok_or(StatusCode::INTERNAL_SERVER_ERROR)?,
            headers: std::mem::take(&mut parts.headers),
            fields: form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            is_tls: parts.extensions.get::<Connection>().is_some_and(|connection| connection.is_tls),
        })
    }
}

async fn login(visit: Visit) -> Response {
    let (installation, urls) = (&visit.installation, &visit.installation.sign_in.urls);
    if installation.is_open && site::is_local(&visit.headers) {
        return Redirect::to(visit.next()).into_response();
    }
    // At a forwarded port, the provider would send the visitor back to another address.
    let comes_back = urls.is_empty() || site::url_in_use(&visit.headers, urls).is_some();
    if comes_back && installation.provider().is_some() && visit.base().is_some() {
        return visit.or_form(visit.to_provider().await);
    }
    visit.form(None)
}

async fn take_token(State(guard): State<Arc<Guard>>, mut visit: Visit, body: Body) -> Response {
    let Ok(Ok(body)) = tokio::time::timeout(FORM_PATIENCE, to_bytes(body, MAX_FORM)).await else {
        return visit.form(Some(Refusal::new(StatusCode::BAD_REQUEST, "the form is too large, or came too slowly")));
    };
    visit.fields = form_urlencoded::parse(&body).into_owned().collect();
    let signed_in = async {
        let Session { until, proof } = door::session_of(&visit.installation, visit.field("token").trim()).await?;
        let name = match &proof {
            Proof::Person(person) => person.name.clone(),
            Proof::Token(token) => guard.tokens.holder(&visit.installation.cluster, token).await?.0,
        };
        let longest = visit.installation.config.access.session_duration.unwrap_or(TOKEN_SESSION);
        visit.let_in(&name, Session { until: until.min(after(longest)), proof }, visit.is_secure(), visit.next())
    };
    visit.or_form(signed_in.await)
}

impl Visit {
    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn next(&self) -> &str {
        own_path(self.field("next"))
    }

    fn is_secure(&self) -> bool {
        self.is_tls || site::text(&self.headers, "origin").is_some_and(|origin| origin.starts_with("https://"))
    }

    /// The address that the provider is to send people back to.
    fn base(&self) -> Option<String> {
        let urls = &self.installation.sign_in.urls;
        match site::url_in_use(&self.headers, urls).or(urls.first()) {
            Some(url) => Some(url.origin().ascii_serialization()),
            None => {
                let host = site::text(&self.headers, "host").filter(|_| site::is_local(&self.headers))?;
                Some(format!("{}://{host}", if self.is_tls { "https" } else { "http" }))
            }
        }
    }

    fn form(&self, refusal: Option<Refusal>) -> Response {
        let provider = self.installation.provider().zip(self.base()).map(|((provider, _), base)| Offer {
            name: &provider.name,
            link: with_next(&format!("{base}{PROVIDER}"), self.next()),
        });
        let is_broken = self.installation.sign_in.issuer.is_some() && provider.is_none();
        let problem = refusal.as_ref().map(|refusal| refusal.message.as_str());
        let problem =
            problem.or(is_broken.then_some("signing in by OIDC is not set up right; the daemon's log says why"));
        let page = form::sign_in(provider, problem, self.next());
        (refusal.map_or(StatusCode::OK, |refusal| refusal.status), page).into_response()
    }

    fn or_form(&self, outcome: Result<Response, Refusal>) -> Response {
        outcome.unwrap_or_else(|refusal| self.form(Some(refusal)))
    }

    async fn to_provider(&self) -> Result<Response, Refusal> {
        let ((provider, issuer), base) = self.installation.provider().zip(self.base()).ok_or_else(no_provider)?;
        let attempt = Attempt::new(format!("{base}{CALLBACK}"), self.next().into());
        let mut response = Redirect::to(attempt.begin(provider, issuer).await?.as_str()).into_response();
        keep(&mut response, &attempt, &self.installation.seal.close(ATTEMPT, &attempt));
        Ok(response)
    }

    async fn back_from_provider(&self) -> Result<Response, Refusal> {
        let (installation, state) = (&self.installation, self.field("state"));
        let (provider, issuer) = installation.provider().ok_or_else(no_provider)?;
        let attempt = cookies::get(&self.headers, &cookie_for(state))
            .and_then(|text| installation.seal.open::<Attempt>(ATTEMPT, text))
            .filter(|attempt| attempt.state == state && attempt.until > now());
        let stale = "this sign-in took too long, or was begun in another browser or at another address; try again";
        let attempt = attempt.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, stale))?;
        let signed_in = async {
            if self.fields.get("iss").is_some_and(|claimed| *claimed != provider.issuer) {
                return Err(Refusal::unknown_caller("the answer is from another provider"));
            }
            if let Some(error) = self.fields.get("error") {
                let said = format!("the provider refused: {error} {}", self.field("error_description"));
                return Err(Refusal::unknown_caller(String::from_iter(said.trim_end().chars().take(400))));
            }
            let provider = &Provider { client_secret: installation.client_secret(provider).await?, ..provider.clone() };
            let (claims, until) = attempt.finish(provider, issuer, self.field("code")).await?;
            let person = Person::new(&provider.issuer, &claims, installation.policy());
            let (name, until) = (person.name.clone(), installation.config.access.session_duration.map_or(until, after));
            let session = Session { until, proof: Proof::Person(person) };
            self.let_in(&name, session, attempt.callback.starts_with("https://"), &attempt.next)
        };
        let outcome =
            signed_in.await.inspect_err(|refusal| tracing::warn!(error = ?refusal.message, "a sign-in failed"));
        let mut response = self.or_form(outcome);
        keep(&mut response, &attempt, "");
        Ok(response)
    }

    fn let_in(&self, name: &str, session: Session, is_secure: bool, next: &str) -> Result<Response, Refusal> {
        let cookies = session.write(&self.installation.seal, self.installation.policy(), is_secure);
        let too_large = "your token, or your groups that the policy names, do not fit in a browser's cookies";
        let cookies = cookies.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, too_large))?;
        tracing::info!(user = name, "signed in");
        Ok((cookies, Redirect::to(next)).into_response())
    }
}

fn no_provider() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "no provider is set up for this address; set server.url and server.oidc")
}

fn after(duration: Duration) -> i64 {
    now().saturating_add_unsigned(duration.as_secs())
}

/// Each attempt has a cookie of its own, since several tabs may sign in at once.
fn cookie_for(state: &str) -> String {
    format!("windlass-attempt-{}", state.get(..8).unwrap_or_default())
}

fn keep(response: &mut Response, attempt: &Attempt, value: &str) {
    let scope =
        Scope { path: CALLBACK, seconds: Attempt::SECONDS, is_secure: attempt.callback.starts_with("https://") };
    cookies::set(response.headers_mut(), &cookie_for(&attempt.state), value, scope);
}

/// A browser drops tabs and newlines from an address and reads `\` as `/`, and `//host` is another site.
fn own_path(next: &str) -> &str {
    let is_plain = next.len() <= MAX_NEXT && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_page = next.starts_with('/') && !["//", "/auth/", "/api/"].iter().any(|start| next.starts_with(start));
    if is_plain && is_page { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::own_path;

    #[test]
    fn a_sign_in_leads_only_to_our_own_page() {
        assert_eq!(own_path("/apps/team%2Fweb?q=a#diff"), "/apps/team%2Fweb?q=a#diff");
        for next in ["", "https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "a", "/auth/login", "/é"]
        {
            assert_eq!(own_path(next), "/", "{next}");
        }
    }
}
