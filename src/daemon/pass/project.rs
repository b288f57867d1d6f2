//! What a project asks of a pass beyond its lists: sync windows, signatures, and a count of orphans.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Pass;
use super::operation::is_under_way;
use super::view::{Setting, View};
use crate::cluster::ApiError;
use crate::config::argocd::ArgoSettings;
use crate::daemon::reading::Stock;
use crate::model::application::OperationState;
use crate::model::condition::{Condition, summary};
use crate::model::live::Live;
use crate::model::project::AppProject;
use crate::plan::signatures::required_keys;
use crate::plan::windows::Windows;
use crate::render::Request;
use crate::task::Task;

/// Nothing watches the kinds that no app manages, so they are listed this often.
const CENSUS_AGE: Duration = Duration::from_secs(300);

type Unowned = Result<Arc<[Live]>, ApiError>;

#[derive(Default)]
pub struct Orphans {
    asked: Option<Instant>,
    task: Option<Task<Unowned>>,
    unowned: Arc<[Live]>,
    pub count: Option<usize>,
}

impl Pass<'_> {
    pub(super) fn project(&self, argo: &ArgoSettings) -> Result<AppProject, String> {
        self.daemon.project(&self.app.spec.project, argo)
    }

    /// The window that this sync, or else a new automated one, has to wait for. The app is woken when that may change.
    pub(super) fn awaited_window(&mut self, setting: &Setting, state: Option<&OperationState>) -> Option<String> {
        let (all, now) = (&setting.limits.project.spec.sync_windows, Timestamp::now());
        let windows =
            match Windows::of(all, &self.app.metadata.name, &self.app.spec.destination, &setting.limits.cluster) {
                Ok(windows) => windows,
                Err(why) => return Some(format!("project {} to be corrected ({why})", setting.project())),
            };
        let is_manual = state.is_some_and(|state| !state.operation.initiated_by.automated);
        let what =
            windows.obstacle(now, is_manual, state.filter(|state| is_under_way(state)).map(|it| it.started_at.0))?;
        self.come_back_in(windows.next_change(now));
        Some(what)
    }

    /// Comes before any tool sees the files.
    pub(super) async fn refused_signature(
        &mut self,
        setting: &Setting,
        requests: &[Arc<Request>],
        stock: &Stock,
    ) -> Option<String> {
        for request in requests {
            let Some((.., Some(snapshot))) = stock.commits.iter().find(|(need, ..)| *need == request.own) else {
                continue;
            };
            let verdict = match required_keys(&setting.limits.project.spec, &request.source.repo_url) {
                Ok(None) => continue,
                Ok(Some(keys)) => self.settings.keyring.verify(snapshot, &keys).await,
                Err(why) => return Some(format!("project {}: {why}", setting.project())),
            };
            self.must_poll |= verdict.is_err();
            if let Err(why) = verdict.unwrap_or_else(|error| Err(format!("{error:#}"))) {
                return Some(format!("project {} asks for signatures: {why}", setting.project()));
            }
        }
        None
    }

    pub(super) fn note_orphans(&mut self, setting: &Setting, view: &View) {
        let (mut orphans, namespace) = (std::mem::take(&mut self.memory.orphans), setting.placement.namespace.clone());
        let Some(rule) = setting.limits.project.spec.orphaned_resources.as_ref().filter(|_| !namespace.is_empty())
        else {
            return;
        };
        match orphans.task.as_mut().and_then(Task::take) {
            Some(Ok(unowned)) => (orphans.unowned, orphans.task) = (unowned, None),
            Some(Err(_)) => orphans.task = None,
            None => {}
        }
        let (now, refreshed) = (Instant::now(), self.memory.asks.refreshed());
        if orphans.asked.is_none_or(|asked| asked + CENSUS_AGE <= now || Some(asked) < refreshed) {
            let (destination, argo) = (setting.destination.clone(), setting.argo.clone());
            let not_before = refreshed.or(now.checked_sub(CENSUS_AGE / 2)).unwrap_or(now);
            orphans.task = Some(self.spawn(async move { destination.unowned(&namespace, &argo, not_before).await }));
            orphans.asked = Some(now);
        }
        self.come_back_in(CENSUS_AGE.saturating_sub(orphans.asked.map_or(Duration::ZERO, |it| it.elapsed())));
        let own: HashSet<_> = view.resources.iter().map(|it| &it.key).collect();
        let is_orphan = |live: &&Live| {
            let has_app = |object| {
                setting
                    .placement
                    .tracking
                    .owner(object, &live.key)
                    .is_some_and(|app| self.daemon.home.apps.named(app).is_some())
            };
            !own.contains(&live.key) && setting.limits.counts_as_orphan(&live.key) && !has_app(&live.to_value())
        };
        let found: Vec<_> = orphans.unowned.iter().filter(is_orphan).map(|live| live.key.to_string()).collect();
        if rule.warn == Some(true) && !found.is_empty() {
            let message = format!("Application has {} orphaned resources: {}", found.len(), summary(&found));
            self.conditions.add(Condition::OrphanedResource, message);
        }
        self.memory.orphans = Orphans { count: Some(found.len()), ..orphans };
    }
}
