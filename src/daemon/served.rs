//! The cluster's version and API list, for charts.
//! It is asked for only while an app uses it, and when it may have changed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::queue::{Priority, Queue};
use crate::cluster::{ApiError, Apis, Cluster, Observer, Selection, Watch};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::render::Capabilities;

/// Between looks where our login may not watch these kinds.
const INTERVAL: Duration = Duration::from_secs(60);
/// Between looks where it may. An aggregated API can gain a kind with no sign.
const WATCHED_INTERVAL: Duration = Duration::from_secs(3600);
/// All that adds an API. A new version of the server shows as a break in their watches.
const SOURCES: [(&str, &str); 2] =
    [("apiextensions.k8s.io/v1", "CustomResourceDefinition"), ("apiregistration.k8s.io/v1", "APIService")];
/// Between looks while something is known to be changing.
const SOON: Duration = Duration::from_secs(2);
/// Between any two looks.
const GAP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Served {
    state: Mutex<State>,
    asked: Notify,
}

#[derive(Default)]
struct State {
    /// With the time at which the last look began.
    known: Option<(Instant, Result<Arc<Capabilities>, String>)>,
    /// What is still listed though the last look did not find it.
    missed: BTreeSet<String>,
    users: HashSet<String>,
    waiting: HashSet<String>,
    /// What is asked for after the next look, whatever that finds.
    pace: Pace,
    /// The watches may hang on connections that died.
    was_cut_off: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Pace {
    #[default]
    Calm,
    /// Something is changing, or the last look failed.
    Unsettled,
}

impl Pace {
    fn pause(self) -> Duration {
        match self {
            Self::Calm => INTERVAL,
            Self::Unsettled => SOON,
        }
    }
}

impl Served {
    /// `None` until a look that began after `not_before` has ended, which wakes the app. So does any later change.
    pub fn get(&self, app: &str, not_before: Instant) -> Option<Result<Arc<Capabilities>, String>> {
        let mut state = self.state.lock();
        state.users.insert(app.to_owned());
        let known = state.known.clone().filter(|(began, _)| *began >= not_before);
        if known.is_none() && state.waiting.insert(app.to_owned()) {
            self.asked.notify_one();
        }
        known.map(|(_, known)| known)
    }

    pub fn forget(&self, app: &str) {
        let mut state = self.state.lock();
        state.users.remove(app);
        state.waiting.remove(app);
    }

    /// The API list shows a change of a CRD only after a moment.
    pub fn expect_change(&self) {
        let mut state = self.state.lock();
        if !state.users.is_empty() {
            state.pace = Pace::Unsettled;
            self.asked.notify_one();
        }
    }

    pub fn reconnect(&self) {
        self.state.lock().was_cut_off = true;
        self.expect_change();
    }

    /// Never ends.
    pub async fn follow(self: &Arc<Self>, cluster: &Arc<Cluster>, queue: &Queue) {
        let (mut pace, mut watches) = (Pace::Calm, Vec::<Arc<Watch>>::new());
        loop {
            let is_asked = tokio::time::timeout(pace.pause(), self.asked.notified()).await.is_ok();
            if std::mem::take(&mut self.state.lock().was_cut_off) {
                watches.clear();
            }
            let is_watching = watches.len() == SOURCES.len() && watches.iter().all(|watch| watch.is_ready());
            if is_watching && !is_asked && pace == Pace::Calm && self.state.lock().may_rest() {
                continue;
            }
            let began = Instant::now();
            pace = if let Some(asked) = self.begin() {
                for (api_version, kind) in SOURCES.into_iter().skip(watches.len()) {
                    let Ok(kind) = cluster.served(&Gvk::new(api_version, kind)).await else { break };
                    watches.push(Watch::start(cluster, kind, Selection::default().metadata_only(), self.clone()));
                }
                let answer = tokio::try_join!(cluster.version(), cluster.apis());
                let mut state = self.state.lock();
                let has_failed = answer.is_err();
                state.take(began, answer).iter().for_each(|app| queue.wake(app, Priority::Work));
                if has_failed || !state.missed.is_empty() { Pace::Unsettled } else { asked }
            } else {
                watches.clear();
                Pace::Calm
            };
            sleep(GAP).await;
        }
    }

    /// `None` if nobody would use the answer.
    fn begin(&self) -> Option<Pace> {
        let mut state = self.state.lock();
        if state.users.is_empty() {
            // It would only grow old.
            state.known = None;
        }
        (!state.users.is_empty()).then(|| std::mem::take(&mut state.pace))
    }
}

impl Observer for Served {
    fn wants(&self, _: &ResourceKey) -> bool {
        false
    }

    fn changed(&self, _: &ResourceKey, _: Option<&Arc<Live>>) {}

    fn stirred(&self) {
        self.expect_change();
    }
}

impl State {
    fn may_rest(&self) -> bool {
        !self.users.is_empty() && self.known.as_ref().is_some_and(|(began, _)| began.elapsed() < WATCHED_INTERVAL)
    }

    /// Returns the apps to wake.
    fn take(&mut self, began: Instant, answer: Result<(String, Apis), ApiError>) -> HashSet<String> {
        let before = self.known.take().map(|(_, known)| known);
        let good = before.as_ref().and_then(|known| known.as_ref().ok());
        let now = match (answer, good) {
            (Ok((version, found)), _) => {
                let apis = self.merge(good.map(|good| &good.apis), found);
                let fresh = Arc::new(Capabilities { version, apis });
                Ok(good.filter(|good| **good == fresh).cloned().unwrap_or(fresh))
            }
            (Err(_), Some(good)) => Ok(good.clone()),
            (Err(error), None) => Err(format!("cannot list the cluster's APIs: {error}")),
        };
        let waiting = std::mem::take(&mut self.waiting);
        let woken = if before.as_ref() == Some(&now) { waiting } else { self.users.clone() };
        self.known = Some((began, now));
        woken
    }

    /// A chart drops its objects when their API goes, so one look is not enough: a server that has just started lists
    /// its CRDs late.
    fn merge(&mut self, before: Option<&BTreeSet<String>>, Apis { mut served, unknown }: Apis) -> BTreeSet<String> {
        let is_unknown = |api: &&String| api.rsplit_once('/').is_some_and(|(version, _)| unknown.contains(version));
        served.extend(before.into_iter().flatten().filter(is_unknown).cloned());
        let gone = before.into_iter().flatten().filter(|api| !served.contains(*api) && !self.missed.contains(*api));
        self.missed = gone.cloned().collect();
        &served | &self.missed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_goes_only_when_two_looks_agree_that_it_has() {
        let mut state = State { users: HashSet::from(["web".into()]), ..State::default() };
        let mut look = |answer: Option<[&str; 2]>| {
            let answer = answer.map(|lists| lists.map(|list| list.split_whitespace().map(str::to_owned).collect()));
            let answer = answer.map(|[served, unknown]| ("v1.34.1".into(), Apis { served, unknown }));
            let woken = state.take(Instant::now(), answer.ok_or(ApiError::NoLease)).len();
            let known = state.known.clone().unwrap().1.map(|it| Vec::from_iter(it.apis.clone()).join(" "));
            (woken, known.unwrap_or_else(|_| "error".into()))
        };
        let both = "a/v1 a/v1/A b/v1 b/v1/B";
        assert_eq!(look(None), (1, "error".into()));
        assert_eq!(look(Some([both, ""])), (1, both.into()));
        assert_eq!(look(None), (0, both.into()));
        assert_eq!(look(Some(["a/v1", "a/v1"])), (0, both.into()));
        assert_eq!(look(Some(["a/v1", "a/v1"])), (1, "a/v1 a/v1/A".into()));
    }
}
