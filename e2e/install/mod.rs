//! What is in `deploy/`, and the ways to get the program.

mod accounts;
mod manifests;
mod monitoring;
mod package;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::cluster::program;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");

static HELM: LazyLock<PathBuf> = LazyLock::new(|| program("helm"));

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// What it prints, or its error.
fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stdout) + &text(output.stderr)) }
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    outcome(command).unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// Builds a user's overlay, in which `windlass/` is this repository.
fn kustomize(overlay: Value) -> String {
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink(ROOT, folder.path().join("windlass")).unwrap();
    fs::write(folder.path().join("kustomization.yaml"), overlay.to_string()).unwrap();
    printed(Command::new(program("kustomize")).arg("build").arg(folder.path()))
}

fn helm(program: &Path, args: &[&str], values: Value) -> Command {
    let mut command = Command::new(program);
    command.args(args);
    for (key, value) in values.as_object().unwrap() {
        command.arg("--set-json").arg(format!("{key}={value}"));
    }
    command
}

fn with_sidecar(values: Value) -> Value {
    let sidecars = json!({"echo": {"image": "example.com/echo:1", "plugin": {"generate": {"command": ["echo"]}}}});
    crate::support::rig::with(values, json!({"sidecars": sidecars}))
}

fn objects(stream: &str) -> Vec<Value> {
    let all = serde_yaml::Deserializer::from_str(stream).map(|document| Value::deserialize(document).unwrap());
    all.filter(|object| !object.is_null()).collect()
}

fn config_in(map: &Value) -> Value {
    serde_yaml::from_str(map["data"]["windlass.yaml"].as_str().unwrap()).unwrap()
}
