//! Reads the files that make up a config, and remembers them so that a reload can tell whether any changed.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Also ends the read of a device that has no end.
const MAX_BYTES: u64 = 8 << 20;

/// Each file that was asked for, with the hash of its content or the way that reading it failed.
#[derive(Default, PartialEq)]
pub struct Inputs(Vec<(PathBuf, Result<[u8; 32], io::ErrorKind>)>);

impl Inputs {
    pub fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let content = read_file(path);
        self.0.push((path.into(), content.as_ref().map(|bytes| Sha256::digest(bytes).into()).map_err(io::Error::kind)));
        content
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.iter().map(|(path, _)| path.clone()).collect()
    }
}

/// A file that a person has named.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}
