//! `ApplicationState`: what we keep about an app that Argo CD's schema has no room for.
//!
//! It bears its Application's name, and is made only when there is something to keep. This is stored data: fields may
//! be added, but none may change its meaning within a version.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::crd::{self, Names};
use super::key::{Gvk, ResourceKey};
use super::live::Live;
use super::meta::Time;

const NAMES: Names = Names {
    group: "windlass.dev",
    version: "v1alpha1",
    kind: "ApplicationState",
    plural: "applicationstates",
    short_names: &[],
    columns: &[],
};

pub fn gvk() -> Gvk {
    Gvk { group: NAMES.group.into(), version: NAMES.version.into(), kind: NAMES.kind.into() }
}

pub fn definition() -> serde_json::Value {
    crd::definition::<ApplicationState>(&NAMES)
}

/// Held deletions, differences and drift of the Application of the same name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ApplicationState {
    pub spec: StateSpec,
    pub status: StateStatus,
}

impl ApplicationState {
    /// The state of the Application with this UID. One left by an earlier app of the same name counts for nothing.
    pub fn of(application_uid: &str, stored: Option<&Live>) -> Result<Self, String> {
        let state: Self = stored.map(Live::decode_explained).transpose()?.unwrap_or_default();
        let pause = state.spec.pause.clone().filter(|pause| pause.application_uid == application_uid);
        let state = if state.status.application_uid == application_uid { state } else { Self::default() };
        Ok(Self { spec: StateSpec { pause, ..state.spec }, ..state })
    }

    pub fn unconfirmed_changes(&self) -> impl Iterator<Item = &HeldChange> {
        self.spec.unconfirmed(&self.status)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StateSpec {
    /// The id of the hold that a person has confirmed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub confirmed_hold: String,
    /// The ids of the held changes that a person has confirmed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confirmed_changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
}

/// No automated sync and no heal. It is kept here, where no parent app would undo it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    pub application_uid: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub by: String,
    pub since: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

impl StateSpec {
    pub fn unconfirmed<'a>(&'a self, status: &'a StateStatus) -> impl Iterator<Item = &'a HeldChange> {
        status.held_changes.iter().filter(|held| !self.confirmed_changes.contains(&held.id))
    }

    pub fn pause_at(&self, now: jiff::Timestamp) -> Option<&Pause> {
        self.pause.as_ref().filter(|pause| pause.until.is_none_or(|until| now < until.0))
    }
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let by = if self.by.is_empty() { String::new() } else { format!(" by {}", self.by) };
        let until = self.until.map_or("`windlass resume`".into(), |until| until.to_string());
        write!(f, "paused{by} until {until}: {}", self.reason)
    }
}

/// What each writer of an app's or a set's state applies, beside its own fields.
pub fn frame(app: &Live) -> (ResourceKey, serde_json::Value) {
    let gvk = if app.key.is_application() { gvk() } else { super::set::state::gvk() };
    let ResourceKey { namespace, name, .. } = &app.key;
    let owner =
        serde_json::json!({"apiVersion": app.gvk().api_version(), "kind": app.key.kind, "name": name, "uid": app.uid});
    let metadata = serde_json::json!({"name": name, "namespace": namespace, "ownerReferences": [owner]});
    let body = serde_json::json!({"apiVersion": gvk.api_version(), "kind": gvk.kind, "metadata": metadata});
    (ResourceKey::new(&gvk.group, &gvk.kind, namespace, name), body)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct StateStatus {
    pub application_uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_changes: Vec<HeldChange>,
    /// What a sync would do beyond the object itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
    /// The fields that a sync would change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<FieldChange>,
    /// How many more differences there are than the list has room for.
    pub more_differences: usize,
    /// Changes made in the cluster, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<DriftRecord>,
}

/// Deletions that wait for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Changes whenever an object joins, so that a confirmation covers only what its giver saw.
    pub id: String,
    pub since: Time,
    pub revision: String,
    /// How many objects the app had before the change.
    pub out_of: usize,
    /// The deletion-approved annotation when the hold began. That value cannot release it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub earlier_approval: String,
    pub objects: Vec<HeldObject>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldObject {
    pub object: ResourceKey,
    pub uid: String,
    pub reason: String,
    /// It stays held even if the prune shrinks below the limits.
    #[serde(default)]
    pub in_large_prune: bool,
}

/// A change to one object that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldChange {
    pub id: String,
    pub object: ResourceKey,
    /// A hash of the manifest and of the object's UID, so that a confirmation covers no other change.
    pub change: String,
    /// A hash of each kind of harm that the reason tells of. A further one makes a new hold.
    pub harms: Vec<String>,
    pub reason: String,
    pub since: Time,
    /// Set where only a person's sync has met it, such as a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub object: ResourceKey,
    pub text: String,
}

/// The app has an admission policy, or is about to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Protection {
    /// For the policy and for its binding, hashes of what we sent and of what the server kept.
    pub written: Vec<String>,
}

/// One field that differs. Values are JSON text, redacted and cut short; an absent one is not set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FieldChange {
    pub object: ResourceKey,
    /// Empty where the whole object is meant.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<String>,
    /// Who set the live value. Kubernetes does not record who removed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftRecord {
    #[serde(flatten)]
    pub change: FieldChange,
    pub class: DriftClass,
    /// When the manager last wrote, or else when we noticed.
    pub time: Time,
    /// How many times in a row this same change was made.
    pub count: u32,
    pub state: DriftState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum DriftClass {
    // A field has another value than in git.
    Changed,
    // A field that git sets is gone.
    Removed,
    // The whole object is gone.
    Deleted,
    // A field that git does not mention.
    Added,
    // Its broker no longer offers the plan or the service of an instance.
    Withdrawn,
}

impl DriftClass {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Changed => "Changed",
            Self::Removed => "Removed",
            Self::Deleted => "Deleted",
            Self::Added => "Added",
            Self::Withdrawn => "Withdrawn",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftState {
    Open,
    // A sync put it right.
    Healed,
    // It ended some other way: undone by hand, taken into git, or ignored.
    Resolved,
}
