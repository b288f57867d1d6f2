//! Whole objects as they may be shown. Each keeps its shape, so that two can still be compared.

use serde_json::Value;

use super::{HIDDEN, is_harmless, is_secret_name, url_logins};
use crate::model::key::ResourceKey;
use crate::model::names::{ANNOUNCE, LAST_APPLIED};
use crate::model::state::FieldChange;
use crate::model::yaml;

/// The blocks that hold a tool's inputs. A generator's elements are what a set's template fills those with.
const INPUTS: [&str; 4] = ["helm", "plugin", "jsonnet", "generators"];
/// Text in which anything may stand.
const PATCHES: [&str; 2] = ["patch", "templatePatch"];

fn has_sources(key: &ResourceKey) -> bool {
    key.is_application() || key.is("argoproj.io", crate::model::set::KIND)
}

pub fn object(key: &ResourceKey, mut object: Value) -> Value {
    if has_sources(key) {
        return application(object);
    } else if key.is_secret() {
        hide_secret(&mut object);
    }
    hide_logins(&mut object);
    object
}

/// An Application, an ApplicationSet, or any part of one.
pub fn application(mut value: Value) -> Value {
    hide_inputs(&mut value, false);
    hide_logins(&mut value);
    value
}

/// Two states of one object. What is hidden in both, and differs, says so in the second.
pub fn pair(key: &ResourceKey, before: &Value, after: &Value) -> (Value, Value) {
    let (left, mut right) = (object(key, before.clone()), object(key, after.clone()));
    mark_changes([before, after], &left, &mut right);
    (left, right)
}

/// A stored difference tells too little to see which of a tool's inputs it is about, so it shows none of them.
pub fn field_change(change: &mut FieldChange) {
    let mentions = |text: &str| INPUTS.iter().chain(&PATCHES).any(|block| text.contains(block));
    for value in [&mut change.wanted, &mut change.live].into_iter().flatten() {
        let is_whole = value.starts_with(['{', '[', '…']);
        if has_sources(&change.object) && (mentions(&change.field) || is_whole) {
            *value = Value::from(HIDDEN).to_string();
        }
    }
}

fn mark_changes([before, after]: [&Value; 2], left: &Value, right: &mut Value) {
    match right {
        _ if before == after => {}
        Value::String(text) if left.as_str() == Some(text.as_str()) => text.push_str(" (changed)"),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, it)| mark_changes([&before[key], &after[key]], &left[key], it));
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, it)| mark_changes([&before[at], &after[at]], &left[at], it));
        }
        _ => {}
    }
}

fn hide_all(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(hide_all),
        Value::Array(items) => items.iter_mut().for_each(hide_all),
        Value::Null | Value::Bool(_) => {}
        _ => *value = HIDDEN.into(),
    }
}

fn hide_secret(secret: &mut Value) {
    for (field, value) in secret.as_object_mut().into_iter().flatten() {
        if field == "metadata" {
            let annotations = value.get_mut("annotations").and_then(Value::as_object_mut).into_iter().flatten();
            annotations
                .filter(|(name, _)| !is_harmless(&["metadata", "annotations", name]))
                .for_each(|it| hide_all(it.1));
        } else if !["apiVersion", "kind"].contains(&field.as_str()) && !is_harmless(&[field]) {
            hide_all(value);
        }
    }
}

fn hide_logins(value: &mut Value) {
    match value {
        // Every host's SSH account has this name.
        Value::String(text) if text.starts_with("ssh://git@") && text.matches('@').count() == 1 => {}
        Value::String(text) if text.contains("://") => *text = url_logins(text),
        Value::Array(items) => items.iter_mut().for_each(hide_logins),
        Value::Object(fields) => fields.values_mut().for_each(hide_logins),
        _ => {}
    }
}

/// `is_input` holds within the block of a tool.
fn hide_inputs(value: &mut Value, is_input: bool) {
    if value["kind"] == "Secret" && is_input {
        return hide_secret(value);
    }
    let is_named_secret = is_input && value["name"].as_str().is_some_and(is_secret_name);
    if let Value::Array(items) = value {
        items.iter_mut().for_each(|item| hide_inputs(item, is_input));
    }
    for (name, inner) in value.as_object_mut().into_iter().flatten() {
        match (name.as_str(), inner) {
            (LAST_APPLIED | ANNOUNCE | "manifests", inner) => hide_all(inner),
            ("value" | "string" | "map" | "array", inner) if is_named_secret => hide_all(inner),
            (name, inner) if is_input && is_secret_name(name) => hide_all(inner),
            ("values", Value::String(text)) if is_input => hide_in_yaml(text),
            (name, Value::String(text)) if PATCHES.contains(&name) && tells_of_a_secret(text) => *text = HIDDEN.into(),
            ("patches", Value::Array(patches)) if !is_input => {
                for patch in patches {
                    let is_for_secret = patch["target"]["kind"] == "Secret";
                    patch.get_mut("patch").filter(|_| is_for_secret).into_iter().for_each(hide_all);
                    hide_inputs(patch, false);
                }
            }
            (name, inner) => hide_inputs(inner, is_input || INPUTS.contains(&name)),
        }
    }
}

fn tells_of_a_secret(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(is_secret_name)
}

/// Text that may hold a secret is written afresh, which drops its comments too.
fn hide_in_yaml(text: &mut String) {
    if !tells_of_a_secret(text) {
        return;
    }
    *text = match yaml::documents(text.as_bytes()).map(<[yaml::Document; 1]>::try_from) {
        Ok(Ok([mut only])) if only.value.is_object() => {
            hide_inputs(&mut only.value, true);
            yaml::to_string(&only.value)
        }
        _ => HIDDEN.into(),
    };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_changed_and_nothing_more() {
        let secret = |b: &str| {
            let metadata =
                json!({"name": "db", "labels": {"a": "b"}, "annotations": {"copy": "s3cret", LAST_APPLIED: b}});
            json!({"kind": "Secret", "type": "Opaque", "metadata": metadata, "data": {"a": "s3cret"}, "stringData": {"b": b}})
        };
        let (left, right) = pair(&ResourceKey::new("", "Secret", "a", "db"), &secret("s3cret1"), &secret("s3cret2"));
        assert!(!format!("{left}{right}").contains("s3cret"));
        assert_eq!([&left["stringData"]["b"], &right["data"]["a"]], [HIDDEN; 2]);
        assert_eq!(right["stringData"]["b"], "(hidden) (changed)");
        assert_eq!([&right["type"], &right["metadata"]["labels"]["a"]], ["Opaque", "b"]);
    }

    #[test]
    fn an_application_shows_no_secret_input_wherever_its_sources_are() {
        let source = json!({
            "repoURL": "https://bot:s3cret@example.com/a",
            "helm": {
                "parameters": [{"name": "db.password", "value": "s3cret"}, {"name": "tag", "value": "shown"}],
                "values": "db:\n  password: s3cret # was s3cret0\nsize: shown\n",
                "valuesObject": {"apiKey": 7, "extra": [{"kind": "Secret", "data": {"a": "s3cret"}}]},
            },
            "plugin": {"env": [{"name": "API_TOKEN", "value": "s3cret"}], "parameters": [{"name": "token", "array": ["s3cret"]}]},
            "directory": {"jsonnet": {"extVars": [{"name": "password", "value": "s3cret"}]}},
            "kustomize": {"patches": [{"target": {"kind": "Secret"}, "patch": "[{path: /data/a, value: s3cret}]"}]},
        });
        let shown = application(json!({
            "metadata": {"annotations": {LAST_APPLIED: source.to_string()}},
            "spec": {"sources": [source, {"repoURL": "ssh://git@example.com/a", "helm": {"values": "{{ password: s3cret"}}]},
            "operation": {"sync": {"manifests": ["s3cret"]}},
            "status": {"history": [{"source": source}], "resources": [{"kind": "Secret", "name": "db"}]},
        }));
        assert!(!shown.to_string().contains("s3cret"), "{shown}");
        let helm = &shown["spec"]["sources"][0]["helm"];
        assert_eq!([&helm["parameters"][1]["value"], &helm["valuesObject"]["apiKey"]], ["shown", HIDDEN]);
        assert!(helm["values"].as_str().unwrap().contains("size: shown"));
        assert_eq!(shown["spec"]["sources"][1]["repoURL"], "ssh://git@example.com/a");
        assert_eq!(shown["status"]["resources"][0]["name"], "db");
    }

    #[test]
    fn a_stored_difference_shows_no_input_of_a_child_app() {
        let shown = |field: &str| {
            let object = ResourceKey::new("argoproj.io", "Application", "a", "b");
            let mut change =
                FieldChange { object, field: field.into(), live: Some("\"x\"".into()), ..Default::default() };
            field_change(&mut change);
            change.live.unwrap()
        };
        for field in ["spec.generators[0].list.elements[0].password", "spec.templatePatch"] {
            assert_eq!(shown(field), "\"(hidden)\"");
        }
        assert_eq!(["spec.source.helm.parameters[0].value", "spec.source.path"].map(shown), ["\"(hidden)\"", "\"x\""]);
    }
}
