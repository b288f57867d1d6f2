//! Turns rendered manifests into the set of objects that an app wants.

use std::collections::{BTreeMap, HashMap};

use std::sync::Arc;

use serde_json::Value;

use super::hooks::{Hook, Phase, phases_of};
use super::tracking::Tracking;
use crate::config::argocd::ArgoSettings;
use crate::drift;
use crate::model::application::{ManagedNamespaceMetadata, unsupported_compare_option, unsupported_option};
use crate::model::cluster::ClusterScope;
use crate::model::cluster_api;
use crate::model::condition::{Condition, Conditions};
use crate::model::fields::Fields;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::manifest::Manifest;
use crate::model::names;
use crate::model::options::Options;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Namespaced,
    Cluster,
}

/// One object that git asks for.
#[derive(Clone)]
pub struct Wanted {
    pub key: ResourceKey,
    pub wave: i64,
    pub options: Options,
    pub manifest: Manifest,
    /// A text with random parts was taken whole from the cluster, where it differs in its other parts too.
    pub is_kept_in_doubt: bool,
}

/// Who the objects belong to, and where they go.
#[derive(Clone)]
pub struct Placement {
    pub app: String,
    pub cluster: Arc<ClusterScope>,
    pub namespace: String,
    pub tracking: Tracking,
}

impl Wanted {
    /// The object as we apply it.
    pub fn body(&self, placement: &Placement) -> Value {
        let mut body = drift::manifest::prepare(self.manifest.to_value(), &self.key);
        placement.tracking.mark(&mut body, &self.key, &placement.app, &placement.namespace);
        body
    }
}

type GroupKind = (String, String);

#[derive(Default)]
pub struct Desired {
    pub objects: BTreeMap<ResourceKey, Wanted>,
    pub hooks: Vec<Hook>,
    /// For the namespace that a sync creates.
    pub namespace_metadata: Option<ManagedNamespaceMetadata>,
    /// Objects that git has, and that we neither compare nor prune: hooks, skipped ones and excluded kinds.
    pub passed_over: Vec<ResourceKey>,
    /// The kinds that this app's own CRDs define, by group and kind.
    own_kinds: HashMap<GroupKind, Definition>,
    pub conditions: Conditions,
    /// Why a sync of these manifests would be wrong.
    pub refusals: Vec<String>,
}

impl Desired {
    /// `scope_of` knows the cluster's kinds. One that neither it nor the app's CRDs know is taken to be namespaced.
    pub fn new<'a>(
        manifests: impl Iterator<Item = &'a Manifest> + Clone,
        placement: &Placement,
        argo: &ArgoSettings,
        scope_of: impl Fn(&Gvk) -> Option<Scope>,
    ) -> Self {
        let mut desired = Self { own_kinds: manifests.clone().filter_map(defined_kind).collect(), ..Self::default() };
        for manifest in manifests {
            let Gvk { group, kind, version } = &manifest.gvk;
            let own = desired.own_kinds.get(&(group.clone(), kind.clone()));
            if own.and_then(|it| it.served.as_ref()).is_some_and(|served| !served.contains(version)) {
                let what = format!("the app's own CRD does not serve {}", manifest.gvk);
                desired.refusals.push(format!("{}: {what}; correct the apiVersion", manifest.origin));
            }
            let scope = scope_of(&manifest.gvk).or(own.map(|it| it.scope));
            let namespace = match (scope, manifest.namespace.as_str()) {
                (Some(Scope::Cluster), _) => "",
                (_, "") => &placement.namespace,
                (_, stated) => stated,
            };
            let key = ResourceKey::new(group, kind, namespace, &manifest.name);
            let phases = phases_of(manifest.annotation(names::HOOK), manifest.annotation(names::HELM_HOOK));
            desired.check_hook_names(manifest);
            if argo.excludes(group, kind, &placement.cluster.server) {
                desired.conditions.add(Condition::ExcludedResource, format!("{key} is excluded in the settings"));
                desired.passed_over.push(key);
            } else if phases.as_ref().is_some_and(Vec::is_empty) {
                desired.passed_over.push(key);
            } else if key.name.is_empty() && phases.is_none() {
                desired
                    .refusals
                    .push(format!("{}: only a hook may have generateName in place of a name", manifest.origin));
            } else if namespace.is_empty() && scope == Some(Scope::Namespaced) {
                let advice = "set metadata.namespace or the app's destination.namespace";
                desired.refusals.push(format!("{}: {key} has no namespace; {advice}", manifest.origin));
                desired.passed_over.push(key);
            } else if phases.is_some() && cluster_api::Role::of(&key).is_some() {
                let why = "cannot be a hook, as no guard would see it; remove the hook annotation";
                desired.refusals.push(format!("{}: {key} {why}", manifest.origin));
                desired.passed_over.push(key);
            } else if let Some(phases) = phases {
                desired.passed_over.push(key.clone());
                // As with any object, the last of one name wins.
                desired.hooks.retain(|it| key.name.is_empty() || it.wanted.key != key || it.phases != phases);
                let wanted = desired.wanted(key, manifest);
                desired.hooks.push(Hook { wanted, phases });
            } else {
                desired.want(key, manifest);
            }
        }
        desired
    }

    fn wanted(&mut self, key: ResourceKey, manifest: &Manifest) -> Wanted {
        let options = Options::from_annotation(manifest.annotation(names::SYNC_OPTIONS));
        let compare = Options::from_annotation(manifest.annotation(names::COMPARE_OPTIONS));
        for notice in
            options.iter().filter_map(unsupported_option).chain(compare.iter().filter_map(unsupported_compare_option))
        {
            self.conditions.add(Condition::Unsupported, format!("{key}: {notice}"));
        }
        if cluster_api::is_autoscaled(|name| manifest.annotation(name))
            && manifest.to_value()["spec"]["replicas"].is_number()
        {
            let notice = "spec.replicas counts only when it is made, because it has an autoscaler; remove the field";
            self.conditions.add(Condition::Unsupported, format!("{key}: {notice}"));
        }
        if manifest.annotation(names::AWAIT_CONTROL_PLANE).is_some_and(|text| text.parse::<bool>().is_err()) {
            let notice = format!("{} has no effect: write true or false", names::AWAIT_CONTROL_PLANE);
            self.conditions.add(Condition::Unsupported, format!("{key}: {notice}"));
        }
        let wave = wave_of(manifest.annotation(names::SYNC_WAVE), manifest.annotation(names::HELM_HOOK_WEIGHT));
        if manifest.annotation(names::SYNC_WAVE).is_some_and(|text| text.parse::<i64>().is_err()) {
            self.conditions
                .add(Condition::Unsupported, format!("{key}: its sync-wave has no effect: write a whole number"));
        }
        Wanted { key, wave, options, manifest: manifest.clone(), is_kept_in_doubt: false }
    }

    fn want(&mut self, key: ResourceKey, manifest: &Manifest) {
        let wanted = self.wanted(key.clone(), manifest);
        if let Some(earlier) = self.objects.insert(key.clone(), wanted) {
            let (first, last) = (earlier.manifest.origin, &manifest.origin);
            self.conditions
                .add(Condition::RepeatedResource, format!("{key} is in {first} and in {last}; the last wins"));
        }
    }

    fn check_hook_names(&mut self, manifest: &Manifest) {
        let [phases, policies] =
            [names::HOOK, names::HOOK_DELETE_POLICY].map(|name| Options::from_annotation(manifest.annotation(name)));
        let phases = phases.iter().filter(|name| *name != "Skip" && Phase::parse(name).is_none());
        let policies =
            policies.iter().filter(|name| !["BeforeHookCreation", "HookSucceeded", "HookFailed"].contains(name));
        for (what, name) in phases.map(|name| ("hook", name)).chain(policies.map(|name| ("delete policy", name))) {
            self.conditions.add(
                Condition::Unsupported,
                format!("{}: {name:?} has no effect: there is no such {what}", manifest.origin),
            );
        }
    }

    /// Whether one of the app's own CRDs defines this object's kind.
    pub fn defines(&self, key: &ResourceKey) -> bool {
        self.own_kinds.contains_key(&(key.group.clone(), key.kind.clone()))
    }

    pub fn has_hook(&self, phase: Phase) -> bool {
        self.hooks.iter().any(|hook| hook.phases.contains(&phase))
    }
}

pub fn wave_of(argo: Option<&str>, helm_weight: Option<&str>) -> i64 {
    [argo, helm_weight].into_iter().flatten().find_map(|text| text.parse().ok()).unwrap_or(0)
}

/// What a CRD says of its kind.
struct Definition {
    scope: Scope,
    /// `None` for a CRD that is skipped, and so says nothing about the cluster.
    served: Option<Vec<String>>,
}

fn defined_kind(manifest: &Manifest) -> Option<(GroupKind, Definition)> {
    if manifest.gvk.group != "apiextensions.k8s.io" || manifest.gvk.kind != "CustomResourceDefinition" {
        return None;
    }
    let spec = &manifest.to_value()["spec"];
    let served = spec.list("versions").iter().filter(|it| it["served"] == true).map(|it| it.text("name").to_owned());
    let definition = Definition {
        scope: if spec["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced },
        served: (manifest.annotation(names::HOOK) != Some("Skip")).then(|| served.collect()),
    };
    Some(((spec["group"].as_str()?.to_owned(), spec["names"]["kind"].as_str()?.to_owned()), definition))
}
