//! What one cluster is like, as named items that can be set beside another's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cli::plan::fields;
use crate::cluster::{ApiError, Cluster, Selection};
use crate::drift::nodes::Node;
use crate::drift::owners::Owners;
use crate::model::cluster_api::{self, Object};
use crate::model::fields::Fields;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::names::{CRD_TRACKING_ID, INPUTS, LAST_APPLIED, TRACKING_ID};
use crate::model::redact;

const COMPONENTS: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"];
/// Flags that name the host, and so differ between any two clusters.
const OF_THE_HOST: [&str; 7] = [
    "advertise-address",
    "advertise-client-urls",
    "initial-advertise-peer-urls",
    "initial-cluster",
    "listen-client-urls",
    "listen-peer-urls",
    "name",
];
const READS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Versions,
    Flags,
    Crds,
    Machines,
    Objects,
}

impl Section {
    pub fn name(self) -> &'static str {
        match self {
            Self::Versions => "versions",
            Self::Flags => "flags",
            Self::Crds => "CRDs",
            Self::Machines => "Machines",
            Self::Objects => "objects",
        }
    }
}

pub struct Subject {
    pub cluster: Arc<Cluster>,
    pub version: String,
    /// Its management cluster, and its Cluster there.
    pub made_by: Option<(Arc<Cluster>, ResourceKey)>,
    pub objects: BTreeSet<(ResourceKey, String)>,
}

#[derive(PartialEq)]
pub enum Fact {
    Text(String),
    /// What git has set of it. It may be a Secret.
    Object(ResourceKey, Value),
}

type Items = BTreeMap<String, Fact>;

pub struct Facts {
    /// `None` for one that the cluster does not show.
    pub sections: [(Section, Result<Option<Items>, ApiError>); 5],
}

impl Facts {
    pub async fn read(it: &Subject) -> Self {
        let (versions, flags, crds, machines, objects) =
            tokio::join!(versions(it), flags(it), crds(it), machines(it), objects(it));
        let sections = [
            (Section::Versions, versions.map(Some)),
            (Section::Flags, flags),
            (Section::Crds, crds.map(Some)),
            (Section::Machines, machines.map(Some)),
            (Section::Objects, objects.map(Some)),
        ];
        Self { sections }
    }
}

pub fn differences(one: &Items, two: &Items) -> Vec<(String, [Option<String>; 2])> {
    let mut found = Vec::new();
    for item in
        BTreeSet::from_iter(one.keys().chain(two.keys())).into_iter().filter(|item| one.get(*item) != two.get(*item))
    {
        if let (Some(Fact::Object(key, a)), Some(Fact::Object(_, b))) = (one.get(item), two.get(item)) {
            let text = |value: Option<Value>| value.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
            let fields = fields::between_values(key, a.clone(), b.clone()).into_iter();
            found.extend(fields.map(|it| (format!("{item} {}", it.field), [text(it.before), text(it.after)])));
            continue;
        }
        let text = |fact: &Fact| match fact {
            Fact::Text(_) if item.contains(" --") && redact::is_secret_name(item) => redact::HIDDEN.to_owned(),
            Fact::Text(text) => redact::url_logins(text),
            Fact::Object(..) => "present".to_owned(),
        };
        found.push((item.clone(), [one, two].map(|side| side.get(item).map(text))));
    }
    found
}

fn counted(items: impl Iterator<Item = String>) -> Items {
    let mut counts = BTreeMap::<_, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().map(|(item, count)| (item, Fact::Text(count.to_string()))).collect()
}

async fn versions(it: &Subject) -> Result<Items, ApiError> {
    let nodes = it.cluster.list(&Gvk::new("v1", "Node"), "").await?;
    let mut items = counted(nodes.iter().map(|live| format!("Nodes at {}", Node::of(&live.to_value()).version)));
    items.insert("API server".into(), Fact::Text(it.version.clone()));
    Ok(items)
}

/// kubeadm and its like run the control plane as Pods. A managed one shows nothing.
async fn flags(it: &Subject) -> Result<Option<Items>, ApiError> {
    let selector = format!("component in ({})", COMPONENTS.join(","));
    let pods = match it.cluster.list_labelled(&Gvk::new("v1", "Pod"), "kube-system", &selector).await {
        Err(ApiError::Refused { code: 403, .. }) => return Ok(None),
        pods => pods?,
    };
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in pods.iter().map(Live::to_value) {
        let (component, container) = (pod["metadata"]["labels"].text("component"), &pod["spec"]["containers"][0]);
        let mut words =
            container.list("command").iter().chain(container.list("args")).filter_map(Value::as_str).peekable();
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--") else { continue };
            let (name, value) = flag
                .split_once('=')
                .unwrap_or_else(|| (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or("true")));
            if !OF_THE_HOST.contains(&name) {
                values.entry(format!("{component} --{name}")).or_default().insert(value.to_owned());
            }
        }
    }
    let items = values.into_iter().map(|(item, all)| (item, Fact::Text(Vec::from_iter(all).join(" | "))));
    Ok((!pods.is_empty()).then(|| items.collect()))
}

async fn crds(it: &Subject) -> Result<Items, ApiError> {
    let (gvk, mut items) = (Gvk::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"), Items::new());
    let version = |it: &Value| {
        let schema = hex::encode(&Sha256::digest(it["schema"].to_string())[..3]);
        let marks = [(it["storage"] == true, ", storage"), (it["served"] != true, ", not served")];
        format!(
            "{} (schema {schema}{})",
            it.text("name"),
            String::from_iter(marks.iter().filter(|it| it.0).map(|it| it.1))
        )
    };
    let take = |live: Live| {
        let versions = BTreeSet::from_iter(live.to_value()["spec"].list("versions").iter().map(version));
        items.insert(live.key.name, Fact::Text(Vec::from_iter(versions).join(", ")));
    };
    it.cluster.scan(&gvk, &Selection::default(), take).await?;
    Ok(items)
}

/// Those that the cluster is made of, and those of other clusters that it manages.
async fn machines(it: &Subject) -> Result<Items, ApiError> {
    let gvk = cluster_api::gvk("Machine");
    let describe = |machine: &Object| {
        let role = if machine.is_control_plane() { "control plane" } else { "workers" };
        format!("{role} at {}", machine.version().map_or("no stated version".to_owned(), |it| it.to_string()))
    };
    let mut all = Vec::new();
    if let Some((management, key)) = &it.made_by {
        let listed = management.list_any_version(&gvk, &key.namespace).await?;
        all.extend(
            listed
                .iter()
                .filter_map(Object::of)
                .filter(|it| it.cluster().as_ref() == Some(key))
                .map(|it| describe(&it)),
        );
    }
    for machine in it.cluster.list_any_version(&gvk, "").await?.iter().filter_map(Object::of) {
        all.extend(machine.cluster().map(|cluster| format!("{cluster}: {}", describe(&machine))));
    }
    Ok(counted(all.into_iter()))
}

async fn objects(it: &Subject) -> Result<Items, ApiError> {
    let read = async |(key, version): &(ResourceKey, String)| match it
        .cluster
        .kind_at_any_version(&key.at_version(version))
        .await?
    {
        Some(kind) => it.cluster.get(key, &kind.gvk.version).await,
        None => Ok(None),
    };
    let reads = stream::iter(it.objects.iter().filter(|(key, _)| !key.is_crd())).map(read).buffered(READS_AT_ONCE);
    let fact = |live: Live| {
        let object = live.to_value();
        let mut ours = Owners::of(&object, true).applied_part(&object);
        // The marks name the app, which has another name for each cluster.
        let marks = json!({TRACKING_ID: null, CRD_TRACKING_ID: null, INPUTS: null, LAST_APPLIED: null});
        json_patch::merge(&mut ours, &json!({"metadata": {"annotations": marks}}));
        (live.key.to_string(), Fact::Object(live.key, ours))
    };
    Ok(reads.try_collect::<Vec<_>>().await?.into_iter().flatten().map(fact).collect())
}
