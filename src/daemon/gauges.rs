//! The figures that are read when a scrape comes.

use std::sync::Arc;

use super::Daemon;
use super::destination::Reach;
use super::queue::{Priority, Queue};
use crate::cluster::Cluster;
use crate::metrics::Gauges;
use crate::model::application::IN_CLUSTER_SERVER;

/// There is no daemon until the cluster has answered.
pub fn read(cluster: &Cluster, queue: &Queue, daemon: Option<Arc<Daemon>>) -> Gauges {
    let all = daemon.as_ref().map_or_else(Vec::new, |it| it.destinations.all());
    let others = all.iter().filter(|it| !it.is_home()).filter_map(|it| match it.reach() {
        Reach::NotAsked => None,
        Reach::Up(version) => Some((it.server.clone(), Some(version))),
        Reach::Down(_) => Some((it.server.clone(), None)),
    });
    let traffic = all.iter().filter(|it| !it.is_home()).map(|it| (it.server.clone(), it.cluster.tally()));
    let is_driving = !cluster.gate.is_observing() && !cluster.gate.is_lapsed();
    let share = if is_driving { cluster.gate.deal().share } else { Arc::default() };
    Gauges {
        traffic: traffic.chain([(IN_CLUSTER_SERVER.to_owned(), cluster.tally())]).collect(),
        connected: cluster.is_reachable(),
        machines: daemon.iter().flat_map(|it| it.workloads.census.count()).collect(),
        other_clusters: others.collect(),
        leader: cluster.gate.is_leader(),
        replicas: share.replicas(),
        driven: daemon
            .as_ref()
            .map_or(0, |it| it.home.apps.all().iter().filter(|app| share.covers(&it.home.apps.id(&app.key))).count()),
        work: queue.depth(Priority::Work),
        chores: queue.depth(Priority::Chore),
        watched_kinds: all.iter().map(|it| it.store.watched_kinds()).sum(),
    }
}
