//! What the update of a CRD does to the objects of its kind.
//!
//! `schema` compares two schemas, `damage` puts live objects to the new one, and `migration` plans the way out of a
//! version. `own` is for the CRDs that the daemon installs.

mod damage;
mod migration;
pub mod own;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::damage::{Damage, Fate};
pub use self::migration::Migration;
use crate::drift::injected::{drops_conversion, has_webhook};
use crate::model::fields::Fields;
use crate::model::key::Gvk;
use crate::model::names::MANAGER;

/// A CRD as it is, and as it is to be.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub live: &'a Value,
    pub wanted: &'a Value,
}

/// Objects as one version shows them, which have to fit the new schema of this or another.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trial<'a> {
    pub read_at: &'a str,
    against: &'a str,
    look: Look<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Look<'a> {
    AtAll,
    /// Only a write at that version erases what it lacks, so only the objects count that the sync applies so.
    AtMovers,
    /// They may be stored at this version, which is not served, and no other shows all of its fields.
    Blind(&'a str),
}

fn versions(definition: &Value) -> impl Iterator<Item = &Value> {
    definition["spec"].list("versions").iter()
}

fn version<'a>(definition: &'a Value, name: &str) -> Option<&'a Value> {
    versions(definition).find(|it| it["name"] == name)
}

fn serves(definition: &Value, name: &str) -> bool {
    version(definition, name).is_some_and(|it| it["served"] == true)
}

pub fn storage(definition: &Value) -> &str {
    versions(definition).find(|it| it["storage"] == true).map_or("", |it| it.text("name"))
}

fn stored(definition: &Value) -> impl Iterator<Item = &str> {
    definition["status"].list("storedVersions").iter().filter_map(Value::as_str)
}

pub fn kind_at(definition: &Value, version: &str) -> Gvk {
    let spec = &definition["spec"];
    Gvk { group: spec.text("group").into(), version: version.into(), kind: spec["names"].text("kind").into() }
}

impl<'a> Update<'a> {
    /// The changes that only deleting the CRD could make.
    pub fn impossible(&self) -> Option<String> {
        let changed = |field: &str| {
            let [live, wanted] = [self.live, self.wanted].map(|it| it.pointer(field).and_then(Value::as_str));
            let (live, wanted) = live.zip(wanted).filter(|(live, wanted)| live != wanted)?;
            Some(format!("{} cannot change from {live} to {wanted}", field[1..].replace('/', ".")))
        };
        let why = ["/spec/scope", "/spec/names/kind"].into_iter().find_map(changed)?;
        Some(format!(
            "{why}: that takes a new CRD, and deleting this one deletes all its objects. Give the new one another name"
        ))
    }

    /// The looks at live objects that could find harm. Most updates need none.
    pub fn trials(&self) -> Vec<Trial<'a>> {
        let (live, wanted) = (self.live, self.wanted);
        let names = || versions(wanted).map(|it| it.text("name"));
        let mut pairs =
            BTreeSet::from_iter(names().filter(|it| serves(live, it) && serves(wanted, it)).map(|it| (it, it)));
        for from in stored(live).chain([storage(live)]) {
            let is_dropped = version(wanted, from).is_none();
            // A migration runs under the old conversion. What a webhook converts is its own affair.
            let is_converted = if is_dropped { has_webhook(live) } else { self.keeps_a_webhook() };
            if !is_dropped {
                pairs.insert((from, from));
            }
            if !is_converted && (is_dropped || from == storage(live) || has_webhook(live)) {
                pairs.insert((from, storage(wanted)));
            }
            if !is_converted && is_dropped {
                pairs.insert((from, self.refuge()));
            }
        }
        let trial = |from: &'a str, against: &'a str, look| {
            // Where no version is served, the look fails, which is not the same as finding nothing.
            let any_served = versions(live).find(|it| it["served"] == true).map(|it| it.text("name"));
            let read_at = [from, storage(live)].into_iter().find(|it| serves(live, it)).or(any_served).unwrap_or(from);
            let hides = || !has_webhook(live) && Self { live, wanted: live }.narrows(from, read_at);
            let is_blind = read_at != from && look == Look::AtAll && !self.is_bridged() && hides();
            Trial { read_at, against, look: if is_blind { Look::Blind(from) } else { look } }
        };
        let trials = pairs.into_iter().map(|(from, to)| (from, to, Look::AtAll));
        let trials = trials.chain(self.newly_unconverted().map(|to| (storage(live), to, Look::AtMovers)));
        let trials =
            trials.filter(|(from, to, _)| self.narrows(from, to)).map(|(from, to, look)| trial(from, to, look));
        BTreeSet::from_iter(trials).into_iter().collect()
    }

    fn narrows(&self, from: &str, to: &str) -> bool {
        let [old, new] = self.schemas(from, to);
        schema::changes(old, new).iter().any(schema::Change::may_harm)
    }

    /// Whether a migration of ours has set its versions, which it does only once the check is passed.
    fn is_bridged(&self) -> bool {
        let is_bridge = |it: &Value| {
            it["manager"] == MANAGER && it["operation"] == "Update" && it["fieldsV1"]["f:spec"].has("f:versions")
        };
        self.live["metadata"].list("managedFields").iter().any(is_bridge)
    }

    /// The versions, besides those for storage, that come to be served with no webhook.
    fn newly_unconverted(&self) -> impl Iterator<Item = &'a str> {
        let (live, wanted, keeps_a_webhook) = (self.live, self.wanted, self.keeps_a_webhook());
        let served =
            versions(wanted).map(|it| it.text("name")).filter(move |it| serves(wanted, it) && !keeps_a_webhook);
        served.filter(move |it| {
            (!serves(live, it) || has_webhook(live)) && ![storage(live), storage(wanted)].contains(it)
        })
    }

    fn keeps_a_webhook(&self) -> bool {
        has_webhook(self.wanted) || (has_webhook(self.live) && !drops_conversion(self.wanted, self.live))
    }

    /// Where the objects of a dropped version go. To leave the storage version alone needs no new conversion.
    fn refuge(&self) -> &'a str {
        version(self.wanted, storage(self.live)).map_or(storage(self.wanted), |it| it.text("name"))
    }

    fn schemas(&self, from: &str, to: &str) -> [&'a Value; 2] {
        // Only a CRD that was made before Kubernetes 1.22 can have this switch on.
        let [was_free, stays_free] = [self.live, self.wanted].map(|it| it["spec"]["preserveUnknownFields"].as_bool());
        let of = |definition, name, is_free: Option<bool>| match version(definition, name) {
            Some(version) if is_free != Some(true) => &version["schema"]["openAPIV3Schema"],
            _ => &*schema::ANYTHING,
        };
        [of(self.live, from, was_free), of(self.wanted, to, stays_free.or(was_free))]
    }

    /// All that narrows, whether or not an object is harmed.
    pub fn warnings(&self) -> Vec<String> {
        let (live, wanted, mut warnings) = (self.live, self.wanted, Vec::new());
        let mut pairs = Vec::new();
        for name in versions(live).map(|it| it.text("name")) {
            if version(wanted, name).is_none() && self.is_bridged() && !serves(live, name) {
                warnings.push(format!(
                    "a migration has begun, so {name} is not served; a sync finishes it, and a revert undoes it"
                ));
            } else if version(wanted, name).is_none() {
                warnings.push(format!(
                    "{name} is dropped, which cuts off its clients, and any objects move to {}",
                    self.refuge()
                ));
            } else if serves(live, name) && !serves(wanted, name) {
                warnings.push(format!("{name} is no longer served"));
            } else {
                pairs.push((name, name));
            }
        }
        let new_storage = Some(storage(wanted)).filter(|it| *it != storage(live) && !self.keeps_a_webhook());
        pairs.extend(new_storage.into_iter().chain(self.newly_unconverted()).map(|to| (storage(live), to)));
        for (from, to) in pairs {
            let ([old, new], place) =
                (self.schemas(from, to), if from == to { from.to_owned() } else { format!("{from} to {to}") });
            warnings.extend(schema::changes(old, new).iter().map(|change| format!("{place}: {change}")));
        }
        warnings
    }
}
