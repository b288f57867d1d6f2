//! GitHub and GitHub Enterprise Server.

use serde::Deserialize;

use super::{Branch, Listed, Named, Protocol, Provider, exists, github_app, has_all, names};
use crate::hosting::address::Base;
use crate::hosting::api::Api;
use crate::hosting::clients::Trust;
use crate::hosting::login::{Login, Scheme};
use crate::hosting::paging::{Item, Listing, Paging, list};
use crate::hosting::{Caller, Hosting, HostingError, PullRequest, Result};
use crate::model::set::hosting::{PullRequestGithub, ScmGithub, SecretRef};

/// The fields that both generators have.
struct Account<'a> {
    api: &'a str,
    owner: &'a str,
    token: Option<&'a SecretRef>,
    app_secret: &'a str,
}

async fn open<'a>(hosting: &'a Hosting, account: Account<'_>, caller: Caller<'_>) -> Result<Api<'a>> {
    let mut base = root(account.api, caller)?;
    let login = if account.app_secret.is_empty() {
        Login::read(Scheme::Bearer, account.token, caller).await?
    } else {
        let app = caller.vault.github_app(account.app_secret).await.map_err(HostingError::new)?;
        if let Some(own) = app.api_url.as_deref().filter(|_| account.api.is_empty()) {
            base = root(own, caller)?;
        }
        github_app::login(hosting, &base, &app, account.owner, Trust::default()).await?
    };
    Api::open(hosting, base, login, Trust::default()).await
}

/// An Enterprise Server has its API under a path. GitHub's own hosts have it under a name.
fn root(api: &str, caller: Caller<'_>) -> Result<Base> {
    let base = Base::allowed(api, "https://api.github.com", caller)?;
    let is_api_host = base.root().host_str().is_some_and(|host| host.starts_with("api.") || host.contains(".api."));
    Ok(if is_api_host { base } else { base.ending_in("/api/v3") })
}

/// Gitea's have the same form.
#[derive(Deserialize)]
pub(super) struct Pull {
    number: i64,
    title: String,
    head: Tip,
    base: Tip,
    user: Option<User>,
    /// The outer `None` is a missing field. The inner one is a null, which is an empty list to Gitea.
    #[serde(default, deserialize_with = "present")]
    labels: Option<Option<Vec<Named>>>,
}

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

#[derive(Deserialize)]
struct Tip {
    #[serde(rename = "ref")]
    name: String,
    sha: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl Item for Pull {
    fn key(&self) -> String {
        self.number.to_string()
    }
}

impl Pull {
    pub(super) fn if_labelled(self, wanted: &[String]) -> Result<Option<PullRequest>> {
        if self.labels.is_none() && !wanted.is_empty() {
            return Err(HostingError::new(format!("pull request {} is listed without its labels", self.number)));
        }
        let labels = names(self.labels.flatten().unwrap_or_default());
        Ok(has_all(&labels, wanted).then(|| PullRequest {
            number: self.number,
            title: self.title,
            branch: self.head.name,
            target_branch: self.base.name,
            head_sha: self.head.sha.unwrap_or_default(),
            author: self.user.map(|user| user.login).unwrap_or_default(),
            labels,
        }))
    }
}

pub async fn pull_requests(
    hosting: &Hosting,
    spec: &PullRequestGithub,
    caller: Caller<'_>,
) -> Result<Listing<PullRequest>> {
    let token = spec.token_ref.as_ref();
    let account = Account { api: &spec.api, owner: &spec.owner, token, app_secret: &spec.app_secret_name };
    let api = open(hosting, account, caller).await?;
    let url = api.url(&["repos", &spec.owner, &spec.repo, "pulls"], &[("state", "open")])?;
    list::<Pull>(&api, Paging::GitHub, url).await?.filter_map(|pull| pull.if_labelled(&spec.labels))
}

pub struct GitHub<'a> {
    api: Api<'a>,
    spec: &'a ScmGithub,
}

pub async fn provider<'a>(hosting: &'a Hosting, spec: &'a ScmGithub, caller: Caller<'_>) -> Result<GitHub<'a>> {
    let token = spec.token_ref.as_ref();
    let account = Account { api: &spec.api, owner: &spec.organization, token, app_secret: &spec.app_secret_name };
    Ok(GitHub { api: open(hosting, account, caller).await?, spec })
}

#[derive(Deserialize)]
struct Repo {
    id: i64,
    name: String,
    owner: User,
    default_branch: String,
    ssh_url: Option<String>,
    clone_url: Option<String>,
    topics: Option<Vec<String>>,
    #[serde(default)]
    archived: bool,
}

impl Item for Repo {
    fn key(&self) -> String {
        self.id.to_string()
    }
}

#[derive(Deserialize)]
struct Head {
    name: String,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

impl Item for Head {
    fn key(&self) -> String {
        self.name.clone()
    }
}

impl Provider for GitHub<'_> {
    async fn repositories(&self, protocol: &str) -> Result<Vec<Listed>> {
        let protocol = Protocol::parse(protocol)?;
        let url = self.api.url(&["orgs", &self.spec.organization, "repos"], &[])?;
        let listing = list::<Repo>(&self.api, Paging::GitHub, url).await?.filter_map(|repo| {
            if repo.archived && self.spec.exclude_archived_repos {
                return Ok(None);
            }
            Ok(Some(Listed {
                id: repo.id.into(),
                organization: repo.owner.login,
                url: protocol.url(&repo.name, repo.ssh_url, repo.clone_url)?,
                handle: repo.name.clone(),
                name: repo.name,
                labels: repo.topics,
                default_branch: repo.default_branch,
            }))
        });
        listing?.required()
    }

    async fn branches(&self, listed: &Listed) -> Result<Vec<Branch>> {
        let mut path = vec!["repos", &listed.organization, &listed.handle, "branches"];
        let heads: Vec<Head> = if self.spec.all_branches {
            list(&self.api, Paging::GitHub, self.api.url(&path, &[])?).await?.required()?
        } else {
            // An empty repository names a default branch too.
            path.push(&listed.default_branch);
            self.api.find(&self.api.url(&path, &[])?).await?.into_iter().collect()
        };
        Ok(heads.into_iter().map(|head| Branch { name: head.name, sha: head.commit.sha }).collect())
    }

    async fn has_path(&self, listed: &Listed, branch: &Branch, path: &[&str]) -> Result<bool> {
        let path = [&["repos", &listed.organization, &listed.handle, "contents"], path].concat();
        exists(&self.api, &self.api.url(&path, &[("ref", &branch.name)])?).await
    }
}
