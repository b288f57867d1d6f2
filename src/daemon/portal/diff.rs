//! Sets what git holds for an app beside its live objects, for those that the last pass found to differ.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use super::{Portal, ReadError};
use crate::drift::compare::Rules;
use crate::model::application::ResourceStatus;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::options::Options;
use crate::model::redact::url_logins;
use crate::model::tenancy;
use crate::sync::MIGRATION;
use crate::task::blocking;
use crate::verbs::diff::{Action, Differ, ObjectDiff, TOO_LARGE};
use crate::verbs::record::Record;

const RENDER_PATIENCE: Duration = Duration::from_secs(20);
const COMPARING_PATIENCE: Duration = Duration::from_secs(2);
const MOST_OBJECTS: usize = 300;
const MOST_LINES: usize = 50_000;
const MOST_BYTES: usize = 4 << 20;

impl Portal {
    pub async fn diff(&self, record: Record) -> Result<Vec<ObjectDiff>, ReadError> {
        // No answer must not pass for no differences.
        if !record.has_verdict() {
            return Err(ReadError::Blocked(record.why_unknown()));
        }
        let Record { app, state, .. } = record;
        let entries = Vec::from_iter(app.status.inventory().filter(|it| it.status == "OutOfSync").cloned());
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let (tree, id) =
            (self.tree(&app).await?, tenancy::id(self.namespace(), &app.metadata.namespace, &app.metadata.name));
        let wanted = timeout(RENDER_PATIENCE, self.0.inspect(&id)).await;
        let wanted =
            wanted.unwrap_or_else(|_| Err(format!("it is not rendered within {RENDER_PATIENCE:?}; try again")));
        let wanted = wanted.map_err(|why| ReadError::Blocked(format!("cannot read the app from git: {why}")))?;
        let mut wanted: HashMap<_, _> = wanted.into_iter().collect();
        let keys = Vec::from_iter(entries.iter().take(MOST_OBJECTS).map(ResourceStatus::key));
        let reads = Vec::from_iter(keys.iter().zip(&entries).map(|(key, entry)| tree.read(key, &entry.version)));
        let lives: Vec<Option<Live>> = stream::iter(reads).buffered(8).try_collect().await?;
        let mut out_of_reach = Vec::new();
        for live in lives.iter().flatten() {
            if !tree.is_within_reach(live).await? {
                out_of_reach.push(live.key.clone());
            }
        }
        let settings = self.0.settings();
        Ok(blocking(move || {
            let migrates = Options::from_list(app.spec.sync_options()).value(MIGRATION) != Some("false");
            let quiet_managers = &settings.config.drift.ignore_managers;
            let rules = Rules { migrates, quiet_managers, argo: &tree.argo, app: &app.spec.ignore_differences };
            let (deadline, state) = (Instant::now() + COMPARING_PATIENCE, &state.status);
            let mut differ = Differ { rules, state, deadline, lines_left: MOST_LINES, bytes_left: MOST_BYTES };
            let (mut lives, mut all) = (lives.into_iter(), Vec::new());
            for entry in &entries {
                let key: ResourceKey = entry.key();
                let (action, rows) = match (lives.next(), wanted.remove(&key)) {
                    _ if !tree.permits(&key) => (Action::of(entry), Err("its project does not permit it".into())),
                    _ if out_of_reach.contains(&key) => (
                        Action::of(entry),
                        Err("it is not the app's yet, and the project's account may not read it".into()),
                    ),
                    (None, _) => (Action::of(entry), Err(TOO_LARGE.into())),
                    (Some(None), None) => continue,
                    (Some(live), wanted) => {
                        let action = match (&live, &wanted) {
                            (None, _) => Action::Create,
                            (_, None) => Action::Prune,
                            _ => Action::Update,
                        };
                        (action, differ.rows(&key, live.map(|it| it.to_value()), wanted))
                    }
                };
                let effect = state.effects.iter().find(|it| it.object == key).map(|it| it.text.clone());
                let notes = Vec::from_iter(effect.into_iter().chain(rows.as_ref().err().cloned()));
                let note = (!notes.is_empty()).then(|| url_logins(&notes.join("; ")));
                all.push(ObjectDiff { key, action, note, rows: rows.unwrap_or_default() });
            }
            all
        })
        .await)
    }
}
