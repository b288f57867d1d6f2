//! One source of an app as it was rendered, and whether that still holds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use crate::git::{Git, Snapshot, Target};
use crate::model::tree::{Tree, changed_folders};
use crate::render::{Basis, Need, Render, Request, Supply, World};

/// All that one pass had at hand for an app's sources.
#[derive(Default)]
pub struct Stock {
    pub world: Arc<World>,
    /// The part of the world that is from git.
    pub commits: Vec<(Need, Target, Option<Snapshot>)>,
    /// Why the latest attempt failed, for each need that has an earlier answer.
    pub outages: HashMap<Need, String>,
}

impl Stock {
    pub fn revision(&self, need: &Need) -> Option<&str> {
        self.world.get(need)?.as_ref().ok().map(Supply::revision)
    }

    /// Whether a render on this basis, made from this stock, would give the same from `other`. This blocks on trees.
    pub fn is_alike(&self, other: &Self, request: &Request, basis: &Basis) -> bool {
        basis.needs().all(|need| match (self.world.get(need), other.world.get(need)) {
            (Some(Ok(then)), Some(Ok(now))) => basis.holds(request, need, then, now),
            (Some(Err(then)), Some(Err(now))) => then == now,
            _ => false,
        })
    }

    /// Enough for [`Self::is_alike`], and never blocks.
    pub fn is_same(&self, other: &Self, basis: &Basis) -> bool {
        basis.needs().all(|need| match (self.world.get(need), other.world.get(need)) {
            (Some(Ok(then)), Some(Ok(now))) => then.is_same(now),
            _ => false,
        })
    }
}

#[derive(Clone)]
pub struct Reading {
    pub request: Arc<Request>,
    pub stock: Arc<Stock>,
    pub render: Arc<Render>,
    pub began: Instant,
    /// For a result that does not last: how many errors there were in a row, and when to render again.
    pub retry: Option<(u32, Instant)>,
}

impl Reading {
    pub fn revision(&self) -> &str {
        self.stock.revision(&self.request.own).unwrap_or_default()
    }

    pub fn tree(&self) -> Option<Arc<dyn Tree>> {
        match self.stock.world.get(&self.request.own)? {
            Ok(Supply::Tree { tree, .. }) => Some(tree.clone()),
            _ => None,
        }
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.commits().filter_map(|(_, _, snapshot)| snapshot.as_ref())
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.commits().map(|(_, target, _)| target)
    }

    /// Whether git has nothing newer for it. This blocks on trees.
    pub fn is_current(&self, git: &Git) -> bool {
        self.commits().all(|(need, target, then)| match (then, &git.lookup(target).snapshot) {
            (Some(then), Some(now)) => self.render.basis.holds(&self.request, need, &then.into(), &now.into()),
            (then, now) => then.is_none() && now.is_none(),
        })
    }

    /// In its own repository, since it was read. This blocks on trees.
    pub fn changed_folders(&self, git: &Git) -> Option<HashSet<String>> {
        let (_, target, then) = self.commits().find(|(need, ..)| *need == self.request.own)?;
        Some(changed_folders(&*then.as_ref()?.tree, &*git.lookup(target).snapshot?.tree))
    }

    fn commits(&self) -> impl Iterator<Item = &(Need, Target, Option<Snapshot>)> {
        self.stock.commits.iter().filter(|(need, ..)| self.render.basis.inputs_of(need).is_some())
    }
}
