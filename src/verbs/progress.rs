//! A sync wave by wave, as far as the app's status tells. That knows of a hook only once its turn has come.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::model::application::{ApplicationStatus, OperationInitiator, OperationState, ResourceResult};
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::redact::url_logins;
use crate::plan::waves::FirstUse;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress<'a> {
    phase: &'a str,
    message: String,
    started_at: Time,
    finished_at: Option<Time>,
    revisions: Vec<String>,
    initiated_by: &'a OperationInitiator,
    retry_count: i64,
    dry_run: bool,
    waves: Vec<Wave<'a>>,
}

#[derive(Serialize)]
struct Wave<'a> {
    phase: Phase,
    wave: i64,
    state: State,
    objects: Vec<Object<'a>>,
}

#[derive(Serialize)]
struct Object<'a> {
    key: ResourceKey,
    hook: bool,
    state: State,
    message: String,
    health: Option<&'a str>,
}

/// In the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Phase {
    PreSync,
    Sync,
    Prune,
    PostSync,
    SyncFail,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum State {
    Pending,
    Running,
    Done,
    Failed,
}

impl<'a> Progress<'a> {
    pub fn of(status: &'a ApplicationStatus) -> Option<Self> {
        let state = status.operation_state.as_ref()?;
        let mut revisions = state.sync_result.as_ref().map(|it| it.all_revisions()).unwrap_or_default();
        revisions.retain(|it| !it.is_empty());
        Some(Self {
            phase: &state.phase,
            message: url_logins(&state.message),
            started_at: state.started_at,
            finished_at: state.finished_at,
            revisions,
            initiated_by: &state.operation.initiated_by,
            retry_count: state.retry_count,
            dry_run: state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run),
            waves: waves(status, state),
        })
    }
}

fn waves<'a>(status: &'a ApplicationStatus, operation: &OperationState) -> Vec<Wave<'a>> {
    let entries: HashMap<_, _> = status.resources.iter().map(|entry| (entry.key(), entry)).collect();
    let results = || operation.sync_result.iter().flat_map(|result| &result.resources);
    let is_over = !["Running", "Terminating"].contains(&operation.phase.as_str());
    let mut all = Vec::new();
    let mut add = |key: ResourceKey, result: Option<&ResourceResult>| {
        let entry = entries.get(&key).copied();
        let phase = match result.map_or(("", ""), |it| (it.hook_type.as_str(), it.status.as_str())) {
            ("PreSync", _) => Phase::PreSync,
            ("PostSync", _) => Phase::PostSync,
            ("SyncFail", _) => Phase::SyncFail,
            ("", "Pruned" | "PruneSkipped") => Phase::Prune,
            ("", "" | "SyncFailed") if entry.is_some_and(|it| it.requires_pruning) => Phase::Prune,
            _ => Phase::Sync,
        };
        // What is pruned has left the status, and its wave with it.
        let wave = entry.filter(|_| phase != Phase::Prune).map_or(0, |it| it.sync_wave);
        let object = Object {
            key,
            hook: result.is_some_and(|it| !it.hook_type.is_empty()),
            state: result.map_or(State::Pending, |it| state_of(it, is_over)),
            message: result.map(|it| url_logins(&it.message)).unwrap_or_default(),
            health: entry.and_then(|it| it.health.as_ref()).map(|it| it.status.as_str()),
        };
        all.push(((phase, wave), object));
    };
    results().for_each(|result| add(result.key(), Some(result)));
    // After a success, whatever has no result came later.
    if operation.phase != "Succeeded" {
        let sync = operation.operation.sync.clone().unwrap_or_default();
        let reached: HashSet<_> = results().map(ResourceResult::key).collect();
        let open = status.inventory().filter(|it| sync.prune || !it.requires_pruning).map(|it| it.key());
        open.filter(|key| sync.selects(key) && !reached.contains(key)).for_each(|key| add(key, None));
    }
    let is_applied = |place: (Phase, i64)| place.0 != Phase::Prune;
    let first_use = FirstUse::new(all.iter().filter(|it| is_applied(it.0)).map(|(place, it)| (&it.key, *place)));
    let moved = |(place, it): &((Phase, i64), Object<'_>)| match is_applied(*place) && !it.hook {
        true => first_use.place(&it.key, *place),
        false => *place,
    };
    let (places, mut waves) = (Vec::from_iter(all.iter().map(moved)), BTreeMap::<_, Vec<_>>::new());
    places.into_iter().zip(all).for_each(|(place, (_, object))| waves.entry(place).or_default().push(object));
    let wave = |((phase, wave), objects): (_, Vec<Object<'a>>)| {
        let has = |state| objects.iter().any(|it| it.state == state);
        let state = match (has(State::Running), has(State::Pending), has(State::Done)) {
            _ if has(State::Failed) => State::Failed,
            (false, false, _) => State::Done,
            (false, true, has_begun) if is_over || !has_begun => State::Pending,
            _ => State::Running,
        };
        Wave { phase, wave, state, objects }
    };
    waves.into_iter().map(wave).collect()
}

fn state_of(result: &ResourceResult, is_over: bool) -> State {
    match (result.status.as_str(), result.hook_phase.as_str()) {
        ("SyncFailed", _) | (_, "Failed" | "Error") => State::Failed,
        (_, "Succeeded") => State::Done,
        ("", "") if result.message.starts_with("left alone") => State::Done,
        ("", _) if is_over => State::Pending,
        // Argo CD leaves an object of the last wave Running for ever.
        _ if is_over => State::Done,
        _ => State::Running,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outline(phase: &str, results: Value) -> Vec<String> {
        let resources = json!([
            {"kind": "Namespace", "name": "shop", "syncWave": 5},
            {"kind": "Pod", "namespace": "shop", "name": "first", "syncWave": -1},
            {"kind": "Pod", "namespace": "shop", "name": "second"},
            {"kind": "Pod", "namespace": "shop", "name": "old", "requiresPruning": true},
        ]);
        let state =
            json!({"phase": phase, "operation": {"sync": {"prune": true}}, "syncResult": {"resources": results}});
        let status = serde_json::from_value(json!({"resources": resources, "operationState": state})).unwrap();
        let line = |wave: &Wave<'_>| {
            let names = Vec::from_iter(wave.objects.iter().map(|it| it.key.name.as_str())).join(" ");
            format!("{:?} {} {:?}: {names}", wave.phase, wave.wave, wave.state)
        };
        Progress::of(&status).unwrap().waves.iter().map(line).collect()
    }

    #[test]
    fn waves_are_in_the_order_of_the_sync() {
        let first = |phase| json!({"kind": "Pod", "namespace": "shop", "name": "first", "status": "Synced", "hookPhase": phase});
        let hook =
            json!({"kind": "Job", "name": "hook", "status": "Synced", "hookType": "PreSync", "hookPhase": "Succeeded"});
        assert_eq!(
            outline("Running", json!([hook, first("Running")])),
            ["PreSync 0 Done: hook", "Sync -1 Running: first shop", "Sync 0 Pending: second", "Prune 0 Pending: old"]
        );
        assert_eq!(outline("Failed", json!([first("Failed")]))[0], "Sync -1 Failed: first shop");
        assert_eq!(outline("Succeeded", json!([first("Running")])), ["Sync -1 Done: first"]);
    }
}
