//! Asks hosting services and plugins what an ApplicationSet should hold.
//!
//! An item that is missing from an answer gets its app deleted. So every list here is whole, or else it is an error.
//!
//! Each of the `services` knows its own URLs and JSON. It reaches the network only through an `api`, which exists
//! only for an `address` that the administrator allows, and it reads lists through `paging`.
//!
//! `post` and `statuses` carry notifications, with the same clients and logins. Calls to brokers use the clients too.

mod address;
mod answer;
mod api;
mod cache;
mod clients;
mod limits;
mod login;
mod paging;
mod pattern;
mod plugin;
mod post;
mod pulls;
mod scan;
mod services;
mod statuses;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::future::BoxFuture;
use secrecy::SecretString;
use serde_json::{Map, Value};

pub use self::address::Base;
pub use self::answer::Answer;
pub use self::clients::{Clients, Trust};
pub use self::limits::wait as asked_wait;
pub use self::post::Undelivered;
pub use self::statuses::{CommitStatus, Forge, ForgeKind, ForgeLogin, Verdict};
use crate::git::GitHubApp;
use crate::model::set::hosting::{ConfigMapKeyRef, PullRequestGenerator, ScmProviderGenerator, SecretRef};

/// What is kept between calls. The whole daemon shares one.
#[derive(Default)]
pub struct Hosting {
    clients: clients::Clients,
    cache: cache::Cache,
    limits: limits::Limits,
    app_tokens: services::github_app::Tokens,
    /// Stands in for the field that Bitbucket Cloud's SCM provider lacks.
    #[cfg(test)]
    bitbucket_api: String,
}

/// The Secrets and ConfigMaps that one ApplicationSet may read.
pub trait Vault: Send + Sync {
    fn secret<'a>(&'a self, at: &'a SecretRef) -> BoxFuture<'a, Result<SecretString, String>>;
    fn config_map_key<'a>(&'a self, at: &'a ConfigMapKeyRef) -> BoxFuture<'a, Result<String, String>>;
    fn github_app<'a>(&'a self, secret_name: &'a str) -> BoxFuture<'a, Result<GitHubApp, String>>;
}

#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub vault: &'a dyn Vault,
    /// Globs for `host` or `host:port`, from `applicationSets.allowedHosts`.
    pub allowed_hosts: &'a [String],
}

#[derive(Debug, Clone, PartialEq)]
pub struct PullRequest {
    pub number: i64,
    pub title: String,
    pub branch: String,
    pub target_branch: String,
    pub head_sha: String,
    /// Empty if the account is gone.
    pub author: String,
    pub labels: Vec<String>,
}

/// One branch of one repository.
#[derive(Debug, Clone, PartialEq)]
pub struct Repository {
    /// A number or a string, as the service has it.
    pub id: Value,
    pub organization: String,
    pub name: String,
    pub url: String,
    pub branch: String,
    pub sha: String,
    pub labels: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PluginCall<'a> {
    pub base_url: &'a str,
    pub token: &'a SecretRef,
    /// Zero means the default.
    pub timeout: Duration,
    /// The ApplicationSet's name.
    pub set: &'a str,
    /// The generator's `input.parameters`.
    pub input: &'a Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct HostingError {
    pub message: String,
    /// What is left of a rate limit. Until then, asking again fails without a request.
    pub retry_after: Option<Duration>,
}

type Result<T, E = HostingError> = std::result::Result<T, E>;

impl HostingError {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), retry_after: None }
    }
}

impl Hosting {
    /// The pull requests that have the generator's labels and pass its filters.
    pub async fn pull_requests(
        &self,
        generator: &PullRequestGenerator,
        caller: Caller<'_>,
    ) -> Result<Vec<PullRequest>> {
        pulls::list(self, generator, caller).await
    }

    /// The branches that pass the generator's filters, in the service's order.
    pub async fn repositories(&self, generator: &ScmProviderGenerator, caller: Caller<'_>) -> Result<Vec<Repository>> {
        scan::list(self, generator, caller).await
    }

    /// The plugin's `output.parameters`.
    pub async fn plugin(&self, call: PluginCall<'_>, caller: Caller<'_>) -> Result<Vec<Map<String, Value>>> {
        plugin::ask(self, call, caller).await
    }
}
