//! Answers what an expansion asks of hosting services, plugins and decision resources.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use secrecy::SecretString;
use serde_json::Value;

use super::{Ask, params};
use crate::config::SetSettings;
use crate::git::{Credentials, GitHubApp};
use crate::hosting::{Caller, Hosting, HostingError, PluginCall, PullRequest, Repository, Vault};
use crate::model::application::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use crate::model::cluster::Listed;
use crate::model::glob;
use crate::model::live::secret_text;
use crate::model::names::SECRET_TYPE;
use crate::model::set::generator::{DecisionGenerator, PluginGenerator};
use crate::model::set::hosting::{ConfigMapKeyRef, SecretRef};
use crate::template::{Param, Params, branch_slug, normalize};

/// Where the objects that generators name are read from.
pub trait Objects: Send + Sync {
    /// One of the core group.
    fn get<'a>(
        &'a self,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Option<Value>, String>>;

    fn list<'a>(
        &'a self,
        api_version: &'a str,
        plural: &'a str,
        namespace: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Value>, String>>;
}

pub struct Gatherer<'a> {
    pub hosting: &'a Hosting,
    pub objects: &'a dyn Objects,
    pub settings: &'a SetSettings,
    pub clusters: &'a [Listed],
    /// The daemon's namespace.
    pub home: &'a str,
    /// The set's namespace and name.
    pub set: (&'a str, &'a str),
}

fn failure(message: String) -> HostingError {
    HostingError { message, retry_after: None }
}

impl Ask {
    /// How long an answer is good for. `None` is until an event says otherwise.
    pub fn lifetime(&self) -> Option<Duration> {
        let seconds = match self {
            Self::Repository { every, .. } => every.unwrap_or(0),
            Self::Decisions(it) => it.requeue_after_seconds.unwrap_or(180),
            Self::Plugin(it) => it.requeue_after_seconds.unwrap_or(1800),
            Self::PullRequests(it) => it.requeue_after_seconds.unwrap_or(1800),
            Self::Repositories(it) => it.requeue_after_seconds.unwrap_or(1800),
        };
        (seconds > 0).then(|| Duration::from_secs(seconds.min(1 << 25).unsigned_abs()))
    }

    /// Whether a webhook about this repository may have changed the answer.
    pub fn concerns(&self, url: &str) -> bool {
        let Self::PullRequests(it) = self else { return false };
        let names = [
            it.github.as_ref().map(|it| &it.repo),
            it.gitlab.as_ref().map(|it| &it.project),
            it.gitea.as_ref().map(|it| &it.repo),
            it.bitbucket.as_ref().map(|it| &it.repo),
            it.bitbucket_server.as_ref().map(|it| &it.repo),
            it.azuredevops.as_ref().map(|it| &it.repo),
        ];
        let url = percent_encoding::percent_decode_str(url).decode_utf8_lossy();
        // GitLab's project may be a number, which no URL has.
        names
            .into_iter()
            .flatten()
            .any(|name| url.to_lowercase().contains(&name.to_lowercase()) || name.parse::<u64>().is_ok())
    }
}

impl Gatherer<'_> {
    /// A repository is the caller's to find.
    pub async fn items(&self, ask: &Ask) -> Result<Arc<[Params]>, HostingError> {
        let caller = Caller { vault: self, allowed_hosts: &self.settings.allowed_hosts };
        Ok(match ask {
            Ask::Repository { .. } => return Err(failure("a repository has no list of items".into())),
            Ask::PullRequests(it) => {
                self.hosting.pull_requests(it, caller).await?.into_iter().map(pull_request).collect()
            }
            Ask::Repositories(it) => self.hosting.repositories(it, caller).await?.into_iter().map(repository).collect(),
            Ask::Plugin(it) => self.plugin(it).await?.into(),
            Ask::Decisions(it) => self.decisions(it).await.map_err(failure)?.into(),
        })
    }

    async fn object(&self, kind: &str, namespace: &str, name: &str) -> Result<Value, String> {
        let found = if name.is_empty() { None } else { self.objects.get(kind, namespace, name).await? };
        found.ok_or_else(|| format!("there is no {kind} {name:?} in the namespace {namespace}"))
    }

    async fn allowed_secret(&self, namespace: &str, name: &str, key: &str) -> Result<Value, String> {
        let secret = self.object("Secret", namespace, name).await?;
        let covers = |entry: &String| {
            let (names, keys) = entry.split_once(':').unwrap_or((entry, "*"));
            glob::matches(names, name) && glob::matches(keys, key)
        };
        let is_listed = self.settings.allowed_secrets.iter().any(covers);
        if is_listed || secret["metadata"]["labels"][SECRET_TYPE] == "scm-creds" {
            return Ok(secret);
        }
        Err(format!(
            "sets may not use the Secret {name}; label it {SECRET_TYPE}=scm-creds, \
             or add it to applicationSets.allowedSecrets"
        ))
    }

    async fn plugin(&self, generator: &PluginGenerator) -> Result<Vec<Params>, HostingError> {
        let name = &generator.config_map_ref.name;
        let data = &self.object("ConfigMap", self.home, name).await.map_err(failure)?["data"];
        let refuse = |why: &str| failure(format!("ConfigMap {name}: {why}"));
        let base_url = data["baseUrl"].as_str().ok_or_else(|| refuse("it has no baseUrl"))?;
        let token = data["token"].as_str().and_then(|token| token.trim().strip_prefix('$'));
        let token = token.ok_or_else(|| refuse("its token must name a Secret's key, as $SECRET:KEY"))?;
        let (secret, key) = token.split_once(':').unwrap_or(("argocd-secret", token));
        let seconds = data["requestTimeout"].as_str().map_or(Ok(0), |text| text.trim().parse::<u16>());
        let seconds = seconds.map_err(|_| refuse("its requestTimeout must be a number of seconds"))?;
        let timeout = Duration::from_secs(if seconds == 0 { 30 } else { seconds.into() });
        let token = &SecretRef { secret_name: secret.into(), key: key.into() };
        let call = PluginCall { base_url, token, timeout, set: self.set.1, input: &generator.input.parameters };
        // The token is beside the ConfigMap, and not beside the set.
        let vault = &Gatherer { set: (self.home, self.set.1), ..*self };
        let listed = self.hosting.plugin(call, Caller { vault, allowed_hosts: &self.settings.allowed_hosts }).await?;
        Ok(listed.iter().map(params::of).collect())
    }

    async fn decisions(&self, generator: &DecisionGenerator) -> Result<Vec<Params>, String> {
        let DecisionGenerator { config_map_ref, name, label_selector, .. } = generator;
        let data = &self.object("ConfigMap", self.home, config_map_ref).await?["data"];
        let key = |key: &str| data[key].as_str().filter(|text| !text.is_empty());
        let (Some(version), Some(plural), Some(match_key)) =
            (key("apiVersion").filter(|it| it.contains('/')), key("kind"), key("matchKey"))
        else {
            return Err(format!("ConfigMap {config_map_ref} needs apiVersion with a group, kind and matchKey"));
        };
        if name.is_empty() == label_selector.is_empty() {
            return Err("it needs either `name` or `labelSelector`".into());
        }
        let (list_key, mut decisions) = (key("statusListKey").unwrap_or("clusters"), None::<Vec<Value>>);
        for resource in self.objects.list(version, plural, self.home).await? {
            let metadata = &resource["metadata"];
            let labels = serde_json::from_value(metadata["labels"].clone()).unwrap_or_default();
            if if name.is_empty() { label_selector.matches(&labels)? } else { metadata["name"] == **name } {
                // One that has just been made again would otherwise take all its apps away.
                let listed = resource["status"][list_key].as_array();
                let listed =
                    listed.ok_or_else(|| format!("{plural} {} has no status.{list_key} yet", metadata["name"]))?;
                decisions.get_or_insert_default().extend_from_slice(listed);
            }
        }
        let has_home = self.clusters.iter().any(|it| it.server == IN_CLUSTER_SERVER);
        let known = self
            .clusters
            .iter()
            .map(|it| (&*it.name, &*it.server))
            .chain((!has_home).then_some((IN_CLUSTER_NAME, IN_CLUSTER_SERVER)));
        let element = |decision: &Value| {
            let wanted = Param::from(&decision[match_key]).to_string();
            let (name, server) = known.clone().find(|(name, _)| *name == wanted)?;
            let mut element = params::from_pairs([("name", name), ("server", server)]);
            element.extend(
                decision.as_object()?.iter().map(|(key, value)| (key.clone(), Param::from(value).to_string().into())),
            );
            Some(element)
        };
        Ok(decisions.ok_or_else(|| format!("it selects none of the {plural}"))?.iter().filter_map(element).collect())
    }
}

impl Vault for Gatherer<'_> {
    fn secret<'a>(&'a self, at: &'a SecretRef) -> BoxFuture<'a, Result<SecretString, String>> {
        Box::pin(async {
            let text = secret_text(&self.allowed_secret(self.set.0, &at.secret_name, &at.key).await?, &at.key);
            text.map(|text| text.trim().into())
                .ok_or_else(|| format!("the Secret {} has no key {}", at.secret_name, at.key))
        })
    }

    fn config_map_key<'a>(&'a self, at: &'a ConfigMapKeyRef) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async {
            let map = self.object("ConfigMap", self.set.0, &at.config_map_name).await?;
            let text = map["data"][&at.key].as_str().map(str::to_owned);
            text.ok_or_else(|| format!("the ConfigMap {} has no key {}", at.config_map_name, at.key))
        })
    }

    fn github_app<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<GitHubApp, String>> {
        Box::pin(async move {
            let read = Credentials::from_secret(&self.allowed_secret(self.home, name, "githubAppPrivateKey").await?);
            let (credentials, _) = read.map_err(|error| format!("the Secret {name}: {error}"))?;
            credentials.github_app.ok_or_else(|| format!("the Secret {name} holds no GitHub App"))
        })
    }
}

fn start(sha: &str, length: usize) -> &str {
    sha.get(..length).unwrap_or(sha)
}

fn pull_request(it: PullRequest) -> Params {
    let mut element = params::from_pairs([
        ("number", &it.number.to_string()),
        ("title", &it.title),
        ("author", &it.author),
        ("branch", &it.branch),
        ("branch_slug", &branch_slug(&it.branch)),
        ("target_branch", &it.target_branch),
        ("target_branch_slug", &branch_slug(&it.target_branch)),
        ("head_sha", &it.head_sha),
        ("head_short_sha", start(&it.head_sha, 8)),
        ("head_short_sha_7", start(&it.head_sha, 7)),
    ]);
    element.insert("labels".into(), Param::Words(it.labels));
    element
}

fn repository(it: Repository) -> Params {
    let mut element = params::from_pairs([
        ("organization", &it.organization),
        ("repository", &it.name),
        ("url", &it.url),
        ("branch", &it.branch),
        ("branchNormalized", &normalize(&it.branch)),
        ("sha", &it.sha),
        ("short_sha", start(&it.sha, 8)),
        ("short_sha_7", start(&it.sha, 7)),
        ("labels", &it.labels.join(",")),
    ]);
    element.insert("repository_id".into(), it.id.as_i64().map_or_else(|| Param::from(&it.id), Param::Int));
    element
}
