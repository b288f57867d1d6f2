//! Puts an app's changes before the guards, and keeps the record of those that are held.

use super::fates::Selector;
use super::view::{Setting, View};
use super::{Pass, Stop, now};
use crate::model::condition::{Condition, summary};
use crate::model::key::ResourceKey;
use crate::model::state::{Effect, HeldChange};
use crate::plan::holds::{self, Ledger};
use crate::plan::resource::Resource;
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

        let is_unknown = |key: &ResourceKey| view.resource(key).is_some_and(Resource::is_unknown);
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
        self.state.spec.unconfirmed(&self.record)
    }

    /// Ends whichever sync is asked for or running, once no hook of it is at work.
    pub(super) async fn stop_for(&mut self, setting: &Setting, view: &View, held: &[HeldChange]) -> Result<(), Stop> {
        // A hold that turns up in mid-sync may come from a failed read, and be gone at the next look.
        if !self.is_overtaken(view) && self.holds_out_for("a change that is held") {
            return Ok(());
        }
        if self.is_at_safe_point(setting).await? {
            let why = summary(&Vec::from_iter(held.iter().map(|it| holds::describe(it, self.name()))));
            self.end_operation_in_error(&why);
        }
        Ok(())
    }

    /// As [`Self::check_changes`], for a pass that no person has asked for.
    pub(super) async fn check_for_automation(
        &mut self,
        setting: &Setting,
        view: &View,
        fates: &mut Fates,
    ) -> Result<Vec<HeldChange>, Stop> {
        let held = self.check_changes(setting, view, fates, &|_| true).await?;
        if self.state.spec.pause_at(jiff::Timestamp::now()).is_some() {
            fates.pause_cluster_api(&view.resources);
        }
        if let Some(what) = fates.awaited_by_deletions().filter(|_| self.running_operation().is_none()) {
            self.conditions.add(Condition::Waiting, format!("waiting for {what}"));
        }
        // A heal passes these by.
        fates.paced.extend(held.iter().map(|it| (it.object.clone(), "a confirmation".to_owned())));
        Ok(held)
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
