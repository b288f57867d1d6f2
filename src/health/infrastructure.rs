//! What workloads stand on: addresses, volumes and APIs.

use serde_json::Value;

use super::Health;
use super::HealthCode::{Degraded, Healthy, Progressing, Unknown};
use crate::model::fields::Fields;

pub fn service(object: &Value) -> Health {
    if object["spec"]["type"] == "LoadBalancer" { load_balancer(object) } else { Healthy.into() }
}

pub fn load_balancer(object: &Value) -> Health {
    match object["status"]["loadBalancer"].list("ingress") {
        [] => Progressing.because("No load balancer has given it an address yet"),
        _ => Healthy.into(),
    }
}

pub fn volume_claim(object: &Value) -> Health {
    match object["status"].text("phase") {
        "Bound" => Healthy.into(),
        "Pending" => Progressing.because("No volume is bound yet"),
        "Lost" => Degraded.because("Its volume is gone"),
        _ => Unknown.into(),
    }
}

pub fn api_service(object: &Value) -> Health {
    let Some(available) = object["status"].condition("Available") else {
        return Progressing.because("The API server has not checked it yet");
    };
    let code = if available["status"] == "True" { Healthy } else { Progressing };
    code.because(format!("{}: {}", available.text("reason"), available.text("message")))
}

/// A CustomResourceDefinition.
pub fn definition(object: &Value) -> Health {
    let status = &object["status"];
    if object["metadata"].has("deletionTimestamp") {
        return Progressing.because("Being deleted");
    }
    match status.list("conditions") {
        [] => Progressing.because("The API server has not checked it yet"),
        conditions => conditions.iter().find_map(definition_obstacle).unwrap_or_else(|| {
            status.true_condition("Established").map_or(Degraded.because("Its kind is not served"), |_| Healthy.into())
        }),
    }
}

fn definition_obstacle(condition: &Value) -> Option<Health> {
    let (code, summary) = match (condition.text("type"), condition.text("status")) {
        ("Terminating", "True") => (Progressing, "Being deleted"),
        ("NamesAccepted", "False") => (Degraded, "Its names were refused"),
        ("NonStructuralSchema", "True") => (Degraded, "Its schema is not structural"),
        ("Established", holds) if holds != "True" && condition["reason"] == "Installing" => (Progressing, "Installing"),
        ("Established", "False") if condition["reason"] == "InvalidCABundle" => (Degraded, "Its kind is not served"),
        _ => return None,
    };
    Some(match condition.text("message") {
        "" => code.because(summary),
        detail => code.because(format!("{summary}: {detail}")),
    })
}
