//! Keeps other sites from using a visitor's browser against us.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use url::{Position, Url};

use super::refusal::Refusal;
use super::{Guard, door, form, sign_in};

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, our own form would be posted with the Origin `null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Adds the headers that every answer has, unless it has its own.
pub async fn harden(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Gives the request its `Arc<Installation>` as an extension.
pub(super) async fn check(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let Some(installation) = guard.installation.current() else {
        let message = "the daemon has not read its settings from the cluster yet; its log says why";
        return match is_navigation(&request) {
            true => (StatusCode::SERVICE_UNAVAILABLE, [(header::REFRESH, "2")], form::notice(message)).into_response(),
            false => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message).into_response(),
        };
    };
    if let Err(refusal) = judge(&request, &installation.sign_in.urls) {
        return refusal.into_response();
    }
    request.extensions_mut().insert(installation);
    next.run(request).await
}

fn judge(request: &Request, urls: &[Url]) -> Result<(), Refusal> {
    let (headers, path) = (request.headers(), request.uri().path());
    let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
    // A page that has pointed its own name at us has no token, so a script may use any name, such as the Service's.
    let has_token = door::bearer(headers).is_some() && path.starts_with("/api/");
    let is_ours = |name: String| {
        name == "localhost" || address(&name).is_some() || urls.iter().any(|url| url.host_str() == Some(&name))
    };
    if headers.contains_key(header::HOST) && !has_token && !host_name(headers).is_some_and(is_ours) {
        return forbidden("this host name is not one of ours; add it to server.url or server.additionalUrls");
    }

    let is_read = [Method::GET, Method::HEAD].contains(request.method());
    let is_foreign_site = text(headers, "sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    let is_foreign = match is_read && !path.starts_with("/api/") {
        // Anybody may link to the page, and the provider sends people back to it.
        true => is_foreign_site && text(headers, "sec-fetch-dest") != Some("document"),
        false => is_foreign_site || text(headers, "origin").is_some_and(|origin| !is_own_origin(origin, headers, urls)),
    };
    if is_foreign {
        return forbidden(
            "requests from other sites are refused; behind a proxy, set server.url to this site's address",
        );
    }

    // No other site can send this type without asking first, and we never agree.
    let media_type = text(headers, "content-type").and_then(|text| text.split(';').next()).unwrap_or_default();
    if !is_read && path != sign_in::TOKEN && !media_type.trim().eq_ignore_ascii_case("application/json") {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json"));
    }
    Ok(())
}

fn is_own_origin(origin: &str, headers: &HeaderMap, urls: &[Url]) -> bool {
    let authority = origin.split_once("://").map(|(_, authority)| authority);
    authority.zip(text(headers, "host")).is_some_and(|(one, other)| one.eq_ignore_ascii_case(other))
        || urls.iter().any(|url| url.origin().ascii_serialization() == origin)
}

/// A header that is not ASCII is empty, and not absent.
pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn host_name(headers: &HeaderMap) -> Option<String> {
    let authority: Authority = text(headers, "host").filter(|host| !host.contains('@'))?.parse().ok()?;
    Some(authority.host().to_ascii_lowercase())
}

fn address(name: &str) -> Option<IpAddr> {
    name.trim_matches(['[', ']']).parse().ok()
}

pub(super) fn is_loopback(name: &str) -> bool {
    name == "localhost" || address(name).is_some_and(|address| address.is_loopback())
}

/// Whether the request was meant for this machine, and neither a proxy nor a daemon has sent it for someone else.
pub(super) fn is_local(headers: &HeaderMap) -> bool {
    let traces = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"];
    // A repository can name any URL for the daemon to fetch.
    let agent = text(headers, "user-agent").unwrap_or_default();
    !["windlass/", "git/windlass-"].iter().any(|own| agent.starts_with(own))
        && !traces.iter().any(|name| headers.contains_key(*name))
        && (!headers.contains_key(header::HOST) || host_name(headers).is_some_and(|name| is_loopback(&name)))
}

/// The one of our addresses that the request was sent to.
pub(super) fn url_in_use<'a>(headers: &HeaderMap, urls: &'a [Url]) -> Option<&'a Url> {
    ["x-forwarded-host", "host"].iter().filter_map(|name| text(headers, name)).find_map(|host| {
        urls.iter().find(|url| url[Position::BeforeHost..Position::AfterPort].eq_ignore_ascii_case(host))
    })
}

/// Whether a person will read the answer.
pub(super) fn is_navigation(request: &Request) -> bool {
    let wants_html = text(request.headers(), "accept").is_some_and(|types| types.contains("text/html"));
    wants_html && request.method() == Method::GET && !request.uri().path().starts_with("/api/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_sites_requests_are_refused() {
        const JSON: &str = "content-type=application/json;charset=utf-8";
        let cases = [
            (200, "GET /api/v1/apps"),
            (200, "GET /api/v1/apps host=LOCALHOST:8080 sec-fetch-site=same-origin"),
            (200, "GET / host=[::1]:8080 sec-fetch-site=none"),
            (200, "GET / host=cd.example.com sec-fetch-site=cross-site sec-fetch-dest=document"),
            (200, "GET /api/v1/apps host=windlass.argocd.svc authorization=Bearer_t"),
            (200, &format!("POST /api/v1/a host=localhost:1 origin=http://localhost:1 {JSON}")),
            (200, &format!("POST /api/v1/a host=127.0.0.1:1 origin=https://cd.example.com {JSON}")),
            (200, "POST /auth/token host=localhost:1 origin=http://localhost:1"),
            (403, "GET /api/v1/apps host=other.example.com"),
            (403, "GET / host=localhost.example.com"),
            (403, "GET / host=other.example.com@localhost"),
            (403, "GET /auth/login host=other.example.com authorization=Bearer_t"),
            (403, "GET / host=localhost sec-fetch-site=cross-site sec-fetch-dest=iframe"),
            (403, "GET /api/v1/apps host=localhost sec-fetch-site=same-site sec-fetch-dest=document"),
            (403, &format!("POST /api/v1/a host=localhost:1 origin=http://localhost:2 {JSON}")),
            (403, &format!("POST /api/v1/a host=localhost:1 origin=null {JSON}")),
            (403, "POST /auth/token host=localhost:1 origin=https://other.example.com"),
            (415, "POST /api/v1/a host=localhost content-type=text/plain;application/json"),
            (415, "DELETE /api/v1/a"),
        ];
        for (status, case) in cases {
            let mut words = case.split(' ');
            let mut request = Request::builder().method(words.next().unwrap()).uri(words.next().unwrap());
            for (name, value) in words.filter_map(|word| word.split_once('=')) {
                request = request.header(name, value.replace('_', " "));
            }
            let verdict = judge(&request.body(().into()).unwrap(), &["https://cd.example.com".parse().unwrap()]);
            assert_eq!(verdict.map_or_else(|refusal| refusal.status.as_u16(), |()| 200), status, "{case}");
        }
    }
}
