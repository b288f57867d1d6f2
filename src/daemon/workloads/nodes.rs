//! Watches the Machines of each Cluster and its Nodes, for the metrics. They are counted when a scrape comes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Member;
use crate::cluster::{ApiError, Cluster, Observer, Selection, Watch};
use crate::config::clusters::Access;
use crate::drift::nodes::{self, Machine, Node};
use crate::metrics::MachineCount;
use crate::model::cluster_api::{self, Object};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::plan::backoff::grow;
use crate::task::Task;

/// The little that is needed of each object of a kind, and the watch that keeps it up.
struct Digest<T> {
    watch: Arc<Watch>,
    reader: Arc<Reader<T>>,
}

struct Reader<T> {
    read: fn(&Live) -> Option<T>,
    all: Mutex<BTreeMap<ResourceKey, T>>,
}

impl<T: Send + 'static> Observer for Reader<T> {
    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>) {
        match live.and_then(|live| (self.read)(live)) {
            Some(item) => self.all.lock().insert(key.clone(), item),
            None => self.all.lock().remove(key),
        };
    }
}

impl<T: Clone + Send + 'static> Digest<T> {
    /// `None` if the kind is not served.
    async fn start(cluster: &Arc<Cluster>, gvk: &Gvk, read: fn(&Live) -> Option<T>) -> Result<Option<Self>, ApiError> {
        let (kind, reader) =
            (cluster.kind_at_any_version(gvk).await?, Arc::new(Reader { read, all: Mutex::default() }));
        Ok(kind.map(|kind| Self { watch: Watch::start(cluster, kind, Selection::default(), reader.clone()), reader }))
    }

    async fn keep(
        slot: &Mutex<Option<Self>>,
        cluster: &Arc<Cluster>,
        kind: &str,
        read: fn(&Live) -> Option<T>,
    ) -> Result<(), ApiError> {
        if slot.lock().as_ref().is_none_or(|it| it.watch.is_gone()) {
            let digest = Self::start(cluster, &cluster_api::gvk(kind), read).await?;
            *slot.lock() = digest;
        }
        Ok(())
    }

    /// `None` while they are not known.
    fn all(slot: &Mutex<Option<Self>>) -> Option<Vec<T>> {
        slot.lock().as_ref().filter(|it| it.watch.is_ready()).map(|it| it.reader.all.lock().values().cloned().collect())
    }
}

/// `None` while the cluster does not answer.
type Nodes = Mutex<Option<Digest<Node>>>;

struct Followed {
    access: Option<Access>,
    nodes: Arc<Nodes>,
    _task: Option<Task<()>>,
}

#[derive(Default)]
pub struct Census {
    /// Each with its Cluster.
    machines: Mutex<Option<Digest<(ResourceKey, Machine)>>>,
    pooled: Mutex<Option<Digest<Vec<String>>>>,
    clusters: Mutex<HashMap<ResourceKey, Followed>>,
}

impl Census {
    pub(super) fn clear(&self) {
        (*self.machines.lock(), *self.pooled.lock()) = (None, None);
        self.clusters.lock().clear();
    }

    pub(super) async fn follow(
        &self,
        home: &Arc<Cluster>,
        members: &BTreeMap<ResourceKey, Member>,
    ) -> Result<(), ApiError> {
        self.clusters.lock().retain(|key, _| members.contains_key(key));
        for (key, member) in members {
            let access = member.login.iter().flatten().next().map(|login| login.access.clone());
            let mut clusters = self.clusters.lock();
            if clusters.get(key).is_none_or(|it| it.access != access) {
                let nodes = Arc::new(Nodes::default());
                let _task = access.clone().map(|access| Task::spawn(follow_nodes(access, nodes.clone()), || ()));
                clusters.insert(key.clone(), Followed { access, nodes, _task });
            }
        }
        let machine = |live: &Live| Object::of(live).and_then(|it| Some((it.cluster()?, Machine::of(&it))));
        Digest::keep(&self.machines, home, "Machine", machine).await?;
        Digest::keep(&self.pooled, home, "MachinePool", |live| Some(nodes::pooled(&Object::of(live)?).collect())).await
    }

    pub fn count(&self) -> Vec<MachineCount> {
        let Some(all) = Digest::all(&self.machines) else { return Vec::new() };
        let pooled = HashSet::from_iter(Digest::all(&self.pooled).into_iter().flatten().flatten());
        let mut machines = HashMap::<_, Vec<_>>::new();
        all.iter().for_each(|(cluster, machine)| machines.entry(cluster).or_default().push(machine));
        let count = |(cluster, followed): (&ResourceKey, &Followed)| {
            let machines = machines.get(cluster).map_or(&[][..], Vec::as_slice);
            let nodes = Digest::all(&followed.nodes);
            let pairs = nodes.iter().flat_map(|all| nodes::pair(machines, &Vec::from_iter(all), &pooled));
            let drift = pairs.flat_map(|pair| pair.drift).collect();
            MachineCount {
                cluster: cluster.clone(),
                machines: machines.len(),
                nodes: nodes.as_ref().map(Vec::len),
                drift,
            }
        };
        self.clusters.lock().iter().map(count).collect()
    }
}

/// A watch keeps its last answer through an outage, so the cluster is asked whenever a request has failed.
async fn follow_nodes(access: Access, nodes: Arc<Nodes>) {
    let Ok(cluster) = Cluster::for_reading(&access).await else { return };
    let mut failures = 0;
    loop {
        if cluster.probe().await.is_err() {
            *nodes.lock() = None;
        } else if nodes.lock().is_none() {
            let digest =
                Digest::start(&cluster, &Gvk::new("v1", "Node"), |live| Some(Node::of(&live.to_value()))).await;
            *nodes.lock() = digest.ok().flatten();
        }
        if nodes.lock().is_some() {
            failures = 0;
            cluster.troubled().await;
        } else {
            failures += 1;
        }
        tokio::time::sleep(grow(Duration::from_millis(250), 2, failures, Duration::from_secs(60))).await;
    }
}
