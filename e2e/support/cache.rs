//! Packages that the tests install on first use.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

/// A folder in the cache, which `install` fills once for each `recipe`.
pub fn installed(name: &str, recipe: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache"));
    let folder = cache.join(format!("windlass/{name}-{}", hex::encode(&Sha256::digest(recipe)[..6])));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("complete").exists() {
        install(&folder);
        fs::write(folder.join("complete"), "").unwrap();
    }
    folder
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
