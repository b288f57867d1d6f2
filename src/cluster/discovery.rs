//! Which kinds the cluster serves. Each API version is asked for when first needed, so a broken one spoils no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Deserialize;

use super::api::escape;
use super::{ApiError, Cluster};
use crate::health::StatusSchema;
use crate::model::key::{Gvk, ResourceKey};

#[derive(Debug)]
pub struct Kind {
    pub gvk: Gvk,
    pub namespaced: bool,
    /// Its name in URLs.
    pub plural: String,
    pub(super) verbs: Vec<String>,
    /// With when its CRD was read.
    status_schema: Mutex<Option<(Instant, StatusSchema)>>,
}

impl Kind {
    pub(super) fn known(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            gvk: Gvk::new(api_version, kind),
            namespaced,
            plural: plural.to_owned(),
            verbs: Vec::new(),
            status_schema: Mutex::default(),
        }
    }

    /// An empty namespace means all of them.
    pub(super) fn collection_path(&self, namespace: &str) -> String {
        let base = base_path(&self.gvk.api_version());
        if self.namespaced && !namespace.is_empty() {
            format!("{base}/namespaces/{}/{}", escape(namespace), self.plural)
        } else {
            format!("{base}/{}", self.plural)
        }
    }

    pub(super) fn object_path(&self, key: &ResourceKey) -> String {
        format!("{}/{}", self.collection_path(&key.namespace), escape(&key.name))
    }
}

fn base_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

#[derive(Default)]
pub(super) struct Discovery(Mutex<HashMap<String, Arc<Slot>>>);

/// What is known of one API version.
#[derive(Default)]
struct Slot {
    kinds: Mutex<Vec<Arc<Kind>>>,
    /// When the latest request began, and how it ended. Held while one is under way, so that a crowd shares it.
    asked: tokio::sync::Mutex<Option<(Instant, Result<(), ApiError>)>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceList {
    resources: Option<Vec<ResourceEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceEntry {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupList {
    groups: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    /// The preferred one comes first.
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupVersion {
    group_version: String,
}

impl Cluster {
    /// For a custom kind. It is asked for only when an object has changed, so a quiet cluster costs nothing.
    pub async fn status_schema(&self, gvk: &Gvk) -> Result<StatusSchema, ApiError> {
        const FRESH: std::time::Duration = std::time::Duration::from_secs(300);
        let Some(kind) = self.kind(gvk).await? else { return Ok(StatusSchema::default()) };
        if let Some((_, known)) = kind.status_schema.lock().filter(|(read, _)| read.elapsed() < FRESH) {
            return Ok(known);
        }
        let key = ResourceKey::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            "",
            &format!("{}.{}", kind.plural, gvk.group),
        );
        let schema = match self.get(&key, "v1").await {
            Err(error) if error.is_outage() => return Err(error),
            // An aggregated API has no CRD, and we may not be allowed to read one.
            answer => {
                answer.ok().flatten().map(|live| StatusSchema::of(&live.to_value(), &gvk.version)).unwrap_or_default()
            }
        };
        *kind.status_schema.lock() = Some((Instant::now(), schema));
        Ok(schema)
    }

    /// `None` if the cluster says that it does not serve this kind. That answer is never remembered.
    pub async fn kind(&self, gvk: &Gvk) -> Result<Option<Arc<Kind>>, ApiError> {
        let api_version = gvk.api_version();
        let slot = self.slot(&api_version);
        let find = || slot.kinds.lock().iter().find(|kind| kind.gvk.kind == gvk.kind).cloned();
        if let Some(kind) = find() {
            return Ok(Some(kind));
        }
        self.discover(&api_version, &slot).await?;
        Ok(find())
    }

    pub async fn served(&self, gvk: &Gvk) -> Result<Arc<Kind>, ApiError> {
        self.kind(gvk).await?.ok_or_else(|| ApiError::NoSuchKind(gvk.to_string()))
    }

    /// The kind at this version, or else at any that the cluster serves: objects outlive API versions.
    pub async fn kind_at_any_version(&self, gvk: &Gvk) -> Result<Option<Arc<Kind>>, ApiError> {
        if let Some(kind) = self.kind(gvk).await? {
            return Ok(Some(kind));
        }
        let group: Group = match self.api.get_json(&format!("/apis/{}", escape(&gvk.group))).await {
            Err(error) if error.is_not_found() => return Ok(None),
            answer => answer?,
        };
        for version in group.versions {
            if let Some(kind) = self.kind(&Gvk::new(&version.group_version, &gvk.kind)).await? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// At `version` if that is served, or else at any. It is safe for names that a stranger has chosen: only an API that
    /// the server lists is asked about, and so remembered.
    pub async fn kind_near(&self, group: &str, kind: &str, version: &str) -> Result<Option<Arc<Kind>>, ApiError> {
        if group.is_empty() {
            return self.kind(&Gvk::new("v1", kind)).await;
        }
        let slot = self.discovery.0.lock().get(&format!("{group}/{version}")).cloned();
        let known = slot.and_then(|slot| slot.kinds.lock().iter().find(|it| it.gvk.kind == kind).cloned());
        if known.is_some() {
            return Ok(known);
        }
        let list: GroupList = self.api.get_json("/apis").await?;
        let listed = list.groups.into_iter().flat_map(|it| it.versions).map(|it| Gvk::new(&it.group_version, kind));
        let mut served = Vec::from_iter(listed.filter(|gvk| gvk.group == group));
        served.sort_by_key(|gvk| gvk.version != version);
        for gvk in served {
            if let Some(kind) = self.kind(&gvk).await? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// Every kind as of now, each at one version. Only with `may_have_gaps` is a broken API passed over.
    pub(super) async fn all_kinds(&self, may_have_gaps: bool) -> Result<Vec<Arc<Kind>>, ApiError> {
        let list: GroupList = self.api.get_json("/apis").await?;
        let named = list.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        let mut all: Vec<Arc<Kind>> = Vec::new();
        for api_version in std::iter::once("v1".to_owned()).chain(named) {
            let slot = self.slot(&api_version);
            match self.discover(&api_version, &slot).await {
                Err(error) if may_have_gaps && !error.is_outage() => continue,
                answer => answer?,
            }
            for kind in slot.kinds.lock().iter() {
                if !all.iter().any(|known| known.gvk.group == kind.gvk.group && known.gvk.kind == kind.gvk.kind) {
                    all.push(kind.clone());
                }
            }
        }
        Ok(all)
    }

    pub(super) fn forget_kind(&self, gvk: &Gvk) {
        self.slot(&gvk.api_version()).kinds.lock().retain(|kind| kind.gvk != *gvk);
    }

    fn slot(&self, api_version: &str) -> Arc<Slot> {
        self.discovery.0.lock().entry(api_version.to_owned()).or_default().clone()
    }

    async fn discover(&self, api_version: &str, slot: &Slot) -> Result<(), ApiError> {
        let needed = Instant::now();
        let mut asked = slot.asked.lock().await;
        if let Some((_, outcome)) = asked.as_ref().filter(|(began, _)| *began >= needed) {
            return outcome.clone();
        }
        let began = Instant::now();
        let list = match self.api.get_json::<ResourceList>(&base_path(api_version)).await {
            Err(error) if error.is_not_found() => Ok(ResourceList::default()),
            answer => answer,
        };
        let kind = |entry: ResourceEntry| {
            let verbs = entry.verbs.unwrap_or_default();
            Arc::new(Kind { verbs, ..Kind::known(api_version, &entry.kind, &entry.name, entry.namespaced) })
        };
        let outcome = list.map(|list| {
            let whole = list.resources.into_iter().flatten().filter(|entry| !entry.name.contains('/'));
            let mut kinds: Vec<_> = whole.map(kind).collect();
            // Two resources may share a kind, as OpenShift's `processedtemplates` and `templates` do. The first is used.
            kinds.sort_by_key(|kind| !kind.verbs.iter().any(|verb| verb == "list"));
            *slot.kinds.lock() = kinds;
        });
        *asked = Some((began, outcome.clone()));
        outcome
    }
}
