//! Cluster API's kinds. Their phases mislead: a Machine stays Running when its Node fails. So conditions decide.

use serde_json::Value;

use super::Health;
use super::HealthCode::{Degraded, Healthy, Progressing, Suspended};
use crate::model::cluster_api::{Object, Role};
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::version::Version;

const UNSEEN: &str = "Its controller has not seen this spec yet";

/// The control planes of other providers have conditions of their own.
pub fn covers(key: &ResourceKey) -> bool {
    Role::of(key).is_some_and(|role| role != Role::ControlPlane || key.kind == "KubeadmControlPlane")
}

pub fn judge(it: &Object) -> Health {
    if it.is_deleting() {
        let step = with(it, "Deleting", "True")
            .or_else(|| first_with(it, &["DrainingSucceeded", "VolumeDetachSucceeded"], "False"));
        return Progressing.because(step.unwrap_or_else(|| "Being deleted".into()));
    } else if it.is_paused() || with(it, "Paused", "True").is_some() {
        return Suspended.because("It is paused");
    } else if is_unseen(it) {
        return Progressing.because(UNSEEN);
    }
    match (failure(it), obstacle(it)) {
        (Some(why), _) => Degraded.because(why),
        (None, Some(why)) => Progressing.because(why),
        (None, None) => Healthy.into(),
    }
}

/// Why a control plane or a pool has yet to finish its last change.
pub fn unfinished(it: &Object) -> Option<String> {
    let (status, asked) = (&it.value["status"], it.value["spec"]["replicas"].as_u64());
    let counts = ["/upToDateReplicas", "/v1beta2/upToDateReplicas", "/updatedReplicas"];
    let updated = counts.iter().find_map(|place| status.pointer(place)?.as_u64());
    let short = |count: Option<u64>, what: &str| {
        count
            .zip(asked)
            .filter(|(count, asked)| count != asked)
            .map(|(count, asked)| format!("{count} Machines {what}, of {asked}"))
    };
    // A scale-down names the drain that is stuck, where a rollout only counts.
    (is_unseen(it).then(|| UNSEEN.to_owned()))
        .or_else(|| first_with(it, &["ScalingDown", "RollingOut", "ScalingUp", "Updating"], "True"))
        .or_else(|| first_with(it, &["MachinesUpToDate", "MachinesSpecUpToDate"], "False"))
        .or_else(|| other_version(it))
        .or_else(|| short(updated, "are up to date"))
        .or_else(|| short(status["replicas"].as_u64(), "exist"))
        .or_else(|| with(it, "Available", "False"))
}

fn is_unseen(it: &Object) -> bool {
    let status = &it.value["status"];
    let seen = status["observedGeneration"].as_u64();
    status.is_null() || seen.is_some_and(|seen| seen < it.value["metadata"].count("generation"))
}

fn other_version(it: &Object) -> Option<String> {
    let wanted = it.version()?;
    // A managed control plane may patch itself.
    let may_be_ahead = !covers(&it.key) || it.role == Role::Cluster;
    let is_other = |running: &Version| !(running.fits(wanted) || may_be_ahead && *running > wanted);
    let running = it.running_versions().into_iter().find(is_other)?;
    Some(format!("It runs {running}, and not yet {wanted}"))
}

/// What needs a person. All else may be a step on the way, as a new Node is NotReady until it has a network.
fn failure(it: &Object) -> Option<String> {
    let status = &it.value["status"];
    // At v1beta1, the parts of a control plane pass through errors in any rollout.
    let is_error = |condition: &&Value| condition["severity"] == "Error" && unfinished(it).is_none();
    let has_lost_its_node = |condition: &&Value| {
        it.node().is_some()
            && with(it, "Updating", "True").is_none()
            && (condition["status"] == "Unknown" || condition["reason"] == "NodeDeleted")
    };
    // At v1beta2 these two are elsewhere, and no longer final.
    let stated = ["failureMessage", "failureReason"].iter().find_map(|field| status[field].as_str()).map(str::to_owned);
    stated
        .or_else(|| (status["phase"] == "Failed").then(|| "Its phase is Failed".into()))
        .or_else(|| status.condition("Ready").filter(is_error).map(describe))
        .or_else(|| it.condition("Updating").filter(|it| it["reason"] == "InPlaceUpdateFailed").map(describe))
        .or_else(|| with(it, "HealthCheckSucceeded", "False"))
        .or_else(|| with(it, "Remediating", "True"))
        .or_else(|| {
            ["NodeReady", "NodeHealthy"]
                .iter()
                .find_map(|kind| it.condition(kind))
                .filter(has_lost_its_node)
                .map(describe)
        })
}

fn obstacle(it: &Object) -> Option<String> {
    let (verdicts, parts): (&[_], &[_]) = match it.role {
        Role::Machine => (&["Ready"], &["NodeHealthy", "NodeReady", "Available"]),
        Role::Cluster => {
            (&["Available", "Ready"], &["TopologyReconciled", "ControlPlaneMachinesUpToDate", "WorkerMachinesUpToDate"])
        }
        Role::ControlPlane | Role::Pool => (&["Available", "Ready", "MachinesReady"], &["MachinesReady"]),
    };
    let verdict = verdicts.iter().find_map(|kind| it.condition(kind));
    let is_lacking = |condition: &&Value| condition["status"] != "True";
    unfinished(it)
        .or_else(|| {
            verdict.into_iter().chain(parts.iter().filter_map(|kind| it.condition(kind))).find(is_lacking).map(describe)
        })
        .or_else(|| verdict.is_none().then(|| "Its controller has given no verdict yet".into()))
        .or_else(|| (it.role == Role::Machine && it.node().is_none()).then(|| "It has no Node yet".into()))
}

fn with(it: &Object, kind: &str, status: &str) -> Option<String> {
    it.condition(kind).filter(|condition| condition["status"] == status).map(describe)
}

fn first_with(it: &Object, kinds: &[&str], status: &str) -> Option<String> {
    kinds.iter().find_map(|kind| with(it, kind, status))
}

/// On one line. Cluster API writes a message as a list with a `*` before each item.
fn describe(condition: &Value) -> String {
    let reason = Some(condition.text("reason")).filter(|it| !it.is_empty());
    let head = reason.map_or_else(|| format!("{} is {}", condition.text("type"), condition.text("status")), Into::into);
    let words: Vec<_> = condition.text("message").split_whitespace().filter(|word| *word != "*").collect();
    if words.is_empty() { head } else { format!("{head}: {}", words.join(" ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// From as in `Ready=False:Reason`.
    fn conditions(line: &str) -> Value {
        let condition = |word: &str| {
            let parts = Vec::from_iter(word.split(['=', ':']));
            json!({"type": parts[0], "status": parts[1], "reason": parts.get(2), "severity": parts.get(3)})
        };
        json!({"conditions": Vec::from_iter(line.split_whitespace().map(condition))})
    }

    #[test]
    fn conditions_decide_at_either_version_and_the_phase_does_not() {
        let node = json!({"phase": "Running", "nodeRef": {"name": "n"}});
        let cases = [
            ("Machine", "Ready=True", node.clone(), "Healthy"),
            ("Machine", "Ready=True", json!({}), "Progressing: It has no Node yet"),
            ("Machine", "Ready=False:NotReady NodeReady=False", node.clone(), "Progressing: NotReady"),
            ("Machine", "Ready=Unknown NodeReady=Unknown:Silent", node.clone(), "Degraded: Silent"),
            ("Machine", "Ready=False NodeReady=Unknown Updating=True:InPlace", node.clone(), "Progressing: InPlace"),
            ("Machine", "Updating=True:InPlaceUpdateFailed", node.clone(), "Degraded: InPlaceUpdateFailed"),
            ("Machine", "Ready=False:NoQuota:Error", json!({}), "Degraded: NoQuota"),
            (
                "Machine",
                "Ready=True",
                json!({"nodeRef": {"name": "n"}, "deprecated": {"v1beta1": {"failureReason": "old"}}}),
                "Healthy",
            ),
            ("Machine", "Ready=True Paused=True", node, "Suspended: It is paused"),
            ("MachineSet", "MachinesReady=True", json!({}), "Healthy"),
            ("MachineSet", "MachinesReady=False Remediating=True", json!({}), "Degraded: Remediating is True"),
            (
                "MachineDeployment",
                "Available=True MachinesReady=False:NotReady",
                json!({"phase": "Running"}),
                "Progressing: NotReady",
            ),
            (
                "MachineDeployment",
                "Ready=True",
                json!({"v1beta2": conditions("RollingOut=True:Rolling")}),
                "Progressing: Rolling",
            ),
            (
                "MachineDeployment",
                "Available=True",
                json!({"observedGeneration": 1}),
                "Progressing: Its controller has not seen this spec yet",
            ),
            ("MachinePool", "Paused=False", json!({"deprecated": {"v1beta1": conditions("Ready=True")}}), "Healthy"),
            ("Cluster", "Available=True TopologyReconciled=False:Upgrading", json!({}), "Progressing: Upgrading"),
            (
                "MachineDeployment",
                "Ready=False:Etcd:Error MachinesSpecUpToDate=False:Rolling",
                json!({}),
                "Progressing: Rolling",
            ),
            ("Cluster", "Available=False:NoEtcd", json!({"phase": "Provisioned"}), "Progressing: NoEtcd"),
            ("Cluster", "", json!({"phase": "Provisioned"}), "Progressing: Its controller has given no verdict yet"),
        ];
        for (kind, line, mut status, expected) in cases {
            json_patch::merge(&mut status, &conditions(line));
            let object = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": {"generation": 2}, "status": status});
            assert_eq!(crate::health::assess(&object).unwrap().to_string(), expected, "{object}");
        }
    }
}
