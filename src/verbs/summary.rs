//! An app in one line of a list. Scripts read these fields, so none may be renamed or removed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::{self, Record, or};
use crate::git::display_url;
use crate::model::meta::{ObjectMeta, Time};
use crate::model::{redact, set};

const LONGEST_PROBLEM: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    id: String,
    name: &'a str,
    namespace: &'a str,
    project: &'a str,
    sync: &'a str,
    health: &'a str,
    revisions: Vec<&'a str>,
    #[serde(rename = "repoURL")]
    repo_url: String,
    path: &'a str,
    target_revision: &'a str,
    server: String,
    destination_namespace: &'a str,
    labels: &'a BTreeMap<String, String>,
    set: Option<String>,
    automated: bool,
    paused: bool,
    deleting: bool,
    operation: Option<&'a str>,
    synced_at: Option<Time>,
    open_drift: usize,
    held: usize,
    problem: Option<String>,
    intentions: usize,
    disagreements: usize,
}

impl<'a> Summary<'a> {
    pub fn of(home: &str, record: &'a Record) -> Self {
        let (app, found) = (&record.app, record.observation.as_ref());
        let (metadata, destination, source) = (&app.metadata, &app.spec.destination, app.spec.all_sources().first());
        let set = metadata.controller().filter(|owner| owner.kind == set::KIND).map(|owner| {
            let (namespace, name) = (metadata.namespace.clone(), owner.name.clone());
            record::id(home, &ObjectMeta { namespace, name, ..Default::default() })
        });
        let operation = match app.status.operation_state.as_ref().map(|state| state.phase.as_str()) {
            phase @ Some("Running" | "Terminating") => phase,
            _ if app.operation.is_some() => Some("Requested"),
            phase => phase,
        };
        let cut = |text: String| match text.char_indices().nth(LONGEST_PROBLEM) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        };
        Self {
            id: record::id(home, metadata),
            name: &metadata.name,
            namespace: &metadata.namespace,
            project: record.project(),
            sync: record.sync(),
            health: record.health(),
            revisions: record.revisions(),
            repo_url: source.map(|it| display_url(&it.repo_url)).unwrap_or_default(),
            path: source.map_or("", |it| or(&it.chart, &it.path)),
            target_revision: source.map_or("", |it| or(&it.target_revision, "HEAD")),
            server: redact::url_logins(or(&destination.server, &destination.name)),
            destination_namespace: &destination.namespace,
            labels: &metadata.labels,
            set,
            automated: app.spec.automated().is_some(),
            paused: record.pause().is_some(),
            deleting: metadata.deletion_timestamp.is_some(),
            operation,
            synced_at: app.status.history.last().map(|entry| entry.deployed_at),
            open_drift: record.open_drift(),
            held: record.hold().map_or(0, |hold| hold.objects.len()) + record.state.unconfirmed_changes().count(),
            problem: record.error().map(|it| cut(redact::url_logins(&it.message))),
            intentions: found.map_or(0, |it| it.acts()),
            disagreements: found.map_or(0, |it| it.disagreements.len()),
        }
    }
}
