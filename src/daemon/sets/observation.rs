//! In observe mode, says what a round would do to the set's apps.

use std::collections::BTreeMap;

use serde_json::Value;

use super::members::Change;
use super::round::{Expanded, Round};
use crate::cluster::ApiError;
use crate::daemon::Change as News;
use crate::daemon::observations::list;
use crate::metrics::observed::Counts;
use crate::model::fields::Fields;

/// The apps, by the metric's action and by how their sentence ends.
#[derive(Default)]
struct Intentions(BTreeMap<(&'static str, String), Vec<String>>);

impl Intentions {
    fn add(&mut self, action: &'static str, app: &str, ending: String) {
        self.0.entry((action, ending)).or_default().push(app.to_owned());
    }
}

/// As in `spec.source`, from the steps of a JSON Patch.
fn fields(changes: &[Value]) -> String {
    list(&Vec::from_iter(changes.iter().map(|it| it.text("path").trim_start_matches('/').replace('/', "."))))
}

impl Round<'_> {
    pub(super) async fn observe(&mut self, expanded: &Expanded) -> Result<(), ApiError> {
        let mut intentions = Intentions::default();
        for wanted in &expanded.apps {
            match self.change(wanted) {
                Ok(Change::None(_)) => {}
                Ok(Change::Create) => intentions.add("create", &wanted.id, String::new()),
                Ok(Change::Patch(_, changes)) => {
                    intentions.add("update", &wanted.id, format!(", in {}", fields(&changes)))
                }
                Err(why) => _ = self.findings.faults.insert(wanted.id.clone(), ("ApplicationValidationError", why)),
            }
        }
        let hold = self.judge_departures(expanded).await?.hold;
        for (id, member) in self.dropped(expanded).filter(|(id, _)| self.daemon.sets.suitor(id).is_none()) {
            match hold.iter().flat_map(|hold| &hold.objects).find(|held| held.uid == member.uid) {
                Some(held) => intentions.add("hold", id, format!(", because {}", held.reason)),
                None => intentions.add("delete", id, ", which the set no longer gives".into()),
            }
        }
        let faults = Vec::from_iter(self.findings.faults.iter().map(|(id, (_, why))| format!("{id} ({why})")));
        self.tell(intentions, (!faults.is_empty()).then(|| format!("Would not write {}.", list(&faults))));
        Ok(())
    }

    pub(super) fn observe_failure(&self, why: &str) {
        self.tell(Intentions::default(), Some(format!("Would leave every app as it is: {why}.")));
    }

    pub(super) fn observe_deletion(&self) {
        let is_orphaning = self.set.metadata.finalizers.iter().any(|name| name == "orphan");
        let (mut intentions, deletes) = (Intentions::default(), self.settings.sets.policy(&self.set.spec).deletes());
        for (id, _) in self.memory.members.iter().filter(|(_, it)| deletes && !is_orphaning && !it.deleting) {
            intentions.add("delete", id, ", because the set is being deleted".into());
        }
        self.tell(intentions, None);
    }

    fn tell(&self, Intentions(all): Intentions, trouble: Option<String>) {
        let (mut counts, mut sentences) = (Counts::new(), Vec::new());
        for ((action, ending), apps) in all {
            *counts.entry(action).or_default() += apps.len();
            let verb = if action == "hold" { "hold the deletion of" } else { action };
            let noun = if apps.len() == 1 { "app" } else { "apps" };
            sentences.push(format!("Would {verb} the {noun} {}{ending}.", list(&apps)));
        }
        let earlier = self.daemon.observations.of_set(self.id);
        sentences.iter().filter(|it| !earlier.contains(it)).for_each(|news| tracing::info!("{news}"));
        // The log has that from the set's conditions.
        sentences.extend(trouble);
        self.daemon.metrics.observed.set_set(self.id, counts);
        if sentences != earlier {
            self.daemon.observations.keep_set(self.id, sentences);
            self.daemon.home.changes.tell(News::Set(self.id.to_owned()));
        }
    }
}
