//! Signing in to a registry. A request goes out bare, and the refusal says which kind of login is wanted.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::{HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use crate::download::digest::Sum;
use crate::download::error::Failure;
use crate::download::http::{Answer, Http, Request};
use crate::download::site::{self, Site};

const MAX_TOKEN_BYTES: u64 = 128 << 10;
const MAX_LIFE: Duration = Duration::from_secs(3600);

/// By a site's key, the header that it last accepted and when that expires.
#[derive(Default)]
pub struct Grants(Mutex<HashMap<Sum, (HeaderValue, Instant)>>);

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<u64>,
}

impl Grants {
    /// `path` is the repository's, within the registry.
    pub async fn send(&self, http: &Http, site: &Site, path: &str, request: &Request) -> Result<Answer, Failure> {
        let with = |authorization| Site { authorization, ..site.clone() };
        let known = self.0.lock().get(&site.key).filter(|(_, end)| Instant::now() < *end).cloned();
        let answer = http.send(&with(known.map(|(grant, _)| grant)), request).await?;
        // A server that we were redirected to has no say in where the login goes.
        if answer.status != StatusCode::UNAUTHORIZED || answer.url.origin() != site.origin {
            return answer.accepted(site);
        }
        let mut challenges = answer.headers.get_all(header::WWW_AUTHENTICATE).iter();
        let challenge = challenges.find_map(|challenge| bearer_challenge(challenge.to_str().ok()?));
        let (grant, life) = match (challenge, &site.authorization) {
            (_, Some(login)) if login.as_bytes().starts_with(b"Bearer ") => (login.clone(), MAX_LIFE),
            (Some(challenge), _) => request_token(http, site, path, &challenge).await?,
            (None, Some(login)) => (login.clone(), MAX_LIFE),
            (None, None) => return answer.accepted(site),
        };
        {
            let mut grants = self.0.lock();
            grants.retain(|_, (_, end)| Instant::now() < *end);
            grants.insert(site.key, (grant.clone(), Instant::now() + life));
        }
        http.send(&with(Some(grant)), request).await?.accepted(site)
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

async fn request_token(
    http: &Http,
    site: &Site,
    path: &str,
    challenge: &HashMap<String, String>,
) -> Result<(HeaderValue, Duration), Failure> {
    let realm = challenge.get("realm").and_then(|realm| Url::parse(realm).ok());
    let mut realm = realm.ok_or(Failure::BadAnswer("it names no token service"))?;
    // Many registries keep their token service on another host. It gets the login only over TLS.
    let is_safe = realm.scheme() == "https" || (realm.scheme() == "http" && realm.host() == site.url.host());
    let service = site.delegated_to(&realm).filter(|_| is_safe);
    let service = service.ok_or(Failure::BadAnswer("its token service does not use HTTPS"))?;
    // A registry may know the repository by another name than the URL's, and then says so here.
    let own = format!("repository:{path}:pull");
    let demanded = challenge.get("scope").into_iter().flat_map(|scopes| scopes.split_whitespace());
    realm
        .query_pairs_mut()
        .extend_pairs(challenge.get("service").map(|name| ("service", name)))
        .append_pair("scope", &own)
        .extend_pairs(demanded.filter(|scope| *scope != own).map(|scope| ("scope", scope)));
    let answer = http.send(&service, &Request::get(realm, MAX_TOKEN_BYTES)).await?.accepted(&service)?;
    let no_token = || Failure::BadAnswer("its token service gave no token");
    let token: Token = serde_json::from_slice(&answer.body).map_err(|_| no_token())?;
    let text = [token.access_token, token.token].into_iter().flatten().find(|text| !text.is_empty());
    let grant = text.and_then(|text| site::header(&format!("Bearer {text}")).ok()).ok_or_else(no_token)?;
    // A minute is the protocol's default. The margin keeps a token from expiring on its way.
    Ok((grant, Duration::from_secs(token.expires_in.unwrap_or(60).saturating_sub(10)).min(MAX_LIFE)))
}

/// The parameters of `Bearer realm="…",service="…"`.
fn bearer_challenge(header: &str) -> Option<HashMap<String, String>> {
    let (_, mut rest) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = HashMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.insert(name.trim_matches([',', ' ']).to_lowercase(), value.trim().to_owned());
        rest = after;
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_challenge() {
        let found =
            bearer_challenge(r#"bearer scope="a:pull,push", Realm="https://example.com/t?a=b",service=s"#).unwrap();
        assert_eq!(
            [&found["scope"], &found["realm"], &found["service"]],
            ["a:pull,push", "https://example.com/t?a=b", "s"]
        );
        assert_eq!(bearer_challenge(r#"Basic realm="a""#), None);
        assert_eq!(bearer_challenge(r#"Bearer realm="a"#), None);
    }
}
