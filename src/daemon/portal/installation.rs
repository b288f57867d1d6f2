//! The objects that say who may do what.

use std::sync::Arc;

use super::Portal;
use crate::cluster::Cluster;
use crate::daemon::settings::Found;
use crate::model::live::Live;

impl Portal {
    /// The one that holds the Applications.
    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.0.cluster
    }

    pub fn projects(&self) -> Vec<Arc<Live>> {
        self.0.home.projects.all()
    }

    /// `argocd-cm`, `argocd-rbac-cm` and `argocd-secret` are among them.
    pub fn settings_objects(&self) -> Found {
        self.0.home.settings()
    }
}
