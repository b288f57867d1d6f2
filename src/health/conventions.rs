//! Judges a custom resource by the conditions that most controllers write.

use serde_json::Value;

use super::Health;
use super::HealthCode::{Degraded, Healthy, Progressing, Suspended};
use crate::model::fields::Fields;

/// The first of these that an object has says whether it works.
const VERDICTS: [&str; 7] = ["Ready", "Available", "Healthy", "Succeeded", "Programmed", "Accepted", "Established"];

/// What a kind's CRD says of its status. The default is for a kind whose CRD is not at hand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StatusSchema {
    pub has_conditions: bool,
    /// The status is no subresource, so each write to it raises the generation.
    pub raises_generation: bool,
}

impl StatusSchema {
    pub fn of(definition: &Value, version: &str) -> Self {
        let served = definition["spec"].list("versions").iter().find(|it| it["name"] == version);
        served.map_or_else(Self::default, |it| Self {
            has_conditions: it["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"].has("conditions"),
            raises_generation: !it["subresources"].has("status"),
        })
    }

    /// Whether the status is about an earlier spec. `None` if it does not say.
    pub fn is_behind(self, object: &Value) -> Option<bool> {
        let seen =
            |it: &Value| it["observedGeneration"].as_u64().or_else(|| it.text("observedGeneration").parse().ok());
        let status = &object["status"];
        let latest = status.list("conditions").iter().chain([status]).filter_map(seen).max();
        let seen = verdict(status).and_then(seen).or(latest).filter(|_| !self.raises_generation)?;
        Some(seen < object["metadata"].count("generation"))
    }
}

fn verdict(status: &Value) -> Option<&Value> {
    VERDICTS.iter().find_map(|kind| status.condition(kind))
}

pub fn judge(object: &Value, schema: StatusSchema) -> Option<Health> {
    let status = &object["status"];
    let any = |kinds: &[&str]| kinds.iter().find_map(|kind| status.true_condition(kind));
    let (code, condition) = match verdict(status) {
        _ if status.list("conditions").is_empty() => return None,
        _ if schema.is_behind(object) == Some(true) => {
            return Some(Progressing.because("Its controller has not seen this spec yet"));
        }
        _ if let Some(it) = any(&["Stalled", "Degraded", "Failed"]) => (Degraded, it),
        _ if let Some(it) = any(&["Suspended", "Paused"]) => (Suspended, it),
        _ if let Some(it) = any(&["Reconciling"]) => (Progressing, it),
        Some(it) if it["status"] == "True" => (Healthy, it),
        Some(it) if it["status"] == "False" && it["type"] == "Succeeded" => (Degraded, it),
        other => (Progressing, other?),
    };
    Some(code.because(
        [condition.text("message"), condition.text("reason")].into_iter().find(|it| !it.is_empty()).unwrap_or_default(),
    ))
}

/// Whether its kind has conditions, and it has none yet that would give a verdict.
pub fn awaits_conditions(object: &Value, schema: StatusSchema) -> bool {
    schema.has_conditions && object["status"].list("conditions").is_empty()
}

/// Whether a group is not Kubernetes' own. Some that end in `.k8s.io` come from CRDs.
pub fn is_custom(group: &str) -> bool {
    const OWN: &str = "admissionregistration apiextensions apiregistration certificates coordination discovery events \
                       flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling \
                       storage storagemigration";
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(|name| OWN.split(' ').any(|own| own == name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_count_only_for_the_present_spec() {
        let is = |kind: &str, status: &str| json!({"type": kind, "status": status});
        let ready_at = |generation| json!({"type": "Ready", "status": "True", "observedGeneration": generation});
        for (status, expected) in [
            (json!(null), None),
            (json!({"observedGeneration": 1}), None),
            (json!({"conditions": [is("Odd", "False")]}), None),
            (json!({"conditions": [is("Ready", "True"), is("Available", "False")]}), Some(Healthy)),
            (json!({"conditions": [is("Ready", "False")]}), Some(Progressing)),
            (json!({"conditions": [is("Succeeded", "False")]}), Some(Degraded)),
            (json!({"conditions": [is("Ready", "False"), is("Stalled", "True")]}), Some(Degraded)),
            (json!({"conditions": [is("Ready", "True"), is("Reconciling", "True")]}), Some(Progressing)),
            (json!({"conditions": [is("Ready", "True"), is("Paused", "True")]}), Some(Suspended)),
            (json!({"conditions": [is("Stalled", "True")], "observedGeneration": "1"}), Some(Progressing)),
            (json!({"conditions": [ready_at(1)], "observedGeneration": 2}), Some(Progressing)),
            (json!({"conditions": [ready_at(2)]}), Some(Healthy)),
        ] {
            let object = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(judge(&object, StatusSchema::default()).map(|it| it.status), expected, "{status}");
        }
        let lagging = json!({"metadata": {"generation": 2}, "status": {"conditions": [ready_at(1)]}});
        assert_eq!(
            judge(&lagging, StatusSchema { raises_generation: true, has_conditions: true }).unwrap().status,
            Healthy
        );
    }
}
