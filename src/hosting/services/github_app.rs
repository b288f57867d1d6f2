//! Trades a GitHub App's private key for a token, and keeps that while it lasts.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::git::{GitHubApp, github_app_proof};
use crate::hosting::address::Base;
use crate::hosting::api::Api;
use crate::hosting::clients::Trust;
use crate::hosting::login::{Fingerprint, Login, Scheme, fingerprint};
use crate::hosting::{Hosting, HostingError, Result};

/// A token lasts an hour. Using it for less leaves time for a long scan, and soon replaces one that was revoked.
const REUSE: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<Fingerprint, (Instant, SecretString)>>);

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

pub async fn login(hosting: &Hosting, base: &Base, app: &GitHubApp, owner: &str, trust: Trust) -> Result<Login> {
    let installation = app.installation_id.map_or_else(|| format!("of {}", owner.to_lowercase()), |id| id.to_string());
    // Rate limits and ETags outlast a token. The key is part of this, or knowing the ids would earn a kept token.
    let key = app.private_key.expose_secret();
    let identity = fingerprint(&[base.root().as_str(), &app.id.to_string(), &installation, key]);
    let kept = {
        let mut tokens = hosting.app_tokens.0.lock();
        tokens.retain(|_, (issued, _)| issued.elapsed() < REUSE);
        tokens.get(&identity).map(|(_, token)| token.clone())
    };
    let token = match kept {
        Some(token) => token,
        None => {
            let token = request(hosting, base, app, owner, identity, trust).await.map_err(|error| HostingError {
                message: format!("no token for GitHub App {}: {error}", app.id),
                ..error
            })?;
            hosting.app_tokens.0.lock().insert(identity, (Instant::now(), token.clone()));
            token
        }
    };
    Ok(Login::new(Scheme::Bearer, token.expose_secret())?.known_as(identity))
}

async fn request(
    hosting: &Hosting,
    base: &Base,
    app: &GitHubApp,
    owner: &str,
    identity: Fingerprint,
    trust: Trust,
) -> Result<SecretString> {
    let proof = github_app_proof(app, Timestamp::now()).map_err(|why| HostingError::new(why.to_string()))?;
    let login = Login::new(Scheme::Bearer, &proof)?.known_as(identity);
    let api = Api::open(hosting, base.clone(), login, trust).await?;
    let installation = match app.installation_id {
        Some(id) => id,
        None => installation(&api, owner).await?,
    };
    let url = api.url(&["app", "installations", &installation.to_string(), "access_tokens"], &[])?;
    let answer = api.post(&url, &json!({})).await?;
    // Read without a type, because a complaint about the form could quote the token.
    let grant: Value = api.read(&answer)?;
    let token = grant.get("token").and_then(Value::as_str).filter(|token| !token.is_empty());
    token.map(SecretString::from).ok_or_else(|| api.error(&url, "the answer holds no token; check the API's address"))
}

async fn installation(api: &Api<'_>, owner: &str) -> Result<u64> {
    for kind in ["orgs", "users"] {
        if let Some(Installation { id }) = api.find(&api.url(&[kind, owner, "installation"], &[])?).await? {
            return Ok(id);
        }
    }
    Err(HostingError::new(format!("it is not installed for {owner}; install it, or check the owner's name")))
}
