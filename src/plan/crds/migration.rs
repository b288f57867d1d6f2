//! The way out of a version of a CRD. Each step is read off the live CRD, so one that is cut short goes on, or back.

use serde_json::Value;

use super::{Update, drops_conversion, has_webhook, kind_at, serves, storage, stored, version, versions};
use crate::model::fields::Fields;
use crate::model::key::Gvk;

#[derive(Debug, Clone, PartialEq)]
pub struct Migration {
    /// The objects are read and written so.
    pub target: Gvk,
    /// The `spec.versions` under which the conversion webhook is tried, before anything depends on it.
    pub rehearsal: Option<Value>,
    /// The `spec.versions` while it runs. What is dropped is not served, so that no client writes it again.
    pub bridge: Value,
    /// No `managedFields` may name these, or every apply of that object fails.
    pub dropped: Vec<String>,
    /// Some objects may be stored at a version that goes.
    pub rewrites: bool,
}

impl Update<'_> {
    /// What has to precede the update, if it drops a version.
    pub fn migration(&self) -> Option<Migration> {
        let (live, dropped) = (self.live, Vec::from_iter(self.dropped().map(|it| it.text("name").to_owned())));
        let target = self.refuge();
        // A manifest with no storage version is the API server's to refuse.
        let fresh = version(self.wanted, target).filter(|_| !dropped.is_empty())?;
        let arranged = |stores: &str, unserved: &[String]| {
            let is_kept = |it: &&Value| it["name"] != target || target == storage(live);
            let mut all = Vec::from_iter(versions(live).filter(is_kept).cloned());
            all.extend((target != storage(live)).then(|| fresh.clone()));
            for entry in &mut all {
                let name = entry.text("name").to_owned();
                entry["served"] = (name == target || (entry["served"] == true && !unserved.contains(&name))).into();
                entry["storage"] = (name == stores).into();
            }
            Value::from(all)
        };
        Some(Migration {
            target: kind_at(live, target),
            rehearsal: (has_webhook(live) && !serves(live, target)).then(|| arranged(storage(live), &[])),
            bridge: arranged(target, &dropped),
            rewrites: stored(live).any(|it| version(self.wanted, it).is_none()),
            dropped,
        })
    }

    fn dropped(&self) -> impl Iterator<Item = &Value> {
        versions(self.live).filter(|it| version(self.wanted, it.text("name")).is_none())
    }

    /// The manifest as a dry run can take it: before the migration, and while an injector has part of the webhook.
    pub fn for_dry_run(&self) -> Value {
        let mut all = self.wanted.clone();
        if drops_conversion(self.wanted, self.live) {
            all["spec"]["conversion"] = self.live["spec"]["conversion"].clone();
        }
        let idle = self.dropped().cloned().map(|mut entry| {
            (entry["served"], entry["storage"]) = (false.into(), false.into());
            entry
        });
        if let Some(Value::Array(list)) = all.pointer_mut("/spec/versions") {
            list.extend(idle);
        }
        all
    }
}

impl Migration {
    /// Brings all objects to the storage version, and leaves every version as it is.
    pub fn to_storage(live: &Value) -> Option<Self> {
        stored(live).any(|it| it != storage(live)).then(|| Self {
            target: kind_at(live, storage(live)),
            rehearsal: None,
            bridge: live["spec"]["versions"].clone(),
            dropped: Vec::new(),
            rewrites: true,
        })
    }

    /// The version at which the objects can be listed under this CRD: the target, if that is served yet.
    pub fn served_by(&self, live: &Value) -> Option<Gvk> {
        if serves(live, &self.target.version) {
            return Some(self.target.clone());
        }
        versions(live).find(|it| it["served"] == true).map(|it| kind_at(live, it.text("name")))
    }
}
