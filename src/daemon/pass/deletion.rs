//! Deletes an app's objects when the Application is deleted with Argo CD's resources finalizer.
//! Only its hooks need git.

use std::collections::HashMap;
use std::time::Duration;

use super::farewell::is_hook_finalizer;
use super::view::Setting;
use super::{Pass, Stop, now, status};
use crate::cluster::{ApiError, Propagation};
use crate::config::clusters::NoCluster;
use crate::daemon::peers::Peers;
use crate::daemon::sets::later_sibling;
use crate::health::HealthCode;
use crate::model::condition::{Condition, summary};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::names::is_resources_finalizer;
use crate::model::services;
use crate::plan::desired::Desired;
use crate::plan::guard::{Cause, Findings};
use crate::plan::hooks::Phase;
use crate::plan::machines::removal;
use crate::plan::resource::{Observed, Resource};
use crate::plan::steps::{Fates, Left, OTHER_APPS, Plan, candidates, spare};
use crate::sync::execute::Executor;

fn is_our_finalizer(name: &str) -> bool {
    is_resources_finalizer(name) || is_hook_finalizer(name)
}

impl Pass<'_> {
    pub(super) async fn delete(&mut self) -> Result<(), Stop> {
        let stuck = |why: String| Stop::Blocked(Condition::Deletion, why);
        let finalizers = self.app.metadata.finalizers.clone();
        let finalizer = finalizers.iter().find(|name| is_resources_finalizer(name));
        let has_hooks = finalizers.iter().any(|name| is_hook_finalizer(name));
        if !has_hooks {
            self.forget_sources();
        } else if finalizer.is_none() && !self.is_observing() {
            return Err(self.drop_finalizers(is_hook_finalizer).await);
        }
        let Some(finalizer) = finalizer else { return Ok(()) };
        let give_up = format!("or remove the finalizer {finalizer} to leave the app's objects in place");
        if let Err(error @ NoCluster::Unknown(..)) = self.settings.clusters.find(&self.app.spec.destination) {
            if self.is_rehearsing() {
                self.intend_to_abandon(&error.to_string());
                return Ok(());
            }
            tracing::warn!(%error, "the Application goes, and its objects stay");
            return Err(self.drop_finalizers(is_our_finalizer).await);
        }
        let setting = self.setting().map_err(|stop| match stop {
            Stop::Blocked(_, why) => stuck(format!("{why}, {give_up}")),
            other => other,
        })?;
        if let Some(why) = setting.outage()?.or(setting.limits.account().err().map(|refusal| refusal.to_string())) {
            return Err(stuck(format!("{why}; correct that, {give_up}")));
        }
        if !setting.inherits {
            if has_hooks && !self.is_rehearsing() {
                tracing::warn!("the app's delete hooks are not run, because it was never deployed to its destination");
                return Err(self.drop_finalizers(is_hook_finalizer).await);
            }
            self.draft.status.resources.retain(|entry| !entry.hook);
        }
        self.end_operation_in_error("the Application is being deleted");

        // The same commit may hand the app to a set, or from one set to another.
        if self.awaits_polls() || self.awaits_sets() {
            self.come_back_in(Duration::from_millis(100));
            return Ok(());
        } else if let Some(set) = self.daemon.sets.suitor(self.name()) {
            if self.is_rehearsing() {
                self.intend_to_abandon(&format!("the set {set} is about to make an app of its name"));
                return Ok(());
            }
            tracing::info!(set, "the app's objects stay, because a set is about to make an app of its name");
            return Err(self.drop_finalizers(is_our_finalizer).await);
        }
        if self.awaits_other_deletions() {
            return Ok(());
        }
        let propagation =
            if finalizer.ends_with("/background") { Propagation::Background } else { Propagation::Foreground };
        self.cascade(&setting, propagation, has_hooks).await
    }

    /// Whether another app has to be gone first. If so, a condition names it.
    fn awaits_other_deletions(&mut self) -> bool {
        if let Some(app) =
            later_sibling(self.daemon, self.name(), &self.app.metadata, &self.dependencies_of(self.name()))
        {
            self.daemon.fleet.follow(self.name(), &app);
            self.come_back_in(Duration::from_secs(5));
            self.conditions
                .add(Condition::Waiting, format!("waiting for the deletion of app {app}, which is in a later step"));
            return true;
        }
        if let Some(app) = self.leaving_dependant() {
            self.conditions
                .add(Condition::Waiting, format!("waiting for the deletion of app {app}, which depends on this one"));
            return true;
        }
        false
    }

    /// Takes the deletion of the app's objects, and its hooks, as far as it can go now.
    async fn cascade(&mut self, setting: &Setting, propagation: Propagation, has_hooks: bool) -> Result<(), Stop> {
        let mut resources = self.survey_inventory(setting).await?;
        // The deletion could never end if it took away what it needs.
        let project = ResourceKey::new("argoproj.io", "AppProject", &self.daemon.namespace, setting.project());
        let namespace = |name| ResourceKey::new("", "Namespace", "", name);
        let needed =
            [self.live.key.clone(), project, namespace(&self.daemon.namespace), namespace(&self.live.key.namespace)];
        resources.retain(|resource| !(setting.destination.is_home() && needed.contains(&resource.key)));

        let Some(fates) = self.cascade_fates(setting, &resources).await? else { return Ok(()) };
        let stays = |it: &&Resource| {
            matches!(fates.spared.get(&it.key), Some(Left::Protected | Left::MovingTo(_) | Left::InUse(_)))
        };
        let left: Vec<_> = resources.iter().filter(|it| !stays(it)).map(|it| it.key.to_string()).collect();
        let hands_over = fates.spared.values().any(|fate| matches!(fate, Left::MovingTo(_)));
        if self.is_rehearsing() {
            self.intend_deletion(&resources, &fates, has_hooks && setting.inherits && !hands_over);
            return Ok(());
        }
        if has_hooks && hands_over {
            tracing::warn!("the app's delete hooks are not run, because another app takes over some of its objects");
            return Err(self.drop_finalizers(is_hook_finalizer).await);
        }
        // As in Argo CD, one confirmation covers the whole deletion, and none of it begins before that.
        let may_begin = fates.hold.is_none() && self.run_farewell(setting, Phase::PreDelete).await?;
        if may_begin && left.is_empty() {
            self.clear_recorded_hooks(setting, false).await?;
            if self.run_farewell(setting, Phase::PostDelete).await? {
                self.clear_recorded_hooks(setting, true).await?;
                for refusal in self.inventory(setting).keys().filter_map(|key| setting.limits.permit_object(key).err())
                {
                    tracing::warn!("an object is left behind: {refusal}");
                }
                return Err(self.drop_finalizers(is_our_finalizer).await);
            }
        } else if may_begin {
            self.delete_objects(setting, &resources, &fates, propagation, &left).await?;
        }
        status::set_health(&mut self.draft.status, HealthCode::Progressing, now());
        Ok(())
    }

    /// `None` while other apps have yet to say whether they want some of these objects.
    async fn cascade_fates(&mut self, setting: &Setting, resources: &[Resource]) -> Result<Option<Fates>, Stop> {
        let sort_out = || {
            let heir = |key: &ResourceKey| setting.destination.claims.heir(&setting.placement.app, key);
            spare(resources, Cause::Cascade, &setting.options, &setting.limits, |_| true, heir)
        };
        // An app is renamed by deleting it and making another, which has yet to say that it wants these objects.
        let doomed = candidates(resources, &sort_out());
        let peers = if doomed.is_empty() { Peers::default() } else { self.await_peers(&[], &doomed).await };
        if peers.behind {
            self.conditions.add(Condition::Waiting, format!("waiting for {OTHER_APPS}"));
            return Ok(None);
        }
        let estate = self.estate_for_deletions(setting, resources, &doomed, Cause::Cascade).await?;
        let mut stakes = services_inside(setting, &doomed).await?;
        stakes.extend(estate.iter().flatten().flat_map(|it| removal::stakes(resources, &doomed, it, |_| false)));
        let findings = Findings { maybe_moved: peers.maybe_moved, stakes, ..Findings::default() };
        let guard = self.guard(Cause::Cascade, resources, &setting.options, &findings, "");
        let mut fates = Fates::judged(resources, sort_out(), &guard);
        estate.iter().for_each(|it| fates.spare_for_cluster_api(resources, it.as_ref().map_err(String::as_str)));
        fates.sequence(resources);
        estate.iter().flatten().for_each(|estate| self.pace(resources, &mut fates, &[], estate));
        self.must_poll |= fates.waits_for_cluster_api();
        self.note_hold(&fates, resources);
        Ok(Some(fates))
    }

    /// `left` names the objects that have yet to go.
    async fn delete_objects(
        &mut self,
        setting: &Setting,
        resources: &[Resource],
        fates: &Fates,
        propagation: Propagation,
        left: &[String],
    ) -> Result<(), Stop> {
        let (site, desired) = (setting.site(), &Desired::default());
        let executor = Executor {
            site,
            desired,
            options: &Default::default(),
            propagation,
            dry_run: false,
            is_forced: false,
            is_late: false,
        };
        let report = executor.run(Plan::new(resources.iter(), fates), Default::default()).await?;
        report.deleted().for_each(|live| self.memory.verdicts.note_deleted(live));
        for failure in report.failures() {
            self.conditions.add(Condition::Deletion, failure);
            self.must_poll = true;
        }
        if report.deleted().next().is_none() {
            let what = report.waits_for().filter(|_| fates.waits_for_cluster_api());
            let what = what.unwrap_or_else(|| format!("the deletion of {}", summary(left)));
            self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
        }
        Ok(())
    }
}

/// The Namespaces that would take a backing service with them which is not to go itself.
/// A prune looks at all that they hold.
async fn services_inside(setting: &Setting, doomed: &[&Observed]) -> Result<HashMap<ResourceKey, String>, ApiError> {
    let (cluster, mut stakes) = (&setting.destination.cluster, HashMap::new());
    for key in doomed.iter().map(|it| &it.live.key).filter(|key| key.is_namespace()) {
        let stays = |it: &Live| !it.deleting && doomed.iter().all(|going| going.live.key != it.key);
        let stake = match cluster.list_any_version(&services::gvk(services::INSTANCE), &key.name).await {
            Ok(all) => all.into_iter().find(stays).map(|it| format!("it holds {}, a backing service", it.key)),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => Some(format!("its backing services cannot be listed: {error}")),
        };
        stakes.extend(stake.map(|stake| (key.clone(), stake)));
    }
    Ok(stakes)
}
