//! Which apps want which revisions, which repository serves each, and what was last found. It does no I/O.
//!
//! A submodule is one more target, pinned to a commit and wanted by its parent. So it has its own worker and
//! back-off, and is fetched once for all the repositories that include it with the same credentials.

mod publish;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Condvar;
use tokio::sync::mpsc::UnboundedSender;

use super::commit::Commit;
use super::settings::Access;
use super::tree::GitTree;
use super::url::Location;
use super::{Event, GitError, Lookup, RepoUrl, Settings, Target, Urgency};
use crate::schedule::Schedule;

pub struct Registry {
    settings: Settings,
    events: UnboundedSender<Event>,
    apps: HashMap<String, Vec<Target>>,
    slots: HashMap<Key, Slot>,
    repos: HashMap<RepoId, Repo>,
    ids: HashMap<RepoKey, RepoId>,
    next_id: u64,
    /// Changes whenever a lookup may come to give another snapshot.
    pub moves: u64,
    /// Repositories that have no worker yet.
    unstaffed: Vec<RepoId>,
    /// How many slots each project's submodules take.
    submodule_counts: HashMap<String, usize>,
}

/// Never used twice, so a worker that outlives its repository cannot answer for a later one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RepoId(u64);

/// A place, and whose credentials open it. Others never see what those fetched.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RepoKey {
    place: Location,
    /// Set if the credentials are this project's alone.
    project: Option<String>,
    /// The URL of a submodule's credentials, if they are not those that an app would have for the place.
    borrowed: Option<String>,
}

struct Repo {
    key: RepoKey,
    url: RepoUrl,
    access: Arc<Access>,
    slots: HashSet<Key>,
    schedule: Schedule,
    wake: Arc<Condvar>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    target: Target,
    /// Zero for an app's own target.
    depth: usize,
    /// The app's own repository, which lends its credentials to its submodules.
    root: RepoUrl,
}

struct Slot {
    repo: RepoId,
    apps: HashSet<String>,
    parents: HashSet<Key>,
    /// The apps that await a poll, and since when.
    asked: HashMap<String, Instant>,
    /// The worker's last word. It is published once the submodules have theirs.
    found: Found,
    /// One for each submodule of the commit that was found: its slot, or why it is refused.
    children: Vec<Result<Key, String>>,
    tree: Option<Arc<GitTree>>,
    published: Lookup,
}

#[derive(Default)]
struct Found {
    /// With the time at which it was noticed.
    commit: Option<(Arc<Commit>, Instant)>,
    error: Option<Arc<GitError>>,
    checked: Option<Instant>,
}

/// What a worker is to do next.
pub enum Next {
    Poll(Job),
    Wait(Arc<Condvar>, Option<Instant>),
    Stop,
}

pub struct Job {
    pub access: Arc<Access>,
    began: Instant,
    keys: Vec<Key>,
}

impl Job {
    pub fn revisions(&self) -> HashSet<&str> {
        self.keys.iter().map(|key| key.target.revision.as_str()).collect()
    }
}

impl Key {
    fn of_app(target: &Target) -> Self {
        Self { target: target.clone(), depth: 0, root: target.via.as_ref().unwrap_or(&target.url).clone() }
    }

    /// Whether it was a repository's content that named it.
    fn is_indirect(&self) -> bool {
        self.depth > 0 || self.target.via.is_some()
    }

    fn access(&self, settings: &Settings) -> Access {
        let Target { url, project, .. } = &self.target;
        if self.is_indirect() {
            settings.submodule_access(url, &self.root, project)
        } else {
            settings.access(url, project)
        }
    }
}

impl Repo {
    fn ask(&mut self, urgency: Urgency) {
        self.schedule.ask(urgency, Instant::now());
        self.wake.notify_one();
    }
}

impl Registry {
    pub fn new(settings: Settings, events: UnboundedSender<Event>) -> Self {
        Self {
            settings,
            events,
            apps: HashMap::new(),
            slots: HashMap::new(),
            repos: HashMap::new(),
            ids: HashMap::new(),
            next_id: 0,
            moves: 0,
            unstaffed: Vec::new(),
            submodule_counts: HashMap::new(),
        }
    }

    pub fn lookup(&self, target: &Target) -> Lookup {
        self.slots.get(&Key::of_app(target)).map(|slot| slot.published.clone()).unwrap_or_default()
    }

    pub fn access(&self, url: &RepoUrl, project: &str) -> Access {
        self.settings.access(url, project)
    }

    pub fn track(&mut self, app: &str, targets: &[Target]) {
        if self.apps.get(app).map_or(&[][..], Vec::as_slice) == targets {
            return;
        }
        let before = match targets {
            [] => self.apps.remove(app),
            _ => self.apps.insert(app.to_owned(), targets.to_vec()),
        };
        // New ones first, so that a repository which stays in use keeps its worker and packs.
        for target in targets {
            self.slot(&Key::of_app(target)).apps.insert(app.to_owned());
        }
        for key in before.iter().flatten().filter(|target| !targets.contains(target)).map(Key::of_app) {
            if let Some(slot) = self.slots.get_mut(&key) {
                slot.apps.remove(app);
                slot.asked.remove(app);
            }
            self.drop_if_unused(&key);
        }
    }

    pub fn refresh(&mut self, app: &str, urgency: Urgency) {
        let mut keys: Vec<_> = self.apps.get(app).into_iter().flatten().map(Key::of_app).collect();
        let mut seen = HashSet::new();
        while let Some(key) = keys.pop() {
            let Some(slot) = self.slots.get_mut(&key) else { continue };
            if key.depth == 0 {
                slot.asked.insert(app.to_owned(), Instant::now());
            }
            // A submodule is pinned, so only one that failed has anything to gain.
            if let Some(repo) = self.repos.get_mut(&slot.repo).filter(|_| key.depth == 0 || slot.tree.is_none()) {
                repo.ask(urgency);
            }
            keys.extend(slot.children.iter().flatten().filter(|&child| seen.insert(child.clone())).cloned());
        }
    }

    pub fn has_polled_all(&mut self, since: Instant, may_ask: bool) -> bool {
        let behind = self.slots.iter().filter(|(key, slot)| key.depth == 0 && slot.published.checked < Some(since));
        let behind: HashSet<RepoId> = behind.map(|(_, slot)| slot.repo).collect();
        for id in behind.iter().filter(|_| may_ask) {
            self.repos.get_mut(id).into_iter().for_each(|repo| repo.ask(Urgency::Soon));
        }
        behind.is_empty()
    }

    pub fn urls_of(&self, apps: &[String]) -> Vec<String> {
        let targets = apps.iter().filter_map(|app| self.apps.get(app)).flatten();
        targets.map(|target| &target.url).collect::<HashSet<_>>().into_iter().map(ToString::to_string).collect()
    }

    pub fn hint(&mut self, pushed: &[RepoUrl]) -> usize {
        let mut count = 0;
        for repo in self.repos.values_mut().filter(|repo| pushed.iter().any(|url| repo.url.may_be(url))) {
            repo.schedule.hint(Instant::now());
            repo.wake.notify_one();
            count += 1;
        }
        count
    }

    pub fn poll_now(&mut self, id: RepoId) {
        if let Some(repo) = self.repos.get_mut(&id) {
            repo.ask(Urgency::Now);
        }
    }

    pub fn configure(&mut self, settings: Settings) {
        if settings == self.settings {
            return;
        }
        self.settings = settings;
        for key in self.slots.keys().cloned().collect::<Vec<_>>() {
            self.rehome(&key);
        }
        for repo in self.repos.values_mut() {
            let Some(access) = repo.slots.iter().next().map(|key| key.access(&self.settings)) else { continue };
            if access != *repo.access {
                let roots_changed = access.local_roots != repo.access.local_roots;
                repo.access = Arc::new(access);
                if roots_changed || repo.schedule.is_in_doubt() {
                    repo.ask(Urgency::Now);
                }
            }
            // The interval may be shorter now.
            repo.wake.notify_one();
        }
    }

    /// A target whose project gained or lost credentials of its own starts afresh with the fetch that is now its due.
    fn rehome(&mut self, key: &Key) {
        let home = self.repo_for(key);
        let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.repo != home) else { return };
        let left = std::mem::replace(&mut slot.repo, home);
        (slot.found, slot.tree, slot.published) = Default::default();
        self.moves += 1;
        self.join(home, key);
        self.leave(left, key);
    }

    pub fn close(&mut self) {
        for (_, repo) in self.repos.drain() {
            repo.wake.notify_one();
        }
    }

    pub fn take_unstaffed(&mut self) -> Option<(RepoId, RepoUrl)> {
        std::iter::from_fn(|| self.unstaffed.pop()).find_map(|id| Some((id, self.repos.get(&id)?.url.clone())))
    }

    /// Puts back a repository whose worker could not be started, for the next update to try again.
    pub fn leave_unstaffed(&mut self, id: RepoId) {
        self.unstaffed.push(id);
    }

    pub fn next(&mut self, id: RepoId) -> Next {
        let Some(repo) = self.repos.get_mut(&id) else { return Next::Stop };
        let now = Instant::now();
        match repo.schedule.due(self.settings.poll_interval) {
            Some(due) if due <= now => {
                repo.schedule.begin(now);
                Next::Poll(Job { access: repo.access.clone(), began: now, keys: repo.slots.iter().cloned().collect() })
            }
            due => Next::Wait(repo.wake.clone(), due),
        }
    }

    fn slot(&mut self, key: &Key) -> &mut Slot {
        let repo = self.slots.get(key).map(|slot| slot.repo).unwrap_or_else(|| {
            let repo = self.repo_for(key);
            self.join(repo, key);
            if key.depth > 0 {
                *self.submodule_counts.entry(key.target.project.clone()).or_default() += 1;
            }
            repo
        });
        self.slots.entry(key.clone()).or_insert_with(|| Slot {
            repo,
            apps: HashSet::new(),
            parents: HashSet::new(),
            asked: HashMap::new(),
            found: Found::default(),
            children: Vec::new(),
            tree: None,
            published: Lookup::default(),
        })
    }

    fn repo_for(&mut self, slot: &Key) -> RepoId {
        let (target, access) = (&slot.target, slot.access(&self.settings));
        let is_borrowed = slot.is_indirect() && access != self.settings.access(&target.url, &target.project);
        let key = RepoKey {
            place: target.url.identity(),
            project: access.credentials.project.clone(),
            borrowed: is_borrowed.then(|| access.credentials.url.clone()),
        };
        *self.ids.entry(key.clone()).or_insert_with(|| {
            let id = RepoId(self.next_id);
            self.next_id += 1;
            let (slots, schedule, wake) = Default::default();
            self.repos
                .insert(id, Repo { key, url: target.url.clone(), access: Arc::new(access), slots, schedule, wake });
            self.unstaffed.push(id);
            id
        })
    }

    fn join(&mut self, id: RepoId, key: &Key) {
        if let Some(repo) = self.repos.get_mut(&id) {
            repo.slots.insert(key.clone());
            repo.ask(Urgency::Now);
        }
    }

    fn leave(&mut self, id: RepoId, key: &Key) {
        let Some(repo) = self.repos.get_mut(&id) else { return };
        repo.slots.remove(key);
        if repo.slots.is_empty() {
            repo.wake.notify_one();
            self.ids.remove(&repo.key);
            self.repos.remove(&id);
        }
    }

    fn drop_if_unused(&mut self, key: &Key) {
        if self.slots.get(key).is_some_and(|slot| slot.apps.is_empty() && slot.parents.is_empty())
            && let Some(slot) = self.slots.remove(key)
        {
            self.moves += 1;
            self.leave(slot.repo, key);
            if let Some(count) = self.submodule_counts.get_mut(&key.target.project).filter(|_| key.depth > 0) {
                *count -= 1;
            }
            slot.children.iter().flatten().for_each(|child| self.disown(key, child));
        }
    }

    fn disown(&mut self, parent: &Key, child: &Key) {
        if let Some(slot) = self.slots.get_mut(child) {
            slot.parents.remove(parent);
        }
        self.drop_if_unused(child);
    }
}
