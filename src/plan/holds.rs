//! Changes that a guard holds until a person confirms them, one by one.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::desired::Wanted;
use crate::model::condition::shorten;
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::state::HeldChange;

/// How long the hold of a person's sync can be confirmed and used, if no other sync would meet it.
const ONE_OFF: Duration = Duration::from_secs(3600);

/// Why a guard holds a change.
#[derive(Clone)]
pub struct Grounds {
    pub reason: String,
    /// Each kind of harm, such as a field that would be erased. A confirmation covers only those that its giver saw.
    pub harms: Vec<String>,
}

impl From<String> for Grounds {
    fn from(reason: String) -> Self {
        Self { harms: vec![reason.clone()], reason }
    }
}

/// What a guard has against one change.
pub struct Objection {
    object: ResourceKey,
    /// Stands for the manifest and the very object that it is for.
    change: String,
    harms: Vec<String>,
    /// `None` where it can only keep a hold in place.
    reason: Option<String>,
}

fn digest(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}

impl Objection {
    pub fn new(wanted: &Wanted, uid: &str, grounds: &Grounds) -> Self {
        Self {
            object: wanted.key.clone(),
            change: digest(&format!("{uid} {} {}", wanted.key, wanted.manifest.steady_json()), 16),
            harms: grounds.harms.iter().map(|harm| digest(harm, 4)).collect(),
            reason: Some(shorten(&grounds.reason)),
        }
    }

    /// For harms that cannot be checked just now. It stands only if a hold has named them.
    pub fn unless_new(self) -> Self {
        Self { reason: None, ..self }
    }
}

pub struct Ledger<'a> {
    pub held: &'a mut Vec<HeldChange>,
    pub confirmed: &'a [String],
    pub now: Time,
    /// The objections are to a person's sync, which may be of another revision or of a part of the app.
    pub is_one_off: bool,
}

impl Ledger<'_> {
    /// Brings the record up to date for the objects that were `judged`. Returns the objections that still stand.
    pub fn update(self, objections: Vec<Objection>, judged: impl Fn(&ResourceKey) -> bool) -> Vec<HeldChange> {
        self.held.retain(|held| match (objections.iter().find(|it| it.change == held.change), held.expires) {
            (Some(objection), _) if !objection.harms.iter().all(|harm| held.harms.contains(harm)) => false,
            (_, Some(end)) => self.now < end,
            (objection, None) => objection.is_some() || self.is_one_off || !judged(&held.object),
        });
        let mut standing = Vec::new();
        for Objection { object, change, harms, reason } in objections {
            let place = self.held.iter().position(|held| held.change == change).unwrap_or(self.held.len());
            if place == self.held.len() && reason.is_none() {
                continue;
            } else if place == self.held.len() {
                // The confirmed ids go in, so that none of them can match if the same change is held once more.
                let id = digest(&format!("{change} {} {}", harms.concat(), self.confirmed.concat()), 6);
                let expires = Some(Time::new(self.now.0 + ONE_OFF));
                self.held.push(HeldChange {
                    id,
                    object,
                    change,
                    harms,
                    reason: String::new(),
                    since: self.now,
                    expires,
                });
            }
            let held = &mut self.held[place];
            held.reason = reason.unwrap_or_else(|| held.reason.clone());
            held.expires = held.expires.filter(|_| self.is_one_off);
            if !self.confirmed.contains(&held.id) {
                standing.push(held.clone());
            }
        }
        standing
    }
}

/// The way on comes first, because a status has little room.
pub fn describe(held: &HeldChange, app: &str) -> String {
    let HeldChange { id, object, reason, .. } = held;
    format!("the change to {object} is held (`windlass confirm {app} --hold {id}` lets it through): {reason}")
}
