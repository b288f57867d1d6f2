//! One look at one set: expand it, write its apps, see off those that it has dropped, roll, and say how it stands.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::answers::Asking;
use super::members::Member;
use super::status::{Findings, Pace};
use crate::appset::{self, ExpandError, Generated, Inputs};
use crate::cluster::{ApiError, Patch};
use crate::daemon::Daemon;
use crate::daemon::fleet::spec_stamp;
use crate::daemon::queue::Priority;
use crate::daemon::settings::Settings;
use crate::model::application::{Application, ApplicationDestination};
use crate::model::condition::summary;
use crate::model::glob;
use crate::model::live::Live;
use crate::model::names::{SET_MANAGER, SET_REFRESH};
use crate::model::packed::Packed;
use crate::model::set::ApplicationSet;
use crate::model::stamp;
use crate::model::tenancy::{self, Namespaces};
use crate::plan::backoff::grow;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What is kept of a set between rounds. Losing it costs time, and nothing else.
#[derive(Default)]
pub struct Memory {
    /// Another replica leads, so a round only expands the set.
    pub(super) is_foreign: bool,
    /// With when that spec was first seen.
    spec: Option<(u64, Instant)>,
    pub(super) refreshed: Option<Instant>,
    settings: Option<Instant>,
    rolls: Option<bool>,
    asking: Asking,
    expanded: Option<Result<Arc<Expanded>, ExpandError>>,
    warnings: BTreeSet<String>,
    pub(super) members: BTreeMap<String, Member>,
    /// When each dropped app was first found to be so.
    pub(super) dropped: BTreeMap<String, Instant>,
    pub(super) pace: Pace,
    pub(super) told: Vec<String>,
    pub(super) polled: Option<Instant>,
    failures: u32,
}

/// All that a set gives.
pub struct Expanded {
    pub apps: Vec<Wanted>,
    pub ids: Arc<HashSet<String>>,
}

pub struct Wanted {
    pub id: String,
    /// Thousands of these stay in memory.
    json: Packed,
    /// Stands for the app and for all else that decides how it is written.
    pub stamp: u64,
    pub step: Option<usize>,
    pub destination: ApplicationDestination,
    /// Why it must not be written.
    pub fault: Option<String>,
}

impl Wanted {
    pub fn app(&self) -> Application {
        serde_json::from_str(&self.json.text()).expect("an Application reads back as it was written")
    }
}

pub struct Round<'a> {
    pub daemon: &'a Arc<Daemon>,
    pub id: &'a str,
    pub settings: Arc<Settings>,
    pub memory: &'a mut Memory,
    pub live: Arc<Live>,
    pub set: Arc<ApplicationSet>,
    pub findings: Findings,
    /// Something failed that no watch reports on.
    pub must_retry: bool,
    began: Instant,
    again: Option<Duration>,
}

/// Returns when the set is next due by itself.
pub async fn run(daemon: &Arc<Daemon>, id: &str, memory: &mut Memory) -> Option<Duration> {
    let (began, live) = (Instant::now(), daemon.home.sets.as_ref()?.named(id)?);
    let (set, unreadable) = match live.decode_explained() {
        Ok(set) => (set, None),
        Err(why) => (super::status::without_spec(&live), Some(format!("cannot read this ApplicationSet: {why}"))),
    };
    let (settings, findings, set) = (daemon.settings(), Findings::default(), Arc::new(set));
    let mut round = Round { daemon, id, settings, memory, live, set, findings, must_retry: false, began, again: None };
    if let Err(error) = round.go(unreadable).await {
        if !error.is_outage() && !error.is_conflict() && !error.is_not_found() {
            tracing::warn!(%error, "a round was cut short; trying again");
        }
        round.must_retry = true;
    }
    if round.must_retry {
        round.come_back_in(grow(Duration::from_millis(100), 2, round.memory.failures, LONGEST_PAUSE));
    }
    round.memory.failures = if round.must_retry { round.memory.failures.saturating_add(1) } else { 0 };
    round.again
}

impl Round<'_> {
    async fn go(&mut self, unreadable: Option<String>) -> Result<(), ApiError> {
        self.take_roll();
        let rolls = !self.set.spec.strategy.steps().is_empty();
        // That decides whether their own automation counts, even where their specs do not change.
        if self.memory.rolls.replace(rolls) == Some(!rolls) {
            self.memory.members.keys().for_each(|app| self.daemon.queue.wake(app, Priority::Work));
        }
        if self.live.deleting && unreadable.is_none() {
            self.daemon.sets.want(self.id, Arc::default());
            self.daemon.sets.caught_up(self.id, self.began);
            if self.is_observing() {
                self.observe_deletion();
                return Ok(());
            }
            return if self.memory.is_foreign { Ok(()) } else { self.wind_up().await };
        }
        let outcome = match unreadable.or_else(|| self.objection()) {
            Some(why) => {
                self.memory.asking = Asking::default();
                self.memory.spec = None;
                self.daemon.git.track(&format!("{}{}", super::PREFIX, self.id), &[]);
                Err(("ApplicationGenerationFromParamsError", why))
            }
            None => match self.expand().await {
                None => return Ok(()),
                Some(Err(error)) if error.is_in_template => Err(("RenderTemplateParamsError", error.to_string())),
                Some(expanded) => expanded.map_err(|error| ("ApplicationGenerationFromParamsError", error.to_string())),
            },
        };
        if self.memory.is_foreign {
            self.look_on(outcome.ok().as_deref(), self.began);
            return Ok(());
        }
        self.findings.warnings.extend(self.memory.warnings.iter().cloned());
        match outcome {
            Err(failure) => {
                self.daemon.sets.caught_up(self.id, self.began);
                if self.is_observing() {
                    self.observe_failure(&failure.1);
                }
                self.findings.failure = Some(failure);
            }
            Ok(expanded) if self.is_observing() => {
                self.daemon.sets.want(self.id, expanded.ids.clone());
                self.daemon.sets.caught_up(self.id, self.began);
                self.observe(&expanded).await?;
            }
            Ok(expanded) => {
                self.keep_finalizer().await?;
                self.daemon.sets.want(self.id, expanded.ids.clone());
                // Before new apps dilute the share that is to go.
                let (unread, verdict) = (self.has_unread(&expanded), self.judge_departures(&expanded).await?);
                self.write_members(&expanded).await?;
                self.daemon.sets.caught_up(self.id, self.began);
                self.roll(&expanded).await?;
                self.see_off(&expanded, verdict, unread).await?;
            }
        }
        self.publish().await?;
        if self.memory.refreshed.is_some() && !self.is_observing() {
            self.patch_set(Patch::Merge(json!({"metadata": {"annotations": {SET_REFRESH: null}}}))).await?;
            self.memory.refreshed = None;
        }
        Ok(())
    }

    /// Why the set is not acted on.
    fn objection(&mut self) -> Option<String> {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            appset::problems(&self.set.spec).into_iter().partition(|it| it.is_error());
        self.findings.warnings.extend(warnings.iter().map(ToString::to_string));
        let namespace = &self.live.key.namespace;
        if self.is_tenants() && !Namespaces::new(&self.settings.sets.namespaces).is_ok_and(|list| list.has(namespace)) {
            Some(format!("sets in the namespace {namespace} are not acted on; add it to applicationSets.namespaces"))
        } else if self.is_tenants() && self.set.spec.fixed_project().is_none() {
            Some("spec.template.spec.project: a set outside the daemon's namespace has to name its project".into())
        } else {
            (!errors.is_empty()).then(|| summary(&errors.iter().map(ToString::to_string).collect::<Vec<_>>()))
        }
    }

    /// `None` while an answer is awaited, which wakes the set.
    async fn expand(&mut self) -> Option<Result<Arc<Expanded>, ExpandError>> {
        let (spec, mut asking) = (spec_stamp(&self.live), std::mem::take(&mut self.memory.asking));
        let memory = &mut *self.memory;
        if memory.spec.is_none_or(|(known, _)| known != spec) || memory.settings != Some(self.settings.made) {
            asking.doubt_commits();
            (asking.has_news, memory.settings) = (true, Some(self.settings.made));
        }
        // A parent app may have written this spec for a commit that we have yet to see.
        let (_, changed) = *memory.spec.insert(memory.spec.filter(|it| it.0 == spec).unwrap_or((spec, self.began)));
        let is_asked = self.set.metadata.annotations.contains_key(SET_REFRESH);
        memory.refreshed = is_asked.then(|| memory.refreshed.unwrap_or(self.began));
        let not_before = memory.refreshed.map_or(changed, |refreshed| refreshed.max(changed));
        let is_whole = loop {
            let is_whole = self.collect(&mut asking, not_before).await;
            if !std::mem::take(&mut asking.has_news) {
                break is_whole;
            }
            let (set, settings, answers) = (self.set.clone(), self.settings.clone(), asking.answers.clone());
            let work = move || {
                appset::expand(
                    &set,
                    &Inputs { clusters: &settings.listed, answers: &answers, settings: &settings.sets },
                )
            };
            let expansion = self.daemon.on_trees(work).await;
            asking.ask(expansion.asks);
            if matches!(expansion.result, Some(Err(_))) {
                // It may have run out of time, and deserves another try.
                asking.forget_notes();
            }
            self.memory.warnings = expansion.warnings;
            self.memory.expanded = expansion.result.map(|result| result.map(|all| Arc::new(self.vet(all))));
        };
        self.memory.asking = asking;
        self.memory.expanded.clone().filter(|_| is_whole)
    }

    fn vet(&self, all: Vec<Generated>) -> Expanded {
        let faults = appset::faults(&all);
        let vet = |(Generated { app, has_templated_project }, fault): (Generated, Option<String>)| {
            let app = appset::revise::as_written(&self.set.spec, app);
            let (project, allowed) = (&app.spec.project, &self.settings.sets.allowed_projects);
            let is_barred = (has_templated_project && !allowed.iter().any(|pattern| glob::matches(pattern, project)))
                || (self.is_tenants() && self.set.spec.fixed_project() != Some(project));
            let fault = fault.or_else(|| match self.daemon.home.projects.named(project) {
                None => Some(format!("project {project} does not exist")),
                Some(_) if is_barred => {
                    Some(format!("applicationSets.allowedProjects does not let it choose the project {project}"))
                }
                Some(_) => self.settings.clusters.find(&app.spec.destination).err().map(|error| error.to_string()),
            });
            let json = serde_json::to_string(&app).unwrap_or_default();
            Wanted {
                id: tenancy::id(&self.daemon.namespace, &self.live.key.namespace, &app.metadata.name),
                stamp: stamp::of((&json, &fault, self.memory.spec, self.settings.made)),
                step: self.set.spec.strategy.step_of(&app.metadata.labels),
                destination: app.spec.destination,
                json: Packed::new(&json),
                fault,
            }
        };
        let mut apps: Vec<_> = all.into_iter().zip(faults).map(vet).collect();
        apps.shrink_to_fit();
        Expanded { ids: Arc::new(apps.iter().map(|it| it.id.clone()).collect()), apps }
    }

    pub fn is_tenants(&self) -> bool {
        self.live.key.namespace != self.daemon.namespace
    }

    pub fn is_observing(&self) -> bool {
        self.daemon.cluster.gate.is_observing()
    }

    /// Whether the spec, the settings and the commits are still those that this round went by.
    pub fn is_current(&self) -> bool {
        let latest = self.daemon.home.sets.as_ref().and_then(|sets| sets.named(self.id));
        latest.is_some_and(|it| !it.deleting && spec_stamp(&it) == spec_stamp(&self.live))
            && self.daemon.settings().made == self.settings.made
            && self.memory.asking.is_current(&self.daemon.git)
    }

    pub fn come_back_in(&mut self, pause: Duration) {
        self.again = Some(self.again.map_or(pause, |sooner| sooner.min(pause)));
    }

    /// Has the set woken when this app, or how it stands, changes.
    pub fn follow(&self, app: &str) {
        self.daemon.fleet.follow(&format!("{}{}", super::PREFIX, self.id), app);
    }

    pub async fn patch_set(&self, patch: Patch) -> Result<(), ApiError> {
        self.daemon.cluster.own_writer(SET_MANAGER).patch(&self.live, patch).await.map(drop)
    }
}
