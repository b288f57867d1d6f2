//! Finds out who is asking.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderMap, StatusCode};
use percent_encoding::percent_decode_str;

use super::caller::{Caller, Pass, Who};
use super::installation::Installation;
use super::refusal::{LOGIN, Refusal};
use super::session::{Person, Proof, Session};
use super::{Guard, oidc, sign_in, site};
use crate::server::listener::Connection;

const ADVICE: &str = "sign in at /auth/login, or send a Kubernetes token as `Authorization: Bearer TOKEN`; \
                      `kubectl create token ACCOUNT` makes one";

pub async fn admit(
    State(guard): State<Arc<Guard>>,
    Extension(installation): Extension<Arc<Installation>>,
    Extension(connection): Extension<Connection>,
    mut request: Request,
    next: Next,
) -> Response {
    match identify(&guard, &installation, request.headers()).await {
        Ok(pass) => {
            connection.vouch();
            let caller = Caller::new(guard, pass, named_object(request.uri().path()));
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED && site::is_navigation(&request) => {
            let wanted = request.uri().path_and_query().map_or("/", |it| it.as_str());
            Redirect::to(&sign_in::with_next(LOGIN, wanted)).into_response()
        }
        Err(refusal) => refusal.into_response(),
    }
}

async fn identify(guard: &Guard, installation: &Installation, headers: &HeaderMap) -> Result<Pass, Refusal> {
    // A bad token is refused even where none is needed, since it has taken the request past the check of its Host.
    let (Session { until, proof }, seal) = match bearer(headers) {
        Some(token) => (session_of(installation, token).await?, None),
        None if installation.is_open && site::is_local(headers) => {
            return Ok(Pass { who: Who::Local, name: String::new(), until: i64::MAX, seal: None });
        }
        None => {
            let session = Session::read(headers, &installation.seal).ok_or_else(|| Refusal::unknown_caller(ADVICE))?;
            (session, Some(installation.seal.clone()))
        }
    };
    let (name, who) = match proof {
        Proof::Person(person) if installation.sign_in.issuer.as_ref() == Some(&person.issuer) => {
            (person.name.clone(), Who::Person(person))
        }
        Proof::Person(_) => return Err(Refusal::unknown_caller(ADVICE)),
        Proof::Token(token) => {
            let (name, holder) = guard.tokens.holder(&installation.cluster, &token).await?;
            (name, Who::Holder(holder))
        }
    };
    Ok(Pass { who, name, until, seal })
}

/// The provider's tokens are checked here and now. Any other is left for the API server, which never sees those.
pub async fn session_of(installation: &Installation, token: &str) -> Result<Session, Refusal> {
    let issuer = oidc::claimed_issuer(token);
    if issuer.is_none() || issuer != installation.sign_in.issuer {
        return Ok(Session { until: i64::MAX, proof: Proof::Token(token.into()) });
    }
    let broken = || Refusal::unknown_caller("the settings of the provider are broken; the daemon's log says how");
    let (provider, issuer) = installation.provider().ok_or_else(broken)?;
    let (claims, until) = issuer.verify(token, &provider.audiences).await?;
    Ok(Session { until, proof: Proof::Person(Person::new(&provider.issuer, &claims, installation.policy())) })
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = site::text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// The id of the app or set that a request is about.
fn named_object(path: &str) -> Option<String> {
    let rest = path.strip_prefix("/api/v1/apps/").or_else(|| path.strip_prefix("/api/v1/sets/"))?;
    Some(percent_decode_str(rest.split('/').next()?).decode_utf8_lossy().into_owned())
}
