//! A tree that notes what generators ask of it, so that a commit which changes no answer costs no expansion.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::tree::{ContentId, Entry, EntryKind, Tree, TreeError};

pub struct Noting {
    tree: Arc<dyn Tree>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// Generators look only at names and kinds. `None` is for what is no folder.
    listed: HashMap<String, Option<Arc<[Entry]>>>,
    read: HashMap<String, ContentId>,
    is_unrepeatable: bool,
}

impl Noting {
    pub fn new(tree: Arc<dyn Tree>) -> Self {
        Self { tree, notes: Mutex::default() }
    }

    /// The same notes on another tree, if that gives all the same answers. This blocks on it.
    pub fn carried_to(&self, tree: Arc<dyn Tree>) -> Option<Self> {
        let (notes, next) = (self.notes.lock(), Self::new(tree));
        let is_alike = |then: &Arc<[Entry]>, now: &Arc<[Entry]>| Arc::ptr_eq(then, now) || shape(then).eq(shape(now));
        let holds = !notes.is_unrepeatable
            && notes.listed.iter().all(|(folder, then)| match (then, next.list(folder)) {
                (Some(then), Ok(now)) => is_alike(then, &now),
                (None, Err(TreeError::NotFound { .. })) => true,
                _ => false,
            })
            && notes.read.iter().all(|(path, id)| next.id_of(path) == Some(*id));
        next.notes.lock().read.clone_from(&notes.read);
        holds.then_some(next)
    }

    fn id_of(&self, path: &str) -> Option<ContentId> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let entries = self.tree.list(folder).ok()?;
        entries[entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok()?].id
    }
}

fn shape(entries: &[Entry]) -> impl Iterator<Item = (&str, EntryKind)> {
    entries.iter().map(|entry| (&*entry.name, entry.kind))
}

impl Tree for Noting {
    fn list(&self, dir: &str) -> Result<Arc<[Entry]>, TreeError> {
        let (answer, mut notes) = (self.tree.list(dir), self.notes.lock());
        match &answer {
            Ok(_) | Err(TreeError::NotFound { .. }) => _ = notes.listed.insert(dir.into(), answer.clone().ok()),
            Err(_) => notes.is_unrepeatable = true,
        }
        answer
    }

    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, TreeError> {
        let (answer, id, mut notes) = (self.tree.read(path, limit), self.id_of(path), self.notes.lock());
        match id.filter(|_| answer.is_ok()) {
            Some(id) => _ = notes.read.insert(path.into(), id),
            None => notes.is_unrepeatable = true,
        }
        answer
    }
}
