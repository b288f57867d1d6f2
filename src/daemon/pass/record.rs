//! Keeps an app's `ApplicationState`: its hold, its differences and its drift.

use serde_json::json;

use super::view::View;
use super::{Pass, Stop, now};
use crate::daemon::queue::Priority;
use crate::drift::compare::Difference;
use crate::drift::log::{self, Sighting};
use crate::model::condition::Condition;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::names::DAEMON_MANAGER;
use crate::model::services::{self, Instance};
use crate::model::state::{self, ApplicationState, DriftClass, DriftState, FieldChange, StateStatus};
use crate::notifications::news;
use crate::plan::guard;
use crate::plan::resource::{Resource, Standing};
use crate::plan::steps::Fates;

const MOST_DIFFERENCES: usize = 200;

impl Pass<'_> {
    pub(super) fn read_state(&mut self) -> Result<(), Stop> {
        if !self.is_observing() {
            self.daemon.read_outbox(self.name(), &self.live, &self.app.metadata);
        }
        if self.priority == Priority::Work {
            self.daemon.note_work();
        }
        let stored = self.daemon.home.states.as_ref().and_then(|states| states.named(self.name()));
        // Going on without it could forget a hold.
        self.state = ApplicationState::of(&self.live.uid, stored.as_deref()).map_err(|why| {
            Stop::Blocked(
                Condition::InvalidSpec,
                format!("cannot read the app's ApplicationState: {why}; correct or delete it"),
            )
        })?;
        if let Some(unwritten) = &self.memory.unwritten {
            self.state.status = unwritten.1.clone();
        }
        self.record = self.state.status.clone();
        Ok(())
    }

    /// The object is made only once there is something to keep.
    pub(super) async fn write_state(&mut self) -> Result<(), Stop> {
        if self.record == self.state.status {
            return Ok(());
        }
        self.record.application_uid.clone_from(&self.live.uid);
        if self.is_observing() {
            self.memory.unwritten.get_or_insert_default().1 = self.record.clone();
        } else {
            let (key, mut body) = state::frame(&self.live);
            body["status"] = json!(self.record);
            self.daemon.cluster.own_writer(DAEMON_MANAGER).apply(&key, &body).await?;
            if let Some(news) = news::drift(&self.state.status.drift, &self.record.drift, &self.draft.status) {
                self.daemon.announce_drift(self.name(), &self.live, &self.app, news);
            }
        }
        self.state.status = self.record.clone();
        Ok(())
    }

    pub(super) fn note_hold(&mut self, fates: &Fates, resources: &[Resource]) {
        if let Some(hold) = fates.hold.as_ref().filter(|_| !fates.is_deferred()) {
            self.conditions.add(Condition::DeletionHeld, guard::describe(hold, self.name()));
        }
        if self.is_hold_released() {
            // A confirmation has to last until its objects have gone, however many passes that takes.
            self.record.hold = fates.hold.clone().or(self.record.hold.take());
            return self.drop_spent_hold(resources);
        }
        let Some(mut earlier) = std::mem::replace(&mut self.record.hold, fates.hold.clone()) else { return };
        // An object that cannot be read just now is still to be held when it can.
        earlier.objects.retain(|held| {
            resources.iter().any(|it| it.is_unknown() && it.wanted().is_none() && it.key == held.object)
        });
        match &mut self.record.hold {
            Some(hold) => hold.objects.extend(earlier.objects),
            None => self.record.hold = Some(earlier).filter(|hold| !hold.objects.is_empty()),
        }
    }

    pub(super) fn drop_spent_hold(&mut self, resources: &[Resource]) {
        let is_left =
            |uid: &str| resources.iter().filter_map(Resource::extra).any(|it| it.live.uid == uid && !it.going);
        if self.is_hold_released() {
            self.record.hold.take_if(|hold| !hold.objects.iter().any(|held| is_left(&held.uid)));
        }
    }

    /// Whole objects that are missing or extra are in `status.resources`, so a first sync needs no state.
    pub(super) fn note_differences(&mut self, view: &View) {
        if view.read.is_target {
            let mut all = view.resources.iter().filter_map(Resource::observed).flat_map(|it| &it.differences);
            let differences = all.by_ref().take(MOST_DIFFERENCES).map(|it| it.change.clone()).collect();
            self.record =
                StateStatus { differences, more_differences: all.count(), ..std::mem::take(&mut self.record) };
        }
    }

    /// `written` are the objects that this pass has just applied.
    pub(super) fn note_drift(&mut self, view: &View, written: &[ResourceKey]) {
        if !view.read.is_target {
            return;
        }
        let sightings = self.sightings(view);
        let ending = |key: &ResourceKey| match view.resources.iter().find(|it| it.key == *key) {
            Some(it) if it.is_unknown() || it.observed().is_some_and(|it| it.in_doubt) => DriftState::Open,
            _ if written.contains(key) => DriftState::Healed,
            _ => DriftState::Resolved,
        };
        for Sighting { change, class, .. } in log::update(&mut self.record.drift, &sightings, ending, now()) {
            self.daemon.metrics.drift_found(&self.id, *class);
            let FieldChange { object, field, wanted, live, manager } = change;
            tracing::info!(%object, class = class.as_str(), field, wanted, live, manager, "drift");
        }
    }

    /// A difference is drift unless it comes from git, which it may if the object has never matched this manifest.
    fn sightings(&self, view: &View) -> Vec<Sighting> {
        let is_settled = self.has_synced(view);
        let is_drift = |change: &FieldChange| {
            is_settled || self.memory.verdicts.has_matched(&change.object) || log::is_open(&self.record.drift, change)
        };
        let sighting = |it: &Difference| Sighting { change: it.change.clone(), class: it.class, time: it.time };
        let mut sightings = Vec::new();
        for Resource { key, standing, .. } in &view.resources {
            match standing {
                Standing::Present(_, observed) if observed.in_doubt => {}
                Standing::Present(_, observed)
                    if observed.owner.as_deref().is_none_or(|owner| owner == self.name()) =>
                {
                    let differences =
                        observed.differences.iter().filter(|it| it.class == DriftClass::Added || is_drift(&it.change));
                    sightings.extend(differences.chain(&observed.additions).map(sighting));
                    sightings.extend(withdrawal(&observed.live));
                }
                Standing::Missing(_) | Standing::Unserved(_) => {
                    let change = FieldChange { object: key.clone(), ..Default::default() };
                    sightings.extend(is_drift(&change).then_some(Sighting {
                        change,
                        class: DriftClass::Deleted,
                        time: None,
                    }));
                }
                _ => {}
            }
        }
        sightings
    }
}

/// An instance whose plan or service has left the catalog. No sync can put that right.
fn withdrawal(live: &Live) -> Option<Sighting> {
    let Instance { status, .. } = services::is_instance(&live.key).then(|| live.decode().ok()).flatten()?;
    let condition = status.conditions.iter().find(|it| it.r#type == services::WITHDRAWN)?;
    let (field, pin) =
        if condition.reason == "PlanRemoved" { ("spec.plan", status.plan) } else { ("spec.service", status.service) };
    let (object, wanted) = (live.key.clone(), Some(json!(pin.name).to_string()));
    let change = FieldChange { object, field: field.to_owned(), wanted, ..FieldChange::default() };
    Some(Sighting { change, class: DriftClass::Withdrawn, time: Some(condition.last_transition_time) })
}
