//! Asks a rolling set's apps to sync, each in its turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::round::{Expanded, Round, Wanted};
use crate::appset::rollout::{Member, Stand, turn};
use crate::cluster::{ApiError, Patch};
use crate::daemon::fleet::Seen;
use crate::daemon::reading::Reading;
use crate::git::Urgency;
use crate::model::application::{Application, Info, Operation, OperationInitiator, RetryStrategy, SyncOperation};
use crate::model::names::{MANIFESTS, SET_MANAGER};

/// As Argo CD has it.
const INITIATOR: &str = "applicationset-controller";

impl Round<'_> {
    pub(super) async fn roll(&mut self, expanded: &Expanded) -> Result<(), ApiError> {
        let set = self.set.clone();
        let steps = set.spec.strategy.steps();
        if steps.is_empty() {
            return Ok(());
        }
        expanded.apps.iter().for_each(|wanted| self.follow(&wanted.id));
        // All are read before any is checked, so that no later step's look is newer than an earlier one's.
        let look = |wanted: &Wanted| {
            // A look at another replica's app follows its status, so it may be from before a sync that has ended.
            let is_latest = |version: &String| {
                self.daemon.home.apps.named(&wanted.id).is_some_and(|it| it.resource_version == *version)
            };
            self.daemon.fleet.seen(&wanted.id).filter(|seen| seen.version.as_ref().is_none_or(is_latest))
        };
        let looks: Vec<_> = expanded.apps.iter().map(look).collect();
        let (git, checked) = (self.daemon.git.clone(), Instant::now());
        let is_current = move |seen: &Arc<Seen>| seen.is_current(&git);
        let looks: Vec<_> =
            self.daemon.on_trees(move || looks.into_iter().map(|seen| seen.filter(&is_current)).collect()).await;
        let member = |(wanted, seen): (&Wanted, &Option<Arc<Seen>>)| {
            let stand = match (self.findings.faults.get(&wanted.id), self.memory.members.get(&wanted.id), seen) {
                (Some((_, why)), ..) => Stand::Stopped(format!("cannot be written: {why}")),
                (_, Some(member), _) if member.deleting => Stand::Stopped("is being deleted".into()),
                (_, Some(member), seen) if member.has_operation => match seen.as_ref().map(|seen| &seen.stand) {
                    Some(busy @ Stand::Busy(_)) => busy.clone(),
                    _ => Stand::Asked,
                },
                (_, Some(_), Some(seen)) => seen.stand.clone(),
                (_, None, Some(_)) => Stand::Stopped("does not belong to the set".into()),
                (_, _, None) => Stand::Unknown,
            };
            Member { name: wanted.id.clone(), step: wanted.step, stand }
        };
        let members: Vec<_> = expanded.apps.iter().zip(&looks).map(member).collect();
        let turn = turn(steps, &members);
        let starts = || turn.starts.iter().filter_map(|&index| Some((&members[index], looks[index].as_ref()?)));
        let noticed =
            starts().flat_map(|(_, seen)| &seen.readings).flat_map(Reading::snapshots).map(|it| it.noticed).max();
        let step = starts().next().and_then(|(member, _)| member.step);
        let earlier = members.iter().zip(&looks).filter(|(it, _)| it.step.is_some() && it.step < step);
        let earlier = earlier.filter_map(|(member, seen)| Some((member.name.as_str(), &**seen.as_ref()?)));
        if step.is_some() && self.have_polled(earlier.collect(), noticed, checked) && self.is_current() {
            for (member, seen) in starts() {
                self.ask_to_sync(&member.name, &seen.manifests).await?;
            }
        }
        self.findings.rollout = Some((turn, members));
        Ok(())
    }

    /// An earlier step may follow another repository, which may have had its commit first and not been polled since.
    fn have_polled(&mut self, earlier: Vec<(&str, &Seen)>, noticed: Option<Instant>, checked: Instant) -> bool {
        let (git, mut is_so, may_ask) = (&self.daemon.git, true, self.memory.polled < noticed);
        for (app, seen) in earlier {
            for lookup in seen.readings.iter().flat_map(Reading::targets).map(|target| git.lookup(target)) {
                let news = lookup.snapshot.map(|snapshot| snapshot.noticed);
                let is_behind = lookup.checked.max(news) < noticed;
                if is_behind && may_ask {
                    git.refresh(app, Urgency::Now);
                    self.memory.polled = Some(Instant::now());
                }
                is_so &= !is_behind && news < Some(checked) && lookup.error.is_none();
            }
        }
        if !is_so {
            self.come_back_in(Duration::from_millis(200));
        }
        is_so
    }

    async fn ask_to_sync(&self, id: &str, manifests: &str) -> Result<(), ApiError> {
        let Some(member) = self.memory.members.get(id) else { return Ok(()) };
        let live = self.live_of(member)?;
        let policy = live.decode::<Application>()?.spec.sync_policy.unwrap_or_default();
        let prune = policy.automated.is_some_and(|automated| automated.prunes());
        let operation = Operation {
            sync: Some(SyncOperation { prune, sync_options: policy.sync_options, ..Default::default() }),
            initiated_by: OperationInitiator { username: INITIATOR.into(), automated: true },
            retry: policy.retry.unwrap_or_else(RetryStrategy::automated),
            info: vec![Info { name: MANIFESTS.into(), value: manifests.into() }],
        };
        let change = json!({"op": "add", "path": "/operation", "value": operation});
        self.daemon.cluster.own_writer(SET_MANAGER).patch(&live, Patch::IfUnchanged(vec![change])).await?;
        tracing::info!(app = id, "it is an app's turn to sync");
        Ok(())
    }
}
