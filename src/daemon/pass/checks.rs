//! Puts an app's changes before the guards, and keeps the record of those that are held.

use super::fates::Selector;
use super::view::{Setting, View};
use super::{Pass, Stop, now};
use crate::model::condition::{Condition, summary};
use crate::model::key::ResourceKey;
use crate::model::state::{Effect, HeldChange};
use crate::plan::holds::{self, Ledger};
use crate::plan::steps::Fates;

const MOST_EFFECTS: usize = 50;

impl Pass<'_> {
    /// Adds to `fates` what waits, and returns the changes that are held. It costs an app with no CRD and nothing for
    /// Cluster API no request.
    pub(super) async fn check_changes(
        &mut self,
        setting: &Setting,
        view: &View,
        fates: &mut Fates,
        is_selected: Selector<'_>,
    ) -> Result<Vec<HeldChange>, Stop> {
        let mut objections = Box::pin(self.check_definitions(setting, view, fates, is_selected)).await?;
        objections.extend(Box::pin(self.check_machines(setting, view, fates, is_selected)).await?);
        objections.extend(Box::pin(self.check_cloud_controllers(setting, view, is_selected)).await?);

        let is_unknown = |key: &ResourceKey| view.resources.iter().any(|it| it.key == *key && it.is_unknown());
        let ledger = Ledger {
            held: &mut self.record.held_changes,
            confirmed: &self.state.spec.confirmed_changes,
            now: now(),
            is_one_off: !view.read.is_target
                || self.app.operation.as_ref().is_some_and(|it| !it.initiated_by.automated),
        };
        let standing = ledger.update(objections, |key| is_selected(key) && !is_unknown(key));
        if view.read.is_target {
            let effect =
                |(object, text): (&ResourceKey, &String)| Effect { object: object.clone(), text: text.clone() };
            self.record.effects = fates.notes.iter().take(MOST_EFFECTS).map(effect).collect();
        }
        // No watch tells when the objects of others have changed.
        self.must_poll |= !standing.is_empty() || fates.waits_for_cluster_api();
        Ok(standing)
    }

    pub(super) fn unconfirmed_changes(&self) -> impl Iterator<Item = &HeldChange> {
        self.record.held_changes.iter().filter(|held| !self.state.spec.confirmed_changes.contains(&held.id))
    }

    /// `None` if nothing is held.
    pub(super) fn describe_held(&self, held: &[HeldChange]) -> Option<String> {
        (!held.is_empty()).then(|| summary(&Vec::from_iter(held.iter().map(|it| holds::describe(it, self.name())))))
    }

    pub(super) fn note_checks(&mut self) {
        for held in Vec::from_iter(self.unconfirmed_changes().cloned()) {
            self.conditions.add(Condition::ChangeHeld, holds::describe(&held, self.name()));
            held.expires.into_iter().for_each(|end| self.come_back_at(end.0));
        }
        for Effect { object, text } in &self.record.effects {
            self.conditions.add(Condition::Change, format!("{object}: {text}"));
        }
    }

    /// A confirmation is good for one write.
    pub(super) fn spend_checks(&mut self, written: &[ResourceKey]) {
        self.record.held_changes.retain(|held| !written.contains(&held.object));
        self.record.effects.retain(|effect| !written.contains(&effect.object));
    }
}
