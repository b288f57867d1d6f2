//! The conditions that we put in an Application's status.

use std::collections::{BTreeMap, BTreeSet};

use super::application::ApplicationCondition;
use super::meta::Time;

/// How many messages of one type are spelled out, and how long each may be. A status must stay small.
const MOST_MESSAGES: usize = 5;
const LONGEST_MESSAGE: usize = 1500;

/// Argo CD's tools tell errors from warnings by how the type's name ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    InvalidSpec,
    Comparison,
    Sync,
    Deletion,
    SharedResource,
    RepeatedResource,
    ExcludedResource,
    OrphanedResource,
    DeletionHeld,
    ChangeHeld,
    Change,
    Tampered,
    SelfHealBackoff,
    Render,
    Unsupported,
    Waiting,
    Paused,
}

impl Condition {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidSpec => "InvalidSpecError",
            Self::Comparison => "ComparisonError",
            Self::Sync => "SyncError",
            Self::Deletion => "DeletionError",
            Self::SharedResource => "SharedResourceWarning",
            Self::RepeatedResource => "RepeatedResourceWarning",
            Self::ExcludedResource => "ExcludedResourceWarning",
            Self::OrphanedResource => "OrphanedResourceWarning",
            Self::DeletionHeld => "DeletionHeldWarning",
            Self::ChangeHeld => "ChangeHeldWarning",
            Self::Change => "ChangeWarning",
            Self::Tampered => "TamperWarning",
            Self::SelfHealBackoff => "SelfHealBackoffWarning",
            Self::Render => "RenderWarning",
            Self::Unsupported => "UnsupportedFeatureWarning",
            Self::Paused => "PausedWarning",
            Self::Waiting => "WaitingWarning",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Conditions(BTreeMap<Condition, BTreeSet<String>>);

impl Conditions {
    pub fn add(&mut self, condition: Condition, message: impl Into<String>) {
        self.0.entry(condition).or_default().insert(message.into());
    }

    pub fn has(&self, condition: Condition) -> bool {
        self.0.contains_key(&condition)
    }

    pub fn extend(&mut self, other: &Self) {
        for (condition, messages) in &other.0 {
            messages.iter().for_each(|message| self.add(*condition, message));
        }
    }

    /// These conditions on top of `before`, for a pass that has not looked at everything.
    pub fn over(&self, before: &[ApplicationCondition], now: Time) -> Vec<ApplicationCondition> {
        let is_kept = |old: &&ApplicationCondition| !self.0.keys().any(|condition| condition.as_str() == old.r#type);
        before.iter().filter(is_kept).cloned().chain(self.to_status(before, now)).collect()
    }

    /// One entry for each type. An entry that `before` has already keeps its time.
    pub fn to_status(&self, before: &[ApplicationCondition], now: Time) -> Vec<ApplicationCondition> {
        let entry = |(condition, messages): (&Condition, &BTreeSet<String>)| {
            let (r#type, message) = (condition.as_str().to_owned(), summary(messages));
            let known = before.iter().find(|old| old.r#type == r#type && old.message == message);
            known.cloned().unwrap_or(ApplicationCondition { r#type, message, last_transition_time: Some(now) })
        };
        self.0.iter().map(entry).collect()
    }
}

/// The first few messages, and a count of the rest.
pub fn summary<'a>(messages: impl IntoIterator<Item = &'a String>) -> String {
    let mut messages = messages.into_iter();
    let shown: Vec<_> = messages.by_ref().take(MOST_MESSAGES).map(|message| shorten(message)).collect();
    match messages.count() {
        0 => shown.join("; "),
        more => format!("{}; and {more} more", shown.join("; ")),
    }
}

pub fn shorten(message: &str) -> String {
    match message.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.to_owned(),
    }
}
