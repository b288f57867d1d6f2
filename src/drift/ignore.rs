//! `ignoreDifferences`: JSON pointers, jq paths and field managers.

use serde_json::Value;

use super::fieldset::{FieldSet, ListKind};
use super::jq::{self, JqPath};
use super::path::{FieldPath, Step};
use crate::model::application::ResourceIgnoreDifferences;
use crate::model::glob;
use crate::model::key::ResourceKey;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("ignoreDifferences: cannot use the jq expression `{expression}`: {reason}")]
pub struct IgnoreError {
    expression: String,
    reason: String,
}

/// What is ignored of one object.
#[derive(Debug, Default)]
pub struct Ignored {
    pointers: Vec<String>,
    expressions: Vec<(String, JqPath)>,
    pub managers: Vec<String>,
}

impl Ignored {
    pub fn for_object<'a>(
        key: &ResourceKey,
        rules: impl IntoIterator<Item = &'a ResourceIgnoreDifferences>,
    ) -> Result<Self, IgnoreError> {
        let applies = |rule: &&ResourceIgnoreDifferences| {
            glob::matches(&rule.group, &key.group)
                && glob::matches(&rule.kind, &key.kind)
                && (rule.name.is_empty() || rule.name == key.name)
                && (rule.namespace.is_empty() || rule.namespace == key.namespace)
        };
        let mut ignored = Self::default();
        for rule in rules.into_iter().filter(applies) {
            ignored.pointers.extend_from_slice(&rule.json_pointers);
            ignored.managers.extend_from_slice(&rule.managed_fields_managers);
            for text in &rule.jq_path_expressions {
                ignored.expressions.push((text.clone(), JqPath::compile(text).map_err(|error| failed(text, error))?));
            }
        }
        Ok(ignored)
    }

    /// Removes the ignored places from `object`.
    pub fn strip(&self, object: &mut Value) -> Result<(), IgnoreError> {
        // From the back, so that removing a list item moves none that is still to go.
        self.places(object)?.iter().rev().for_each(|place| remove(object, &place.0));
        Ok(())
    }

    /// Gives the ignored places of `manifest` their live values, for `RespectIgnoreDifferences`.
    pub fn keep_live(&self, manifest: &mut Value, live: &Value, shape: &FieldSet) -> Result<(), IgnoreError> {
        for place in self.places(manifest)?.iter().rev() {
            let keyed = by_key(place, manifest, shape);
            let item = keyed.0.iter().rposition(|step| !matches!(step, Step::Field(_))).map_or(0, |at| at + 1);
            match keyed.get(live) {
                Some(value) => set(manifest, place, value),
                // A list item that is new has no live value to keep, and may be invalid without this field.
                None if item < keyed.0.len() && FieldPath(keyed.0[..item].to_vec()).get(live).is_none() => {}
                None => remove(manifest, &place.0),
            }
        }
        Ok(())
    }

    /// The ignored places that exist in `object`, in order.
    fn places(&self, object: &Value) -> Result<Vec<FieldPath>, IgnoreError> {
        let mut places: Vec<_> = self.pointers.iter().filter_map(|pointer| resolve(pointer, object)).collect();
        for (text, expression) in &self.expressions {
            let step = |step| match step {
                jq::Step::Key(name) => Step::Field(name),
                jq::Step::Index(index) => Step::Index(index),
            };
            let found = expression.paths(object).map_err(|error| failed(text, error))?;
            places.extend(found.into_iter().map(|steps| FieldPath(steps.into_iter().map(step).collect())));
        }
        places.sort();
        places.dedup();
        Ok(places)
    }
}

fn failed(expression: &str, error: impl ToString) -> IgnoreError {
    IgnoreError { expression: expression.to_owned(), reason: error.to_string() }
}

fn resolve(pointer: &str, object: &Value) -> Option<FieldPath> {
    let (mut at, mut steps) = (object, Vec::new());
    for token in pointer.strip_prefix('/')?.split('/') {
        let step = match at {
            Value::Array(_) => Step::Index(token.parse().ok()?),
            _ => Step::Field(token.replace("~1", "/").replace("~0", "~")),
        };
        at = step.get(at)?;
        steps.push(step);
    }
    Some(FieldPath(steps))
}

/// The same place with list items named by key, since the live list may be in another order.
fn by_key(place: &FieldPath, object: &Value, shape: &FieldSet) -> FieldPath {
    let (mut at, mut shape, mut steps) = (object, Some(shape), Vec::new());
    for step in &place.0 {
        at = step.get(at).unwrap_or(&Value::Null);
        let step = match (step, shape.map(FieldSet::list_kind)) {
            (Step::Index(_), Some(ListKind::Keyed(fields))) => Step::key_of(at, &fields),
            _ => step.clone(),
        };
        shape = shape.and_then(|shape| shape.children.get(&step));
        steps.push(step);
    }
    FieldPath(steps)
}

fn child<'a>(value: &'a mut Value, step: &Step) -> Option<&'a mut Value> {
    match step {
        Step::Field(name) => value.get_mut(name),
        Step::Index(index) => value.get_mut(index),
        Step::Key(_) | Step::Value(_) => None,
    }
}

/// Replaces the value at a place that is given by field names and indexes.
fn set(object: &mut Value, place: &FieldPath, value: &Value) {
    if let Some(slot) = place.0.iter().try_fold(object, child) {
        *slot = value.clone();
    }
}

/// Gives one place of `manifest` its live value, or removes it where there is none.
pub fn keep_live_at(manifest: &mut Value, place: &FieldPath, live: Option<&Value>) {
    let (mut at, mut steps) = (&*manifest, Vec::new());
    for step in &place.0 {
        // An explicit null would be applied too.
        let null = || if let Step::Field(name) = step { at.get(name) } else { None };
        let Some(next) = step.get(at).or_else(null) else { return };
        let index = at.as_array().and_then(|items| items.iter().position(|item| std::ptr::eq(item, next)));
        steps.push(index.map_or_else(|| step.clone(), Step::Index));
        at = next;
    }
    match live {
        Some(value) => set(manifest, &FieldPath(steps), value),
        None => remove(manifest, &steps),
    }
}

/// Also removes each map or list that this leaves empty, so that it compares equal to one that was never there.
fn remove(value: &mut Value, path: &[Step]) {
    let Some((step, rest)) = path.split_first() else { return };
    if !rest.is_empty() {
        let Some(below) = child(value, step) else { return };
        remove(below, rest);
        let emptied =
            below.as_object().is_some_and(|map| map.is_empty()) || below.as_array().is_some_and(Vec::is_empty);
        if !emptied || matches!(step, Step::Index(_)) {
            return;
        }
    }
    match (value, step) {
        (Value::Object(fields), Step::Field(name)) => _ = fields.remove(name),
        (Value::Array(items), Step::Index(index)) if *index < items.len() => _ = items.remove(*index),
        _ => {}
    }
}
