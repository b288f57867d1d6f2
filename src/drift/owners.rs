//! Who set which field of a live object, and how its fields pass to us.

use serde_json::{Value, json};

use super::fieldset::FieldSet;
use super::path::FieldPath;
use crate::model::live::annotation;
use crate::model::manifest::fold_string_data;
use crate::model::meta::Time;
use crate::model::names::{LAST_APPLIED, MANAGER};

/// Kubernetes' own components, whose additions are part of running an object.
const CONTROL_PLANE: &[&str] = &["kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "k3s"];
pub const ARGO_CD: &[&str] = &["argocd-controller", "argocd-application-controller"];
/// Tools that write a whole manifest, and so also own every default that the server filled in for them.
const CREATORS: &[&str] = &["kubectl-client-side-apply", "kubectl-create", "before-first-apply", "helm"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Us,
    /// Applied this object's manifest before we did.
    Predecessor,
    ControlPlane,
    Foreign,
}

#[derive(Debug, Clone)]
pub struct Manager {
    pub name: String,
    pub role: Role,
    pub time: Option<Time>,
    pub fields: FieldSet,
    applies: bool,
    entry: Value,
}

#[derive(Debug, Clone, Default)]
pub struct Owners {
    pub managers: Vec<Manager>,
    last_applied: Value,
}

impl Owners {
    /// Unless it `migrates`, the fields of kubectl and Helm stay theirs, as a manifest that is only a patch needs.
    pub fn of(live: &Value, migrates: bool) -> Self {
        let entries = live["metadata"]["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
        let adopted = entries.iter().any(|entry| entry["manager"] == MANAGER && entry["operation"] == "Apply");
        let by_argo = entries.iter().any(|entry| ARGO_CD.iter().any(|name| entry["manager"] == *name));
        let manager = |entry: &Value| {
            let name = entry["manager"].as_str().unwrap_or_default();
            let applies = entry["operation"] == "Apply";
            let whole = entry.get("subresource").is_none();
            // Once the object is ours, or Argo CD's, the same tools are a person's hand.
            let created = CREATORS.contains(&name) || (name == "kubectl" && applies && !by_argo);
            let role = match name {
                MANAGER if applies => Role::Us,
                _ if created && !migrates => Role::ControlPlane,
                _ if whole && (ARGO_CD.contains(&name) || (created && !adopted)) => Role::Predecessor,
                _ if CONTROL_PLANE.contains(&name) || name.starts_with(MANAGER) => Role::ControlPlane,
                _ if entry["subresource"] == "status" => Role::ControlPlane,
                _ => Role::Foreign,
            };
            let header = entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "fieldsV1");
            Manager {
                name: name.to_owned(),
                role,
                time: entry["time"].as_str().and_then(|time| time.parse().ok()).map(Time::new),
                fields: FieldSet::from_wire(&entry["fieldsV1"]),
                applies,
                entry: header.map(|(key, value)| (key.clone(), value.clone())).collect(),
            }
        };
        let mut owners = Self { managers: entries.iter().map(manager).collect(), last_applied: Value::Null };
        if owners.has_predecessor() {
            let copy = annotation(live, LAST_APPLIED).and_then(|json| serde_json::from_str(json).ok());
            owners.last_applied = copy.map(fold_string_data).unwrap_or_default();
        }
        owners
    }

    /// Whether a predecessor left no copy of its manifest, so that we could not tell when git drops one of its fields.
    pub fn lacks_last_manifest(&self) -> bool {
        self.has_predecessor() && self.inherited().children.is_empty()
    }

    fn has_predecessor(&self) -> bool {
        self.with_role(Role::Predecessor).next().is_some()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Manager> {
        self.managers.iter().filter(move |manager| manager.role == role)
    }

    /// Every field that anyone owns. It shows how each list is keyed, so that no schema is needed.
    pub fn shape(&self) -> FieldSet {
        union(self.managers.iter().map(|manager| &manager.fields))
    }

    pub fn ours(&self) -> FieldSet {
        union(self.with_role(Role::Us).map(|manager| &manager.fields))
    }

    /// The fields that a predecessor took from its manifest. Those that it owns only as defaults are left out: taking
    /// them would have the server default them afresh, perhaps to another value, and restart Pods.
    pub fn inherited(&self) -> FieldSet {
        let mut set = FieldSet::default();
        for manager in self.with_role(Role::Predecessor) {
            set.add(&if manager.applies { manager.fields.clone() } else { manager.fields.within(&self.last_applied) });
        }
        set
    }

    /// What `live` has from our manifest, or from a predecessor's.
    pub fn applied_part(&self, live: &Value) -> Value {
        union([self.ours(), self.inherited()].iter()).extract(live)
    }

    pub fn part_of(&self, manager: &str, live: &Value) -> Value {
        union(self.managers.iter().filter(|it| it.name == manager).map(|it| &it.fields)).extract(live)
    }

    /// What `live` has from writers other than those.
    pub fn others_part(&self, live: &Value) -> Value {
        let others = self.managers.iter().filter(|it| matches!(it.role, Role::Foreign | Role::ControlPlane));
        union(others.map(|manager| &manager.fields)).extract(live)
    }

    /// Whether a controller has set this field, and not a manifest or a person.
    pub fn is_injected(&self, path: &FieldPath) -> bool {
        self.with_role(Role::Foreign).any(|it| !it.name.starts_with("kubectl") && it.fields.touches(&path.0))
    }

    /// The `managedFields` that name `version` in place of each of `dropped`. `None` if no change is needed.
    pub fn moved(&self, dropped: &[String], version: &str) -> Option<Value> {
        let is_dropped = |it: &Manager| dropped.iter().any(|name| it.entry["apiVersion"] == *name);
        self.managers.iter().find(|it| is_dropped(it))?;
        let mut all: Vec<Manager> = Vec::new();
        for mut manager in self.managers.iter().cloned() {
            if is_dropped(&manager) {
                manager.entry["apiVersion"] = version.into();
            }
            // Of two entries that have come to be alike, the server would keep only one.
            let is_alike = |it: &&mut Manager| {
                ["manager", "operation", "apiVersion", "subresource"]
                    .iter()
                    .all(|key| it.entry[key] == manager.entry[key])
            };
            match all.iter_mut().find(is_alike) {
                Some(earlier) => earlier.fields.add(&manager.fields),
                None => all.push(manager),
            }
        }
        let entries = Vec::from_iter(all.iter().filter_map(|it| it.without(&FieldSet::default())));
        // An empty list is taken to mean no change.
        Some(if entries.is_empty() { json!([{}]) } else { entries.into() })
    }

    /// The other manager that last wrote this field.
    pub fn writer_of(&self, path: &FieldPath) -> Option<&Manager> {
        let others = self.managers.iter().filter(|manager| manager.role != Role::Us);
        others.filter(|manager| manager.fields.touches(&path.0)).max_by_key(|manager| manager.time)
    }

    /// The `managedFields` under which applying `manifest` also removes what a predecessor's manifest had and this one
    /// lacks, and the foreign fields in `evict`, and leaves those in `ceded`. `None` if no change is needed.
    pub fn before_apply(&self, manifest: &Value, evict: &[FieldPath], ceded: &[FieldPath]) -> Option<Value> {
        let is_ours = |path: &FieldPath| !self.ours().under(&path.0).children.is_empty();
        if !self.has_predecessor() && evict.is_empty() && !ceded.iter().any(is_ours) {
            return None;
        }
        let (shape, mut ours, mut taken) = (self.shape(), self.ours(), FieldSet::default());
        ours.add(&self.inherited());
        for manager in self.with_role(Role::Predecessor) {
            ours.add(&manager.fields.within(manifest));
        }
        for path in evict {
            taken.add(&shape.under(&path.0));
        }
        ours.add(&taken);
        ceded.iter().for_each(|path| ours.subtract(&shape.under(&path.0)));
        let others = self.managers.iter().filter(|manager| !matches!(manager.role, Role::Us | Role::Predecessor));
        let mut entries: Vec<_> = others.filter_map(|manager| manager.without(&taken)).collect();
        entries.push(json!({
            "manager": MANAGER, "operation": "Apply", "apiVersion": manifest["apiVersion"],
            "fieldsType": "FieldsV1", "fieldsV1": ours.to_wire(),
        }));
        Some(entries.into())
    }

    /// The `managedFields` under which no kubectl edit shares a field with us. A hand edit that was then committed
    /// leaves such a share, which would keep the field alive after git drops it. `None` if there is none.
    pub fn after_apply(&self) -> Option<Value> {
        let (ours, nothing) = (self.ours(), FieldSet::default());
        let by_hand = |manager: &Manager| manager.role == Role::Foreign && manager.name.starts_with("kubectl");
        let entries = |share: &FieldSet| -> Vec<Value> {
            let kept = |manager: &Manager| manager.without(if by_hand(manager) { share } else { &nothing });
            self.managers.iter().filter_map(kept).collect()
        };
        if !self.managers.iter().any(by_hand) {
            return None;
        }
        Some(entries(&ours)).filter(|after| *after != entries(&nothing)).map(Value::from)
    }
}

impl Manager {
    fn without(&self, fields: &FieldSet) -> Option<Value> {
        let mut left = self.fields.clone();
        left.subtract(fields);
        let mut entry = self.entry.clone();
        entry["fieldsV1"] = left.to_wire();
        (!left.children.is_empty()).then_some(entry)
    }
}

fn union<'a>(sets: impl Iterator<Item = &'a FieldSet>) -> FieldSet {
    let mut all = FieldSet::default();
    sets.for_each(|set| all.add(set));
    // An entry that owns nothing reads as a leaf, and the root is never one.
    all.member = false;
    all
}
