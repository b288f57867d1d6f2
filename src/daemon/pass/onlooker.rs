//! What a pass does because other replicas drive apps too. Over such an app it only looks, and a prune, a dependant or
//! a rollout here goes by what it finds.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::course::UNANSWERED;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::model::key::ResourceKey;
use crate::model::meta::ObjectMeta;
use crate::model::names::SKIP_RECONCILE;
use crate::model::set;
use crate::plan::resource::Resource;

/// A repository that takes longer holds up no deletion.
const POLL_PATIENCE: Duration = Duration::from_secs(30);

/// How far a deletion has got with having git polled.
#[derive(Default)]
pub enum Polls {
    #[default]
    NotAsked,
    Asked(Instant),
    Done,
}

/// Another controller has the app, or nobody is to touch it. These are the spellings that Argo CD takes.
pub fn is_skipped(app: &ObjectMeta) -> bool {
    app.annotations.get(SKIP_RECONCILE).is_some_and(|it| ["1", "t", "T", "true", "True", "TRUE"].contains(&it.as_str()))
}

impl Pass<'_> {
    pub(super) async fn look_on(&mut self, setting: &Setting, view: &View) -> Result<(), Stop> {
        self.describe(view);
        // Its objects can show a change before the Application shows the sync that made it, which may have hooks left.
        let is_ahead = self.memory.is_foreign && !self.has_synced(view);
        self.awaits_controller = is_ahead || self.awaits_controller(view) || self.may_be_unanswered(view);
        let is_due_child =
            |it: &Resource| (it.key.is_application() || it.key.is("argoproj.io", set::KIND)) && it.needs_apply();
        self.owes_children = is_ahead && self.automation().is_some() && view.resources.iter().any(is_due_child);
        if self.app.metadata.controller().is_some() {
            self.turn = Some((self.stand(setting, view).await?, view.fingerprint.as_str().to_owned()));
        }
        Ok(())
    }

    /// Another replica may have deleted this app for a commit that we have yet to see, and that hands its objects on.
    pub(super) fn awaits_polls(&mut self) -> bool {
        let (since, may_ask) = match self.memory.polls {
            _ if self.daemon.shared.is_none() => return false,
            Polls::Done => return false,
            Polls::NotAsked => (Instant::now(), true),
            Polls::Asked(since) => (since, false),
        };
        self.memory.polls = Polls::Asked(since);
        if self.daemon.git.has_polled_all(since, may_ask) || since.elapsed() > POLL_PATIENCE {
            self.memory.polls = Polls::Done;
            // Git's own news of a commit may not have reached the sets yet.
            self.daemon.sets.rouse_all();
        }
        true
    }

    /// Only the replica that changed an object knows whether a status that names no generation is from before that.
    fn may_be_unanswered(&mut self, view: &View) -> bool {
        let Some(state) = &self.app.status.operation_state else { return false };
        let (now, end) = (Timestamp::now(), state.finished_at.map(|at| at.0 + UNANSWERED));
        let Some(end) = end.filter(|end| now < *end) else { return false };
        let changed =
            state.sync_result.iter().flat_map(|it| &it.resources).filter(|it| it.message.starts_with("configured"));
        let mut changed = changed.map(|it| ResourceKey::new(&it.group, &it.kind, &it.namespace, &it.name));
        let is_so = changed
            .any(|key| view.resource(&key).and_then(Resource::observed).is_some_and(|it| it.has_undated_health()));
        is_so.then(|| self.come_back_at(end)).is_some()
    }
}
