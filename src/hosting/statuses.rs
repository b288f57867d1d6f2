//! Sets a commit's status on GitHub, GitLab or Gitea.

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Hosting;
use super::address::Base;
use super::clients::Trust;
use super::login::{Login, Scheme};
use super::post::{Post, Undelivered, judge};
use super::services::github_app;
use crate::git::GitHubApp;

/// For a context, and at GitLab for a link too.
const LONGEST: usize = 255;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    #[default]
    GitHub,
    GitLab,
    Gitea,
}

#[derive(Debug, Clone)]
pub struct Forge {
    pub service: ForgeKind,
    /// Where its repositories are. The API's address follows from it, so the login cannot reach another server.
    pub url: Url,
    pub login: ForgeLogin,
}

#[derive(Debug, Clone)]
pub enum ForgeLogin {
    Token(SecretString),
    App(GitHubApp),
}

#[derive(Clone, Copy)]
pub enum Verdict {
    Pending,
    Success,
    Failure,
    Cancelled,
}

pub struct CommitStatus<'a> {
    /// As in `owner/name`.
    pub repository: String,
    pub commit: &'a str,
    pub context: String,
    /// GitHub takes 140 characters.
    pub description: &'static str,
    pub link: Option<String>,
    pub verdict: Verdict,
}

impl ForgeKind {
    /// Whether a repository can be at this path. Only GitLab has subgroups.
    pub fn may_have(self, path: &str) -> bool {
        let depth = path.split('/').count();
        depth == 2 || (depth > 2 && self == Self::GitLab)
    }

    fn word(self, verdict: Verdict) -> &'static str {
        match (verdict, self) {
            (Verdict::Pending, _) => "pending",
            (Verdict::Success, _) => "success",
            (Verdict::Failure, Self::GitLab) => "failed",
            (Verdict::Failure, _) => "failure",
            (Verdict::Cancelled, Self::GitLab) => "canceled",
            (Verdict::Cancelled, _) => "error",
        }
    }
}

impl Forge {
    fn api(&self) -> Base {
        let (host, mut named) = (self.url.host_str().unwrap_or_default(), self.url.clone());
        let is_hosted = host == "github.com" || host.ends_with(".ghe.com");
        match self.service {
            ForgeKind::GitHub if is_hosted && named.set_host(Some(&format!("api.{host}"))).is_ok() => {
                Base::given(named)
            }
            ForgeKind::GitHub => Base::given(named).ending_in("/api/v3"),
            ForgeKind::GitLab => Base::given(named).ending_in("/api/v4"),
            ForgeKind::Gitea => Base::given(named).ending_in("/api/v1"),
        }
    }
}

impl Hosting {
    pub async fn set_status(
        &self,
        forge: &Forge,
        ca: Option<&str>,
        status: CommitStatus<'_>,
    ) -> Result<(), Undelivered> {
        let (api, is_gitlab) = (forge.api(), forge.service == ForgeKind::GitLab);
        let (owner, name) = status.repository.split_once('/').unwrap_or_default();
        let (scheme, url) = match forge.service {
            ForgeKind::GitLab => {
                (Scheme::PrivateToken, api.url(&["projects", &status.repository, "statuses", status.commit], &[])?)
            }
            ForgeKind::GitHub => (Scheme::Bearer, api.url(&["repos", owner, name, "statuses", status.commit], &[])?),
            ForgeKind::Gitea => (Scheme::Token, api.url(&["repos", owner, name, "statuses", status.commit], &[])?),
        };
        let login = match &forge.login {
            ForgeLogin::Token(token) => Login::new(scheme, token.expose_secret().trim())?,
            ForgeLogin::App(app) => {
                github_app::login(self, &api, app, owner, Trust { insecure: false, ca: ca.map(str::to_owned) }).await?
            }
        };
        let mut body = json!({"state": forge.service.word(status.verdict), "description": status.description});
        body[if is_gitlab { "name" } else { "context" }] =
            String::from_iter(status.context.chars().take(LONGEST)).into();
        if let Some(link) = status.link.filter(|link| link.len() <= LONGEST) {
            body["target_url"] = link.into();
        }
        let answer = self.post(Post { url, ca, login: &login, headers: Vec::new(), body: body.to_string() }).await?;
        let complaint = answer.complaint();
        match answer.status.as_u16() {
            // It is in that state already.
            400 if is_gitlab && complaint.as_ref().is_some_and(|it| it.starts_with("Cannot transition status")) => {
                Ok(())
            }
            409 if is_gitlab => {
                Err(Undelivered::NotNow { why: "the commit is being updated".into(), retry_after: None })
            }
            _ => {
                let advice =
                    format!("check that {} has not moved, and that the login may set its statuses", status.repository);
                judge(&answer, complaint.map(|text| login.quote(&text)), &advice)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_is_where_each_service_has_it() {
        for (service, url, api) in [
            (ForgeKind::GitHub, "https://github.com", "https://api.github.com/"),
            (ForgeKind::GitHub, "https://acme.ghe.com", "https://api.acme.ghe.com/"),
            (ForgeKind::GitHub, "https://github.example.com", "https://github.example.com/api/v3"),
            (ForgeKind::GitLab, "https://example.com/gitlab/", "https://example.com/gitlab/api/v4"),
            (ForgeKind::Gitea, "http://gitea.example.com:3000", "http://gitea.example.com:3000/api/v1"),
        ] {
            let forge = Forge { service, url: url.parse().unwrap(), login: ForgeLogin::Token("".into()) };
            assert_eq!(forge.api().root().as_str(), api);
        }
    }
}
