//! The Clusters of Cluster API, and whose they are.

use super::Portal;
use super::overview::Identity;
use crate::cluster::ApiError;
use crate::model::application::IN_CLUSTER_SERVER;
use crate::model::cluster_api::{self, Object};
use crate::model::key::ResourceKey;
use crate::model::live::secret_text;
use crate::plan::tracking::Tracking;
use crate::verbs::machines::{self, Clusters};

impl Portal {
    /// Only those that the daemon follows, because reading their Nodes dials whatever their kubeconfig names.
    pub async fn machine_clusters(&self, name: &str) -> Result<Option<Clusters>, ApiError> {
        let (mut found, settings) = (machines::find(&self.0.cluster, name).await?, self.0.settings());
        let followed = &settings.config.clusters.cluster_api_namespaces;
        found.iter_mut().for_each(|clusters| clusters.retain(|key, _| followed.has(&key.namespace)));
        Ok(found)
    }

    /// The project and the server of the destination that was made of it. Until there is one, those of our own cluster.
    pub fn destination_of(&self, cluster: &ResourceKey) -> (String, String) {
        let mut secrets = self.0.home.clusters.all().into_iter().map(|live| live.to_value());
        let secret = secrets.find(|it| cluster_api::source_of(it).as_ref() == Some(cluster)).unwrap_or_default();
        let server = secret_text(&secret, "server").unwrap_or_else(|| IN_CLUSTER_SERVER.into());
        (secret_text(&secret, "project").unwrap_or_default(), server)
    }

    /// The app whose mark the Cluster carries. Its inventory alone would not do, as an app's owner can write that.
    pub fn manager_of(&self, cluster: &ResourceKey, objects: &[Object]) -> Option<Identity> {
        let tracking = Tracking::new(self.0.settings().argo.as_ref().ok()?);
        let app = tracking.owner(&objects.iter().find(|it| it.key == *cluster)?.value, cluster)?;
        let record = self.record(app).filter(|it| it.app.status.inventory().any(|entry| entry.is(cluster)))?;
        Some(Identity::of_app(self.namespace(), &record))
    }
}
