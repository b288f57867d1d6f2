//! Tells whoever listens which apps and sets have changed.

use std::sync::Arc;

use tokio::sync::broadcast;

use crate::cluster::Observer;
use crate::model::key::ResourceKey;
use crate::model::live::Live;

/// A listener that falls further behind has to read everything again.
const BACKLOG: usize = 1024;

/// By id. A change of its state object counts, and so does its going.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Change {
    App(String),
    Set(String),
}

#[derive(Clone)]
pub struct Changes(broadcast::Sender<Change>);

struct Teller {
    changes: Changes,
    change: fn(String) -> Change,
    inner: Arc<dyn Observer>,
}

impl Changes {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    pub fn listen(&self) -> broadcast::Receiver<Change> {
        self.0.subscribe()
    }

    pub fn tell(&self, change: Change) {
        let _ = self.0.send(change);
    }

    pub fn beside(&self, change: fn(String) -> Change, inner: Arc<dyn Observer>) -> Arc<dyn Observer> {
        Arc::new(Teller { changes: self.clone(), change, inner })
    }
}

impl Observer for Teller {
    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>) {
        self.inner.changed(key, live);
        self.changes.tell((self.change)(key.name.clone()));
    }
}
