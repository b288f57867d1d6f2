//! What observe mode has found, in place of the status that it may not write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::model::application::ApplicationStatus;
use crate::model::state::StateStatus;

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

#[derive(Default)]
pub struct Observations(RwLock<HashMap<String, Arc<Observation>>>);

impl Observations {
    pub fn of(&self, app: &str) -> Option<Arc<Observation>> {
        self.0.read().get(app).cloned()
    }

    pub fn forget(&self, app: &str) {
        self.0.write().remove(app);
    }
}
