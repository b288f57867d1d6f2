//! The kinds in use that Argo CD judges with a script of its own. We ship none.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::installation::Installation;
use super::report::{Level, Report};
use crate::daemon::settings::Settings;
use crate::health;
use crate::model::application::ApplicationStatus;
use crate::model::glob;

/// As `<group>/<Kind>`, with wildcards:
/// the folders of Argo CD 3.5.1's `resource_customizations` that have a `health.lua`.
const SCRIPTED: &str = include_str!("scripted_kinds.txt");
const RELEASE: &str = "v3.5.1";

#[derive(Default, Deserialize)]
#[serde(default)]
struct WithStatus {
    status: ApplicationStatus,
}

pub fn examine(installation: &Installation, settings: &Settings, report: &mut Report) {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for app in &installation.apps {
        for entry in app.decode::<WithStatus>().unwrap_or_default().status.resources {
            let apps = users.entry((entry.group, entry.kind)).or_default();
            apps.extend((apps.last() != Some(&&app.key)).then_some(&app.key));
        }
    }
    let keep = format!(
        "to keep the script, add {{repoURL: https://github.com/argoproj/argo-cd.git, targetRevision: {}, \
         path: resource_customizations}}, or a copy of that folder, to health.scripts",
        installation.version().as_deref().unwrap_or(RELEASE)
    );
    for ((group, kind), apps) in users {
        let (name, has_own) =
            (format!("{group}/{kind}"), settings.argo.iter().any(|it| it.health.find(&group, &kind).is_some()));
        if has_own || !SCRIPTED.lines().any(|pattern| glob::matches(pattern, &name)) {
            continue;
        }
        let is_built_in = health::assess(&json!({"apiVersion": format!("{group}/v1"), "kind": kind})).is_some();
        let (level, instead) = match is_built_in {
            // These checks give Argo CD's verdicts.
            true if !group.ends_with("cluster.x-k8s.io") => continue,
            true => (Level::Note, "a check of our own"),
            false => (Level::Unsupported, "its conditions, or not at all if it has none"),
        };
        let message = format!("{name} would lose Argo CD's health script, and be judged by {instead}");
        apps.iter().for_each(|app| report.add(level, app, &message, &keep));
    }
}
