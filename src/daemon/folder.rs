//! The cache folder's lock and identity. Together they let a restart reclaim its Lease at once.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("cannot use the cache folder {path}: {source}; set cacheDir to a folder that this user can write")]
    Unusable { path: PathBuf, source: io::Error },
    #[error("another windlass is using the cache folder {path}; give each its own cacheDir")]
    InUse { path: PathBuf },
}

pub struct Folder {
    pub id: String,
    /// The kernel drops the lock however the process ends.
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, FolderError> {
        let unusable = |source| FolderError::Unusable { path: path.to_owned(), source };
        // Repositories may hold Secrets.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let options = File::options().read(true).write(true).create(true).truncate(false).clone();
        let mut file = options.open(path.join("identity")).map_err(unusable)?;
        match file.try_lock() {
            Ok(()) => Ok(Self { id: read_or_make_id(&mut file).map_err(unusable)?, _lock: file }),
            Err(TryLockError::WouldBlock) => Err(FolderError::InUse { path: path.to_owned() }),
            Err(TryLockError::Error(source)) => Err(unusable(source)),
        }
    }
}

fn read_or_make_id(file: &mut File) -> io::Result<String> {
    let mut stored = Vec::new();
    file.take(64).read_to_end(&mut stored)?;
    if stored.len() == 16 && stored.iter().all(u8::is_ascii_hexdigit) {
        return Ok(String::from_utf8_lossy(&stored).into_owned());
    }
    let id = format!("{:016x}", fastrand::u64(..));
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(id.as_bytes())?;
    Ok(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_kept_and_a_damaged_one_is_replaced() {
        let read = |content: &[u8]| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(content).unwrap();
            file.rewind().unwrap();
            let first = read_or_make_id(&mut file).unwrap();
            file.rewind().unwrap();
            assert_eq!(read_or_make_id(&mut file).unwrap(), first);
            first
        };
        assert_eq!(read(b"0123456789abcdef"), "0123456789abcdef");
        assert_eq!(read(b"\xff rubbish that is longer than an id").len(), 16);
    }

    #[test]
    fn nobody_else_can_enter_a_folder_that_we_made() {
        let parent = tempfile::tempdir().unwrap();
        let _folder = Folder::lock(&parent.path().join("windlass/argocd")).unwrap();
        for made in ["windlass", "windlass/argocd"] {
            let mode = std::os::unix::fs::MetadataExt::mode(&fs::metadata(parent.path().join(made)).unwrap());
            assert_eq!(mode & 0o777, 0o700, "{made}");
        }
    }

    #[test]
    fn one_process_has_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let _first = Folder::lock(folder.path()).unwrap();
        assert!(matches!(Folder::lock(folder.path()), Err(FolderError::InUse { .. })));
    }
}
