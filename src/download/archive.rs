//! Unpacks a tar archive into memory, under limits. No entry touches the disk.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use tar::EntryType;

use super::capped::Capped;
use super::error::{ArchiveError, excerpt};
use super::unpacked::{Leaf, Unpacked};
use crate::model::tree::EntryKind;

pub const LIMITS: Limits = Limits { bytes: 256 << 20, entries: 50_000 };
const MAX_PATH_BYTES: usize = 1024;
/// Folders are walked and dropped by recursion.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: u64,
    /// Folders count, even those that are only implied.
    pub entries: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packing {
    /// Compressed, with everything in one folder.
    Chart,
    TarGzip,
    Tar,
}

pub fn unpack(bytes: &[u8], packing: Packing, limits: Limits) -> Result<Unpacked, ArchiveError> {
    let stream: Box<dyn Read> =
        if packing == Packing::Tar { Box::new(bytes) } else { Box::new(MultiGzDecoder::new(bytes)) };
    // The cap is on the stream, so it also bounds long names and other headers, which `tar` reads whole.
    let mut stream = Capped::new(stream, limits.bytes);
    let tree = read(&mut stream, limits)
        .map_err(|error| if stream.is_exceeded() { ArchiveError::TooLarge(limits.bytes) } else { error })?;
    let cost = (tree.bytes.max(limits.bytes.saturating_sub(stream.left())), tree.entries);
    let mut tree = if packing == Packing::Chart { tree.into_only_folder().ok_or(ArchiveError::NoChart)? } else { tree };
    (tree.bytes, tree.entries) = cost;
    Ok(tree.sealed())
}

fn read(stream: impl Read, limits: Limits) -> Result<Unpacked, ArchiveError> {
    let mut archive = tar::Archive::new(stream);
    let (mut tree, mut entries, mut bytes) = (Unpacked::default(), 0, 0);
    for entry in archive.entries().map_err(|_| ArchiveError::Damaged)? {
        let mut entry = entry.map_err(|_| ArchiveError::Damaged)?;
        if entry.header().entry_type() == EntryType::XGlobalHeader {
            continue;
        }
        let path = entry.path_bytes().into_owned();
        let refuse = |reason| ArchiveError::BadEntry { path: excerpt(&String::from_utf8_lossy(&path)), reason };
        let parts = split(&path).map_err(refuse)?;
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let leaf = match entry.header().entry_type() {
            EntryType::Directory => None,
            // Before it is read into memory.
            _ if entry.size() > limits.bytes - bytes => return Err(ArchiveError::TooLarge(limits.bytes)),
            EntryType::Regular | EntryType::Continuous => Some(file(&mut entry)?),
            EntryType::Symlink => Some(Leaf::new(EntryKind::Symlink, target)),
            EntryType::Link => {
                let linked = split(&target).ok().and_then(|target| tree.leaf(&target));
                Some(linked.ok_or_else(|| refuse("is a hard link to no earlier file of the archive"))?.clone())
            }
            _ => return Err(refuse("is no file, folder or link")),
        };
        // Counted apart from the stream, because a hard link is small there and a whole copy to a renderer.
        bytes += leaf.as_ref().map_or(0, Leaf::size);
        if bytes > limits.bytes {
            return Err(ArchiveError::TooLarge(limits.bytes));
        }
        entries +=
            tree.insert(&parts, leaf).ok_or_else(|| refuse("uses one path as a folder and as a file or link"))?.max(1);
        if entries > limits.entries {
            return Err(ArchiveError::TooMany(limits.entries));
        }
    }
    // gzip's checksum comes after tar's end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(|_| ArchiveError::Damaged)?;
    (tree.bytes, tree.entries) = (bytes, entries);
    Ok(tree)
}

fn file(entry: &mut tar::Entry<impl Read>) -> Result<Leaf, ArchiveError> {
    let mut content = Vec::new();
    if !entry.read_to_end(&mut content).is_ok_and(|count| count as u64 == entry.size()) {
        return Err(ArchiveError::Damaged);
    }
    let executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
    Ok(Leaf::new(if executable { EntryKind::Executable } else { EntryKind::File }, content))
}

fn split(path: &[u8]) -> Result<Vec<&str>, &'static str> {
    let path = str::from_utf8(path).ok().filter(|path| !path.contains('\0')).ok_or("has a name that is not text")?;
    // Helm takes a backslash for a separator too, for charts that were packed on Windows.
    let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if path.starts_with(['/', '\\']) || parts.contains(&"..") {
        return Err("has a path that is absolute or holds `..`");
    }
    if path.len() > MAX_PATH_BYTES || parts.len() > MAX_DEPTH {
        return Err("has a path that is too long");
    }
    Ok(parts)
}
