//! Every app and set in brief, kept up to date for as long as someone looks. All who look share it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Portal;
use crate::daemon::Change;
use crate::git::with_tag_prefix;
use crate::model::meta::ObjectMeta;
use crate::task::{Task, blocking};
use crate::verbs::holds::Owner;
use crate::verbs::record::{self, Record};
use crate::verbs::summary::Summary;

/// Changes within this time go out as one.
const BATCH: Duration = Duration::from_millis(250);

/// All that a permission for an app or a set goes by.
pub struct Identity {
    pub kind: Owner,
    pub id: String,
    pub project: String,
    pub namespace: String,
    pub name: String,
}

impl Identity {
    pub fn new(kind: Owner, home: &str, metadata: &ObjectMeta, project: &str) -> Self {
        let (namespace, name) = (metadata.namespace.clone(), metadata.name.clone());
        Self { kind, id: record::id(home, metadata), project: record::or(project, "default").into(), namespace, name }
    }

    pub fn of_app(home: &str, record: &Record) -> Self {
        Self::new(Owner::App, home, &record.app.metadata, record.project())
    }
}

/// It is replaced whenever anything of its app or set changes.
pub struct Entry {
    pub identity: Identity,
    /// `None` for a set.
    pub summary: Option<Box<RawValue>>,
    /// The URL and the revision of each source.
    pub(super) sources: Vec<(String, String)>,
}

pub type Entries = Arc<[Arc<Entry>]>;

/// Dropping it ends the work.
pub struct Overview {
    entries: watch::Receiver<Option<Entries>>,
    _task: Task<()>,
}

impl Overview {
    pub fn start(portal: Portal) -> Self {
        let (sender, entries) = watch::channel(None);
        Self { entries, _task: Task::spawn(follow(portal, sender), || ()) }
    }

    /// It holds `None` until the first is ready.
    pub fn subscribe(&self) -> watch::Receiver<Option<Entries>> {
        self.entries.clone()
    }

    /// `None` only if the work has died.
    pub async fn entries(&self) -> Option<Entries> {
        self.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }
}

type Known = BTreeMap<(Owner, String), Arc<Entry>>;

async fn follow(portal: Portal, sender: watch::Sender<Option<Entries>>) {
    // `None` stands for everything.
    let (mut feed, mut known, mut due) = (portal.0.home.changes.listen(), Known::new(), None);
    loop {
        let portal = portal.clone();
        known = blocking(move || portal.revise(known, due)).await;
        sender.send_replace(Some(known.values().cloned().collect()));
        due = Some(HashSet::new());
        let (mut heard, end) = (feed.recv().await, Instant::now() + BATCH);
        loop {
            match heard {
                Ok(change) => _ = due.as_mut().map(|due| due.insert(change)),
                Err(RecvError::Lagged(_)) => due = None,
                Err(RecvError::Closed) => return,
            }
            match timeout_at(end, feed.recv()).await {
                Ok(next) => heard = next,
                Err(_) => break,
            }
        }
    }
}

impl Portal {
    fn revise(&self, mut known: Known, due: Option<HashSet<Change>>) -> Known {
        let home = &self.0.home;
        let due = due.unwrap_or_else(|| {
            known.clear();
            let sets = home.sets.iter().flat_map(|sets| sets.all()).map(|it| Change::Set(home.apps.id(&it.key)));
            home.apps.all().iter().map(|it| Change::App(home.apps.id(&it.key))).chain(sets).collect()
        });
        for change in due {
            let (entry, key) = match change {
                Change::App(id) => (self.record(&id).map(|record| self.entry(&record)), (Owner::App, id)),
                Change::Set(id) => {
                    let entry = |identity| Entry { identity, summary: None, sources: Vec::new() };
                    (self.set_identity(&id).map(entry), (Owner::Set, id))
                }
            };
            match entry {
                Some(entry) => known.insert(key, Arc::new(entry)),
                None => known.remove(&key),
            };
        }
        known
    }

    fn entry(&self, record: &Record) -> Entry {
        let sources = record.app.spec.all_sources().iter();
        Entry {
            identity: Identity::of_app(self.namespace(), record),
            summary: to_raw_value(&Summary::of(self.namespace(), record)).ok(),
            sources: sources
                .map(|it| (it.repo_url.clone(), with_tag_prefix(&it.target_revision, &it.tag_prefix)))
                .collect(),
        }
    }
}
