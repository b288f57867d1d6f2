//! Asks a daemon's API in place of the cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, RequestBuilder, StatusCode, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::config::read_file;
use crate::download::is_loopback;
use crate::model::fields::Fields;
use crate::model::yaml::Text;

const TOKEN: &str = "WINDLASS_TOKEN";
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Default, clap::Args)]
pub struct ServerArgs {
    /// Go through this daemon, with the token in WINDLASS_TOKEN, in place of the kubeconfig
    #[arg(long, env = "WINDLASS_SERVER", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
    /// The token for --server, in place of WINDLASS_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Trust these PEM certificates for --server, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub struct Remote {
    http: reqwest::Client,
    /// With no final `/`.
    base: String,
    pub namespace: String,
}

/// Escapes one segment of a path, or one value of a query.
pub fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn bearer(url: &Url, token: &str) -> anyhow::Result<HeaderValue> {
    ensure!(
        url.scheme() == "https" || is_loopback(url),
        "a token is not sent over plain HTTP, except to loopback; give --server an https:// address"
    );
    let mut value =
        HeaderValue::try_from(format!("Bearer {token}")).ok().context("the token is not one line of text")?;
    value.set_sensitive(true);
    Ok(value)
}

impl ServerArgs {
    pub fn url(&self) -> anyhow::Result<Option<Url>> {
        let Some(text) = self.server.as_deref().filter(|text| !text.is_empty()) else {
            ensure!(self.token_file.is_none() && self.ca_file.is_none(), "--token-file and --ca-file need --server");
            return Ok(None);
        };
        // The text is not quoted, because it may hold a password.
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.context("--server is not a URL; write it as in https://windlass.example.com")?;
        ensure!(
            url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none(),
            "--server takes no login and no query; a token goes in {TOKEN} or --token-file"
        );
        Ok(Some(url))
    }

    fn token(&self) -> anyhow::Result<String> {
        let Some(path) = &self.token_file else { return Ok(std::env::var(TOKEN).unwrap_or_default().trim().into()) };
        let bytes = read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
        let token = Text::decode(&bytes)?.as_str().trim().to_owned();
        ensure!(!token.is_empty(), "{} holds no token", path.display());
        Ok(token)
    }

    fn roots(&self) -> anyhow::Result<Vec<Certificate>> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let pem = read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
        let roots = Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
        roots.with_context(|| format!("{} holds no PEM certificate", path.display()))
    }
}

impl Remote {
    pub async fn connect(url: Url, args: &ServerArgs) -> anyhow::Result<Self> {
        let (token, roots, mut headers) = (args.token()?, args.roots()?, HeaderMap::new());
        if !token.is_empty() {
            headers.insert(AUTHORIZATION, bearer(&url, &token)?);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("windlass-cli/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(PATIENCE);
        // Plain HTTP must not fail on a machine that has no roots.
        if !roots.is_empty() || url.scheme() == "http" {
            builder = builder.tls_certs_only(roots);
        }
        // A proxy would take the token off this machine.
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        let base = url.as_str().trim_end_matches('/').to_owned();
        let remote = Self { http: builder.build()?, base, namespace: String::new() };
        Ok(Self { namespace: remote.get::<Value>("session").await?.text("namespace").to_owned(), ..remote })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.send(self.http.get(format!("{}/api/v1/{path}", self.base))).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        self.send(self.http.post(format!("{}/api/v1/{path}", self.base)).json(body)).await
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let base = &self.base;
        let failed = |error: reqwest::Error| anyhow!("cannot reach {base}: {}", anyhow!(error).root_cause());
        let response = request.send().await.map_err(failed)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(failed)?);
        if status.is_success() {
            return serde_json::from_slice(&body).with_context(|| format!("{base} does not answer as Windlass does"));
        }
        let said =
            serde_json::from_slice::<Value>(&body).unwrap_or_default().text("error").replace(char::is_control, " ");
        match status {
            _ if status.is_redirection() => bail!("{base} redirects, which is not followed; give the final address"),
            StatusCode::UNAUTHORIZED => bail!("{base} asks for a valid token in {TOKEN} or --token-file: {said}"),
            _ if said.is_empty() => bail!("{base} answered {status}; is that a Windlass daemon?"),
            _ => bail!("{said}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_over_plain_http_only_to_loopback() {
        let is_sent = |url: &str| bearer(&url.parse().unwrap(), "token").is_ok();
        assert!(
            ["https://example.com", "http://127.0.0.1:1", "http://[::1]", "http://localhost"].into_iter().all(is_sent)
        );
        assert!(!["http://example.com", "http://192.0.2.1", "http://localhost.example.com"].into_iter().any(is_sent));
    }
}
