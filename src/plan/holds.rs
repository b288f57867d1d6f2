//! Changes that a guard holds until a person confirms them, one by one.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::desired::Wanted;
use crate::model::condition::shorten;
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::state::HeldChange;

/// How long the hold of a rollback, or of another revision, can be confirmed and used.
const OFF_TARGET: Duration = Duration::from_secs(3600);

/// What a guard has against one change.
pub struct Objection {
    object: ResourceKey,
    /// Stands for the manifest and the very object that it is for.
    change: String,
    reason: String,
}

impl Objection {
    pub fn new(wanted: &Wanted, uid: &str, reason: &str) -> Self {
        let change =
            hex::encode(&Sha256::digest(format!("{uid} {} {}", wanted.key, wanted.manifest.steady_json()))[..16]);
        Self { object: wanted.key.clone(), change, reason: shorten(reason) }
    }
}

pub struct Ledger<'a> {
    pub held: &'a mut Vec<HeldChange>,
    pub confirmed: &'a [String],
    pub now: Time,
    /// The objections are to the manifests that the app's spec names.
    pub is_on_target: bool,
}

impl Ledger<'_> {
    /// Brings the record up to date for the objects that were `judged`. Returns the objections that still stand.
    pub fn update(self, objections: Vec<Objection>, judged: impl Fn(&ResourceKey) -> bool) -> Vec<HeldChange> {
        let is_raised = |held: &HeldChange| objections.iter().any(|it| it.change == held.change);
        self.held.retain(|held| match held.expires {
            Some(end) => self.now < end,
            None => is_raised(held) || !self.is_on_target || !judged(&held.object),
        });
        let mut standing = Vec::new();
        for Objection { object, change, reason } in objections {
            let place = self.held.iter().position(|held| held.change == change).unwrap_or(self.held.len());
            if place == self.held.len() {
                // The confirmed ids go in, so that none of them can match if the same change is held once more.
                let id = hex::encode(&Sha256::digest(format!("{change} {}", self.confirmed.join(" ")))[..6]);
                let expires = (!self.is_on_target).then(|| Time::new(self.now.0 + OFF_TARGET));
                self.held.push(HeldChange { id, object, change, reason: String::new(), since: self.now, expires });
            }
            self.held[place].reason = reason;
            standing.extend(Some(self.held[place].clone()).filter(|held| !self.confirmed.contains(&held.id)));
        }
        standing
    }
}

/// The way on comes first, because a status has little room.
pub fn describe(held: &HeldChange, app: &str) -> String {
    let HeldChange { id, object, reason, .. } = held;
    format!("the change to {object} is held (`windlass confirm {app} --hold {id}` lets it through): {reason}")
}
