//! Judges whether a live object is healthy, with Argo CD's verdicts. Only `lua` touches a clock, and nothing a network.

pub mod application;
mod batch;
pub mod cluster_api;
pub mod conventions;
mod infrastructure;
mod lua;
mod pod;
mod scripts;
mod services;
#[cfg(test)]
mod tests;
mod workloads;

use std::fmt;

use serde_json::Value;

pub use self::conventions::StatusSchema;
pub use self::lua::Script;
pub use self::scripts::Scripts;
use crate::model;
use crate::model::cluster_api::Object;
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::names::HOOK_FINALIZER;

/// Declared, and so ordered, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HealthCode {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    Unknown,
}

impl HealthCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "Healthy",
            Self::Suspended => "Suspended",
            Self::Progressing => "Progressing",
            Self::Missing => "Missing",
            Self::Degraded => "Degraded",
            Self::Unknown => "Unknown",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let all = [Self::Healthy, Self::Suspended, Self::Progressing, Self::Missing, Self::Degraded, Self::Unknown];
        all.into_iter().find(|code| code.as_str() == name)
    }

    pub fn because(self, message: impl Into<String>) -> Health {
        Health { status: self, message: message.into() }
    }
}

impl fmt::Display for HealthCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    pub status: HealthCode,
    /// Empty where there is nothing to add.
    pub message: String,
}

impl From<HealthCode> for Health {
    fn from(status: HealthCode) -> Self {
        status.because("")
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.message.is_empty() { self.status.fmt(f) } else { write!(f, "{}: {}", self.status, self.message) }
    }
}

/// Whether it is being deleted, which comes before any check. A hook that stays for its result to be read is not.
pub fn is_leaving(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata.has("deletionTimestamp") && !metadata.list("finalizers").iter().any(|name| name == HOOK_FINALIZER)
}

/// By the built-in checks. `None` for a kind that has none, unless the object is leaving.
pub fn assess(object: &Value) -> Option<Health> {
    let group = object.text("apiVersion").split_once('/').map_or("", |(group, _)| group);
    let key = ResourceKey::new(group, object.text("kind"), "", "");
    if cluster_api::covers(&key) {
        return Object::new(&key, || object.clone()).map(|it| cluster_api::judge(&it));
    } else if group == model::services::GROUP && model::services::KINDS.contains(&key.kind.as_str()) {
        return Some(services::judge(object));
    } else if is_leaving(object) {
        return Some(HealthCode::Progressing.because("Being deleted"));
    }
    let check = match (group, object.text("kind")) {
        ("", "PersistentVolumeClaim") => infrastructure::volume_claim,
        ("", "Pod") => pod::pod,
        ("", "Service") => infrastructure::service,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => infrastructure::definition,
        ("apiregistration.k8s.io", "APIService") => infrastructure::api_service,
        ("apps", "DaemonSet") => workloads::daemon_set,
        ("apps", "Deployment") => workloads::deployment,
        ("apps", "ReplicaSet") => workloads::replica_set,
        ("apps", "StatefulSet") => workloads::stateful_set,
        ("argoproj.io", "Workflow") => batch::workflow,
        ("autoscaling", "HorizontalPodAutoscaler") => workloads::autoscaler,
        ("batch", "CronJob") => batch::cron_job,
        ("batch", "Job") => batch::job,
        ("extensions" | "networking.k8s.io", "Ingress") => infrastructure::load_balancer,
        ("policy", "PodDisruptionBudget") => workloads::disruption_budget,
        _ => return None,
    };
    Some(check(object))
}

/// The worst of the codes. Nothing at all is healthy.
pub fn worst(codes: impl IntoIterator<Item = HealthCode>) -> HealthCode {
    codes.into_iter().max().unwrap_or(HealthCode::Healthy)
}
