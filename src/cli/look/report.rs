//! What `-o json` prints. Scripts read these fields, so none may be renamed or removed.

use serde::Serialize;

use crate::cli::client::Record;
use crate::model::application::{ApplicationCondition, OperationState, ResourceStatus};
use crate::model::names::TOOL;
use crate::model::state::{DriftRecord, DriftState, FieldChange, HeldChange, Hold, Pause};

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
}

impl<'a> Status<'a> {
    pub fn of(Record { app, state }: &'a Record) -> Self {
        let (status, or) = (&app.status, |text: &'a str, other| if text.is_empty() { other } else { text });
        let revisions = [&status.sync.revision].into_iter().chain(&status.sync.revisions);
        Self {
            name: &app.metadata.name,
            project: or(&app.spec.project, "default"),
            sync: or(&status.sync.status, "Unknown"),
            health: or(&status.health.status, "Unknown"),
            revisions: revisions.map(String::as_str).filter(|revision| !revision.is_empty()).collect(),
            tools: app.metadata.annotations.get(TOOL).into_iter().flat_map(|tools| tools.lines()).collect(),
            automated: app.spec.automated().is_some(),
            pause: state.spec.pause_at(jiff::Timestamp::now()),
            open_drift: state.status.drift.iter().filter(|record| record.state == DriftState::Open).count(),
            hold: state.status.hold.as_ref().filter(|hold| hold.id != state.spec.confirmed_hold),
            held_changes: state.unconfirmed_changes().collect(),
            conditions: &status.conditions,
            operation_state: status.operation_state.as_ref(),
            resources: &status.resources,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Prune,
}

impl<'a> Change<'a> {
    pub fn all(Record { app, state }: &'a Record) -> Vec<Self> {
        let mut changes = Vec::new();
        for entry in app.status.resources.iter().filter(|entry| entry.status == "OutOfSync") {
            let action = match &entry.health {
                _ if entry.requires_pruning => Action::Prune,
                Some(health) if health.status == "Missing" => Action::Create,
                _ => Action::Update,
            };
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
    pub fn all(Record { app, state }: &'a Record) -> impl Iterator<Item = Self> {
        state.status.drift.iter().map(|record| Self { app: &app.metadata.name, record })
    }
}
