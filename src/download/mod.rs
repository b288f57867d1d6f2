//! Fetches Helm charts, OCI artifacts and plain files, so that no rendering tool needs credentials or the network.
//!
//! `fetch` answers one request. A `site` says which login goes where, `memo` keeps what may change (indexes, tags)
//! in memory, and `store` keeps content on disk.

mod address;
mod archive;
mod capped;
mod digest;
mod error;
mod fetch;
mod http;
mod index;
mod json;
mod memo;
mod oci;
mod site;
mod store;
#[cfg(test)]
mod tests;
mod unpacked;
mod version;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

pub use self::address::is_loopback;
use self::archive::Packing;
use self::digest::Sum;
pub use self::error::DownloadError;
use self::error::{ArchiveError, excerpt};
use self::fetch::{Fetch, Found, Listing};
use self::memo::{Freshness, Memo};
use self::store::{Blob, Store};
pub use self::unpacked::Unpacked;
use crate::git;

const MAX_INDEX_BYTES: u64 = 256 << 20;
const MAX_ARCHIVE_BYTES: u64 = 128 << 20;
const MAX_FILE_BYTES: u64 = crate::model::yaml::MAX_BYTES as u64;

/// Print it with `Display`, which leaves out a login or a query that is written into the URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Want {
    Chart {
        /// An http(s) URL, `oci://host/path`, `host/path`, or a repository Secret's name as `@name` or `alias:name`.
        repo: String,
        name: String,
        /// A version or a range. Empty means the newest.
        version: String,
        /// Whether the repository's login also goes to a chart that its index places on another host.
        pass_credentials: bool,
    },
    /// The revision is a tag, a digest or a range.
    Artifact { url: String, revision: String },
    /// No stored login is sent for a file.
    File { url: String },
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chart { repo, name, version, .. } => {
                let version = if version.is_empty() { "*" } else { version };
                write!(f, "chart {} {} from {}", excerpt(name), excerpt(version), address::shown(repo))
            }
            Self::Artifact { url, revision } => write!(f, "{} at {:?}", address::shown(url), excerpt(revision)),
            Self::File { url } => f.write_str(&address::shown(url)),
        }
    }
}

/// While one lives, the cache does not evict its content.
#[derive(Clone)]
pub struct Fetched {
    /// A chart's version, the digest of an artifact's manifest, or a file's SHA-256 in hex.
    pub revision: String,
    /// Whether the same [`Want`] may mean other content later.
    pub floats: bool,
    /// Why the server could not be asked, if this is an earlier answer.
    pub stale: Option<String>,
    /// Of the archive or the file.
    pub sha256: [u8; 32],
    packing: Option<Packing>,
    blob: Arc<Blob>,
}

impl Fetched {
    /// The archive or the file. Blocks.
    pub fn bytes(&self) -> Result<Arc<[u8]>, DownloadError> {
        self.blob.read().ok_or(DownloadError::Vanished)
    }

    /// The archive's files, without a chart's top folder. Blocks, and unpacks anew each time.
    pub fn tree(&self) -> Result<Arc<Unpacked>, DownloadError> {
        Ok(Arc::new(archive::unpack(&self.bytes()?, self.packing.ok_or(ArchiveError::Damaged)?, archive::LIMITS)?))
    }
}

/// The files of a chart's archive, without its top folder.
pub fn unpack_chart(bytes: &[u8]) -> Result<Arc<Unpacked>, DownloadError> {
    Ok(Arc::new(archive::unpack(bytes, Packing::Chart, archive::LIMITS)?))
}

pub struct Downloads {
    /// With the time of their last change.
    settings: Mutex<(Arc<git::Settings>, Instant)>,
    http: http::Http,
    grants: oci::Grants,
    store: Arc<Store>,
    indexes: Memo<Arc<Listing>>,
    tags: Memo<Arc<[String]>>,
    digests: Memo<Sum>,
    /// How the last download of each of the store's records went.
    contents: Memo<()>,
}

impl Downloads {
    pub fn new(folder: PathBuf, settings: git::Settings, limit_bytes: u64) -> Self {
        Self {
            settings: Mutex::new((Arc::new(settings), Instant::now())),
            http: http::Http::default(),
            grants: oci::Grants::default(),
            store: Arc::new(Store::new(&folder, limit_bytes)),
            indexes: Memo::default(),
            tags: Memo::default(),
            digests: Memo::default(),
            contents: Memo::default(),
        }
    }

    /// After a change, whatever has failed is asked again at its next use.
    pub fn configure(&self, settings: git::Settings) {
        let mut current = self.settings.lock();
        if *current.0 != settings {
            *current = (Arc::new(settings), Instant::now());
            self.grants.clear();
        }
    }

    /// An answer that may change is asked for again if it came before `not_before`. With `anew`, a pinned one is too.
    ///
    /// Equal requests share one download. If its caller is dropped, the next in line starts it over.
    pub async fn get(
        &self,
        want: &Want,
        project: &str,
        not_before: Instant,
        anew: bool,
    ) -> Result<Fetched, DownloadError> {
        let (settings, configured) = self.settings.lock().clone();
        let fetch = Fetch { downloads: self, settings, project, freshness: Freshness { not_before, configured }, anew };
        let failed = |failure| DownloadError::Failed { what: want.to_string(), failure };
        // Boxed, so that the futures of our callers stay small.
        let Found { held, floats, outage } = Box::pin(fetch.run(want)).await.map_err(failed)?;
        let (stale, record) = (outage.map(|outage| failed(outage).to_string()), held.record);
        let (revision, sha256, packing) = (record.revision, record.sha256, record.packing);
        Ok(Fetched { revision, floats, stale, sha256, packing, blob: held.blob })
    }

    /// The URL that `@name` or `alias:name` stands for.
    pub fn resolve_alias(&self, repo: &str, project: &str) -> Option<String> {
        self.settings().named_repository(address::alias(repo.trim())?, project)
    }

    /// Whether a stored login would be sent for any chart of this repository.
    pub fn has_login(&self, repo_url: &str, project: &str) -> bool {
        let settings = self.settings();
        let url = self.resolve_alias(repo_url, project).unwrap_or_else(|| repo_url.trim().to_owned());
        if address::is_http(&url) {
            return site::has_login(&settings.chart_access(&url, project).credentials);
        }
        let url = format!("oci://{}", url.strip_prefix("oci://").unwrap_or(&url).trim_end_matches('/'));
        site::has_login(&settings.registry_access(&url, project).0.credentials)
            || settings.credentials_beneath(&url, project).any(site::has_login)
    }

    fn settings(&self) -> Arc<git::Settings> {
        self.settings.lock().0.clone()
    }
}
