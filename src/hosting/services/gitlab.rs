//! GitLab.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Branch, Listed, Protocol, Provider, exists, without_default};
use crate::hosting::address::Base;
use crate::hosting::api::Api;
use crate::hosting::clients::Trust;
use crate::hosting::login::{Login, Scheme};
use crate::hosting::paging::{Item, Listing, Paging, list};
use crate::hosting::{Caller, Hosting, PullRequest, Result};
use crate::model::set::hosting::{PullRequestGitlab, ScmGitlab};

fn root(api: &str, caller: Caller<'_>) -> Result<Base> {
    Ok(Base::allowed(api, "https://gitlab.com", caller)?.ending_in("/api/v4"))
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: i64,
    title: String,
    source_branch: String,
    target_branch: String,
    sha: Option<String>,
    author: Option<User>,
    labels: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

impl Item for MergeRequest {
    fn key(&self) -> String {
        self.iid.to_string()
    }
}

pub async fn pull_requests(
    hosting: &Hosting,
    spec: &PullRequestGitlab,
    caller: Caller<'_>,
) -> Result<Listing<PullRequest>> {
    let base = root(&spec.api, caller)?;
    let login = Login::read(Scheme::PrivateToken, spec.token_ref.as_ref(), caller).await?;
    let api = Api::open(hosting, base, login, Trust::read(spec.insecure, spec.ca_ref.as_ref(), caller).await?).await?;
    // The server matches the labels, and so `None` and `Any` keep their meaning.
    let labels = spec.labels.join(",");
    let mut query = vec![("state", spec.pull_request_state.as_str()), ("labels", &labels)];
    query.retain(|(_, value)| !value.is_empty());
    let url = api.url(&["projects", &spec.project, "merge_requests"], &query)?;
    list::<MergeRequest>(&api, Paging::GitLab, url).await?.filter_map(|request| {
        Ok(Some(PullRequest {
            number: request.iid,
            title: request.title,
            branch: request.source_branch,
            target_branch: request.target_branch,
            head_sha: request.sha.unwrap_or_default(),
            author: request.author.map(|user| user.username).unwrap_or_default(),
            labels: request.labels.unwrap_or_default(),
        }))
    })
}

pub struct GitLab<'a> {
    api: Api<'a>,
    spec: &'a ScmGitlab,
}

pub async fn provider<'a>(hosting: &'a Hosting, spec: &'a ScmGitlab, caller: Caller<'_>) -> Result<GitLab<'a>> {
    let base = root(&spec.api, caller)?;
    let login = Login::read(Scheme::PrivateToken, spec.token_ref.as_ref(), caller).await?;
    let trust = Trust::read(spec.insecure, spec.ca_ref.as_ref(), caller).await?;
    Ok(GitLab { api: Api::open(hosting, base, login, trust).await?, spec })
}

#[derive(Deserialize)]
struct Project {
    id: i64,
    path: String,
    namespace: Namespace,
    default_branch: Option<String>,
    ssh_url_to_repo: Option<String>,
    http_url_to_repo: Option<String>,
    topics: Option<Vec<String>>,
    /// What topics were called before GitLab 14.
    tag_list: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Namespace {
    full_path: String,
}

impl Item for Project {
    fn key(&self) -> String {
        self.id.to_string()
    }
}

/// Gitea's have the same form.
#[derive(Deserialize)]
pub(super) struct Head {
    name: String,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

impl Item for Head {
    fn key(&self) -> String {
        self.name.clone()
    }
}

impl From<Head> for Branch {
    fn from(head: Head) -> Self {
        Self { name: head.name, sha: head.commit.id }
    }
}

impl GitLab<'_> {
    /// GitLab lists archived projects unless told not to. Argo CD keeps them even without `includeArchivedRepos`.
    async fn projects(&self) -> Result<Vec<Project>> {
        let spec = self.spec;
        let subgroups = spec.include_subgroups.to_string();
        let shared = spec.include_shared_projects.unwrap_or(true).to_string();
        let mut query =
            vec![("include_subgroups", subgroups.as_str()), ("with_shared", &shared), ("topic", &spec.topic)];
        query.retain(|(_, value)| !value.is_empty());
        let url = self.api.url(&["groups", &spec.group, "projects"], &query)?;
        list(&self.api, Paging::GitLab, url).await?.required()
    }

    async fn all_branches(&self, listed: &Listed) -> Result<Vec<Branch>> {
        let url = self.api.url(&["projects", &listed.handle, "repository", "branches"], &[])?;
        Ok(match list::<Head>(&self.api, Paging::GitLab, url).await? {
            Listing::Whole(heads) => heads.into_iter().map(Branch::from).collect(),
            // A project need not have a repository.
            Listing::Missing(_) => Vec::new(),
        })
    }
}

impl Provider for GitLab<'_> {
    async fn repositories(&self, protocol: &str) -> Result<Vec<Listed>> {
        let protocol = Protocol::parse(protocol)?;
        let listed = self.projects().await?.into_iter().map(|project| {
            Ok(Listed {
                id: project.id.into(),
                organization: project.namespace.full_path,
                url: protocol.url(&project.path, project.ssh_url_to_repo, project.http_url_to_repo)?,
                name: project.path,
                handle: project.id.to_string(),
                labels: project.topics.or(project.tag_list),
                default_branch: project.default_branch.unwrap_or_default(),
            })
        });
        listed.collect()
    }

    async fn branches(&self, listed: &Listed) -> Result<Vec<Branch>> {
        if self.spec.all_branches {
            return self.all_branches(listed).await;
        }
        if listed.default_branch.is_empty() {
            return without_default(listed, self.all_branches(listed).await?);
        }
        let url = self.api.url(&["projects", &listed.handle, "repository", "branches", &listed.default_branch], &[])?;
        Ok(self.api.find::<Head>(&url).await?.into_iter().map(Branch::from).collect())
    }

    async fn has_path(&self, listed: &Listed, branch: &Branch, path: &[&str]) -> Result<bool> {
        let (path, at) = (path.join("/"), ("ref", branch.name.as_str()));
        if exists(&self.api, &self.api.url(&["projects", &listed.handle, "repository", "files", &path], &[at])?).await?
        {
            return Ok(true);
        }
        let query = [at, ("path", &path), ("per_page", "1")];
        let url = self.api.url(&["projects", &listed.handle, "repository", "tree"], &query)?;
        // Git has no empty folders, and older servers list a missing one as empty.
        Ok(self.api.find::<Vec<IgnoredAny>>(&url).await?.is_some_and(|entries| !entries.is_empty()))
    }
}
