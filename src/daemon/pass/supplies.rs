//! Gathers what an app's sources are rendered from: commits, downloads and the cluster's capabilities.
//!
//! Nothing here waits. What is not at hand is asked for, and wakes the app when it comes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Pass;
use super::view::Setting;
use crate::daemon::queue::Priority;
use crate::daemon::reading::Stock;
use crate::download::{DownloadError, Fetched, Want};
use crate::git::{Lookup, Target, Urgency};
use crate::plan::backoff::grow;
use crate::render::{Need, Request, Supply, World};
use crate::task::Task;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Each with the source whose content names it, unless it is a source itself.
pub type Needs = BTreeMap<Need, Option<Arc<Request>>>;

/// How new an answer has to be.
#[derive(Clone, Copy)]
pub struct Freshness {
    pub not_before: Instant,
    /// A person asked.
    pub is_urgent: bool,
    /// The time of a hard refresh.
    pub anew: Option<Instant>,
}

#[derive(Default)]
pub struct Supplies {
    tracked: Vec<Target>,
    /// When git was last asked to poll them.
    poll: Option<Instant>,
    downloads: HashMap<Want, Download>,
}

/// Each `Instant` is when the question was put.
#[derive(Default)]
struct Download {
    answer: Option<(Instant, Result<Fetched, DownloadError>)>,
    task: Option<(Instant, Task<Result<Fetched, DownloadError>>)>,
    failures: u32,
    /// When the answer came.
    answered: Option<Instant>,
}

impl Supplies {
    pub fn forget_downloads(&mut self) {
        self.downloads.clear();
    }
}

impl Pass<'_> {
    /// What is lacking is left out.
    pub(super) fn gather(&mut self, setting: &Setting, needs: &Needs, fresh: Freshness) -> Stock {
        let (mut stock, mut world, mut targets) = (Stock::default(), World::new(), Vec::new());
        for (need, asker) in needs {
            if let Need::Repository { url, revision } = need {
                match self.target(setting, (url, revision), asker.as_deref()) {
                    Ok(target) => targets.push((need, target)),
                    Err(why) => _ = world.insert(need.clone(), Err(why)),
                }
            }
        }
        let lookups = self.look_up(targets.iter().map(|(_, target)| target.clone()).collect(), fresh);
        for (need, target) in targets {
            let Some(Lookup { snapshot, error, .. }) = lookups.get(&target).cloned() else { continue };
            let error = error.map(|error| error.to_string());
            stock.outages.extend(error.clone().filter(|_| snapshot.is_some()).map(|error| (need.clone(), error)));
            world.insert(need.clone(), snapshot.as_ref().map(Supply::from).ok_or_else(|| error.unwrap_or_default()));
            stock.commits.push((need.clone(), target, snapshot));
        }
        // A commit may name a version that was published just before it.
        let noticed = stock.commits.iter().filter_map(|(.., snapshot)| Some(snapshot.as_ref()?.noticed)).max();
        let mut earlier = std::mem::take(&mut self.memory.supplies.downloads);
        for (need, asker) in needs {
            let supply = match need {
                Need::Repository { .. } => None,
                Need::Plugins => Some(Ok(Supply::Plugins(self.daemon.roster().plugins.clone()))),
                Need::Capabilities => {
                    setting.destination.served.get(self.name(), fresh.not_before).map(|it| it.map(Supply::Capabilities))
                }
                Need::Download(want) => match asker.as_ref().map(|_| self.permit_download(setting, want)) {
                    Some(Err(why)) => Some(Err(why)),
                    _ => self.download(setting, want, earlier.remove(want).unwrap_or_default(), fresh, noticed),
                },
            };
            if let Some(Ok(Supply::Download(Fetched { stale: Some(why), .. }))) = &supply {
                stock.outages.insert(need.clone(), why.clone());
            }
            world.extend(supply.map(|supply| (need.clone(), supply)));
        }
        if !needs.contains_key(&Need::Capabilities) {
            setting.destination.served.forget(self.name());
        }
        stock.commits.shrink_to_fit();
        Stock { world: Arc::new(world), ..stock }
    }

    /// Gives only what a poll found that began after the app last changed. A parent app may have made it for a commit
    /// that we have yet to see, and an older one could have it prune what that commit gives it.
    fn look_up(&mut self, targets: Vec<Target>, fresh: Freshness) -> HashMap<Target, Lookup> {
        let (daemon, name, supplies) = (self.daemon, &self.id, &mut self.memory.supplies);
        daemon.git.track(name, &targets);
        // Before the lookups, so that an answer which comes just after them wakes the app as work.
        daemon.fleet.set_awaits_git(name, true);
        let is_fresh = |(_, lookup): &(Target, Lookup)| {
            (lookup.snapshot.is_some() || lookup.error.is_some()) && lookup.checked >= Some(fresh.not_before)
        };
        let found: HashMap<_, _> =
            targets.iter().cloned().zip(daemon.git.lookup_all(&targets)).filter(is_fresh).collect();
        if supplies.tracked != targets {
            (supplies.tracked, supplies.poll) = (targets, None);
        }
        if supplies.tracked.iter().all(|target| found.contains_key(target)) {
            daemon.fleet.set_awaits_git(name, false);
        } else if supplies.poll < Some(fresh.not_before) {
            supplies.poll = Some(Instant::now());
            daemon.git.refresh(name, if fresh.is_urgent { Urgency::Now } else { Urgency::Soon });
        }
        found
    }

    /// An answer that may change is renewed in the background, and is used until then.
    fn download(
        &mut self,
        setting: &Setting,
        want: &Want,
        mut download: Download,
        fresh: Freshness,
        noticed: Option<Instant>,
    ) -> Option<Result<Supply, String>> {
        download.collect();
        let (now, answer) = (Instant::now(), download.answer.clone().filter(|(asked, _)| *asked >= fresh.not_before));
        let news = noticed.max(Some(self.settings.made));
        let pause = download.pause(self.settings.git.poll_interval);
        let not_before = match (&answer, pause.zip(download.answered)) {
            (None, _) => noticed.max(Some(fresh.not_before)),
            (Some((asked, _)), _) if download.failures > 0 && Some(*asked) < news => news,
            // An answer that another app got lately will do.
            (_, Some((pause, answered))) if answered + pause <= now => Some(now - pause / 2),
            (_, Some((pause, answered))) => {
                self.come_back_in(answered + pause - now);
                None
            }
            (_, None) => None,
        };
        let is_under_way = download.task.as_ref().is_some_and(|(asked, _)| *asked >= fresh.not_before);
        if let Some(not_before) = not_before.filter(|_| !is_under_way) {
            let (downloads, want, project) =
                (self.daemon.downloads.clone(), want.clone(), setting.project().to_owned());
            let anew = fresh.anew.is_some() && answer.is_none();
            let work = async move { downloads.get(&want, &project, not_before, anew).await };
            download.task = Some((now, self.spawn(work)));
        }
        self.memory.supplies.downloads.insert(want.clone(), download);
        answer.map(|(_, answer)| answer.map(Supply::Download).map_err(|error| error.to_string()))
    }

    /// The app is woken when it ends.
    pub(super) fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (queue, app) = (self.daemon.queue.clone(), self.name().to_owned());
        Task::spawn(crate::cluster::on_same_duty(work), move || queue.wake(&app, Priority::Work))
    }
}

impl Download {
    fn collect(&mut self) {
        if let Some(answer) = self.task.as_mut().and_then(|(asked, task)| Some((*asked, task.take()?))) {
            let is_good = answer.1.as_ref().is_ok_and(|fetched| fetched.stale.is_none());
            self.failures = if is_good { 0 } else { self.failures.saturating_add(1) };
            (self.answer, self.task, self.answered) = (Some(answer), None, Some(Instant::now()));
        }
    }

    /// How long the answer is good for. `None` is for ever.
    fn pause(&self, poll_interval: Option<Duration>) -> Option<Duration> {
        let retry = grow(Duration::from_millis(500), 2, self.failures, LONGEST_PAUSE);
        match &self.answer.as_ref()?.1 {
            Ok(fetched) if self.failures == 0 => poll_interval.filter(|_| fetched.floats),
            Err(error) if !error.is_outage() => poll_interval.map(|interval| interval.max(retry)),
            _ => Some(retry),
        }
    }
}
