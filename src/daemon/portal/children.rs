//! One level of an app's tree. Nothing watches these objects, so they are read when someone asks.

use serde::Serialize;
use serde_json::Value;

use super::ReadError;
use super::tree::{Tree, containers};
use crate::cluster::Kind;
use crate::health::{self, Health, StatusSchema, conventions};
use crate::model::application::HealthStatus;
use crate::model::condition::shorten;
use crate::model::fields::Fields;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::redact::url_logins;
use crate::task::blocking;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Child {
    key: ResourceKey,
    health: Option<HealthStatus>,
    created_at: String,
    info: Vec<String>,
    containers: Vec<String>,
    leaf: bool,
}

enum Makes {
    Nothing,
    Only(Gvk),
    /// Nothing tells what the controller of a custom kind makes.
    Anything,
}

fn makes(key: &ResourceKey) -> Makes {
    let only = |api_version, kind| Makes::Only(Gvk::new(api_version, kind));
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => only("apps/v1", "ReplicaSet"),
        ("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet") => only("v1", "Pod"),
        ("batch", "Job") | ("", "ReplicationController") => only("v1", "Pod"),
        ("batch", "CronJob") => only("batch/v1", "Job"),
        ("", "Service") => only("discovery.k8s.io/v1", "EndpointSlice"),
        (group, _) if conventions::is_custom(group) && !key.is_application() => Makes::Anything,
        _ => Makes::Nothing,
    }
}

/// Whether finding its children takes a list of every kind.
pub fn takes_a_search(key: &ResourceKey) -> bool {
    matches!(makes(key), Makes::Anything)
}

/// Labels that all of its children have.
fn labels(key: &ResourceKey, object: &Value) -> String {
    if key.is("", "Service") {
        return format!("kubernetes.io/service-name={}", key.name);
    }
    let labels = object["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    Vec::from_iter(labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?)))).join(",")
}

impl Tree {
    /// The newest come first within each kind.
    pub async fn children(&self, key: &ResourceKey) -> Result<Vec<Child>, ReadError> {
        let parent = self.prove(key).await?;
        let (kinds, labels) = match makes(key) {
            Makes::Nothing => return Ok(Vec::new()),
            Makes::Only(gvk) => (Vec::from_iter(self.cluster.kind(&gvk).await?), labels(key, &parent.to_value())),
            Makes::Anything => {
                let counts = |kind: &Kind| {
                    let Gvk { group, kind: name, .. } = &kind.gvk;
                    let may_be_here =
                        || kind.namespaced && self.permits(&ResourceKey::new(group, name, &key.namespace, ""));
                    name != "Event" && (key.namespace.is_empty() || may_be_here())
                };
                (self.cluster.stored_kinds(counts).await?, String::new())
            }
        };
        let mut children = Vec::new();
        for live in self.cluster.owned_by(&parent, &kinds, &labels).await? {
            if self.permits(&live.key) {
                children.push(self.child(live).await);
            }
        }
        children.sort_by(|a, b| (&a.key.kind, &b.created_at, &a.key).cmp(&(&b.key.kind, &a.created_at, &b.key)));
        Ok(children)
    }

    async fn child(&self, live: Live) -> Child {
        let object = live.to_value();
        let health = self.judge(&live.key, &object).await.map(|it| HealthStatus {
            status: it.status.to_string(),
            message: shorten(&url_logins(&it.message)),
            last_transition_time: None,
        });
        Child {
            health,
            created_at: object["metadata"].text("creationTimestamp").to_owned(),
            info: info(&live.key, &object),
            containers: containers(&live.key, &object),
            leaf: matches!(makes(&live.key), Makes::Nothing),
            key: live.key,
        }
    }

    async fn judge(&self, key: &ResourceKey, object: &Value) -> Option<Health> {
        let library = self.portal.0.library.read().1.clone();
        let script =
            [&self.argo.health].into_iter().chain(&library.shelves).find_map(|it| it.find(&key.group, &key.kind));
        // A script's message could quote a Secret.
        if let Some(script) = script.filter(|_| !key.is_secret() && !health::is_leaving(object)).cloned() {
            let object = object.clone();
            return blocking(move || script.judge(object)).await;
        }
        let by_convention = || conventions::judge(object, StatusSchema::default());
        health::assess(object).or_else(|| conventions::is_custom(&key.group).then(by_convention).flatten())
    }
}

/// What `kubectl get` would say.
fn info(key: &ResourceKey, object: &Value) -> Vec<String> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let mut info = match (key.group.as_str(), key.kind.as_str()) {
        ("", "Pod") => {
            let states = || status.list("initContainerStatuses").iter().chain(status.list("containerStatuses"));
            let reason = states().map(|it| it["state"]["waiting"].text("reason")).find(|it| !it.is_empty());
            let ready = status.list("containerStatuses").iter().filter(|it| it["ready"] == true).count();
            let restarts: u64 = states().map(|it| it.count("restartCount")).sum();
            vec![
                reason.unwrap_or(status.text("phase")).to_owned(),
                format!("{ready}/{} ready", spec.list("containers").len()),
                match restarts {
                    0 => String::new(),
                    1 => "1 restart".into(),
                    _ => format!("{restarts} restarts"),
                },
                spec.text("nodeName").to_owned(),
            ]
        }
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") => {
            let revision = object["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str();
            let ready = format!("{}/{} ready", status.count("readyReplicas"), spec.count("replicas"));
            vec![ready, revision.map(|it| format!("revision {it}")).unwrap_or_default()]
        }
        ("discovery.k8s.io", "EndpointSlice") => vec![format!("endpoints: {}", object.list("endpoints").len())],
        _ => vec![shorten(status.text("phase"))],
    };
    info.retain(|text| !text.is_empty());
    info
}
