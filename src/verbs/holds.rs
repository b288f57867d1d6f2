//! Lifts a hold on deletions, or on changes.

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::actions::{Actor, Done};
use super::client::Client;
use crate::cluster::Patch;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::state::{ApplicationState, HeldChange, Hold};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Owner {
    App,
    Set,
}

/// All that one app or set has held.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Held {
    pub kind: Owner,
    pub id: String,
    pub hold: Option<Hold>,
    pub held_changes: Vec<HeldChange>,
}

#[derive(Serialize, Deserialize)]
pub struct Released {
    pub object: ResourceKey,
    pub reason: String,
}

/// The one hold that is meant.
/// Each is another decision, so none is taken along with the one that a person has read about.
pub fn choose(name: &str, all: &[Held], id: Option<&str>) -> anyhow::Result<(Owner, String)> {
    let mut choices = Vec::new();
    for Held { kind, hold, held_changes, .. } in all {
        let whose = if *kind == Owner::App { "app" } else { "set" };
        choices.extend(hold.iter().map(|it| (*kind, &it.id, format!("the {whose}'s deletions"))));
        choices.extend(held_changes.iter().map(|it| (*kind, &it.id, it.object.to_string())));
    }
    let flags = Vec::from_iter(choices.iter().map(|(_, id, what)| format!("--hold {id} for {what}"))).join(", or ");
    choices.retain(|(_, own, _)| id.is_none_or(|id| id == *own));
    match &choices[..] {
        [] if flags.is_empty() => bail!("{name} has no held deletions or changes"),
        [] => bail!("{name} has no such hold now; see `windlass status {name}`, and give {flags}"),
        [(owner, id, _)] => Ok((*owner, id.to_string())),
        _ => bail!("{name} has several holds; give {flags}"),
    }
}

fn gone(name: &str) -> String {
    format!("{name} has no such hold now; look at what it holds again")
}

impl Client {
    /// Those of the set and of the app of this name.
    pub async fn holds(&self, name: &str) -> anyhow::Result<Vec<Held>> {
        let held = |kind, hold, held_changes| Held { kind, id: name.to_owned(), hold, held_changes };
        let mut all = Vec::from_iter(self.set_hold(name).await?.map(|it| held(Owner::Set, Some(it.1), Vec::new())));
        let app = match self.app(name).await {
            Err(_) if self.set(name).await?.is_some() => return Ok(all),
            app => app?,
        };
        let state = ApplicationState::of(&app.uid, self.state(name).await?.as_ref()).map_err(anyhow::Error::msg)?;
        let changes = Vec::from_iter(state.unconfirmed_changes().cloned());
        let hold = state.status.hold.filter(|hold| changes.is_empty() || hold.id != state.spec.confirmed_hold);
        all.push(held(Owner::App, hold, changes));
        Ok(all)
    }

    pub async fn confirm_set(&self, name: &str, id: &str) -> anyhow::Result<Done> {
        let (stored, hold) = self.set_hold(name).await?.filter(|it| it.1.id == id).with_context(|| gone(name))?;
        self.release(&stored, hold).await
    }

    async fn release(&self, stored: &Live, hold: Hold) -> anyhow::Result<Done> {
        self.amend(stored, json!({"confirmedHold": hold.id})).await?;
        let released = hold.objects.into_iter().map(|it| Released { object: it.object, reason: it.reason }).collect();
        Ok(Done { released, ..Done::saying("confirmed; the daemon deletes these objects, and no others") })
    }

    async fn amend(&self, stored: &Live, spec: Value) -> anyhow::Result<()> {
        self.cluster.writer_for_person().patch(stored, Patch::Merge(json!({"spec": spec}))).await?;
        Ok(())
    }
}

impl Actor<'_> {
    pub(super) async fn confirm(&self, id: &str) -> anyhow::Result<Done> {
        let (name, (record, stored)) = (self.name, self.record().await?);
        let (state, stored) = (&record.state, stored.with_context(|| gone(name))?);
        if let Some(hold) = state.status.hold.as_ref().filter(|hold| hold.id == id) {
            return self.client.release(&stored, hold.clone()).await;
        }
        let held = state.unconfirmed_changes().find(|it| it.id == id).with_context(|| gone(name))?;
        let is_held = |id: &&String| state.status.held_changes.iter().any(|it| it.id == **id);
        let ids = Vec::from_iter(state.spec.confirmed_changes.iter().filter(is_held).chain([&held.id]));
        let is_automatic = record.app.spec.automated().is_some() && record.pause().is_none();
        let outcome = match (state.unconfirmed_changes().count(), held.expires) {
            (2.., _) => format!("more is held; see `windlass status {name}`"),
            (_, Some(_)) => "ask for that sync or rollback again".to_owned(),
            _ if is_automatic => "the daemon makes this change, and holds any other like it".to_owned(),
            _ => format!("the next sync makes this change, as `windlass sync {name}` does"),
        };
        self.client.amend(&stored, json!({"confirmedChanges": ids})).await?;
        let released = vec![Released { object: held.object.clone(), reason: held.reason.clone() }];
        Ok(Done { released, ..Done::saying(format!("confirmed; {outcome}")) })
    }
}
