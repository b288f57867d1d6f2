//! The read-only view of files that a render sees: a commit, or a folder on disk.

use std::collections::HashSet;
use std::sync::Arc;

/// Files under one root.
///
/// Paths are relative to the root, joined by `/`, with no `.` or `..`; the root is `""`. A tree follows no symlink:
/// the caller resolves links, so that the rule which keeps them inside the root stands in one place.
pub trait Tree: Send + Sync {
    /// The entries of a folder, sorted by name. Submodules appear as folders.
    fn list(&self, dir: &str) -> Result<Arc<[Entry]>, TreeError>;

    /// The content of a file, or the target of a symlink. One over `limit` bytes is refused without being loaded.
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, TreeError>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: Box<str>,
    pub kind: EntryKind,
    /// `None` where the tree cannot tell without reading, as on a disk.
    pub id: Option<ContentId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum EntryKind {
    File,
    Executable,
    Symlink,
    Folder,
}

/// Equal ids mean equal content, down to the last file of a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContentId(pub [u8; 20]);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TreeError {
    #[error("{path} does not exist")]
    NotFound { path: String },
    #[error("{path} has {size} bytes, over the limit of {limit}")]
    TooLarge { path: String, size: u64, limit: u64 },
    #[error("cannot read {path}: it is stored in Git LFS, which is not supported; commit the file itself")]
    InLfs { path: String, pointer: Vec<u8> },
    /// The content may exist but cannot be had, so it must never be taken for absent.
    #[error("cannot read {path}: {reason}")]
    Unavailable { path: String, reason: String },
}

/// Some of the folders that both trees have and whose content differs. It lists no others. This blocks on the trees.
pub fn changed_folders(then: &dyn Tree, now: &dyn Tree) -> HashSet<String> {
    const MOST: usize = 1000;
    let (mut changed, mut due) = (HashSet::new(), vec![String::new()]);
    while let Some(folder) = due.pop().filter(|_| changed.len() < MOST) {
        let (Ok(before), Ok(after)) = (then.list(&folder), now.list(&folder)) else { continue };
        for entry in after.iter().filter(|entry| entry.kind == EntryKind::Folder) {
            if before.binary_search_by(|old| old.name.cmp(&entry.name)).is_ok_and(|index| before[index] != *entry) {
                due.push(if folder.is_empty() { entry.name.to_string() } else { format!("{folder}/{}", entry.name) });
            }
        }
        changed.insert(folder);
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::memory::Memory;

    #[test]
    fn only_the_folders_above_a_change_differ() {
        let then = Memory::of(&[("apps/a/x", "1"), ("apps/b/x", "1"), ("base/x", "1")]);
        let mut now = then.clone();
        now.put("apps/b/x", "2");
        assert_eq!(changed_folders(&then, &now), ["", "apps", "apps/b"].map(String::from).into());
    }
}
