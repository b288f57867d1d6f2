//! How far one try of a sync has got. It is stored as Argo CD's `syncResult.resources`, and a restart goes on from it.

use std::collections::BTreeMap;

use super::report::{Outcome, Report, UNCHANGED};
use crate::model::application::{OperationState, ResourceResult};
use crate::model::condition::shorten;
use crate::model::key::ResourceKey;
use crate::plan::hooks::{HookTask, Phase};
use crate::plan::steps::Left;
use crate::plan::waves::Readiness;

pub const RUNNING: &str = "Running";
const SYNCED: &str = "Synced";

/// An ordinary object has no phase.
type Entry = (Option<Phase>, ResourceKey);

#[derive(Default)]
pub struct Progress(BTreeMap<Entry, ResourceResult>);

impl Progress {
    pub fn of(state: &OperationState) -> Self {
        let results = state.sync_result.iter().flat_map(|result| &result.resources);
        Self(results.map(|it| ((Phase::parse(&it.hook_type), it.key()), it.clone())).collect())
    }

    pub fn store(&self, state: &mut OperationState) {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|((phase, _), _)| phase.unwrap_or(Phase::Sync));
        state.sync_result.get_or_insert_default().resources = all.into_iter().map(|(_, it)| it.clone()).collect();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, report: &Report, notes: &BTreeMap<ResourceKey, String>) {
        for step in &report.steps {
            let entry = (None, step.key.clone());
            // An object that is in sync or going now was written by an earlier run, which is the more useful news.
            let is_old_news = matches!(step.outcome, Outcome::Left(Left::InSync | Left::AlreadyGoing));
            if !(is_old_news && self.0.get(&entry).is_some_and(|it| [SYNCED, "Pruned"].contains(&it.status.as_str()))) {
                let mut result = step.result();
                if let Some(note) = notes.get(&step.key).filter(|_| !is_old_news) {
                    result.message = shorten(&format!("{}; {note}", result.message));
                }
                self.0.insert(entry, result);
            }
        }
    }

    fn object(&self, key: &ResourceKey) -> Option<&ResourceResult> {
        self.0.get(&(None, key.clone()))
    }

    /// Whether this try is through with writing it. Once is enough, even if someone undoes it.
    pub fn is_settled(&self, key: &ResourceKey) -> bool {
        self.object(key).is_some_and(|it| !it.status.is_empty())
    }

    /// Whether this try has done more to it than look.
    pub fn has_touched(&self, key: &ResourceKey) -> bool {
        self.object(key).is_some_and(|it| it.message != UNCHANGED && !it.message.starts_with("left alone"))
    }

    pub fn has_pruned(&self, key: &ResourceKey) -> bool {
        self.object(key).is_some_and(|it| it.status == "Pruned")
    }

    pub fn forget_objects(&mut self) {
        self.0.retain(|(phase, _), _| phase.is_some());
    }

    pub fn note_readiness(&mut self, key: &ResourceKey, readiness: &Readiness) {
        self.0.entry((None, key.clone())).and_modify(|result| set(result, readiness));
    }

    pub fn hooks(&self) -> impl Iterator<Item = &ResourceResult> {
        self.0.iter().filter(|((phase, _), _)| phase.is_some()).map(|(_, result)| result)
    }

    pub fn hook(&self, task: &HookTask) -> Option<&ResourceResult> {
        self.0.get(&(Some(task.phase), task.wanted.key.clone()))
    }

    pub fn is_made(&self, task: &HookTask) -> bool {
        self.hook(task).is_some_and(|it| it.status == SYNCED)
    }

    pub fn note_hook(&mut self, task: &HookTask, is_made: bool, readiness: &Readiness) {
        let (ResourceKey { group, kind, namespace, name }, phase) = (task.wanted.key.clone(), task.phase.as_str());
        let (status, message) = match readiness {
            _ if is_made => (SYNCED, "created"),
            Readiness::Failed(_) => ("SyncFailed", ""),
            _ => ("", "about to be created"),
        };
        let (version, [status, message, hook_type, sync_phase]) =
            (task.wanted.manifest.gvk.version.clone(), [status, message, phase, phase].map(str::to_owned));
        let mut result = ResourceResult {
            group,
            kind,
            namespace,
            name,
            version,
            status,
            message,
            hook_type,
            sync_phase,
            ..Default::default()
        };
        set(&mut result, readiness);
        self.0.insert((Some(task.phase), task.wanted.key.clone()), result);
    }

    /// Fails all that is awaited.
    pub fn give_up(&mut self, why: &str) {
        let awaited = self.0.values_mut().filter(|it| it.hook_phase == RUNNING);
        awaited.for_each(|result| set(result, &Readiness::Failed(why.to_owned())));
    }

    pub fn failures(&self) -> Vec<String> {
        let failed = self.0.iter().filter(|(_, it)| ["Failed", "Error"].contains(&it.hook_phase.as_str()));
        let explain = |((phase, key), result): (&Entry, &ResourceResult)| match phase {
            Some(phase) => format!("{} hook {key}: {}", phase.as_str(), result.message),
            None => format!("{key}: {}", result.message),
        };
        failed.map(explain).collect()
    }
}

fn set(result: &mut ResourceResult, readiness: &Readiness) {
    result.hook_phase = match readiness {
        Readiness::Ready => "Succeeded",
        Readiness::Awaited(_) => RUNNING,
        Readiness::Failed(why) => {
            result.message = shorten(why);
            "Failed"
        }
    }
    .to_owned();
}
