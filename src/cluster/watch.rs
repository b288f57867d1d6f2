//! A live copy of the objects of one kind.
//!
//! This does not use kube's watcher, which hides the list's resource version. That version is what lets the answers
//! to our own writes go into the copy at once, without ever bringing a deleted object back.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::api::escape;
use super::bodies::Bodies;
use super::follow::Follower;
use super::{ApiError, Cluster, Kind};
use crate::health::conventions::is_custom;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;

/// Whoever a watch works for. It hears of changes in their order, and must not write to the cluster from here.
pub trait Observer: Send + Sync + 'static {
    /// Whether the object's body is worth keeping.
    fn wants(&self, _key: &ResourceKey) -> bool {
        true
    }

    /// `live` is `None` if the object is gone.
    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>);

    /// The kind became readable or unreadable as a whole.
    fn kind_changed(&self, _gvk: &Gvk) {}

    /// An object that it does not want has changed, or the server has cut the watch short, as one that restarts does.
    fn stirred(&self) {}
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    namespace: String,
    query: String,
    is_metadata_only: bool,
}

impl Selection {
    pub fn namespace(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..Self::default() }
    }

    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// `suffix` is `List` for a list, and empty for a watch. An aggregated API may have only whole objects to offer.
    pub(super) fn media_type(&self, suffix: &str) -> String {
        match self.is_metadata_only {
            true => format!("application/json;as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1,application/json"),
            false => "application/json".to_owned(),
        }
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { query: format!("labelSelector={}&", escape(selector)), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { query: format!("fieldSelector={}&", escape(&format!("metadata.name={name}"))), ..self }
    }

    /// Ends so that more parameters can follow.
    pub(super) fn url(&self, kind: &Kind) -> String {
        format!("{}?{}", kind.collection_path(&self.namespace), self.query)
    }
}

pub enum Found {
    Present(Arc<Live>),
    Absent,
    /// The first list is under way. The observer hears when it ends.
    Pending,
    Unknown(ApiError),
}

#[derive(Debug, Clone)]
pub(super) enum Phase {
    Listing,
    Ready,
    Failed(ApiError),
    /// The cluster no longer serves the kind.
    Gone,
}

#[derive(Default)]
struct Objects {
    bodies: Bodies,
    /// Hashes of the keys of all other objects: enough to know that they exist.
    others: HashSet<u64>,
    /// How far the watch has got.
    position: u64,
}

pub struct Watch {
    pub(super) kind: Arc<Kind>,
    selection: Selection,
    pub(super) observer: Arc<dyn Observer>,
    /// Held from a change until the observer has heard of it. Events and our own answers come on different threads.
    order: Mutex<()>,
    objects: Mutex<Objects>,
    hasher: RandomState,
    pub(super) phase: watch::Sender<Phase>,
    /// Dropping the watch ends its task.
    task: Mutex<JoinSet<()>>,
}

/// Resource versions are numbers wherever etcd keeps the objects. Any other never counts as old.
fn number(live: &Live) -> Option<u64> {
    live.resource_version.parse().ok()
}

fn is_at_least(stored: &Live, other: &Live) -> bool {
    stored.resource_version == other.resource_version || number(stored).zip(number(other)).is_some_and(|(a, b)| a > b)
}

impl Watch {
    pub fn start(
        cluster: &Arc<Cluster>,
        kind: Arc<Kind>,
        selection: Selection,
        observer: Arc<dyn Observer>,
    ) -> Arc<Self> {
        let (order, objects, hasher, task) = Default::default();
        let phase = watch::Sender::new(Phase::Listing);
        let watch = Arc::new(Self { kind, selection, observer, order, objects, hasher, phase, task });
        cluster.watches.lock().push(Arc::downgrade(&watch));
        watch.restart(cluster);
        watch
    }

    /// Lists afresh. What is known stays in use meanwhile.
    pub(super) fn restart(self: &Arc<Self>, cluster: &Arc<Cluster>) {
        let (follower, mut task) = (Follower { cluster: cluster.clone(), watch: Arc::downgrade(self) }, JoinSet::new());
        task.spawn(follower.run(self.kind.clone(), self.selection.clone()));
        *self.task.lock() = task;
    }

    /// Waits for the first list.
    pub async fn listed(&self) -> Result<(), ApiError> {
        let _ = self.phase.subscribe().wait_for(|phase| !matches!(phase, Phase::Listing)).await;
        match &*self.phase.borrow() {
            Phase::Failed(error) => Err(error.clone()),
            Phase::Gone => Err(ApiError::NoSuchKind(self.kind.gvk.to_string())),
            Phase::Listing | Phase::Ready => Ok(()),
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Gone)
    }

    pub fn is_ready(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Ready)
    }

    /// For a watch of one namespace that keeps every body.
    pub fn named(&self, name: &str) -> Option<Arc<Live>> {
        self.at(&self.selection.namespace, name)
    }

    pub fn at(&self, namespace: &str, name: &str) -> Option<Arc<Live>> {
        let Gvk { group, kind, .. } = &self.kind.gvk;
        self.objects.lock().bodies.get(&ResourceKey::new(group, kind, namespace, name)).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Live>> {
        let mut all: Vec<_> = self.objects.lock().bodies.iter().cloned().collect();
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all
    }

    /// The observer must want `key`, so that no event for it is dropped while its body is fetched.
    pub async fn find(&self, cluster: &Cluster, key: &ResourceKey) -> Found {
        match &*self.phase.borrow() {
            Phase::Listing | Phase::Gone => return Found::Pending,
            Phase::Failed(error) => return Found::Unknown(error.clone()),
            Phase::Ready => {}
        }
        let hash = self.hasher.hash_one(key);
        if self.objects.lock().others.contains(&hash) {
            let fetched = match cluster.get(key, &self.kind.gvk.version).await {
                Ok(fetched) => fetched,
                Err(error) => return Found::Unknown(error),
            };
            let mut objects = self.objects.lock();
            if let (true, Some(live)) = (objects.others.remove(&hash), fetched) {
                objects.bodies.insert(Arc::new(live));
            }
        }
        self.objects.lock().bodies.get(key).cloned().map_or(Found::Absent, Found::Present)
    }

    /// Drops a body that is no longer wanted.
    pub fn release(&self, key: &ResourceKey) {
        let mut objects = self.objects.lock();
        if !self.observer.wants(key) && objects.bodies.remove(key) {
            objects.others.insert(self.hasher.hash_one(key));
        }
    }

    /// Takes the server's answer to a request of ours, unless the watch is already past it.
    pub(super) fn offer(&self, live: &Arc<Live>) {
        let Selection { namespace, query, is_metadata_only } = &self.selection;
        if query.is_empty() && !is_metadata_only && (namespace.is_empty() || *namespace == live.key.namespace) {
            self.redraw(live);
            self.put(live.clone(), |objects| number(live).is_some_and(|version| version > objects.position));
        }
    }

    /// One version of a custom resource reads differently under another schema, and an event may be by the old one.
    fn redraw(&self, live: &Arc<Live>) {
        let (_order, mut objects) = (self.order.lock(), self.objects.lock());
        let stored = objects.bodies.get(&live.key).filter(|stored| stored.resource_version == live.resource_version);
        if is_custom(&live.key.group) && stored.is_some_and(|stored| stored.json().trim_end() != live.json().trim_end())
        {
            objects.bodies.insert(live.clone());
            drop(objects);
            self.observer.changed(&live.key, Some(live));
        }
    }

    fn put(&self, live: Arc<Live>, admit: impl FnOnce(&mut Objects) -> bool) {
        let (_order, mut objects, hash) = (self.order.lock(), self.objects.lock(), self.hasher.hash_one(&live.key));
        if !admit(&mut objects) || objects.bodies.get(&live.key).is_some_and(|stored| is_at_least(stored, &live)) {
            return;
        }
        if self.observer.wants(&live.key) {
            objects.others.remove(&hash);
            objects.bodies.insert(live.clone());
            drop(objects);
            self.observer.changed(&live.key, Some(&live));
        } else {
            objects.bodies.remove(&live.key);
            objects.others.insert(hash);
            drop(objects);
            self.observer.stirred();
        }
    }

    pub(super) fn take_event(&self, deleted: bool, live: Live) {
        let position = number(&live).unwrap_or_default();
        if !deleted {
            return self.put(Arc::new(live), |objects| {
                objects.position = position;
                true
            });
        }
        let (_order, mut objects) = (self.order.lock(), self.objects.lock());
        objects.position = position;
        // A newer body is that of an object which we have made again since.
        if objects.bodies.get(&live.key).is_none_or(|stored| number(stored).is_none_or(|stored| stored <= position)) {
            objects.bodies.remove(&live.key);
            objects.others.remove(&self.hasher.hash_one(&live.key));
            drop(objects);
            if self.observer.wants(&live.key) {
                self.observer.changed(&live.key, None);
            } else {
                self.observer.stirred();
            }
        }
    }

    /// Returns the hash by which `finish_list` knows the object.
    pub(super) fn take_listed(&self, live: Live) -> u64 {
        let (hash, live) = (self.hasher.hash_one(&live.key), Arc::new(live));
        self.redraw(&live);
        self.put(live.clone(), |objects| {
            // The list began after all that the watch has passed. If it has an older version, etcd has been restored.
            let stored = objects.bodies.get(&live.key).and_then(|stored| number(stored));
            if stored.zip(number(&live)).is_some_and(|(stored, listed)| listed < stored && stored <= objects.position) {
                objects.bodies.remove(&live.key);
            }
            true
        });
        hash
    }

    /// Drops what a whole list did not have, apart from what was made after it.
    pub(super) fn finish_list(&self, listed: HashSet<u64>, version: &str) {
        let (_order, mut objects) = (self.order.lock(), self.objects.lock());
        let position = version.parse().unwrap_or_default();
        // Restoring etcd may set the versions back.
        let passed = objects.position.max(position);
        let is_gone = |live: &Live| {
            !listed.contains(&self.hasher.hash_one(&live.key)) && number(live).is_none_or(|version| version <= passed)
        };
        let gone = objects.bodies.take_all(is_gone);
        objects.others.retain(|hash| listed.contains(hash));
        objects.position = position;
        drop(objects);
        gone.iter().for_each(|live| self.observer.changed(&live.key, None));
    }

    pub(super) fn enter(&self, phase: Phase) {
        let before = self.phase.send_replace(phase.clone());
        if std::mem::discriminant(&before) != std::mem::discriminant(&phase) {
            // Whoever watches only metadata can do without.
            if let Phase::Failed(error) = phase
                && !self.selection.is_metadata_only
            {
                tracing::warn!(kind = %self.kind.gvk, %error, "cannot list a kind");
            }
            self.observer.kind_changed(&self.kind.gvk);
        }
    }
}
