//! Reads fields as the API server means them: one that is left out has its zero value.

use serde_json::Value;

pub trait Fields {
    fn has(&self, field: &str) -> bool;
    fn text(&self, field: &str) -> &str;
    fn count(&self, field: &str) -> u64;
    fn list(&self, field: &str) -> &[Value];

    /// The condition of this type in a status.
    fn condition(&self, kind: &str) -> Option<&Value> {
        self.list("conditions").iter().find(|condition| condition["type"] == kind)
    }

    /// The condition of this type in a status, if it is `True`.
    fn true_condition(&self, kind: &str) -> Option<&Value> {
        self.condition(kind).filter(|condition| condition["status"] == "True")
    }
}

impl Fields for Value {
    fn has(&self, field: &str) -> bool {
        !self[field].is_null()
    }

    fn text(&self, field: &str) -> &str {
        self[field].as_str().unwrap_or_default()
    }

    fn count(&self, field: &str) -> u64 {
        self[field].as_u64().unwrap_or_default()
    }

    fn list(&self, field: &str) -> &[Value] {
        self[field].as_array().map_or(&[], Vec::as_slice)
    }
}
