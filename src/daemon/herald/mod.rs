//! Tells people what has happened to an app.
//!
//! A pass puts its news into the app's outbox, in the write that stores the status. A `courier` for each receiver
//! delivers from there, `clearing` takes out what is done with, and `events` writes the Kubernetes Events.

mod clearing;
mod courier;
mod events;
mod intake;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::intake::{HoldChange, outbox_change};
use super::Daemon;
use crate::cluster::driving;
use crate::hosting::Hosting;
use crate::model::live::Live;
use crate::notifications::Subject;
use crate::notifications::desk::Desk;
use crate::notifications::events::Backlog;
use crate::notifications::outbox::Entry;

#[derive(Default)]
pub struct Herald {
    desk: Mutex<Desk>,
    /// By app, the drift that is recorded and that its next write is to carry.
    unposted: Mutex<HashMap<String, Vec<Entry>>>,
    /// By UID, the holds of sets that are out of their status only while the set looks at its apps again.
    resting_holds: Mutex<HashMap<String, String>>,
    events: Mutex<Backlog>,
    /// When a pass that is no chore last began.
    last_work: Mutex<Option<Instant>>,
    /// Rung when the desk changes.
    letters: watch::Sender<()>,
    untidy: Notify,
    new_events: Notify,
    hosting: Hosting,
    /// These outlast the daemon's loops, so that a stop does not cut a request short.
    couriers: TaskTracker,
    stopping: CancellationToken,
}

impl Herald {
    /// The app has gone, or is another replica's now.
    pub fn forget(&self, app: &str) {
        self.desk.lock().forget(app);
        self.unposted.lock().remove(app);
        self.events.lock().forget(app);
        self.letters.send_replace(());
    }
}

fn subject(id: &str, live: &Live) -> Subject {
    Subject { id: id.to_owned(), key: live.key.clone(), uid: live.uid.clone() }
}

/// The leader speaks for sets.
async fn on_behalf<T>(subject: &Subject, work: impl Future<Output = T>) -> T {
    if subject.key.is_application() { driving(&subject.id, work).await } else { work.await }
}

/// Never ends.
pub async fn follow(daemon: Arc<Daemon>) {
    if daemon.cluster.gate.is_observing() {
        return std::future::pending().await;
    }
    tokio::join!(hire_couriers(&daemon), clearing::follow(&daemon), events::follow(&daemon));
}

async fn hire_couriers(daemon: &Arc<Daemon>) {
    let (mut hired, mut letters) = (HashSet::new(), daemon.herald.letters.subscribe());
    loop {
        for receiver in &daemon.settings().config.notifications.receivers {
            if hired.insert(receiver.name.clone()) {
                daemon.herald.couriers.spawn(courier::run(daemon.clone(), receiver.name.clone()));
            }
        }
        let _ = letters.changed().await;
    }
}

/// For a clean stop, while the lease is still held. Whatever is delivered and not cleared would be sent again.
pub async fn finish(daemon: &Daemon) {
    let herald = &daemon.herald;
    herald.stopping.cancel();
    herald.couriers.close();
    // One receiver that hangs must not cost the others their record.
    let clear = async {
        clearing::clear_all(daemon).await;
        herald.couriers.wait().await;
        clearing::clear_all(daemon).await;
    };
    tokio::join!(clear, events::flush(daemon));
}
