//! In observe mode, keeps what a pass found and would have done.
//!
//! The pass decides as one in sync mode does. Where that would write, this one takes a note.

mod disagreements;
mod intentions;

use std::collections::BTreeMap;
use std::time::Instant;

use self::disagreements::{Found, Topic};
use super::{Pass, status};
use crate::daemon::Change;
use crate::daemon::observations::{Disagreement, Observation};
use crate::metrics::observed::{AppFindings, Counts, Verdict};
use crate::model::key::ResourceKey;

/// What the pass has gathered for that.
#[derive(Default)]
pub struct Notes {
    sentences: Vec<String>,
    counts: Counts,
    /// It would start or carry on a sync, a heal or a deletion.
    acts: bool,
    /// Why no sync could go ahead.
    refusal: Option<String>,
    /// The objects that differ only if a dry run says so, each with its fields.
    doubts: BTreeMap<ResourceKey, Vec<String>>,
}

impl Pass<'_> {
    /// Unlike `is_observing`, never so in sync mode.
    pub(super) fn is_rehearsing(&self) -> bool {
        self.daemon.cluster.gate.is_observing()
    }

    pub(super) fn note_observation(&mut self) {
        let earlier = self.daemon.observations.of(self.name());
        let mut status = self.draft.status.clone();
        status.conditions = self.memory.unwritten.as_ref().map(|it| it.0.clone()).unwrap_or_default();
        // Each pass starts from Argo CD's health, so each would find that ours has only just changed.
        if let Some(earlier) = earlier.as_ref().filter(|it| it.status.health.status == status.health.status) {
            status.health.last_transition_time = earlier.status.health.last_transition_time;
        }
        if status.sync.status.is_empty() {
            status.sync.status = status::UNKNOWN.to_owned();
        }
        self.conclude_intentions(&status);

        let is_moot = self.live.deleting || self.app.status.sync.status.is_empty();
        let found = match is_moot {
            true => Vec::new(),
            false => disagreements::between(&status, &self.app.status, &self.notes.doubts),
        };
        let (count, lasting) = (found.len(), self.lasting(found));
        let verdict = match lasting.iter().any(|it| it.topic != Topic::Doubt) {
            true => Verdict::Disagrees,
            false if is_moot || count > lasting.len() => Verdict::Pending,
            false if count > 0 => Verdict::Doubts,
            false => Verdict::Agrees,
        };
        let mut counts = Counts::new();
        lasting.iter().for_each(|it| *counts.entry(it.topic.as_str()).or_default() += 1);
        let Notes { sentences: intentions, counts: planned, .. } = std::mem::take(&mut self.notes);
        let project = Some(&*self.app.spec.project).filter(|it| !it.is_empty()).unwrap_or("default").to_owned();

        let disagreements = disagreements::shown(lasting);
        let observation = Observation { status, state: self.record.clone(), intentions, disagreements };
        if earlier.as_deref() != Some(&observation) {
            log_news(earlier.as_deref(), &observation);
            self.daemon.observations.keep(self.name(), observation);
            self.daemon.home.changes.tell(Change::App(self.id.clone()));
        }
        let findings = AppFindings { project, verdict, intentions: planned, disagreements: counts };
        self.daemon.metrics.observed.set_app(self.name(), findings);
    }

    /// Those that Argo CD has had time to catch up on. The app is woken when it has had that for another.
    fn lasting(&mut self, found: Vec<Found>) -> Vec<Found> {
        let poll = self.settings.git.poll_interval.unwrap_or_default();
        let sift = |onsets: &mut _| disagreements::lasting(found, onsets, poll, Instant::now());
        let (lasting, next) = self.daemon.observations.with_onsets(self.name(), sift);
        next.into_iter().for_each(|pause| self.come_back_in(pause));
        lasting
    }
}

fn log_news(earlier: Option<&Observation>, now: &Observation) {
    let (intentions, disagreements) = earlier.map_or((&[][..], &[][..]), |it| (&it.intentions, &it.disagreements));
    now.intentions.iter().filter(|it| !intentions.contains(it)).for_each(|news| tracing::info!("{news}"));
    for Disagreement { about, ours, theirs } in now.disagreements.iter().filter(|it| !disagreements.contains(it)) {
        tracing::warn!(about, ours, theirs, "Argo CD's status differs");
    }
    if now.disagreements.is_empty() && !disagreements.is_empty() {
        tracing::info!("no difference from Argo CD's status stands any more");
    }
}
