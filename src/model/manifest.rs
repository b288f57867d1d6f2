//! One desired object: checked once, then kept as compact text.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use super::key::{Gvk, ResourceKey};
use super::names::INPUTS;
use super::random::{Field, Swap};
use super::yaml;

/// Where an object was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Manifest {
    pub gvk: Gvk,
    /// As written, so empty where the destination's namespace applies.
    pub namespace: String,
    /// Empty with `generateName`.
    pub name: String,
    pub origin: Origin,
    body: Arc<Body>,
}

/// Thousands of these stay in memory, and a parsed value is some ten times the size of its text.
#[derive(PartialEq, Eq)]
struct Body {
    json: Box<str>,
    annotations: Box<[(Box<str>, Box<str>)]>,
    /// The fields that another run of the tool would fill in differently.
    random: Arc<[Field]>,
}

/// What is wrong with an object. It names keys, and never their values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error("the manifest has no {field}")]
    Missing { field: &'static str },
    #[error("{field} must be a string; quote it")]
    NotText { field: &'static str },
    #[error("{field} {rule}")]
    UnsafeName { field: &'static str, rule: &'static str },
    #[error("{object}: {field} must be a mapping of keys to strings")]
    NotMapping { object: Box<ResourceKey>, field: &'static str },
    #[error("{object}: the value of {key:?} in {field} must be a string; quote it, even if it is empty")]
    ValueNotText { object: Box<ResourceKey>, field: &'static str, key: String },
    #[error("{object}: the value of {key:?} in data is not base64; encode it, or move it to stringData")]
    NotBase64 { object: Box<ResourceKey>, key: String },
}

impl Manifest {
    /// Checks a value that [`yaml`] read.
    pub fn new(value: &Value, origin: Origin) -> Result<Self, ManifestError> {
        let (gvk, object) = identify(value)?;
        check_strings(value, "metadata.labels", &object, Nulls::Allowed)?;
        let annotations = check_strings(value, "metadata.annotations", &object, Nulls::Refused)?;
        if object.is_secret() {
            check_secret(value, &object)?;
        }
        let annotations = strings(annotations).map(|(key, text)| (key.into(), text.into())).collect();
        let name = text(value, "metadata.name")?.to_owned();
        let body = Arc::new(Body { json: value.to_string().into(), annotations, random: Arc::default() });
        Ok(Self { gvk, namespace: object.namespace, name, origin, body })
    }

    /// Compact JSON with sorted keys.
    pub fn json(&self) -> &str {
        &self.body.json
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.json()).expect("the YAML reader's nesting limit is under serde_json's")
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body.annotations.iter().find(|(name, _)| **name == *key).map(|(_, value)| &**value)
    }

    /// This object as `value`, which is random in `fields` and is stamped with the inputs that it came from.
    pub fn with_random(&self, mut value: Value, fields: Vec<Field>, stamp: &str) -> Self {
        value["metadata"]["annotations"][INPUTS] = stamp.into();
        self.with_body(&value, fields.into())
    }

    pub fn is_random(&self) -> bool {
        !self.body.random.is_empty()
    }

    pub fn has_random_name(&self) -> bool {
        self.body.random.iter().any(Field::is_name)
    }

    /// As [`Self::json`], without what is random. Equal inputs give equal text.
    pub fn steady_json(&self) -> Cow<'_, str> {
        if !self.is_random() {
            return self.json().into();
        }
        let mut value = self.to_value();
        self.body.random.iter().for_each(|field| field.blank(&mut value));
        value.to_string().into()
    }

    /// This object with the values of `live` in its random fields, and whether all that is not random was spared.
    pub fn keeping(&self, live: &Value) -> (Self, bool) {
        let mut value = self.to_value();
        let doubts = self.body.random.iter().filter(|field| !field.keep(&mut value, live)).count();
        if let Some(stamp) = self.annotation(INPUTS) {
            value["metadata"]["annotations"][INPUTS] = stamp.into();
        }
        (self.with_body(&value, self.body.random.clone()), doubts == 0)
    }

    /// `kept` is what [`Self::keeping`] made of this.
    pub fn swaps_to(&self, kept: &Self) -> Vec<Swap> {
        let Some((drawn, kept)) = self.is_random().then(|| (self.to_value(), kept.to_value())) else {
            return Vec::new();
        };
        self.body.random.iter().flat_map(|field| field.swaps(&drawn, &kept)).collect()
    }

    /// This object with these swaps made in its random fields, but for its name.
    pub fn swapping(&self, swaps: &[Swap]) -> Self {
        let mut value = self.to_value();
        self.body.random.iter().filter(|field| !field.is_name()).for_each(|field| field.swap(&mut value, swaps));
        self.with_body(&value, self.body.random.clone())
    }

    fn with_body(&self, value: &Value, random: Arc<[Field]>) -> Self {
        let annotations = strings(value["metadata"]["annotations"].as_object());
        let annotations = annotations.map(|(key, text)| (key.into(), text.into())).collect();
        let name = value["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        Self { name, body: Arc::new(Body { json: value.to_string().into(), annotations, random }), ..self.clone() }
    }
}

/// Leaves out the body, which may be a Secret's.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{} at {}", self.gvk, self.namespace, self.name, self.origin)
    }
}

/// The object's kind, and its key for messages, in which `generateName` stands in for a missing name.
fn identify(value: &Value) -> Result<(Gvk, ResourceKey), ManifestError> {
    let required = |field| Some(text(value, field)).filter(|text| text != &Ok("")).unwrap_or(Err(missing(field)));
    let gvk = Gvk::new(required("apiVersion")?, required("kind")?);
    if !is_api_word(&gvk.version) || !(gvk.group.is_empty() || is_api_word(&gvk.group)) {
        return Err(ManifestError::UnsafeName { field: "apiVersion", rule: "must look like v1 or apps/v1" });
    }
    if !is_api_word(&gvk.kind) || gvk.kind.contains('.') {
        return Err(ManifestError::UnsafeName { field: "kind", rule: "must be one word, such as ConfigMap" });
    }
    let name = match (segment(value, "metadata.name")?, segment(value, "metadata.generateName")?) {
        ("", "") => return Err(missing("metadata.name")),
        ("", name) | (name, _) => name,
    };
    let key = ResourceKey::new(&gvk.group, &gvk.kind, segment(value, "metadata.namespace")?, name);
    Ok((gvk, key))
}

fn missing(field: &'static str) -> ManifestError {
    ManifestError::Missing { field }
}

fn is_api_word(word: &str) -> bool {
    word.len() <= 253
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
}

/// A name that becomes one segment of a URL, and so must not be able to address anything else.
fn segment<'a>(value: &'a Value, field: &'static str) -> Result<&'a str, ManifestError> {
    let name = text(value, field)?;
    if matches!(name, "." | "..") || name.contains(|c: char| c.is_control() || "/%?#\\".contains(c)) {
        let rule = "must not be . or .., or hold a control character or any of / % ? # \\";
        return Err(ManifestError::UnsafeName { field, rule });
    }
    Ok(name)
}

fn at<'a>(value: &'a Value, field: &str) -> &'a Value {
    field.split('.').fold(value, |value, key| &value[key])
}

fn text<'a>(value: &'a Value, field: &'static str) -> Result<&'a str, ManifestError> {
    match at(value, field) {
        Value::Null => Ok(""),
        Value::String(text) => Ok(text),
        _ => Err(ManifestError::NotText { field }),
    }
}

/// The API server takes a null for an empty string. Argo CD passes one on, except in an annotation.
#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    Allowed,
    Refused,
}

fn check_strings<'a>(
    value: &'a Value,
    field: &'static str,
    object: &ResourceKey,
    nulls: Nulls,
) -> Result<Option<&'a Map<String, Value>>, ManifestError> {
    let map = match at(value, field) {
        Value::Null => return Ok(None),
        Value::Object(map) => map,
        _ => return Err(ManifestError::NotMapping { object: object.clone().into(), field }),
    };
    match map.iter().find(|(_, value)| !(value.is_string() || value.is_null() && nulls == Nulls::Allowed)) {
        Some((key, _)) => Err(ManifestError::ValueNotText { object: object.clone().into(), field, key: key.clone() }),
        None => Ok(Some(map)),
    }
}

fn strings(map: Option<&Map<String, Value>>) -> impl Iterator<Item = (&str, &str)> {
    map.into_iter().flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

/// The API server would refuse these too, but its answer may quote the value.
fn check_secret(value: &Value, object: &ResourceKey) -> Result<(), ManifestError> {
    check_strings(value, "stringData", object, Nulls::Allowed)?;
    let data = check_strings(value, "data", object, Nulls::Allowed)?;
    match strings(data).find(|(_, text)| yaml::decode_base64(text).is_none()) {
        Some((key, _)) => Err(ManifestError::NotBase64 { object: object.clone().into(), key: key.into() }),
        None => Ok(()),
    }
}

/// Moves a Secret's `stringData` into `data`. The server would do that too, but then nobody owns the keys, and one
/// that git drops stays for ever.
pub fn fold_string_data(mut manifest: Value) -> Value {
    if manifest["kind"] != "Secret" || manifest["apiVersion"] != "v1" {
        return manifest;
    }
    let plain = manifest.as_object_mut().and_then(|fields| fields.remove("stringData"));
    for (name, value) in plain.iter().filter_map(Value::as_object).flatten() {
        if !manifest["data"].is_object() {
            manifest["data"] = Value::Object(Default::default());
        }
        manifest["data"][name] = STANDARD.encode(value.as_str().unwrap_or_default()).into();
    }
    manifest
}
