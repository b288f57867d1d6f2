//! Which commits get which status. Only a commit that the app syncs, holds or cannot render gets one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::news::{Marks, SUCCEEDED, Transition, compared_revisions, condition, is_whole, revisions};
use crate::git::display_url;
use crate::model::application::{ApplicationSource, OperationState};
use crate::model::condition::Condition;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Commit {
    /// Without any login that was written into it.
    pub repository: String,
    pub id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Syncing,
    Held,
    Unrenderable,
    Synced,
    Failed,
    Superseded,
}

/// Commits whose status may have to be corrected.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsettled {
    pub commits: BTreeSet<Commit>,
    pub state: State,
}

impl State {
    /// No more than this is said, since anyone who can read the repository can read it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Syncing => "Syncing",
            Self::Held => "Held until a person confirms it",
            Self::Unrenderable => "The manifests cannot be rendered",
            Self::Synced => "Synced",
            Self::Failed => "The sync failed",
            Self::Superseded => "Superseded before it was synced",
        }
    }

    fn is_pending(self) -> bool {
        matches!(self, Self::Syncing | Self::Held)
    }
}

impl Transition<'_> {
    /// `marks.held` has to be up to date, and `is_newly_held` says whether it has just gained a hold.
    pub fn statuses(&self, marks: &mut Marks, is_newly_held: bool) -> Vec<(Commit, State)> {
        // The project may not permit these repositories.
        if condition(self.after, Condition::InvalidSpec).is_some() {
            return Vec::new();
        }
        let Some((mut commits, state)) = self.standing(marks, is_newly_held) else { return Vec::new() };
        let mut earlier = marks.commits.take();
        // A status can be edited, and must not lead the token to a repository that is not the app's.
        let own = Vec::from_iter(self.app.spec.all_sources().iter().map(|source| display_url(&source.repo_url)));
        let is_own = |commit: &Commit| own.contains(&commit.repository) && is_commit(&commit.id);
        commits.retain(is_own);
        earlier.iter_mut().for_each(|it| it.commits.retain(is_own));

        let left = earlier.iter().filter(|it| it.state.is_pending()).flat_map(|it| it.commits.difference(&commits));
        let is_told =
            |commit: &Commit| earlier.as_ref().is_some_and(|it| it.state == state && it.commits.contains(commit));
        let fresh = commits.iter().filter(|commit| !is_told(commit)).map(|commit| (commit.clone(), state));
        let statuses = left.map(|commit| (commit.clone(), State::Superseded)).chain(fresh).collect();
        let is_open = !commits.is_empty() && (state.is_pending() || state == State::Unrenderable);
        marks.commits = is_open.then_some(Unsettled { commits, state });
        statuses
    }

    /// The commits that are at stake now. `None` leaves all as it is.
    fn standing(&self, marks: &Marks, is_newly_held: bool) -> Option<(BTreeSet<Commit>, State)> {
        let (is_held, compared) = (!marks.held.is_empty(), &self.after.sync.compared_to);
        let target = || commits(&compared.source, &compared.sources, compared_revisions(self.after));
        let has_commits = |state: &&OperationState| is_whole(state) && state.sync_result.is_some();
        if let Some(state) = self.running().filter(has_commits) {
            return Some((commits_of(state), State::Syncing));
        }
        if let Some(state) = self.ended().filter(has_commits) {
            return Some(match state.phase.as_str() {
                SUCCEEDED => (commits_of(state), if is_held { State::Held } else { State::Synced }),
                _ if self.is_stopped_by_hold(state) => (target(), State::Held),
                _ => (commits_of(state), if self.gives_way { State::Superseded } else { State::Failed }),
            });
        }
        if is_newly_held && self.app.metadata.deletion_timestamp.is_none() {
            return Some((target(), State::Held));
        }
        if self.is_broken_by_commit() {
            return Some((target(), State::Unrenderable));
        }
        let Unsettled { commits, state } = marks.commits.as_ref()?;
        let (nothing, is_synced) = ((BTreeSet::new(), State::Superseded), self.after.sync.status == "Synced");
        match (state, self.ended()) {
            (State::Syncing, _) => Some(nothing),
            _ if is_held => None,
            // A prune that was confirmed is a partial sync.
            (State::Held, Some(end)) if end.sync_result.is_some() => {
                Some((commits.clone(), if end.phase == SUCCEEDED { State::Synced } else { State::Failed }))
            }
            _ if !is_synced => None,
            _ if *commits == target() => Some((target(), State::Synced)),
            _ => Some(nothing),
        }
    }

    fn is_broken_by_commit(&self) -> bool {
        let (before, error) = (&self.app.status, condition(self.after, Condition::Comparison));
        // The commits that follow are not to blame.
        let is_first = before.sync.status != "Unknown" || compared_revisions(before).is_empty();
        self.after.sync.status == "Unknown"
            && error.is_some()
            && compared_revisions(before) != compared_revisions(self.after)
            && is_first
    }
}

fn is_commit(id: &str) -> bool {
    matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn commits_of(state: &OperationState) -> BTreeSet<Commit> {
    state.sync_result.as_ref().map(|it| commits(&it.source, &it.sources, revisions(state))).unwrap_or_default()
}

fn commits(one: &ApplicationSource, many: &[ApplicationSource], revisions: Vec<String>) -> BTreeSet<Commit> {
    let sources = if many.is_empty() { std::slice::from_ref(one) } else { many };
    let pairs = sources.iter().zip(revisions).filter(|(source, id)| source.chart.is_empty() && is_commit(id));
    pairs.map(|(source, id)| Commit { repository: display_url(&source.repo_url), id }).collect()
}
