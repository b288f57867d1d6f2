//! `windlass confirm`: lifts a hold on deletions, or on changes.

use std::sync::Arc;

use anyhow::{bail, ensure};
use serde_json::json;

use crate::cli::Exit;
use crate::cli::client::{Client, ClusterArgs, Record};
use crate::cli::table::{print, table};
use crate::cluster::Patch;
use crate::model::live::Live;
use crate::model::names::CLI_MANAGER;
use crate::model::state::{ApplicationState, HeldChange, Hold};

#[derive(clap::Args)]
pub struct Args {
    app: String,
    /// Lift only the hold with this id, which `windlass status APP` shows; fails if there is none
    #[arg(long, value_name = "ID")]
    hold: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// With the object that stores it.
enum Held {
    Deletions(&'static str, Arc<Live>, Hold),
    Changes(Arc<Live>, Vec<HeldChange>),
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (name, client) = (&args.app, args.cluster.connect().await?);
    let mut all = holds(&client, name).await?;
    ensure!(!all.is_empty(), "{name} has no held deletions or changes");
    let choices = Vec::from_iter(all.iter().flat_map(Held::choices)).join(", or ");
    if let Some(id) = &args.hold {
        all.retain_mut(|held| match held {
            Held::Deletions(_, _, hold) => hold.id == *id,
            Held::Changes(_, changes) => {
                changes.retain(|it| it.id == *id);
                !changes.is_empty()
            }
        });
    }
    // Each is another decision, so none is taken along with the one that a person has read about.
    let (stored, change, rows, outcome) = match &all[..] {
        [] => bail!("{name} has no such hold now; see `windlass status {name}`, and give {choices}"),
        [Held::Deletions(_, stored, hold)] => {
            let rows = hold.objects.iter().map(|held| [held.object.to_string(), held.reason.clone()]).collect();
            (
                stored,
                json!({"confirmedHold": hold.id}),
                rows,
                "the daemon deletes these objects, and no others".to_owned(),
            )
        }
        [Held::Changes(stored, changes)] if let [held] = &changes[..] => {
            let Record { app, state } = client.records(Some(name)).await?.remove(0);
            let is_held = |id: &&String| state.status.held_changes.iter().any(|it| it.id == **id);
            let ids = Vec::from_iter(state.spec.confirmed_changes.iter().filter(is_held).chain([&held.id]));
            let is_automatic = app.spec.automated().is_some() && state.spec.pause_at(jiff::Timestamp::now()).is_none();
            let outcome = match (state.unconfirmed_changes().count(), held.expires) {
                (2.., _) => format!("more is held; see `windlass status {name}`"),
                (_, Some(_)) => "ask for that sync or rollback again".to_owned(),
                _ if is_automatic => "the daemon makes this change, and holds any other like it".to_owned(),
                _ => format!("the next sync makes this change, as `windlass sync {name}` does"),
            };
            (stored, json!({"confirmedChanges": ids}), vec![[held.object.to_string(), held.reason.clone()]], outcome)
        }
        _ => bail!("{name} has several holds; give {choices}"),
    };
    client.cluster.own_writer(CLI_MANAGER).patch(stored, Patch::Merge(json!({"spec": change}))).await?;
    print(&table(["OBJECT", "WAS HELD BECAUSE"], rows))?;
    eprintln!("{name}: confirmed; {outcome}");
    Ok(Exit::Fine)
}

/// Those of the app and of the set of this name.
async fn holds(client: &Client, name: &str) -> anyhow::Result<Vec<Held>> {
    let mut all =
        Vec::from_iter(client.set_hold(name).await?.map(|(stored, hold)| Held::Deletions("set", stored.into(), hold)));
    let app = match client.app(name).await {
        Err(_) if client.set(name).await?.is_some() => return Ok(all),
        app => app?,
    };
    let Some(stored) = client.state(name).await?.map(Arc::new) else { return Ok(all) };
    let state = ApplicationState::of(&app.uid, Some(&stored)).map_err(anyhow::Error::msg)?;
    let changes = Vec::from_iter(state.unconfirmed_changes().cloned());
    let hold = state.status.hold.filter(|hold| changes.is_empty() || hold.id != state.spec.confirmed_hold);
    all.extend(hold.map(|hold| Held::Deletions("app", stored.clone(), hold)));
    all.extend((!changes.is_empty()).then_some(Held::Changes(stored, changes)));
    Ok(all)
}

impl Held {
    fn choices(&self) -> Vec<String> {
        match self {
            Self::Deletions(whose, _, hold) => vec![format!("--hold {} for the {whose}'s deletions", hold.id)],
            Self::Changes(_, all) => all.iter().map(|it| format!("--hold {} for {}", it.id, it.object)).collect(),
        }
    }
}
