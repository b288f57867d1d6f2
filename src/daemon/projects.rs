//! Lets a deleted project go once no app uses it, as Argo CD's finalizer on a project asks.

use super::Daemon;
use crate::cluster::ApiError;
use crate::model::meta::Head;
use crate::model::names::{DAEMON_MANAGER, RESOURCES_FINALIZER};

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
