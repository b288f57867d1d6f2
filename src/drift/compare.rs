//! One object's comparison: suspects found locally, then settled by the server's own answer.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::ignore::{self, IgnoreError, Ignored};
use super::owners::{Manager, Owners, Role};
use super::path::{FieldPath, Step};
use super::suspects::{self, Doubt, Suspect};
use super::{additions, ceded, injected, manifest};
use crate::config::argocd::{ArgoSettings, IgnoreStatus};
use crate::model::application::ResourceIgnoreDifferences;
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::names::{CRD_TRACKING_ID, INSTALLATION_ID};
use crate::model::redact;
use crate::model::stamp;
use crate::model::state::{DriftClass, FieldChange};

/// The longest value, in characters, that a report keeps.
const VALUE_LIMIT: usize = 600;

/// How an app's objects are compared.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub argo: &'a ArgoSettings,
    pub app: &'a [ResourceIgnoreDifferences],
    /// Managers whose additions are not reported.
    pub quiet_managers: &'a [String],
    /// The sync option `ClientSideApplyMigration`.
    pub migrates: bool,
}

/// A field that differs, ready to be shown.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub change: FieldChange,
    pub class: DriftClass,
    pub time: Option<Time>,
    /// Set where another manager's field has to go, which an apply alone does not do.
    pub evict: Option<FieldPath>,
}

/// Suspects that the server has shown to be its own doing: defaults, spellings and webhooks' changes.
#[derive(Debug, Clone, Default)]
pub struct Explained(HashSet<u64>);

/// What is known of the object that an apply would leave.
pub enum Prediction {
    /// The answer to a dry run.
    Known(Value),
    /// The server refused the dry run, so every suspect stands.
    Refused,
    /// We may not ask, so the faint suspects are taken for defaults.
    NotAsked,
}

pub struct Comparison<'a> {
    key: &'a ResourceKey,
    rules: Rules<'a>,
    ignored: Ignored,
    pub owners: Owners,
    /// The fields that are left to others.
    pub ceded: Vec<FieldPath>,
    wanted: Value,
    live: Value,
    suspects: Vec<Suspect>,
}

impl<'a> Comparison<'a> {
    pub fn new(key: &'a ResourceKey, wanted: &Value, live: &Value, rules: Rules<'a>) -> Result<Self, IgnoreError> {
        let ignored = Ignored::for_object(key, rules.argo.ignore_rules().iter().chain(rules.app))?;
        let owners = Owners::of(live, rules.migrates);
        let (ceded, mut wanted) = (ceded::find(key, wanted, live, &owners), wanted.clone());
        ceded::follow_references(key, &mut wanted, live, &owners);
        let mut this =
            Self { key, rules, ignored, owners, ceded, wanted: Value::Null, live: Value::Null, suspects: vec![] };
        this.wanted = this.comparable(wanted)?;
        this.live = this.comparable(live.clone())?;
        let mut ours = this.owners.ours();
        ours.add(&this.owners.inherited());
        let found = suspects::find(&this.wanted, &this.live, &this.owners.shape(), &ours);
        this.suspects = found.into_iter().filter(|suspect| !this.has_ignored_owner(&suspect.path)).collect();
        Ok(this)
    }

    /// Whether only a dry run can tell if the object differs.
    pub fn is_in_doubt(&self, explained: &Explained) -> bool {
        self.unexplained(explained).any(|suspect| !self.is_certain(suspect))
    }

    /// The suspects of an object that was applied just now: whatever still differs, the server meant it to.
    pub fn all_explained(&self) -> Explained {
        Explained(self.suspects.iter().filter(|suspect| !self.is_certain(suspect)).map(fingerprint).collect())
    }

    /// The real differences. Suspects that `prediction` clears are added to `explained`.
    pub fn differences(
        &self,
        prediction: Prediction,
        explained: &mut Explained,
    ) -> Result<Vec<Difference>, IgnoreError> {
        let asked = !matches!(prediction, Prediction::NotAsked);
        let predicted = match prediction {
            Prediction::Known(object) => Some(self.comparable(object)?),
            Prediction::Refused | Prediction::NotAsked => None,
        };
        let is_real = |suspect: &&Suspect| match &predicted {
            _ if self.is_certain(suspect) => true,
            Some(predicted) => {
                suspect.path.get(predicted) != suspect.path.get(&self.live) || is_new_null(suspect, predicted)
            }
            None => asked || suspect.doubt != Doubt::Faint,
        };
        let (real, cleared): (Vec<_>, Vec<_>) = self.unexplained(explained).partition(is_real);
        if predicted.is_some() {
            let cleared: HashSet<_> = cleared.into_iter().map(fingerprint).collect();
            let current = self.suspects.iter().map(fingerprint);
            explained.0 = current.filter(|print| cleared.contains(print) || explained.0.contains(print)).collect();
        }
        Ok(real.into_iter().map(|suspect| self.difference(suspect)).collect())
    }

    /// Fields that others added, apart from those already among `differences`.
    pub fn additions(&self, differences: &[Difference]) -> Vec<Difference> {
        let quiet = |manager: &&Manager| self.rules.quiet_managers.contains(&manager.name);
        let mut found: Vec<Difference> = Vec::new();
        for manager in self.owners.with_role(Role::Foreign).filter(|manager| !quiet(manager)) {
            for path in additions::find(&self.wanted, &self.live, &manager.fields) {
                let field = path.to_string();
                let known = differences.iter().chain(&found).any(|other| other.change.field == field);
                if !known && !self.has_ignored_owner(&path) {
                    let change = self.change(&path, None, path.get(&self.live), Some(manager));
                    found.push(Difference { change, class: DriftClass::Added, time: manager.time, evict: Some(path) });
                }
            }
        }
        found
    }

    /// The live object, and the same with the differences put right that `is_real` picks. That is given a field, and
    /// whether it would count without a dry run.
    pub fn preview(&self, is_real: impl Fn(&str, bool) -> bool) -> (Value, Value) {
        let mut after = self.live.clone();
        for path in self.additions(&[]).into_iter().filter_map(|it| it.evict) {
            if is_real(&path.to_string(), false) {
                path.put(&mut after, None);
            }
        }
        for suspect in self.suspects.iter().filter(|it| is_real(&it.path.to_string(), it.doubt != Doubt::Faint)) {
            suspect.path.put(&mut after, suspect.wanted.as_ref().filter(|value| !value.is_null()));
            // A list or a map goes with its last entry, unless the manifest has it.
            for depth in (1..suspect.path.0.len()).rev().filter(|_| suspect.wanted.is_none()) {
                let parent = FieldPath(suspect.path.0[..depth].to_vec());
                let is_empty = |it: &Value| *it == json!([]) || *it == json!({});
                if parent.get(&after).is_some_and(is_empty) && parent.get(&self.wanted).is_none() {
                    parent.put(&mut after, None);
                }
            }
        }
        (self.live.clone(), after)
    }

    /// Turns the whole manifest into what is sent for this live object.
    pub fn adapt(&self, manifest: &mut Value, live: &Value, respect_ignored: bool) -> Result<(), IgnoreError> {
        manifest::clear_stale_strategy(manifest, live);
        if respect_ignored {
            let shape = self.owners.shape();
            self.ignored.keep_live(manifest, live, &shape)?;
            for suspect in suspects::find(manifest, live, &shape, &Default::default()).iter().rev() {
                if self.has_ignored_owner(&suspect.path) {
                    ignore::keep_live_at(manifest, &suspect.path, suspect.live.as_ref());
                }
            }
        }
        self.ceded.iter().for_each(|path| ignore::keep_live_at(manifest, path, None));
        ceded::follow_references(self.key, manifest, live, &self.owners);
        Ok(())
    }

    /// The fields of others that have to go for this manifest to be valid.
    pub fn in_the_way(&self, manifest: &Value, live: &Value) -> Option<FieldPath> {
        (self.key.is_crd() && injected::drops_conversion(manifest, live))
            .then(|| FieldPath::of("spec.conversion.webhook"))
    }

    fn comparable(&self, mut object: Value) -> Result<Value, IgnoreError> {
        let (argo, is_crd) = (self.rules.argo, self.key.is_crd());
        let aggregated =
            self.key.is("rbac.authorization.k8s.io", "ClusterRole") && object.get("aggregationRule").is_some();
        let mut drop = |parent: &str, name: &str| {
            object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(name));
        };
        drop("/metadata", "managedFields");
        if matches!((&argo.ignore_status, is_crd), (IgnoreStatus::All, _) | (IgnoreStatus::Crd, true)) {
            drop("", "status");
        }
        if aggregated && argo.ignore_aggregated_roles {
            drop("", "rules");
        }
        // A CRD that Argo CD made is in sync without our mark, which it gets at the next sync.
        if is_crd {
            drop("/metadata/annotations", CRD_TRACKING_ID);
            drop("/metadata/annotations", INSTALLATION_ID);
            if object["metadata"]["annotations"].as_object().is_some_and(|left| left.is_empty()) {
                object["metadata"].as_object_mut().map(|metadata| metadata.remove("annotations"));
            }
        }
        self.ceded.iter().for_each(|path| ignore::keep_live_at(&mut object, path, None));
        self.ignored.strip(&mut object)?;
        Ok(object)
    }

    fn has_ignored_owner(&self, path: &FieldPath) -> bool {
        let mut ignored = self.owners.managers.iter().filter(|manager| self.ignored.managers.contains(&manager.name));
        ignored.any(|manager| manager.fields.touches(&path.0))
    }

    /// A dry run cannot show these, because they take a change of ownership first.
    fn is_certain(&self, suspect: &Suspect) -> bool {
        let inherited =
            || self.owners.with_role(Role::Predecessor).any(|manager| manager.fields.touches(&suspect.path.0));
        suspect.doubt == Doubt::Displacing || (suspect.doubt == Doubt::Dropped && inherited())
    }

    fn unexplained(&self, explained: &Explained) -> std::vec::IntoIter<&Suspect> {
        let left = self.suspects.iter().filter(|suspect| !explained.0.contains(&fingerprint(suspect)));
        left.collect::<Vec<_>>().into_iter()
    }

    fn difference(&self, suspect: &Suspect) -> Difference {
        let writer = suspect.live.as_ref().and_then(|_| self.owners.writer_of(&suspect.path));
        Difference {
            change: self.change(&suspect.path, suspect.wanted.as_ref(), suspect.live.as_ref(), writer),
            class: if suspect.live.is_some() { DriftClass::Changed } else { DriftClass::Removed },
            time: writer.and_then(|manager| manager.time),
            evict: (suspect.doubt == Doubt::Displacing).then(|| suspect.path.clone()),
        }
    }

    fn change(
        &self,
        path: &FieldPath,
        wanted: Option<&Value>,
        live: Option<&Value>,
        by: Option<&Manager>,
    ) -> FieldChange {
        let text = |value: &Value| redact::field_value(self.key, &path.fields(), value).to_string();
        let (wanted, live) = (wanted.map(text), live.map(text));
        let shared = match (&wanted, &live) {
            (Some(wanted), Some(live)) => wanted.chars().zip(live.chars()).take_while(|(a, b)| a == b).count(),
            _ => 0,
        };
        FieldChange {
            object: self.key.clone(),
            field: path.to_string(),
            wanted: wanted.map(|text| excerpt(text, shared)),
            live: live.map(|text| excerpt(text, shared)),
            manager: by.map(|manager| manager.name.clone()),
        }
    }
}

fn fingerprint(suspect: &Suspect) -> u64 {
    stamp::of(suspect)
}

/// Free-form parts of custom resources keep a null, where it means something: it drops a Helm default, for one.
fn is_new_null(suspect: &Suspect, predicted: &Value) -> bool {
    let Some((Step::Field(name), parent)) = suspect.path.0.split_last() else { return false };
    let kept = FieldPath(parent.to_vec()).get(predicted).and_then(|parent| parent.get(name));
    suspect.live.is_none() && kept == Some(&Value::Null)
}

/// Cuts a long value down to the part around its first difference.
fn excerpt(text: String, first_difference: usize) -> String {
    let length = text.chars().count();
    if length <= VALUE_LIMIT {
        return text;
    }
    let start = first_difference.saturating_sub(VALUE_LIMIT / 4);
    let part: String = text.chars().skip(start).take(VALUE_LIMIT).collect();
    format!("{}{part}{}", if start > 0 { "…" } else { "" }, if start + VALUE_LIMIT < length { "…" } else { "" })
}
