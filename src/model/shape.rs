//! Reads a document strictly, against its structural schema. Where serde stops at the first fault and quotes the
//! value, this lists every fault, suggests a fix, and quotes no value, since that may be a secret.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::meta::Time;
use super::problem::{Problem, Severity, child, closest, parent};

/// A document with its faulty fields at their defaults, so that the rest can still be checked.
pub struct Reading<T> {
    pub value: T,
    pub problems: Vec<Problem>,
    /// The fields whose intended value is unknown.
    lost: Vec<String>,
}

impl<T: DeserializeOwned + Default> Reading<T> {
    /// `schema` comes from [`super::crd::schema`]. `unknown_keys` is how grave a key is that it does not list.
    pub fn new(mut document: Value, schema: &Value, unknown_keys: Severity) -> Self {
        let mut walk = Walk { unknown_keys, problems: Vec::new(), lost: Vec::new() };
        let usable = !document.is_null() && walk.value(&mut document, schema, "");
        let Walk { mut problems, lost, .. } = walk;
        let value = match usable.then(|| serde_path_to_error::deserialize(document)) {
            Some(Ok(value)) => value,
            Some(Err(error)) => {
                problems.push(Problem::error(error.path().to_string(), "this value is out of range"));
                return Self { value: T::default(), problems, lost: vec![String::new()] };
            }
            None => T::default(),
        };
        Self { value, problems, lost }
    }

    /// Adds what was found in `value`, except for what only follows from a fault that is listed already.
    pub fn add(&mut self, problems: Vec<Problem>) {
        let follows = |problem: &Problem, lost: &String| {
            let mut ancestors = std::iter::successors(Some(problem.field.as_str()), |field| parent(field));
            ancestors.any(|field| field == lost) || parent(lost) == Some(&problem.field)
        };
        self.problems.extend(problems.into_iter().filter(|new| !self.lost.iter().any(|lost| follows(new, lost))));
    }
}

/// A warning for each key that the schema does not list, and nothing of the document's other faults.
pub fn unknown_keys(document: Value, schema: &Value) -> Vec<Problem> {
    let mut problems = Reading::<Value>::new(document, schema, Severity::Warning).problems;
    problems.retain(|problem| !problem.is_error());
    problems
}

/// Go matches keys in any case. Passing over `Kinds` instead would widen an exclusion to every kind.
pub fn match_case(value: &mut Value, schema: &Value) {
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| match_case(item, &schema["items"])),
        (Value::Object(fields), Some(known)) => {
            let spelled =
                |key: String| known.keys().find(|name| name.eq_ignore_ascii_case(&key)).cloned().unwrap_or(key);
            *fields = std::mem::take(fields).into_iter().map(|(key, field)| (spelled(key), field)).collect();
            fields.iter_mut().for_each(|(key, field)| match_case(field, &schema["properties"][key]));
        }
        _ => {}
    }
}

struct Walk {
    unknown_keys: Severity,
    problems: Vec<Problem>,
    lost: Vec<String>,
}

impl Walk {
    /// Checks `value` and removes the faults inside it. False if it is itself at fault.
    fn value(&mut self, value: &mut Value, schema: &Value, field: &str) -> bool {
        if let Some(message) = wrong_type(value, schema).or_else(|| wrong_value(value, schema)) {
            self.lose(field.into(), message);
            return false;
        }
        match value {
            Value::Object(fields) if schema["properties"].is_object() => self.structure(fields, schema, field),
            Value::Object(entries) if schema["additionalProperties"].is_object() => entries.retain(|key, entry| {
                !entry.is_null() && self.value(entry, &schema["additionalProperties"], &child(field, key))
            }),
            Value::Array(items) if schema["items"].is_object() => {
                for (index, item) in items.iter_mut().enumerate() {
                    if !self.value(item, &schema["items"], &format!("{field}[{index}]")) {
                        // A blank keeps the later items at their positions.
                        *item = if schema["items"]["type"] == "string" { json!("") } else { json!({}) };
                    }
                }
            }
            _ => {}
        }
        true
    }

    fn structure(&mut self, fields: &mut Map<String, Value>, schema: &Value, field: &str) {
        let first_loss = self.lost.len();
        fields.retain(|key, value| match schema["properties"].get(key) {
            Some(known) => !value.is_null() && self.value(value, known, &child(field, key)),
            None => {
                self.unknown_key(key, schema, field);
                false
            }
        });
        for required in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let path = child(field, required);
            if !fields.contains_key(required) && !self.lost[first_loss..].contains(&path) {
                self.lose(path, "is missing".into());
            }
        }
    }

    fn unknown_key(&mut self, key: &str, schema: &Value, field: &str) {
        let name = key.split([':', '=']).next().unwrap_or_default();
        let known = || properties(schema).map(|(name, _)| name.as_str());
        let holder = properties(schema).find(|(_, inner)| inner["properties"].get(name).is_some());
        let meant = closest(name, known()).filter(|meant| holder.is_none() || *meant == name);
        let advice = match (meant, holder) {
            (Some(meant), _) if meant == name => "write a colon and a space between a key and its value".into(),
            (Some(meant), _) => format!("did you mean `{meant}`?"),
            (None, Some((holder, _))) => format!("it belongs under `{holder}`"),
            (None, None) => format!("the keys here are {}", known().collect::<Vec<_>>().join(", ")),
        };
        // A mere warning must not hide that the key which was meant is missing.
        self.lost.extend(meant.filter(|_| self.unknown_keys == Severity::Error).map(|meant| child(field, meant)));
        let message = format!("unknown key; {advice}");
        self.problems.push(Problem { severity: self.unknown_keys, field: child(field, key), message });
    }

    fn lose(&mut self, field: String, message: String) {
        self.problems.push(Problem::error(&field, message));
        self.lost.push(field);
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn wrong_type(value: &Value, schema: &Value) -> Option<String> {
    let (fits, expected) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "a mapping"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "a string"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("integer") => (value.is_i64(), "a whole number"),
        _ if schema["x-kubernetes-int-or-string"] == true => (value.is_i64() || value.is_string(), "a string"),
        _ => return None,
    };
    if fits {
        return None;
    }
    let found = match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    };
    let advice = match (schema["type"].as_str(), value) {
        (Some("string"), _) if schema["enum"].is_array() => return None,
        (Some("string"), Value::Bool(_) | Value::Number(_)) => "; put it in quotes",
        (Some("boolean" | "integer"), Value::String(text)) if text.parse::<Value>().is_ok() => "; remove the quotes",
        (Some("array"), _) => "; start each item with `- `",
        (Some("object"), Value::String(_)) => "; write `key: value`, with a space after the colon",
        _ => "",
    };
    Some(format!("expected {expected}, found {found}{advice}"))
}

fn wrong_value(value: &Value, schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return Some(match closest(value.as_str().unwrap_or_default(), choices.iter().copied()) {
            Some(meant) => format!("unknown value; did you mean `{meant}`?"),
            None => format!("must be one of {}", choices.join(", ")),
        });
    }
    let (number, text) = (value.as_i64(), value.as_str());
    let exceeds = |limit: &str, size: Option<i64>| schema[limit].as_i64().filter(|&most| size > Some(most));
    if let Some(least) = schema["minimum"].as_i64().filter(|&least| number.is_some_and(|number| number < least)) {
        Some(format!("must be at least {least}"))
    } else if let Some(most) = exceeds("maximum", number) {
        Some(format!("must be at most {most}"))
    } else if let Some(most) = exceeds("maxLength", text.and_then(|text| text.chars().count().try_into().ok())) {
        Some(format!("must have at most {most} characters"))
    } else if schema["format"] == "date-time" && serde_json::from_value::<Time>(value.clone()).is_err() {
        Some("must be a time such as 2030-01-31T12:00:00Z".into())
    } else {
        None
    }
}
