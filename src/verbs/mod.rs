//! What a person can see of an app and ask for it. The commands and the API share this.

pub mod actions;
pub mod catalog;
pub mod client;
pub mod diff;
pub mod holds;
pub mod machines;
pub mod overrides;
pub mod progress;
pub mod record;
pub mod summary;

/// A request that is wrong in itself, whatever the state of its app.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}
