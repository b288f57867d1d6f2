//! A set of fields: the `fieldsV1` tree of a `managedFields` entry.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::path::Step;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldSet {
    /// This node is in the set itself, and not just on the way to others.
    pub member: bool,
    pub children: BTreeMap<Step, FieldSet>,
}

/// How the items of a list are told apart.
pub enum ListKind {
    Keyed(Vec<String>),
    Set,
    /// One value, which one manager owns whole.
    Atomic,
}

impl FieldSet {
    pub fn from_wire(wire: &Value) -> Self {
        let Some(entries) = wire.as_object() else { return Self::default() };
        let canonical = |json: &str| serde_json::from_str::<Value>(json).ok().map(|value| value.to_string());
        let child = |(name, below): (&String, &Value)| {
            let step = match name.split_once(':')? {
                ("f", field) => Step::field(field),
                ("k", json) => Step::Key(canonical(json)?),
                ("v", json) => Step::Value(canonical(json)?),
                ("i", index) => Step::Index(index.parse().ok()?),
                _ => return None,
            };
            Some((step, Self::from_wire(below)))
        };
        let mut children = BTreeMap::new();
        for entry in entries {
            children.extend(child(entry));
        }
        Self { member: entries.is_empty() || entries.contains_key("."), children }
    }

    pub fn to_wire(&self) -> Value {
        let mut wire = Map::new();
        if self.member && !self.children.is_empty() {
            wire.insert(".".into(), Map::new().into());
        }
        for (step, below) in &self.children {
            let name = match step {
                Step::Field(name) => format!("f:{name}"),
                Step::Key(json) => format!("k:{json}"),
                Step::Value(json) => format!("v:{json}"),
                Step::Index(index) => format!("i:{index}"),
            };
            wire.insert(name, below.to_wire());
        }
        wire.into()
    }

    pub fn is_leaf(&self) -> bool {
        self.member && self.children.is_empty()
    }

    pub fn list_kind(&self) -> ListKind {
        match self.children.keys().next() {
            Some(Step::Value(_)) => ListKind::Set,
            Some(step @ Step::Key(_)) => {
                ListKind::Keyed(step.key_fields().into_iter().flatten().map(|(k, _)| k).collect())
            }
            _ => ListKind::Atomic,
        }
    }

    /// Whether the set has this field, something beneath it, or an atomic value that it is part of.
    pub fn touches(&self, path: &[Step]) -> bool {
        let Some((step, rest)) = path.split_first() else { return true };
        self.children.get(step).is_some_and(|below| below.is_leaf() || below.touches(rest))
    }

    pub fn add(&mut self, other: &Self) {
        self.member |= other.member;
        for (step, below) in &other.children {
            self.children.entry(step.clone()).or_default().add(below);
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        self.member &= !other.member;
        self.children.retain(|step, below| {
            if let Some(theirs) = other.children.get(step) {
                below.subtract(theirs);
            }
            below.member || !below.children.is_empty()
        });
    }

    /// The part of the set at and beneath `path`.
    pub fn under(&self, path: &[Step]) -> Self {
        let Some((step, rest)) = path.split_first() else { return self.clone() };
        let below = self.children.get(step).map(|below| below.under(rest));
        let kept = below.filter(|below| below.member || !below.children.is_empty());
        Self { member: false, children: kept.map(|below| (step.clone(), below)).into_iter().collect() }
    }

    /// The part of `value` that the set holds.
    pub fn extract(&self, value: &Value) -> Value {
        let parts = self.children.iter().filter_map(|(step, below)| {
            let part = step.get(value)?;
            Some((step, if below.is_leaf() { part.clone() } else { below.extract(part) }))
        });
        let named =
            |(step, part): (&Step, Value)| if let Step::Field(name) = step { Some((name.clone(), part)) } else { None };
        if value.is_array() { parts.map(|(_, part)| part).collect() } else { parts.filter_map(named).collect() }
    }

    /// The part of the set that `manifest` mentions, as a server-side apply of it would own it.
    pub fn within(&self, manifest: &Value) -> Self {
        let mut children = BTreeMap::new();
        for (step, below) in &self.children {
            let Some(value) = step.get(manifest) else { continue };
            let mut kept = below.within(value);
            kept.member = below.is_leaf() || (below.member && matches!(step, Step::Key(_)));
            if kept.member || !kept.children.is_empty() {
                children.insert(step.clone(), kept);
            }
        }
        Self { member: false, children }
    }
}
