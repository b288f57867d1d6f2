//! What this replica has to deliver, and whose turn it is. It mirrors the outboxes, so losing it loses nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Subject;
use super::outbox::Entry;

/// One entry on its way to one receiver.
#[derive(Clone)]
pub struct Letter {
    pub subject: Arc<Subject>,
    pub entry: Arc<Entry>,
    pub receiver: String,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Waiting {
        failures: u32,
        until: Instant,
    },
    /// Delivered or given up, and still in the outbox.
    Finished,
    /// Remembered until a pass finds it gone, since one that is under way may write it back.
    Cleared,
}

/// By whether it is an app, and by id.
type Slot = (bool, String);

#[derive(Default)]
pub struct Desk(BTreeMap<Slot, Vec<Letter>>);

fn slot(subject: &Subject) -> Slot {
    (subject.key.is_application(), subject.id.clone())
}

impl Letter {
    /// `None` unless it is waiting.
    fn wait(&self, now: Instant) -> Option<Duration> {
        if let Stage::Waiting { until, .. } = self.stage { Some(until.saturating_duration_since(now)) } else { None }
    }

    fn is(&self, id: &str, receiver: &str) -> bool {
        self.entry.id == id && self.receiver == receiver
    }
}

impl Desk {
    /// Makes an app's letters those of its outbox. `first` gives the stage of a new one.
    /// Returns whether any calls for work.
    pub fn mirror(&mut self, subject: &Subject, entries: Vec<Entry>, first: impl Fn(&Entry, &str) -> Stage) -> bool {
        let known = self.0.remove(&slot(subject)).unwrap_or_default();
        let (subject, mut pile, mut has_work) = (Arc::new(subject.clone()), Vec::new(), false);
        for entry in entries.into_iter().map(Arc::new) {
            for receiver in entry.to.keys() {
                let old = known.iter().find(|it| it.is(&entry.id, receiver) && it.subject == subject);
                has_work |= old.is_none_or(|old| old.stage == Stage::Cleared);
                pile.push(match old.cloned() {
                    Some(old) if old.stage == Stage::Cleared => Letter { stage: Stage::Finished, ..old },
                    Some(old) => old,
                    None => {
                        let (stage, receiver) = (first(&entry, receiver), receiver.clone());
                        Letter { subject: subject.clone(), entry: entry.clone(), receiver, stage }
                    }
                });
            }
        }
        if !pile.is_empty() {
            self.0.insert(slot(&subject), pile);
        }
        has_work
    }

    /// For a set, which has no outbox.
    pub fn add(&mut self, subject: Subject, entry: Entry, now: Instant) {
        let (subject, entry) = (Arc::new(subject), Arc::new(entry));
        self.0.entry(slot(&subject)).or_default().extend(entry.to.keys().map(|receiver| Letter {
            subject: subject.clone(),
            entry: entry.clone(),
            receiver: receiver.clone(),
            stage: Stage::Waiting { failures: 0, until: now },
        }));
    }

    pub fn forget(&mut self, app: &str) {
        self.0.remove(&(true, app.to_owned()));
    }

    pub fn set_stage(&mut self, letter: &Letter, stage: Stage) {
        let slot = slot(&letter.subject);
        let Some(pile) = self.0.get_mut(&slot) else { return };
        pile.iter_mut().filter(|it| it.is(&letter.entry.id, &letter.receiver)).for_each(|it| it.stage = stage);
        pile.retain(|it| slot.0 || it.stage != Stage::Finished);
        if pile.is_empty() {
            self.0.remove(&slot);
        }
    }

    /// The id and the receiver of each letter of this app that is not to be sent again.
    pub fn finished(&self, app: &str) -> Vec<(String, String)> {
        let pile = self.0.get(&(true, app.to_owned())).into_iter().flatten();
        let done = pile.filter(|it| !matches!(it.stage, Stage::Waiting { .. }));
        done.map(|it| (it.entry.id.clone(), it.receiver.clone())).collect()
    }

    /// For each app that has any, the letters that are to be taken out of its outbox.
    pub fn untidy(&self) -> Vec<Vec<Letter>> {
        let finished =
            |pile: &Vec<Letter>| Vec::from_iter(pile.iter().filter(|it| it.stage == Stage::Finished).cloned());
        self.0.values().map(finished).filter(|letters| !letters.is_empty()).collect()
    }

    pub fn waiting(&self, receiver: &str) -> usize {
        let all = self.0.values().flatten();
        all.filter(|it| it.receiver == receiver && matches!(it.stage, Stage::Waiting { .. })).count()
    }

    /// The oldest letter that is due, or else how long it is until one is. Each app's letters go in their order.
    pub fn next(&self, receiver: &str, now: Instant) -> Result<Vec<Letter>, Option<Duration>> {
        let heads = self.0.values().filter_map(|pile| {
            pile.iter().filter(|it| it.receiver == receiver).find_map(|it| Some((it.wait(now)?, it)))
        });
        match heads.min_by_key(|(wait, letter)| (*wait, letter.entry.time)) {
            Some((Duration::ZERO, letter)) => Ok(vec![letter.clone()]),
            later => Err(later.map(|(wait, _)| wait)),
        }
    }

    /// All letters of each app that has one due, for one message. `held_back` is a further wait for a letter.
    pub fn batch(
        &self,
        receiver: &str,
        now: Instant,
        held_back: impl Fn(&Letter) -> Duration,
    ) -> Result<Vec<Letter>, Option<Duration>> {
        let (mut batch, mut soonest) = (Vec::new(), None);
        for pile in self.0.values() {
            let letters = pile.iter().filter(|it| it.receiver == receiver && it.wait(now).is_some());
            match letters.clone().map(|it| it.wait(now).unwrap_or_default().max(held_back(it))).min() {
                Some(Duration::ZERO) => batch.extend(letters.cloned()),
                wait => soonest = soonest.into_iter().chain(wait).min(),
            }
        }
        if batch.is_empty() { Err(soonest) } else { Ok(batch) }
    }
}
