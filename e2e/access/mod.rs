//! Signing in, permissions, and the guards in front of the API.

pub mod browser;
mod listener;
mod people;
mod provider;
mod tokens;

use serde_json::{Value, json};

use crate::support::rig::{Rig, manual, with};

/// Applies an object in the daemon's namespace.
fn put(rig: &Rig, api_version: &str, kind: &str, name: &str, rest: Value) {
    let head = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": rig.home}});
    rig.cluster.apply(&with(head, rest).to_string());
}

/// Apps that wait to be synced by hand, each with its project.
fn add_apps(rig: &Rig, apps: &[(&str, &str)]) {
    apps.iter().for_each(|(name, _)| rig.write_map(name, name, "1"));
    let revision = rig.repo.commit("apps");
    apps.iter().for_each(|(name, project)| rig.app(name, with(manual(), json!({"project": project}))));
    apps.iter().for_each(|(name, _)| _ = rig.settled(name, "OutOfSync", &revision));
}

fn reviews(rig: &Rig) -> f64 {
    rig.daemon.metric("windlass_api_requests_total", &["\"review\""])
}
