//! The one place that keeps Secret values out of what people read.

mod objects;

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

pub use self::objects::{application, field_change, object, pair};
use super::key::ResourceKey;
use super::names;

pub const HIDDEN: &str = "(hidden)";
/// A shorter value is hidden only where it stands alone, or it would shred every word that has its letters.
const SHORTEST_WORD: usize = 4;
const MOST_FORMS: usize = 5000;
const MOST_NAMED: usize = 20;

/// A field's value as it may be shown. `fields` are the names that lead to it from the object's root.
pub fn field_value(key: &ResourceKey, fields: &[&str], value: &Value) -> Value {
    if key.is_secret() && !is_harmless(fields) { HIDDEN.into() } else { without_logins(value) }
}

/// Only what is known to be harmless is shown of a Secret: annotations often hold a copy of the data.
fn is_harmless(fields: &[&str]) -> bool {
    matches!(
        fields,
        ["type" | "immutable"]
            | ["metadata", "labels", ..]
            | ["metadata", "annotations", names::TRACKING_ID | names::INPUTS]
    )
}

fn without_logins(value: &Value) -> Value {
    match value {
        Value::String(text) => url_logins(text).into(),
        Value::Array(items) => items.iter().map(without_logins).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), without_logins(value))).collect(),
        other => other.clone(),
    }
}

/// Text without the `user:password` or the token of any URL in it.
pub fn url_logins(text: &str) -> String {
    let hide = |(n, part): (usize, &str)| {
        let authority = part.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
        // In compact JSON, an address in a later field is no part of it. A lone quote may be a password's.
        let end = ["\",\"", "\"}", "\"]"].iter().filter_map(|end| authority.find(end)).min();
        let authority = &authority[..end.unwrap_or(authority.len())];
        authority.rfind('@').filter(|_| n > 0).map_or_else(|| part.to_owned(), |at| format!("{HIDDEN}{}", &part[at..]))
    };
    text.split("://").enumerate().map(hide).collect::<Vec<_>>().join("://")
}

/// Text that a server wrote about these Secrets, without their values in any form that it may have echoed.
pub fn message<'a>(text: &str, secrets: impl IntoIterator<Item = &'a Value>) -> String {
    without_values(text, secrets.into_iter().flat_map(values))
}

/// What a rendering tool said, without these values, and without any Secret that it printed whole.
pub fn tool_message(text: &str, secrets: Vec<Vec<u8>>) -> String {
    // A plugin may have decrypted it, so its values need not be among those that we know.
    let dumps = ["stringData", "\"data\":", "data:map[", "\ndata:", "\\ndata:", " data:\n"];
    let dump = dumps.iter().filter_map(|start| text.find(start)).min().filter(|_| text.contains("Secret"));
    let text = dump.map_or_else(|| text.to_owned(), |at| format!("{} {HIDDEN}", &text[..at]));
    // An unquoted password that starts with `*` is read as an alias.
    let aliases = text.split("unknown anchor '").skip(1).filter_map(|rest| Some(rest.split_once("' ")?.0.into()));
    url_logins(&without_values(&text, secrets.into_iter().chain(aliases)))
}

/// What a server said, without these values, and without any other that a name such as `password` leads.
pub fn peer_message(text: &str, mut secrets: Vec<Vec<u8>>) -> String {
    let is_quote = |c: char| "\"'\\".contains(c);
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let names = text.match_indices(['=', ':']).filter(|(at, _)| {
        let before = text[..*at].trim_end_matches(|c| is_quote(c) || c == ' ');
        let name = before.rsplit(|c| !is_of_name(c)).next().unwrap_or_default();
        is_secret_name(name) || name.eq_ignore_ascii_case("pwd")
    });
    for (count, (at, _)) in names.enumerate() {
        let rest = text[at + 1..].trim_start_matches([' ', '\\']);
        let value = match rest.chars().next().filter(|c| is_quote(*c)) {
            _ if count == MOST_NAMED => return HIDDEN.to_owned(),
            Some(quote) => rest[1..].split(quote).next().map(|it| it.trim_end_matches('\\')),
            None => rest.split(|c: char| c.is_whitespace() || ",;&".contains(c)).next(),
        };
        secrets.extend(value.map(Vec::from));
    }
    let in_urls =
        Vec::from_iter(secrets.iter().map(|it| String::from_iter(form_urlencoded::byte_serialize(it)).into()));
    url_logins(&without_values(text, secrets.into_iter().chain(in_urls)))
}

/// Adds every text and number in a value that is secret as a whole.
pub fn texts(value: &Value, found: &mut Vec<Vec<u8>>) {
    match value {
        Value::String(text) => found.push(text.as_str().into()),
        Value::Number(number) => found.push(number.to_string().into()),
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| texts(field, found)),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Whether a Helm value or a variable of this name is likely to be a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase().replace(['_', '-'], "");
    let endings =
        ["password", "passwd", "passphrase", "secret", "token", "apikey", "secretkey", "privatekey", "accesskey"];
    endings.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("existing")
}

/// Adds the values of Secrets, of Kustomize's generators of them, and of keys with telling names, at any depth.
pub fn find_secrets(value: &Value, found: &mut Vec<Vec<u8>>) {
    let (fields, items) = (value.as_object().into_iter().flatten(), value.as_array().into_iter().flatten());
    if value["kind"] == "Secret" {
        found.extend(values(value));
    }
    let generators = value["secretGenerator"].as_array().into_iter().flatten();
    for generator in generators.chain((value["kind"] == "SecretGenerator").then_some(value)) {
        let literals = generator["literals"].as_array().into_iter().flatten().filter_map(Value::as_str);
        found.extend(literals.map(|literal| literal.split_once('=').map_or(literal, |(_, value)| value).into()));
    }
    let named = fields.clone().map(|(key, inner)| (key.as_str(), inner));
    for (name, inner) in named.chain(value["name"].as_str().map(|name| (name, &value["value"]))) {
        found.extend(inner.as_str().filter(|_| is_secret_name(name)).map(Vec::from));
    }
    fields.map(|(_, inner)| inner).chain(items).for_each(|inner| find_secrets(inner, found));
}

/// All places are found in the text as it came, so that nothing is hidden within a mark that stands for something else.
fn without_values(text: &str, values: impl IntoIterator<Item = Vec<u8>>) -> String {
    // A chart may have a great many values, and hardly any of them is in the text.
    let pieces: HashSet<_> = text.as_bytes().windows(SHORTEST_WORD).collect();
    let may_occur = |form: &String| form.as_bytes().windows(SHORTEST_WORD).all(|piece| pieces.contains(piece));
    let forms: HashSet<_> = values.into_iter().flat_map(|value| spellings(&value)).filter(may_occur).collect();
    if forms.len() > MOST_FORMS {
        return HIDDEN.to_owned();
    }
    let mut is_hidden = vec![false; text.len()];
    for (at, form) in forms.iter().flat_map(|form| text.match_indices(form.as_str())) {
        let end = at + form.len();
        let stands_alone =
            || !text[..at].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric);
        if form.len() >= SHORTEST_WORD || stands_alone() {
            is_hidden[at..end].fill(true);
        }
    }
    let mut at = 0;
    let part = |run: &[bool]| {
        at += run.len();
        if run[0] { HIDDEN } else { &text[at - run.len()..at] }
    };
    is_hidden.chunk_by(|a, b| a == b).map(part).collect()
}

fn values(secret: &Value) -> Vec<Vec<u8>> {
    let texts =
        |field: &str| secret[field].as_object().into_iter().flat_map(|map| map.values()).filter_map(Value::as_str);
    let decoded = texts("data").map(|text| STANDARD.decode(text).unwrap_or_else(|_| text.into()));
    let copy = super::live::annotation(secret, names::LAST_APPLIED);
    decoded.chain(texts("stringData").chain(copy).map(Vec::from)).collect()
}

/// JSON text as Go writes it.
pub fn as_go_escapes(json: String) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", c as u32));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escape)
}

fn spellings(value: &[u8]) -> Vec<String> {
    let plain = String::from_utf8_lossy(value);
    let quoted = Value::from(plain.as_ref()).to_string();
    let mut forms = vec![STANDARD.encode(value), quoted[1..quoted.len() - 1].to_owned(), plain.to_string()];
    forms.push(as_go_escapes(forms[1].clone()));
    forms.extend(plain.lines().map(|line| line.trim().to_owned()));
    forms.retain(|form| !form.is_empty());
    forms
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hides_every_spelling_of_a_value() {
        let secret = json!({"data": {"a": STANDARD.encode("hunter2"), "pin": STANDARD.encode("7")},
                            "stringData": {"b": "line one\nline \"two\""}});
        let echoed = r#"denied: hunter2, aHVudGVyMg==, "line one\nline \"two\"", pin 7 in v1.17"#;
        assert_eq!(message(echoed, [&secret]), r#"denied: (hidden), (hidden), "(hidden)", pin (hidden) in v1.17"#);
    }

    #[test]
    fn a_mark_is_not_hidden_again() {
        let secrets = ["(hid", "den)"].repeat(50).into_iter().map(Vec::from).collect();
        assert_eq!(
            tool_message("a (hidden) b unknown anchor 'Tr0ub' referenced", secrets),
            "a (hidden) b unknown anchor '(hidden)' referenced"
        );
    }

    #[test]
    fn hides_the_login_of_a_url_at_any_depth() {
        let value = json!([{"url": "a@b https://bot:p@ss@example.com/x@y"}]);
        let shown = field_value(&ResourceKey::new("argoproj.io", "Application", "a", "b"), &["spec"], &value);
        assert_eq!(shown, json!([{"url": "a@b https://(hidden)@example.com/x@y"}]));
    }

    #[test]
    fn a_url_in_a_line_of_json_ends_with_its_field() {
        let line = r#"{"url":"https://example.com","user":"a@example.com"}"#;
        assert_eq!([url_logins(line), url_logins("https://a:b\"c@d")], [line, "https://(hidden)@d"]);
    }

    #[test]
    fn shows_only_harmless_fields_of_a_secret() {
        let (secret, value) = (ResourceKey::new("", "Secret", "a", "b"), json!("x"));
        for fields in
            [&["data", "key"][..], &["data"], &["metadata"], &["metadata", "annotations", names::LAST_APPLIED]]
        {
            assert_eq!(field_value(&secret, fields, &value), HIDDEN);
        }
        assert_eq!(field_value(&secret, &["metadata", "labels", "app"], &value), value);
        assert_eq!(field_value(&ResourceKey::new("", "ConfigMap", "a", "b"), &["data", "key"], &value), value);
    }
}
