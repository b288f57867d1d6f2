//! What `-o json` prints. Scripts read these fields, so none may be renamed or removed.

use serde::Serialize;

use crate::model::application::{ApplicationCondition, OperationState, ResourceStatus};
use crate::model::state::{DriftRecord, FieldChange, HeldChange, Hold, Pause};
use crate::verbs::diff::Action;
use crate::verbs::record::{Findings, Record};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    pub name: &'a str,
    pub project: &'a str,
    pub sync: &'a str,
    pub health: &'a str,
    /// One for each source.
    pub revisions: Vec<&'a str>,
    /// One for each source: its tool, and why it is that one.
    pub tools: Vec<&'a str>,
    pub automated: bool,
    pub pause: Option<&'a Pause>,
    pub open_drift: usize,
    pub hold: Option<&'a Hold>,
    pub held_changes: Vec<&'a HeldChange>,
    pub conditions: &'a [ApplicationCondition],
    pub operation_state: Option<&'a OperationState>,
    pub resources: &'a [ResourceStatus],
    /// Only from a daemon in observe mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<&'a Findings>,
}

impl<'a> Status<'a> {
    pub fn of(record: &'a Record) -> Self {
        let (app, status) = (&record.app, &record.app.status);
        Self {
            name: &app.metadata.name,
            project: record.project(),
            sync: record.sync(),
            health: record.health(),
            revisions: record.revisions(),
            tools: record.tools(),
            automated: app.spec.automated().is_some(),
            pause: record.pause(),
            open_drift: record.open_drift(),
            hold: record.hold(),
            held_changes: record.state.unconfirmed_changes().collect(),
            conditions: &status.conditions,
            operation_state: status.operation_state.as_ref(),
            resources: &status.resources,
            observation: record.observation.as_ref(),
        }
    }
}

/// One thing that a sync would do.
#[derive(Serialize)]
pub struct Change<'a> {
    pub app: &'a str,
    pub action: Action,
    /// What it does beyond the object itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'a str>,
    #[serde(flatten)]
    pub change: FieldChange,
}

impl<'a> Change<'a> {
    pub fn all(Record { app, state, .. }: &'a Record) -> Vec<Self> {
        let mut changes = Vec::new();
        for entry in app.status.resources.iter().filter(|entry| entry.status == "OutOfSync") {
            let action = Action::of(entry);
            let fields =
                state.status.differences.iter().filter(|change| action == Action::Update && entry.is(&change.object));
            let mut fields: Vec<_> = fields.cloned().collect();
            if fields.is_empty() {
                fields.push(FieldChange { object: entry.key(), ..Default::default() });
            }
            let note = state.status.effects.iter().find(|effect| entry.is(&effect.object)).map(|it| it.text.as_str());
            changes.extend(fields.into_iter().map(|change| Self { app: &app.metadata.name, action, note, change }));
        }
        changes
    }
}

#[derive(Serialize)]
pub struct Drifted<'a> {
    pub app: &'a str,
    #[serde(flatten)]
    pub record: &'a DriftRecord,
}

impl<'a> Drifted<'a> {
    pub fn all(Record { app, state, .. }: &'a Record) -> impl Iterator<Item = Self> {
        state.status.drift.iter().map(|record| Self { app: &app.metadata.name, record })
    }
}
