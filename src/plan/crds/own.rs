//! The daemon's own CRDs. Another release may be running, older or newer, so nothing that it could need is taken away.

use serde_json::Value;

use super::{storage, version, versions};
use crate::model::fields::Fields;

/// Whose storage version and types count.
#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    Ours,
    Live,
}

/// `live` with every version and field of both.
pub fn merged(live: &Value, ours: &Value, lead: Lead) -> Value {
    let mut all = Vec::from_iter(versions(live).cloned());
    all.extend(versions(ours).filter(|it| version(live, it.text("name")).is_none()).cloned());
    for entry in &mut all {
        if let Some(own) = version(ours, entry.text("name")) {
            let [theirs, own] = [&*entry, own].map(|it| &it["schema"]["openAPIV3Schema"]);
            let both = if lead == Lead::Ours { widened(own, theirs) } else { widened(theirs, own) };
            (entry["schema"]["openAPIV3Schema"], entry["served"]) = (both, true.into());
        }
        entry["storage"] = (entry["name"] == storage(if lead == Lead::Ours { ours } else { live })).into();
    }
    let mut merged = live.clone();
    merged["spec"]["versions"] = all.into();
    merged
}

/// `schema`, admitting also what `other` does wherever their types agree.
fn widened(schema: &Value, other: &Value) -> Value {
    let mut wide = schema.clone();
    if schema["type"] != other["type"] || schema == other {
        return wide;
    }
    // A schema has declared fields or is a map, never both.
    for (name, field) in
        other["properties"].as_object().into_iter().flatten().filter(|_| !schema.has("additionalProperties"))
    {
        wide["properties"][name] =
            schema["properties"].get(name).map_or_else(|| field.clone(), |own| widened(own, field));
    }
    for part in ["items", "additionalProperties"].into_iter().filter(|part| schema.has(part) && other.has(part)) {
        wide[part] = widened(&schema[part], &other[part]);
    }
    if let Some(values) = wide.get_mut("enum").and_then(Value::as_array_mut) {
        values.extend(other.list("enum").iter().filter(|it| !schema.list("enum").contains(it)).cloned());
    }
    if let Some(fields) = wide.as_object_mut() {
        let shared =
            Vec::from_iter(schema.list("required").iter().filter(|it| other.list("required").contains(it)).cloned());
        if shared.is_empty() {
            fields.remove("required")
        } else {
            fields.insert("required".into(), shared.into())
        };
    }
    wide
}
