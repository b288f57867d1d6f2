//! From the bytes of a config file to a JSON value.

use serde::Deserialize;
use serde_json::Value;
use serde_yaml::Value as Yaml;

use crate::model::lines::Lines;
use crate::model::yaml::{Reader, Text};

/// A line, and what is wrong there.
type Fault = (usize, String);

/// The file's text, and its one document, which is null if there is none.
pub fn parse(bytes: &[u8]) -> Result<(Text, Value), Fault> {
    let text = Text::decode(bytes).map_err(|error| (error.line, error.problem.to_string()))?;
    let unreadable = |c: char| c == char::REPLACEMENT_CHARACTER || (c.is_control() && c != '\t');
    // In a comment, a letter from a legacy encoding does no harm.
    let is_garbled = |line: &str| line.split('#').next().is_some_and(|content| content.contains(unreadable));
    if let Some(index) = text.as_str().lines().position(is_garbled) {
        return Err((index + 1, "this line is not UTF-8 text; save the file as UTF-8".into()));
    }
    // serde_yaml bounds neither what aliases copy nor the time that deep brackets take.
    if let Some(error) = Reader::default().yaml(&text).err().filter(|error| error.problem.is_over_a_limit()) {
        return Err((error.line, error.problem.to_string()));
    }
    let mut found = Yaml::Null;
    for document in serde_yaml::Deserializer::from_str(text.as_str()) {
        let mut document = Yaml::deserialize(document).map_err(|error| fault(&error, &text))?;
        document.apply_merge().map_err(|error| fault(&error, &text))?;
        if found.is_null() {
            found = document;
        } else if !document.is_null() {
            let line = Lines::new(&text).starts().nth(1).unwrap_or(1);
            return Err((line, "a config file holds one document; remove the `---` above this line".into()));
        }
    }
    Ok((text, to_json(found)))
}

fn fault(error: &serde_yaml::Error, text: &Text) -> Fault {
    let line = error.location().map_or(1, |location| location.line());
    let has_tab = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    if text.as_str().lines().nth(line.saturating_sub(1)).is_some_and(has_tab) {
        return (line, "invalid YAML: indent with spaces, not tabs".into());
    }
    if let Some(index) = text.as_str().lines().take(line).position(|line| line.starts_with("```")) {
        return (index + 1, "invalid YAML: remove the Markdown fence".into());
    }
    // The parser stumbles only on the line after such a space.
    let has_odd_space =
        |line: &str| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
    if let Some(index) = text.as_str().lines().take(line).position(has_odd_space) {
        return (index + 1, "invalid YAML: this line has a no-break space; replace it with a plain one".into());
    }
    // serde_yaml places a repeated key at the start of its mapping.
    match Lines::new(text).first_repeat() {
        Some((line, field)) => (line, format!("{field}: this key is set twice; keep one")),
        None => (line, format!("invalid YAML: {error}")),
    }
}

/// What JSON has no room for becomes something that the schema refuses, with its line.
fn to_json(yaml: Yaml) -> Value {
    match yaml {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => flag.into(),
        Yaml::Number(number) => number.to_string().parse().unwrap_or_else(|_| number.to_string().into()),
        Yaml::String(text) => text.into(),
        Yaml::Sequence(items) => items.into_iter().map(to_json).collect(),
        Yaml::Mapping(fields) => fields.into_iter().map(|(key, value)| (to_key(key), to_json(value))).collect(),
        Yaml::Tagged(tagged) => [(tagged.tag.to_string(), to_json(tagged.value))].into_iter().collect(),
    }
}

fn to_key(key: Yaml) -> String {
    match key {
        Yaml::String(text) => text,
        Yaml::Bool(flag) => flag.to_string(),
        Yaml::Number(number) => number.to_string(),
        _ => "?".into(),
    }
}
