//! Polls repositories and reads their trees. The only user of `gix`.
//!
//! The `registry` knows which apps want which revisions and what was last found. Each repository has a `worker`
//! thread, which polls when its `schedule` says so, through `remote` or `local`, and hands the registry its answers.

mod commit;
mod disk;
mod error;
mod known;
mod local;
mod objects;
mod range;
mod registry;
mod remote;
mod revision;
mod secret;
mod settings;
mod signature;
#[cfg(test)]
pub(crate) mod tests;
mod tree;
mod url;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

pub use self::disk::open_checkout;
pub use self::error::{Failure, GitError};
pub use self::range::{best_version, is_range, is_whole_version, satisfies};
use self::registry::Registry;
pub use self::remote::{Login, github_app_proof};
pub use self::revision::with_tag_prefix;
pub use self::settings::{Access, Credentials, GitHubApp, Settings};
pub use self::signature::Keyring;
pub use self::tree::Snapshot;
pub use self::url::{RepoUrl, display_url, normalize_url};
use self::worker::Shared;
pub use crate::schedule::Urgency;

/// A revision that an app follows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub url: RepoUrl,
    /// Empty means `HEAD`. A source's `tagPrefix` goes in through [`with_tag_prefix`].
    pub revision: String,
    /// Decides which project-scoped credentials apply.
    pub project: String,
    /// The repository whose content named this one. It lends its login, as it does to its submodules.
    pub via: Option<RepoUrl>,
}

/// What is known of a target. With neither a snapshot nor an error, the first answer is still to come.
#[derive(Clone, Default)]
pub struct Lookup {
    /// The last good state. It outlasts an outage, but not a revision that stops resolving.
    pub snapshot: Option<Snapshot>,
    /// Why the latest attempt failed.
    pub error: Option<Arc<GitError>>,
    /// When the latest finished attempt began.
    pub checked: Option<Instant>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// The snapshot or the error of one of their targets changed, or came for the first time.
    Moved { apps: Vec<String> },
    /// A poll that they asked for ended, and changed nothing for them.
    Checked { apps: Vec<String> },
}

/// One exchange with a repository, for the metrics.
#[derive(Debug, Clone)]
pub struct Request {
    pub repo: String,
    pub kind: RequestKind,
    pub duration: Duration,
    pub failed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    LsRemote,
    Fetch,
}

/// A webhook's claim that a repository, known by any of these URLs, has changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Push {
    pub urls: Vec<String>,
}

/// Follows the revisions that apps want. No method waits for a repository. Polling ends with the last clone.
#[derive(Clone)]
pub struct Git(Arc<Owner>);

struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.registry.lock().close();
    }
}

impl Git {
    pub fn new(
        cache_dir: PathBuf,
        settings: Settings,
        events: UnboundedSender<Event>,
        observe: Arc<dyn Fn(Request) + Send + Sync>,
    ) -> Self {
        let registry = Mutex::new(Registry::new(settings, events));
        Self(Arc::new(Owner(Arc::new(Shared { registry, observe, commons: remote::Commons::new(&cache_dir) }))))
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    /// Failing repositories that the change bears on are tried again at once.
    pub fn configure(&self, settings: Settings) {
        self.shared().update(|registry| registry.configure(settings));
    }

    /// Replaces the app's targets. A repository that nobody uses is polled no more.
    pub fn track(&self, app: &str, targets: &[Target]) {
        self.shared().update(|registry| registry.track(app, targets));
    }

    pub fn lookup(&self, target: &Target) -> Lookup {
        self.shared().registry.lock().lookup(target)
    }

    /// While this stays the same, so does the snapshot of every target.
    pub fn moves(&self) -> u64 {
        self.shared().registry.lock().moves
    }

    /// At one moment, so that two spellings of one branch get one commit.
    pub fn lookup_all(&self, targets: &[Target]) -> Vec<Lookup> {
        let registry = self.shared().registry.lock();
        targets.iter().map(|target| registry.lookup(target)).collect()
    }

    /// Polls for all of the app's targets. Each one's end is told by an [`Event`].
    pub fn refresh(&self, app: &str, urgency: Urgency) {
        self.shared().registry.lock().refresh(app, urgency);
    }

    /// Whether every repository has had a poll that began after this. Asks those that have not, if `may_ask`.
    pub fn has_polled_all(&self, since: std::time::Instant, may_ask: bool) -> bool {
        self.shared().registry.lock().has_polled_all(since, may_ask)
    }

    /// What a webhook would say of these apps' repositories.
    pub fn push_for(&self, apps: &[String]) -> Push {
        Push { urls: self.shared().registry.lock().urls_of(apps) }
    }

    /// For a plugin that is to fetch with it. This may block.
    pub fn login(&self, url: &str, project: &str) -> Result<Login, GitError> {
        let url = RepoUrl::parse(url)?;
        let access = self.shared().registry.lock().access(&url, project);
        Login::new(&url, &access, &self.shared().commons).map_err(|failure| failure.at(&url))
    }

    /// Polls the repositories that a push may concern, and returns how many there are.
    pub fn hint(&self, push: &Push) -> usize {
        let urls: Vec<_> = push.urls.iter().filter_map(|url| RepoUrl::parse(url).ok()).collect();
        self.shared().registry.lock().hint(&urls)
    }
}
