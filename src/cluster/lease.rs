//! Takes, renews and gives up one Lease. Its requests pass no gate, since they are what opens it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::gate::Deadline;
use super::{ApiError, Cluster, Kind};
use crate::model::fields::Fields;
use crate::model::names::DAEMON_MANAGER;

pub(super) const API_VERSION: &str = "coordination.k8s.io/v1";
/// How long others wait, on their own clocks, after they last saw a Lease change.
const DURATION: Duration = Duration::from_secs(12);
/// The end of that, in which we begin no write, so that those under way can finish.
pub(super) const MARGIN: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_secs(3);

/// The Leases of the daemon's namespace, and who we are to them.
#[derive(Clone)]
pub struct Leases {
    pub(super) cluster: Arc<Cluster>,
    pub(super) namespace: String,
    pub(super) folder_id: String,
    /// `<cache folder's id>_<this process>`.
    pub(super) identity: String,
}

impl Leases {
    /// The caller holds the lock on the cache folder that `folder_id` stands for, so no earlier user of it is alive.
    pub fn new(cluster: Arc<Cluster>, namespace: &str, folder_id: &str) -> Self {
        let identity = format!("{folder_id}_{:08x}", fastrand::u32(..));
        Self { cluster, namespace: namespace.to_owned(), folder_id: folder_id.to_owned(), identity }
    }

    pub(super) fn kind() -> Kind {
        Kind::known(API_VERSION, "Lease", "leases", true)
    }

    pub(super) fn blank(name: &str) -> Value {
        json!({"apiVersion": API_VERSION, "kind": "Lease", "metadata": {"name": name}, "spec": {}})
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Value>, ApiError> {
        match self.send(Method::GET, &self.path(name), &Value::Null).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// With no resource version, so that the answer is no older than our last write.
    pub(super) async fn labelled(&self, label: &str) -> Result<Vec<Value>, ApiError> {
        let url = format!("{}?labelSelector={label}", Self::kind().collection_path(&self.namespace));
        Ok(self.send(Method::GET, &url, &Value::Null).await?.list("items").to_vec())
    }

    /// A conflict if anyone has written it since it was read, or has made it.
    pub(super) async fn put(&self, lease: &Value) -> Result<Value, ApiError> {
        match lease["metadata"].has("resourceVersion") {
            true => self.send(Method::PUT, &self.path(name(lease)), lease).await,
            false => self.send(Method::POST, &Self::kind().collection_path(&self.namespace), lease).await,
        }
    }

    /// Whoever wrote it last.
    pub(super) async fn overwrite(&self, lease: &Value) -> Result<(), ApiError> {
        let url = format!("{}?fieldManager={DAEMON_MANAGER}&force=true", self.path(name(lease)));
        self.exchange(Method::PATCH, &url, "application/apply-patch+yaml", lease).await.map(drop)
    }

    /// A conflict if anyone has written it since it was read.
    pub(super) async fn remove(&self, lease: &Value) -> Result<(), ApiError> {
        let options = json!({"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}});
        match self.exchange(Method::DELETE, &self.path(name(lease)), "application/json", &options).await {
            Err(error) if error.is_not_found() => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// The one other write that has to precede a Lease.
    async fn make_namespace(&self) -> Result<(), ApiError> {
        let looked = self.send(Method::GET, &format!("/api/v1/namespaces/{}", self.namespace), &Value::Null).await;
        if looked.is_err_and(|error| error.is_not_found()) {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
            self.send(Method::POST, "/api/v1/namespaces", &namespace).await?;
        }
        Ok(())
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", Self::kind().collection_path(&self.namespace))
    }

    async fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, ApiError> {
        let query = if method == Method::GET { String::new() } else { format!("?fieldManager={DAEMON_MANAGER}") };
        self.exchange(method, &format!("{path}{query}"), "application/json", body).await
    }

    async fn exchange(&self, method: Method, url: &str, content_type: &str, body: &Value) -> Result<Value, ApiError> {
        let body = match method {
            Method::GET => Bytes::new(),
            _ if self.cluster.gate.is_observing() => return Err(ApiError::Observing),
            _ => body.to_string().into(),
        };
        Ok(serde_json::from_str(&self.cluster.api.call_now(method, url, content_type, body).await?)?)
    }
}

/// A Lease as we last saw it, and since when it has been so.
pub(super) struct Sighting {
    pub lease: Value,
    since: Instant,
}

impl Sighting {
    pub fn new(lease: Value, earlier: Option<Self>) -> Self {
        earlier.filter(|it| it.lease == lease).unwrap_or_else(|| Self { lease, since: Instant::now() })
    }

    pub fn time_left(&self) -> Duration {
        let stated = self.lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
        stated.saturating_sub(self.since.elapsed())
    }
}

pub(super) struct Lease {
    leases: Leases,
    name: String,
    /// Until our first look, the holder may be a dead process of this same cache folder.
    may_reclaim: bool,
    pub seen: Option<Sighting>,
    /// Set while we hold it.
    pub until: Option<Deadline>,
    /// Cleared whenever we take it.
    pub is_unbroken: bool,
    renew_at: Option<Deadline>,
}

impl Lease {
    pub fn new(leases: &Leases, name: String) -> Self {
        let (seen, until, renew_at) = (None, None, None);
        Self { leases: leases.clone(), name, may_reclaim: true, seen, until, is_unbroken: false, renew_at }
    }

    pub fn holder(&self) -> &str {
        self.seen.as_ref().map_or("", |seen| holder(&seen.lease))
    }

    /// Has the next [`Self::hold`] ask the server, even if the last renewal is fresh.
    pub fn doubt(&mut self) {
        self.renew_at = None;
    }

    /// Takes it if it is free, and renews it if that is due. `metadata` is a merge patch for each write.
    pub async fn hold(&mut self, metadata: &Value) -> Result<(), ApiError> {
        if self.renew_at.is_some_and(Deadline::is_ahead) {
            return Ok(());
        }
        if let Some(ours) = self.ours() {
            match self.write(ours, metadata).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                outcome => return outcome,
            }
        }
        self.look().await?;
        let Some(seen) = &self.seen else {
            self.leases.make_namespace().await?;
            return self.write(Leases::blank(&self.name), metadata).await;
        };
        let holder = holder(&seen.lease);
        let is_our_ghost = self.may_reclaim && holder.starts_with(&format!("{}_", self.leases.folder_id));
        if holder.is_empty() || holder == self.leases.identity || is_our_ghost || seen.time_left().is_zero() {
            return self.write(seen.lease.clone(), metadata).await;
        }
        self.may_reclaim = false;
        Ok(())
    }

    /// The Lease as it is now, if it is ours. A renewal may have been cut short, so what we last saw will not do.
    pub async fn let_go(&mut self) -> Result<Option<Value>, ApiError> {
        self.look().await?;
        Ok(self.ours())
    }

    fn ours(&self) -> Option<Value> {
        self.seen.as_ref().filter(|_| self.holder() == self.leases.identity).map(|seen| seen.lease.clone())
    }

    async fn look(&mut self) -> Result<(), ApiError> {
        self.seen = self.leases.get(&self.name).await?.map(|lease| Sighting::new(lease, self.seen.take()));
        if self.holder() != self.leases.identity {
            (self.until, self.is_unbroken) = (None, false);
        }
        Ok(())
    }

    async fn write(&mut self, mut lease: Value, metadata: &Value) -> Result<(), ApiError> {
        let (until, renew_at) = (Deadline::after(DURATION - MARGIN), Deadline::after(RENEW_EVERY));
        let (identity, now) = (&self.leases.identity, format!("{:.6}", Timestamp::now()));
        if holder(&lease) != identity {
            let transitions = lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count + 1);
            lease["spec"] = json!({"holderIdentity": identity, "acquireTime": now, "leaseTransitions": transitions});
        }
        lease["spec"]["renewTime"] = now.into();
        lease["spec"]["leaseDurationSeconds"] = DURATION.as_secs().into();
        json_patch::merge(&mut lease["metadata"], metadata);
        self.seen = Some(Sighting::new(self.leases.put(&lease).await?, None));
        (self.may_reclaim, self.until, self.renew_at) = (false, Some(until), Some(renew_at));
        Ok(())
    }
}

pub(super) fn holder(lease: &Value) -> &str {
    lease["spec"].text("holderIdentity")
}

pub(super) fn name(lease: &Value) -> &str {
    lease["metadata"].text("name")
}
