//! Structural schemas: what one keeps of a value, and how one is narrower than another.

use std::fmt;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::model::fields::Fields;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
pub static ANYTHING: LazyLock<Value> = LazyLock::new(|| json!({PRESERVE: true}));

/// A node of a schema. An array hands `is_open` on to its items.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub schema: &'a Value,
    /// It keeps the fields that it does not declare.
    is_open: bool,
    is_resource: bool,
}

impl<'a> Node<'a> {
    fn new(schema: &'a Value) -> Self {
        Self {
            schema,
            is_open: schema[PRESERVE] == true,
            is_resource: schema["x-kubernetes-embedded-resource"] == true,
        }
    }

    pub fn root(schema: &'a Value) -> Self {
        Self { is_resource: true, ..Self::new(schema) }
    }

    /// `None` for a field that is pruned.
    pub fn field(self, name: &str) -> Option<Self> {
        match self.schema["properties"].get(name) {
            _ if self.is_resource && ["apiVersion", "kind", "metadata"].contains(&name) => Some(Self::new(&ANYTHING)),
            Some(declared) => Some(Self::new(declared)),
            None => self.other_fields(),
        }
    }

    fn other_fields(self) -> Option<Self> {
        let values = self.schema.get("additionalProperties").filter(|it| **it != false);
        values.or(self.is_open.then_some(&*ANYTHING)).map(Self::new)
    }

    pub fn items(self) -> Self {
        let items = Self::new(&self.schema["items"]);
        Self { is_open: items.is_open || self.is_open, ..items }
    }

    pub fn is_map(self) -> bool {
        self.schema["additionalProperties"].is_object()
    }

    pub fn takes_anything(self) -> bool {
        self.is_open && self.kind().is_empty() && !self.schema.has("properties") && !self.schema.has("items")
    }

    /// Empty for any.
    pub fn kind(self) -> &'a str {
        if self.schema["x-kubernetes-int-or-string"] == true { "int-or-string" } else { self.schema.text("type") }
    }

    pub fn admits(self, value: &Value) -> bool {
        let kind = match value {
            Value::Null => return true,
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        includes(self.kind(), kind)
    }
}

fn includes(wide: &str, narrow: &str) -> bool {
    wide == narrow
        || matches!((wide, narrow), ("", _) | ("number", "integer") | ("int-or-string", "integer" | "string"))
}

pub fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

pub struct Change {
    path: String,
    what: Narrowing,
}

enum Narrowing {
    Dropped,
    Retyped(String),
    /// Old values survive an update, and new objects must pass.
    Tightened(String),
}

impl Change {
    pub fn may_harm(&self) -> bool {
        !matches!(self.what, Narrowing::Tightened(_))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "the object" } else { &self.path };
        match &self.what {
            Narrowing::Dropped => write!(f, "{path} is dropped"),
            Narrowing::Retyped(kind) => write!(f, "{path} becomes of type {kind}"),
            Narrowing::Tightened(how) => write!(f, "{path} {how}"),
        }
    }
}

pub fn changes(old: &Value, new: &Value) -> Vec<Change> {
    let mut found = Vec::new();
    compare("", Node::root(old), Some(Node::root(new)), &mut found);
    found
}

fn compare(path: &str, old: Node<'_>, new: Option<Node<'_>>, found: &mut Vec<Change>) {
    let mut add = |what| found.push(Change { path: path.to_owned(), what });
    let Some(new) = new else { return add(Narrowing::Dropped) };
    if new.takes_anything() {
        return;
    } else if !includes(new.kind(), old.kind()) {
        return add(Narrowing::Retyped(new.kind().to_owned()));
    }
    tightenings(old.schema, new.schema).into_iter().for_each(|how| add(Narrowing::Tightened(how)));
    if old.kind() == "array" {
        return compare(&format!("{path}[]"), old.items(), Some(new.items()), found);
    } else if !["object", ""].contains(&old.kind()) {
        return;
    }
    let declared = [old, new].into_iter().filter_map(|it| it.schema["properties"].as_object()).flat_map(|it| it.keys());
    for name in std::collections::BTreeSet::from_iter(declared) {
        old.field(name).into_iter().for_each(|field| compare(&join(path, name), field, new.field(name), found));
    }
    old.other_fields().into_iter().for_each(|others| compare(&join(path, "*"), others, new.other_fields(), found));
}

fn tightenings(old: &Value, new: &Value) -> Vec<String> {
    let added = |key: &'static str| new.list(key).iter().filter(move |it| !old.list(key).contains(it));
    let mut found: Vec<_> =
        added("required").filter_map(Value::as_str).map(|it| format!("now requires {it}")).collect();
    let is_old_rule = |rule: &&Value| old.list("x-kubernetes-validations").iter().any(|it| it["rule"] == rule["rule"]);
    let rules = added("x-kubernetes-validations").filter(|rule| !is_old_rule(rule));
    found.extend(rules.map(|rule| format!("has the new rule `{}`", rule.text("rule"))));
    if new.has("enum") && (!old.has("enum") || old.list("enum").iter().any(|it| !new.list("enum").contains(it))) {
        found.push(format!("allows only {}", new["enum"]));
    }
    if old["nullable"] == true && new["nullable"] != true {
        found.push("may no longer be null".into());
    }
    for (key, value) in new.as_object().into_iter().flatten().filter(|(key, value)| old[key] != **value) {
        let is_narrower = match key.as_str() {
            "minimum" | "minLength" | "minItems" | "minProperties" => old[key].as_f64() < value.as_f64(),
            "maximum" | "maxLength" | "maxItems" | "maxProperties" => {
                !old.has(key) || old[key].as_f64() > value.as_f64()
            }
            "exclusiveMinimum" | "exclusiveMaximum" | "uniqueItems" => *value == true,
            "x-kubernetes-list-type" => *value != "atomic",
            "pattern" | "format" | "multipleOf" | "default" | "x-kubernetes-list-map-keys" => true,
            "allOf" | "anyOf" | "oneOf" | "not" => true,
            _ => false,
        };
        found.extend(is_narrower.then(|| format!("now has {key}: {value}")));
    }
    found
}
