//! The objects that say who may do what.

use std::sync::Arc;

use super::Portal;
use crate::cluster::Cluster;
use crate::daemon::settings::{ARGOCD_CM, RBAC_CM};
use crate::model::live::Live;

impl Portal {
    /// The one that holds the Applications.
    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.0.cluster
    }

    pub fn projects(&self) -> Vec<Arc<Live>> {
        self.0.home.projects.all()
    }

    /// `argocd-cm`, `argocd-rbac-cm` and `argocd-secret`.
    pub fn access_settings(&self) -> [Option<Arc<Live>>; 3] {
        let found = self.0.home.settings();
        let config_map = |name: &str| found.config_maps.iter().find(|live| live.key.name == name).cloned();
        [config_map(ARGOCD_CM), config_map(RBAC_CM), found.argocd_secret.clone()]
    }
}
