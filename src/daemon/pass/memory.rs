//! What one pass over an app leaves for the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::renders::Renders;
use super::sources::Asks;
use super::supplies::Supplies;
use super::{course, definitions, onlooker, plugins, project, protection, skew};
use crate::cluster::Cluster;
use crate::model::application::ApplicationCondition;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::manifest::Manifest;
use crate::model::state::StateStatus;
use crate::plan::backoff::Pacer;
use crate::plan::guard::Contents;
use crate::render::{Need, Request};
use crate::sync::survey::Verdicts;

/// Losing it costs time, and nothing else.
#[derive(Default)]
pub struct Memory {
    pub uid: String,
    /// Another replica drives the app.
    pub is_foreign: bool,
    /// The version that the last pass wrote, if its only news was the revision.
    pub written: Option<String>,
    /// The cluster that the rest is about.
    pub(super) server: String,
    pub(super) orphans: project::Orphans,
    pub(super) renders: Renders,
    /// What the sources' content calls for.
    pub(super) needs: Vec<(Need, Option<Arc<Request>>)>,
    pub(super) supplies: Supplies,
    pub(super) announcing: Option<plugins::Announcing>,
    /// Each manifest with a random name, as it was drawn and as it is applied.
    pub(super) named: Vec<(Manifest, Manifest)>,
    pub(super) verdicts: Verdicts,
    pub(super) pacer: Pacer,
    pub(super) asks: Asks,
    /// What the containers that are to go hold, by UID, and when that was looked up.
    pub(super) contents: HashMap<String, (Instant, Contents)>,
    pub(super) waiting_since: Option<Instant>,
    /// With a stamp of the objects that wait to be deleted.
    pub(super) peers_awaited_since: Option<(u64, Instant)>,
    pub(super) polls: onlooker::Polls,
    /// When a retry began, or a try went on after a window. A restart gives a retry its whole time again.
    pub(super) clock_began: Option<Instant>,
    pub(super) stands_still: bool,
    /// The hooks that are watched.
    pub(super) hooks: HashMap<ResourceKey, Gvk>,
    pub(super) unanswered: course::Unanswered,
    pub(super) definitions: definitions::Definitions,
    pub(super) workloads: skew::Workloads,
    pub(super) guarded: Option<Box<protection::Guarded>>,
    pub(super) retry_at: Option<Instant>,
    /// How often the running sync has had to repeat a step.
    pub(super) falters: u32,
    /// How many passes in a row ended with something that no watch would report on.
    pub(super) unsettled: u32,
    /// Hashes of the last status that we sent and of what the server kept of it.
    pub(super) sent: Option<(u64, u64)>,
    /// In observe mode, what would have been written.
    pub(super) unwritten: Option<Box<(Vec<ApplicationCondition>, StateStatus)>>,
}

impl Memory {
    pub fn new(uid: &str) -> Self {
        Self { uid: uid.to_owned(), ..Self::default() }
    }

    /// The cluster in which the app has an admission policy.
    pub fn guarded_in(&self) -> Option<&Cluster> {
        self.guarded.as_ref().map(|it| &*it.destination.cluster)
    }
}
