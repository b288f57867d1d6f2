//! Decides whether an app syncs without being asked to.

use std::time::Instant;

use super::backoff::Pacer;
use super::resource::{Resource, Standing};
use super::steps::{Fates, Left};
use crate::model::application::SyncPolicyAutomated;
use crate::model::key::ResourceKey;

/// How the manifests in git stand to the last sync.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Git {
    /// The cluster has matched them, so what differs now is drift.
    Synced,
    Changed,
    /// A sync of them failed at this commit, and used up its retries.
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trigger {
    Nothing,
    /// Git has changed.
    Sync,
    /// Heal drift, or finish what an earlier sync had to leave.
    Mend(Vec<ResourceKey>),
}

pub struct Situation<'a> {
    pub app: &'a str,
    pub automated: Option<&'a SyncPolicyAutomated>,
    pub git: Git,
    pub resources: &'a [Resource],
    pub fates: &'a Fates,
}

/// Whether an automated prune would leave the app with nothing. A source that turns out empty is most often a mistake.
pub fn would_empty(automated: Option<&SyncPolicyAutomated>, resources: &[Resource]) -> bool {
    automated.is_some_and(|policy| policy.prunes() && !policy.allows_empty())
        && resources.iter().all(|resource| resource.wanted().is_none())
        && resources.iter().any(|resource| resource.extra().is_some_and(|extra| !extra.going))
}

impl Situation<'_> {
    pub fn trigger(&self, pacer: &Pacer, now: Instant) -> Trigger {
        let would_go = |resource: &Resource| {
            let fate = self.fates.spared.get(&resource.key);
            resource.extra().is_some() && matches!(fate, None | Some(Left::Held(_) | Left::Waiting(_) | Left::Paced(_)))
        };
        let has_work = self.resources.iter().any(|resource| resource.needs_apply() || would_go(resource));
        if self.automated.is_some() && self.git == Git::Changed && has_work {
            return Trigger::Sync;
        }
        let due: Vec<_> = self.to_mend().filter(|key| pacer.blocked_until(key, now).is_none()).cloned().collect();
        if due.is_empty() { Trigger::Nothing } else { Trigger::Mend(due) }
    }

    pub fn to_mend(&self) -> impl Iterator<Item = &ResourceKey> {
        let settled = self.automated.filter(|_| self.git == Git::Synced);
        // Nothing is pruned while the applies of the same commit are outstanding, unless a person said so.
        let may_delete = self.automated.is_none() || settled.is_some();
        let is_due = move |resource: &&Resource| match &resource.standing {
            _ if self.fates.paced.contains_key(&resource.key) => false,
            Standing::Extra(_) => may_delete && self.fates.deletes(resource),
            // Another app has let go of it, so this finishes a move and undoes nobody's edit.
            Standing::Present(_, observed) if observed.owner.as_ref().is_some_and(|owner| owner != self.app) => {
                settled.is_some() && (resource.needs_apply() || observed.needs_adoption)
            }
            _ => resource.needs_apply() && settled.is_some_and(SyncPolicyAutomated::self_heals),
        };
        self.resources.iter().filter(is_due).map(|resource| &resource.key)
    }
}
