//! What observe mode has found, in place of the status that it may not write.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use crate::model::application::ApplicationStatus;
use crate::model::state::StateStatus;

/// How many things one sentence names.
const MOST_NAMED: usize = 10;

#[derive(PartialEq)]
pub struct Observation {
    pub status: ApplicationStatus,
    pub state: StateStatus,
    /// What a daemon in sync mode would do now, a sentence each.
    pub intentions: Vec<String>,
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Disagreement {
    pub about: String,
    pub ours: String,
    pub theirs: String,
}

/// For each thing on which Argo CD's status differs from ours, when that began.
pub(super) type Onsets = HashMap<String, Instant>;

#[derive(Default)]
pub struct Observations {
    apps: RwLock<HashMap<String, Arc<Observation>>>,
    onsets: Mutex<HashMap<String, Onsets>>,
    sets: RwLock<HashMap<String, Vec<String>>>,
}

impl Observations {
    pub fn of(&self, app: &str) -> Option<Arc<Observation>> {
        self.apps.read().get(app).cloned()
    }

    /// What a daemon in sync mode would do to the set's apps, a sentence each.
    pub fn of_set(&self, set: &str) -> Vec<String> {
        self.sets.read().get(set).cloned().unwrap_or_default()
    }

    pub(super) fn keep(&self, app: &str, observation: Observation) {
        self.apps.write().insert(app.to_owned(), Arc::new(observation));
    }

    pub(super) fn keep_set(&self, set: &str, intentions: Vec<String>) {
        self.sets.write().insert(set.to_owned(), intentions);
    }

    pub(super) fn with_onsets<T>(&self, app: &str, update: impl FnOnce(&mut Onsets) -> T) -> T {
        update(self.onsets.lock().entry(app.to_owned()).or_default())
    }

    pub fn forget(&self, app: &str) {
        self.apps.write().remove(app);
        self.onsets.lock().remove(app);
    }

    pub(super) fn forget_set(&self, set: &str) {
        self.sets.write().remove(set);
    }
}

/// The first few, and a count of the rest.
pub(super) fn list(all: &[impl Display]) -> String {
    let named = Vec::from_iter(all.iter().take(MOST_NAMED).map(ToString::to_string)).join(", ");
    match all.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
