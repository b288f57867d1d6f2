//! The service catalog, against an independent broker.

mod catalog;
mod faults;
mod lifecycle;
mod peer;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use self::peer::Peer;
use crate::support::cluster::cluster;
use crate::support::rig::{Rig, with};
use crate::support::wait;

const PASSWORD: &str = "the broker's own password";

fn config(name: &str) -> String {
    format!("services: {{enabled: true, namespaces: [{name}-live]}}")
}

fn rig(name: &str) -> Rig<'static> {
    let rig = Rig::with(cluster(), name, &config(name));
    rig.daemon.logged("the service catalog is running");
    rig
}

/// Its id is its first letter.
fn plan(name: &str) -> Value {
    let takes = |fields: Value| {
        let draft = "http://json-schema.org/draft-04/schema#";
        json!({"parameters": {"$schema": draft, "type": "object", "properties": fields, "additionalProperties": false}})
    };
    let fields = json!({"connections": {"type": "integer", "maximum": 100}, "key": {"type": "string", "minLength": 8}});
    let instance =
        json!({"create": takes(with(fields.clone(), json!({"region": {"type": "string"}}))), "update": takes(fields)});
    let schemas = json!({"service_instance": instance, "service_binding": {"create": takes(json!({}))}});
    json!({"id": &name[..1], "name": name, "description": format!("A {name} one"), "schemas": schemas})
}

fn postgresql(plans: &[&str]) -> Value {
    let plans = Vec::from_iter(plans.iter().map(|name| plan(name)));
    json!({"id": "pg", "name": "postgresql", "description": "SQL", "bindable": true, "plan_updateable": true, "plans": plans})
}

/// For a broker that takes the login which [`Rig::add_broker`] gives it.
fn offering(service: Value) -> Value {
    json!({"services": [service], "login": format!("Basic {}", STANDARD.encode(format!("platform:{PASSWORD}")))})
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "windlass.dev/v1alpha1", "kind": format!("Service{kind}"), "metadata": {"name": name}, "spec": spec})
}

fn id(object: &Value) -> &str {
    object["status"]["id"].as_str().unwrap()
}

/// Shows the last object that was seen, if a wait fails.
struct Seen(Value);

impl Drop for Seen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the last status: {}", self.0["status"]);
        }
    }
}

impl Rig<'_> {
    fn namespace_of(&self, kind: &str) -> &str {
        if kind == "Broker" { &self.home } else { &self.live }
    }

    fn service_path(&self, kind: &str, name: &str) -> String {
        let (namespace, plural) = (self.namespace_of(kind), format!("service{}s", kind.to_lowercase()));
        format!("/apis/windlass.dev/v1alpha1/namespaces/{namespace}/{plural}/{name}")
    }

    fn declare(&self, kind: &str, name: &str, spec: Value) {
        let place = json!({"metadata": {"namespace": self.namespace_of(kind)}});
        self.cluster.apply(&with(object(kind, name, spec), place).to_string());
    }

    fn put_secret(&self, namespace: &str, name: &str, data: Value) {
        let metadata = json!({"name": name, "namespace": namespace});
        self.cluster.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}).to_string(),
        );
    }

    /// A key of a Secret in the live namespace.
    fn credential(&self, name: &str, key: &str) -> Option<String> {
        let secret = self.get(&format!("secrets/{name}"))?;
        String::from_utf8(STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
    }

    fn add_broker(&self, name: &str, peer: &Peer) {
        self.put_secret(&self.home, "login", json!({"username": "platform", "password": PASSWORD}));
        self.declare("Broker", name, json!({"url": peer.url, "auth": {"basic": {"secretRef": {"name": "login"}}}}));
    }

    /// Waits until the present spec has a Ready condition with this reason, and with this text in its message.
    #[track_caller]
    fn stands(&self, kind: &str, name: &str, reason: &str, text: &str) -> Value {
        let mut seen = Seen(Value::Null);
        wait::until(&format!("{kind} {name} to be {reason} with {text:?}"), || {
            seen.0 = self.cluster.get(&self.service_path(kind, name))?;
            let (status, ready) = (&seen.0["status"], &seen.0["status"]["conditions"][0]);
            let is_current = status["observedGeneration"] == seen.0["metadata"]["generation"];
            (is_current && ready["reason"] == reason && ready["message"].as_str()?.contains(text))
                .then(|| seen.0.clone())
        })
    }

    #[track_caller]
    fn await_end(&self, kind: &str, name: &str) {
        wait::that(&format!("{kind} {name} to go"), || self.cluster.get(&self.service_path(kind, name)).is_none());
    }

    fn abandon(&self, kind: &str, name: &str) {
        let change = json!({"metadata": {"annotations": {"windlass.dev/abandon": "true"}}});
        self.cluster.patch(&self.service_path(kind, name), "kubectl-annotate", change);
    }
}
