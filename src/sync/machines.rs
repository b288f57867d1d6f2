//! Reads what the guards on Machines go by. Only a sync that has something for Cluster API asks.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use crate::cluster::{ApiError, Cluster};
use crate::model::cluster_api::{self, CONTROL_PLANE_GROUP, POOLS, Role};
use crate::model::key::{Gvk, ResourceKey};
use crate::model::version::Version;
use crate::plan::machines::Estate;
use crate::plan::machines::skew::{Workload, cloud_controller_version};
use crate::plan::resource::images;

/// All in the namespaces of these objects, straight from the server:
/// a stale answer could take two Machines out at once.
pub async fn estate(cluster: &Cluster, keys: &[&ResourceKey]) -> Result<Estate, ApiError> {
    let mut estate = Estate::default();

    if !keys.iter().any(|key| cluster_api::is_related(key))
        && cluster.kind_at_any_version(&cluster_api::gvk("Cluster")).await?.is_none()
    {
        return Ok(estate);
    }
    let namespaces = keys.iter().map(|key| if key.is_namespace() { &key.name } else { &key.namespace });
    for namespace in BTreeSet::from_iter(namespaces.filter(|it| !it.is_empty())) {
        let list = async |kinds: BTreeSet<Gvk>| {
            try_join_all(kinds.iter().map(|gvk| cluster.list_any_version(gvk, namespace))).await
        };
        let core = POOLS.into_iter().chain(["Cluster", "ClusterClass", "Machine"]).map(cluster_api::gvk);
        list(core.collect()).await?.iter().flatten().for_each(|live| estate.add(live));

        let kubeadm = ResourceKey::new(CONTROL_PLANE_GROUP, "KubeadmControlPlane", "", "");
        let named = estate.control_planes().chain(keys.iter().copied()).chain([&kubeadm]);
        let kinds = named
            .filter(|key| Role::of(key) == Some(Role::ControlPlane))
            .map(|key| key.at_version("v1beta2"))
            .collect();
        list(kinds).await?.iter().flatten().for_each(|live| estate.add(live));
    }
    Ok(estate)
}

pub async fn workload(management: &Cluster, cluster: &ResourceKey) -> anyhow::Result<Workload> {
    let (workload, mut cloud_controllers) = (management.workload(cluster).await?, Vec::new());
    for kind in ["DaemonSet", "Deployment"] {
        for live in workload.list(&Gvk::new("apps/v1", kind), "").await? {
            let versions = images(&live.to_value()).into_iter().filter_map(|image| cloud_controller_version(&image));
            cloud_controllers.extend(versions.map(|version| (live.key.clone(), version)));
        }
    }
    Ok(Workload { api_server: Version::parse(&workload.version().await?), cloud_controllers })
}
