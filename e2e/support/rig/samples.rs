//! Objects and pieces of spec that many tests use.

use std::fs;

use serde_json::{Value, json};

pub fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: '{name}'\ndata:\n  value: '{value}'\n")
}

pub fn annotated_map(name: &str, annotation: &str) -> String {
    config_map(name, "1").replace("data:\n  value", &format!("  annotations:\n    {annotation}\ndata:\n  value"))
}

/// A Deployment named `web`. `change` is a merge patch on its one container.
pub fn deployment(change: Value) -> String {
    let mut container = json!({"name": "web", "image": "web:1", "ports": [{"containerPort": 80}]});
    json_patch::merge(&mut container, &change);
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}).to_string()
}

/// The CRD of the kind `Widget` in this group.
pub fn widget_crd(group: &str) -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let metadata = json!({"name": format!("widgets.{group}")});
    let (api_version, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}).to_string()
}

pub fn manual() -> Value {
    json!({"syncPolicy": null})
}

pub fn without_self_heal() -> Value {
    json!({"syncPolicy": {"automated": {"selfHeal": false}}})
}

/// `value` after a merge patch.
pub fn with(mut value: Value, change: Value) -> Value {
    json_patch::merge(&mut value, &change);
    value
}

/// A file of `examples/`.
pub fn example(path: &str) -> String {
    fs::read_to_string(format!("{}/examples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
