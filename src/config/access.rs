//! The config file's `server` section.

use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::resolve::Resolver;
use crate::model::application::IntOrString;
use crate::model::wire::api_structs;

const SHORTEST_KEY: usize = 32;

api_structs! {
    pub struct Section {
        url?: Option<String>,
        additional_urls?: Vec<String>,
        require_sign_in?: bool,
        session_key_file?: Option<String>,
        session_duration?: Option<IntOrString>,
        tls?: Option<TlsSection>,
        oidc?: Option<OidcSection>,
    }

    pub struct TlsSection {
        cert_file: String,
        key_file: String,
    }

    pub struct OidcSection {
        issuer: String,
        #[serde(rename = "clientID")]
        client_id: String,
        client_secret_file?: Option<String>,
        scopes?: Vec<String>,
        ca_file?: Option<String>,
    }
}

#[derive(Debug, Clone, Default)]
pub struct Access {
    pub url: Option<Url>,
    pub additional_urls: Vec<Url>,
    pub require_sign_in: bool,
    pub session_key: Option<SecretString>,
    pub session_duration: Option<Duration>,
    pub tls: Option<Arc<ServerConfig>>,
    pub provider: Option<Provider>,
}

/// An OpenID provider, and what we are to it.
#[derive(Debug, Clone, Default)]
pub struct Provider {
    /// For people. It may be empty.
    pub name: String,
    /// As written, since tokens must have the very same text.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<SecretString>,
    /// In its place, the name and the key of a Secret that nothing watches.
    pub client_secret_at: Option<(String, String)>,
    pub scopes: Vec<String>,
    pub ca: Option<String>,
    /// Whose ID tokens a script may send.
    pub audiences: Vec<String>,
    /// Further parameters of the request to sign in.
    pub parameters: Vec<(&'static str, String)>,
    /// Where to ask for groups, if the ID token has none.
    pub user_info: Option<Url>,
}

impl Provider {
    pub(super) fn new(issuer: String, client_id: String, scopes: Vec<String>) -> Result<Self, String> {
        web_address(&issuer).map_err(|why| format!("issuer: {why}"))?;
        if client_id.trim().is_empty() {
            return Err("clientID: give the id under which the provider has registered this installation".into());
        }
        let mut scopes = if scopes.is_empty() { ["profile", "email", "groups"].map(Into::into).into() } else { scopes };
        if !scopes.iter().any(|scope| scope == "openid") {
            scopes.insert(0, "openid".into());
        }
        Ok(Self { issuer, audiences: vec![client_id.clone()], client_id, scopes, ..Self::default() })
    }
}

pub(super) fn web_address(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
    };
    Url::parse(text).ok().filter(is_plain).ok_or("write an address such as https://name.example.com")
}

pub(super) fn own_address(text: &str) -> Result<Url, &'static str> {
    let url = web_address(text)?;
    if url.path() == "/" { Ok(url) } else { Err("has a path, but the page is served only at the root of a host") }
}

pub(super) fn resolve(resolver: &mut Resolver<'_>, section: Section) -> Access {
    let session_key = resolver.secret("server.sessionKeyFile", section.session_key_file);
    if session_key.as_ref().is_some_and(|key| key.expose_secret().len() < SHORTEST_KEY) {
        let advice = format!("holds under {SHORTEST_KEY} characters; make a key with `openssl rand -base64 32`");
        resolver.refuse("server.sessionKeyFile", advice);
    }
    let additional = section.additional_urls.iter().enumerate();
    Access {
        url: section.url.and_then(|text| resolver.check("server.url", own_address(&text))),
        additional_urls: additional
            .filter_map(|(index, text)| resolver.check(&format!("server.additionalUrls[{index}]"), own_address(text)))
            .collect(),
        require_sign_in: section.require_sign_in,
        session_key,
        session_duration: section.session_duration.and_then(|it| resolver.duration("server.sessionDuration", &it)),
        tls: section.tls.and_then(|files| tls(resolver, files)),
        provider: section.oidc.and_then(|oidc| provider(resolver, oidc)),
    }
}

fn provider(resolver: &mut Resolver<'_>, oidc: OidcSection) -> Option<Provider> {
    let client_secret = resolver.secret("server.oidc.clientSecretFile", oidc.client_secret_file);
    let ca = resolver.text("server.oidc.caFile", oidc.ca_file);
    let provider = resolver.check("server.oidc", Provider::new(oidc.issuer, oidc.client_id, oidc.scopes))?;
    Some(Provider { client_secret, ca, ..provider })
}

fn tls(resolver: &mut Resolver<'_>, files: TlsSection) -> Option<Arc<ServerConfig>> {
    const CERT: &str = "server.tls.certFile";
    const KEY: &str = "server.tls.keyFile";
    let (chain, key) = (resolver.text(CERT, Some(files.cert_file)), resolver.secret(KEY, Some(files.key_file)));
    let chain = CertificateDer::pem_slice_iter(chain?.as_bytes()).collect::<Result<Vec<_>, _>>();
    let chain = resolver.check(CERT, chain.ok().filter(|it| !it.is_empty()).ok_or("holds no certificate in PEM"));
    let key = PrivateKeyDer::from_pem_slice(key?.expose_secret().as_bytes());
    let (key, chain) = (resolver.check(KEY, key.map_err(|_| "holds no unencrypted private key in PEM"))?, chain?);
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but is the one provider that is compiled in")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|why| format!("the key and the first certificate are not a usable pair: {why}"));
    resolver.check("server.tls", config).map(Arc::new)
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn a_bad_setting_is_refused_with_advice() {
        let folder = tempfile::tempdir().unwrap();
        let [one, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
        let files = [("crt", one.cert.pem()), ("key", other.signing_key.serialize_pem()), ("short", "hunter2".into())];
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        for (section, expected) in [
            ("url: windlass.example.com", "server.url: write an address"),
            ("additionalUrls: ['https://example.com/cd']", "server.additionalUrls[0]: has a path"),
            ("sessionKeyFile: short", "holds under 32 characters"),
            ("tls: {certFile: crt}", "keyFile"),
            ("tls: {certFile: short, keyFile: key}", "holds no certificate"),
            ("tls: {certFile: crt, keyFile: short}", "holds no unencrypted private key"),
            ("tls: {certFile: crt, keyFile: key}", "not a usable pair"),
            ("oidc: {issuer: 'https://a'}", "clientID"),
            ("oidc: {issuer: 'https://me:hunter2@a', clientID: a}", "issuer: write an address"),
        ] {
            let text = format!("server: {{{section}}}");
            let message = Config::parse(&folder.path().join("c.yaml"), text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{section}: {message}");
        }
    }
}
