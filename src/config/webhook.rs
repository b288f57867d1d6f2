//! What a delivery may prove itself with.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

#[derive(Debug, Clone, Default)]
pub struct Secrets {
    /// Valid for every provider.
    pub shared: Option<SecretString>,
    pub github: Option<SecretString>,
    pub gitlab: Option<SecretString>,
    pub gogs: Option<SecretString>,
    pub bitbucket_uuid: Option<SecretString>,
    pub bitbucket_server: Option<SecretString>,
    pub azure_username: Option<SecretString>,
    pub azure_password: Option<SecretString>,
    /// A secret is configured whose value we cannot get. Unsigned requests must not pass because of that.
    pub unresolved: bool,
}

impl Secrets {
    /// Takes the per-provider values from the whole `argocd-secret` object, in place of any earlier ones.
    pub fn with_argocd_secret(self, secret: &serde_json::Value) -> Self {
        let text = |key: &str| {
            let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?;
            String::from_utf8(bytes).ok()
        };
        let mut unresolved = false;
        let mut value = |key: &str| {
            secret["data"][key].as_str().filter(|encoded| !encoded.is_empty())?;
            // `$key` refers to another key here, and `$name:key` to another Secret.
            let value = text(key).and_then(|value| match value.trim().strip_prefix('$') {
                Some(reference) if reference.contains(':') => None,
                Some(reference) => text(reference).or(Some(value)),
                None => Some(value),
            });
            if value.is_none() {
                tracing::warn!(
                    key,
                    "argocd-secret: the value is not text, or refers to another Secret, and matches nothing"
                );
                unresolved = true;
            }
            value.map(|value| SecretString::from(value.trim())).filter(|value| !value.expose_secret().is_empty())
        };
        Self {
            shared: self.shared,
            github: value("webhook.github.secret"),
            gitlab: value("webhook.gitlab.secret"),
            gogs: value("webhook.gogs.secret"),
            bitbucket_uuid: value("webhook.bitbucket.uuid"),
            bitbucket_server: value("webhook.bitbucketserver.secret"),
            azure_username: value("webhook.azuredevops.username"),
            azure_password: value("webhook.azuredevops.password"),
            unresolved,
        }
    }

    pub fn any(&self) -> bool {
        let Self {
            shared, github, gitlab, gogs, bitbucket_uuid, bitbucket_server, azure_username, azure_password, ..
        } = self;
        let all = [shared, github, gitlab, gogs, bitbucket_uuid, bitbucket_server, azure_username, azure_password];
        self.unresolved || all.iter().any(|secret| secret.is_some())
    }
}
