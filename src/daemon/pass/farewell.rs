//! The hooks of an app's deletion. A finalizer for each phase says that it has yet to run.

use jiff::Timestamp;
use serde_json::json;

use super::course::first_of;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::cluster::Patch;
use crate::model::condition::Condition;
use crate::model::names::{DAEMON_MANAGER, POST_DELETE_FINALIZER, PRE_DELETE_FINALIZER, is_resources_finalizer};
use crate::plan::hooks::{Phase, Run};
use crate::plan::resource::Resource;
use crate::plan::waves::{Readiness, waves};
use crate::sync::hooks::Sighted;

const PHASES: [(Phase, &str); 2] =
    [(Phase::PreDelete, PRE_DELETE_FINALIZER), (Phase::PostDelete, POST_DELETE_FINALIZER)];

/// Argo CD has a second one for each phase, which ends in `/cleanup`.
pub fn is_hook_finalizer(name: &str) -> bool {
    PHASES.iter().any(|(_, finalizer)| name.starts_with(finalizer))
}

/// What an app with these finalizers is to have. Such hooks often uninstall, so they run only if its objects go too.
pub fn finalizers(now: &[String], phases: &[Phase]) -> Vec<String> {
    let cascades = now.iter().any(|name| is_resources_finalizer(name));
    let wanted: Vec<_> = PHASES.iter().filter(|(phase, _)| cascades && phases.contains(phase)).map(|it| it.1).collect();
    let kept = now.iter().filter(|name| !is_hook_finalizer(name) || wanted.iter().any(|it| name.starts_with(it)));
    kept.cloned()
        .chain(wanted.iter().filter(|it| !now.iter().any(|name| name == *it)).map(|it| it.to_string()))
        .collect()
}

impl Pass<'_> {
    /// An app that was never deployed to its cluster has nothing to uninstall there.
    pub(super) fn plan_farewell(&mut self, view: &View) {
        let had_them = || self.app.metadata.finalizers.iter().any(|name| is_hook_finalizer(name));
        let is_deployed = self.draft.farewell.as_ref().map_or_else(had_them, |phases| !phases.is_empty())
            || self.running_operation().and_then(|state| state.operation.sync.as_ref()).is_some_and(|it| !it.dry_run)
            || view.resources.iter().filter_map(Resource::observed).any(|it| it.owner.as_deref() == Some(self.name()));
        let phases = PHASES.map(|it| it.0).into_iter().filter(|phase| is_deployed && view.desired.has_hook(*phase));
        self.draft.farewell = Some(phases.collect());
    }

    /// Returns whether the phase is over.
    pub(super) async fn run_farewell(&mut self, setting: &Setting, phase: Phase) -> Result<bool, Stop> {
        let finalizer = if phase == Phase::PreDelete { PRE_DELETE_FINALIZER } else { POST_DELETE_FINALIZER };
        if !self.app.metadata.finalizers.iter().any(|name| name == finalizer) {
            return Ok(true);
        }
        let give_up = format!("remove the finalizer {finalizer} to go on without its hooks");
        let read = self.read_sources(setting, None).await.map_err(|stop| match stop {
            Stop::Blocked(_, why) => Stop::Blocked(Condition::Deletion, format!("{why}; correct that, or {give_up}")),
            other => other,
        })?;
        let (desired, _) = self.desired(setting, &read).await?;
        let began = self.app.metadata.deletion_timestamp.map_or(Timestamp::UNIX_EPOCH, |time| time.0).as_second();
        let run = Run { revision: "delete", began, retries: 0 };
        let tasks: Vec<_> =
            desired.hooks.iter().flat_map(|hook| hook.tasks(&run)).filter(|task| task.phase == phase).collect();
        tasks.iter().for_each(|task| self.record_hook(task));
        if self.draft.status.resources != self.app.status.resources {
            self.publish().await?;
        }
        for mut wave in waves([].into_iter(), &tasks) {
            wave.hooks.sort_by_key(|hook| crate::plan::steps::tier(&hook.wanted.key));
            let mut awaited = Vec::new();
            for hook in &wave.hooks {
                let (key, what) = (&hook.wanted.key, format!("{} hook {}", phase.as_str(), hook.wanted.key));
                match self.advance_hook(setting, hook, &mut false).await? {
                    Readiness::Ready => {}
                    Readiness::Awaited(how) => awaited.push(format!("{what} ({how})")),
                    Readiness::Failed(why) => {
                        setting.site().clear_hook(key, &hook.wanted.manifest.gvk.version, |_| false).await.ok();
                        self.conditions.add(
                            Condition::Deletion,
                            format!("{what}: {why}; delete it to have it run again, or {give_up}"),
                        );
                        self.must_poll = true;
                        return Ok(false);
                    }
                }
            }
            if let Some(what) = first_of(awaited) {
                self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
                return Ok(false);
            }
        }
        Err(self.drop_finalizers(|name| name.starts_with(finalizer)).await)
    }

    /// Every recorded hook goes with the app, but those that run last go only by their policies.
    pub(super) async fn clear_recorded_hooks(&mut self, setting: &Setting, are_last_over: bool) -> Result<(), Stop> {
        for entry in self.draft.status.resources.clone().into_iter().filter(|entry| entry.hook) {
            let is_last =
                |found: &Sighted| found.stamp.as_ref().is_some_and(|it| it.ends_with(Phase::PostDelete.as_str()));
            let site = setting.site();
            if setting.limits.permit_object(&entry.key()).is_err() {
                continue;
            }
            let Some(found) = site.sight(&entry.key(), &entry.version).await? else { continue };
            if is_last(&found) == are_last_over {
                site.clear_hook(&entry.key(), &entry.version, |it| {
                    !it.is_protected && (!are_last_over || it.policy.on_success)
                })
                .await?;
            }
        }
        Ok(())
    }

    /// The pass ends with it, because the Application may be gone.
    pub(super) async fn drop_finalizers(&self, goes: impl Fn(&str) -> bool) -> Stop {
        let others: Vec<_> = self.app.metadata.finalizers.iter().filter(|name| !goes(name)).collect();
        let change = json!({"op": "replace", "path": "/metadata/finalizers", "value": others});
        match self.daemon.cluster.own_writer(DAEMON_MANAGER).patch(&self.live, Patch::IfUnchanged(vec![change])).await {
            Err(error) if !error.is_conflict() && !error.is_not_found() => error.into(),
            _ => Stop::Stale,
        }
    }
}
