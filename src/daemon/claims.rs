//! Which apps care about which objects. At the start it is rebuilt from every app's `status.resources`.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;

use super::queue::{Priority, Queue};
use crate::cluster::Observer;
use crate::model::application::ApplicationStatus;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// Git has it for this app.
    Wants,
    /// It is only in the app's inventory.
    Had,
}

#[derive(Clone, Default, PartialEq)]
pub struct AppClaims {
    pub objects: HashMap<ResourceKey, Claim>,
    pub kinds: HashSet<Gvk>,
    /// No pass here looks at the app, so its objects need not be watched or kept.
    pub is_hearsay: bool,
}

impl AppClaims {
    /// What an app wanted and had when its status was last written.
    pub fn recorded(status: &ApplicationStatus) -> Self {
        let entries = || status.inventory();
        Self {
            objects: entries()
                .map(|it| (it.key(), if it.requires_pruning { Claim::Had } else { Claim::Wants }))
                .collect(),
            kinds: entries().map(|entry| entry.key().at_version(&entry.version)).collect(),
            is_hearsay: false,
        }
    }

    /// The same of another replica's app. One that is being deleted wants nothing.
    pub fn heard_of(status: &ApplicationStatus, is_deleting: bool) -> Self {
        let mut objects = Self::recorded(status).objects;
        objects.values_mut().filter(|_| is_deleting).for_each(|claim| *claim = Claim::Had);
        Self { objects, kinds: HashSet::new(), is_hearsay: true }
    }
}

pub struct Claims {
    index: RwLock<Index>,
    queue: Arc<Queue>,
}

/// Each key, kind and app name is held once.
#[derive(Default)]
struct Index {
    by_app: HashMap<Arc<str>, Held>,
    by_object: HashMap<Arc<ResourceKey>, Vec<(Arc<str>, Claim)>>,
    users_of_kind: HashMap<Arc<Gvk>, usize>,
}

#[derive(Default)]
struct Held {
    objects: Box<[(Arc<ResourceKey>, Claim)]>,
    kinds: Box<[Arc<Gvk>]>,
    is_hearsay: bool,
}

impl Held {
    fn equals(&self, claims: &AppClaims) -> bool {
        (self.objects.len(), self.kinds.len(), self.is_hearsay)
            == (claims.objects.len(), claims.kinds.len(), claims.is_hearsay)
            && self.objects.iter().all(|(key, claim)| claims.objects.get(&**key) == Some(claim))
            && self.kinds.iter().all(|gvk| claims.kinds.contains(&**gvk))
    }
}

/// The map's own copy of the key, if it has one.
fn shared<K: Hash + Eq, V>(map: &HashMap<Arc<K>, V>, key: K) -> Arc<K> {
    map.get_key_value(&key).map_or_else(|| Arc::new(key), |(known, _)| known.clone())
}

impl Claims {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self { index: RwLock::default(), queue }
    }

    /// Replaces an app's claims, and wakes each other app whose object that concerns. Returns the objects that the app
    /// let go of, or `None` if it let go of no object and no kind.
    pub fn set(&self, app: &str, claims: AppClaims) -> Option<Vec<ResourceKey>> {
        if self.index.read().by_app.get(app).is_some_and(|held| held.equals(&claims)) {
            return None;
        }
        let Index { by_app, by_object, users_of_kind } = &mut *self.index.write();
        let (app, before) = by_app.remove_entry(app).unwrap_or_else(|| (app.into(), Held::default()));
        let dropped: Vec<_> =
            before.objects.iter().map(|(key, _)| key).filter(|key| !claims.objects.contains_key(&***key)).collect();
        let is_left = claims.is_hearsay && !before.is_hearsay;
        let let_go = is_left || !dropped.is_empty() || before.kinds.iter().any(|gvk| !claims.kinds.contains(&**gvk));
        let held = Held {
            objects: claims.objects.into_iter().map(|(key, claim)| (shared(by_object, key), claim)).collect(),
            kinds: claims.kinds.into_iter().map(|gvk| shared(users_of_kind, gvk)).collect(),
            is_hearsay: claims.is_hearsay,
        };
        let kept = held.objects.iter().map(|(key, claim)| (key, Some(*claim)));
        for (key, claim) in kept.chain(dropped.iter().map(|key| (*key, None))) {
            let apps = by_object.entry(key.clone()).or_default();
            if apps.extract_if(.., |(other, _)| *other == app).last().map(|(_, claim)| claim) != claim {
                apps.iter().for_each(|(other, _)| self.queue.wake(other, Priority::Work));
            }
            apps.reserve_exact(usize::from(claim.is_some()));
            apps.extend(claim.map(|claim| (app.clone(), claim)));
            if apps.is_empty() {
                by_object.remove(key);
            }
        }
        held.kinds.iter().for_each(|gvk| *users_of_kind.entry(gvk.clone()).or_default() += 1);
        before.kinds.iter().for_each(|gvk| _ = users_of_kind.entry(gvk.clone()).and_modify(|users| *users -= 1));
        users_of_kind.retain(|_, users| *users > 0);
        if !(held.objects.is_empty() && held.kinds.is_empty()) {
            by_app.insert(app, held);
        }
        let released = if is_left { before.objects.iter().map(|(key, _)| key).collect() } else { dropped };
        let_go.then(|| released.into_iter().map(|key| ResourceKey::clone(key)).collect())
    }

    pub fn of(&self, app: &str) -> AppClaims {
        let index = self.index.read();
        let copy = |held: &Held| AppClaims {
            objects: held.objects.iter().map(|(key, claim)| (ResourceKey::clone(key), *claim)).collect(),
            kinds: held.kinds.iter().map(|gvk| Gvk::clone(gvk)).collect(),
            is_hearsay: false,
        };
        index.by_app.get(app).map(copy).unwrap_or_default()
    }

    /// Whether a pass here has made the app's claims.
    pub fn is_firsthand(&self, app: &str) -> bool {
        self.index.read().is_firsthand(app)
    }

    pub fn is_wanted_by(&self, app: &str, key: &ResourceKey) -> bool {
        self.index.read().wanting(key).any(|it| it == app)
    }

    /// Another app that wants the object.
    pub fn heir(&self, of_app: &str, key: &ResourceKey) -> Option<String> {
        self.index.read().wanting(key).filter(|app| *app != of_app).min().map(str::to_owned)
    }

    pub fn is_in_use(&self, gvk: &Gvk) -> bool {
        self.index.read().users_of_kind.contains_key(gvk)
    }
}

impl Index {
    fn is_firsthand(&self, app: &str) -> bool {
        self.by_app.get(app).is_some_and(|held| !held.is_hearsay)
    }

    fn watching(&self, key: &ResourceKey) -> impl Iterator<Item = &str> {
        self.by_object.get(key).into_iter().flatten().map(|(app, _)| &**app).filter(|app| self.is_firsthand(app))
    }

    fn wanting(&self, key: &ResourceKey) -> impl Iterator<Item = &str> {
        self.by_object.get(key).into_iter().flatten().filter(|(_, claim)| *claim == Claim::Wants).map(|(app, _)| &**app)
    }
}

impl Observer for Claims {
    fn wants(&self, key: &ResourceKey) -> bool {
        self.index.read().watching(key).next().is_some()
    }

    fn changed(&self, key: &ResourceKey, _: Option<&Arc<Live>>) {
        self.index.read().watching(key).for_each(|app| self.queue.wake(app, Priority::Work));
    }

    fn kind_changed(&self, gvk: &Gvk) {
        let index = self.index.read();
        let users = index.by_app.iter().filter(|(_, held)| held.kinds.iter().any(|it| **it == *gvk));
        users.for_each(|(app, _)| self.queue.wake(app, Priority::Work));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_answers_as_the_last_claims_of_each_app_do() {
        let (mut random, queue) = (fastrand::Rng::with_seed(8), Arc::new(Queue::default()));
        let (claims, mut model) = (Claims::new(queue), HashMap::<&str, AppClaims>::new());
        let (apps, keys) = (["a", "b", "c"], ["A", "B", "C"].map(|kind| ResourceKey::new("", kind, "", "x")));
        for _ in 0..500 {
            let (app, choices) = (random.choice(apps).unwrap(), [None, Some(Claim::Had), Some(Claim::Wants)]);
            let objects: HashMap<_, _> =
                keys.iter().filter_map(|key| Some((key.clone(), random.choice(choices)??))).collect();
            let new = AppClaims {
                kinds: objects.keys().map(|key| key.at_version("v1")).collect(),
                objects,
                is_hearsay: false,
            };
            let mut lost = model.insert(app, new.clone()).unwrap_or_default().objects;
            lost.retain(|key, _| !new.objects.contains_key(key));
            let dropped = claims.set(app, new.clone()).unwrap_or_default();
            assert!(
                claims.of(app) == new && dropped.len() == lost.len() && dropped.iter().all(|it| lost.contains_key(it))
            );
            for key in &keys {
                let claim = |app: &str| model.get(app).and_then(|it| it.objects.get(key)).copied();
                let heir = apps.into_iter().find(|it| *it != app && claim(it) == Some(Claim::Wants));
                let is_claimed = apps.into_iter().any(|it| claim(it).is_some());
                assert_eq!(claims.heir(app, key).as_deref(), heir);
                assert_eq!([claims.wants(key), claims.is_in_use(&key.at_version("v1"))], [is_claimed; 2]);
            }
        }
    }
}
