//! One cluster that apps deploy to: what is watched and claimed there, and whether it answers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::sleep;

use super::claims::{AppClaims, Claims};
use super::queue::{Priority, Queue};
use super::served::Served;
use crate::cluster::{ApiError, Cluster, Store};
use crate::config::argocd::ArgoSettings;
use crate::config::clusters::{Access, ClusterEntry};
use crate::model::live::Live;
use crate::plan::backoff::grow;

/// A server that goes silent breaks no connection, so only a question shows it.
const PROBE_INTERVAL: Duration = Duration::from_secs(15);
const GAP: Duration = Duration::from_millis(250);
/// A login is renewed this long before it expires.
const HEAD_START: Duration = Duration::from_secs(60);
const LANES: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub enum Reach {
    NotAsked,
    /// With its version.
    Up(String),
    Down(String),
}

impl Reach {
    /// A reason may have a time or an id in it, and each new one would cost every app a write.
    fn is_like(&self, other: &Self) -> bool {
        let words = |why: &str| why.replace(|letter: char| letter.is_ascii_hexdigit(), "");
        match (self, other) {
            (Self::Down(one), Self::Down(two)) => words(one) == words(two),
            _ => self == other,
        }
    }
}

/// A namespace's objects that have no owner, and when they were listed.
type Census = Option<(Instant, Arc<[Live]>)>;

pub struct Destination {
    pub server: String,
    pub cluster: Arc<Cluster>,
    pub store: Store,
    pub claims: Arc<Claims>,
    pub served: Arc<Served>,
    /// One for each pass. `None` for the daemon's own cluster, without which no app gets anywhere.
    pub lanes: Option<Semaphore>,
    /// Held from the count of a cluster's Machines to the write that goes by it.
    pub machine_turn: Arc<tokio::sync::Mutex<()>>,
    access: watch::Sender<Result<Access, String>>,
    reach: Mutex<Reach>,
    users: Mutex<HashSet<String>>,
    wanted: Notify,
    censuses: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Census>>>>,
    queue: Arc<Queue>,
}

impl Destination {
    pub fn new(entry: &ClusterEntry, home: &Arc<Cluster>, queue: Arc<Queue>) -> Self {
        let (is_home, claims) = (entry.scope.is_home(), Arc::new(Claims::new(queue.clone())));
        let cluster = if is_home { home.clone() } else { Arc::new(Cluster::unconnected(home.gate.clone())) };
        let (served, users, wanted, censuses) = Default::default();
        Self {
            server: entry.scope.server.clone(),
            store: Store::new(cluster.clone(), claims.clone()),
            lanes: (!is_home).then(|| Semaphore::new(LANES)),
            machine_turn: Arc::default(),
            access: watch::Sender::new(entry.access.clone()),
            reach: Mutex::new(if is_home { Reach::Up(String::new()) } else { Reach::NotAsked }),
            cluster,
            claims,
            served,
            users,
            wanted,
            censuses,
            queue,
        }
    }

    pub fn configure(&self, entry: &ClusterEntry) {
        self.store.set_by_namespace(!entry.scope.namespaces.is_empty());
        self.access.send_if_modified(|access| std::mem::replace(access, entry.access.clone()) != entry.access);
    }

    pub fn is_home(&self) -> bool {
        self.lanes.is_none()
    }

    /// A change wakes its apps.
    pub fn reach(&self) -> Reach {
        self.reach.lock().clone()
    }

    pub fn admit(&self, app: &str) {
        self.users.lock().insert(app.to_owned());
        self.wanted.notify_one();
    }

    pub fn dismiss(&self, app: &str) {
        self.users.lock().remove(app);
        self.served.forget(app);
        self.claim(app, AppClaims::default());
    }

    pub fn claim(&self, app: &str, claims: AppClaims) {
        if let Some(dropped) = self.claims.set(app, claims) {
            self.store.release(&dropped, |gvk| self.claims.is_in_use(gvk));
        }
    }

    /// The apps of one namespace share an answer that is from after `not_before`.
    pub async fn unowned(
        &self,
        namespace: &str,
        argo: &ArgoSettings,
        not_before: Instant,
    ) -> Result<Arc<[Live]>, ApiError> {
        let census = self.censuses.lock().entry(namespace.to_owned()).or_default().clone();
        let mut census = census.lock().await;
        if let Some((_, known)) = census.as_ref().filter(|(began, _)| *began >= not_before) {
            return Ok(known.clone());
        }
        let began = Instant::now();
        let found = self.cluster.unowned(namespace, |gvk| !argo.excludes(&gvk.group, &gvk.kind, &self.server)).await?;
        Ok(census.insert((began, found.into())).1.clone())
    }

    /// Never ends.
    pub async fn tend(self: Arc<Self>) {
        let served = self.served.follow(&self.cluster, &self.queue);
        if self.is_home() { served.await } else { _ = tokio::join!(served, self.keep_in_touch()) }
    }

    async fn keep_in_touch(&self) {
        let (mut access, mut login, mut failures) = (self.access.subscribe(), None, 0);
        let mut was_cut_off = false;
        loop {
            while self.users.lock().is_empty() {
                (*self.reach.lock(), login) = (Reach::NotAsked, None);
                self.wanted.notified().await;
            }
            let (current, was_logged_in) = (access.borrow_and_update().clone(), login.is_some());
            let round = async {
                let answer = self.probe(&current, &mut login).await;
                if answer.is_err() {
                    login = None;
                }
                match answer {
                    // A new login, on a new connection, may be all that it takes.
                    Err(_) if was_logged_in => was_cut_off = true,
                    Err(why) => {
                        self.enter(Reach::Down(why));
                        failures += 1;
                        sleep(grow(GAP, 2, failures, PROBE_INTERVAL)).await;
                    }
                    Ok(version) => {
                        // The watches may hang on the connections that died.
                        if std::mem::take(&mut was_cut_off) {
                            self.store.clear();
                            self.wake_users();
                        }
                        self.enter(Reach::Up(version));
                        failures = 0;
                        let _ = tokio::time::timeout(PROBE_INTERVAL, self.cluster.troubled()).await;
                        sleep(GAP).await;
                    }
                }
            };
            tokio::select! {
                () = round => {}
                _ = access.changed() => (login, failures) = (None, 0),
            }
        }
    }

    /// `login` is set while there is one, and holds its expiry.
    async fn probe(
        &self,
        access: &Result<Access, String>,
        login: &mut Option<Option<Timestamp>>,
    ) -> Result<String, String> {
        if login.is_none_or(|expiry| expiry.is_some_and(|expiry| expiry < Timestamp::now() + HEAD_START)) {
            *login = Some(self.cluster.log_in(access.as_ref()?).await.map_err(|error| format!("{error:#}"))?);
        }
        self.cluster.probe().await.map_err(|error| match error {
            ApiError::Unreachable(why) => why,
            ApiError::Refused { code: 401, .. } => "it does not accept our credentials".into(),
            error => error.to_string(),
        })
    }

    pub fn enter(&self, reach: Reach) {
        let why = if let Reach::Down(why) = &reach { Some(why.clone()) } else { None };
        self.cluster.set_outage(why.clone());
        if self.reach().is_like(&reach) {
            return;
        }
        *self.reach.lock() = reach;
        match why {
            Some(why) => {
                tracing::warn!(server = self.server, "cannot reach a cluster: {why}");
                // What was watched is out of date by the time that it answers again.
                self.store.clear();
            }
            None => tracing::info!(server = self.server, "a cluster answers"),
        }
        self.wake_users();
    }

    fn wake_users(&self) {
        self.served.reconnect();
        self.users.lock().iter().for_each(|app| self.queue.wake(app, Priority::Work));
    }
}

#[cfg(test)]
mod tests {
    use super::Reach::Down;

    #[test]
    fn an_outage_is_not_new_for_its_time_alone() {
        let first = Down("E1225 10:00:09 no login".into());
        assert!(first.is_like(&Down("E1225 10:00:24 no login".into())) && !first.is_like(&Down("no route".into())));
    }
}
