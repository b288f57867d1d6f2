//! Every cluster that is known, and which of them each app is on.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::Daemon;
use super::claims::AppClaims;
use super::destination::{Destination, Reach};
use crate::config::clusters::Directory;
use crate::model::application::{Application, IN_CLUSTER_SERVER};
use crate::model::live::Live;
use crate::task::Task;

#[derive(Default)]
pub struct Destinations {
    by_server: RwLock<HashMap<String, Tended>>,
    by_app: Mutex<HashMap<String, Arc<Destination>>>,
}

struct Tended {
    destination: Arc<Destination>,
    _task: Mutex<Task<()>>,
}

impl Destinations {
    pub fn get(&self, server: &str) -> Option<Arc<Destination>> {
        self.by_server.read().get(server).map(|it| it.destination.clone())
    }

    pub fn home(&self) -> Option<Arc<Destination>> {
        self.get(IN_CLUSTER_SERVER)
    }

    pub fn all(&self) -> Vec<Arc<Destination>> {
        self.by_server.read().values().map(|it| it.destination.clone()).collect()
    }

    pub fn of(&self, app: &str) -> Option<Arc<Destination>> {
        self.by_app.lock().get(app).cloned()
    }

    /// An app that moves lets go of all that it had in its last cluster.
    pub fn assign(&self, app: &str, destination: Option<&Arc<Destination>>) {
        let mut by_app = self.by_app.lock();
        if by_app.get(app).map(Arc::as_ptr) != destination.map(Arc::as_ptr) {
            by_app.remove(app).inspect(|earlier| earlier.dismiss(app));
            by_app.extend(destination.inspect(|it| it.admit(app)).map(|it| (app.to_owned(), it.clone())));
        }
    }
}

impl Daemon {
    /// Comes before the settings that have this directory are in force.
    pub(super) fn adopt_clusters(&self, directory: &Directory) {
        let mut new = Vec::new();
        for entry in directory.entries() {
            let destination = self.destinations.get(&entry.scope.server);
            let made = || Arc::new(Destination::new(entry, &self.cluster, self.queue.clone()));
            destination.unwrap_or_else(|| new.push_mut(made()).clone()).configure(entry);
        }
        self.claim_what_is_recorded(directory, &new);
        let mut by_server = self.destinations.by_server.write();
        for (_, gone) in by_server.extract_if(|server, _| !directory.has(server)) {
            gone.destination.enter(Reach::Down("it was removed".into()));
        }
        for destination in new {
            let task = Mutex::new(Task::spawn(destination.clone().tend(), || ()));
            by_server.insert(destination.server.clone(), Tended { destination, _task: task });
        }
    }

    /// Comes before any pass there, so that no app takes an object whose owner has merely not had its turn yet.
    fn claim_what_is_recorded(&self, directory: &Directory, destinations: &[Arc<Destination>]) {
        let by_server: HashMap<_, _> = destinations.iter().map(|it| (it.server.as_str(), it)).collect();
        for live in if by_server.is_empty() { Vec::new() } else { self.home.apps.all() } {
            self.claim_recorded(&live, directory, |server| by_server.get(server).map(|it| Arc::clone(it)));
        }
    }

    /// Sets an app's claims from its status, in place of what a pass has found.
    pub(super) fn claim_afresh(&self, live: &Live) {
        self.claim_recorded(live, &self.settings().clusters, |server| self.destinations.get(server));
    }

    fn claim_recorded(&self, live: &Live, directory: &Directory, find: impl Fn(&str) -> Option<Arc<Destination>>) {
        let (id, Ok(app)) = (self.home.apps.id(&live.key), live.decode::<Application>()) else { return };
        let Some(destination) = super::pass::recorded_server(&app, directory).and_then(find) else { return };
        self.destinations.assign(&id, Some(&destination));
        destination.claim(
            &id,
            match self.cluster.gate.deal().share.covers(&id) {
                true => AppClaims::recorded(&app.status),
                false => AppClaims::heard_of(&app.status, live.deleting),
            },
        );
    }
}
