//! The live objects of the kinds that apps manage. A kind is watched from its first use until its last.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Cluster, Found, Kind, Observer, Selection, Watch};
use crate::health::conventions::is_custom;
use crate::model::key::{Gvk, ResourceKey};

pub struct Store {
    cluster: Arc<Cluster>,
    observer: Arc<dyn Observer>,
    /// By kind and namespace. The empty one stands for the whole cluster.
    watches: Mutex<HashMap<(Gvk, String), Arc<Watch>>>,
    /// Runs while a custom kind is watched.
    definitions: Mutex<Option<Arc<Watch>>>,
    /// Our login may be good for only some namespaces.
    is_by_namespace: AtomicBool,
}

impl Store {
    pub fn new(cluster: Arc<Cluster>, observer: Arc<dyn Observer>) -> Self {
        Self {
            cluster,
            observer,
            watches: Mutex::default(),
            definitions: Mutex::default(),
            is_by_namespace: false.into(),
        }
    }

    pub fn set_by_namespace(&self, is_so: bool) {
        if self.is_by_namespace.swap(is_so, Relaxed) != is_so {
            self.clear();
        }
    }

    /// Each kind is listed afresh at its next use.
    pub fn clear(&self) {
        self.watches.lock().clear();
        *self.definitions.lock() = None;
    }

    /// The observer must want `key`.
    pub async fn find(&self, kind: &Arc<Kind>, key: &ResourceKey) -> Found {
        let watch = {
            let mut watches = self.watches.lock();
            let namespace = if self.is_by_namespace.load(Relaxed) { key.namespace.as_str() } else { "" };
            let place = (kind.gvk.clone(), namespace.to_owned());
            let running = watches.get(&place).filter(|watch| !watch.is_gone()).cloned();
            running.unwrap_or_else(|| {
                if is_custom(&kind.gvk.group) && !self.is_by_namespace.load(Relaxed) {
                    self.definitions.lock().get_or_insert_with(|| self.cluster.watch_definitions());
                }
                let watch =
                    Watch::start(&self.cluster, kind.clone(), Selection::namespace(namespace), self.observer.clone());
                watches.insert(place, watch.clone());
                watch
            })
        };
        watch.find(&self.cluster, key).await
    }

    /// Lets go of objects that nobody wants any more, and of each kind that is not `in_use`.
    pub fn release(&self, keys: &[ResourceKey], in_use: impl Fn(&Gvk) -> bool) {
        let mut watches = self.watches.lock();
        watches.retain(|(gvk, _), _| in_use(gvk));
        self.definitions.lock().take_if(|_| !watches.keys().any(|(gvk, _)| is_custom(&gvk.group)));
        for ((gvk, _), watch) in watches.iter() {
            keys.iter().filter(|key| key.is(&gvk.group, &gvk.kind)).for_each(|key| watch.release(key));
        }
    }

    pub fn watched_kinds(&self) -> usize {
        self.watches.lock().len()
    }
}
