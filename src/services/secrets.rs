//! The values that a broker may echo, and that nobody is to read.

use std::collections::VecDeque;

use crate::model::condition::shorten;
use crate::model::redact;

const MOST_VALUES: usize = 1000;

/// It outlasts the Secrets that they came from, which may be changed or deleted while the broker still knows them.
#[derive(Clone, Default)]
pub struct Secrets {
    /// The latest first.
    values: VecDeque<Vec<u8>>,
    has_seen_all: bool,
}

impl Secrets {
    /// For a request that is about nothing secret.
    pub fn none() -> Self {
        Self { has_seen_all: true, ..Self::default() }
    }

    pub fn add(&mut self, values: impl IntoIterator<Item = Vec<u8>>) {
        let values = Vec::from_iter(values);
        self.values.retain(|known| !values.contains(known));
        self.values.truncate(MOST_VALUES);
        values.into_iter().for_each(|value| self.values.push_front(value));
    }

    /// Until every Secret has been there once, what the broker says cannot be made safe.
    pub fn note_sight(&mut self, is_whole: bool) {
        self.has_seen_all |= is_whole;
    }

    /// Text of the broker's, as people may read it.
    pub fn clean(&self, text: &str) -> String {
        match self.has_seen_all || text.is_empty() {
            true => shorten(&redact::peer_message(text, self.values.clone().into())),
            false => format!("{}, as a Secret that it may quote is gone", redact::HIDDEN),
        }
    }
}
