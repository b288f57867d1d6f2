//! Azure DevOps Services and Server.

use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::{Branch, Listed, Named, Provider, has_all, names, no_default_branch};
use crate::hosting::address::Base;
use crate::hosting::api::Api;
use crate::hosting::clients::Trust;
use crate::hosting::login::{Login, Scheme, required};
use crate::hosting::paging::{Item, Listing, Paging, list};
use crate::hosting::{Caller, Hosting, PullRequest, Result};
use crate::model::set::hosting::{PullRequestAzureDevOps, ScmAzureDevOps};

const PUBLIC_API: &str = "https://dev.azure.com";
/// Servers know it since the 2019 release.
const VERSION: &str = "5.0";
/// The first that has a repository's `isDisabled` and is no preview.
const NEWER_VERSION: &str = "7.0";
const LOGIN: Scheme<'_> = Scheme::Basic { user: "" };

struct Project<'a> {
    api: Api<'a>,
    organization: &'a str,
    name: &'a str,
}

impl Project<'_> {
    fn url(&self, rest: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        self.url_at(VERSION, rest, query)
    }

    fn url_at(&self, version: &str, rest: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        // On a server of one's own, the collection may lie beneath a path, such as `tfs/DefaultCollection`.
        let mut path: Vec<_> = self.organization.split('/').collect();
        path.extend([self.name, "_apis", "git", "repositories"]);
        path.extend(rest);
        self.api.url(&path, &[query, &[("api-version", version)]].concat())
    }

    async fn repositories(&self) -> Result<Listing<Repo>> {
        let url = self.url_at(NEWER_VERSION, &[], &[])?;
        let listing = list(&self.api, Paging::AzureToken, url.clone()).await;
        if listing.is_err() && self.is_too_old_for(&url).await {
            return list(&self.api, Paging::AzureToken, self.url(&[], &[])?).await;
        }
        listing
    }

    async fn is_too_old_for(&self, url: &Url) -> bool {
        let fault = self.api.get(url).await.ok().and_then(|answer| answer.text_at("/typeKey"));
        fault.as_deref() == Some("VssVersionOutOfRangeException")
    }
}

fn short(name: &str) -> String {
    name.strip_prefix("refs/heads/").unwrap_or(name).to_owned()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pull {
    pull_request_id: i64,
    title: String,
    source_ref_name: String,
    target_ref_name: String,
    last_merge_source_commit: Option<Commit>,
    created_by: Option<User>,
    /// Left out when there are none.
    labels: Option<Vec<Named>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    commit_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    unique_name: Option<String>,
}

impl Item for Pull {
    fn key(&self) -> String {
        self.pull_request_id.to_string()
    }
}

pub async fn pull_requests(
    hosting: &Hosting,
    spec: &PullRequestAzureDevOps,
    caller: Caller<'_>,
) -> Result<Listing<PullRequest>> {
    let base = Base::allowed(&spec.api, PUBLIC_API, caller)?;
    let login = Login::read(LOGIN, spec.token_ref.as_ref(), caller).await?;
    let api = Api::open(hosting, base, login, Trust::default()).await?;
    let project = Project { api, organization: &spec.organization, name: &spec.project };
    let url = project.url(&[&spec.repo, "pullrequests"], &[("searchCriteria.status", "active")])?;
    list::<Pull>(&project.api, Paging::AzureSkip, url).await?.filter_map(|pull| {
        let labels = names(pull.labels.unwrap_or_default());
        let address = pull.created_by.and_then(|user| user.unique_name).unwrap_or_default();
        Ok(has_all(&labels, &spec.labels).then(|| PullRequest {
            number: pull.pull_request_id,
            title: pull.title,
            branch: short(&pull.source_ref_name),
            target_branch: short(&pull.target_ref_name),
            head_sha: pull.last_merge_source_commit.map(|commit| commit.commit_id).unwrap_or_default(),
            author: address.split('@').next().unwrap_or_default().to_owned(),
            labels,
        }))
    })
}

pub struct Azure<'a> {
    project: Project<'a>,
    all_branches: bool,
}

pub async fn provider<'a>(hosting: &'a Hosting, spec: &'a ScmAzureDevOps, caller: Caller<'_>) -> Result<Azure<'a>> {
    let base = Base::allowed(&spec.api, PUBLIC_API, caller)?;
    let login = Login::read(LOGIN, Some(required(spec.access_token_ref.as_ref(), "accessTokenRef")?), caller).await?;
    let api = Api::open(hosting, base, login, Trust::default()).await?;
    let project = Project { api, organization: &spec.organization, name: &spec.team_project };
    Ok(Azure { project, all_branches: spec.all_branches })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repo {
    id: String,
    name: String,
    remote_url: String,
    /// Left out while the repository is empty.
    default_branch: Option<String>,
    #[serde(default)]
    is_disabled: bool,
}

impl Item for Repo {
    fn key(&self) -> String {
        self.id.clone()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    name: String,
    object_id: String,
}

impl Item for Head {
    fn key(&self) -> String {
        self.name.clone()
    }
}

impl Provider for Azure<'_> {
    /// As in Argo CD, the URL is the HTTPS one whatever the protocol.
    async fn repositories(&self, _protocol: &str) -> Result<Vec<Listed>> {
        let listing = self.project.repositories().await?.filter_map(|repo| {
            Ok(repo.default_branch.filter(|_| !repo.is_disabled).map(|branch| Listed {
                id: repo.id.as_str().into(),
                organization: self.project.organization.to_owned(),
                name: repo.name,
                handle: repo.id,
                url: repo.remote_url,
                labels: Some(Vec::new()),
                default_branch: short(&branch),
            }))
        });
        listing?.required()
    }

    async fn branches(&self, listed: &Listed) -> Result<Vec<Branch>> {
        let prefix = format!("heads/{}", if self.all_branches { "" } else { &listed.default_branch });
        let url = self.project.url(&[&listed.handle, "refs"], &[("filter", &prefix)])?;
        let heads = list::<Head>(&self.project.api, Paging::AzureToken, url).await?.required()?;
        let mut branches = heads.into_iter().map(|head| Branch { name: short(&head.name), sha: head.object_id });
        if self.all_branches {
            return Ok(branches.collect());
        }
        let default = branches.find(|branch| branch.name == listed.default_branch);
        Ok(vec![default.ok_or_else(|| no_default_branch(listed))?])
    }

    async fn has_path(&self, listed: &Listed, branch: &Branch, path: &[&str]) -> Result<bool> {
        let path = format!("/{}", path.join("/"));
        let query = [("path", path.as_str()), ("versionDescriptor.version", &branch.name), ("$format", "json")];
        let answer = self.project.api.get(&self.project.url(&[&listed.handle, "items"], &query)?).await?;
        // A missing repository or branch is a 404 too.
        if answer.is_missing() && answer.text_at("/typeKey").as_deref() == Some("GitItemNotFoundException") {
            return Ok(false);
        }
        self.project.api.read::<IgnoredAny>(&answer).map(|_| true)
    }
}
