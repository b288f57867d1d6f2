//! Which changes wait: workers for their control plane, and bare Machines for each other.
//!
//! It goes by the live objects alone, so it holds across apps and restarts.

use std::collections::{BTreeSet, HashMap};

use super::{Change, Estate};
use crate::health::{HealthCode, cluster_api as health};
use crate::model::cluster_api::{Object, Role};
use crate::model::key::ResourceKey;
use crate::model::live::annotation;
use crate::model::names::AWAIT_CONTROL_PLANE;

/// For each object, what it waits for.
pub type Waits = HashMap<ResourceKey, String>;

pub struct Order<'a> {
    pub changes: &'a [Change],
    /// The objects that the sync deletes.
    pub removals: &'a [Object],
    /// All that git no longer has, whether or not it may go yet.
    pub dropped: &'a [&'a ResourceKey],
    pub estate: &'a Estate,
    /// How many bare Machines of one cluster may be out of service.
    pub budget: usize,
}

/// A bare Machine that is to be made, changed or deleted.
struct Step<'a> {
    machine: &'a Object,
    stage: Stage,
    is_new: bool,
}

/// No step begins while one of an earlier stage is left. Those that apply have their wave.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    NewMembers(i64),
    OldMembersBeforeWorkers,
    NewWorkers(i64),
    OldWorkers,
    /// Where no worker waits for them, they go last: a drain needs an API server.
    OldMembers,
}

impl<'a> Step<'a> {
    fn apply(change: &'a Change) -> Self {
        let stage = if change.wanted.is_control_plane() {
            Stage::NewMembers(change.wave)
        } else {
            Stage::NewWorkers(change.wave)
        };
        Self { machine: &change.wanted, stage, is_new: change.live.is_none() }
    }

    fn deletion(machine: &'a Object, has_new_workers: bool) -> Self {
        let stage = match (machine.is_control_plane(), has_new_workers) {
            (true, true) => Stage::OldMembersBeforeWorkers,
            (true, false) => Stage::OldMembers,
            (false, _) => Stage::OldWorkers,
        };
        Self { machine, stage, is_new: false }
    }
}

impl Order<'_> {
    pub fn waits(&self) -> Waits {
        let objects = self.changes.iter().map(|it| &it.wanted).chain(self.removals);
        let mut waits = Waits::new();
        for cluster in BTreeSet::from_iter(objects.map(|it| self.estate.cluster_of(it))) {
            let is_ours = |it: &Object| self.estate.cluster_of(it) == cluster;
            let changes = Vec::from_iter(self.changes.iter().filter(|it| is_ours(&it.wanted)));
            let removals = Vec::from_iter(self.removals.iter().filter(|it| it.role == Role::Machine && is_ours(it)));
            waits.extend(self.within_budget(&cluster, &changes, &removals));
            waits.extend(
                changes
                    .iter()
                    .filter_map(|it| Some((it.wanted.key.clone(), self.control_plane_first(&cluster, &changes, it)?))),
            );
        }
        waits
    }

    fn control_plane_first(&self, cluster: &ResourceKey, changes: &[&Change], worker: &Change) -> Option<String> {
        let running = self.estate.api_servers(cluster).into_iter().min();
        // A new cluster's objects need each other, and Cluster API makes them in order.
        let is_early = worker.new_version().zip(running).is_some_and(|(new, running)| new.ahead_of(running) > 0);
        let is_urgent = annotation(&worker.wanted.value, AWAIT_CONTROL_PLANE) == Some("false") && !is_early;
        if worker.wanted.is_control_plane() || is_urgent || !(worker.replaces() || is_early) {
            return None;
        }
        let is_pending = |it: &&&Change| {
            it.wanted.is_control_plane() && (it.replaces() || it.live.is_none() && it.wanted.role == Role::Machine)
        };
        if let Some(first) = changes.iter().find(is_pending) {
            let hint = if first.wave > worker.wave { "; it is in a later wave, so correct the waves" } else { "" };
            return Some(format!("the control plane {} to go first{hint}", first.wanted.key));
        }
        let unfinished = self.estate.members(cluster).filter(|it| it.is_control_plane()).find_map(|it| {
            let how = match it.role {
                Role::ControlPlane => health::unfinished(it),
                Role::Machine => trouble(it).filter(|_| it.is_bare()),
                // Its own spec may not have reached its control plane yet.
                _ => it
                    .version()
                    .zip(running)
                    .filter(|(asked, running)| !asked.fits(*running) && running < asked)
                    .map(|(_, running)| format!("It runs {running}")),
            };
            Some(format!("the control plane {} to finish ({})", it.key, how?))
        });
        unfinished
            .or_else(|| running.filter(|_| is_early).map(|running| format!("the last API server at {running} to go")))
    }

    fn within_budget(&self, cluster: &ResourceKey, changes: &[&Change], removals: &[&Object]) -> Waits {
        let machines = || changes.iter().filter(|it| it.wanted.role == Role::Machine);
        let bare = || self.estate.members(cluster).filter(|it| it.is_bare());
        let is_dropped = |machine: &Object| self.dropped.contains(&&machine.key);
        let joins_etcd =
            |it: &&Change| it.live.is_none() && it.wanted.is_control_plane() && bare().any(Object::is_control_plane);
        // Workers that only join take nothing out of service, and a new cluster has none in it.
        if removals.is_empty() && !bare().any(is_dropped) && !machines().any(|it| it.replaces() || joins_etcd(it)) {
            return Waits::new();
        }
        let applies = machines().filter(|it| it.replaces() || it.live.is_none());
        let has_new_workers = changes.iter().any(|it| !it.wanted.is_control_plane());
        let mut steps = Vec::from_iter(
            applies.map(|it| Step::apply(it)).chain(removals.iter().map(|it| Step::deletion(it, has_new_workers))),
        );
        let mut troubled = Vec::from_iter(bare().filter_map(|it| Some((it, trouble(it)?))));
        troubled.sort_by_key(|(it, _)| &it.key);
        let is_out = |step: &Step<'_>| step.is_new || troubled.iter().any(|(it, _)| it.key == step.machine.key);
        steps.sort_by_key(|it| (it.stage, !is_out(it), &it.machine.key));

        let (mut waits, mut begun) = (Waits::new(), Vec::<&Step<'_>>::new());
        for step in &steps {
            let is_step = |machine: &Object| {
                (step.is_new && is_dropped(machine)) || steps.iter().any(|it| it.machine.key == machine.key)
            };
            let has_begun = |machine: &Object| begun.iter().any(|it| it.machine.key == machine.key);
            // A fix for a Machine that is out already must not wait for others that need one too.
            let out = troubled.iter().filter(|(it, _)| !(has_begun(it) || is_out(step) && is_step(it)));
            let mut awaited = Vec::from_iter(out.map(|(it, how)| (*it, format!("{} ({how})", it.key))));
            awaited.extend(begun.iter().map(|it| (it.machine, format!("{} to go first", it.machine.key))));
            // Two members of etcd out at once can cost its quorum.
            let member = awaited.iter().find(|(it, _)| it.is_control_plane() && step.machine.is_control_plane());
            let earlier = (step.stage > steps[0].stage).then(|| format!("{} to go first", steps[0].machine.key));
            let obstacle =
                member.or(awaited.first().filter(|_| awaited.len() >= self.budget)).map(|(_, what)| what.clone());
            let is_idle = step.stage == Stage::OldWorkers && step.machine.is_unprovisioned();
            match obstacle.or(earlier).filter(|_| !is_idle) {
                Some(what) => _ = waits.insert(step.machine.key.clone(), what),
                None => begun.push(step),
            }
        }
        waits
    }
}

/// Why a Machine does not count as in service.
fn trouble(machine: &Object) -> Option<String> {
    Some(health::judge(machine)).filter(|it| it.status != HealthCode::Healthy).map(|it| it.message)
}
