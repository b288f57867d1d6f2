//! The live values that a new schema would prune, or could no longer hold. It names objects and paths, never values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::schema::{Node, join};
use super::{Look, Trial, Update};
use crate::drift::owners::Owners;
use crate::model::condition::summary;
use crate::model::fields::Fields;
use crate::model::key::Gvk;
use crate::plan::holds::Grounds;

const MOST_NAMED: usize = 3;

/// What the same sync does to an object.
pub enum Fate {
    Untouched,
    /// It gets this manifest.
    Applied(Value),
    Pruned,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Pruned(String),
    /// With the new type. The server then fails every apply, even one that corrects the value.
    Mistyped(String, String),
    /// With the version that is not served.
    Unseen(String),
}

#[derive(Default)]
pub struct Damage(BTreeMap<Harm, BTreeSet<String>>);

impl Damage {
    pub fn examine(
        &mut self,
        update: Update<'_>,
        trial: &Trial<'_>,
        name: &str,
        object: &Value,
        fate: impl FnOnce() -> Fate,
    ) {
        let [old, new] = update.schemas(trial.read_at, trial.against).map(Node::root);
        let harms_of = |value: &Value| {
            let mut found = BTreeSet::new();
            walk("", value, Some(old), Some(new), &mut found);
            found
        };
        let mut harms = harms_of(object);
        if let Look::Blind(version) = trial.look {
            self.0.entry(Harm::Unseen(version.to_owned())).or_default().insert(name.to_owned());
        }
        if harms.is_empty() {
            return;
        }
        match fate() {
            Fate::Applied(manifest)
                if trial.look == Look::AtMovers
                    && Gvk::new(manifest.text("apiVersion"), "").version != trial.against =>
            {
                return;
            }
            Fate::Untouched | Fate::Pruned if trial.look == Look::AtMovers => return,
            Fate::Untouched => {}
            Fate::Pruned => harms.retain(|harm| matches!(harm, Harm::Mistyped(..))),
            // A value that git put there and now takes out would go under the old schema too.
            Fate::Applied(manifest) => {
                let owners = Owners::of(object, true);
                let [ours, others, stated] =
                    [&owners.applied_part(object), &owners.others_part(object), &manifest].map(harms_of);
                let is_withdrawn =
                    |harm: &Harm| ours.contains(harm) && !others.contains(harm) && !stated.contains(harm);
                harms.retain(|harm| matches!(harm, Harm::Mistyped(..)) || !is_withdrawn(harm));
            }
        }
        harms.into_iter().for_each(|harm| _ = self.0.entry(harm).or_default().insert(name.to_owned()));
    }

    pub fn grounds(&self) -> Option<Grounds> {
        let line = |(harm, objects): (&Harm, &BTreeSet<String>)| {
            let mut named = Vec::from_iter(objects.iter().take(MOST_NAMED).map(String::as_str)).join(", ");
            if objects.len() > MOST_NAMED {
                named += &format!(" and {} more", objects.len() - MOST_NAMED);
            }
            match harm {
                Harm::Unseen(version) => format!(
                    "{version} is not served, so it cannot be seen what {named} would lose; serve it again first"
                ),
                Harm::Pruned(path) => format!("{path} would be erased from {named}"),
                Harm::Mistyped(path, kind) => {
                    format!("{path} is no {kind} in {named}, which could not be applied again")
                }
            }
        };
        let lines = Vec::from_iter(self.0.iter().map(line));
        let reason = format!("{}. Keep the old schema, or first change those objects", summary(&lines));
        let harm = |harm: &Harm| match harm {
            Harm::Pruned(place) | Harm::Mistyped(place, _) | Harm::Unseen(place) => place.clone(),
        };
        (!lines.is_empty()).then(|| Grounds { reason, harms: self.0.keys().map(harm).collect() })
    }
}

fn walk(path: &str, value: &Value, old: Option<Node<'_>>, new: Option<Node<'_>>, found: &mut BTreeSet<Harm>) {
    let Some(new) = new else {
        found.extend((!is_void(value, old)).then(|| Harm::Pruned(path.to_owned())));
        return;
    };
    match value {
        _ if new.takes_anything() => {}
        _ if !new.admits(value) => _ = found.insert(Harm::Mistyped(path.to_owned(), new.kind().to_owned())),
        Value::Array(items) => {
            let path = format!("{path}[]");
            items.iter().for_each(|item| walk(&path, item, old.map(Node::items), Some(new.items()), found));
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let path = join(path, if new.is_map() { "*" } else { name });
                walk(&path, field, old.and_then(|old| old.field(name)), new.field(name), found);
            }
        }
        _ => {}
    }
}

/// Whether it says nothing: every object has the old schema's defaults, and Go writes a struct that is not set as `{}`.
fn is_void(value: &Value, old: Option<Node<'_>>) -> bool {
    let default = old.map_or(&Value::Null, |old| &old.schema["default"]);
    match value {
        _ if value.is_null() || value == default => true,
        Value::Array(items) => items.is_empty() && default.is_null(),
        Value::Object(fields) => fields
            .iter()
            .all(|(name, field)| default[name] == *field || is_void(field, old.and_then(|it| it.field(name)))),
        _ => false,
    }
}
