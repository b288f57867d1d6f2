//! Pods: those that serve, and those that run to an end.

use serde_json::Value;

use super::Health;
use super::HealthCode::{Degraded, Healthy, Progressing, Unknown};
use crate::model::fields::Fields;

pub fn pod(object: &Value) -> Health {
    let (policy, status) = (object["spec"].text("restartPolicy"), &object["status"]);
    let containers = status.list("containerStatuses");
    // A Pod that runs to an end may be a hook. Failing it for a missing image would end the sync, and the hook would
    // still run once the image appeared.
    if policy == "Always" {
        let stuck: Vec<_> = containers.iter().filter_map(why_stuck).collect();
        if !stuck.is_empty() {
            return Degraded.because(stuck.join(", "));
        }
    }
    let code = match (status.text("phase"), policy) {
        ("Failed", _) => return Degraded.because(why_failed(status)),
        ("Succeeded", _) => Healthy,
        ("Running", "Always") if status.true_condition("Ready").is_some() => Healthy,
        ("Running", "Always") if containers.iter().any(|container| container["lastState"].has("terminated")) => {
            Degraded
        }
        ("Pending", _) | ("Running", "Always" | "OnFailure" | "Never") => Progressing,
        _ => Unknown,
    };
    code.because(status.text("message"))
}

fn why_stuck(container: &Value) -> Option<&str> {
    let waiting = &container["state"]["waiting"];
    let reason = waiting.text("reason");
    let is_fault = reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff");
    is_fault.then(|| waiting.text("message"))
}

fn why_failed(status: &Value) -> String {
    let mut containers = status.list("initContainerStatuses").iter().chain(status.list("containerStatuses"));
    match status.text("message") {
        "" => containers.find_map(why_ended_badly).unwrap_or_default(),
        message => message.into(),
    }
}

fn why_ended_badly(container: &Value) -> Option<String> {
    let (name, end) = (container.text("name"), &container["state"]["terminated"]);
    match (end.text("message"), end["exitCode"].as_i64().unwrap_or_default()) {
        ("", _) if end["reason"] == "OOMKilled" => Some(format!("Container {name} ran out of memory (OOMKilled)")),
        ("", 0) => None,
        ("", code) => Some(format!("Container {name} exited with code {code}")),
        (message, _) => Some(message.into()),
    }
}
