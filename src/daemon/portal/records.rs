//! Apps as the watches have them, and in observe mode as we find them.

use std::sync::Arc;

use super::Portal;
use super::overview::Entry;
use crate::model::application::{Application, ApplicationCondition};
use crate::model::condition::Condition;
use crate::model::fields::Fields;
use crate::model::live::Live;
use crate::model::meta::Head;
use crate::model::state::{ApplicationState, StateStatus};
use crate::model::tenancy;
use crate::verbs::actions::Actor;
use crate::verbs::record::{Disagreement, Findings, Record};

impl Portal {
    pub fn record(&self, id: &str) -> Option<Record> {
        Some(self.record_of(&*self.0.home.apps.named(id)?))
    }

    /// From the cluster, as this replica's watch may not have seen what a command has just asked of another.
    pub async fn current(&self, id: &str, known: Record) -> anyhow::Result<Record> {
        if self.is_observing() {
            return Ok(known);
        }
        Ok(Actor { client: &self.client(), name: id, by: "", permitted: Some(&known.app) }.record().await?.0)
    }

    /// What `take` makes of each of these apps. With `needs_state`, one that has none is passed over.
    pub async fn each_record<T: Send + 'static>(
        &self,
        apps: Vec<Arc<Entry>>,
        needs_state: bool,
        take: impl Fn(Record) -> Option<T> + Send + 'static,
    ) -> Vec<T> {
        self.list(move |portal| {
            let ids = apps.iter().map(|it| tenancy::id(portal.namespace(), &it.identity.namespace, &it.identity.name));
            ids.filter(|id| !needs_state || portal.has_state(id)).filter_map(|id| take(portal.record(&id)?)).collect()
        })
        .await
    }

    fn has_state(&self, id: &str) -> bool {
        self.0.home.states.as_ref().is_some_and(|states| states.named(id).is_some())
            || self.0.observations.of(id).is_some_and(|found| found.state != StateStatus::default())
    }

    fn record_of(&self, live: &Live) -> Record {
        let (home, id) = (&self.0.home, self.0.home.apps.id(&live.key));
        let mut app: Application = live.decode().unwrap_or_else(|_| unreadable(live));
        let stored = home.states.as_ref().and_then(|states| states.named(&id));
        // The app's status tells of a state that cannot be read.
        let mut state = ApplicationState::of(&live.uid, stored.as_deref()).unwrap_or_default();
        let mut observation = None;
        if self.is_observing() {
            // Argo CD's verdict must not pass for ours.
            let (found, findings) = (self.0.observations.of(&id), observation.insert(Findings::default()));
            (app.status.sync.status, app.status.health.status) = Default::default();
            if let Some(found) = found {
                (app.status, state.status) = (found.status.clone(), found.state.clone());
                findings.intentions.clone_from(&found.intentions);
                for it in found.disagreements.iter().cloned() {
                    findings.disagreements.push(Disagreement { about: it.about, ours: it.ours, theirs: it.theirs });
                }
            }
        }
        Record { app, state, observation }
    }
}

/// Enough to list it, for those who may see its project.
fn unreadable(live: &Live) -> Application {
    let mut app = Application::default();
    if let Ok(Head { metadata }) = live.decode() {
        app.metadata = metadata;
    }
    (app.metadata.namespace, app.metadata.name) = (live.key.namespace.clone(), live.key.name.clone());
    live.to_value()["spec"].text("project").clone_into(&mut app.spec.project);
    app.status.conditions.push(ApplicationCondition {
        r#type: Condition::InvalidSpec.as_str().into(),
        message: "the Application cannot be read; `windlass check` on its file says why".into(),
        last_transition_time: None,
    });
    app
}
