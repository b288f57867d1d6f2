//! In observe mode, keeps what a pass found and would have done.

use super::Pass;

/// What the pass has gathered for that.
#[derive(Default)]
pub struct Notes {}

impl Pass<'_> {
    pub(super) fn note_observation(&mut self) {}
}
