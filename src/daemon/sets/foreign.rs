//! What a replica that does not lead has to know of a set, for the sake of the apps that it drives.

use std::time::Instant;

use super::round::{Expanded, Round};
use crate::daemon::Daemon;
use crate::daemon::queue::Priority;

#[derive(Default)]
pub struct Watcher {
    rolls: Option<bool>,
}

impl Watcher {
    /// Whether a set rolls decides if its apps' own automation counts, even where their specs do not change.
    pub fn wake_for_strategy(&mut self, daemon: &Daemon, set: &str) {
        let rolls = daemon.sets.strategy(set).is_some_and(|it| !it.steps().is_empty());
        if self.rolls.replace(rolls) == Some(!rolls) {
            daemon.sets.apps_of(set).keys().for_each(|app| daemon.queue.wake(app, Priority::Work));
        }
    }
}

impl Round<'_> {
    /// The set has caught up once the leader has made the apps that it gives.
    pub(super) fn look_on(&self, expanded: Option<&Expanded>, began: Instant) {
        expanded.inspect(|it| self.daemon.sets.want(self.id, it.ids.clone()));
        let mut wanted = expanded.iter().flat_map(|it| &it.apps).filter(|it| it.fault.is_none());
        if wanted.all(|it| self.daemon.home.apps.named(&it.id).is_some()) {
            self.daemon.sets.caught_up(self.id, began);
        }
    }
}
