//! Gathers what the planner needs in order to say which objects go.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::view::{Setting, View};
use super::{Pass, Stop, now};
use crate::daemon::peers::{self, Peers};
use crate::daemon::reading::Reading;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::names::DELETION_APPROVED;
use crate::model::options::Options;
use crate::model::{set, stamp};
use crate::plan::desired::Desired;
use crate::plan::guard::{Cause, Consent, Contents, Findings, Guard, may_hold_something};
use crate::plan::machines::removal;
use crate::plan::resource::{Observed, Resource};
use crate::plan::steps::{Fates, Left, candidates, spare};

/// After this, an app that has still not read the commit is not waited for.
const PEER_PATIENCE: Duration = Duration::from_secs(120);
/// Nothing watches what a held Namespace holds, so it is looked at again this often.
const CONTENTS_AGE: Duration = Duration::from_secs(60);

pub type Selector<'a> = &'a (dyn Fn(&ResourceKey) -> bool + Sync);

impl Pass<'_> {
    /// `is_asked_for` picks the objects that this pass is asked to prune.
    pub(super) async fn prune_fates(
        &mut self,
        setting: &Setting,
        view: &View,
        options: &Options,
        is_asked_for: Selector<'_>,
    ) -> Result<Fates, Stop> {
        let resources = &view.resources;
        // An earlier sync asked for these, and they wait for a confirmation whatever this one asks.
        let held: HashSet<_> =
            self.record.hold.iter().flat_map(|hold| &hold.objects).map(|it| it.uid.clone()).collect();
        let sort_out = || {
            let may_go = |extra: &Observed| is_asked_for(&extra.live.key) || held.contains(&extra.live.uid);
            let heir = |key: &ResourceKey| setting.destination.claims.heir(&setting.placement.app, key);
            spare(resources, Cause::Prune, options, &setting.limits, may_go, heir)
        };
        let spared = sort_out();
        if candidates(resources, &spared).is_empty() {
            (self.memory.peers_awaited_since, self.memory.contents) = Default::default();
            return Ok(Fates { spared, ..Fates::default() });
        }
        let Peers { behind, maybe_moved } =
            self.await_peers(&view.read.readings, &candidates(resources, &spared)).await;
        // Again, because an heir is certain to be known only once the peers have caught up.
        let spared = sort_out();
        let doomed = candidates(resources, &spared);
        let estate = self.estate_for_deletions(setting, resources, &doomed, Cause::Prune).await?;
        let findings = Findings {
            contents: self.look_inside(setting, &doomed, &view.desired).await,
            maybe_moved,
            large_sets: self.large_sets(&doomed),
            is_provisional: behind,
            stakes: estate
                .iter()
                .flatten()
                .flat_map(|it| removal::stakes(resources, &doomed, it, is_asked_for))
                .collect(),
        };
        let revision = view.read.revisions().join(",");
        let guard = self.guard(Cause::Prune, resources, options, &findings, &revision);
        if behind {
            // The hold is recorded now, before the applies of the same commit dilute the share that is to go.
            let hold = guard.hold(&doomed);
            return Ok(Fates::deferred(resources, spared, hold));
        }
        let mut fates = Fates::judged(resources, spared, &guard);
        if !self.is_hold_released() {
            for key in candidates(resources, &fates.spared).iter().map(|extra| &extra.live.key) {
                if !is_asked_for(key) {
                    fates.spared.insert(key.clone(), Left::PruneOff);
                }
            }
        }
        estate.iter().for_each(|it| fates.spare_for_cluster_api(resources, it.as_ref().map_err(String::as_str)));
        fates.sequence(resources);
        if fates.hold.iter().flat_map(|hold| &hold.objects).any(|held| may_hold_something(&held.object)) {
            self.come_back_in(CONTENTS_AGE);
        }
        Ok(fates)
    }

    pub(super) fn guard<'a>(
        &'a self,
        cause: Cause,
        resources: &[Resource],
        app_options: &'a Options,
        findings: &'a Findings,
        revision: &'a str,
    ) -> Guard<'a> {
        Guard {
            app: &self.live.key,
            limits: self.settings.config.prune,
            total: resources.iter().filter_map(Resource::observed).filter(|it| !it.going).count(),
            previous: self.record.hold.as_ref(),
            consent: self.consent(),
            now: now(),
            cause,
            app_options,
            findings,
            revision,
        }
    }

    /// To prune a set drops all of its apps, so the limits for that apply.
    fn large_sets(&self, doomed: &[&Observed]) -> HashMap<ResourceKey, usize> {
        let (limits, sets) =
            (self.settings.sets.hold, doomed.iter().filter(|it| it.live.key.is("argoproj.io", set::KIND)));
        let apps = |set: &Live| set.to_value()["status"]["resources"].as_array().map_or(0, Vec::len);
        let counts = sets.map(|it| (it.live.key.clone(), apps(&it.live)));
        counts.filter(|(_, count)| *count >= limits.hold_at_least.max(1) && limits.hold_over_percent < 100).collect()
    }

    fn consent(&self) -> Consent<'_> {
        let approval = self.app.metadata.annotations.get(DELETION_APPROVED).map_or("", String::as_str);
        Consent { confirmed_hold: &self.state.spec.confirmed_hold, approval }
    }

    pub(super) fn is_hold_released(&self) -> bool {
        self.record.hold.as_ref().is_some_and(|hold| self.consent().releases(hold))
    }

    pub(super) fn awaits_sets(&self) -> bool {
        self.daemon.sets.ask_about_all(self.daemon.cluster.gate.term());
        self.daemon.sets.is_any_behind()
    }

    /// Peers that are behind for too long count as caught up.
    pub(super) async fn await_peers(&mut self, readings: &[Reading], doomed: &[&Observed]) -> Peers {
        let (fleet, git, app) = (self.daemon.fleet.clone(), self.daemon.git.clone(), self.name().to_owned());
        let (readings, keys): (_, Vec<_>) = (readings.to_vec(), doomed.iter().map(|it| it.live.key.clone()).collect());
        // First, so that the apps which a set has made for the same commit are among the peers.
        let (settings, awaits_sets, moves) = (self.settings.clone(), self.awaits_sets(), git.moves());
        let mut peers =
            self.daemon.on_trees(move || peers::survey(&fleet, &git, &settings.clusters, &app, &readings, &keys)).await;
        peers.behind |= awaits_sets || self.daemon.git.moves() != moves;
        // Nothing reports that a broken peer is mended.
        self.must_poll |= !peers.maybe_moved.is_empty();
        if peers.behind {
            // The time that others have waited does not count for an object that is dropped later.
            let about = stamp::of(BTreeSet::from_iter(doomed.iter().map(|it| &it.live.uid)));
            self.memory.peers_awaited_since.take_if(|(earlier, _)| *earlier != about);
            let waited = self.memory.peers_awaited_since.get_or_insert((about, Instant::now())).1.elapsed();
            self.come_back_in((waited / 4).max(Duration::from_millis(20)));
            peers.behind = waited < PEER_PATIENCE;
        } else {
            self.memory.peers_awaited_since = None;
        }
        peers
    }

    async fn look_inside(
        &mut self,
        setting: &Setting,
        doomed: &[&Observed],
        desired: &Desired,
    ) -> HashMap<ResourceKey, Contents> {
        let (mut earlier, mut contents) = (std::mem::take(&mut self.memory.contents), HashMap::new());
        let held: HashSet<_> = self.record.hold.iter().flat_map(|hold| &hold.objects).map(|it| &it.uid).collect();
        let going: HashSet<_> = doomed.iter().map(|extra| &extra.live.key).collect();
        for live in doomed.iter().map(|extra| &extra.live).filter(|live| may_hold_something(&live.key)) {
            // An old answer may keep a hold in place, but never lets a deletion through.
            let still_holds = |(since, found): &(Instant, Contents)| {
                since.elapsed() < CONTENTS_AGE && held.contains(&live.uid) && found.is_beyond(&going)
            };
            let found = match earlier.remove(&live.uid).filter(still_holds) {
                Some(known) => known,
                None => (Instant::now(), setting.destination.cluster.contents(live).await),
            };
            contents.insert(live.key.clone(), found.1.clone().with_arrivals(live, desired.objects.keys()));
            self.memory.contents.insert(live.uid.clone(), found);
        }
        contents
    }
}
