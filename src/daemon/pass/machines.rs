//! Gathers what the guards on Machines need, and has them judge an app's changes and deletions.

use std::num::NonZeroUsize;

use super::fates::Selector;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::cluster::Turn;
use crate::model::cluster_api::{Object, Role};
use crate::model::key::ResourceKey;
use crate::model::names::MACHINE_BUDGET;
use crate::plan::guard::Cause;
use crate::plan::holds::Objection;
use crate::plan::machines::order::Order;
use crate::plan::machines::skew::Gate;
use crate::plan::machines::{Change, Estate, effect, removal};
use crate::plan::resource::{Observed, Resource};
use crate::plan::steps::{Fates, Left};
use crate::sync::machines;

impl Pass<'_> {
    async fn estate(&mut self, setting: &Setting, keys: &[&ResourceKey]) -> Result<Result<Estate, String>, Stop> {
        if self.machine_turn.is_none() && keys.iter().any(|key| Role::of(key) == Some(Role::Machine)) {
            let turn = Turn::local(setting.destination.machine_turn.clone().lock_owned().await);
            self.machine_turn = match self.daemon.shared.as_ref().filter(|_| !self.is_onlooker) {
                Some(leases) => turn.shared(leases, &setting.destination.server).await?,
                None => Some(turn),
            };
            if self.machine_turn.is_none() {
                self.must_poll = true;
                return Err(Stop::Wait("another replica to finish with this cluster's Machines".to_owned()));
            }
        }
        match machines::estate(&setting.destination.cluster, keys).await {
            Err(error) if error.is_outage() => Err(error.into()),
            answer => Ok(answer.map_err(|error| error.to_string())),
        }
    }

    /// `None` if Cluster API has no stake in these deletions.
    pub(super) async fn estate_for_deletions(
        &mut self,
        setting: &Setting,
        resources: &[Resource],
        doomed: &[&Observed],
        cause: Cause,
    ) -> Result<Option<Result<Estate, String>>, Stop> {
        let keys = Vec::from_iter(doomed.iter().map(|it| &it.live.key));
        if !removal::is_concerned(resources, &keys, cause) {
            return Ok(None);
        }
        Ok(Some(Box::pin(self.estate(setting, &keys)).await?))
    }

    pub(super) fn pace(&self, resources: &[Resource], fates: &mut Fates, changes: &[Change], estate: &Estate) {
        let budget =
            self.app.metadata.annotations.get(MACHINE_BUDGET).and_then(|text| text.parse::<NonZeroUsize>().ok());
        let removals = removals(resources, fates);
        fates.notes.extend(
            removals.iter().filter(|it| it.role != Role::Cluster).map(|it| (it.key.clone(), effect::of_deletion(it))),
        );
        let waits = Order {
            changes,
            removals: &removals,
            dropped: &dropped(resources),
            estate,
            budget: budget.map_or(1, usize::from),
        }
        .waits();
        let (deletions, applies): (Vec<_>, _) =
            waits.into_iter().partition(|(key, _)| removals.iter().any(|it| it.key == *key));
        fates.paced.extend(applies);
        let old_members =
            removals.iter().filter(|it| it.role == Role::Machine && it.is_control_plane()).map(|it| &it.key);
        fates.early = old_members.filter(|key| deletions.iter().all(|(paced, _)| paced != *key)).cloned().collect();
        fates.spare_with_containers(
            resources,
            deletions.into_iter().map(|(key, what)| (key, Left::Paced(what))).collect(),
        );
    }

    pub(super) async fn check_machines(
        &mut self,
        setting: &Setting,
        view: &View,
        fates: &mut Fates,
        is_selected: Selector<'_>,
    ) -> Result<Vec<Objection>, Stop> {
        let due = view.resources.iter().filter(|it| Role::of(&it.key).is_some() && is_selected(&it.key));
        let (changes, removals) = (Vec::from_iter(due.filter_map(Change::of)), removals(&view.resources, fates));
        let keys = Vec::from_iter(changes.iter().map(|it| &it.wanted.key).chain(removals.iter().map(|it| &it.key)));
        if keys.is_empty() {
            self.memory.workloads = Default::default();
            return Ok(Vec::new());
        }
        let unknown = |why| Stop::Wait(format!("a list of Cluster API's objects ({why})"));
        let mut estate = self.estate(setting, &keys).await?.inspect_err(|_| self.must_poll = true).map_err(unknown)?;
        estate.expect(&changes);
        fates.notes.extend(changes.iter().filter_map(|it| Some((it.wanted.key.clone(), it.effect()?))));
        self.pace(&view.resources, fates, &changes, &estate);

        let gate = Gate { changes: &changes, dropped: &dropped(&view.resources), estate: &estate };
        self.check_versions(setting, view, fates, &gate)
    }
}

fn removals(resources: &[Resource], fates: &Fates) -> Vec<Object> {
    resources.iter().filter(|it| fates.deletes(it)).filter_map(|it| Object::of(&it.observed()?.live)).collect()
}

fn dropped(resources: &[Resource]) -> Vec<&ResourceKey> {
    resources.iter().filter(|it| it.extra().is_some()).map(|it| &it.key).collect()
}
