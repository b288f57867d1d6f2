//! Brings a manifest into the form that we apply and compare.

use serde_json::Value;

use crate::model::key::ResourceKey;
use crate::model::manifest::fold_string_data;
use crate::model::names::{ANNOUNCE, BASELINE, CLUSTER, LAST_APPLIED, OUTBOX, PLUGINS, TOOL};

/// What the server fills in. A manifest that was exported from a cluster still has these.
const SERVER_SET: &[&str] = &[
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// `manifest` as the object `key`, without what only the server may set.
pub fn prepare(manifest: Value, key: &ResourceKey) -> Value {
    let mut manifest = fold_string_data(manifest);
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.retain(|name, _| {
                ![LAST_APPLIED, ANNOUNCE, BASELINE, CLUSTER, OUTBOX, PLUGINS, TOOL].contains(&name.as_str())
            });
        }
        let empty = |value: &Value| value.is_null() || value.as_object().is_some_and(|map| map.is_empty());
        metadata.retain(|name, value| !SERVER_SET.contains(&name.as_str()) && !empty(value));
        match key.namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".into(), namespace.into()),
        };
    }
    super::injected::drop_placeholders(key, &mut manifest);
    // An Application's status is its inventory, and no subresource shields it from a manifest.
    if let (true, Some(fields)) = (key.is_application(), manifest.as_object_mut()) {
        fields.remove("status");
    }
    manifest
}

/// Clears the defaulted `rollingUpdate` of a workload that now asks for another strategy. Nobody owns a default, so
/// the apply would leave it in place, and the server rejects the two together.
pub fn clear_stale_strategy(manifest: &mut Value, live: &Value) {
    for field in ["strategy", "updateStrategy"] {
        let strategy = &manifest["spec"][field];
        let leaves_rolling = strategy["type"].as_str().is_some_and(|kind| ["Recreate", "OnDelete"].contains(&kind));
        let stale = strategy.get("rollingUpdate").is_none() && live["spec"][field]["rollingUpdate"].is_object();
        if manifest["apiVersion"] == "apps/v1" && leaves_rolling && stale {
            manifest["spec"][field]["rollingUpdate"] = Value::Null;
        }
    }
}
