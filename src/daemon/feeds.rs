//! Keeps the running daemon fed with news of git and of its settings.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::time::sleep;

use super::pushes::Pushes;
use super::queue::Priority;
use super::roots::Roots;
use super::settings::Settings;
use super::{Daemon, Front};
use crate::config::Config;
use crate::git;
use crate::plan::backoff::grow;

pub async fn follow_git(daemon: Arc<Daemon>, pushes: Arc<Pushes>, mut events: UnboundedReceiver<git::Event>) {
    let mut batch = Vec::new();
    // Commits that came during one triage share the next.
    while events.recv_many(&mut batch, usize::MAX).await > 0 {
        let mut moved = Vec::new();
        for event in batch.drain(..) {
            match event {
                git::Event::Checked { apps } => apps.iter().for_each(|app| daemon.queue.wake(app, Priority::Work)),
                git::Event::Moved { apps } => moved.extend(apps),
            }
        }
        moved.sort();
        moved.dedup();
        if daemon.shared.is_some() {
            // A guard here may wait for another replica to act on the same commit.
            pushes.tell_others(&daemon.git.push_for(&moved));
        }
        moved.iter().filter_map(|name| name.strip_prefix(super::sets::PREFIX)).for_each(|set| daemon.sets.rouse(set));
        if !moved.is_empty() {
            let (fleet, git) = (daemon.fleet.clone(), daemon.git.clone());
            daemon.on_trees(move || fleet.triage(&git, &moved)).await;
        }
    }
}

/// Keeps the settings, and the Applications that the config file lists, up to date.
pub async fn follow_settings(daemon: Arc<Daemon>, mut config: watch::Receiver<Arc<Config>>, front: Arc<Front>) {
    let (mut roots, mut told, mut failures) = (Roots::default(), BTreeSet::new(), 0);
    let mut term = None;
    loop {
        let settings = daemon.settings();
        settings.notices.difference(&told).for_each(|notice| tracing::warn!("{notice}"));
        told.clone_from(&settings.notices);
        if std::mem::replace(&mut term, daemon.cluster.gate.term()) != term {
            roots = Roots::default();
        }
        if daemon.cluster.gate.is_observing() || term.is_none() {
            failures = 0;
        } else if let Err(error) = roots.reconcile(&daemon).await {
            tracing::error!(%error, "cannot write an Application that the config file lists; trying again");
            failures += 1;
        } else if let Err(error) = super::projects::release_unused(&daemon).await {
            tracing::warn!(%error, "cannot let a deleted project go; trying again");
            failures += 1;
        } else {
            failures = 0;
        }
        let pause = grow(Duration::from_millis(500), 2, failures, Duration::from_secs(60));
        tokio::select! {
            () = daemon.fleet.membership.notified() => continue,
            () = sleep(pause), if failures > 0 => continue,
            () = daemon.home.changed.notified() => {}
            Ok(()) = config.changed() => {}
        }
        let fresh =
            Settings::new(config.borrow_and_update().clone(), &daemon.home.settings(), settings.argo.clone().ok());
        daemon.git.configure(fresh.git.clone());
        daemon.downloads.configure(fresh.git.clone());
        front.set_secrets(fresh.webhook.clone());
        daemon.adopt_clusters(&fresh.clusters);
        *daemon.settings.write() = Arc::new(fresh);
        daemon.sets.rouse_all();
        daemon.workloads.rouse();
        daemon.fleet.wake_all();
    }
}
