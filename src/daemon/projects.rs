//! Reads projects, and lets a deleted one go.

use super::Daemon;
use crate::cluster::ApiError;
use crate::config::argocd::ArgoSettings;
use crate::model::meta::Head;
use crate::model::names::{DAEMON_MANAGER, RESOURCES_FINALIZER};
use crate::model::project::AppProject;

impl Daemon {
    /// An app's project, with the lists of the global projects that select it.
    pub(super) fn project(&self, name: &str, argo: &ArgoSettings) -> Result<AppProject, String> {
        let read = |name: &str, advice: &str| {
            let live = self.home.projects.named(name);
            let live = live.ok_or_else(|| format!("project {name} does not exist; create it, or change {advice}"))?;
            live.decode_explained::<AppProject>().map_err(|why| format!("project {name}: {why}"))
        };
        let name = if name.is_empty() { "default" } else { name };
        let mut project = read(name, "spec.project")?;
        for global in argo.global_projects.iter().filter(|global| global.project_name != name) {
            if global.label_selector.matches(&project.metadata.labels)? {
                project.spec.inherit(read(&global.project_name, "globalProjects in argocd-cm")?.spec);
            }
        }
        Ok(project)
    }
}

/// Once no app uses it, as Argo CD's finalizer on a project asks.
pub async fn release_unused(daemon: &Daemon) -> Result<(), ApiError> {
    for project in daemon.home.projects.all().iter().filter(|project| project.deleting) {
        let is_it = |name: Option<&str>| name.filter(|it| !it.is_empty()).unwrap_or("default") == project.key.name;
        let is_held = project.decode::<Head>()?.metadata.finalizers.iter().any(|name| name == RESOURCES_FINALIZER);
        if is_held && !daemon.home.apps.all().iter().any(|app| is_it(app.to_value()["spec"]["project"].as_str())) {
            daemon.cluster.own_writer(DAEMON_MANAGER).remove_finalizer(project, RESOURCES_FINALIZER).await?;
        }
    }
    Ok(())
}
