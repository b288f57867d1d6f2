//! What a sync would change in one object, line beside line.

use std::time::Instant;

use serde::Serialize;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::config::argocd::TrackingMethod;
use crate::drift::compare::{Comparison, Rules};
use crate::drift::manifest::prepare;
use crate::model::application::ResourceStatus;
use crate::model::key::ResourceKey;
use crate::model::names::{CRD_TRACKING_ID, INPUTS, INSTALLATION_ID, TRACKING_ID};
use crate::model::state::StateStatus;
use crate::model::{redact, yaml};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Prune,
}

impl Action {
    /// For one that is OutOfSync.
    pub fn of(entry: &ResourceStatus) -> Self {
        match &entry.health {
            _ if entry.requires_pruning => Self::Prune,
            Some(health) if health.status == "Missing" => Self::Create,
            _ => Self::Update,
        }
    }
}

#[derive(Serialize)]
pub struct ObjectDiff {
    pub key: ResourceKey,
    pub action: Action,
    pub note: Option<String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    left: Option<Line>,
    right: Option<Line>,
    change: &'static str,
}

#[derive(Serialize)]
struct Line {
    number: usize,
    text: String,
}

/// Works out the diffs of one app, within one budget.
pub struct Differ<'a> {
    pub rules: Rules<'a>,
    pub state: &'a StateStatus,
    /// After this, whatever differs is shown as replaced whole.
    pub deadline: Instant,
    pub lines_left: usize,
    pub bytes_left: usize,
}

impl Differ<'_> {
    /// The error says why there are no rows.
    pub fn rows(&mut self, key: &ResourceKey, live: Option<Value>, wanted: Option<Value>) -> Result<Vec<Row>, String> {
        let (before, after) = match (live, wanted) {
            (Some(live), Some(wanted)) => self.preview(key, &live, &wanted)?,
            (live, wanted) => (live.unwrap_or_default(), wanted.unwrap_or_default()),
        };
        let (before, after) = redact::pair(key, &self.tidy(key, before), &self.tidy(key, after));
        let text = |value: &Value| if value.is_null() { String::new() } else { yaml::to_string(value) };
        let (left, right) = (text(&before), text(&after));
        if left == right {
            return Err("nothing differs now but its tracking mark or its status".into());
        }
        let bytes = self.bytes_left.checked_sub(left.len() + right.len());
        let (left, right) = (Vec::from_iter(left.lines()), Vec::from_iter(right.lines()));
        let lines = self.lines_left.checked_sub(left.len().max(right.len()));
        (self.bytes_left, self.lines_left) = bytes.zip(lines).ok_or(TOO_LARGE)?;
        Ok(side_by_side(&left, &right, self.deadline))
    }

    /// The daemon has settled with a dry run which suspects are real, so its list counts wherever it is whole.
    fn preview(&self, key: &ResourceKey, live: &Value, wanted: &Value) -> Result<(Value, Value), String> {
        let known = Vec::from_iter(self.state.differences.iter().filter(|it| it.object == *key).map(|it| &it.field));
        let may_be_cut =
            self.state.more_differences > 0 && self.state.differences.last().is_some_and(|it| it.object == *key);
        let is_partial = known.is_empty() || may_be_cut;
        let comparison = Comparison::new(key, wanted, live, self.rules).map_err(|error| error.to_string())?;
        Ok(comparison.preview(|field, is_likely| known.iter().any(|it| *it == field) || (is_partial && is_likely)))
    }

    fn tidy(&self, key: &ResourceKey, object: Value) -> Value {
        if object.is_null() {
            return object;
        }
        let (mut object, argo) = (prepare(object, key), self.rules.argo);
        let mut drop = |parent: &str, name: &str| {
            object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(name));
        };
        drop("", "status");
        for mark in [TRACKING_ID, CRD_TRACKING_ID, INSTALLATION_ID, INPUTS] {
            drop("/metadata/annotations", mark);
        }
        if argo.tracking != TrackingMethod::Annotation {
            drop("/metadata/labels", &argo.instance_label_key);
        }
        // Once more, for the maps that are empty now.
        prepare(object, key)
    }
}

pub const TOO_LARGE: &str = "the diff is too large to show this too; `windlass diff` lists the fields";

fn side_by_side(left: &[&str], right: &[&str], deadline: Instant) -> Vec<Row> {
    let mut rows = Vec::new();
    for step in capture_diff_slices_deadline(Algorithm::Myers, left, right, Some(deadline)) {
        let (tag, mut old, mut new) = step.as_tag_tuple();
        let line = |lines: &[&str], index: usize| Line { number: index + 1, text: lines[index].to_owned() };
        loop {
            let (left, right) = (old.next().map(|at| line(left, at)), new.next().map(|at| line(right, at)));
            let change = match (&left, &right) {
                (None, None) => break,
                (Some(_), None) => "removed",
                (None, Some(_)) => "added",
                _ if tag == DiffTag::Equal => "same",
                _ => "changed",
            };
            rows.push(Row { left, right, change });
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::config::argocd::ArgoSettings;

    fn changes(live: Option<Value>, wanted: Value, lines_left: usize) -> Result<Vec<String>, String> {
        let (argo, state) = (ArgoSettings::from_config_map(&Default::default()).unwrap(), StateStatus::default());
        let rules = Rules { argo: &argo, app: &[], quiet_managers: &[], migrates: true };
        let deadline = Instant::now() + Duration::from_secs(600);
        let mut differ = Differ { rules, state: &state, deadline, lines_left, bytes_left: 1 << 20 };
        let rows = differ.rows(&ResourceKey::new("", "Pod", "", "a"), live, Some(wanted))?;
        let text = |line: &Option<Line>| line.as_ref().map_or("", |it| it.text.trim()).to_owned();
        Ok(rows
            .iter()
            .filter(|it| it.change != "same")
            .map(|it| format!("{}|{}", text(&it.left), text(&it.right)))
            .collect())
    }

    #[test]
    fn only_what_a_sync_changes_differs() {
        let ours = json!({"f:spec": {"f:old": {}, "f:containers": {"k:{\"name\":\"a\"}": {".": {}, "f:name": {}, "f:image": {}}}}});
        let managed = json!([{"manager": "windlass", "operation": "Apply", "fieldsV1": ours}]);
        let live = json!({
            "metadata": {"name": "a", "uid": "1", "managedFields": managed}, "status": {"phase": "Running"},
            "spec": {"old": 1, "dnsPolicy": "Default", "containers": [{"name": "a", "image": "a:1", "tty": true}]},
        });
        let metadata = json!({"name": "a", "annotations": {TRACKING_ID: "app"}});
        let wanted = json!({"metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a:2"}]}});
        let found = changes(Some(live), wanted.clone(), 100).unwrap();
        assert!(found.len() == 2 && found[0].contains("a:1") && found[0].contains("a:2"), "{found:?}");
        assert_eq!(found[1], "old: 1|");
        assert_eq!(changes(None, wanted.clone(), 100).unwrap()[..2], ["|metadata:", "|name: a"]);
        assert_eq!(changes(None, wanted, 2).unwrap_err(), TOO_LARGE);
    }
}
