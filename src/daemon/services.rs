//! Runs the service catalog while it is turned on and this replica leads.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Daemon;
use crate::cluster::leading;
use crate::config::Config;
use crate::model::services::definitions;
use crate::plan::backoff::grow;

/// Never ends.
pub async fn follow(daemon: Arc<Daemon>, mut config: watch::Receiver<Arc<Config>>) {
    let (cluster, mut failures) = (&daemon.cluster, 0);
    loop {
        let settings = config.borrow_and_update().services.clone();
        let work = async {
            let Some(settings) = settings.as_ref().filter(|_| !cluster.gate.is_observing()) else {
                return std::future::pending().await;
            };
            let term = cluster.gate.next_term(None).await;
            let run = async {
                super::kinds::install(cluster, &definitions()).await?;
                crate::services::run(cluster, &daemon.namespace, settings).await
            };
            tokio::select! {
                Err(error) = leading(Some(term), Box::pin(run)) => {
                    tracing::error!(%error, "cannot run the service catalog; trying again");
                    tokio::time::sleep(grow(Duration::from_secs(1), 2, failures, Duration::from_secs(60))).await;
                    failures += 1;
                }
                () = cluster.gate.end_of_term(term) => {}
            }
        };
        let changed = async { config.wait_for(|now| now.services != settings).await.map(drop) };
        tokio::select! {
            () = work => {}
            Ok(()) = changed => {}
        }
    }
}
