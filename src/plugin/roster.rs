//! Which plugins there are, from the sockets in one folder.

use std::collections::BTreeMap;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use super::{CallError, Plugin};
use crate::model::plugin::{ConfigManagementPlugin, Discovery, FileRule};

/// How long a plugin that has gone is taken to be restarting.
const GRACE: Duration = Duration::from_secs(120);
const GREETING: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Roster {
    /// In the order in which they are asked. One that is not running stays in here for a while, so that its apps fail
    /// and do not pass to another tool.
    pub plugins: Arc<[Arc<Plugin>]>,
    /// Those that are not running, whether in `plugins` or not.
    absent: BTreeMap<String, Absence>,
}

#[derive(Clone)]
struct Absence {
    reason: String,
    /// Until when it may well come, and claim apps that we cannot tell.
    awaited_until: Option<Instant>,
}

/// One line of `windlass plugin list`. It is stored in clusters and read by scripts, so its fields must stay.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listing {
    pub name: String,
    pub registered: bool,
    pub discovery: String,
    pub reads: Vec<String>,
    pub provide_git_creds: bool,
    pub message: String,
}

impl Roster {
    /// For a daemon that starts beside its sidecars, and knows their names from an earlier run.
    pub fn awaiting(names: impl IntoIterator<Item = String>) -> Self {
        let absence = Absence { reason: NO_SOCKET.into(), awaited_until: Some(Instant::now() + GRACE) };
        Self { absent: names.into_iter().map(|name| (name, absence.clone())).collect(), ..Self::default() }
    }

    /// `declared` are the plugins that are meant to run.
    pub async fn next(&self, folder: &Path, declared: &[ConfigManagementPlugin]) -> std::io::Result<Self> {
        let looks = sockets(folder)?.into_iter().map(async |(name, socket, instance)| {
            let found = self.look(&name, &socket, &instance).await;
            (name, found)
        });
        Ok(self.after(join_all(looks).await.into_iter().collect(), declared, Instant::now()))
    }

    async fn look(&self, name: &str, socket: &Path, instance: &str) -> Result<Arc<Plugin>, CallError> {
        let look = async {
            match self.plugins.iter().find(|known| known.socket == socket && known.instance == instance) {
                // A server that is killed leaves its socket behind.
                Some(known) => UnixStream::connect(socket).await.map(|_| known.clone()).or(Err(CallError::Unreachable)),
                None => Plugin::meet(name, socket, instance).await.map(Arc::new),
            }
        };
        tokio::time::timeout(GREETING, look).await.unwrap_or(Err(CallError::TimedOut(String::new())))
    }

    fn after(
        &self,
        mut found: BTreeMap<String, Result<Arc<Plugin>, CallError>>,
        declared: &[ConfigManagementPlugin],
        now: Instant,
    ) -> Self {
        let declared: BTreeMap<_, _> = declared.iter().map(|it| (it.full_name(), it.spec.discovery())).collect();
        let known = self.plugins.iter().map(|plugin| &plugin.name).chain(self.absent.keys());
        let mut names: Vec<_> = found.keys().chain(known).chain(declared.keys()).cloned().collect();
        // Argo CD goes by the sockets' names, so `a-2` comes before `a`.
        names.sort_by_cached_key(|name| format!("{name}.sock"));
        names.dedup();
        let (mut plugins, mut absent) = (Vec::new(), BTreeMap::new());
        for name in names {
            let (earlier, rule) = (self.plugins.iter().find(|plugin| plugin.name == name), declared.get(&name));
            let error = match found.remove(&name) {
                Some(Ok(plugin)) => {
                    plugins.push(plugin);
                    continue;
                }
                other => other.and_then(Result::err),
            };
            let is_stale = matches!(error, None | Some(CallError::Unreachable));
            let awaited_until = match self.absent.get(&name) {
                // It claims no app, so none has to wait for it.
                _ if earlier.is_none() && rule == Some(&Discovery::None) => None,
                Some(absence) if absence.awaited_until.is_some() || is_stale => absence.awaited_until,
                None if earlier.is_none() && rule.is_none() && is_stale => None,
                _ => Some(now + GRACE),
            };
            let is_awaited = awaited_until.is_some_and(|until| now < until);
            plugins.extend(match (earlier, rule) {
                // Without its last rule, every app would have to wait for it.
                (Some(earlier), _) if is_awaited && (!earlier.instance.is_empty() || rule.is_none()) => {
                    Some(earlier.clone())
                }
                (_, Some(discovery @ Discovery::Files(_))) => Some(Arc::new(Plugin::expected(&name, discovery))),
                _ => None,
            });
            if is_awaited || error.is_some() || rule.is_some() {
                let reason = error.map_or(NO_SOCKET.into(), |error| error.to_string());
                absent.insert(name, Absence { reason, awaited_until });
            }
        }
        Self { plugins: if *plugins == *self.plugins { self.plugins.clone() } else { plugins.into() }, absent }
    }

    pub fn is_running(&self, name: &str) -> bool {
        !self.absent.contains_key(name) && self.plugins.iter().any(|plugin| plugin.name == name)
    }

    /// One that may yet come, and whose rules we do not know.
    pub fn awaited(&self) -> Option<&str> {
        let is_due = |absence: &Absence| absence.awaited_until.is_some_and(|until| Instant::now() < until);
        let is_unknown = |name: &String| self.plugins.iter().all(|plugin| plugin.name != *name);
        self.absent.iter().find(|(name, absence)| is_due(absence) && is_unknown(name)).map(|(name, _)| name.as_str())
    }

    pub fn listing(&self) -> Vec<Listing> {
        let running = self.plugins.iter().filter(|plugin| self.is_running(&plugin.name)).map(|plugin| Listing {
            name: plugin.name.clone(),
            registered: true,
            discovery: match &plugin.discovery {
                Discovery::None => "by name only".into(),
                Discovery::Files(FileRule::Name(name)) => format!("fileName {name}"),
                Discovery::Files(FileRule::Glob(glob)) => format!("glob {glob}"),
                Discovery::Ask => "is asked".into(),
            },
            reads: plugin.reads.clone(),
            provide_git_creds: plugin.provide_git_creds,
            message: String::new(),
        });
        let absent = self.absent.iter().map(|(name, absence)| Listing {
            name: name.clone(),
            message: absence.reason.clone(),
            ..Listing::default()
        });
        running.chain(absent).collect()
    }
}

const NO_SOCKET: &str = "it has no socket";

impl Plugin {
    /// One that is declared and has not started. It claims its apps, and every call to it fails.
    fn expected(name: &str, discovery: &Discovery) -> Self {
        let (socket, instance, provide_git_creds, reads, lifetime, uses_revision) = Default::default();
        let (name, discovery) = (name.to_owned(), discovery.clone());
        Self { name, socket, instance, discovery, provide_git_creds, reads, lifetime, uses_revision }
    }
}

/// Each one's name, path and instance. A folder that does not exist has none.
fn sockets(folder: &Path) -> std::io::Result<Vec<(String, PathBuf, String)>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let socket = |entry: std::fs::DirEntry| {
        let (name, file) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        let instance = format!("{} {}.{}", file.ino(), file.mtime(), file.mtime_nsec());
        file.file_type()
            .is_socket()
            .then(|| (name.strip_suffix(".sock").unwrap_or(&name).into(), entry.path(), instance))
    };
    Ok(entries.flatten().filter_map(socket).collect())
}

/// Calls `changed` when a socket comes or goes, until the result is dropped. `None` if the folder cannot be watched.
pub fn watch(folder: &Path, changed: impl Fn() + Send + 'static) -> Option<RecommendedWatcher> {
    let handle = move |event: notify::Result<notify::Event>| {
        // Our own look at the folder is an access.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            changed();
        }
    };
    let mut watcher = notify::recommended_watcher(handle).ok()?;
    watcher.watch(folder, RecursiveMode::NonRecursive).ok().map(|()| watcher)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(running: &[&str], stale: &[&str]) -> BTreeMap<String, Result<Arc<Plugin>, CallError>> {
        let plugin = |name| Plugin { instance: "1".into(), ..Plugin::expected(name, &Discovery::Ask) };
        let running = running.iter().map(|name| (name.to_string(), Ok(Arc::new(plugin(name)))));
        running.chain(stale.iter().map(|name| (name.to_string(), Err(CallError::Unreachable)))).collect()
    }

    fn names(roster: &Roster) -> Vec<&str> {
        roster.plugins.iter().map(|plugin| plugin.name.as_str()).collect()
    }

    #[test]
    fn one_that_goes_keeps_its_place_for_a_while_and_a_stale_socket_has_none() {
        let now = Instant::now();
        let first = Roster::default().after(found(&["a", "a-2", "b"], &["old"]), &[], now);
        assert_eq!((names(&first), first.awaited()), (vec!["a-2", "a", "b"], None));
        let second = first.after(found(&["b"], &["a"]), &[], now);
        assert!(Arc::ptr_eq(&first.plugins, &second.plugins) && !second.is_running("a") && second.is_running("b"));
        let later = second.after(found(&["b"], &["a"]), &[], now + GRACE);
        assert_eq!((names(&later), later.listing().len()), (vec!["b"], 2));
    }

    #[test]
    fn one_that_is_remembered_or_declared_is_waited_for() {
        let (start, now) = (Roster::awaiting(["a".to_owned()]), Instant::now());
        assert_eq!(start.after(found(&[], &["a"]), &[], now).awaited(), Some("a"));
        assert_eq!(start.after(found(&["a"], &[]), &[], now).awaited(), None);
        assert_eq!(start.after(found(&[], &[]), &[], now + GRACE).awaited(), None);
        let declared = json!({"metadata": {"name": "b"}, "spec": {"discover": {"fileName": "b.txt"}}});
        let roster = start.after(found(&[], &[]), &[serde_json::from_value(declared).unwrap()], now + GRACE);
        assert_eq!((names(&roster), roster.is_running("b")), (vec!["b"], false));
        let deleted = roster.after(found(&[], &[]), &[], now + GRACE);
        assert_eq!((names(&deleted), deleted.awaited()), (vec!["b"], None));
        assert!(deleted.after(found(&[], &[]), &[], now + 2 * GRACE).plugins.is_empty());
    }
}
