//! Sets, with their holds and rollouts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::Portal;
use super::overview::{Entry, Identity};
use crate::model::fields::Fields;
use crate::model::live::Live;
use crate::model::meta::ObjectMeta;
use crate::model::redact::url_logins;
use crate::model::set::state::SetState;
use crate::model::set::{SetCondition, SetStatus};
use crate::model::state::Hold;
use crate::verbs::holds::Owner;
use crate::verbs::record;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetView {
    id: String,
    name: String,
    namespace: String,
    apps: i64,
    conditions: Vec<SetCondition>,
    /// Unless it is confirmed.
    pub hold: Option<Hold>,
    pub can_confirm: bool,
    /// In observe mode, what a daemon in sync mode would do now.
    intentions: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    /// From 1, and -1 for the apps that are in none.
    step: i64,
    apps: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    id: String,
    status: String,
    message: String,
}

fn metadata(live: &Live, name: &str) -> ObjectMeta {
    ObjectMeta { namespace: live.key.namespace.clone(), name: name.to_owned(), ..Default::default() }
}

impl Portal {
    pub fn set_identity(&self, id: &str) -> Option<Identity> {
        Some(self.identify_set(&*self.0.home.sets.as_ref()?.named(id)?))
    }

    /// As in Argo CD, a set goes by its template's project.
    fn identify_set(&self, live: &Live) -> Identity {
        let object = live.to_value();
        let project = object["spec"]["template"]["spec"].text("project");
        Identity::new(Owner::Set, self.namespace(), &metadata(live, &live.key.name), project)
    }

    pub async fn sets(&self, sets: Vec<Arc<Entry>>) -> Vec<(Identity, SetView)> {
        self.list(move |portal| {
            let all = sets.iter().filter_map(|it| portal.0.home.sets.as_ref()?.named(&it.identity.id));
            all.map(|live| (portal.identify_set(&live), portal.view_set(&live))).collect()
        })
        .await
    }

    fn view_set(&self, live: &Live) -> SetView {
        let mut status: SetStatus = serde_json::from_value(live.to_value()["status"].take()).unwrap_or_default();
        status.conditions.iter_mut().for_each(|it| it.message = url_logins(&it.message));
        let stored = self.0.home.set_states.as_ref().and_then(|states| states.named(&states.id(&live.key)));
        let SetState { spec, status: state } = SetState::of(&live.uid, stored.as_deref()).unwrap_or_default();
        let (id, mut steps) = (|name: &str| record::id(self.namespace(), &metadata(live, name)), BTreeMap::new());
        for it in status.application_status {
            let step = it.step.parse::<i64>().unwrap_or(-1);
            let member = Member { id: id(&it.application), status: it.status, message: url_logins(&it.message) };
            steps.entry((step < 0, step)).or_insert_with(|| Step { step, apps: Vec::new() }).apps.push(member);
        }
        SetView {
            id: id(&live.key.name),
            name: live.key.name.clone(),
            namespace: live.key.namespace.clone(),
            apps: status.resources_count.max(status.resources.len() as i64),
            conditions: status.conditions,
            hold: state.hold.filter(|hold| hold.id != spec.confirmed_hold),
            can_confirm: false,
            intentions: self.0.observations.of_set(&self.0.home.apps.id(&live.key)),
            steps: steps.into_values().collect(),
        }
    }
}
