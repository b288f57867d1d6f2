//! Gets an app's manifests: a fresh enough revision for each source, rendered or taken from the cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::renders::Unready;
use super::supplies::{Freshness, Needs};
use super::view::Setting;
use super::{Pass, Stop, status};
use crate::daemon::reading::{Reading, Stock};
use crate::git::RepoUrl;
use crate::model::application::{ApplicationSource, Operation, OperationState, SyncOperation, SyncOperationResult};
use crate::model::condition::{Condition, Conditions};
use crate::model::meta::ObjectMeta;
use crate::model::names::REFRESH;
use crate::render::{Need, RenderError, Rendered, Request};

const QUIET_RENDER: Duration = Duration::from_secs(30);
/// At a start, all apps queue for the tools. Saying so would cost each a status write.
const QUIET_QUEUE: Duration = Duration::from_secs(120);

/// When each thing was first seen that calls for a new look at git.
#[derive(Default)]
pub struct Asks {
    /// With whether it is hard.
    refresh: Option<(Instant, bool)>,
    operation: Option<(Box<Operation>, Instant)>,
}

impl Asks {
    pub fn refreshed(&self) -> Option<Instant> {
        self.refresh.map(|(since, _)| since)
    }

    pub fn refresh_done(&mut self) {
        self.refresh = None;
    }

    pub fn operation_done(&mut self) {
        self.operation = None;
    }
}

/// Every source of an app, each rendered without error.
pub struct Read {
    pub readings: Vec<Reading>,
    /// These are the spec's sources, and not others that an operation names.
    pub is_target: bool,
    /// Why the latest poll failed, so that these may not be the latest commits.
    pub outage: Option<String>,
}

impl Read {
    pub fn rendered(&self) -> impl Iterator<Item = &Rendered> + Clone {
        self.readings.iter().filter_map(|reading| reading.render.result.as_ref().ok())
    }

    pub fn revisions(&self) -> Vec<String> {
        self.readings.iter().map(|reading| reading.revision().to_owned()).collect()
    }

    pub fn sources(&self) -> Vec<ApplicationSource> {
        self.readings.iter().map(|reading| reading.request.source.clone()).collect()
    }
}

fn cannot_compare(why: impl ToString) -> Stop {
    Stop::Blocked(Condition::Comparison, why.to_string())
}

impl Pass<'_> {
    pub(super) async fn read_sources(
        &mut self,
        setting: &Setting,
        operation: Option<&OperationState>,
    ) -> Result<Read, Stop> {
        let pinned = operation.and_then(|state| self.pinned(state));
        let operation = operation.map(|state| &state.operation);
        let own = self.requests(setting, None).inspect_err(|_| self.forget_sources())?;
        let asked =
            pinned.as_ref().or(operation.filter(|it| !it.initiated_by.automated).and_then(|it| it.sync.as_ref()));
        let wanted = match asked.map_or_else(|| Ok(own.clone()), |_| self.requests(setting, asked)) {
            Err(Stop::Blocked(_, why)) => return Err(self.refuse_sources(&why).await),
            wanted => wanted?,
        };
        let fresh = self.freshness(operation);
        // Each round learns of more that the sources need, as a remote base may name another.
        loop {
            let sources = own.iter().chain(&wanted).map(|request| (request.own.clone(), None));
            let needs: Needs =
                self.memory.needs.clone().into_iter().chain(sources).chain([(Need::Plugins, None)]).collect();
            let mut stock = self.gather(setting, &needs, fresh);
            if let Some(lacking) = own.iter().chain(&wanted).find(|request| !stock.world.contains_key(&request.own)) {
                return Err(wait_for(&lacking.own));
            }
            let is_target = stands_for(&wanted, &own, &mut stock);
            let requests = if is_target { &own } else { &wanted };
            let (stock, unresolved) =
                (Arc::new(stock), |stock: &Stock, it: &Request| stock.world[&it.own].clone().err());
            let refusal = match requests.iter().find_map(|request| unresolved(&stock, request)) {
                None => self.refused_signature(setting, requests, &stock).await,
                unresolved => unresolved,
            };
            let read = match refusal {
                Some(why) => {
                    (self.memory.renders, self.memory.needs) = Default::default();
                    Err(cannot_compare(why))
                }
                None => match self.render_all(requests, stock.clone(), fresh).await {
                    Ok(readings) => self.conclude(readings, is_target, fresh),
                    Err(Unready::Running) => {
                        self.patience = if self.daemon.renderer.is_busy() { QUIET_QUEUE } else { QUIET_RENDER };
                        return Err(Stop::Wait("the render".to_owned()));
                    }
                    Err(Unready::Lacks(lacks)) => {
                        let asked = lacks.iter().flat_map(|(asker, all)| all.iter().map(move |need| (need, asker)));
                        let more = asked.clone().map(|(need, by)| (need.clone(), Some(by.clone())));
                        self.memory.needs = Vec::from_iter(self.memory.needs.drain(..).chain(more).collect::<Needs>());
                        let mut lacking = asked.map(|(need, _)| need).filter(|need| !stock.world.contains_key(need));
                        match lacking.clone().all(|need| needs.contains_key(need)).then(|| lacking.next()).flatten() {
                            Some(need) => return Err(wait_for(need)),
                            None => continue,
                        }
                    }
                },
            };
            return match read {
                Err(Stop::Blocked(_, why)) if !is_target && self.holds_out_for("its manifests") => {
                    Err(Stop::Wait(format!("the manifests of its sync ({why})")))
                }
                Err(Stop::Blocked(_, why)) if !is_target => Err(self.refuse_sources(&why).await),
                read => read,
            };
        }
    }

    /// Ends all fetching and rendering for the app.
    pub(super) fn forget_sources(&mut self) {
        (self.memory.renders, self.memory.needs, self.memory.supplies) = Default::default();
        self.daemon.forget_sources(self.name());
    }

    /// A person asked for the commits that their sync began with, and not for those that were pushed since.
    fn pinned(&self, state: &OperationState) -> Option<SyncOperation> {
        let follows = state.operation.retry.refresh || self.automation().is_some();
        let moves_on =
            state.operation.initiated_by.automated || self.gives_way(state) || (follows && state.retry_count > 0);
        let SyncOperationResult { revision, revisions, source, sources, .. } =
            state.sync_result.clone().filter(|_| !moves_on)?;
        Some(SyncOperation { revision, revisions, source: Some(source), sources, ..Default::default() })
    }

    /// Whether a person's sync only does what automation would, and so must not stand in the way of a newer commit.
    pub(super) fn gives_way(&self, state: &OperationState) -> bool {
        let is_plain =
            |it: &SyncOperation| it.source.is_none() && it.sources.is_empty() && it.resources.is_empty() && !it.dry_run;
        let names_nothing = |it: &&SyncOperation| it.revision.is_empty() && it.revisions.is_empty();
        self.automation().is_some() && state.operation.sync.as_ref().filter(names_nothing).is_some_and(is_plain)
    }

    /// An operation that names a bad source fails alone. The next pass goes by the spec again.
    async fn refuse_sources(&mut self, why: &str) -> Stop {
        self.end_operation_in_error(why);
        (self.draft.keeps_conditions, self.conditions) = (true, Conditions::default());
        self.publish().await.err().unwrap_or(Stop::Stale)
    }

    /// The spec's sources, or those of an operation that a person asked for.
    fn requests(&self, setting: &Setting, sync: Option<&SyncOperation>) -> Result<Vec<Arc<Request>>, Stop> {
        let spec = &self.app.spec;
        let sync = sync.cloned().unwrap_or_default();
        let (sources, revisions) = match spec.has_multiple_sources() {
            true => (sync.sources, sync.revisions),
            false => (sync.source.into_iter().collect(), vec![sync.revision]),
        };
        let sources = if sources.is_empty() { spec.all_sources() } else { &sources };
        let check = |request: Request| {
            let permitted = self.permit_source(setting, &request.source.repo_url);
            permitted.map_err(|refusal| Stop::Blocked(Condition::InvalidSpec, refusal.to_string()))?;
            if let Need::Repository { url, .. } = &request.own {
                RepoUrl::parse(url).map_err(cannot_compare)?;
            }
            Ok(Arc::new(request))
        };
        let app = ObjectMeta { name: self.id.clone(), ..self.app.metadata.clone() };
        Request::for_each(&app, spec, sources, &revisions, &self.settings.render).into_iter().map(check).collect()
    }

    fn freshness(&mut self, operation: Option<&Operation>) -> Freshness {
        let (asks, refresh) = (&mut self.memory.asks, self.app.metadata.annotations.get(REFRESH));
        let is_hard = refresh.is_some_and(|kind| kind == "hard");
        let known = asks.refresh.filter(|(_, was_hard)| *was_hard == is_hard);
        asks.refresh = refresh.map(|_| known.unwrap_or((Instant::now(), is_hard)));
        if asks.operation.as_ref().map(|(known, _)| &**known) != operation {
            asks.operation = operation.map(|operation| (Box::new(operation.clone()), Instant::now()));
        }
        let refreshed = asks.refresh.map(|(since, _)| since);
        let asked = refreshed.max(asks.operation.as_ref().map(|(_, since)| *since));
        let not_before = asked.into_iter().fold(self.daemon.fleet.spec_changed(self.name()), Instant::max);
        Freshness { not_before, is_urgent: asked.is_some(), anew: refreshed.filter(|_| is_hard) }
    }

    fn conclude(&mut self, readings: Vec<Reading>, is_target: bool, fresh: Freshness) -> Result<Read, Stop> {
        if fresh.anew.is_some() {
            self.memory.verdicts.doubt_all();
        }
        if self.memory.asks.refresh.is_some() {
            self.memory.contents.clear();
        }
        self.draft.settles_refresh = true;
        let used = readings.iter().flat_map(|it| it.render.basis.needs().map(move |need| (need, it)));
        let outage = used.clone().find_map(|(need, reading)| reading.stock.outages.get(need)).cloned();
        let further = used.filter(|(need, reading)| **need != reading.request.own);
        let further = further.filter(|(need, _)| **need != Need::Plugins);
        self.memory.needs = further.map(|(need, reading)| (need.clone(), Some(reading.request.clone()))).collect();
        if is_target {
            self.announce(&readings);
        }
        let outage = outage.or(self.check_plugins(&readings, is_target)?);
        let read = Read { readings, is_target, outage };
        if is_target {
            status::describe_sources(&mut self.draft.status, &self.app.spec, &read);
            self.draft.tools = status::describe_tools(&read).or(self.draft.tools.take());
        }
        if let Some(outage) = &read.outage {
            self.conditions.add(Condition::Comparison, format!("{outage}; going by what was last fetched"));
        }
        for (index, reading) in read.readings.iter().enumerate() {
            let failure = reading.render.result.as_ref().err();
            let Some(error) = failure.map(ToString::to_string).or_else(|| self.silent_plugin(reading)) else {
                continue;
            };
            if let Some(RenderError::Download(_)) = failure {
                self.memory.supplies.forget_downloads();
            }
            let source = if read.readings.len() > 1 { format!("spec.sources[{index}]: ") } else { String::new() };
            return Err(cannot_compare(format!("{source}{error}")));
        }
        for warning in read.rendered().flat_map(|rendered| &rendered.warnings) {
            self.conditions.add(Condition::Render, warning);
        }
        Ok(read)
    }
}

/// Whether the sources that an operation names are the spec's own, at the revisions that those have now.
fn stands_for(wanted: &[Arc<Request>], own: &[Arc<Request>], stock: &mut Stock) -> bool {
    let is_alike = |(ours, theirs): (&Arc<Request>, &Arc<Request>)| {
        ours.source == theirs.source && stock.revision(&ours.own) == stock.revision(&theirs.own)
    };
    let stands = wanted.len() == own.len() && own.iter().zip(wanted).all(is_alike);
    // A revision that is named by its id cannot be out of date.
    for (ours, theirs) in own.iter().zip(wanted).filter(|_| stands) {
        if !stock.outages.contains_key(&theirs.own) {
            stock.outages.remove(&ours.own);
        }
    }
    stands
}

fn wait_for(need: &Need) -> Stop {
    Stop::Wait(need.to_string())
}
