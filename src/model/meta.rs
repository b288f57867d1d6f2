//! The parts that all Kubernetes objects share: metadata and times.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::problem::{Problem, child};
use super::wire::api_structs;

api_structs! {
    /// The metadata that we use. The rest is dropped on reading, so never write an object back whole from this.
    pub struct ObjectMeta {
        name?: String,
        namespace?: String,
        uid?: String,
        resource_version?: String,
        labels?: BTreeMap<String, String>,
        annotations?: BTreeMap<String, String>,
        finalizers?: Vec<String>,
        deletion_timestamp?: Option<Time>,
        owner_references?: Vec<OwnerReference>,
    }

    pub struct OwnerReference {
        api_version: String,
        kind: String,
        name: String,
        uid: String,
        controller?: bool,
        block_owner_deletion?: bool,
    }
}

/// Any object, read only this far.
#[derive(serde::Deserialize)]
pub struct Head {
    pub metadata: ObjectMeta,
}

impl ObjectMeta {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// What the API server would refuse, for metadata that stands at `field`.
    pub fn problems(&self, field: &str) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut check = |key: String, fault: Option<&str>| problems.extend(fault.map(|why| Problem::error(key, why)));
        check(child(field, "name"), invalid_name(&self.name));
        check(child(field, "namespace"), invalid_namespace(&self.namespace).filter(|_| !self.namespace.is_empty()));
        for (key, value) in &self.labels {
            check(child(&child(field, "labels"), key), invalid_key(key).or_else(|| invalid_label_value(value)));
        }
        for key in self.annotations.keys() {
            check(child(&child(field, "annotations"), key), invalid_key(&key.to_lowercase()));
        }
        problems
    }
}

/// Why the API server would refuse this as the name of most kinds, Application among them.
pub fn invalid_name(name: &str) -> Option<&'static str> {
    if name.is_empty() {
        return Some("is missing");
    }
    let valid = name.len() <= 253 && name.split('.').all(is_dns_word);
    (!valid).then_some("a name has 1 to 253 of a-z, 0-9, `-` and `.`, and starts and ends with a letter or digit")
}

pub fn invalid_namespace(name: &str) -> Option<&'static str> {
    let valid = name.len() <= 63 && is_dns_word(name);
    (!valid).then_some("a namespace has 1 to 63 of a-z, 0-9 and `-`, and starts and ends with a letter or digit")
}

/// Why the API server would refuse this as the key of a label or an annotation.
pub fn invalid_key(key: &str) -> Option<&'static str> {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    let valid = prefix.and_then(invalid_name).is_none() && is_label_word(name);
    (!valid).then_some("a key is an optional `domain/` and 1 to 63 letters and digits, with `-`, `_` or `.` between")
}

fn invalid_label_value(value: &str) -> Option<&'static str> {
    let valid = value.is_empty() || is_label_word(value);
    (!valid).then_some("a label's value has at most 63 letters and digits, with `-`, `_` or `.` between")
}

fn is_dns_word(word: &str) -> bool {
    is_word(word, &['-']) && !word.contains(|c: char| c.is_ascii_uppercase())
}

fn is_label_word(word: &str) -> bool {
    word.len() <= 63 && is_word(word, &['-', '_', '.'])
}

fn is_word(word: &str, joiners: &[char]) -> bool {
    let edges_are_plain = !word.is_empty() && !word.starts_with(joiners) && !word.ends_with(joiners);
    edges_are_plain && word.chars().all(|c| c.is_ascii_alphanumeric() || joiners.contains(&c))
}

/// A moment in whole seconds, which is all that Kubernetes keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub Timestamp);

impl Time {
    /// Drops the fraction of a second, so that a time equals itself after a trip through the API server.
    pub fn new(moment: Timestamp) -> Self {
        Self(Timestamp::from_second(moment.as_second()).unwrap_or(moment))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Self::new(self.0).0.to_string())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        Self::new(self.0).0.serialize(output)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(input).map(Self::new)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}
