//! How an app stands in its set's rollout. The set asks for each sync, and the app's own automation is off.

use std::time::Duration;

use jiff::Timestamp;

use super::operation::ERROR;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::appset::rollout::Stand;
use crate::model::application::{Operation, SyncPolicyAutomated};
use crate::model::key::ResourceKey;
use crate::model::names::MANIFESTS;
use crate::plan::guard::Cause;
use crate::plan::resource::{Resource, Standing};
use crate::plan::steps::{Fates, candidates, spare};
use crate::plan::trigger::{Git, would_empty};

/// A sync that could not be tried is not asked for again sooner than this.
const AFTER_ERROR: Duration = Duration::from_secs(30);

/// `None` unless a rollout asked for it. Newer manifests have to pass the earlier steps first.
pub fn is_for(operation: &Operation, view: &View) -> Option<bool> {
    operation.info.iter().find(|info| info.name == MANIFESTS).map(|info| info.value == view.fingerprint.as_str())
}

impl Pass<'_> {
    /// A rolled app's policy, if it prunes.
    pub(super) fn rolled_prunes(&self) -> Option<&SyncPolicyAutomated> {
        let policy = self.app.spec.sync_policy.as_ref()?.automated.as_ref()?;
        (self.is_rolled && policy.prunes()).then_some(policy)
    }

    /// An app that is on its way out, and still has some of this one's objects.
    fn predecessor<'v>(&self, view: &'v View) -> Option<&'v str> {
        let is_leaving = |app: &str| {
            self.daemon.sets.is_dropped(app) || self.daemon.home.apps.named(app).is_some_and(|it| it.deleting)
        };
        view.resources.iter().find_map(|resource| match &resource.standing {
            Standing::Contested { owner, .. } => Some(owner.as_str()).filter(|owner| is_leaving(owner)),
            _ => None,
        })
    }

    /// Whether its last sync left an object to prune, or one to take over from another app.
    async fn has_leftovers(&mut self, setting: &Setting, view: &View) -> Result<bool, Stop> {
        let is_inherited = |it: &Resource| match &it.standing {
            Standing::Present(_, observed) if observed.owner.as_ref().is_some_and(|owner| owner != self.name()) => {
                it.needs_apply() || observed.needs_adoption
            }
            _ => false,
        };
        if view.resources.iter().any(is_inherited) {
            return Ok(true);
        } else if self.rolled_prunes().is_none() {
            return Ok(false);
        }
        let (resources, heir) =
            (&view.resources, |key: &ResourceKey| setting.destination.claims.heir(self.name(), key));
        let mut fates = Fates {
            spared: spare(resources, Cause::Prune, &setting.options, &setting.limits, |_| true, heir),
            ..Fates::default()
        };
        // A template that is still in use must not keep the next cluster waiting.
        let doomed = candidates(resources, &fates.spared);
        if let Some(Ok(estate)) = self.estate_for_deletions(setting, resources, &doomed, Cause::Prune).await? {
            fates.spare_for_cluster_api(resources, Ok(&estate));
            self.must_poll |= fates.waits_for_cluster_api();
        }
        Ok(resources.iter().any(|it| fates.deletes(it)))
    }

    pub(super) async fn stand(&mut self, setting: &Setting, view: &View) -> Result<Stand, Stop> {
        let is_at_rest = self.git_standing(view) == Git::Synced && self.running_operation().is_none();
        let has_leftovers = is_at_rest && Box::pin(self.has_leftovers(setting, view)).await?;
        Ok(self.stand_with(setting, view, has_leftovers))
    }

    fn stand_with(&mut self, setting: &Setting, view: &View, has_leftovers: bool) -> Stand {
        let (git, last) = (self.git_standing(view), self.draft.status.operation_state.clone().unwrap_or_default());
        let is_running = self.running_operation().is_some();
        if let Some(app) = self.predecessor(view).filter(|_| !is_running) {
            return Stand::Stopped(format!("waits for app {app} to hand its objects over"));
        } else if self.unconfirmed_changes().any(|held| held.expires.is_none()) && git != Git::Synced && !is_running {
            return Stand::Stopped(format!("holds a change; see `windlass status {}`", self.name()));
        } else if self.record.hold.is_some() && git == Git::Synced && !is_running {
            return Stand::Stopped(format!("holds deletions for `windlass confirm {}`", self.name()));
        }
        match (if has_leftovers { Git::Changed } else { git }, self.draft.status.health.status.as_str()) {
            _ if is_running && last.retry_count > 0 => Stand::Busy(format!("is being retried: {}", last.message)),
            _ if is_running => Stand::Asked,
            _ if view.read.outage.is_some() => Stand::Stopped("cannot read git".into()),
            (Git::Failed, _) => Stand::Failed(format!("has a sync that failed: {}", last.message)),
            (Git::Synced, "Degraded") => Stand::Failed("is Degraded".into()),
            (Git::Synced, "Healthy") if self.awaits_controller => Stand::Busy(super::dependencies::UNSEEN.into()),
            (Git::Synced, "Healthy") => Stand::Done,
            (Git::Synced, health) => Stand::Busy(format!("is {health}")),
            _ if self.state.spec.pause_at(Timestamp::now()).is_some() => Stand::Stopped("is paused".into()),
            _ if would_empty(self.rolled_prunes(), &view.resources) => Stand::Stopped("would be left empty".into()),
            _ => {
                let retry = last.finished_at.map(|it| it.0 + AFTER_ERROR).filter(|retry| *retry > Timestamp::now());
                if let Some(retry) = retry
                    .filter(|_| (last.phase == ERROR || has_leftovers) && is_for(&last.operation, view) == Some(true))
                {
                    self.come_back_at(retry);
                    return Stand::Stopped(format!("cannot be synced: {}", last.message));
                }
                self.awaited_window(setting, None)
                    .map_or(Stand::Due, |what| Stand::Stopped(format!("waits for {what}")))
            }
        }
    }
}
