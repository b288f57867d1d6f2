//! Starts the watches of a kind over when its CRD changes.
//!
//! The API server goes on serving a running watch by the old schema, which hides each new field and keeps a dropped
//! version alive.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Cluster, Kind, Observer, Selection, Watch};
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::Live;

/// Nothing shows when a change is in force: most often at once, and on the last of several servers in some seconds.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(5)];

struct Generations {
    cluster: Weak<Cluster>,
    seen: Mutex<HashMap<String, u64>>,
}

impl Observer for Generations {
    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>) {
        let Some(generation) = live.map(|live| live.to_value()["metadata"].count("generation")) else {
            self.seen.lock().remove(&key.name);
            return;
        };
        if self.seen.lock().insert(key.name.clone(), generation).is_some_and(|earlier| earlier != generation) {
            self.cluster.upgrade().inspect(|cluster| cluster.note_redefinition(&key.name));
        }
    }
}

impl Cluster {
    /// Changes are heard of for as long as the answer is kept.
    pub(super) fn watch_definitions(self: &Arc<Self>) -> Arc<Watch> {
        let kind =
            Kind::known("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false);
        let observer = Generations { cluster: Arc::downgrade(self), seen: Mutex::default() };
        Watch::start(self, kind.into(), Selection::default().metadata_only(), Arc::new(observer))
    }

    pub fn note_redefinition(self: &Arc<Self>, crd: &str) {
        let (cluster, crd) = (self.clone(), crd.to_owned());
        tokio::spawn(async move {
            for pause in PAUSES {
                tokio::time::sleep(pause).await;
                let watches = Vec::from_iter(cluster.watches.lock().iter().filter_map(Weak::upgrade));
                let is_its = |it: &&Arc<Watch>| crd.split_once('.') == Some((&it.kind.plural, &it.kind.gvk.group));
                watches.iter().filter(is_its).for_each(|watch| watch.restart(&cluster));
            }
        });
    }
}
