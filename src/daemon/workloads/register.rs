//! Keeps one of Argo CD's cluster Secrets for each Cluster.
//!
//! A Secret outlasts a restart and a failed list, so a generator never sees a cluster vanish that is only unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Member;
use crate::cluster::{ApiError, Propagation};
use crate::config::clusters::{Login, listed};
use crate::daemon::Daemon;
use crate::drift::owners::Owners;
use crate::model::application::IN_CLUSTER_NAME;
use crate::model::cluster::Listed;
use crate::model::cluster_api;
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::{Live, annotation};
use crate::model::manifest::fold_string_data;
use crate::model::names::{DAEMON_MANAGER, DESTINATION, FROM_CLUSTER, SECRET_TYPE};

#[derive(Default)]
pub struct Registrar {
    told: BTreeSet<String>,
}

/// The Secrets that we have made, by their Cluster.
pub fn made(daemon: &Daemon) -> BTreeMap<ResourceKey, Arc<Live>> {
    let source =
        |secret: &Live| cluster_api::source_of(&secret.to_value()).filter(|it| secret.key.name == secret_name(it));
    daemon.home.clusters.all().into_iter().filter_map(|secret| Some((source(&secret)?, secret))).collect()
}

/// A namespace has no dot in its name, so no two Clusters share this.
fn secret_name(cluster: &ResourceKey) -> String {
    format!("windlass-cluster.{}.{}", cluster.namespace, cluster.name)
}

impl Registrar {
    /// `members` are all the Clusters that may be destinations.
    pub async fn round(&mut self, daemon: &Daemon, members: &BTreeMap<ResourceKey, Member>) -> Result<(), ApiError> {
        if daemon.cluster.gate.is_observing() {
            return Ok(());
        }
        let (writer, mut made) = (daemon.cluster.own_writer(DAEMON_MANAGER), made(daemon));
        let by_secret = daemon.home.clusters.all().into_iter().map(|it| (it.key.name.clone(), listed(&it.to_value())));
        let config = &daemon.settings().config.clusters;
        let declared = config.listed.iter().cloned().map(|it| (String::new(), it));
        let mut known = Vec::from_iter(by_secret.chain(declared));
        let (mut notices, mut outcome) = (BTreeSet::new(), Ok(()));

        let mut clusters = Vec::from_iter(members.values().map(|it| (it, it.cluster.to_value())));
        clusters.retain(|(_, cluster)| annotation(cluster, DESTINATION) != Some("false"));
        clusters.sort_by_key(|(_, cluster)| cluster["metadata"].text("creationTimestamp").to_owned());
        for (Member { cluster: live, login }, cluster) in clusters {
            let (earlier, name) = (made.remove(&live.key).map(|it| it.to_value()), secret_name(&live.key));
            let others = Vec::from_iter(known.iter().filter(|(secret, _)| *secret != name).map(|(_, it)| it));
            let Some(login) = login else { continue };
            if annotation(&cluster, DESTINATION).is_some_and(|it| it != "true") {
                notices.insert(format!(
                    "{} is left as it is: write true or false in its annotation {DESTINATION}",
                    live.key
                ));
                continue;
            }
            // With a bare name, a Cluster in any namespace could inherit the apps of one that is gone.
            let bare =
                Some(live.key.name.clone()).filter(|_| config.cluster_api_patterns.contains(&live.key.namespace));
            let body = login
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|login| secret(&live.key, bare, &cluster, login, earlier.as_ref(), &others));
            match body {
                Ok(body) if earlier.as_ref().is_some_and(|it| is_current(it, &body)) => {}
                Ok(body) => {
                    let written = writer.apply(&ResourceKey::new("", "Secret", &daemon.namespace, &name), &body).await;
                    written
                        .iter()
                        .for_each(|_| tracing::info!(cluster = %live.key, secret = name, "registered a cluster"));
                    outcome = outcome.and(written.map(drop));
                    known.push((name, listed(&body)));
                }
                Err(why) => {
                    _ = notices.insert(format!("the kubeconfig of {} is not used for a destination: {why}", live.key))
                }
            }
        }
        for (cluster, secret) in made {
            outcome = outcome.and(writer.delete(&secret, Propagation::Background).await);
            tracing::info!(%cluster, "a cluster is no longer a destination");
        }
        notices.difference(&self.told).for_each(|notice| tracing::warn!("{notice}"));
        self.told = notices;
        outcome
    }
}

/// A Cluster takes neither the name nor the server of another destination, or it would get that one's apps.
fn secret(
    key: &ResourceKey,
    bare_name: Option<String>,
    cluster: &Value,
    login: &Login,
    earlier: Option<&Value>,
    others: &[&Listed],
) -> Result<Value, String> {
    let earlier = earlier.map(listed);
    let rival = others.iter().find(|it| it.server.trim().trim_end_matches('/') == login.server);
    if let Some(rival) = rival.filter(|_| earlier.as_ref().is_none_or(|it| it.server != login.server)) {
        return Err(format!("the destination {} has that server", rival.name));
    }
    let is_free = |name: &String| name != IN_CLUSTER_NAME && others.iter().all(|it| it.name.trim() != name);
    let name = earlier
        .map(|it| it.name)
        .or_else(|| bare_name.into_iter().chain([format!("{}.{}", key.name, key.namespace)]).find(is_free));
    let mut labels = cluster["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.retain(|name, _| !name.starts_with("argocd.argoproj.io/"));
    labels.insert(SECRET_TYPE.into(), "cluster".into());
    let source = format!("v1:{}/{}", key.namespace, key.name);
    Ok(fold_string_data(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": secret_name(key), "labels": labels, "annotations": {FROM_CLUSTER: source}},
        "stringData": {
            "name": name.ok_or("another destination has its name")?,
            "server": login.server, "config": login.config,
        },
    })))
}

/// People may add labels and keys of their own, such as `project`.
fn is_current(live: &Value, body: &Value) -> bool {
    let ours = Owners::of(live, false).part_of(DAEMON_MANAGER, live);
    ours["data"] == body["data"] && ours["metadata"]["labels"] == body["metadata"]["labels"]
}
