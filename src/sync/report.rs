//! What a sync did to each object, and why it left the others.

use std::sync::Arc;

use super::progress::RUNNING;
use crate::model::application::ResourceResult;
use crate::model::condition::shorten;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::plan::steps::Left;

pub const UNCHANGED: &str = "unchanged";

#[derive(Debug, Default)]
pub struct Report {
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub struct Step {
    pub key: ResourceKey,
    pub version: String,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub enum Outcome {
    /// With the server's answer, where there was a real write.
    Created(Option<Arc<Live>>),
    Updated(Option<Arc<Live>>),
    Deleted(Option<Arc<Live>>),
    /// The app's own CRD has yet to be served.
    AwaitsKind,
    /// It was replaced or handed over between the plan and the deletion.
    NoLongerOurs,
    Left(Left),
    Failed(String),
    /// It failed through no fault of its manifest, and might not a second time.
    Faltered(String),
    /// It failed, and this try of the sync will come back to it.
    Postponed(String),
}

impl Report {
    pub fn failures(&self) -> Vec<String> {
        let failure = |step: &Step| match &step.outcome {
            Outcome::Failed(why) | Outcome::Faltered(why) | Outcome::Left(Left::Unknown(why)) => {
                Some(format!("{}: {why}", step.key))
            }
            _ => None,
        };
        self.steps.iter().filter_map(failure).collect()
    }

    /// Postpones the first step that faltered, and the failures after it, which may be its consequences. `may_pass`
    /// says whether an object that cannot be read counts as one. Returns whether there was any.
    pub fn postpone_falters(&mut self, may_pass: impl Fn(&ResourceKey) -> bool) -> bool {
        let mut has_faltered = false;
        for step in &mut self.steps {
            match &step.outcome {
                Outcome::Failed(_) if !has_faltered => {}
                Outcome::Left(Left::Unknown(_)) if !may_pass(&step.key) => {}
                Outcome::Failed(why) | Outcome::Faltered(why) | Outcome::Left(Left::Unknown(why)) => {
                    (step.outcome, has_faltered) = (Outcome::Postponed(shorten(why)), true);
                }
                _ => {}
            }
        }
        has_faltered
    }

    pub fn waits_for(&self) -> Option<String> {
        self.steps.iter().find_map(|step| match &step.outcome {
            Outcome::AwaitsKind => Some(format!("the cluster to serve {}", step.key.at_version(&step.version))),
            Outcome::Postponed(why) => Some(format!("another try at {} ({why})", step.key)),
            Outcome::Left(Left::Waiting(what)) => Some((*what).to_owned()),
            Outcome::Left(Left::Paced(what)) => Some(what.clone()),
            _ => None,
        })
    }

    pub fn written(&self) -> impl Iterator<Item = &Arc<Live>> {
        self.steps.iter().filter_map(|step| match &step.outcome {
            Outcome::Created(live) | Outcome::Updated(live) => live.as_ref(),
            _ => None,
        })
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Arc<Live>> {
        self.steps
            .iter()
            .filter_map(|step| if let Outcome::Deleted(live) = &step.outcome { live.as_ref() } else { None })
    }
}

impl Step {
    pub(super) fn result(&self) -> ResourceResult {
        let done =
            |verb: &str, live: &Option<Arc<Live>>| format!("{verb}{}", if live.is_none() { " (dry run)" } else { "" });
        let (status, message) = match &self.outcome {
            Outcome::Created(live) => ("Synced", done("created", live)),
            Outcome::Updated(live) => ("Synced", done("configured", live)),
            Outcome::Deleted(live) => ("Pruned", done("pruned", live)),
            Outcome::AwaitsKind => ("", "waiting for its kind".to_owned()),
            Outcome::Postponed(why) => ("", format!("waiting for another try: {why}")),
            Outcome::NoLongerOurs => ("PruneSkipped", "it is no longer this app's".to_owned()),
            Outcome::Failed(why) | Outcome::Faltered(why) | Outcome::Left(Left::Unknown(why)) => {
                ("SyncFailed", shorten(why))
            }
            Outcome::Left(Left::InSync) => ("Synced", UNCHANGED.to_owned()),
            Outcome::Left(Left::OwnedBy(app)) => ("", format!("left alone: it belongs to app {app}")),
            Outcome::Left(Left::AlreadyGoing) => ("Pruned", "pruned".to_owned()),
            Outcome::Left(Left::PruneOff) => ("PruneSkipped", "ignored (requires pruning)".to_owned()),
            Outcome::Left(Left::Protected) => ("PruneSkipped", "ignored (no prune)".to_owned()),
            Outcome::Left(Left::MovingTo(app)) => ("PruneSkipped", format!("left for app {app} to take over")),
            Outcome::Left(Left::Paced(what)) => ("", format!("waiting for {what}")),
            Outcome::Left(Left::InUse(user)) => ("PruneSkipped", format!("kept while {user} uses it")),
            Outcome::Left(Left::Held(why)) => ("PruneSkipped", format!("held: {why}")),
            Outcome::Left(Left::Waiting(what)) => ("", format!("waiting for {what}")),
        };
        let ResourceKey { group, kind, namespace, name } = self.key.clone();
        let hook_phase = match status {
            "SyncFailed" => "Failed",
            // So that it fails when the time is up.
            "" if matches!(self.outcome, Outcome::Postponed(_)) => RUNNING,
            "" => "",
            _ => "Succeeded",
        };
        ResourceResult {
            group,
            kind,
            namespace,
            name,
            version: self.version.clone(),
            status: status.to_owned(),
            message,
            hook_phase: hook_phase.to_owned(),
            sync_phase: "Sync".to_owned(),
            ..Default::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_falter_and_what_fails_after_it_are_postponed() {
        let unknown = || Outcome::Left(Left::Unknown("why".into()));
        let (failed, faltered) = (|| Outcome::Failed("why".into()), Outcome::Faltered("why".into()));
        let outcomes = [
            ("forbidden", unknown()),
            ("invalid", failed()),
            ("down", faltered),
            ("next", failed()),
            ("unread", unknown()),
        ];
        let step =
            |(name, outcome)| Step { key: ResourceKey::new("", "Node", "", name), version: "v1".into(), outcome };
        let mut report = Report { steps: outcomes.map(step).into() };
        assert!(report.postpone_falters(|key| key.name == "unread"));
        assert_eq!(report.failures(), ["Node forbidden: why", "Node invalid: why"]);
        assert_eq!(report.waits_for().unwrap(), "another try at Node down (why)");
    }
}
