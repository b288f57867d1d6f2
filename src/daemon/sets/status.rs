//! Writes a set's status, as Argo CD has it, and tells the log and the metrics.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use super::round::Round;
use crate::appset::rollout::{Member, Stand, Turn};
use crate::cluster::ApiError;
use crate::daemon::herald::HoldChange;
use crate::health::HealthCode;
use crate::model::application::{HealthStatus, ResourceStatus};
use crate::model::condition::{shorten, summary};
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::names::SET_MANAGER;
use crate::model::set::{ApplicationSet, RolloutStatus, SetCondition, SetStatus};
use crate::model::stamp;
use crate::model::state::Hold;

/// A status has to fit in etcd.
const MOST_LISTED: usize = 2500;
const CALM: Duration = Duration::from_secs(1);
/// A write costs as much as its list is long, so a large set's waits longer.
const PATIENCE_PER_APP: Duration = Duration::from_millis(100);
const LONGEST_PATIENCE: Duration = Duration::from_secs(60);

/// Holds back a status whose only news is how the apps stand, while that keeps changing.
#[derive(Default)]
pub struct Pace {
    /// Since when the stored one is out of date.
    behind: Option<Instant>,
    /// A hash of the latest, and since when it has been so.
    latest: Option<(u64, Instant)>,
}

impl Pace {
    fn pause(&mut self, hash: u64, apps: usize, now: Instant) -> Option<Duration> {
        let (_, since) = *self.latest.insert(self.latest.filter(|it| it.0 == hash).unwrap_or((hash, now)));
        let patience = PATIENCE_PER_APP.mul_f64(apps as f64).clamp(CALM, LONGEST_PATIENCE);
        let due = (since + CALM).min(*self.behind.get_or_insert(now) + patience);
        (due > now).then(|| due - now)
    }
}

/// What a round has found. Each reason is one of Argo CD's.
#[derive(Default)]
pub struct Findings {
    /// Why there is no list of apps.
    pub failure: Option<(&'static str, String)>,
    /// By app.
    pub faults: BTreeMap<String, (&'static str, String)>,
    pub warnings: BTreeSet<String>,
    pub hold: Option<Hold>,
    /// Dropped apps have yet to be judged.
    pub is_unfinished: bool,
    pub rollout: Option<(Turn, Vec<Member>)>,
}

/// What can be read of a set whose spec cannot.
pub fn without_spec(live: &Live) -> ApplicationSet {
    let mut object = live.to_value();
    object["spec"] = json!({});
    serde_json::from_value(object).unwrap_or_default()
}

fn condition(r#type: &str, is_so: bool, (reason, message): (&str, &str)) -> SetCondition {
    let status = if is_so { "True" } else { "False" }.into();
    SetCondition {
        r#type: r#type.into(),
        status,
        reason: reason.into(),
        message: shorten(message),
        last_transition_time: None,
    }
}

impl Findings {
    fn conditions(&self, set: &str) -> Vec<SetCondition> {
        let faults: Vec<_> = self.faults.iter().map(|(app, (_, why))| format!("{app}: {why}")).collect();
        let error = self.failure.clone().or_else(|| Some((self.faults.values().next()?.0, summary(&faults))));
        let hold = self.hold.as_ref().map(|hold| {
            let names: Vec<_> = hold.objects.iter().map(|it| it.object.name.clone()).collect();
            let (why, advice) =
                (&hold.objects[0].reason, format!("to go ahead, run `windlass confirm {set} --hold {}`", hold.id));
            ("DeletionsHeld", format!("deletions are held because {why}; {advice}, which deletes {}", summary(&names)))
        });
        let unfinished =
            self.is_unfinished.then(|| ("ApplicationSetModified", "some apps are no longer generated".to_owned()));
        let said = |it: &'_ Option<(&'static str, String)>, r#type: &str, is_so: bool| {
            it.as_ref().map(|(reason, message)| condition(r#type, is_so, (reason, message)))
        };
        let fine = ("ApplicationSetUpToDate", "every app is as the set says");
        let mut all = vec![
            said(&error, "ErrorOccurred", true).unwrap_or_else(|| condition("ErrorOccurred", false, fine)),
            said(&self.failure, "ParametersGenerated", false).unwrap_or_else(|| {
                condition("ParametersGenerated", true, ("ParametersGenerated", "every generator has answered"))
            }),
            said(&error.clone().or(hold.clone()).or(unfinished), "ResourcesUpToDate", false)
                .unwrap_or_else(|| condition("ResourcesUpToDate", true, fine)),
        ];
        all.extend(self.rollout.as_ref().map(|(turn, _)| match &turn.open {
            None => condition("RolloutProgressing", false, ("ApplicationSetRolloutComplete", "every step is done")),
            Some((step, what)) if turn.has_failed => condition(
                "RolloutProgressing",
                false,
                ("RolloutHalted", &format!("halted in step {}: {what}", step + 1)),
            ),
            Some((step, what)) => condition(
                "RolloutProgressing",
                true,
                ("ApplicationSetModified", &format!("in step {}: {what}", step + 1)),
            ),
        }));
        all.extend(said(&hold, "DeletionsHeld", true));
        let warnings = Vec::from_iter(self.warnings.iter().cloned());
        all.extend((!warnings.is_empty()).then(|| condition("Warning", true, ("Warning", &summary(&warnings)))));
        all
    }
}

impl Round<'_> {
    pub(super) async fn publish(&mut self) -> Result<(), ApiError> {
        let (stored, status) = (&self.set.status, self.status());
        let reason = status.conditions.iter().find(|it| it.r#type == "ResourcesUpToDate").map_or("", |it| &it.reason);
        let held = self.findings.hold.as_ref().map_or(0, |hold| hold.objects.len());
        self.daemon.metrics.set_set(self.id, reason, self.memory.members.len(), held);
        let is_trouble = |it: &&SetCondition| {
            it.reason == "RolloutHalted"
                || (it.status == "True" && ["ErrorOccurred", "DeletionsHeld", "Warning"].contains(&&*it.r#type))
        };
        let troubles: Vec<_> = status.conditions.iter().filter(is_trouble).map(|it| it.message.clone()).collect();
        troubles.iter().filter(|it| !self.memory.told.contains(it)).for_each(|trouble| tracing::warn!("{trouble}"));
        self.memory.told = troubles;
        if status == *stored || self.is_observing() {
            self.memory.pace = Pace::default();
            return Ok(());
        }
        let gist = |status: &SetStatus| {
            Vec::from_iter(status.conditions.iter().map(|it| (it.status.clone(), it.reason.clone())))
        };
        let standing =
            status.resources.iter().map(|it| (&it.name, &it.status, it.health.as_ref().map(|it| &it.status)));
        let steps = status.application_status.iter().map(|it| (&it.status, &it.target_revisions));
        let hash = stamp::of((Vec::from_iter(standing), Vec::from_iter(steps)));
        let pause = self.memory.pace.pause(hash, self.memory.members.len(), Instant::now());
        if let Some(pause) = pause.filter(|_| gist(&status) == gist(stored) && self.memory.refreshed.is_none()) {
            self.come_back_in(pause);
            return Ok(());
        }
        self.memory.pace = Pace::default();
        self.daemon.cluster.own_writer(SET_MANAGER).set_status(&self.live, &json!(status)).await?;
        let hold = |status: &SetStatus| {
            status.conditions.iter().find(|it| it.r#type == "DeletionsHeld").map(|it| it.message.clone())
        };
        let is_final = !self.findings.is_unfinished && self.findings.failure.is_none();
        let change = HoldChange { before: hold(stored), after: hold(&status), is_final };
        self.daemon.announce_set_hold(self.id, &self.live, &self.set.spec.template.spec.project, change);
        Ok(())
    }

    fn status(&self) -> SetStatus {
        let (stored, now) = (&self.set.status, Some(Time::new(Timestamp::now())));
        let mut conditions = self.findings.conditions(self.id);
        for new in &mut conditions {
            let old = stored.conditions.iter().find(|old| (&old.r#type, &old.status) == (&new.r#type, &new.status));
            new.last_transition_time = old.map_or(now, |old| old.last_transition_time);
        }
        let resource = |member: &super::members::Member| ResourceStatus {
            group: "argoproj.io".into(),
            version: "v1alpha1".into(),
            kind: "Application".into(),
            namespace: member.key.namespace.clone(),
            name: member.key.name.clone(),
            status: member.sync.clone(),
            health: Some(HealthStatus { status: member.health.clone(), ..Default::default() }),
            ..Default::default()
        };
        let is = |r#type: &str| conditions.iter().find(|it| it.r#type == r#type && it.status == "True");
        let halted = conditions.iter().find(|it| it.reason == "RolloutHalted");
        let (health, said) = match (is("ErrorOccurred").or(halted), is("RolloutProgressing"), is("ResourcesUpToDate")) {
            (Some(error), ..) => (HealthCode::Degraded, Some(error)),
            (_, None, Some(fine)) => (HealthCode::Healthy, Some(fine)),
            (_, rolling, _) => (HealthCode::Progressing, rolling.or(is("DeletionsHeld"))),
        };
        let message = said.map(|it| it.message.clone()).unwrap_or_default();
        SetStatus {
            health: HealthStatus { status: health.as_str().into(), message, last_transition_time: None },
            application_status: self.rollout_status(now),
            resources: self.memory.members.values().take(MOST_LISTED).map(resource).collect(),
            resources_count: self.memory.members.len() as i64,
            conditions,
        }
    }

    fn rollout_status(&self, now: Option<Time>) -> Vec<RolloutStatus> {
        let stored = &self.set.status.application_status;
        let Some((_, members)) = &self.findings.rollout else {
            return if self.findings.failure.is_some() { stored.clone() } else { Vec::new() };
        };
        let stored: HashMap<_, _> = stored.iter().map(|it| (&*it.application, it)).collect();
        let entry = |member: &Member| {
            let (status, message) = match &member.stand {
                Stand::Unknown => ("Waiting", "has not read git yet"),
                Stand::Due if member.step.is_none() => ("Waiting", "is in no step, so only `windlass sync` syncs it"),
                Stand::Due => ("Waiting", "waits for its turn"),
                Stand::Stopped(why) => ("Waiting", why.as_str()),
                Stand::Asked => ("Pending", "is syncing"),
                Stand::Busy(how) | Stand::Failed(how) => ("Progressing", how.as_str()),
                Stand::Done => ("Healthy", "is healthy at its present inputs"),
            };
            let name = member.name.rsplit('/').next().unwrap_or_default();
            RolloutStatus {
                application: name.into(),
                status: status.into(),
                message: shorten(&format!("it {message}")),
                step: member.step.map_or("-1".into(), |step| (step + 1).to_string()),
                target_revisions: self
                    .memory
                    .members
                    .get(&member.name)
                    .map(|it| it.summary.revisions.clone())
                    .unwrap_or_default(),
                last_transition_time: stored
                    .get(name)
                    .filter(|old| old.status == status)
                    .map_or(now, |old| old.last_transition_time),
            }
        };
        members.iter().take(MOST_LISTED).map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_waits_for_calm_but_not_for_ever() {
        let (start, tick) = (Instant::now(), Duration::from_millis(100));
        let written = |apps, hash: fn(u32) -> u32| {
            let mut pace = Pace::default();
            (0..).find(|&ticks| pace.pause(hash(ticks).into(), apps, start + tick * ticks).is_none())
        };
        assert_eq!(written(300, |ticks| ticks.min(5)), Some(15));
        assert_eq!([3, 300, 10_000].map(|apps| written(apps, |ticks| ticks)), [10, 300, 600].map(Some));
    }
}
