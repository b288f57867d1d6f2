//! Sets what git wants beside what the cluster has.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::sources::Read;
use super::{Memory, Pass, Stop, recorded_server};
use crate::config::Additions;
use crate::config::argocd::ArgoSettings;
use crate::daemon::claims::{AppClaims, Claim};
use crate::daemon::destination::{Destination, Reach};
use crate::drift::compare::Rules;
use crate::model::application::ResourceIgnoreDifferences;
use crate::model::condition::{Condition, summary};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::names::ADDITIONS;
use crate::model::options::Options;

use crate::plan::baseline::Fingerprint;
use crate::plan::desired::{Desired, Placement, Scope};
use crate::plan::limits::Limits;
use crate::plan::resource::{Resource, Standing};
use crate::plan::tracking::Tracking;
use crate::sync::health::Library;
use crate::sync::survey::{Inventory, Kinds, Subject, Survey, Unfinished, Verdicts};
use crate::sync::{MIGRATION, Site};

/// The rules that an app works under.
pub struct Setting {
    pub limits: Limits,
    pub placement: Placement,
    pub options: Options,
    pub destination: Arc<Destination>,
    /// The status is about this cluster. What the app had in another is left there.
    pub inherits: bool,
    pub argo: Arc<ArgoSettings>,
    library: Arc<Library>,
    ignore: Vec<ResourceIgnoreDifferences>,
    quiet_managers: Vec<String>,
    additions: Additions,
    stamp: u64,
}

impl Setting {
    pub fn project(&self) -> &str {
        &self.limits.project.metadata.name
    }

    /// Why nothing can be done in the app's cluster just now.
    pub(super) fn outage(&self) -> Result<Option<String>, Stop> {
        let name = &self.placement.cluster.name;
        match self.destination.reach() {
            Reach::Up(_) => Ok(None),
            Reach::NotAsked => Err(Stop::Wait(format!("cluster {name} to answer"))),
            Reach::Down(why) => Ok(Some(format!("cannot reach cluster {name}: {why}"))),
        }
    }

    pub fn site(&self) -> Site<'_> {
        let migrates = self.options.value(MIGRATION) != Some("false");
        let rules = Rules { migrates, argo: &self.argo, app: &self.ignore, quiet_managers: &self.quiet_managers };
        Site {
            cluster: &self.destination.cluster,
            limits: &self.limits,
            placement: &self.placement,
            rules,
            options: &self.options,
            library: &self.library,
        }
    }

    async fn survey(
        &self,
        subjects: &[Subject<'_>],
        is_synced: bool,
        verdicts: &mut Verdicts,
    ) -> Result<Vec<Resource>, Stop> {
        let is_wanted_by = |app: &str, key: &ResourceKey| self.destination.claims.is_wanted_by(app, key);
        let (site, store, additions, stamp) = (self.site(), &self.destination.store, self.additions, self.stamp);
        let survey = Survey { site, store, additions, stamp, is_synced, is_wanted_by: &is_wanted_by };
        survey.run(subjects, verdicts).await.map_err(|unfinished| match unfinished {
            Unfinished::Listing => Stop::Wait("the API server to list this app's kinds".to_owned()),
            Unfinished::Outage(error) => Stop::Api(error),
        })
    }
}

pub struct View {
    pub read: Read,
    pub desired: Desired,
    pub fingerprint: Fingerprint,
    pub resources: Vec<Resource>,
    kinds: Kinds,
}

impl View {
    pub fn resource(&self, key: &ResourceKey) -> Option<&Resource> {
        self.resources.binary_search_by(|it| it.key.cmp(key)).ok().map(|index| &self.resources[index])
    }

    /// The objects that git wants, as they would be applied.
    pub fn bodies(&self, setting: &Setting) -> Vec<(ResourceKey, serde_json::Value)> {
        let wanted = self.resources.iter().filter_map(Resource::wanted);
        wanted.map(|it| (it.key.clone(), it.body(&setting.placement))).collect()
    }

    /// Why no part of a sync should be tried.
    pub fn refusal(&self, setting: &Setting, options: &Options) -> Option<String> {
        let mut reasons = self.desired.refusals.clone();
        reasons.extend(setting.limits.account().err().map(|refusal| refusal.to_string()));
        let forbidden =
            self.desired.hooks.iter().filter_map(|hook| setting.limits.permit_object(&hook.wanted.key).err());
        reasons.extend(forbidden.map(|refusal| refusal.to_string()));
        for resource in &self.resources {
            match &resource.standing {
                Standing::Contested { owner, .. } if options.is_on("FailOnSharedResource") => {
                    reasons.push(format!("{} belongs to app {owner}, and FailOnSharedResource is set", resource.key));
                }
                Standing::Unknown { wanted: Some(_), .. } => {
                    reasons.extend(setting.limits.permit_object(&resource.key).err().map(|it| it.to_string()));
                }
                _ => {}
            }
        }
        (!reasons.is_empty()).then(|| summary(&reasons))
    }
}

impl Pass<'_> {
    pub(super) fn setting(&mut self) -> Result<Setting, Stop> {
        let invalid = |why: String| Stop::Blocked(Condition::InvalidSpec, why);
        let argo = self.settings.argo.clone().map_err(invalid)?;
        let (spec, drift) = (&self.app.spec, &self.settings.config.drift);
        let entry = self.settings.clusters.find(&spec.destination).map_err(|error| invalid(error.to_string()))?;
        let (cluster, own) = (entry.scope.clone(), &self.live.key.namespace);
        if let Some(why) = entry.access.as_ref().err().filter(|_| cluster.is_home()) {
            return Err(invalid(format!("cannot deploy to cluster {}: {why}", cluster.name)));
        }
        let limits = Limits::new(self.project(&argo).map_err(invalid)?, cluster.clone());
        let limits = limits.impersonating(argo.impersonation, &spec.destination.namespace, own);
        if *own != self.daemon.namespace {
            limits.permit_tenant(own).map_err(|refusal| invalid(refusal.to_string()))?;
        }
        if argo.impersonation.enabled == Some(false) && !limits.project.spec.destination_service_accounts.is_empty() {
            let notice = "the project's destinationServiceAccounts have no effect: argocd-cm turns impersonation off";
            self.conditions.add(Condition::Unsupported, notice);
        }
        if !self.live.deleting {
            limits.permit_namespace(&spec.destination.namespace).map_err(|refusal| invalid(refusal.to_string()))?;
        }
        limits.unused_fields().for_each(|notice| self.conditions.add(Condition::Unsupported, notice));
        let additions = match self.app.metadata.annotations.get(ADDITIONS).map(String::as_str) {
            None => drift.additions,
            Some("report") => Additions::Report,
            Some("outOfSync") => Additions::OutOfSync,
            Some(_) => {
                self.conditions
                    .add(Condition::Unsupported, format!("{ADDITIONS} has no effect: write report or outOfSync"));
                drift.additions
            }
        };
        let destination = self.daemon.destinations.get(&cluster.server).ok_or(Stop::Stale)?;
        self.daemon.destinations.assign(&self.id, Some(&destination));
        if self.memory.server != cluster.server {
            let Memory { server, verdicts, pacer, named, hooks, unanswered, contents, orphans, .. } = &mut *self.memory;
            server.clone_from(&cluster.server);
            (*verdicts, *pacer, *named, *hooks, *unanswered, *contents, *orphans) = Default::default();
            (self.memory.definitions, self.memory.workloads) = Default::default();
        }
        let recorded = recorded_server(&self.app, &self.settings.clusters);
        let mut stamp = DefaultHasher::new();
        let ignored = serde_json::to_string(&spec.ignore_differences).unwrap_or_default();
        let (edition, library) = self.daemon.library.read().clone();
        (self.settings.stamp, edition, ignored, additions == Additions::Report, &spec.destination.namespace)
            .hash(&mut stamp);
        Ok(Setting {
            inherits: recorded == Some(&cluster.server),
            destination,
            placement: Placement {
                cluster,
                app: self.name().to_owned(),
                namespace: spec.destination.namespace.clone(),
                tracking: Tracking::new(&argo),
            },
            options: Options::from_list(spec.sync_options()),
            ignore: spec.ignore_differences.clone(),
            quiet_managers: drift.ignore_managers.clone(),
            stamp: stamp.finish(),
            limits,
            argo,
            library,
            additions,
        })
    }

    pub(super) async fn desired(&mut self, setting: &Setting, read: &Read) -> Result<(Desired, Kinds), Stop> {
        let manifests = self.with_kept_names(setting, read).await?;
        let used = manifests.iter().map(|it| it.gvk.clone()).collect();
        let kinds = setting.site().look_up_kinds(used).await?;
        let scope_of = |gvk: &Gvk| match kinds.get(gvk)?.as_ref().ok()?.as_ref()?.namespaced {
            true => Some(Scope::Namespaced),
            false => Some(Scope::Cluster),
        };
        let mut desired = Desired::new(manifests.iter(), &setting.placement, &setting.argo, scope_of);
        let policy = self.app.spec.sync_policy.as_ref().filter(|_| setting.options.is_on("CreateNamespace"));
        desired.namespace_metadata = policy.and_then(|policy| policy.managed_namespace_metadata.clone());
        Ok((desired, kinds))
    }

    pub(super) async fn view(&mut self, setting: &Setting, read: Read) -> Result<View, Stop> {
        let (desired, kinds) = self.desired(setting, &read).await?;

        self.conditions.extend(&desired.conditions);
        self.ensure_room(setting, &desired)?;
        let digests: Vec<_> = read.rendered().map(|rendered| rendered.digest).collect();
        let fingerprint = Fingerprint::new(&self.live.uid, &digests, &setting.placement, &desired);
        let mut view = View { read, desired, fingerprint, resources: Vec::new(), kinds };
        self.survey(setting, &mut view).await?;
        Ok(view)
    }

    /// What cannot be recorded must not be applied. An app may always shrink.
    fn ensure_room(&self, setting: &Setting, desired: &Desired) -> Result<(), Stop> {
        let inventory = self.inventory(setting);
        let mut new = desired.objects.keys().filter(|key| !inventory.contains_key(key)).peekable();
        let objection = new.peek().is_some().then(|| super::size::objection(inventory.keys().chain(new))).flatten();
        objection.map_or(Ok(()), |why| Err(Stop::Blocked(Condition::Comparison, why)))
    }

    /// Costs no request for an object that has not changed since the last survey.
    pub(super) async fn survey(&mut self, setting: &Setting, view: &mut View) -> Result<(), Stop> {
        let inventory = self.inventory(setting);
        let subjects = setting.site().subjects(&view.desired, &inventory, &view.kinds).await?;
        self.claim(setting, &subjects);
        let is_synced = self.has_synced(view);
        view.resources = setting.survey(&subjects, is_synced, &mut self.memory.verdicts).await?;
        // Nothing tells us when a kind appears, can be read again, or takes dry runs again.
        let is_open = |it: &Resource| match it.standing {
            Standing::Unknown { .. } => setting.limits.permit_object(&it.key).is_ok(),
            Standing::Unserved(_) => true,
            _ => it.observed().is_some_and(|observed| observed.in_doubt),
        };
        self.must_poll |= view.resources.iter().any(is_open);
        if let Some(end) = view.resources.iter().filter_map(|it| it.observed()?.health_expires).min() {
            self.come_back_at(end);
        }
        Ok(())
    }

    /// The app's recorded objects, with no manifests to go by: each that is still its own comes out as extra.
    pub(super) async fn survey_inventory(&mut self, setting: &Setting) -> Result<Vec<Resource>, Stop> {
        let (nothing, inventory) = (Desired::default(), self.inventory(setting));
        let subjects = setting.site().subjects(&nothing, &inventory, &Kinds::new()).await?;
        if self.live.deleting {
            self.claim(setting, &subjects);
            return setting.survey(&subjects, false, &mut self.memory.verdicts).await;
        }
        // An app that cannot render has let go of nothing, so it still wants all that it did.
        let mut claims = if setting.inherits { AppClaims::recorded(&self.app.status) } else { AppClaims::default() };
        claims.kinds.extend(subjects.iter().filter_map(served_kind));
        self.memory.guarded.iter().for_each(|it| it.claim(&mut claims));
        setting.destination.claim(self.name(), claims);
        setting.survey(&subjects, false, &mut Verdicts::default()).await
    }

    pub(super) fn inventory(&self, setting: &Setting) -> Inventory {
        // Once this pass has written the status, that is about the present cluster.
        let is_here = recorded_server(&self.app, &self.settings.clusters) == Some(&setting.placement.cluster.server);
        self.app.status.inventory().filter(|_| is_here).map(|entry| (entry.key(), entry.version.clone())).collect()
    }

    fn claim(&self, setting: &Setting, subjects: &[Subject<'_>]) {
        // Wanting what the project forbids must not let an app stand in the way of another's prune.
        let counts =
            |subject: &&Subject<'_>| subject.wanted.is_none() || setting.limits.permit_object(subject.key).is_ok();
        // A look at another revision changes nothing about what the app wants.
        let mut claims =
            if self.is_on_target { AppClaims::default() } else { setting.destination.claims.of(self.name()) };
        for subject in subjects.iter().filter(counts) {
            let claim = if subject.wanted.is_some() && self.is_on_target { Claim::Wants } else { Claim::Had };
            claims.objects.entry(subject.key.clone()).or_insert(claim);
            claims.kinds.extend(served_kind(subject));
        }
        if self.memory.is_foreign && setting.inherits {
            // Its replica may be at a later commit than ours.
            let recorded = AppClaims::recorded(&self.app.status).objects.into_iter();
            claims.objects.extend(recorded.filter(|(_, claim)| *claim == Claim::Wants));
        }
        for (key, gvk) in &self.memory.hooks {
            claims.objects.entry(key.clone()).or_insert(Claim::Had);
            claims.kinds.insert(gvk.clone());
        }
        self.memory.guarded.iter().for_each(|it| it.claim(&mut claims));
        setting.destination.claim(self.name(), claims);
    }
}

fn served_kind(subject: &Subject<'_>) -> Option<Gvk> {
    Some(subject.kind.as_ref().ok()?.as_ref()?.gvk.clone())
}
