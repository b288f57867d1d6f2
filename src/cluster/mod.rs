//! Talks to the API server. The only user of the kube client.

mod api;
mod apis;
mod bodies;
mod contents;
mod discovery;
mod election;
mod flow;
mod follow;
mod gate;
mod journal;
mod lease;
mod login;
mod offspring;
mod redefinitions;
mod relay;
mod reviews;
mod share;
mod store;
mod tally;
#[cfg(test)]
mod tests;
mod turn;
mod watch;
mod writer;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use self::api::Api;
pub use self::api::ApiError;
pub use self::apis::Apis;
use self::discovery::Discovery;
pub use self::discovery::Kind;
pub use self::election::{Election, Tenure};
pub use self::gate::{Deal, Gate, driving, leading, on_same_duty, under};
pub use self::journal::LogQuery;
pub use self::lease::Leases;
pub use self::reviews::{Asked, User};
pub use self::share::Share;
pub use self::store::Store;
pub use self::tally::Tally;
pub use self::turn::Turn;
pub use self::watch::{Found, Observer, Selection, Watch};
pub use self::writer::{Patch, Propagation, Writer};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;

const PROBE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot find a cluster: {0}. Set KUBECONFIG, or run inside a cluster; `windlass sandbox` starts a throwaway one"
)]
pub struct ConnectError(String);

/// One API server.
pub struct Cluster {
    api: Api,
    discovery: Discovery,
    pub gate: Gate,
    /// Every running watch, so that each sees our writes without waiting for their events.
    watches: Mutex<Vec<Weak<Watch>>>,
    /// The namespace of the kubeconfig's context.
    pub default_namespace: String,
}

/// One page of a list, with its items still unparsed.
#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: PageMeta,
    #[serde(borrow, default)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

impl Cluster {
    /// Finds the cluster as kubectl does, or in-cluster. It sends no request yet.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<String>,
        gate: Gate,
    ) -> Result<Arc<Self>, ConnectError> {
        let failed = |error: &dyn std::error::Error| ConnectError(error.to_string());
        let options = KubeConfigOptions { context, ..Default::default() };
        let config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| failed(&error))?;
                kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| failed(&error))?
            }
            None if options.context.is_some() => {
                kube::Config::from_kubeconfig(&options).await.map_err(|error| failed(&error))?
            }
            None => kube::Config::infer().await.map_err(|error| failed(&error))?,
        };
        let default_namespace = config.default_namespace.clone();
        let cluster = Self { default_namespace, ..Self::unconnected(gate) };
        cluster.api.set_client(client(config).map_err(|error| failed(&error))?);
        Ok(Arc::new(cluster))
    }

    /// It takes [`Self::log_in`] before any request.
    pub fn unconnected(gate: Gate) -> Self {
        let (discovery, watches, default_namespace) = Default::default();
        Self { api: Api::new(), discovery, gate, watches, default_namespace }
    }

    /// With a reason, every request fails at once, and so do those under way. Only [`Self::probe`] goes through.
    pub fn set_outage(&self, why: Option<String>) {
        self.api.outage.send_replace(why);
    }

    /// Resolves once a request has had no answer, or has been turned away for its login.
    pub async fn troubled(&self) {
        self.api.trouble.notified().await;
    }

    /// As [`Self::version`], past any queue and with little patience.
    pub async fn probe(&self) -> Result<String, ApiError> {
        let ask = self.api.call_now(http::Method::GET, "/version", "application/json", Default::default());
        let answer = tokio::time::timeout(PROBE_PATIENCE, ask).await;
        plain_version(&answer.map_err(|_| self.api.gave_up_after(PROBE_PATIENCE))??)
    }

    pub fn tally(&self) -> Tally {
        self.api.tally()
    }

    pub fn is_reachable(&self) -> bool {
        self.api.is_reachable()
    }

    /// The server's version, as `v1.34.1`.
    pub async fn version(&self) -> Result<String, ApiError> {
        plain_version(&self.api.get("/version").await?)
    }

    /// Reads an object from the server, past any cache.
    pub async fn get(&self, key: &ResourceKey, version: &str) -> Result<Option<Live>, ApiError> {
        let Some(kind) = self.kind(&key.at_version(version)).await? else { return Ok(None) };
        match self.api.get(&kind.object_path(key)).await {
            Ok(json) => Ok(Some(Live::parse(&kind.gvk, &json)?)),
            Err(error) if error.is_not_found() => Ok(None),
            // An observer may list any kind. Its role cannot have `get` on all, as that would open pods/exec too.
            Err(refusal @ ApiError::Refused { code: 403, .. }) if self.gate.is_observing() => {
                let (mut found, by_name) = (None, Selection::namespace(&key.namespace).named(&key.name));
                self.each_object(&kind, &by_name, |live| found = Some(live).filter(|it| it.key.name == key.name))
                    .await
                    .map_err(|_| refusal)?;
                Ok(found)
            }
            Err(error) => Err(error),
        }
    }

    pub async fn has_changed(&self, live: &Live) -> Result<bool, ApiError> {
        Ok(self.get(&live.key, &live.version).await?.is_none_or(|now| now.resource_version != live.resource_version))
    }

    /// Reads all objects of a kind in one namespace from the server.
    pub async fn list(&self, gvk: &Gvk, namespace: &str) -> Result<Vec<Live>, ApiError> {
        self.list_labelled(gvk, namespace, "").await
    }

    pub async fn list_labelled(&self, gvk: &Gvk, namespace: &str, labels: &str) -> Result<Vec<Live>, ApiError> {
        let mut all = Vec::new();
        self.scan(gvk, &Selection::namespace(namespace).labelled(labels), |live| all.push(live)).await?;
        Ok(all)
    }

    /// Passes each object to `take`, so that memory follows what that keeps.
    pub async fn scan(&self, gvk: &Gvk, selection: &Selection, take: impl FnMut(Live)) -> Result<(), ApiError> {
        self.each_object(&*self.served(gvk).await?, selection, take).await.map(drop)
    }

    /// At any version that is served. A kind that is not served has no objects here.
    pub async fn list_any_version(&self, gvk: &Gvk, namespace: &str) -> Result<Vec<Live>, ApiError> {
        match self.kind_at_any_version(gvk).await? {
            Some(kind) => self.list(&kind.gvk, namespace).await,
            None => Ok(Vec::new()),
        }
    }

    /// Who the server takes us for. Asking changes nothing.
    pub async fn user(&self) -> Result<String, ApiError> {
        let question = br#"{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}"#;
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let answer = self.api.call(http::Method::POST, path, "application/json", question.into(), || Ok(())).await?;
        let answer: serde_json::Value = serde_json::from_str(&answer)?;
        let name = answer["status"]["userInfo"]["username"].as_str();
        name.map(str::to_owned).ok_or_else(|| ApiError::Unreadable("it names no user".into()))
    }

    /// For a namespaced kind that is known only by its name in URLs.
    pub async fn list_plural(&self, api_version: &str, plural: &str, namespace: &str) -> Result<Vec<Live>, ApiError> {
        let (kind, mut all) = (Kind::known(api_version, plural, &api::escape(plural), true), Vec::new());
        self.each_object(&kind, &Selection::namespace(namespace), |live| all.push(live)).await?;
        Ok(all)
    }

    /// Lists page by page, so that memory follows what `take` keeps. Returns the list's resource version.
    async fn each_object(
        &self,
        kind: &Kind,
        selection: &Selection,
        take: impl FnMut(Live),
    ) -> Result<String, ApiError> {
        self.in_pages_of(250, kind, selection, take).await
    }

    /// A `limit` of 0 asks for all at once.
    async fn in_pages_of(
        &self,
        limit: u32,
        kind: &Kind,
        selection: &Selection,
        mut take: impl FnMut(Live),
    ) -> Result<String, ApiError> {
        let mut token = String::new();
        loop {
            let url = format!("{}limit={limit}&continue={}", selection.url(kind), api::escape(&token));
            let answer = self.api.get_as(&url, &selection.media_type("List")).await;
            let text = answer.inspect_err(|error| _ = error.is_not_found().then(|| self.forget_kind(&kind.gvk)))?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            for item in page.items.unwrap_or_default() {
                take(Live::parse(&kind.gvk, item.get())?);
            }
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    fn watches_of(&self, gvk: &Gvk) -> Vec<Arc<Watch>> {
        let mut watches = self.watches.lock();
        watches.retain(|watch| watch.strong_count() > 0);
        watches.iter().filter_map(Weak::upgrade).filter(|watch| watch.kind.gvk == *gvk).collect()
    }
}

fn client(mut config: kube::Config) -> kube::Result<kube::Client> {
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    config.try_into()
}

fn plain_version(answer: &str) -> Result<String, ApiError> {
    let info: serde_json::Value = serde_json::from_str(answer)?;
    Ok(info["gitVersion"].as_str().and_then(|text| text.split(['-', '+']).next()).unwrap_or_default().to_owned())
}
