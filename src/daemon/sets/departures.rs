//! Sees off the apps that a set no longer gives, and all of them when the set is deleted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;

use super::board::owner;
use super::members::{CREATE_ERROR, Member, WIDTH};
use super::round::{Expanded, Round, Wanted};
use super::summary::Gist;
use crate::appset::departures::{Dropped, Verdict, judge};
use crate::appset::rollout::{self, Stand};
use crate::cluster::{ApiError, Patch, Propagation};
use crate::daemon::Daemon;
use crate::model::meta::{Head, ObjectMeta, Time};
use crate::model::names::{RESOURCES_FINALIZER, SET_MANAGER, is_resources_finalizer};
use crate::model::set::state::{SetState, SetStateStatus};
use crate::model::state::{self, ApplicationState};

/// Time for the other sets to hear of the same commit, which may give them the app.
const GRACE: Duration = Duration::from_millis(250);
/// After this, a new app that has still not read git is not waited for.
const HEIR_PATIENCE: Duration = Duration::from_secs(120);

/// An app that has to be gone first, if this one's set deletes in reverse. Its `dependencies` wait for it in turn.
pub fn later_sibling(daemon: &Daemon, app: &str, metadata: &ObjectMeta, dependencies: &[String]) -> Option<String> {
    let id = owner(app, metadata)?;
    let live = daemon.home.sets.as_ref()?.named(&id)?;
    let strategy = daemon.sets.strategy(&id).filter(|it| it.deletes_in_reverse())?;
    let step = |labels: &BTreeMap<String, String>| strategy.step_of(labels).unwrap_or(usize::MAX);
    let is_later = |it: &Gist| (it.deleting || live.deleting) && step(&it.labels) > step(&metadata.labels);
    daemon.sets.find_app(&id, |other, it| is_later(&it.gist) && !dependencies.contains(other))
}

impl Round<'_> {
    pub(super) fn dropped<'s>(&'s self, expanded: &'s Expanded) -> impl Iterator<Item = (&'s String, &'s Member)> {
        let deletes = self.settings.sets.policy(&self.set.spec).deletes();
        self.memory.members.iter().filter(move |(id, it)| deletes && !it.deleting && !expanded.ids.contains(*id))
    }

    /// Whether other apps want all of its objects, so that deleting it deletes nothing.
    fn is_renamed(&self, app: &str) -> bool {
        let Some(destination) = self.daemon.destinations.of(app) else { return false };
        let (own, members) = (destination.claims.of(app), &self.memory.members);
        // Two dropped apps may want the same objects.
        let stays = |heir: String| !(members.contains_key(&heir) && self.memory.dropped.contains_key(&heir));
        !own.objects.is_empty() && own.objects.keys().all(|key| destination.claims.heir(app, key).is_some_and(stays))
    }

    /// Stores what is held, before anything else is written.
    pub(super) async fn judge_departures(&mut self, expanded: &Expanded) -> Result<Verdict, ApiError> {
        let since = |id: &String| self.memory.dropped.get(id).copied().unwrap_or_else(Instant::now);
        self.memory.dropped = self.dropped(expanded).map(|(id, _)| (id.clone(), since(id))).collect();
        let is_stillborn = |it: &&Wanted| !self.memory.dropped.is_empty() && self.is_stillborn(it);
        let stillborn: Vec<_> = expanded.apps.iter().filter(is_stillborn).collect();
        let departure = |(_, member): (&String, &Member)| {
            let may_be_heir =
                |it: &&&Wanted| member.has_objects && it.destination.namespace == member.destination.namespace;
            let stillborn = stillborn.iter().find(may_be_heir).map(|it| it.id.clone());
            Dropped { key: member.key.clone(), uid: member.uid.clone(), stillborn }
        };
        let is_lost = |(id, _): &(&String, &Member)| !self.is_renamed(id) && self.daemon.sets.suitor(id).is_none();
        let dropped: Vec<_> = self.dropped(expanded).filter(is_lost).map(departure).collect();
        let stored = self.daemon.home.set_states.as_ref().and_then(|states| states.named(self.id));
        let state = SetState::of(&self.live.uid, stored.as_deref()).map_err(ApiError::Unreadable)?;
        let total = self.memory.members.values().filter(|it| !it.deleting).count();
        let verdict = judge(&dropped, total, self.settings.sets.hold, &state, Time::new(Timestamp::now()));
        if verdict.hold != state.status.hold && !self.is_observing() {
            let (key, mut body) = state::frame(&self.live);
            body["status"] = json!(SetStateStatus { set_uid: self.live.uid.clone(), hold: verdict.hold.clone() });
            self.daemon.cluster.own_writer(SET_MANAGER).apply(&key, &body).await?;
        }
        Ok(verdict)
    }

    /// A new app may be an old one under another name, and has to have said which objects it wants.
    pub(super) fn has_unread(&self, expanded: &Expanded) -> bool {
        let is_unread = |it: &Wanted| self.daemon.fleet.seen(&it.id).is_none() && !self.is_stillborn(it);
        self.dropped(expanded).next().is_some() && expanded.apps.iter().any(is_unread)
    }

    /// An app that may take this one's place, and whose turn in the rollout has not come.
    fn waiting_heir<'e>(&self, expanded: &'e Expanded, dropped: &Member) -> Option<&'e str> {
        let (turn, members) = self.findings.rollout.as_ref()?;
        let (open, _) = turn.open.as_ref()?;
        // An heir in an earlier step waits for these objects, and that step would never end.
        let (id, is_earlier) =
            (self.daemon.home.apps.id(&dropped.key), |it: &Member| it.step.is_some() && it.step < dropped.step);
        let claims = &self.daemon.destinations.of(&id)?.claims;
        let mut heirs = claims.of(&id).objects.into_keys().filter_map(|key| claims.heir(&id, &key));
        if heirs.any(|heir| expanded.ids.contains(&heir) && self.memory.members.get(&heir).is_some_and(is_earlier)) {
            return None;
        }
        let waits = |it: &rollout::Member| {
            it.stand != Stand::Done && it.step == dropped.step && (it.step > Some(*open) || turn.has_failed)
        };
        let mut all = expanded.apps.iter().zip(members);
        all.find(|(wanted, member)| wanted.destination == dropped.destination && waits(member)).map(|it| &*it.0.id)
    }

    /// `had_unread` is from before the verdict.
    pub(super) async fn see_off(
        &mut self,
        expanded: &Expanded,
        verdict: Verdict,
        had_unread: bool,
    ) -> Result<(), ApiError> {
        let Some(waited) = self.memory.dropped.values().max().map(Instant::elapsed) else { return Ok(()) };
        let awaits_heirs = waited < HEIR_PATIENCE && (had_unread || self.has_unread(expanded));
        let hold = verdict.hold.filter(|_| !verdict.is_released);
        self.findings.hold = hold.clone().filter(|_| !awaits_heirs);
        if waited < GRACE || awaits_heirs || self.daemon.sets.is_any_behind() || !self.is_current() {
            self.findings.is_unfinished = true;
            self.come_back_in(GRACE);
            return Ok(());
        }
        let held: HashSet<_> = hold.iter().flat_map(|hold| &hold.objects).map(|it| &it.uid).collect();
        let is_unmade = |id: &&String| self.findings.faults.get(*id).is_some_and(|it| it.0 == CREATE_ERROR);
        let unmade = expanded.ids.iter().find(is_unmade).cloned();
        let (mut going, mut kept) = (Vec::new(), Vec::new());
        for (id, member) in self.dropped(expanded) {
            // The end of a pause shows only in its conditions, which wake no set.
            self.follow(id);
            let state = self.daemon.home.states.as_ref().and_then(|states| states.named(id));
            let state = ApplicationState::of(&member.uid, state.as_deref()).map_err(ApiError::Unreadable)?;
            if self.daemon.sets.suitor(id).is_some() {
                self.release(member).await?;
            } else if state.spec.pause_at(Timestamp::now()).is_some() {
                kept.push(format!("{id} is no longer generated, and stays while it is paused"));
            } else if let Some(unmade) = &unmade {
                kept.push(format!("{id} is no longer generated, and stays until {unmade} can be made"));
            } else if let Some(heir) = self.waiting_heir(expanded, member) {
                kept.push(format!("{id} is no longer generated, and stays until it is the turn of {heir}"));
            } else if !held.contains(&member.uid) {
                going.push(member);
            }
        }
        let refusals = self.delete(going).await?;
        // An app that failed to render may yet turn out to be an heir.
        if hold.is_some() {
            self.memory.members.keys().for_each(|id| self.follow(id));
        }
        self.must_retry |= !refusals.is_empty();
        self.findings.faults.extend(refusals.into_iter().map(|(id, why)| (id, ("DeleteApplicationError", why))));
        self.findings.warnings.extend(kept);
        Ok(())
    }

    /// The last step goes first, so that each app finds the later ones leaving. Returns the API server's refusals.
    async fn delete(&self, mut going: Vec<&Member>) -> Result<Vec<(String, String)>, ApiError> {
        going.sort_by_key(|member| Reverse(member.step.unwrap_or(usize::MAX)));
        let mut refusals = Vec::new();
        for step in going.chunk_by(|one, other| one.step == other.step) {
            let deletions: Vec<_> = step.iter().map(|member| self.delete_one(member)).collect();
            for (member, outcome) in step.iter().zip(stream::iter(deletions).buffered(WIDTH).collect::<Vec<_>>().await)
            {
                let app = self.daemon.home.apps.id(&member.key);
                match outcome {
                    Ok(()) => tracing::info!(app, "deleted an Application"),
                    Err(error) if error.is_outage() || error.is_conflict() => return Err(error),
                    Err(error) => refusals.push((app, error.to_string())),
                }
            }
        }
        Ok(refusals)
    }

    /// A dropped app is no longer updated, so it may still have a finalizer that the set has since given up.
    async fn delete_one(&self, member: &Member) -> Result<(), ApiError> {
        let (writer, spec, mut app) =
            (self.daemon.cluster.own_writer(SET_MANAGER), &self.set.spec, self.live_of(member)?);
        let cascades = |name: &String| is_resources_finalizer(name);
        let mut finalizers = app.decode::<Head>()?.metadata.finalizers;
        if spec.sync_policy.preserve_resources_on_deletion
            && !spec.template.metadata.finalizers.iter().any(cascades)
            && finalizers.extract_if(.., |name| cascades(name)).count() > 0
        {
            let change = json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers});
            app = writer.patch(&app, Patch::IfUnchanged(vec![change])).await?;
        }
        writer.delete(&app, Propagation::Background).await
    }

    /// The app stays as it is, and is the set's no more.
    async fn release(&self, member: &Member) -> Result<(), ApiError> {
        let app = &self.live_of(member)?;
        let mut owners = app.decode::<Head>()?.metadata.owner_references;
        owners.retain(|owner| !owner.controller);
        let change = json!({"op": "add", "path": "/metadata/ownerReferences", "value": owners});
        self.daemon.cluster.own_writer(SET_MANAGER).patch(app, Patch::IfUnchanged(vec![change])).await.map(drop)
    }

    /// The steps have to outlast the apps that are deleted by them.
    pub(super) async fn keep_finalizer(&mut self) -> Result<(), ApiError> {
        let now = &self.set.metadata.finalizers;
        if !self.set.spec.strategy.deletes_in_reverse() || now.iter().any(|name| name == RESOURCES_FINALIZER) {
            return Ok(());
        }
        let all = [&now[..], &[RESOURCES_FINALIZER.to_owned()]].concat();
        self.patch_set(Patch::IfUnchanged(vec![json!({"op": "add", "path": "/metadata/finalizers", "value": all})]))
            .await
    }

    /// Without a finalizer on the set, Kubernetes deletes its apps itself.
    pub(super) async fn wind_up(&mut self) -> Result<(), ApiError> {
        let (finalizers, members) = (&self.set.metadata.finalizers, self.memory.members.values());
        let staying: Vec<_> = members.filter(|member| !member.deleting).collect();
        if finalizers.iter().any(|name| name == "orphan") || !self.settings.sets.policy(&self.set.spec).deletes() {
            for member in staying {
                self.release(member).await?;
            }
        } else if self.set.spec.strategy.deletes_in_reverse() && !self.memory.members.is_empty() {
            let refusals = self.delete(staying).await?;
            refusals.iter().for_each(|(app, error)| tracing::warn!(app, error, "cannot delete an Application"));
            self.must_retry = !refusals.is_empty();
            return Ok(());
        }
        self.daemon.cluster.own_writer(SET_MANAGER).remove_finalizer(&self.live, RESOURCES_FINALIZER).await.map(drop)
    }
}
