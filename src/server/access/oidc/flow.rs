//! The authorization code flow, with PKCE.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{StatusCode, header};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::super::refusal::Refusal;
use super::super::{now, random};
use super::{Issuer, Published, bad_gateway, send};
use crate::config::access::Provider;

/// A sign-in that is under way. The browser keeps it, sealed, so any replica can finish it.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
    pub callback: String,
    pub next: String,
    pub until: i64,
}

impl Attempt {
    pub const SECONDS: i64 = 600;

    pub fn new(callback: String, next: String) -> Self {
        let [state, nonce, verifier] = [(); 3].map(|()| BASE64_URL_SAFE_NO_PAD.encode(random::<32>()));
        Self { state, nonce, verifier, callback, next, until: now() + Self::SECONDS }
    }

    /// Where to send the browser.
    pub async fn begin(&self, provider: &Provider, issuer: &Arc<Issuer>) -> Result<Url, Refusal> {
        let mut url = issuer.published().await?.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs(&provider.parameters).extend_pairs([
            ("response_type", "code"),
            ("client_id", &provider.client_id),
            ("redirect_uri", &self.callback),
            ("scope", &provider.scopes.join(" ")),
            ("state", &self.state),
            ("nonce", &self.nonce),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// The claims of the person who came back with this code, and when they expire.
    pub async fn finish(&self, provider: &Provider, issuer: &Arc<Issuer>, code: &str) -> Result<(Value, i64), Refusal> {
        let published = issuer.published().await?;
        let failed = |why| bad_gateway(format!("the provider gave no token: {why}"));
        let tokens = self.redeem(provider, &published, code).await.map_err(failed)?;
        let token = |name: &str| tokens[name].as_str().unwrap_or_default();
        let (mut claims, until) = issuer.verify(token("id_token"), std::slice::from_ref(&provider.client_id)).await?;
        if claims["nonce"] != self.nonce {
            return Err(Refusal::unknown_caller("the ID token is refused: it was made for another sign-in"));
        }
        if let Some(url) = &provider.user_info {
            let failed = |why| bad_gateway(format!("the provider did not tell your groups: {why}"));
            let request = published.client.get(url.clone()).bearer_auth(token("access_token"));
            let (status, mut info) = send(request).await.map_err(failed)?;
            if status != StatusCode::OK || info["sub"] != claims["sub"] {
                return Err(failed(format!("it answered {status}, and not with JSON about you; check userInfoPath")));
            }
            claims["groups"] = info["groups"].take();
        }
        Ok((claims, until))
    }

    async fn redeem(&self, provider: &Provider, published: &Published, code: &str) -> Result<Value, String> {
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback),
            ("code_verifier", &self.verifier),
        ];
        let post = |more: &[(&str, &str)]| {
            let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(grant).extend_pairs(more).finish();
            let request = published.client.post(published.token_endpoint.clone());
            request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)
        };
        let id = provider.client_id.as_str();
        let (status, answer) = match provider.client_secret.as_ref().map(|secret| secret.expose_secret()) {
            None => send(post(&[("client_id", id)])).await?,
            Some(secret) => {
                let escaped = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                match send(post(&[]).basic_auth(escaped(id), Some(escaped(secret)))).await? {
                    // Discovery does not say which of the two ways this client was registered for.
                    (status, answer) if status.is_client_error() && answer["error"] != "invalid_grant" => {
                        send(post(&[("client_id", id), ("client_secret", secret)])).await?
                    }
                    answered => answered,
                }
            }
        };
        // Only a standard code is passed on, since other text could quote the request.
        match answer["error"].as_str() {
            _ if status == StatusCode::OK && answer["id_token"].is_string() => Ok(answer),
            Some("invalid_client" | "unauthorized_client") => {
                Err("it does not accept the client's id and secret".into())
            }
            Some("invalid_grant") => Err("the code is used or has expired; sign in again".into()),
            _ => Err(format!("it answered {status}, with no ID token; its log may say why")),
        }
    }
}
