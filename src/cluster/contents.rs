//! Looks up what a Namespace, a CRD or a volume holds.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{ApiError, Cluster, Kind, Page, Selection};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::plan::guard::Contents;

/// How many objects of each kind are looked at.
const SAMPLE: usize = 500;

impl Cluster {
    pub async fn contents(&self, live: &Live) -> Contents {
        let found = match live.key.kind.as_str() {
            "Namespace" => self.namespace_contents(&live.key.name).await,
            "CustomResourceDefinition" => self.instances(&live.to_value()).await,
            _ => return volume(&live.to_value()),
        };
        found.map_or_else(|error| Contents::Unknown(error.to_string()), |(keys, more)| Contents::Objects { keys, more })
    }

    async fn namespace_contents(&self, namespace: &str) -> Result<(Vec<ResourceKey>, bool), ApiError> {
        let stores_things = |kind: &Kind| {
            let can = |verb: &str| kind.verbs.iter().any(|known| known == verb);
            let derived = matches!(
                (kind.gvk.group.as_str(), kind.gvk.kind.as_str()),
                ("" | "events.k8s.io", "Event") | ("", "Endpoints")
            );
            kind.namespaced && can("list") && can("delete") && !derived
        };
        let kinds = self.all_kinds(false).await?;
        let lists: Vec<_> = kinds
            .iter()
            .filter(|kind| stores_things(kind))
            .map(|kind| self.sample(kind, namespace, is_lost_with_namespace))
            .collect();
        let samples: Vec<_> = stream::iter(lists).buffered(4).try_collect().await?;
        let more = samples.iter().any(|(_, more)| *more);
        Ok((samples.into_iter().flat_map(|(keys, _)| keys).collect(), more))
    }

    /// The metadata of a namespace's objects that have no owner. A kind that cannot be listed is passed over.
    pub async fn unowned(&self, namespace: &str, counts: impl Fn(&Gvk) -> bool) -> Result<Vec<Live>, ApiError> {
        let selection = Selection::namespace(namespace).metadata_only();
        let mut found = Vec::new();
        for kind in self.all_kinds(true).await? {
            if !(kind.namespaced && kind.verbs.iter().any(|verb| verb == "watch") && counts(&kind.gvk)) {
                continue;
            }
            let url = format!("{}limit={SAMPLE}", selection.url(&kind));
            let text = match self.api.get_as(&url, &selection.media_type("List")).await {
                Err(ApiError::Refused { .. }) => continue,
                answer => answer?,
            };
            for item in serde_json::from_str::<Page<'_>>(&text)?.items.unwrap_or_default() {
                let live = Live::parse(&kind.gvk, item.get())?;
                if !live.deleting && live.to_value()["metadata"]["ownerReferences"][0].is_null() {
                    found.push(live);
                }
            }
        }
        Ok(found)
    }

    async fn instances(&self, crd: &Value) -> Result<(Vec<ResourceKey>, bool), ApiError> {
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let gvk = Gvk {
            group: text("/spec/group"),
            version: text("/status/storedVersions/0"),
            kind: text("/spec/names/kind"),
        };
        // A CRD that serves no version may still have objects in storage.
        let kind = self.kind_at_any_version(&gvk).await?.ok_or_else(|| ApiError::NoSuchKind(gvk.to_string()))?;
        self.sample(&kind, "", |_, _| true).await
    }

    async fn sample(
        &self,
        kind: &Kind,
        namespace: &str,
        counts: fn(&ResourceKey, &Value) -> bool,
    ) -> Result<(Vec<ResourceKey>, bool), ApiError> {
        let text = self.api.get(&format!("{}limit={SAMPLE}", Selection::namespace(namespace).url(kind))).await?;
        let (page, mut keys): (Page<'_>, _) = (serde_json::from_str(&text)?, Vec::new());
        for item in page.items.unwrap_or_default() {
            let live = Live::parse(&kind.gvk, item.get())?;
            if !live.deleting && counts(&live.key, &live.to_value()) {
                keys.push(live.key);
            }
        }
        Ok((keys, !page.metadata.r#continue.is_empty()))
    }
}

/// Leaves out what Kubernetes puts in every namespace, and what a controller makes from an object that is counted
/// itself. A volume claim always counts, since no controller can make its data again.
fn is_lost_with_namespace(key: &ResourceKey, object: &Value) -> bool {
    let standard = matches!(
        (key.group.as_str(), key.kind.as_str(), key.name.as_str()),
        ("", "ServiceAccount", "default") | ("", "ConfigMap", "kube-root-ca.crt")
    );
    let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let derived = owners.any(|owner| {
        let from_workload = matches!(owner["apiVersion"].as_str(), Some("apps/v1" | "batch/v1"));
        owner["controller"] == true && (from_workload || owner["kind"] == "Service")
    });
    key.is("", "PersistentVolumeClaim") || !(standard || derived)
}

fn volume(object: &Value) -> Contents {
    let phase = object["status"]["phase"].as_str().unwrap_or("Pending");
    match object["spec"]["volumeName"].as_str() {
        Some(volume) => Contents::Volume(format!("it is bound to volume {volume}")),
        None if !["Pending", "Available"].contains(&phase) => Contents::Volume(format!("it is {phase}")),
        None => Contents::Objects { keys: Vec::new(), more: false },
    }
}
