//! Turns a worker's answers into snapshots and events.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::{Job, Key, Registry, RepoId, Slot};
use crate::git::commit::{Commit, Submodule};
use crate::git::error::Failure;
use crate::git::known::Answers;
use crate::git::tree::{GitTree, MAX_DEPTH};
use crate::git::{Event, GitError, Lookup, Target, revision};
use crate::schedule::Outcome;

/// Each one may cost a thread and a connection, and a repository's content decides how many there are.
const MAX_SUBMODULES_PER_PROJECT: usize = 1000;

#[derive(Default)]
struct News {
    moved: BTreeSet<String>,
    checked: BTreeSet<String>,
}

impl Registry {
    /// `answers` is an error if the repository could not even be listed.
    pub fn finish(&mut self, id: RepoId, job: &Job, answers: &Result<Answers, GitError>) {
        let mut outcome = if answers.is_ok() { Outcome::Success } else { Outcome::Failure };
        let mut news = News::default();
        for key in &job.keys {
            let answer = match answers.as_ref().map(|answers| answers.get(&key.target.revision)) {
                Ok(Some(answer)) => answer.as_ref(),
                Ok(None) => continue,
                Err(error) => Err(error),
            };
            let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.repo == id) else { continue };
            // A submodule's commit is often pushed just after its parent's, and nobody will ask for it again.
            if outcome == Outcome::Success && answer.is_err_and(|error| error.is_outage() || key.depth > 0) {
                outcome = Outcome::Partial;
            }
            if slot.record(key, answer, job.began) {
                self.adopt_submodules(key);
            }
            self.publish(key, &mut news);
        }
        if let Some(repo) = self.repos.get_mut(&id) {
            repo.schedule.end(outcome, Instant::now());
        }
        self.moves += u64::from(!news.moved.is_empty());
        self.announce(news);
    }

    fn adopt_submodules(&mut self, key: &Key) {
        let commit = self.slots.get(key).and_then(|slot| slot.found.commit.clone());
        let modules = commit.iter().flat_map(|(commit, _)| &commit.submodules);
        let children: Vec<_> = modules.map(|module| self.adopt(key, module)).collect();
        let before = std::mem::replace(&mut self.slot(key).children, children.clone());
        for child in before.iter().filter(|child| !children.contains(child)).flatten() {
            self.disown(key, child);
        }
    }

    fn adopt(&mut self, parent: &Key, module: &Submodule) -> Result<Key, String> {
        let url = parent.target.url.submodule(&module.url).map_err(|error| error.to_string())?;
        if url.is_local() {
            return Err(format!("{url} is a local repository, which a submodule may not name"));
        }
        if parent.depth >= MAX_DEPTH {
            return Err(format!("submodules nest more than {MAX_DEPTH} deep"));
        }
        let project = parent.target.project.clone();
        let full = self.submodule_counts.get(&project).is_some_and(|&count| count >= MAX_SUBMODULES_PER_PROJECT);
        let target = Target { url, revision: module.commit.to_string(), project, via: None };
        let key = Key { target, depth: parent.depth + 1, root: parent.root.clone() };
        if full && !self.slots.contains_key(&key) {
            return Err(format!("the project uses more than {MAX_SUBMODULES_PER_PROJECT} submodules"));
        }
        self.slot(&key).parents.insert(parent.clone());
        Ok(key)
    }

    /// Goes up a level at a time, so that a parent is visited once however many ways lead to it.
    fn publish(&mut self, key: &Key, news: &mut News) {
        let mut level = HashSet::from([key.clone()]);
        while !level.is_empty() {
            level = level.iter().filter_map(|key| self.publish_one(key, news)).flatten().collect();
        }
    }

    /// Publishes what was found, unless a submodule has yet to answer. Returns the parents, if it is news to them.
    fn publish_one(&mut self, key: &Key, news: &mut News) -> Option<HashSet<Key>> {
        let slot = self.slots.get(key).filter(|slot| slot.found.checked.is_some())?;
        let mounts = slot.children.iter().map(|child| self.mount(child)).collect::<Option<_>>()?;
        let slot = self.slot(key);
        let moved = slot.publish(mounts);
        let served = slot.asked.extract_if(|_, asked| Some(*asked) <= slot.published.checked);
        news.checked.extend(served.map(|(app, _)| app));
        moved.then(|| {
            news.moved.extend(slot.apps.iter().cloned());
            slot.parents.clone()
        })
    }

    fn mount(&self, child: &Result<Key, String>) -> Option<Result<Arc<GitTree>, String>> {
        let slot = match child {
            Ok(key) => self.slots.get(key)?,
            Err(refusal) => return Some(Err(refusal.clone())),
        };
        slot.tree.clone().map(Ok).or_else(|| slot.published.error.as_deref().map(|error| Err(excuse(error))))
    }

    /// Sending fails only when nobody listens any more.
    fn announce(&self, News { moved, checked }: News) {
        let unmoved: Vec<_> = checked.into_iter().filter(|app| !moved.contains(app)).collect();
        if !moved.is_empty() {
            let _ = self.events.send(Event::Moved { apps: moved.into_iter().collect() });
        }
        if !unmoved.is_empty() {
            let _ = self.events.send(Event::Checked { apps: unmoved });
        }
    }
}

/// Why a submodule is missing. The usual advice, to add credentials for its URL, would not help.
fn excuse(error: &GitError) -> String {
    match error {
        GitError::Unreadable { url, failure: Failure::CredentialsNeeded(_) } => {
            format!("{url} wants credentials, and gets only those of the app's repository, if on the same server")
        }
        error => error.to_string(),
    }
}

impl Slot {
    /// Returns whether the commit may have changed.
    fn record(&mut self, key: &Key, answer: Result<&Arc<Commit>, &GitError>, began: Instant) -> bool {
        let found = &mut self.found;
        let first = found.checked.replace(began).is_none();
        let before = found.commit.as_ref().map(|(commit, _)| commit.named);
        found.error = answer.err().cloned().map(Arc::new);
        match answer {
            Ok(commit) if before == Some(commit.named) => {}
            Ok(commit) => found.commit = Some((commit.clone(), began)),
            Err(error) if !error.is_outage() => found.commit = None,
            // A commit that we hold and that is named by its id cannot be out of date.
            Err(_) if before.is_some() && revision::pinned(&key.target.revision).is_some() => found.error = None,
            Err(_) => {}
        }
        first || before != found.commit.as_ref().map(|(commit, _)| commit.named)
    }

    /// Returns whether anything but the time of the check changed.
    fn publish(&mut self, mounts: Vec<Result<Arc<GitTree>, String>>) -> bool {
        let tree = self.found.commit.as_ref().map(|(commit, _)| GitTree::new(commit.clone(), mounts));
        let same_tree = match (&tree, &self.tree) {
            (Some(new), Some(old)) => new.same_as(old),
            (new, old) => new.is_none() && old.is_none(),
        };
        if !same_tree {
            self.tree = tree.map(Arc::new);
        }
        let moved = !same_tree || self.found.error != self.published.error;
        let snapshot = self.tree.as_ref().zip(self.found.commit.as_ref()).map(|(tree, (_, at))| tree.snapshot(*at));
        self.published = Lookup { snapshot, error: self.found.error.clone(), checked: self.found.checked };
        moved
    }
}
