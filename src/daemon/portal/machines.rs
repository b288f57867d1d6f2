//! The Clusters of Cluster API, and whose they are.

use std::collections::HashMap;

use super::Portal;
use super::overview::Identity;
use crate::cluster::ApiError;
use crate::model::application::IN_CLUSTER_SERVER;
use crate::model::cluster_api::{self, Object};
use crate::model::key::ResourceKey;
use crate::model::live::secret_text;
use crate::plan::tracking::Tracking;
use crate::verbs::machines::{self, Report};

pub struct Workload {
    pub cluster: ResourceKey,
    /// Of the destination that was made of it. Until there is one, of our own cluster.
    pub project: String,
    pub server: String,
    pub manager: Option<Identity>,
    pub report: Report,
}

impl Portal {
    /// Only those that the daemon follows, because reading their Nodes dials whatever their kubeconfig names. `None`
    /// without Cluster API.
    pub async fn workloads(&self) -> Result<Option<Vec<Workload>>, ApiError> {
        let Some(mut clusters) = machines::find(&self.0.cluster, "").await? else { return Ok(None) };
        let settings = self.0.settings();
        clusters.retain(|key, _| settings.config.clusters.cluster_api_namespaces.has(&key.namespace));
        let reports = machines::reports(&self.0.cluster, &clusters).await;
        let mut destinations = HashMap::new();
        for secret in self.0.home.clusters.all().iter().map(|live| live.to_value()) {
            let text = |key| secret_text(&secret, key).unwrap_or_default();
            destinations.extend(cluster_api::source_of(&secret).map(|key| (key, (text("project"), text("server")))));
        }
        let mut all = Vec::new();
        for ((cluster, objects), report) in clusters.into_iter().zip(reports) {
            let (project, server) = destinations.remove(&cluster).unwrap_or((String::new(), IN_CLUSTER_SERVER.into()));
            all.push(Workload { manager: self.manager_of(&cluster, &objects), cluster, project, server, report });
        }
        Ok(Some(all))
    }

    /// The app whose mark the Cluster carries. Its inventory alone would not do, as an app's owner can write that.
    fn manager_of(&self, cluster: &ResourceKey, objects: &[Object]) -> Option<Identity> {
        let tracking = Tracking::new(self.0.settings().argo.as_ref().ok()?);
        let app = tracking.owner(&objects.iter().find(|it| it.key == *cluster)?.value, cluster)?;
        let record = self.record(app).filter(|it| it.app.status.inventory().any(|entry| entry.is(cluster)))?;
        Some(Identity::of_app(self.namespace(), &record))
    }
}
