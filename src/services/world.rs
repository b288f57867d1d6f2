//! The cluster as the rounds see it. Reading an object also asks to be woken when it changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, Semaphore};

use crate::cluster::{ApiError, Cluster, Found, Observer, Selection, Watch};
use crate::config::services::Services;
use crate::hosting::Clients;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::services::{self, BROKER, Broker, GROUP, KINDS};
use crate::model::tenancy::Namespaces;

/// Each broker's own, so that a slow one keeps only its own objects waiting.
pub struct Lanes {
    pub calls: Semaphore,
    /// For its schemas, which may take any time to apply.
    pub checks: Arc<Semaphore>,
}

type Decoded = (Arc<Live>, Arc<Broker>);

pub struct World {
    pub cluster: Arc<Cluster>,
    /// Where brokers are registered.
    pub home: String,
    pub timeout: Duration,
    pub clients: Clients,
    namespaces: Namespaces,
    own: Vec<Arc<Watch>>,
    secrets: Arc<Watch>,
    bells: Arc<Bells>,
    /// By name. A catalog is large, and every instance's round reads it.
    brokers: Mutex<HashMap<String, Decoded>>,
    lanes: Mutex<HashMap<String, Arc<Lanes>>>,
}

struct Bells {
    /// For each key, who has read it. An empty name, or namespace and name, stands for all.
    readers: Mutex<HashMap<ResourceKey, HashMap<ResourceKey, Arc<Notify>>>>,
    /// Our own objects. `None` is news of a watch.
    changes: UnboundedSender<Option<ResourceKey>>,
}

impl Observer for Bells {
    fn wants(&self, key: &ResourceKey) -> bool {
        !key.is_secret() || self.readers.lock().contains_key(key)
    }

    fn changed(&self, key: &ResourceKey, _: Option<&Arc<Live>>) {
        let (all_in, readers) =
            (|namespace| ResourceKey::new(&key.group, &key.kind, namespace, ""), self.readers.lock());
        for read in [key, &all_in(&key.namespace), &all_in("")] {
            readers.get(read).into_iter().flat_map(HashMap::values).for_each(|bell| bell.notify_one());
        }
        if key.group == GROUP {
            let _ = self.changes.send(Some(key.clone()));
        }
    }

    fn kind_changed(&self, _: &Gvk) {
        let _ = self.changes.send(None);
    }
}

impl World {
    /// Returns once everything has been listed.
    pub async fn watch(
        cluster: &Arc<Cluster>,
        home: &str,
        settings: &Services,
    ) -> Result<(Arc<Self>, UnboundedReceiver<Option<ResourceKey>>), ApiError> {
        let (changes, heard) = unbounded_channel();
        let bells = Arc::new(Bells { readers: Mutex::default(), changes });
        let start = async |gvk: Gvk| {
            let watch = Watch::start(cluster, cluster.served(&gvk).await?, Selection::default(), bells.clone());
            watch.listed().await.map(|()| watch)
        };
        let mut own = Vec::new();
        for kind in KINDS {
            own.push(start(services::gvk(kind)).await?);
        }
        let world = Self {
            secrets: start(Gvk::new("v1", "Secret")).await?,
            cluster: cluster.clone(),
            home: home.to_owned(),
            timeout: settings.timeout,
            clients: Clients::default(),
            namespaces: Namespaces::new(&settings.namespaces).unwrap_or_default(),
            brokers: Mutex::default(),
            lanes: Mutex::default(),
            own,
            bells,
        };
        Ok((Arc::new(world), heard))
    }

    /// Fails if a CRD has gone. Any other trouble, a watch gets over by itself.
    pub async fn check_watches(&self) -> Result<(), ApiError> {
        match self.own.iter().find(|watch| watch.is_gone()) {
            Some(watch) => watch.listed().await,
            None => Ok(()),
        }
    }

    pub fn serves(&self, key: &ResourceKey) -> bool {
        self.namespaces.has(&key.namespace) || (key.kind == BROKER && key.namespace == self.home)
    }

    fn watch_of(&self, kind: &str) -> &Watch {
        &self.own[KINDS.iter().position(|it| *it == kind).unwrap_or_default()]
    }

    pub fn live(&self, key: &ResourceKey) -> Option<Arc<Live>> {
        self.watch_of(&key.kind).at(&key.namespace, &key.name)
    }

    pub fn lanes(&self, broker: &str) -> Arc<Lanes> {
        let new = || Arc::new(Lanes { calls: Semaphore::new(8), checks: Semaphore::new(1).into() });
        self.lanes.lock().entry(broker.to_owned()).or_insert_with(new).clone()
    }

    fn decoded(&self, broker: Arc<Live>) -> Option<Arc<Broker>> {
        let (mut known, name) = (self.brokers.lock(), &broker.key.name);
        if known.get(name).is_none_or(|(read, _)| !Arc::ptr_eq(read, &broker)) {
            known.insert(name.clone(), (broker.clone(), Arc::new(broker.decode().ok()?)));
        }
        Some(known[name].1.clone())
    }

    pub fn reader<'a>(&'a self, key: &'a ResourceKey, bell: &'a Arc<Notify>) -> Reader<'a> {
        Reader { world: self, key, bell }
    }

    /// The object has gone.
    pub fn forget(&self, key: &ResourceKey) {
        let is_unread =
            |_: &ResourceKey, readers: &mut HashMap<_, _>| readers.remove(key).is_some() && readers.is_empty();
        let unread = Vec::from_iter(self.bells.readers.lock().extract_if(is_unread).map(|(read, _)| read));
        unread.iter().filter(|read| read.is_secret()).for_each(|secret| self.secrets.release(secret));
        if key.kind == BROKER && key.namespace == self.home {
            self.brokers.lock().remove(&key.name);
            self.lanes.lock().remove(&key.name);
        }
    }
}

/// The world, for one object's round.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub world: &'a World,
    pub key: &'a ResourceKey,
    bell: &'a Arc<Notify>,
}

impl Reader<'_> {
    fn listen(self, read: ResourceKey) {
        self.world.bells.readers.lock().entry(read).or_default().insert(self.key.clone(), self.bell.clone());
    }

    /// In the object's own namespace.
    pub fn neighbour(self, kind: &str, name: &str) -> Option<Arc<Live>> {
        let key = services::key(kind, &self.key.namespace, name);
        self.listen(key.clone());
        self.world.live(&key)
    }

    /// In the object's own namespace, as no other is its to read.
    pub async fn secret(self, name: &str) -> Result<Option<Arc<Live>>, ApiError> {
        let key = ResourceKey::new("", "Secret", &self.key.namespace, name);
        self.listen(key.clone());
        match self.world.secrets.find(&self.world.cluster, &key).await {
            Found::Present(live) => Ok(Some(live)),
            Found::Absent => Ok(None),
            Found::Pending | Found::Unknown(_) => Ok(self.world.cluster.get(&key, "v1").await?.map(Arc::new)),
        }
    }

    /// A Secret beside the brokers, past any cache.
    pub async fn login_secret(self, name: &str) -> Result<Option<Value>, ApiError> {
        let key = ResourceKey::new("", "Secret", &self.world.home, name);
        self.listen(key.clone());
        Ok(self.world.cluster.get(&key, "v1").await?.map(|live| live.to_value()))
    }

    /// From the watch, in every namespace that we serve.
    pub fn all(self, kind: &str) -> Vec<Arc<Live>> {
        self.listen(services::key(kind, "", ""));
        let mut all = self.world.watch_of(kind).all();
        all.retain(|live| self.world.serves(&live.key));
        all
    }

    /// From the server, for a decision that a missed object would make unsafe.
    pub async fn list(self, kind: &str, namespace: &str) -> Result<Vec<Live>, ApiError> {
        self.listen(services::key(kind, namespace, ""));
        self.world.cluster.list(&services::gvk(kind), namespace).await
    }

    /// Those that are registered, by name.
    pub fn brokers(self) -> Vec<Arc<Broker>> {
        self.listen(services::key(BROKER, &self.world.home, ""));
        let all = self.world.watch_of(BROKER).all().into_iter().filter(|live| live.key.namespace == self.world.home);
        all.filter_map(|live| self.world.decoded(live)).collect()
    }

    pub fn broker(self, name: &str) -> Option<Arc<Broker>> {
        let key = services::key(BROKER, &self.world.home, Some(name).filter(|name| !name.is_empty())?);
        self.listen(key.clone());
        self.world.decoded(self.world.live(&key)?)
    }

    /// Undoes the listening of [`Self::brokers`].
    pub fn ignore_brokers(self) {
        let all = services::key(BROKER, &self.world.home, "");
        self.world.bells.readers.lock().get_mut(&all).and_then(|readers| readers.remove(self.key));
    }
}
