//! The config file that is printed, with the reason for each setting.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub struct Draft {
    namespace: String,
    /// By section and key, the first of them empty at the top level.
    settings: BTreeMap<(&'static str, &'static str), (Value, String)>,
}

impl Draft {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), settings: BTreeMap::new() }
    }

    /// `key` is as in `git.timeout`.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>, reason: impl Into<String>) {
        self.settings.insert(key.split_once('.').unwrap_or(("", key)), (value.into(), reason.into()));
    }

    /// Unless the list is empty.
    pub fn set_list(&mut self, key: &'static str, all: impl IntoIterator<Item = String>, reason: impl Into<String>) {
        let all = Vec::from_iter(all);
        if !all.is_empty() {
            self.set(key, all, reason);
        }
    }

    pub fn value(&self) -> Value {
        let mut all = json!({"namespace": self.namespace, "mode": "observe"});
        for ((section, key), (value, _)) in &self.settings {
            let parent = if section.is_empty() { &mut all } else { &mut all[section] };
            parent[key] = value.clone();
        }
        all
    }

    /// Each value is written as JSON, which is YAML that needs no thought about quoting.
    pub fn text(&self) -> String {
        let mut text = format!(
            "# Argo CD's ConfigMaps and Secrets are read where they are, so nothing of them is repeated here.\n\
             namespace: {}\n\
             # Change this to sync only once Argo CD's controllers have stopped.\n\
             mode: observe\n",
            json!(self.namespace)
        );
        let mut open = "";
        for ((section, key), (value, reason)) in &self.settings {
            if std::mem::replace(&mut open, section) != *section {
                text += &format!("{section}:\n");
            }
            let indent = if section.is_empty() { "" } else { "  " };
            text += &format!("{indent}# {reason}\n{indent}{key}: {value}\n");
        }
        text
    }
}
