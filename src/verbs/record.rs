//! An Application with what the daemon keeps about it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::application::{Application, ApplicationCondition, RevisionHistory};
use crate::model::meta::ObjectMeta;
use crate::model::names::TOOL;
use crate::model::redact;
use crate::model::state::{ApplicationState, DriftState, Hold, Pause};

#[derive(Default, Deserialize)]
pub struct Record {
    #[serde(rename = "application")]
    pub app: Application,
    pub state: ApplicationState,
    /// In observe mode.
    pub observation: Option<Findings>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// What a daemon in sync mode would do now.
    pub intentions: Vec<String>,
    pub disagreements: Vec<Disagreement>,
}

impl Findings {
    /// How the one sentence begins that says why nothing would be done.
    pub const IDLE: &str = "Would change nothing now";

    pub fn acts(&self) -> usize {
        self.intentions.iter().filter(|it| !it.starts_with(Self::IDLE)).count()
    }
}

/// With the status that Argo CD has written.
#[derive(Serialize, Deserialize)]
pub struct Disagreement {
    pub about: String,
    pub ours: String,
    pub theirs: String,
}

/// An app's or a set's id as people write it.
pub fn id(home: &str, ObjectMeta { namespace, name, .. }: &ObjectMeta) -> String {
    if namespace == home { name.clone() } else { format!("{namespace}/{name}") }
}

pub fn or<'a>(text: &'a str, other: &'a str) -> &'a str {
    if text.is_empty() { other } else { text }
}

impl Record {
    pub fn project(&self) -> &str {
        or(&self.app.spec.project, "default")
    }

    pub fn sync(&self) -> &str {
        or(&self.app.status.sync.status, "Unknown")
    }

    pub fn health(&self) -> &str {
        or(&self.app.status.health.status, "Unknown")
    }

    /// One for each source.
    pub fn revisions(&self) -> Vec<&str> {
        let sync = &self.app.status.sync;
        [&sync.revision].into_iter().chain(&sync.revisions).map(String::as_str).filter(|it| !it.is_empty()).collect()
    }

    /// For each source, its tool and why it is that one.
    pub fn tools(&self) -> Vec<&str> {
        self.app.metadata.annotations.get(TOOL).into_iter().flat_map(|tools| tools.lines()).collect()
    }

    pub fn pause(&self) -> Option<&Pause> {
        self.state.spec.pause_at(jiff::Timestamp::now())
    }

    /// Unless it is confirmed.
    pub fn hold(&self) -> Option<&Hold> {
        self.state.status.hold.as_ref().filter(|hold| hold.id != self.state.spec.confirmed_hold)
    }

    pub fn open_drift(&self) -> usize {
        self.state.status.drift.iter().filter(|record| record.state == DriftState::Open).count()
    }

    pub fn error(&self) -> Option<&ApplicationCondition> {
        self.app.status.conditions.iter().find(|condition| condition.r#type.ends_with("Error"))
    }

    pub fn has_verdict(&self) -> bool {
        ["Synced", "OutOfSync"].contains(&self.sync())
    }

    pub fn why_unknown(&self) -> String {
        let condition = self.error().or(self.app.status.conditions.first());
        let why = condition.map_or("no daemon has looked at it yet", |it| &it.message);
        format!("{} is not compared: {why}", self.app.metadata.name)
    }

    /// The state as it may leave the daemon.
    pub fn redacted_state(&self) -> ApplicationState {
        let mut state = self.state.clone();
        let drifted = state.status.drift.iter_mut().map(|it| &mut it.change);
        state.status.differences.iter_mut().chain(drifted).for_each(redact::field_change);
        state
    }

    /// The whole of it as it may leave the daemon.
    pub fn redacted(&self) -> Value {
        let mut application = redact::application(json!(self.app));
        // Two specs that differ only in a secret look alike now, and the old status would pass for the new one's.
        if !self.app.is_compared()
            && let Some(sync) = application.pointer_mut("/status/sync").and_then(Value::as_object_mut)
        {
            sync.remove("comparedTo");
        }
        json!({"application": application, "state": self.redacted_state(), "observation": self.observation})
    }
}

pub fn revisions(entry: &RevisionHistory) -> Vec<&str> {
    if entry.revisions.is_empty() {
        vec![&entry.revision]
    } else {
        entry.revisions.iter().map(String::as_str).collect()
    }
}

pub fn short(revisions: &[&str]) -> String {
    let short = |revision: &&str| {
        let hash = revision.strip_prefix("sha256:").unwrap_or(revision);
        // A chart's version is shown whole.
        if hash.len() >= 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) { &hash[..7] } else { revision }
            .to_owned()
    };
    revisions.iter().map(short).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_for_doing_nothing_is_no_act() {
        let intentions = vec![format!("{}: it is paused.", Findings::IDLE), "Would prune ConfigMap a/b.".into()];
        assert_eq!(Findings { intentions, ..Findings::default() }.acts(), 1);
    }
}
