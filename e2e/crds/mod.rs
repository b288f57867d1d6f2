//! CRDs: arriving, changing and changing version, the daemon's own, and protected objects.

mod migration;
mod own;
mod protection;
mod updates;

use serde_json::{Value, json};

use crate::support::rig::{Rig, condition, with};
use crate::support::wait;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// A served version whose `spec` has these properties.
fn version(name: &str, is_storage: bool, properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    json!({"name": name, "served": true, "storage": is_storage, "schema": {"openAPIV3Schema": schema}})
}

/// Properties from as in `size:integer colour:string`.
fn fields(line: &str) -> Value {
    line.split_whitespace()
        .map(|it| it.split_once(':').unwrap())
        .map(|(name, kind)| (name, json!({"type": kind})))
        .collect()
}

/// Each test has the kind `Widget` in a group of its own.
impl Rig<'_> {
    fn group(&self) -> String {
        format!("{}.test", self.home)
    }

    fn crd(&self, versions: &[Value]) -> Value {
        let crd = serde_json::from_str(&crate::support::rig::widget_crd(&self.group())).unwrap();
        with(crd, json!({"spec": {"versions": versions}}))
    }

    /// Writes the CRD with only v1, for the app `shop`.
    fn write_schema(&self, properties: Value) {
        self.write_object("shop", &self.crd(&[version("v1", true, properties)]));
    }

    fn crd_path(&self) -> String {
        format!("{CRDS}/widgets.{}", self.group())
    }

    fn live_crd(&self) -> Value {
        self.cluster.get(&self.crd_path()).unwrap()
    }

    fn widget(&self, version: &str, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": name, "namespace": self.live});
        json!({"apiVersion": format!("{}/{version}", self.group()), "kind": "Widget", "metadata": metadata, "spec": spec})
    }

    fn widgets(&self, version: &str) -> String {
        format!("/apis/{}/{version}/namespaces/{}/widgets", self.group(), self.live)
    }

    fn widget_spec(&self, version: &str, name: &str) -> Value {
        wait::until(name, || self.cluster.get(&format!("{}/{name}", self.widgets(version))))["spec"].take()
    }
}
