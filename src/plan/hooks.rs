//! Objects that are made at one point of a sync or a deletion, and are no part of what an app should be.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::desired::{Placement, Wanted};
use crate::model::live::annotation;
use crate::model::names;
use crate::model::options::Options;

/// In the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
    PreDelete,
    PostDelete,
}

impl Phase {
    const ALL: [Self; 6] =
        [Self::PreSync, Self::Sync, Self::PostSync, Self::SyncFail, Self::PreDelete, Self::PostDelete];

    pub fn as_str(self) -> &'static str {
        self.names().0
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|phase| phase.as_str() == name)
    }

    /// Argo CD's, and Helm's.
    fn names(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::PreSync => ("PreSync", &["pre-install", "pre-upgrade"]),
            Self::Sync => ("Sync", &[]),
            Self::PostSync => ("PostSync", &["post-install", "post-upgrade"]),
            Self::SyncFail => ("SyncFail", &[]),
            Self::PreDelete => ("PreDelete", &["pre-delete"]),
            Self::PostDelete => ("PostDelete", &["post-delete"]),
        }
    }
}

/// Reads Argo CD's hook annotation, or else Helm's.
/// `None` for an ordinary object, and empty for one that is never made.
pub fn phases_of(argo: Option<&str>, helm: Option<&str>) -> Option<Vec<Phase>> {
    argo.or(helm.filter(|phases| *phases != "crd-install"))?;
    let (argo, helm) = (Options::from_annotation(argo), Options::from_annotation(helm));
    let is_argo_cds = argo.has("Skip") || argo.iter().any(|name| Phase::parse(name).is_some());
    let has = |phase: &Phase| {
        if is_argo_cds { argo.has(phase.as_str()) } else { phase.names().1.iter().any(|name| helm.has(name)) }
    };
    Some(Phase::ALL.into_iter().filter(has).collect())
}

/// When a hook is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeletePolicy {
    pub before_creation: bool,
    pub on_success: bool,
    pub on_failure: bool,
}

impl DeletePolicy {
    pub fn of(object: &Value) -> Self {
        let [argo, helm] = [names::HOOK_DELETE_POLICY, names::HELM_HOOK_DELETE_POLICY]
            .map(|name| Options::from_annotation(annotation(object, name)));
        let has = |ours, theirs| argo.has(ours) || helm.has(theirs);
        let (on_success, on_failure) = (has("HookSucceeded", "hook-succeeded"), has("HookFailed", "hook-failed"));
        Self {
            before_creation: has("BeforeHookCreation", "before-hook-creation") || !(on_success || on_failure),
            on_success,
            on_failure,
        }
    }

    pub fn after(self, succeeded: bool) -> bool {
        if succeeded { self.on_success } else { self.on_failure }
    }
}

/// A hook as git has it. With `generateName`, its key has no name.
#[derive(Clone)]
pub struct Hook {
    pub wanted: Wanted,
    pub phases: Vec<Phase>,
}

/// One try of one sync, or one deletion. No two of an app have the same `began` and `retries`.
pub struct Run<'a> {
    pub revision: &'a str,
    /// In seconds of Unix time.
    pub began: i64,
    pub retries: i64,
}

impl Run<'_> {
    /// What its hooks of this phase carry, by which a restart knows them from those of an earlier run.
    pub fn stamp(&self, phase: &str) -> String {
        format!("v1:{}.{}:{phase}", self.began, self.retries)
    }
}

/// A hook in one phase of one run.
#[derive(Clone)]
pub struct HookTask {
    pub wanted: Wanted,
    pub phase: Phase,
    pub stamp: String,
}

impl Hook {
    pub fn tasks<'a>(&'a self, run: &'a Run<'_>) -> impl Iterator<Item = HookTask> + 'a {
        self.phases.iter().map(|&phase| {
            let mut wanted = self.wanted.clone();
            if wanted.key.name.is_empty() {
                // As Argo CD names them, so that a sync which it began can be finished.
                let revision: String =
                    run.revision.chars().take(7).filter(|c| c.is_ascii_alphanumeric() || *c == '.').collect();
                let prefix =
                    wanted.manifest.to_value()["metadata"]["generateName"].as_str().unwrap_or_default().to_owned();
                let ending =
                    format!("{}-{}-{}", revision.trim_end_matches('.'), phase.as_str(), run.began + run.retries);
                // A Job's name becomes a label.
                wanted.key.name = fitted(prefix, 63 - ending.len()) + &ending.to_lowercase();
            }
            HookTask { wanted, phase, stamp: run.stamp(phase.as_str()) }
        })
    }
}

/// Two long prefixes may differ only at the end.
fn fitted(prefix: String, room: usize) -> String {
    if prefix.len() <= room {
        return prefix;
    }
    format!("{}{}-", &prefix[..prefix.floor_char_boundary(room - 7)], hex::encode(&Sha256::digest(&prefix)[..3]))
}

impl HookTask {
    pub fn body(&self, placement: &Placement) -> Value {
        let mut body = self.wanted.body(placement);
        let mut metadata = json!({"name": self.wanted.key.name, "annotations": {names::RUN: self.stamp}});
        // One that cleans up after itself has to stay until we have read how it ended.
        if body["spec"].as_object().is_some_and(|spec| spec.keys().any(|key| key.starts_with("ttl"))) {
            let others = body["metadata"]["finalizers"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|it| *it != names::HOOK_FINALIZER);
            metadata["finalizers"] = others.cloned().chain([names::HOOK_FINALIZER.into()]).collect();
        }
        json_patch::merge(&mut body, &json!({"metadata": metadata}));
        body
    }
}

/// Whether a hook is at work, so that stopping it could leave something half done. One that cannot start is not.
pub fn is_working(object: &Value) -> bool {
    let status = &object["status"];
    let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
    let all = |list: &str| status[list].as_array().into_iter().flatten();
    let runs = |container: &Value| container["state"]["running"].is_object();
    match object["kind"].as_str() {
        Some("Job") => status["ready"].as_u64() > Some(0),
        Some("Pod") => {
            all("conditions").any(is_ready) || all("initContainerStatuses").chain(all("containerStatuses")).any(runs)
        }
        _ => status["phase"] == "Running",
    }
}

#[cfg(test)]
mod tests {
    use super::Phase::*;
    use super::*;

    #[test]
    fn helms_annotation_counts_where_argo_cds_says_nothing() {
        for (argo, helm, expected) in [
            (None, None, None),
            (None, Some("crd-install"), None),
            (None, Some("pre-upgrade, pre-install,post-delete"), Some(vec![PreSync, PostDelete])),
            (None, Some("test,pre-rollback"), Some(vec![])),
            (Some("Skip"), Some("pre-install"), Some(vec![])),
            (Some("SyncFail,Sync"), Some("pre-install"), Some(vec![Sync, SyncFail])),
            (Some("presync"), Some("post-install"), Some(vec![PostSync])),
        ] {
            assert_eq!(phases_of(argo, helm), expected, "{argo:?} {helm:?}");
        }
    }

    #[test]
    fn long_prefixes_stay_apart() {
        let [one, two] =
            ["schema", "data"].map(|end| fitted(format!("payments-platform-backend-database-migrate-{end}-"), 37));
        assert_eq!((one.len(), two.len(), one == two), (37, 37, false));
    }

    #[test]
    fn a_pod_works_while_any_container_runs() {
        let pod = |state: Value| json!({"kind": "Pod", "status": {"initContainerStatuses": [{"state": state}]}});
        assert_eq!([json!({"running": {}}), json!({"waiting": {}})].map(|it| is_working(&pod(it))), [true, false]);
    }

    #[test]
    fn a_hooks_stamp_stays_as_released() {
        assert_eq!(Run { revision: "", began: 1700000000, retries: 2 }.stamp("PreSync"), "v1:1700000000.2:PreSync");
    }
}
