//! `windlass.dev/depends-on`: an app syncs after the apps that it names, and is deleted before them.

use std::collections::HashSet;
use std::sync::Arc;

use super::Pass;
use crate::daemon::dependants::named_by;
use crate::daemon::fleet::Seen;
use crate::model::meta::Head;
use crate::model::names::DEPENDS_ON;
use crate::plan::baseline::Baseline;

/// An obstacle that the app's status does not show.
pub const UNSEEN: &str = "has an object whose controller has not seen its change yet";

/// A way from `start` back to itself, with `start` at both ends.
fn cycle(start: &str, edges: impl Fn(&str) -> Vec<String>) -> Option<Vec<String>> {
    let (mut seen, mut paths) = (HashSet::new(), std::collections::VecDeque::from([vec![start.to_owned()]]));
    while let Some(path) = paths.pop_front() {
        for next in edges(path.last()?).into_iter().filter(|next| seen.insert(next.clone())) {
            let longer = [&path[..], &[next]].concat();
            if longer.last()? == start {
                return Some(longer);
            }
            paths.push_back(longer);
        }
    }
    None
}

impl Pass<'_> {
    pub(super) fn dependencies_of(&self, app: &str) -> Vec<String> {
        let head = self.daemon.home.apps.named(app).and_then(|live| live.decode::<Head>().ok());
        head.map(|head| named_by(&head.metadata, &self.daemon.namespace)).unwrap_or_default()
    }

    pub(super) fn dependency_cycle(&self) -> Option<String> {
        let edges = |app: &str| {
            self.daemon.fleet.follow(self.name(), app);
            self.dependencies_of(app)
        };
        let cycle = self.app.metadata.annotations.get(DEPENDS_ON).and_then(|_| cycle(self.name(), edges))?;
        Some(format!("{DEPENDS_ON} makes a cycle: {}; remove one of these", cycle.join(" -> ")))
    }

    /// Another app's last look, if that went by its present spec and commits. Its next one wakes this app.
    pub(super) async fn current_look(&self, app: &str) -> Option<Arc<Seen>> {
        self.daemon.fleet.follow(self.name(), app);
        let (seen, git) = (self.daemon.fleet.seen(app)?, self.daemon.git.clone());
        self.daemon.on_trees(move || seen.is_current(&git).then_some(seen)).await
    }

    /// The dependency that is awaited, with how it stands.
    pub(super) async fn awaited_dependency(&self) -> Option<String> {
        for name in named_by(&self.app.metadata, &self.daemon.namespace) {
            let how = match (self.current_look(&name).await, self.daemon.home.apps.named(&name)) {
                (_, None) => "does not exist".to_owned(),
                (_, Some(live)) if live.deleting => "is being deleted".to_owned(),
                (None, _) => "has not read git yet".to_owned(),
                (Some(seen), _) => match &seen.obstacle {
                    Some(how) => how.clone(),
                    None => continue,
                },
            };
            return Some(format!("app {name}, which {how}"));
        }
        None
    }

    /// Why the apps that depend on this one have to wait.
    pub(super) fn obstacle(&self) -> Option<String> {
        let status = &self.draft.status;
        match (status.sync.status.as_str(), status.health.status.as_str()) {
            _ if self.running_operation().is_some() => Some("is syncing".into()),
            ("Synced", "Healthy") if self.conditions.has(crate::model::condition::Condition::Sync) => {
                Some("has a sync that failed".into())
            }
            ("Synced", "Healthy") => match self.draft.baseline {
                Some(Baseline::Failed(..)) => Some("has a sync that failed".into()),
                Some(Baseline::Attempted(_)) => Some("has a sync that did not finish".into()),
                _ => self.awaits_controller.then(|| UNSEEN.into()),
            },
            (sync, health) => Some(format!("is {sync} and {health}")),
        }
    }

    /// An app that depends on this one and is being deleted too. One that stays holds nothing up.
    pub(super) fn leaving_dependant(&self) -> Option<String> {
        let name = self.daemon.fleet.leaving.dependant_of(self.name())?;
        self.daemon.fleet.follow(self.name(), &name);
        self.dependency_cycle().is_none().then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cycle_through_the_app_itself_is_its_own() {
        let links = ["ab", "ac", "bd", "cd", "de", "eb", "ff"];
        let edges = |app: &str| links.iter().filter_map(|link| link.strip_prefix(app).map(str::to_owned)).collect();
        let found = ["a", "b", "f", "g"].map(|app| cycle(app, edges).unwrap_or_default().concat());
        assert_eq!(found, ["", "bdeb", "ff", ""]);
    }
}
