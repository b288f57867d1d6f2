//! How an app's manifests stand to those that it last synced, which tells drift from a change in git.

use super::operation::SUCCEEDED;
use super::view::View;
use super::{Pass, status};
use crate::model::application::OperationState;
use crate::plan::baseline::{Baseline, Circumstances};
use crate::plan::hooks::Phase;
use crate::plan::resource::Resource;
use crate::plan::trigger::Git;

impl Pass<'_> {
    pub(super) fn has_synced(&self, view: &View) -> bool {
        self.draft.baseline == Some(Baseline::Synced(view.fingerprint.clone()))
    }

    pub(super) fn git_standing(&mut self, view: &View) -> Git {
        let last = self.draft.status.operation_state.as_ref();
        if self.draft.baseline.is_none() && last.is_some_and(|last| self.was_synced_by_argo_cd(view, last)) {
            self.draft.baseline = Some(Baseline::Synced(view.fingerprint.clone()));
        }
        let now = || Circumstances::new(&view.read.revisions(), self.app.spec.sync_policy.as_ref());
        match &self.draft.baseline {
            Some(Baseline::Synced(synced)) if *synced == view.fingerprint => Git::Synced,
            Some(Baseline::Failed(tried, then)) if *tried == view.fingerprint && *then == now() => Git::Failed,
            _ => Git::Changed,
        }
    }

    /// Taking over must not undo edits that an app without self-heal has been living with.
    fn was_synced_by_argo_cd(&self, view: &View, last: &OperationState) -> bool {
        let (spec, Some(result)) = (&self.app.spec, self.app.status.history.last()) else { return false };
        last.phase == SUCCEEDED
            && status::one_or_many(spec, view.read.revisions()) == (result.revision.clone(), result.revisions.clone())
            && status::one_or_many(spec, view.read.sources()) == (result.source.clone(), result.sources.clone())
            && self.is_recorded(view.desired.objects.keys())
    }

    /// No object shows that a sync stopped short of a hook.
    pub(super) fn owes_hooks(&self, view: &View) -> bool {
        matches!(self.draft.baseline, Some(Baseline::Attempted(_) | Baseline::Failed(..)))
            && [Phase::PreSync, Phase::Sync, Phase::PostSync].into_iter().any(|phase| view.desired.has_hook(phase))
    }

    /// Where the cluster already matches git, no sync is needed for later differences to count as drift.
    pub(super) fn settle(&mut self, view: &View) {
        let owes_prunes = self.rolled_prunes().is_some();
        let matches = |it: &Resource| match it.extra() {
            Some(extra) => !owes_prunes || extra.going,
            None => it.observed().is_some() && !it.needs_apply() && !it.is_doomed(),
        };
        if view.resources.iter().all(matches) && self.running_operation().is_none() && !self.owes_hooks(view) {
            self.draft.baseline = Some(Baseline::Synced(view.fingerprint.clone()));
        }
    }
}
