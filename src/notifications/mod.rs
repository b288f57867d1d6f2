//! Kubernetes Events, messages to chat and webhooks, and commit statuses.
//!
//! `news` and `commits` say what a change of status means. That goes into the app's `outbox`, which is stored by the
//! same write as the status, so it is said once whichever replica makes the change. The `desk` holds what is stored and
//! not yet delivered. Only `send` reaches the network, and nothing else here reads a clock.

mod chat;
pub mod commits;
pub mod desk;
pub mod events;
pub mod news;
pub mod outbox;
pub mod rate;
pub mod receiver;
pub mod send;
#[cfg(test)]
mod tests;
pub mod webhook;

use url::Url;

use crate::model::key::ResourceKey;

/// The app or the set that news is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// Its name, with its namespace if that is not the daemon's.
    pub id: String,
    pub key: ResourceKey,
    pub uid: String,
}

impl Subject {
    /// Its place on the page.
    fn link(&self, page: Option<&Url>) -> Option<String> {
        let place = if self.key.is_application() { "apps/" } else { "sets?q=" };
        Some(format!("{}/{place}{}", page?.as_str().trim_end_matches('/'), self.id.replace('/', "%2F")))
    }
}

/// Takes out the middle, since advice tends to come at the end.
fn cut(text: &str, most: usize) -> String {
    let all: Vec<_> = text.chars().collect();
    if all.len() <= most {
        return text.to_owned();
    }
    let tail = most / 3;
    all[..most - tail - 1].iter().chain(&['…']).chain(&all[all.len() - tail..]).collect()
}
