//! An app's CRDs: the check before an update, and the migration that has to precede one that drops a version.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::fates::Selector;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::model::condition::{Condition, summary};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::plan::crds::{Fate, Update};
use crate::plan::desired::Wanted;
use crate::plan::holds::{Grounds, Objection};
use crate::plan::resource::{Resource, Standing};
use crate::plan::steps::Fates;
use crate::sync::migration::{MigrationError, Migrator, PROPAGATION};
use crate::sync::report::{Outcome, Report};
use crate::task::Task;

/// A held CRD's objects are listed for at most this share of the time.
const REST_FACTOR: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Definitions {
    /// An old answer may keep a hold in place, but never lets an update through.
    objections: HashMap<ResourceKey, Remembered>,
    migrations: HashMap<ResourceKey, Running>,
    last_write: Option<Instant>,
}

struct Remembered {
    /// The fingerprint of the manifests, and the CRD's resource version.
    about: (String, String),
    made: Instant,
    lasts: Duration,
    grounds: Grounds,
}

struct Running {
    /// The CRD's UID and manifest.
    about: (String, String),
    /// `None` once it has succeeded.
    task: Option<Task<Result<(), MigrationError>>>,
    /// This pass has asked for it.
    is_wanted: bool,
}

/// Why a CRD cannot be applied yet.
pub enum Unmigrated {
    /// With what is awaited.
    Running(String),
    Failed(String),
    /// It failed, and might not a second time.
    Faltered(String),
}

impl Definitions {
    /// Calls off each migration that no sync has asked for since the last sweep.
    pub fn sweep(&mut self) {
        self.migrations.retain(|_, running| std::mem::take(&mut running.is_wanted));
    }

    /// Nothing shows when an update of a CRD is in force, so for a moment a refusal of its objects counts as a wait.
    pub fn excuse_early_refusals(&mut self, view: &View, report: &mut Report) {
        if report.written().any(|live| live.key.is_crd()) {
            self.last_write = Some(Instant::now());
        }
        let is_early = self.last_write.is_some_and(|at| at.elapsed() < PROPAGATION);
        for step in &mut report.steps {
            match step.outcome {
                Outcome::Failed(_) | Outcome::Faltered(_) if is_early && view.desired.defines(&step.key) => {
                    step.outcome = Outcome::AwaitsKind
                }
                Outcome::AwaitsKind if let Some(why) = refused_definition(view, &step.key) => {
                    step.outcome = Outcome::Failed(why)
                }
                _ => {}
            }
        }
    }
}

/// Why the kind of this object will never be served.
fn refused_definition(view: &View, key: &ResourceKey) -> Option<String> {
    view.resources.iter().filter(|it| it.key.is_crd()).filter_map(Resource::observed).find_map(|it| {
        let health = it.health.as_ref().filter(|health| health.status == crate::health::HealthCode::Degraded)?;
        let spec = it.live.to_value()["spec"].take();
        (spec["group"] == *key.group && spec["names"]["kind"] == *key.kind)
            .then(|| format!("{} is {health}", it.live.key))
    })
}

impl Pass<'_> {
    pub(super) async fn check_definitions(
        &mut self,
        setting: &Setting,
        view: &View,
        fates: &mut Fates,
        is_selected: Selector<'_>,
    ) -> Result<Vec<Objection>, Stop> {
        let (mut earlier, mut objections) = (std::mem::take(&mut self.memory.definitions.objections), Vec::new());
        for (wanted, live) in self.definitions_due(setting, view, is_selected).await? {
            let update = Update { live: &live.to_value(), wanted: &wanted.body(&setting.placement) };
            let warnings = update.warnings();
            if !warnings.is_empty() {
                fates.notes.insert(live.key.clone(), summary(&warnings));
            }
            let (about, made) = ((view.fingerprint.as_str().to_owned(), live.resource_version.clone()), Instant::now());
            let is_asked_afresh = |since| self.app.operation.is_some() || self.memory.asks.refreshed() >= Some(since);
            let remembered = match earlier.remove(&live.key) {
                Some(it) if it.about == about && it.made.elapsed() < it.lasts && !is_asked_afresh(it.made) => it,
                _ => {
                    let Some(grounds) = objection(setting, view, fates, is_selected, update).await? else { continue };
                    Remembered { about, made, lasts: (made.elapsed() * REST_FACTOR).min(LONGEST_REST), grounds }
                }
            };
            objections.push(Objection::new(wanted, &live.uid, &remembered.grounds));
            // A person's sync may leave out the objects whose change makes it harmless.
            if self.app.operation.is_none() {
                self.memory.definitions.objections.insert(live.key.clone(), remembered);
            }
        }
        Ok(objections)
    }

    /// The CRDs that a sync would update. Charts often have theirs as hooks, which nothing watches.
    async fn definitions_due<'v>(
        &self,
        setting: &Setting,
        view: &'v View,
        is_selected: Selector<'_>,
    ) -> Result<Vec<(&'v Wanted, Arc<Live>)>, Stop> {
        let mut all =
            Vec::from_iter(view.resources.iter().filter(|it| is_selected(&it.key)).filter_map(due_definition));
        let hooks =
            view.desired.hooks.iter().map(|hook| &hook.wanted).filter(|it| it.key.is_crd() && is_selected(&it.key));
        for hook in hooks.filter(|it| setting.limits.permit_object(&it.key).is_ok()) {
            if self.app.operation.is_some() || !self.has_synced(view) {
                all.extend(setting.destination.cluster.get(&hook.key, "v1").await?.map(|live| (hook, Arc::new(live))));
            }
        }
        Ok(all)
    }

    /// Takes each CRD out of a heal until its migration is over.
    pub(super) fn migrate_for_heal(
        &mut self,
        setting: &Setting,
        view: &View,
        keys: &mut Vec<ResourceKey>,
        fates: &mut Fates,
    ) {
        for (wanted, crd) in view.resources.iter().filter_map(due_definition).filter(|(it, _)| keys.contains(&it.key)) {
            match self.migrate(setting, wanted, crd) {
                None => continue,
                Some(Unmigrated::Running(what)) => {
                    self.conditions.add(Condition::Waiting, format!("waiting for {what}"))
                }
                Some(Unmigrated::Failed(why) | Unmigrated::Faltered(why)) => {
                    self.memory.pacer.attempt([&wanted.key], Instant::now());
                    self.conditions.add(Condition::Sync, why);
                    self.must_poll = true;
                }
            }
            fates.paced.insert(wanted.key.clone(), "its migration".to_owned());
        }
        keys.retain(|key| !fates.paced.contains_key(key));
    }

    /// Starts or looks in on the migration that this update needs. `None` once it may be applied.
    pub(super) fn migrate(&mut self, setting: &Setting, wanted: &Wanted, crd: Arc<Live>) -> Option<Unmigrated> {
        let update = Update { live: &crd.to_value(), wanted: &wanted.body(&setting.placement) };
        let (plan, about) = (update.migration()?, (crd.uid.clone(), wanted.manifest.json().to_owned()));
        let what = format!("the migration of {} to {}", crd.key, plan.target.version);

        let known = self.memory.definitions.migrations.remove(&crd.key).filter(|it| it.about == about);
        let mut running = known.unwrap_or_else(|| {
            let (destination, limits, trial) =
                (setting.destination.clone(), setting.limits.clone(), update.for_dry_run());
            let task = self.spawn(async move {
                let (cluster, writer) = (&destination.cluster, destination.cluster.writer_for_app(&limits));
                // Nothing is moved for a manifest that could not take the CRD's place afterwards.
                writer.dry_run().apply(&crd.key, &trial).await?;
                Migrator { cluster, writer, plan: &plan }.run(crd).await
            });
            Running { about, task: Some(task), is_wanted: true }
        });
        match running.task.as_mut().and_then(Task::take) {
            None => {}
            Some(Ok(())) => running.task = None,
            Some(Err(MigrationError::Api(error))) if error.is_outage() => {
                self.must_poll = true;
                return Some(Unmigrated::Running(what));
            }
            Some(Err(MigrationError::Api(error))) if error.may_pass() => {
                return Some(Unmigrated::Faltered(format!("{what} failed: {error}")));
            }
            Some(Err(error)) => return Some(Unmigrated::Failed(format!("{what} failed: {error}"))),
        }
        let unmigrated = running.task.is_some().then_some(Unmigrated::Running(what));
        self.memory.definitions.migrations.insert(wanted.key.clone(), Running { is_wanted: true, ..running });
        unmigrated
    }
}

/// A CRD that a sync would update.
pub fn due_definition(resource: &Resource) -> Option<(&Wanted, Arc<Live>)> {
    let (wanted, observed) = resource.wanted().zip(resource.observed())?;
    (resource.key.is_crd() && resource.is_due()).then(|| (wanted, observed.live.clone()))
}

async fn objection(
    setting: &Setting,
    view: &View,
    fates: &Fates,
    is_selected: Selector<'_>,
    update: Update<'_>,
) -> Result<Option<Grounds>, Stop> {
    let name = |key: &ResourceKey| match setting.limits.permit_object(key) {
        Ok(()) => key.to_string(),
        Err(_) => "objects outside the project".to_owned(),
    };
    let fate =
        |key: &ResourceKey| match view.resource(key).filter(|it| is_selected(&it.key)).map(|it| (it, &it.standing)) {
            Some((_, Standing::Present(wanted, _) | Standing::Unserved(wanted))) => {
                Fate::Applied(wanted.manifest.to_value())
            }
            Some((it, _)) if fates.deletes(it) => Fate::Pruned,
            _ => Fate::Untouched,
        };
    Ok(crate::sync::crds::objection(&setting.destination.cluster, update, name, fate).await?)
}
