//! The order of a sync and what it waits for, the operator's verbs, projects, and other clusters.

mod clusters;
mod dependencies;
mod failover;
mod health;
mod hooks;
mod interruptions;
mod options;
mod projects;
mod shares;
mod signatures;
mod verbs;
mod waves;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::cluster;
use crate::support::rig::{Rig, condition, config_map, manual, with};
use crate::support::wait;

/// `notes` are Argo CD's annotations without their prefix, as in `hook=PreSync sync-wave=1`.
fn noted(mut object: Value, notes: &str) -> String {
    for (key, value) in notes.split_whitespace().map(|note| note.split_once('=').unwrap()) {
        let key = if key.contains('/') { key.to_owned() } else { format!("argocd.argoproj.io/{key}") };
        object["metadata"]["annotations"][key] = value.into();
    }
    object.to_string()
}

fn map(name: &str, value: &str) -> Value {
    serde_yaml::from_str(&config_map(name, value)).unwrap()
}

/// No scheduler takes it, so it stays Pending until the test says otherwise.
fn pod(name: &str) -> Value {
    let spec =
        json!({"restartPolicy": "Never", "schedulerName": "test", "containers": [{"name": "it", "image": "it:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

/// The simulated node has it succeed at once.
fn job(metadata: Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "it", "image": "it:1"}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}})
}

fn no_retry() -> Value {
    json!({"syncPolicy": {"retry": {"limit": 0}}})
}

impl Rig<'_> {
    fn put(&self, app: &str, object: Value, notes: &str) {
        let name =
            [&object["metadata"]["name"], &object["metadata"]["generateName"]].into_iter().find_map(Value::as_str);
        self.repo.write(&format!("{app}/{}.yaml", name.unwrap()), noted(object.clone(), notes));
    }

    #[track_caller]
    fn set_phase(&self, pod: &str, phase: &str) {
        let (pod, ready) = (format!("pods/{pod}"), if phase == "Running" { "True" } else { "False" });
        self.uid(&pod);
        let status = json!({"phase": phase, "conditions": [{"type": "Ready", "status": ready}]});
        self.cluster.patch(&format!("{}/status", self.path(&pod)), "kubelet", json!({"status": status}));
    }

    /// Makes an object in the daemon's namespace.
    fn at_home(&self, kind: &str, name: &str, mut rest: Value) {
        let version = if kind == "AppProject" { "argoproj.io/v1alpha1" } else { "v1" };
        json_patch::merge(
            &mut rest,
            &json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": self.home}}),
        );
        self.cluster.apply(&rest.to_string());
    }

    /// The project `team`, which permits everything unless `change` says otherwise.
    fn team(&self, change: Value) {
        let mut spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
        json_patch::merge(&mut spec, &change);
        self.at_home("AppProject", "team", json!({"spec": spec}));
    }
}

fn in_team() -> Value {
    json!({"project": "team"})
}
