//! Trades a GitHub App's private key for a short-lived token.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, Method};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::budget::Budget;
use super::client::Host;
use super::commons::Commons;
use crate::git::GitHubApp;
use crate::git::error::Failure;
use crate::git::settings::Access;

const PUBLIC_API: &str = "https://api.github.com";
const MAX_ANSWER: usize = 4 << 20;

pub struct Token {
    value: SecretString,
    expires: Timestamp,
}

impl Token {
    pub fn request(
        app: &GitHubApp,
        repo: &Url,
        access: &Access,
        commons: &Commons,
        budget: &Budget,
    ) -> Result<Self, Failure> {
        let obtain = || {
            let base = app.api_url.as_deref().unwrap_or(PUBLIC_API).trim_end_matches('/');
            let url = Url::parse(base).map_err(|_| Failure::BadSetting("API URL"))?;
            let client = commons.clients.get(&url, Host::Own, access)?;
            let api = Api { client: &client, base, proof: sign(app, Timestamp::now())? };
            budget.wait(api.token(app, repo))?
        };
        obtain().map_err(|failure| Failure::GitHubApp(Box::new(failure)))
    }

    pub fn is_fresh(&self) -> bool {
        self.expires.duration_since(Timestamp::now()) > SignedDuration::from_mins(5)
    }

    pub fn expose(&self) -> &str {
        self.value.expose_secret()
    }
}

struct Api<'a> {
    client: &'a Client,
    base: &'a str,
    proof: String,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Grant {
    token: String,
    expires_at: Timestamp,
}

impl Api<'_> {
    async fn token(&self, app: &GitHubApp, repo: &Url) -> Result<Token, Failure> {
        let name = repo.path().trim_matches('/').trim_end_matches(".git");
        let installation = match app.installation_id {
            Some(id) => id,
            None => self.call::<Installation>(Method::GET, &format!("repos/{name}/installation")).await?.id,
        };
        let grant: Grant = self.call(Method::POST, &format!("app/installations/{installation}/access_tokens")).await?;
        Ok(Token { value: grant.token.into(), expires: grant.expires_at })
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T, Failure> {
        let request = self.client.request(method, format!("{}/{path}", self.base)).bearer_auth(&self.proof);
        let mut response = request.header("Accept", "application/vnd.github+json").body("").send().await?;
        if !response.status().is_success() {
            return Err(Failure::Status(response.status()));
        }
        let body = crate::body::read(&mut response, MAX_ANSWER).await?.ok_or(Failure::TooLarge(MAX_ANSWER as u64))?;
        // The parser's own message could quote the token.
        serde_json::from_slice(&body).map_err(|_| Failure::Data("the API's answer is not in GitHub's form".into()))
    }
}

/// A JSON Web Token that proves we hold the app's key.
pub fn sign(app: &GitHubApp, now: Timestamp) -> Result<String, Failure> {
    const BAD_KEY: Failure = Failure::BadSetting("private key");
    let key = match PrivateKeyDer::from_pem_slice(app.private_key.expose_secret().as_bytes()) {
        Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
        Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
        _ => None,
    };
    let key = key.ok_or(BAD_KEY)?;
    // GitHub allows ten minutes. The margins at both ends are for clocks that disagree.
    let claims = json!({"iat": now.as_second() - 60, "exp": now.as_second() + 480, "iss": app.id.to_string()});
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    let random = ring::rand::SystemRandom::new();
    key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).map_err(|_| BAD_KEY)?;
    Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
