//! Every write but the Lease's goes through here, past one check: the project's limits, observe mode and the lease.

use std::borrow::Cow;
use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::api::Headers;
use super::{ApiError, Cluster};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::meta::Head;
use crate::model::redact;
use crate::model::undeclared::drop_undeclared;
use crate::plan::limits::Limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Propagation {
    Foreground,
    Background,
    Orphan,
}

pub enum Patch {
    Merge(Value),
    /// Of JSON Patch.
    Operations(Vec<Value>),
    /// JSON Patch operations that are refused as a conflict if the object has changed.
    IfUnchanged(Vec<Value>),
}

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    cluster: &'a Cluster,
    manager: &'static str,
    limits: Option<&'a Limits>,
    dry_run: bool,
    validates: bool,
    /// It leaves a request, which whoever drives the app carries out.
    is_for_person: bool,
    /// Empty, or with a leading `/`.
    subresource: &'static str,
}

impl Cluster {
    /// For writes on an app's behalf.
    pub fn writer_for_app<'a>(&'a self, limits: &'a Limits) -> Writer<'a> {
        Writer {
            cluster: self,
            manager: crate::model::names::MANAGER,
            limits: Some(limits),
            dry_run: false,
            validates: true,
            is_for_person: false,
            subresource: "",
        }
    }

    /// For what a person asks of an app. That needs no lease, so any replica can take it.
    pub fn writer_for_person(&self) -> Writer<'_> {
        Writer { is_for_person: true, ..self.own_writer(crate::model::names::CLI_MANAGER) }
    }

    /// For our own records, which belong to no project.
    pub fn own_writer(&self, manager: &'static str) -> Writer<'_> {
        Writer {
            cluster: self,
            manager,
            limits: None,
            dry_run: false,
            validates: true,
            is_for_person: false,
            subresource: "",
        }
    }
}

impl Writer<'_> {
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// With `false`, a field that the kind does not have is dropped, and not refused.
    pub fn validating(self, validates: bool) -> Self {
        Self { validates, ..self }
    }

    pub fn of_status(self) -> Self {
        Self { subresource: "/status", ..self }
    }

    /// A server-side apply that takes over conflicting fields.
    pub async fn apply(&self, key: &ResourceKey, body: &Value) -> Result<Arc<Live>, ApiError> {
        let mut body = Cow::Borrowed(body);
        loop {
            match self.write(Method::PATCH, key, version_of(&body), "application/apply-patch+yaml", &body).await {
                Err(ApiError::Refused { message, .. })
                    if !self.validates && drop_undeclared(body.to_mut(), &message) => {}
                answer => return self.hide_secrets(answer, key, &body).await,
            }
        }
    }

    /// Makes the object unless it exists. Returns it if it did.
    pub async fn create_if_absent(&self, key: &ResourceKey, body: &Value) -> Result<Option<Arc<Live>>, ApiError> {
        if self.cluster.get(key, version_of(body)).await?.is_some() {
            return Ok(None);
        }
        self.create(key, body).await
    }

    /// `None` if it exists. The server says so only once it has found the body valid.
    pub async fn create(&self, key: &ResourceKey, body: &Value) -> Result<Option<Arc<Live>>, ApiError> {
        match self.write(Method::POST, key, version_of(body), "application/json", body).await {
            Err(error) if error.is_conflict() => Ok(None),
            answer => self.hide_secrets(answer, key, body).await.map(Some),
        }
    }

    pub async fn patch(&self, live: &Live, patch: Patch) -> Result<Arc<Live>, ApiError> {
        let (content_type, body) = match patch {
            Patch::Merge(body) => ("application/merge-patch+json", body),
            Patch::Operations(operations) => ("application/json-patch+json", operations.into()),
            Patch::IfUnchanged(mut operations) => {
                operations.push(
                    json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live.resource_version}),
                );
                ("application/json-patch+json", operations.into())
            }
        };
        let answer = self.write(Method::PATCH, &live.key, &live.version, content_type, &body).await;
        self.hide_secrets(answer, &live.key, &Value::Null).await
    }

    /// `None` if it has no such finalizer.
    pub async fn remove_finalizer(&self, live: &Live, name: &str) -> Result<Option<Arc<Live>>, ApiError> {
        let Some(index) = live.decode::<Head>()?.metadata.finalizers.iter().position(|it| it == name) else {
            return Ok(None);
        };
        let removal = json!({"op": "remove", "path": format!("/metadata/finalizers/{index}")});
        self.patch(live, Patch::IfUnchanged(vec![removal])).await.map(Some)
    }

    /// For a kind with the status subresource. It is refused if the name has passed to another object.
    pub async fn set_status(&self, live: &Live, status: &Value) -> Result<(), ApiError> {
        let kind = self.cluster.served(&live.gvk()).await?;
        let url = format!("{}/status?fieldManager={}", kind.object_path(&live.key), self.manager);
        let body = json!([
            {"op": "test", "path": "/metadata/uid", "value": live.uid},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let check = || self.check(&live.key);
        self.cluster.api.call(Method::PATCH, &url, "application/json-patch+json", encode(&body), check).await.map(drop)
    }

    /// Deletes this very object in this very state, or fails with a conflict. One that is gone already is no error.
    pub async fn delete(&self, live: &Live, propagation: Propagation) -> Result<(), ApiError> {
        let mut options = json!({
            "propagationPolicy": format!("{propagation:?}"),
            "preconditions": {"uid": live.uid, "resourceVersion": live.resource_version},
        });
        if self.dry_run {
            options["dryRun"] = json!(["All"]);
        }
        match self.send(Method::DELETE, &live.key, &live.version, "application/json", &options).await {
            Err(error) if error.is_not_found() => Ok(()),
            answer => self.hide_secrets(answer, &live.key, &Value::Null).await.map(drop),
        }
    }

    async fn write(
        &self,
        method: Method,
        key: &ResourceKey,
        version: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Arc<Live>, ApiError> {
        let gvk = key.at_version(version);
        let live = Arc::new(Live::parse(&gvk, &self.send(method, key, version, content_type, body).await?)?);
        // An update that takes the last finalizer off a deleted object answers with a body that no longer exists.
        if !self.dry_run && !live.deleting {
            self.cluster.watches_of(&gvk).iter().for_each(|watch| watch.offer(&live));
        }
        Ok(live)
    }

    async fn send(
        &self,
        method: Method,
        key: &ResourceKey,
        version: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<String, ApiError> {
        let kind = self.cluster.served(&key.at_version(version)).await?;
        let mut url = if method == Method::POST {
            kind.collection_path(&key.namespace)
        } else {
            kind.object_path(key) + self.subresource
        };
        if method != Method::DELETE {
            url += &format!("?fieldManager={}", self.manager);
            url += if content_type.contains("apply-patch") { "&force=true" } else { "" };
            url += if self.dry_run { "&dryRun=All" } else { "" };
            url += if self.dry_run && self.validates { "&fieldValidation=Strict" } else { "" };
        }
        let headers = Headers { content_type, impersonate: self.limits.map(Limits::account).transpose()?.flatten() };
        self.cluster.api.call(method, &url, headers, encode(body), || self.check(key)).await
    }

    fn check(&self, key: &ResourceKey) -> Result<(), ApiError> {
        if let Some(limits) = self.limits {
            limits.permit_object(key)?;
        }
        let gate = &self.cluster.gate;
        match if self.dry_run { gate.check_dry_run() } else { gate.check() } {
            Err(ApiError::NoLease) if self.is_for_person => Ok(()),
            verdict => verdict,
        }
    }

    /// Validators and webhooks echo what they refuse: the values that we sent, and those that are stored.
    async fn hide_secrets<T>(
        &self,
        answer: Result<T, ApiError>,
        key: &ResourceKey,
        sent: &Value,
    ) -> Result<T, ApiError> {
        match answer {
            Err(ApiError::Refused { code, message }) if key.is_secret() => {
                let stored = self.cluster.get(key, "v1").await?.map(|live| live.to_value()).unwrap_or_default();
                Err(ApiError::Refused { code, message: redact::message(&message, [sent, &stored]) })
            }
            other => other,
        }
    }
}

fn version_of(body: &Value) -> &str {
    body["apiVersion"].as_str().and_then(|text| text.rsplit('/').next()).unwrap_or_default()
}

/// JSON that is also YAML with the same meaning. The server reads an apply as YAML, which refuses some characters
/// that JSON allows in a string, and takes others for line breaks.
fn encode(body: &Value) -> Vec<u8> {
    let is_unsafe =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let json = body.to_string();
    if !json.contains(is_unsafe) {
        return json.into_bytes();
    }
    let escaped = |c: char| if is_unsafe(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    json.chars().map(escaped).collect::<String>().into_bytes()
}
