//! The little that a set needs to know of an Application, read without decoding the rest.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::model::application::ApplicationDestination;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::meta::ObjectMeta;
use crate::model::stamp;

pub struct Summary {
    pub gist: Gist,
    /// Each commit changes them, and only a rollout shows them.
    pub revisions: Vec<String>,
}

#[derive(PartialEq)]
pub struct Gist {
    pub key: ResourceKey,
    pub uid: String,
    pub deleting: bool,
    /// Stands for all that a set decides or goes by in the metadata and the spec.
    pub stamp: u64,
    pub labels: BTreeMap<String, String>,
    pub destination: ApplicationDestination,
    pub has_objects: bool,
    pub has_operation: bool,
    pub sync: String,
    pub health: String,
}

#[derive(Deserialize)]
struct Parts<'a> {
    metadata: ObjectMeta,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    operation: Option<IgnoredAny>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    destination: ApplicationDestination,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    resources: Vec<IgnoredAny>,
    sync: Verdict,
    health: Verdict,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    status: String,
    revision: String,
    revisions: Vec<String>,
}

impl Summary {
    /// `None` unless `owner` finds one in the metadata. `json` is `live` unpacked.
    pub fn owned<T>(live: &Live, json: &str, owner: impl FnOnce(&ObjectMeta) -> Option<T>) -> Option<(T, Self)> {
        let Parts { metadata, spec, operation, status } = serde_json::from_str(json).ok()?;
        let (owner, [spec, status]) = (owner(&metadata)?, [spec, status].map(|it| it.map_or("", RawValue::get)));
        let Status { resources, sync, health } = serde_json::from_str(status).unwrap_or_default();
        let ObjectMeta { labels, annotations, finalizers, owner_references, .. } = metadata;
        let owners: Vec<_> = owner_references.iter().map(|it| (&it.uid, it.controller)).collect();
        let decided = (&live.uid, live.deleting, spec, &labels, annotations, finalizers, owners);
        let gist = Gist {
            key: live.key.clone(),
            uid: live.uid.clone(),
            deleting: live.deleting,
            stamp: stamp::of(decided),
            destination: serde_json::from_str::<Spec>(spec).unwrap_or_default().destination,
            has_objects: !resources.is_empty(),
            has_operation: operation.is_some(),
            sync: sync.status,
            health: health.status,
            labels,
        };
        let revisions = [sync.revision].into_iter().chain(sync.revisions).filter(|it| !it.is_empty()).collect();
        Some((owner, Self { gist, revisions }))
    }

    pub fn of(live: &Live) -> Option<Self> {
        Self::owned(live, &live.json(), |_| Some(())).map(|((), summary)| summary)
    }
}
