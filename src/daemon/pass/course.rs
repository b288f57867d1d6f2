//! Takes one try of a sync through its waves, as far as it can go now.
//! Nothing waits here: the awaited event wakes the app.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::definitions::{Unmigrated, due_definition};
use super::dependencies::UNSEEN;
use super::hooks::run_of;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::cluster::Propagation;
use crate::model::application::{OperationState, SyncOperation};
use crate::model::key::ResourceKey;
use crate::model::options::Options;
use crate::plan::hooks::{HookTask, Phase};
use crate::plan::resource::{Resource, Standing};
use crate::plan::steps::{Fates, Plan};
use crate::plan::waves::{Readiness, Wave, waves};
use crate::sync::execute::Executor;
use crate::sync::progress::Progress;
use crate::sync::report::{Outcome, Report, Step};

/// How long a status that names no generation is distrusted after our change. Its controller may have nothing to add.
pub const UNANSWERED: Duration = Duration::from_secs(30);

/// For each object whose spec we have changed, the status that it had then.
pub type Unanswered = HashMap<ResourceKey, (Value, Instant)>;

/// One try of one operation.
pub struct Try<'a> {
    pub setting: &'a Setting,
    pub view: &'a mut View,
    pub state: &'a mut OperationState,
    pub fates: &'a Fates,
    pub sync: SyncOperation,
    /// The operation's, and beneath them the app's.
    pub options: Options,
    pub progress: Progress,
    /// Something was applied before the present wave, and may bring a kind.
    is_late: bool,
}

pub enum Halt {
    /// For this.
    Waits(String),
    /// The progress says why.
    Failed,
}

impl<'a> Try<'a> {
    pub fn new(setting: &'a Setting, view: &'a mut View, state: &'a mut OperationState, fates: &'a Fates) -> Self {
        let (sync, progress) = (state.operation.sync.clone().unwrap_or_default(), Progress::of(state));
        let options = Options::from_list(&sync.sync_options).or(&setting.options);
        Self { setting, view, state, fates, sync, options, progress, is_late: false }
    }

    /// As under Argo CD, a sync of chosen objects has none.
    pub fn hooks(&self, is_meant: impl Fn(Phase) -> bool) -> Vec<HookTask> {
        let is_plain =
            self.sync.sync_strategy.as_ref().is_some_and(|it| it.apply.is_some()) || !self.sync.resources.is_empty();
        let (run, hooks) = (run_of(self.state), self.view.desired.hooks.iter().filter(|_| !is_plain));
        hooks.flat_map(|hook| hook.tasks(&run)).filter(|task| is_meant(task.phase)).collect()
    }

    pub fn waves(&self) -> Vec<Wave> {
        let selected = self.view.desired.objects.values().filter(|wanted| self.sync.selects(&wanted.key));
        waves(selected, &self.hooks(|phase| phase < Phase::SyncFail))
    }

    fn extras(&self) -> impl Iterator<Item = &Resource> {
        self.view.resources.iter().filter(|it| it.wanted().is_none() && self.sync.selects(&it.key))
    }

    fn halt(&self, waits_for: Option<String>) -> Option<Halt> {
        if self.progress.failures().is_empty() { waits_for.map(Halt::Waits) } else { Some(Halt::Failed) }
    }
}

impl<'p> Pass<'p> {
    fn executor<'t>(&self, it: &'t Try<'_>) -> Executor<'t>
    where
        'p: 't,
    {
        let propagation = match it.options.value("PrunePropagationPolicy") {
            Some("background") => Propagation::Background,
            Some("orphan") => Propagation::Orphan,
            _ => Propagation::Foreground,
        };
        let strategy = it.sync.sync_strategy.clone().unwrap_or_default();
        Executor {
            site: it.setting.site(),
            desired: &it.view.desired,
            options: &it.options,
            dry_run: it.sync.dry_run,
            is_forced: strategy.apply.is_some_and(|it| it.force) || strategy.hook.is_some_and(|it| it.force),
            is_late: it.is_late,
            propagation,
        }
    }

    /// For a heal and a dry run, which wait for no health and make no hook.
    pub(super) async fn run_at_once(&mut self, it: &mut Try<'_>) -> Result<Option<Halt>, Stop> {
        self.ensure_current()?;
        let plan = Plan::new(it.view.resources.iter().filter(|resource| it.sync.selects(&resource.key)), it.fates);
        let mut report = self.executor(it).prepare_namespace().await?;
        report = self.executor(it).run(plan, report).await?;
        if it.sync.dry_run {
            report.steps.extend(
                self.executor(it)
                    .rehearse(&waves([].into_iter(), &it.hooks(|phase| phase <= Phase::SyncFail)), &it.view.resources)
                    .await?
                    .steps,
            );
        }
        self.take_in(it, report).await
    }

    /// Makes the namespace, and has a sync of several waves checked. Returns whether it may go on.
    pub(super) async fn set_out(&mut self, it: &mut Try<'_>, waves: &[Wave]) -> Result<bool, Stop> {
        self.ensure_current()?;
        let mut report = self.executor(it).prepare_namespace().await?;
        let is_due = |key: &ResourceKey| it.view.resource(key).is_some_and(Resource::is_due);
        if waves.iter().filter(|wave| !wave.hooks.is_empty() || wave.objects.iter().any(is_due)).count() > 1 {
            report.steps.extend(self.executor(it).rehearse(waves, &it.view.resources).await?.steps);
        }
        Ok(self.take_in(it, report).await?.is_none())
    }

    /// `None` once all is done.
    pub(super) async fn run_waves(&mut self, it: &mut Try<'_>, waves: &[Wave]) -> Result<Option<Halt>, Stop> {
        let (main, after) = waves.split_at(waves.partition_point(|wave| wave.phase <= Phase::Sync));
        // What has been applied, and has to be ready before the next wave that has anything to do.
        let mut applied = Vec::new();
        for wave in main {
            if let Some(halt) = self.run_wave(it, wave, &mut applied).await? {
                return Ok(Some(halt));
            }
        }
        let is_last = |extra: &Resource| {
            it.fates.deletes(extra)
                && extra.observed().is_some_and(|extra| extra.options.or(&it.options).is_on("PruneLast"))
        };
        if it.extras().any(is_last)
            && let Some(halt) = self.await_ready(it, &applied).await
        {
            return Ok(Some(halt));
        }
        let plan = Plan::new(it.extras(), it.fates);
        if let Some(halt) = self.run_plan(it, plan).await? {
            return Ok(Some(halt));
        }
        let is_going = |extra: &&Resource| !after.is_empty() && it.progress.has_pruned(&extra.key);
        if let Some(extra) = it.extras().find(is_going) {
            return Ok(Some(Halt::Waits(format!("the deletion of {}", extra.key))));
        }
        for wave in after {
            if let Some(halt) = self.run_wave(it, wave, &mut applied).await? {
                return Ok(Some(halt));
            }
        }
        Ok(None)
    }

    async fn run_wave(
        &mut self,
        it: &mut Try<'_>,
        wave: &Wave,
        applied: &mut Vec<ResourceKey>,
    ) -> Result<Option<Halt>, Stop> {
        let has_begun = wave.objects.iter().any(|key| it.progress.has_touched(key))
            || wave.hooks.iter().any(|hook| it.progress.hook(hook).is_some());
        let open: HashSet<_> = wave.objects.iter().filter(|key| !it.progress.is_settled(key)).collect();
        let is_whole = it.sync.resources.is_empty();
        let is_due = |key: &&ResourceKey| {
            it.view.resource(key).is_some_and(|it| it.is_due() || (is_whole && it.is_remade_by_each_sync()))
        };
        if has_begun || !wave.hooks.is_empty() || open.iter().any(is_due) {
            if !has_begun && let Some(halt) = self.await_ready(it, applied).await {
                return Ok(Some(halt));
            }
            applied.clear();
        }
        if let Some(halt) = self.await_migrations(it, wave).await? {
            return Ok(Some(halt));
        }
        let early = it.fates.early.iter().filter(|_| open.iter().any(|key| it.fates.paced.contains_key(key)));
        let plan =
            Plan::with(open.iter().copied().chain(early).filter_map(|key| it.view.resource(key)), it.fates, is_whole);
        let halt = self.run_plan(it, plan).await?;
        // Hooks that are under way are seen to their end, even if the wave has failed.
        let waits_for = self.run_hooks(it, &wave.hooks, halt.is_none()).await?;
        let passes_over = |key: &&ResourceKey| it.options.is_on("ApplyOutOfSyncOnly") && !it.progress.has_touched(key);
        applied.extend(wave.objects.iter().filter(|key| !passes_over(key)).cloned());
        it.is_late = true;
        let has_failed =
            wave.hooks.iter().filter_map(|hook| it.progress.hook(hook)).any(|it| it.hook_phase != "Succeeded");
        Ok(waits_for.map(Halt::Waits).or(halt).or(has_failed.then_some(Halt::Failed)))
    }

    /// The whole wave waits, because it may take away the webhook that converts the objects.
    async fn await_migrations(&mut self, it: &mut Try<'_>, wave: &Wave) -> Result<Option<Halt>, Stop> {
        let open = wave.objects.iter().filter(|key| key.is_crd() && !it.progress.is_settled(key));
        let mut due = Vec::from_iter(open.filter_map(|key| due_definition(it.view.resource(key)?)));
        for hook in wave.hooks.iter().filter(|hook| hook.wanted.key.is_crd() && !it.progress.is_made(hook)) {
            let live = it.setting.destination.cluster.get(&hook.wanted.key, "v1").await?;
            due.extend(live.map(|live| (&hook.wanted, live.into())));
        }
        let (mut report, mut awaited) = (Report::default(), Vec::new());
        for (wanted, crd) in due {
            self.ensure_current()?;
            let outcome = match self.migrate(it.setting, wanted, crd) {
                None => continue,
                Some(Unmigrated::Running(what)) => {
                    awaited.push(what);
                    continue;
                }
                Some(Unmigrated::Failed(why)) => Outcome::Failed(why),
                Some(Unmigrated::Faltered(why)) => Outcome::Faltered(why),
            };
            report.steps.push(Step { key: wanted.key.clone(), version: "v1".into(), outcome });
        }

        Ok(self.take_in(it, report).await?.or(first_of(awaited).map(Halt::Waits)))
    }

    async fn await_ready(&mut self, it: &mut Try<'_>, keys: &[ResourceKey]) -> Option<Halt> {
        let (mut awaited, own) = (Vec::new(), self.live.key.clone());
        let awaits_children = self.settings.config.sync.wait_for_child_apps;
        for key in keys.iter().filter(|key| **key != own) {
            let Some(resource) = it.view.resource(key) else { continue };
            let mut readiness = resource.readiness(self.is_unanswered(resource), awaits_children);
            // The commit that we apply may change the child too, and its status would not show that yet.
            let (apps, may_be_child) =
                (&self.daemon.home.apps, key.is_application() && it.setting.destination.is_home());
            let is_child = awaits_children && may_be_child && apps.named(&apps.id(key)).is_some();
            if is_child && !matches!(readiness, Readiness::Awaited(_)) {
                match self.current_look(&apps.id(key)).await {
                    None => readiness = Readiness::Awaited("it has not read git yet".into()),
                    Some(seen) if seen.obstacle.as_deref() == Some(UNSEEN) => {
                        readiness = Readiness::Awaited(format!("it {UNSEEN}"))
                    }
                    Some(_) => {}
                }
            }
            it.progress.note_readiness(key, &readiness);
            if let Readiness::Awaited(how) = readiness {
                awaited.push(format!("{key} to be healthy ({how})"));
            }
        }
        it.halt(first_of(awaited))
    }

    pub(super) fn awaits_controller(&mut self, view: &View) -> bool {
        self.memory.unanswered.retain(|_, (_, since)| since.elapsed() < UNANSWERED);
        view.resources.iter().filter(|it| it.wanted().is_some()).any(|resource| {
            let judged = resource.observed().filter(|it| it.counts_for_health && it.health.is_some());
            judged.is_some_and(|it| it.status_is_behind.unwrap_or_else(|| self.is_unanswered(resource)))
        })
    }

    fn is_unanswered(&mut self, resource: &Resource) -> bool {
        let Some(((status, since), observed)) = self.memory.unanswered.get(&resource.key).zip(resource.observed())
        else {
            return false;
        };
        let left = UNANSWERED.checked_sub(since.elapsed()).filter(|_| observed.live.to_value()["status"] == *status);
        left.map(|left| self.come_back_in(left)).is_some()
    }

    async fn run_plan(&mut self, it: &mut Try<'_>, plan: Plan) -> Result<Option<Halt>, Stop> {
        self.ensure_current()?;
        let mut report = self.executor(it).run(plan, Report::default()).await?;
        self.memory.definitions.excuse_early_refusals(it.view, &mut report);
        for live in report.written() {
            let before = it.view.resource(&live.key).and_then(Resource::observed);
            let Some(before) = before.filter(|it| it.has_undated_health()) else { continue };
            let (before, mut after) = (before.live.to_value(), live.to_value());
            if before["metadata"]["generation"] != after["metadata"]["generation"] {
                self.memory.unanswered.insert(live.key.clone(), (after["status"].take(), Instant::now()));
            }
        }
        let halt = self.take_in(it, report).await?;
        self.must_poll |= matches!(halt, Some(Halt::Waits(_)));
        Ok(halt)
    }

    /// Records what was done, and looks at the objects again.
    async fn take_in(&mut self, it: &mut Try<'_>, mut report: Report) -> Result<Option<Halt>, Stop> {
        let may_pass = |key: &ResourceKey| {
            matches!(it.view.resource(key).map(|it| &it.standing), Some(Standing::Unknown { may_pass: true, .. }))
        };
        // A failure would bring a retry, which runs the hooks again.
        if it.progress.hooks().next().is_some() && report.postpone_falters(may_pass) {
            self.falter();
        }
        it.progress.take(&report, &it.fates.notes);
        report.written().for_each(|live| self.memory.verdicts.note_applied(live.clone()));
        report.deleted().for_each(|live| self.memory.verdicts.note_deleted(live));
        let written: Vec<_> = report.written().map(|live| live.key.clone()).collect();
        written
            .iter()
            .filter(|key| key.is_crd())
            .for_each(|key| it.setting.destination.cluster.note_redefinition(&key.name));
        if written.iter().chain(report.deleted().map(|live| &live.key)).any(ResourceKey::is_crd) {
            it.setting.destination.served.expect_change();
        }
        if !written.is_empty() || report.deleted().next().is_some() {
            self.survey(it.setting, it.view).await?;
            self.note_drift(it.view, &written);
            self.spend_checks(&written);
            self.drop_spent_hold(&it.view.resources);
        }
        let waits_for = report.waits_for().map(Halt::Waits);
        Ok(if report.failures().is_empty() { waits_for } else { Some(Halt::Failed) })
    }
}

/// Names one thing that is awaited, and counts the rest.
pub fn first_of(awaited: Vec<String>) -> Option<String> {
    let more = awaited.len().checked_sub(1)?;
    awaited.into_iter().next().map(|first| if more == 0 { first } else { format!("{first}, and {more} more") })
}
