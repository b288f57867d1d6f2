//! The same reports, for people.

use super::report::{Change, Drifted, Status};
use crate::cli::table::table;
use crate::git::display_url;
use crate::model::application::{OperationState, ResourceResult, ResourceStatus};
use crate::model::key::ResourceKey;
use crate::model::state::{DriftClass, DriftRecord, FieldChange};
use crate::verbs::diff::Action;
use crate::verbs::record::{Disagreement, Record, short};

pub fn overview(all: &[Status<'_>]) -> String {
    let row = |status: &Status<'_>| {
        let mut notes: Vec<_> = status.conditions.iter().map(|condition| condition.r#type.clone()).collect();
        notes.extend(status.operation_state.filter(|state| state.phase == "Running").map(|_| "syncing".to_owned()));
        notes.extend((status.open_drift > 0).then(|| format!("{} drifted", status.open_drift)));
        if let Some(found) = status.observation {
            notes.extend((found.acts() > 0).then(|| "would act".to_owned()));
            notes.extend((!found.disagreements.is_empty()).then(|| "disagrees with Argo CD".to_owned()));
        }
        [status.name.into(), status.sync.into(), status.health.into(), short(&status.revisions), notes.join(", ")]
    };
    table(["APP", "SYNC", "HEALTH", "REVISION", "NOTES"], all.iter().map(row))
}

pub fn describe_app(record: &Record) -> String {
    let (status, spec) = (Status::of(record), &record.app.spec);
    let mut lines = vec![("App", format!("{} (project {})", status.name, status.project))];
    for (index, source) in spec.all_sources().iter().enumerate() {
        let revision = if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision };
        let parts = [("chart", &source.chart), ("path", &source.path), ("ref", &source.r#ref)];
        let parts: String =
            parts.iter().filter(|it| !it.1.is_empty()).map(|(key, it)| format!("{key} {it}, ")).collect();
        lines.push(("Source", format!("{}, {parts}at {revision}", display_url(&source.repo_url))));
        lines.extend(status.tools.get(index).map(|tool| ("Tool", tool.to_string())));
    }
    let policy = spec.automated().map_or("manual".to_owned(), |policy| {
        let extras = [(true, "automated"), (policy.prunes(), "prune"), (policy.self_heals(), "self-heal")];
        extras.iter().filter(|(on, _)| *on).map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
    });
    lines.push(("Policy", policy));
    lines.push(("Sync", format!("{} {}", status.sync, short(&status.revisions))));
    lines.push(("Health", status.health.to_owned()));
    if let Some(state) = status.operation_state {
        lines.push((
            "Last sync",
            format!("{} at {}: {}", state.phase, state.finished_at.unwrap_or(state.started_at), state.message),
        ));
    }
    if status.open_drift > 0 {
        lines.push(("Drift", format!("{} open; see `windlass drift {}`", status.open_drift, status.name)));
    }
    lines.extend(status.hold.map(|hold| ("Hold", format!("{}, since {}", hold.id, hold.since))));
    lines.extend(
        status.held_changes.iter().map(|it| ("Hold", format!("{} for {}, since {}", it.id, it.object, it.since))),
    );
    lines.extend(status.conditions.iter().map(|it| ("Condition", format!("{}: {}", it.r#type, it.message))));
    lines.extend(observation(record));
    let head: String =
        lines.iter().map(|(name, text)| format!("{:11}{}\n", format!("{name}:"), text.trim_end())).collect();

    let row = |entry: &ResourceStatus| {
        let health = entry.health.clone().unwrap_or_default();
        let note = match status.hold.and_then(|hold| hold.objects.iter().find(|held| entry.is(&held.object))) {
            Some(held) => format!("held: {}", held.reason),
            None if status.held_changes.iter().any(|held| entry.is(&held.object)) => "its change is held".to_owned(),
            None if entry.hook => "a hook".to_owned(),
            None if entry.requires_pruning => "no longer in git".to_owned(),
            None => health.message,
        };
        [entry.key().to_string(), entry.status.clone(), health.status, note]
    };
    match status.resources {
        [] => head,
        resources => format!("{head}\n{}", table(["OBJECT", "SYNC", "HEALTH", "NOTE"], resources.iter().map(row))),
    }
}

/// What a sync did to each object that it did not find in sync.
pub fn describe_result(state: &OperationState) -> String {
    let results = state.sync_result.iter().flat_map(|result| &result.resources).filter(|it| it.message != "unchanged");
    let row = |it: &ResourceResult| {
        [ResourceKey::new(&it.group, &it.kind, &it.namespace, &it.name).to_string(), it.message.clone()]
    };
    let rows: Vec<_> = results.map(row).collect();
    if rows.is_empty() { String::new() } else { table(["OBJECT", "RESULT"], rows) }
}

/// What a daemon in observe mode has to add, with a word for each line.
pub fn observation(record: &Record) -> Vec<(&'static str, String)> {
    let Some(found) = &record.observation else { return Vec::new() };
    let disagreement =
        |it: &Disagreement| format!("{}: Windlass says {}, Argo CD says {}", it.about, it.ours, it.theirs);
    let intentions = found.intentions.iter().map(|it| ("Intention", it.clone()));
    intentions.chain(found.disagreements.iter().map(|it| ("Disagrees", disagreement(it)))).collect()
}

fn values(change: &FieldChange, indent: &str) -> String {
    let (wanted, live) = (change.wanted.as_deref(), change.live.as_deref());
    let by = change.manager.as_ref().map(|manager| format!("  (set by {manager})")).unwrap_or_default();
    format!("{indent}git:  {}\n{indent}live: {}{by}\n", wanted.unwrap_or("(not set)"), live.unwrap_or("(not set)"))
}

pub fn changes(all: &[Change<'_>]) -> String {
    let mut text = String::new();
    for same in all.chunk_by(|a, b| a.app == b.app && a.change.object == b.change.object) {
        let Change { app, action, note, change } = &same[0];
        let what = match action {
            Action::Create => "is missing",
            Action::Update => "differs",
            Action::Prune => "is no longer in git",
        };
        let note = note.map(|note| format!(": {note}")).unwrap_or_default();
        text += &format!("{app}: {} {what}{note}\n", change.object);
        for Change { change, .. } in same.iter().filter(|it| !it.change.field.is_empty()) {
            text += &format!("  {}\n{}", change.field, values(change, "    "));
        }
    }
    text
}

pub fn drift(all: &[Drifted<'_>]) -> String {
    let entry = |Drifted { app, record }: &Drifted<'_>| {
        let DriftRecord { change, class, time, count, state, ended_at } = record;
        let times = if *count > 1 { format!(", {count} times") } else { String::new() };
        let end = ended_at.map(|time| format!(" at {time}")).unwrap_or_default();
        let (what, state) = (class.as_str().to_lowercase(), format!("{state:?}").to_lowercase());
        let head = format!("{app}: {} {}", change.object, change.field);
        let details = match class {
            DriftClass::Deleted => String::new(),
            DriftClass::Withdrawn => {
                format!("  its broker no longer offers {}\n", change.wanted.as_deref().unwrap_or_default())
            }
            _ => values(change, "  "),
        };
        format!("{}\n  {what} at {time}{times}; {state}{end}\n{details}", head.trim_end())
    };
    all.iter().map(entry).collect()
}
