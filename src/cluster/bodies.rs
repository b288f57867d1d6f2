//! Live objects by their keys, with no second copy of each key.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::model::key::ResourceKey;
use crate::model::live::Live;

#[derive(Default)]
pub(super) struct Bodies(HashSet<ByKey>);

struct ByKey(Arc<Live>);

impl Bodies {
    pub fn get(&self, key: &ResourceKey) -> Option<&Arc<Live>> {
        self.0.get(key).map(|it| &it.0)
    }

    pub fn insert(&mut self, live: Arc<Live>) {
        self.0.replace(ByKey(live));
    }

    pub fn remove(&mut self, key: &ResourceKey) -> bool {
        self.0.remove(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Live>> {
        self.0.iter().map(|it| &it.0)
    }

    pub fn take_all(&mut self, goes: impl Fn(&Live) -> bool) -> Vec<Arc<Live>> {
        self.0.extract_if(|it| goes(&it.0)).map(|it| it.0).collect()
    }
}

impl Borrow<ResourceKey> for ByKey {
    fn borrow(&self) -> &ResourceKey {
        &self.0.key
    }
}

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.key.hash(hasher);
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}
