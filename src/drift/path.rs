//! The way to one field of an object, in the terms that `managedFields` uses.

use std::fmt;

use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Field(String),
    /// A list item, by its key fields as canonical JSON: `{"name":"web"}`.
    Key(String),
    /// A member of a set, as canonical JSON.
    Value(String),
    Index(usize),
}

impl Step {
    pub fn field(name: &str) -> Self {
        Self::Field(name.to_owned())
    }

    /// The step to `item` in a list that is keyed by these fields.
    pub fn key_of(item: &Value, fields: &[String]) -> Self {
        let key: Map<_, _> = fields.iter().filter_map(|name| Some((name.clone(), item.get(name)?.clone()))).collect();
        Self::Key(Value::Object(key).to_string())
    }

    pub fn key_fields(&self) -> Option<Map<String, Value>> {
        match self {
            Self::Key(json) => serde_json::from_str(json).ok(),
            _ => None,
        }
    }

    /// Takes the step. An explicit null counts as absent, as it does for the API server.
    pub fn get<'a>(&self, from: &'a Value) -> Option<&'a Value> {
        let found = match self {
            Self::Field(name) => from.get(name),
            _ => from.get(self.position(from.as_array()?)?),
        };
        found.filter(|value| !value.is_null())
    }

    fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Field(_) => None,
            Self::Index(index) => Some(*index),
            Self::Value(json) => {
                let member: Value = serde_json::from_str(json).ok()?;
                items.iter().position(|item| *item == member)
            }
            Self::Key(_) => {
                let key = self.key_fields()?;
                let exact = |item: &Value| key.iter().all(|(name, value)| item.get(name) == Some(value));
                // A manifest may leave out a key field that has a default, as ports do with `protocol`.
                let defaulted = |item: &Value| {
                    key.keys().any(|name| item.get(name).is_some())
                        && key.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value))
                };
                items.iter().position(exact).or_else(|| items.iter().position(defaulted))
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// From field names with dots between.
    pub fn of(names: &str) -> Self {
        Self(names.split('.').map(Step::field).collect())
    }

    /// The items of this list, which is keyed by name.
    pub fn named_items(&self, object: &Value) -> Vec<Self> {
        let all = self.get(object).and_then(Value::as_array).into_iter().flatten();
        all.map(|item| self.join(Step::key_of(item, &["name".into()]))).collect()
    }

    pub fn then(&self, names: &str) -> Self {
        Self([&self.0[..], &Self::of(names).0].concat())
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, step| step.get(value))
    }

    /// Sets this field, or with `None` removes it. A new list item goes last.
    pub fn put(&self, object: &mut Value, value: Option<&Value>) {
        put(object, &self.0, value);
    }

    pub fn join(&self, step: Step) -> Self {
        Self([&self.0[..], &[step]].concat())
    }

    /// The field names alone, without the list items between them.
    pub fn fields(&self) -> Vec<&str> {
        self.0.iter().filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None }).collect()
    }
}

fn put(at: &mut Value, steps: &[Step], value: Option<&Value>) {
    let Some((step, rest)) = steps.split_first() else {
        *at = value.cloned().unwrap_or_default();
        return;
    };
    let is_removal = rest.is_empty() && value.is_none();
    if at.is_null() && value.is_some() {
        *at = if matches!(step, Step::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
    }
    match (at, step) {
        (Value::Object(fields), Step::Field(name)) if is_removal => _ = fields.remove(name),
        (Value::Object(fields), Step::Field(name)) if value.is_some() || fields.contains_key(name) => {
            put(fields.entry(name).or_insert(Value::Null), rest, value);
        }
        (Value::Array(items), _) => match step.position(items).filter(|index| *index < items.len()) {
            Some(index) if is_removal => _ = items.remove(index),
            Some(index) => put(&mut items[index], rest, value),
            None => items.extend(value.filter(|_| rest.is_empty()).cloned()),
        },
        _ => {}
    }
}

/// As in `spec.containers[name=web].image` and `data["app.ini"]`.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) => {
                    write!(f, "{}{name}", if depth == 0 { "" } else { "." })?;
                }
                Step::Field(name) => write!(f, "[{name:?}]")?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Value(json) => write!(f, "[={json}]")?,
                Step::Key(_) => {
                    let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    let key = step.key_fields().unwrap_or_default();
                    let parts: Vec<_> = key.iter().map(|(name, value)| format!("{name}={}", bare(value))).collect();
                    write!(f, "[{}]", parts.join(","))?;
                }
            }
        }
        Ok(())
    }
}
