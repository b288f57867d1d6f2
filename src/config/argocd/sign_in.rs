//! How people sign in: the config file's `server` section, over `argocd-cm` and `argocd-secret`.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::{ArgoSettingsError, Entry, NOT_ACTED_ON};
use crate::config::access::{Access, Provider, own_address, web_address};
use crate::model::live::secret_text;
use crate::model::wire::api_structs;

const OIDC: &str = "oidc.config";
const OVERRIDE: &str = "application.sync.requireOverridePrivilegeForRevisionSync";
const NO_ACCOUNTS: &str = "there are no local accounts; people sign in by OIDC, and scripts send a Kubernetes token";
/// A cookie's key that is made from less could be guessed.
const SHORTEST_SECRET: usize = 16;

#[derive(Debug, Default)]
pub struct SignIn {
    /// Where people reach us. The first is the main one.
    pub urls: Vec<Url>,
    pub provider: Option<Provider>,
    /// Set whenever there is meant to be a provider, even if its settings are of no use. It may then be empty.
    pub issuer: Option<String>,
    /// What every replica can make the key of its cookies from.
    pub secret: Option<SecretString>,
    /// A sync of another revision than the spec's takes the action `override`.
    pub overrides_are_privileged: bool,
    pub notices: Vec<String>,
}

api_structs! {
    pub struct OidcConfig {
        name?: String,
        issuer?: String,
        #[serde(rename = "clientID")]
        client_id?: String,
        client_secret?: String,
        #[serde(rename = "cliClientID")]
        cli_client_id?: String,
        allowed_audiences?: Vec<String>,
        requested_scopes?: Vec<String>,
        #[serde(rename = "requestedIDTokenClaims")]
        requested_claims?: Value,
        #[serde(rename = "rootCA")]
        root_ca?: String,
        domain_hint?: String,
        enable_user_info_groups?: bool,
        #[serde(rename = "userInfoBaseURL")]
        user_info_base_url?: String,
        user_info_path?: String,
        #[serde(rename = "enablePKCEAuthentication")]
        enable_pkce?: Option<bool>,
        user_info_cache_expiration?: Value,
        #[serde(rename = "logoutURL")]
        logout_url?: Value,
        azure?: Value,
        refresh_token_threshold?: Value,
        skip_audience_check_when_token_has_no_audience?: bool,
    }
}

/// Whether a key of `argocd-cm` is read, or reported, here.
pub(super) fn covers(key: &str) -> bool {
    ["url", "additionalUrls", OIDC, OVERRIDE, "dex.config", "admin.enabled", "users.anonymous.enabled"].contains(&key)
        || key.starts_with("accounts.")
}

impl SignIn {
    pub fn new(access: &Access, argocd_cm: &BTreeMap<String, String>, argocd_secret: Option<&Value>) -> Self {
        let secret = argocd_secret.unwrap_or(&Value::Null);
        let (mut url, mut additional, mut notices) = (access.url.clone(), access.additional_urls.clone(), Vec::new());
        let mut found = Self { provider: access.provider.clone(), ..Self::default() };
        for (key, text) in argocd_cm.iter().filter(|(key, text)| covers(key) && !text.is_empty()) {
            let entry = &mut Entry { key, notices: &mut notices };
            match key.as_str() {
                "url" if access.url.is_none() => url = address(entry, text),
                "additionalUrls" if access.url.is_none() => match entry.read::<Vec<String>>(text) {
                    Ok(texts) => additional.extend(texts.iter().filter_map(|text| address(entry, text))),
                    Err(error) => entry.notice(error.reason),
                },
                OIDC if access.provider.is_none() => {
                    let issuer = found.issuer.insert(String::new());
                    match provider(entry, text, secret, issuer) {
                        Ok(provider) => found.provider = Some(provider),
                        Err(error) => entry.notice(format!("{}; until then nobody signs in by OIDC", error.reason)),
                    }
                }
                "url" | "additionalUrls" | OIDC => {}
                OVERRIDE => {
                    found.overrides_are_privileged = !["false", "False", "FALSE", "f", "F", "0"].contains(&&**text);
                }
                "dex.config" => entry.notice("no Dex is built in; run one, or name its upstream in oidc.config"),
                _ if text == "false" => {}
                "users.anonymous.enabled" => entry.notice(format!("{NOT_ACTED_ON}; everybody signs in")),
                _ => entry.notice(NO_ACCOUNTS),
            }
        }
        if !argocd_cm.contains_key("admin.enabled") && secret_text(secret, "admin.password").is_some() {
            notices.push(format!("argocd-secret: admin.password: {NO_ACCOUNTS}"));
        }

        let client_secret = found.provider.as_ref().and_then(|provider| provider.client_secret.clone());
        let secrets =
            [access.session_key.clone(), secret_text(secret, "server.secretkey").map(Into::into), client_secret];
        found.secret = secrets.into_iter().flatten().find(|it| it.expose_secret().len() >= SHORTEST_SECRET);
        found.urls = url.into_iter().chain(additional).collect();
        if let Some(provider) = &found.provider {
            found.issuer = Some(provider.issuer.clone());
            if found.secret.is_none() {
                notices
                    .push("a sign-in holds only on one replica, until it restarts; set server.sessionKeyFile".into());
            }
            if found.urls.is_empty() {
                notices.push("signing in by OIDC works only at localhost; set server.url".into());
            }
        }
        Self { notices, ..found }
    }
}

fn address(entry: &mut Entry, text: &str) -> Option<Url> {
    own_address(text.trim()).map_err(|why| entry.notice(format!("{why}; it is not used, so set server.url"))).ok()
}

fn provider(entry: &mut Entry, text: &str, secret: &Value, issuer: &mut String) -> Result<Provider, ArgoSettingsError> {
    let config: OidcConfig = entry.read(text)?;
    let idle = [
        ("logoutURL", !config.logout_url.is_null()),
        ("azure", !config.azure.is_null()),
        ("refreshTokenThreshold", !config.refresh_token_threshold.is_null()),
        ("userInfoCacheExpiration", !config.user_info_cache_expiration.is_null()),
        ("skipAudienceCheckWhenTokenHasNoAudience", config.skip_audience_check_when_token_has_no_audience),
        ("enablePKCEAuthentication", config.enable_pkce == Some(false)),
    ];
    idle.iter().filter(|(_, is_set)| *is_set).for_each(|(key, _)| entry.notice(format!("{key}: {NOT_ACTED_ON}")));

    let value = |key: &str, text: &str| follow(text, secret).map_err(|why| entry.error(format!("{key}: {why}")));
    let optional = |key: &str, text: &str| value(key, text).map(|text| Some(text).filter(|text| !text.is_empty()));
    let list = |key: &str, texts: &[String]| texts.iter().map(|text| value(key, text)).collect::<Result<Vec<_>, _>>();
    *issuer = value("issuer", &config.issuer)?;
    let (client_id, scopes) =
        (value("clientID", &config.client_id)?, list("requestedScopes", &config.requested_scopes)?);
    let mut provider = Provider::new(issuer.clone(), client_id, scopes).map_err(|why| entry.error(why))?;
    provider.name = value("name", &config.name)?;
    match config.client_secret.strip_prefix('$').and_then(|reference| reference.split_once(':')) {
        Some((name, key)) => provider.client_secret_at = Some((name.into(), key.into())),
        None => provider.client_secret = optional("clientSecret", &config.client_secret)?.map(Into::into),
    }
    provider.ca = optional("rootCA", &config.root_ca)?;
    provider.audiences.extend(optional("cliClientID", &config.cli_client_id)?);
    if !config.allowed_audiences.is_empty() {
        provider.audiences = list("allowedAudiences", &config.allowed_audiences)?;
    }
    provider.parameters.extend(optional("domainHint", &config.domain_hint)?.map(|hint| ("domain_hint", hint)));
    if config.requested_claims.as_object().is_some_and(|claims| !claims.is_empty()) {
        provider.parameters.push(("claims", json!({"id_token": config.requested_claims}).to_string()));
    }
    if let Some(path) = optional("userInfoPath", &config.user_info_path)?.filter(|_| config.enable_user_info_groups) {
        let base = optional("userInfoBaseURL", &config.user_info_base_url)?.unwrap_or_else(|| issuer.clone());
        let url = web_address(&(base + &path)).map_err(|why| entry.error(format!("userInfoBaseURL: {why}")))?;
        provider.user_info = Some(url);
    }
    Ok(provider)
}

/// The error quotes nothing, since a secret may itself start with a dollar sign.
fn follow(text: &str, secret: &Value) -> Result<String, &'static str> {
    let Some(key) = text.strip_prefix('$') else { return Ok(text.into()) };
    match secret_text(secret, key) {
        Some(value) => Ok(value.trim().into()),
        None if key.contains(':') => Err("only clientSecret may be in another Secret; put this in argocd-secret"),
        None => Err("refers to a key that argocd-secret lacks; add it"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "
name: Example
issuer: https://id.example.com/
clientID: $oidc.id
clientSecret: $oidc.secret
cliClientID: cli
requestedScopes: [groups]
requestedIDTokenClaims: {groups: {essential: true}}
enableUserInfoGroups: true
userInfoPath: me
logoutURL: https://id.example.com/bye";

    fn read(access: &Access, data: &[(&str, &str)]) -> SignIn {
        let secret = json!({"stringData": {"oidc.id": "cd\n", "oidc.secret": "hunter2hunter2hunter2"}});
        SignIn::new(access, &data.iter().map(|&(key, text)| (key.into(), text.into())).collect(), Some(&secret))
    }

    #[test]
    fn argo_cds_settings_are_read_beneath_our_own() {
        let data = [("url", "https://cd.example.com"), ("additionalUrls", "- https://b.example.com/"), (OIDC, CONFIG)];
        let found = read(&Access::default(), &data);
        assert_eq!(found.notices, ["argocd-cm: oidc.config: logoutURL: not acted on by this release"]);
        assert_eq!(
            Vec::from_iter(found.urls.iter().map(Url::as_str)),
            ["https://cd.example.com/", "https://b.example.com/"]
        );
        assert!(!format!("{found:?}").contains("hunter2"));
        assert_eq!(found.secret.unwrap().expose_secret(), "hunter2hunter2hunter2");
        let provider = found.provider.unwrap();
        assert_eq!(
            (provider.scopes.join(" "), provider.audiences.join(" ")),
            ("openid groups".into(), "cd cli".into())
        );
        assert_eq!(provider.parameters, [("claims", r#"{"id_token":{"groups":{"essential":true}}}"#.to_owned())]);
        assert_eq!(provider.user_info.unwrap().as_str(), "https://id.example.com/me");

        let provider = Provider::new("https://own.example.com".into(), "own".into(), Vec::new()).ok();
        let found = read(&Access { url: own_address("http://localhost:1").ok(), provider, ..Access::default() }, &data);
        assert_eq!((found.urls.len(), found.issuer.as_deref()), (1, Some("https://own.example.com")));
        assert!(found.notices.concat().contains("set server.sessionKeyFile"), "{:?}", found.notices);
    }

    #[test]
    fn what_is_broken_or_idle_is_reported_without_its_value() {
        for (key, text, expected) in [
            (OIDC, &*CONFIG.replace("$oidc.secret", "$hunter2"), "clientSecret: refers to a key"),
            (OIDC, &CONFIG.replace("$oidc.id", "$other:hunter2"), "clientID: only clientSecret may be"),
            (OIDC, "clientSecret: [hunter2", "nobody signs in by OIDC"),
            ("url", "https://example.com/argocd", "has a path"),
            ("dex.config", "clientSecret: hunter2", "no Dex"),
            ("accounts.ci", "apiKey", "no local accounts"),
            ("users.anonymous.enabled", "true", "everybody signs in"),
        ] {
            let found = read(&Access::default(), &[(key, text), ("admin.enabled", "false")]);
            let notice = found.notices.last().unwrap();
            assert!(notice.starts_with(&format!("argocd-cm: {key}: ")) && notice.contains(expected), "{notice}");
            assert!(!notice.contains("hunter2"), "{notice}");
            assert_eq!((found.provider.is_some(), found.issuer.is_some()), (false, key == OIDC));
        }
    }
}
