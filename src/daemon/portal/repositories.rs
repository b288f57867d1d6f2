//! The repositories that apps use, and how this replica's last look at each went.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::Portal;
use super::overview::Entry;
use crate::git::{RepoUrl, Target, display_url, normalize_url};
use crate::model::meta::Time;
use crate::model::redact::url_logins;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Repository {
    pub url: String,
    /// Empty unless its credentials are for one project alone.
    pub project: String,
    apps: usize,
    checked_at: Option<Time>,
    error: Option<String>,
}

impl Portal {
    /// Those of these apps.
    pub fn repositories(&self, apps: &[Arc<Entry>]) -> Vec<Repository> {
        let mut users = BTreeMap::<_, (HashSet<_>, HashSet<_>)>::new();
        for app in apps {
            for (url, revision) in &app.sources {
                let (ids, revisions) = users.entry((url, &app.identity.project)).or_default();
                ids.insert(&app.identity.id);
                revisions.insert(revision);
            }
        }
        let (settings, mut all) = (self.0.settings(), BTreeMap::<_, (Repository, HashSet<&String>)>::new());
        for ((url, project), (ids, revisions)) in users {
            let (shown, own) =
                (display_url(url), if settings.git.grants(project, url) { project.as_str() } else { "" });
            let new = || (Repository { url: shown.clone(), project: own.into(), ..Default::default() }, HashSet::new());
            let (repository, apps) = all.entry((normalize_url(&shown), own)).or_insert_with(new);
            apps.extend(ids);
            repository.apps = apps.len();
            let Ok(url) = RepoUrl::parse(url) else { continue };
            for revision in revisions {
                let target =
                    Target { url: url.clone(), revision: revision.clone(), project: project.clone(), via: None };
                let lookup = self.0.git.lookup(&target);
                let checked = lookup.checked.and_then(|then| Timestamp::now().checked_sub(then.elapsed()).ok());
                repository.checked_at = repository.checked_at.max(checked.map(Time::new));
                repository.error = repository.error.take().or(lookup.error.map(|it| url_logins(&it.to_string())));
            }
        }
        all.into_values().map(|(repository, _)| repository).collect()
    }
}
