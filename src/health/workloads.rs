//! Controllers that keep Pods running, and the objects that scale and protect them.

use serde_json::Value;

use super::Health;
use super::HealthCode::{Degraded, Healthy, Progressing, Suspended, Unknown};
use crate::model::fields::Fields;

/// The conditions, by type and reason, under which an autoscaler cannot do its job.
const AUTOSCALER_FAULTS: &[(&str, &str)] = &[
    ("AbleToScale", "FailedGetScale"),
    ("AbleToScale", "FailedUpdateScale"),
    ("ScalingActive", "FailedComputeMetricsReplicas"),
    ("ScalingActive", "FailedGetExternalMetric"),
    ("ScalingActive", "FailedGetObjectMetric"),
    ("ScalingActive", "FailedGetPodsMetric"),
    ("ScalingActive", "FailedGetResourceMetric"),
    ("ScalingActive", "InvalidSelector"),
];

/// Where `autoscaling/v1`, which has no field for them, keeps the conditions.
const AUTOSCALER_CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

pub fn deployment(object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    if spec["paused"] == true {
        return Suspended.because("The rollout is paused");
    }
    if is_stale(object) {
        return unseen();
    }
    if status.condition("Progressing").is_some_and(|condition| condition["reason"] == "ProgressDeadlineExceeded") {
        return Degraded.because("The rollout made no progress within its deadline");
    }
    let updated = status.count("updatedReplicas");
    let old = status.count("replicas").saturating_sub(updated);
    short_of(updated, spec.count("replicas"), "updated")
        .or_else(|| (old > 0).then(|| Progressing.because(format!("Old Pods still to stop: {old}"))))
        .or_else(|| short_of(status.count("availableReplicas"), updated, "available"))
        .unwrap_or(Healthy.into())
}

pub fn replica_set(object: &Value) -> Health {
    let status = &object["status"];
    if is_stale(object) {
        return unseen();
    }
    if let Some(failure) = status.true_condition("ReplicaFailure") {
        return Degraded.because(failure.text("message"));
    }
    short_of(status.count("availableReplicas"), object["spec"].count("replicas"), "available").unwrap_or(Healthy.into())
}

pub fn daemon_set(object: &Value) -> Health {
    let status = &object["status"];
    if is_stale(object) {
        return unseen();
    }
    let (updated, wanted) = (status.count("updatedNumberScheduled"), status.count("desiredNumberScheduled"));
    if object["spec"]["updateStrategy"]["type"] == "OnDelete" {
        return Healthy.because(progress(updated, wanted, "updated"));
    }
    short_of(updated, wanted, "updated")
        .or_else(|| short_of(status.count("numberAvailable"), wanted, "available"))
        .unwrap_or(Healthy.into())
}

pub fn stateful_set(object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    if status.count("observedGeneration") == 0 || is_stale(object) {
        return unseen();
    }
    let (ready, updated, wanted) =
        (status.count("readyReplicas"), status.count("updatedReplicas"), spec.count("replicas"));
    if let Some(waiting) = short_of(ready, wanted, "ready") {
        return waiting;
    }
    let strategy = &spec["updateStrategy"];
    let waiting = match strategy.text("type") {
        "RollingUpdate" if strategy.has("rollingUpdate") => strategy["rollingUpdate"]["partition"]
            .as_u64()
            .and_then(|held_back| short_of(updated, wanted.saturating_sub(held_back), "updated")),
        "OnDelete" => None,
        _ => (status.text("updateRevision") != status.text("currentRevision"))
            .then(|| Progressing.because(progress(updated, wanted, "updated"))),
    };
    waiting.unwrap_or_else(|| Healthy.because(progress(ready, wanted, "ready")))
}

pub fn autoscaler(object: &Value) -> Health {
    match object["metadata"]["annotations"][AUTOSCALER_CONDITIONS].as_str() {
        Some(text) if object["apiVersion"] == "autoscaling/v1" => match serde_json::from_str::<Option<Vec<_>>>(text) {
            Ok(conditions) => autoscaler_conditions(&conditions.unwrap_or_default()),
            Err(_) => Unknown.because(format!("The annotation {AUTOSCALER_CONDITIONS} is not a JSON list")),
        },
        _ => autoscaler_conditions(object["status"].list("conditions")),
    }
}

fn autoscaler_conditions(conditions: &[Value]) -> Health {
    if let Some(fault) = conditions.iter().find(|c| AUTOSCALER_FAULTS.contains(&(c.text("type"), c.text("reason")))) {
        return Degraded.because(fault.text("message"));
    }
    let works = |c: &&Value| matches!(c.text("type"), "AbleToScale" | "ScalingLimited") && c["status"] == "True";
    match conditions.iter().find(works) {
        Some(condition) => Healthy.because(condition.text("message")),
        None => Progressing.because("The autoscaler is not yet able to scale"),
    }
}

pub fn disruption_budget(object: &Value) -> Health {
    let conditions = object["status"].list("conditions");
    // A budget that allows no disruption for want of Pods is doing what it is for.
    let fault = conditions.iter().find(|c| c["status"] == "False" && c["reason"] != "InsufficientPods");
    match (fault, conditions.last()) {
        (Some(fault), _) => Degraded.because(fault.text("reason")),
        (None, Some(last)) => Healthy.because(last.text("reason")),
        (None, None) => unseen(),
    }
}

/// Whether the status describes an earlier spec.
fn is_stale(object: &Value) -> bool {
    object["metadata"].count("generation") > object["status"].count("observedGeneration")
}

fn unseen() -> Health {
    Progressing.because("Its controller has not yet seen the latest spec")
}

fn short_of(have: u64, wanted: u64, state: &str) -> Option<Health> {
    (have < wanted).then(|| Progressing.because(progress(have, wanted, state)))
}

fn progress(have: u64, wanted: u64, state: &str) -> String {
    format!("{have} of {wanted} Pods are {state}")
}
