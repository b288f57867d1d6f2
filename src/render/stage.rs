//! The files that a tool is shown. They are listed first and written only if the tool has to run.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use super::RenderError;
use super::error::LFS_POINTER;
use super::files::{Files, Target};
use super::path::{join, lexical, shown, split};
use crate::model::tree::{ContentId, EntryKind, Tree, TreeError};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TOTAL_MIB: usize = 512;

/// `None` leaves the item out.
type Reader = fn(&Item) -> Result<Option<Vec<u8>>, RenderError>;

/// By path. A folder sorts before what is in it.
#[derive(Clone, Default)]
pub(super) struct Stage(BTreeMap<String, Item>);

#[derive(Clone)]
pub(super) enum Item {
    Folder,
    Link(String),
    Bytes(Arc<[u8]>),
    File(TreeFile),
    /// A `.tgz` of these files.
    Archive(Stage),
}

#[derive(Clone)]
pub(super) struct TreeFile {
    tree: Arc<dyn Tree>,
    path: String,
    id: Option<ContentId>,
    is_executable: bool,
    /// Nothing is known to read it, so it is left out if it is too large or in LFS.
    is_spare: bool,
}

impl Item {
    /// The path of a [`Target::File`].
    pub fn file(files: &Files, path: &str) -> Result<Self, RenderError> {
        TreeFile::new(files, path, false).map(Self::File)
    }

    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Bytes(text.into().into())
    }

    /// What a tool reads at this item's path. Empty for a folder or a link.
    pub fn content(&self) -> Result<Vec<u8>, RenderError> {
        match self {
            Self::Folder | Self::Link(_) => Ok(Vec::new()),
            Self::Bytes(bytes) => Ok(bytes.to_vec()),
            Self::File(file) => match file.tree.read(&file.path, MAX_FILE_BYTES)? {
                bytes if bytes.starts_with(LFS_POINTER.as_bytes()) => {
                    Err(RenderError::LfsPointer { file: file.path.clone() })
                }
                bytes => Ok(bytes),
            },
            Self::Archive(inner) => {
                inner.write_archive(Vec::new(), Compression::fast(), MAX_TOTAL_MIB, Self::unless_spare)
            }
        }
    }

    fn unless_spare(&self) -> Result<Option<Vec<u8>>, RenderError> {
        let is_spare = matches!(self, Self::File(TreeFile { is_spare: true, .. }));
        match self.content() {
            Err(
                RenderError::LfsPointer { .. }
                | RenderError::Tree(TreeError::TooLarge { .. } | TreeError::InLfs { .. }),
            ) if is_spare => Ok(None),
            content => content.map(Some),
        }
    }

    /// As a checkout has it. Nobody knows what a plugin reads, so nothing may be left out for one.
    pub fn verbatim(&self) -> Result<Option<Vec<u8>>, RenderError> {
        let Self::File(file) = self else { return self.content().map(Some) };
        match file.tree.read(&file.path, (MAX_TOTAL_MIB as u64) << 20) {
            Ok(bytes) | Err(TreeError::InLfs { pointer: bytes, .. }) => Ok(Some(bytes)),
            Err(error) => Err(error.into()),
        }
    }
}

impl TreeFile {
    fn new(files: &Files, path: &str, is_spare: bool) -> Result<Self, RenderError> {
        let (folder, name) = split(path);
        let entry = files.look_up(folder, name)?.ok_or_else(|| TreeError::NotFound { path: path.into() })?;
        let is_executable = entry.kind == EntryKind::Executable;
        Ok(Self { tree: files.tree.clone(), path: path.into(), id: entry.id, is_executable, is_spare })
    }
}

impl Stage {
    pub fn put(&mut self, at: impl Into<String>, item: Item) {
        self.0.insert(at.into(), item);
    }

    pub fn get(&self, at: &str) -> Option<&Item> {
        self.0.get(at)
    }

    pub fn remove(&mut self, at: &str) {
        self.0.remove(at);
    }

    /// What is in this folder.
    pub fn under(&self, folder: &str) -> Self {
        let inside =
            |(at, item): (&str, &Item)| Some((at.strip_prefix(folder)?.strip_prefix('/')?.into(), item.clone()));
        Self(self.items().filter_map(inside).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn items(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.0.iter().map(|(at, item)| (at.as_str(), item))
    }

    pub fn nest(&mut self, under: &str, inner: Self) {
        if !under.is_empty() {
            self.put(under, Item::Folder);
        }
        self.0.extend(inner.0.into_iter().map(|(at, item)| (join(under, &at), item)));
    }

    /// Adds what a path of the tree leads to, and the folders and links on the way. A folder's content is not added.
    pub fn add_path(&mut self, root: &str, files: &Files, path: &str) -> Result<Target, RenderError> {
        let mut way = Vec::new();
        let target = files.trace("", path, &mut way)?;
        if let Target::Missing = target {
            return Ok(target);
        }
        for (path, link) in way {
            self.put(join(root, &path), link.map_or(Item::Folder, Item::Link));
        }
        // A file that was rewritten for the tool stays so.
        if let Target::File(path) = &target
            && !matches!(self.0.get(&join(root, path)), Some(Item::Bytes(_)))
        {
            self.put(join(root, path), Item::file(files, path)?);
        }
        Ok(target)
    }

    /// Adds all that is not here yet, but for links that leave the tree and submodules that could not be fetched.
    pub fn add_tree(&mut self, root: &str, files: &Files) -> Result<(), RenderError> {
        self.add_below(root, files, "", true)
    }

    /// Adds all that is in a real folder and all that its links lead to, but for links that leave the tree.
    pub fn add_folder(&mut self, files: &Files, folder: &str) -> Result<(), RenderError> {
        self.add_below("", files, folder, false)
    }

    fn add_below(&mut self, root: &str, files: &Files, top: &str, may_have_gaps: bool) -> Result<(), RenderError> {
        let (mut folders, mut done) = (vec![top.to_owned()], HashSet::new());
        while let Some(folder) = folders.pop() {
            let entries = match files.list(&folder) {
                _ if !done.insert(folder.clone()) => continue,
                Err(RenderError::Tree(_)) if may_have_gaps && folder != top => continue,
                entries => entries?,
            };
            self.put(join(root, &folder), Item::Folder);
            for entry in entries.iter() {
                let path = files.visit(&folder, &entry.name)?;
                match entry.kind {
                    EntryKind::Folder => folders.push(path),
                    EntryKind::Symlink => match self.add_path(root, files, &path) {
                        Ok(Target::Folder(folder)) => folders.push(folder),
                        // A plugin's `init` may yet make what it leads to.
                        Ok(Target::Missing) if !may_have_gaps => {
                            let target = files.read_link(&path, 1)?;
                            if lexical(&folder, &target).is_some() {
                                self.put(join(root, &path), Item::Link(target));
                            }
                        }
                        Err(error @ RenderError::OverLimit { .. }) => return Err(error),
                        _ => continue,
                    },
                    _ if self.0.contains_key(&join(root, &path)) => {}
                    _ => self.put(join(root, &path), Item::File(TreeFile::new(files, &path, true)?)),
                }
            }
        }
        Ok(())
    }

    /// Feeds in all that a tool could learn from these files.
    pub fn hash(&self, hash: &mut Sha256) -> Result<(), RenderError> {
        hash.update((self.0.len() as u64).to_le_bytes());
        for (at, item) in &self.0 {
            feed(hash, at);
            match item {
                Item::Folder => feed(hash, "folder"),
                Item::Link(target) => feed(hash, format!("link {target}")),
                Item::File(TreeFile { id: Some(id), is_executable, .. }) => {
                    feed(hash, [if *is_executable { b"exec" } else { b"file" }, &id.0[..]].concat());
                }
                Item::File(TreeFile { is_spare: true, .. }) => feed(hash, item.content().unwrap_or_default()),
                Item::File(_) | Item::Bytes(_) => feed(hash, [&b"text"[..], &item.content()?].concat()),
                Item::Archive(inner) => {
                    feed(hash, "archive");
                    inner.hash(hash)?;
                }
            }
        }
        Ok(())
    }

    /// Of names and content alone, so it is the same from git and from an archive. Clusters store it.
    pub fn content_hash(&self) -> Result<[u8; 32], RenderError> {
        let mut hash = Sha256::new();
        for (at, item) in self.items().filter(|(_, item)| !matches!(item, Item::Folder)) {
            feed(&mut hash, at);
            match item {
                Item::Archive(inner) => feed(&mut hash, inner.content_hash()?),
                _ => feed(&mut hash, item.content()?),
            }
        }
        Ok(hash.finalize().into())
    }

    /// Writes the files into an empty folder, and returns their size.
    pub fn write(&self, folder: &Path) -> Result<usize, RenderError> {
        self.each(MAX_TOTAL_MIB, Item::unless_spare, |at, item, content| write_item(&folder.join(at), item, content))
    }

    /// Writes the files as a `.tar.gz`.
    pub fn write_archive<W: Write>(
        &self,
        sink: W,
        level: Compression,
        most_mib: usize,
        read: Reader,
    ) -> Result<W, RenderError> {
        let mut archive = tar::Builder::new(GzEncoder::new(sink, level));
        self.each(most_mib, read, |at, item, content| {
            let mut header = tar::Header::new_gnu();
            let (kind, mode) = match item {
                Item::Folder => (tar::EntryType::Directory, 0o755),
                Item::Link(_) => (tar::EntryType::Symlink, 0o777),
                Item::File(TreeFile { is_executable: true, .. }) => (tar::EntryType::Regular, 0o755),
                _ => (tar::EntryType::Regular, 0o644),
            };
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(content.len() as u64);
            match item {
                Item::Link(target) => archive.append_link(&mut header, at, target),
                _ => archive.append_data(&mut header, shown(at), content),
            }
        })?;
        archive.into_inner().and_then(GzEncoder::finish).map_err(|error| RenderError::scratch("an archive", &error))
    }

    /// Links come last, so that nothing is ever written through one.
    fn each(
        &self,
        most_mib: usize,
        read: Reader,
        mut write: impl FnMut(&str, &Item, &[u8]) -> io::Result<()>,
    ) -> Result<usize, RenderError> {
        let (links, others): (Vec<_>, Vec<_>) = self.items().partition(|(_, item)| matches!(item, Item::Link(_)));
        let mut total = 0;
        for (at, item) in others.into_iter().chain(links) {
            let Some(content) = read(item)? else { continue };
            total += content.len();
            if total >> 20 >= most_mib {
                return Err(RenderError::OverLimit { path: at.into(), limit: most_mib, unit: "MiB for one tool" });
            }
            write(at, item, &content).map_err(|error| RenderError::scratch(at, &error))?;
        }
        Ok(total)
    }
}

fn write_item(path: &Path, item: &Item, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(if let Item::Folder = item { path } else { path.parent().unwrap_or(path) })?;
    let mode = match item {
        Item::Folder => return Ok(()),
        Item::Link(target) => return symlink(target, path),
        Item::File(TreeFile { is_executable: true, .. }) => 0o700,
        _ => 0o600,
    };
    fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
}

/// With its length, so that no two lists of parts give the same bytes.
pub(super) fn feed(hash: &mut Sha256, part: impl AsRef<[u8]>) {
    hash.update((part.as_ref().len() as u64).to_le_bytes());
    hash.update(part);
}
