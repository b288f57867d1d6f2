//! Coming from Argo CD: reading its installation, observing beside it, taking over, and going back.

mod command;
mod observing;
mod switching;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::rig::{Ran, WINDLASS};

/// Makes a service account, and writes a kubeconfig for it. Returns its name as a user.
fn account(cluster: &Cluster, namespace: &str, name: &str, kubeconfig: &Path) -> String {
    let metadata = json!({"name": name, "namespace": namespace});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string());
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
    let token = cluster.create(&path, "test", &json!({"spec": {}}))["status"]["token"].take();
    let mut config: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] = json!({"token": token});
    std::fs::write(kubeconfig, config.to_string()).unwrap();
    format!("system:serviceaccount:{namespace}:{name}")
}

fn migrate(kubeconfig: &Path, args: &[&str]) -> Ran {
    let output = Command::new(WINDLASS).arg("migrate").args(args).env("KUBECONFIG", kubeconfig).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
