//! The fields in which two versions of an object differ, as they may be shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::report::FieldChange;
use crate::model::key::ResourceKey;
use crate::model::manifest::{Manifest, fold_string_data};
use crate::model::{redact, yaml};

pub fn between(key: &ResourceKey, before: &Manifest, after: &Manifest) -> Vec<FieldChange> {
    if before.json() == after.json() {
        return Vec::new();
    }
    between_values(key, before.to_value(), after.to_value())
}

pub fn between_values(key: &ResourceKey, before: Value, after: Value) -> Vec<FieldChange> {
    let mut differ = Differ { key, secrets: Vec::new(), found: Vec::new() };
    let [before, after] = [before, after].map(|value| {
        let mut value = fold_string_data(value);
        // It is in the key, whether or not it is written out.
        value["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        if key.group == "argoproj.io" {
            open_helm_values(&mut value);
        }
        redact::find_secrets(&value, &mut differ.secrets);
        value
    });
    differ.compare("", &[], Some(&before), Some(&after));
    differ.found
}

/// As text, a password among them could not be told from the rest.
fn open_helm_values(value: &mut Value) {
    if let Some(values) = value.pointer_mut("/helm/values")
        && let Some(Ok(documents)) = values.as_str().map(|text| yaml::documents(text.as_bytes()))
        && let [only] = &documents[..]
    {
        *values = only.value.clone();
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(open_helm_values),
        Value::Array(items) => items.iter_mut().for_each(open_helm_values),
        _ => {}
    }
}

struct Differ<'a> {
    key: &'a ResourceKey,
    /// Values that look like passwords, in either version.
    secrets: Vec<Vec<u8>>,
    found: Vec<FieldChange>,
}

impl Differ<'_> {
    /// `names` are the keys on the way to the field `at`.
    fn compare(&mut self, at: &str, names: &[&str], before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            _ if before == after => {}
            (Some(Value::Object(before)), Some(Value::Object(after))) => {
                for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                    let at = if at.is_empty() { name.clone() } else { format!("{at}.{name}") };
                    self.compare(&at, &[names, &[name]].concat(), before.get(name), after.get(name));
                }
            }
            (Some(Value::Array(before)), Some(Value::Array(after))) if let Some(pairs) = pair(before, after) => {
                for (label, before, after) in pairs {
                    self.compare(&format!("{at}[{label}]"), names, before, after);
                }
            }
            _ => {
                let [before, after] =
                    [before, after].map(|it| Some(self.hide(redact::field_value(self.key, names, it?))));
                self.found.push(FieldChange { field: at.to_owned(), before, after });
            }
        }
    }

    fn hide(&self, value: Value) -> Value {
        match value {
            Value::String(text) if self.secrets.iter().any(|secret| secret == text.as_bytes()) => redact::HIDDEN.into(),
            Value::Array(items) => items.into_iter().map(|item| self.hide(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, inner)| (name, self.hide(inner))).collect(),
            other => other,
        }
    }
}

type Pair<'a> = (String, Option<&'a Value>, Option<&'a Value>);

/// Items go together by their names, unless that would hide a new order, or else by their places.
fn pair<'a>(before: &'a [Value], after: &'a [Value]) -> Option<Vec<Pair<'a>>> {
    let by_name = |items: &'a [Value]| {
        let named: BTreeMap<_, _> = items.iter().filter_map(|item| Some((item["name"].as_str()?, item))).collect();
        (named.len() == items.len()).then_some(named)
    };
    if let Some((then, now)) = by_name(before).zip(by_name(after)) {
        let is_in_both = |name: &&str| then.contains_key(name) && now.contains_key(name);
        let order = |items: &'a [Value]| items.iter().filter_map(|item| item["name"].as_str()).filter(is_in_both);
        let names = then.keys().chain(now.keys()).collect::<BTreeSet<_>>().into_iter();
        let pairs = names.map(|name| (format!("name={name}"), then.get(name).copied(), now.get(name).copied()));
        if order(before).eq(order(after)) {
            return Some(pairs.collect());
        }
    }
    let pairs =
        before.iter().zip(after).enumerate().map(|(index, (then, now))| (index.to_string(), Some(then), Some(now)));
    (before.len() == after.len()).then(|| pairs.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::manifest::Origin;

    fn differences(group: &str, kind: &str, bodies: [Value; 2]) -> Value {
        let [before, after] = bodies.map(|mut body| {
            json_patch::merge(&mut body, &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}}));
            Manifest::new(&body, Origin { file: "a".into(), line: 1 }).unwrap()
        });
        json!(between(&ResourceKey::new(group, kind, "", "a"), &before, &after))
    }

    #[test]
    fn items_go_by_name_unless_their_order_changes() {
        let env = |names: &[&str]| json!({"env": Vec::from_iter(names.iter().map(|name| json!({"name": name})))});
        let added = differences("", "Pod", [env(&["b"]), env(&["a", "b"])]);
        assert_eq!(added, json!([{"field": "env[name=a]", "after": {"name": "a"}}]));
        assert_eq!(differences("", "Pod", [env(&["a", "b"]), env(&["b", "a"])])[0]["field"], "env[0].name");
    }

    #[test]
    fn a_secret_is_the_same_in_either_spelling() {
        let bodies = [json!({"stringData": {"a": "hi"}}), json!({"data": {"a": "aGk="}})];
        assert_eq!(differences("", "Secret", bodies), json!([]));
    }

    #[test]
    fn a_password_among_helm_values_is_hidden() {
        let app = |values: &str| json!({"helm": {"values": values}});
        let found = differences("argoproj.io", "Application", [app("a: 1"), app("a: 1\ndb: {password: hunter2}")]);
        assert_eq!(found, json!([{"field": "helm.values.db", "after": {"password": "(hidden)"}}]));
    }
}
