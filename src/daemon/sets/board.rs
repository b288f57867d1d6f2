//! What sets and apps know of each other: who owns an app, who wants its name, and who has yet to say.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::summary::Summary;
use crate::appset::Ask;
use crate::cluster::Observer;
use crate::daemon::fleet::{Fleet, spec_stamp};
use crate::git::Push;
use crate::hosting::Hosting;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::meta::ObjectMeta;
use crate::model::set::{KIND, Strategy};

/// Git and the queue know a set by this and its id, which no app's name can start with.
pub const PREFIX: &str = "set:";
/// After this, a set that has still not read its inputs holds up no deletion.
const PATIENCE: Duration = Duration::from_secs(30);

/// A replica that does not lead expands the sets for this long after the last question about them.
pub(super) const INTEREST: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Board {
    /// When a deletion last asked about the sets, and in which term.
    asked: Mutex<Option<(Instant, Option<u64>)>>,
    slots: Mutex<HashMap<String, Slot>>,
    owners: Mutex<Owners>,
    pub(super) hosting: Hosting,
    /// Rung when a set appears or goes.
    pub(super) membership: Notify,
}

#[derive(Default)]
struct Slot {
    bell: Arc<Notify>,
    /// Rung beside the bell when the inputs change.
    alarm: Arc<Notify>,
    spec: u64,
    strategy: Arc<Strategy>,
    /// When its inputs first and last changed, until it has made the apps that they give.
    behind: Option<(Instant, Instant)>,
    wants: Arc<HashSet<String>>,
    asks: Vec<Ask>,
    hinted: Option<Instant>,
}

#[derive(Default)]
struct Owners {
    of_app: HashMap<String, String>,
    apps: HashMap<String, BTreeMap<String, Arc<Summary>>>,
}

/// The id of the set that controls the app with this id.
pub fn owner(app: &str, metadata: &ObjectMeta) -> Option<String> {
    let name = &metadata.controller().filter(|owner| owner.kind == KIND)?.name;
    Some(app.split_once('/').map_or_else(|| name.clone(), |(namespace, _)| format!("{namespace}/{name}")))
}

/// A set's id, and one of its apps.
type Owned = Option<(String, Arc<Summary>)>;

impl Owners {
    fn replace(&mut self, app: &str, now: Owned) -> Owned {
        let before = self.of_app.remove(app).and_then(|set| {
            let summary = self.apps.get_mut(&set)?.remove(app)?;
            if self.apps[&set].is_empty() {
                self.apps.remove(&set);
            }
            Some((set, summary))
        });
        if let Some((set, summary)) = now {
            self.apps.entry(set.clone()).or_default().insert(app.to_owned(), summary);
            self.of_app.insert(app.to_owned(), set);
        }
        before
    }
}

impl Slot {
    fn rouse(&mut self) {
        let now = Instant::now();
        self.behind = Some((self.behind.map_or(now, |(first, _)| first), now));
        self.bell.notify_one();
        self.alarm.notify_one();
    }
}

impl Board {
    pub(super) fn bell_and_alarm(&self, set: &str) -> (Arc<Notify>, Arc<Notify>) {
        self.slots.lock().get(set).map(|slot| (slot.bell.clone(), slot.alarm.clone())).unwrap_or_default()
    }

    pub fn wake(&self, set: &str) {
        self.slots.lock().get(set).inspect(|slot| slot.bell.notify_one());
    }

    /// For a change that may give the set other apps.
    pub fn rouse(&self, set: &str) {
        self.slots.lock().get_mut(set).map(Slot::rouse);
    }

    pub fn rouse_all(&self) {
        self.slots.lock().values_mut().for_each(Slot::rouse);
    }

    pub fn hint(&self, push: &Push) {
        let is_meant = |slot: &&mut Slot| slot.asks.iter().any(|ask| push.urls.iter().any(|url| ask.concerns(url)));
        for slot in self.slots.lock().values_mut().filter(is_meant) {
            slot.hinted = Some(Instant::now());
            slot.bell.notify_one();
        }
    }

    /// Takes the questions that a webhook may concern, and gives when one last did.
    pub(super) fn listen(&self, set: &str, asks: Vec<Ask>) -> Option<Instant> {
        self.slots.lock().get_mut(set).and_then(|slot| {
            slot.asks = asks;
            slot.hinted
        })
    }

    /// The set has acted on all that came before `as_of`.
    pub(super) fn caught_up(&self, set: &str, as_of: Instant) {
        self.slots.lock().get_mut(set).and_then(|slot| slot.behind.take_if(|(_, last)| *last <= as_of));
    }

    pub(super) fn want(&self, set: &str, apps: Arc<HashSet<String>>) {
        self.slots.lock().entry(set.to_owned()).and_modify(|slot| {
            // New apps get their whole time to be made, even if an earlier one never was.
            if let Some((first, _)) = slot.behind.as_mut().filter(|_| slot.wants != apps) {
                *first = Instant::now();
            }
            slot.wants = apps;
        });
    }

    pub(super) fn strategy(&self, set: &str) -> Option<Arc<Strategy>> {
        self.slots.lock().get(set).map(|slot| slot.strategy.clone())
    }

    /// Whether its set decides when it syncs.
    pub fn is_rolled(&self, app: &str) -> bool {
        self.holds_for_owner(app, |slot| !slot.strategy.steps().is_empty())
    }

    /// Whether its set no longer gives it.
    pub fn is_dropped(&self, app: &str) -> bool {
        self.holds_for_owner(app, |slot| !slot.wants.is_empty() && !slot.wants.contains(app))
    }

    fn holds_for_owner(&self, app: &str, test: impl FnOnce(&Slot) -> bool) -> bool {
        let owner = self.owners.lock().of_app.get(app).cloned();
        owner.is_some_and(|set| self.slots.lock().get(&set).is_some_and(test))
    }

    /// Comes before a deletion asks about the sets. Unless they have been expanded all along, which a leader does
    /// throughout its `term`, they count as behind from now.
    pub fn ask_about_all(&self, term: Option<u64>) {
        let mut asked = self.asked.lock();
        let is_kept_up =
            |(at, then): (Instant, Option<u64>)| then == term && (term.is_some() || at.elapsed() <= INTEREST);
        if !asked.replace((Instant::now(), term)).is_some_and(is_kept_up) {
            for slot in self.slots.lock().values_mut().filter(|slot| term.is_none() || slot.behind.is_some()) {
                slot.behind = None;
                slot.rouse();
            }
        }
    }

    pub(super) fn is_asked_about(&self) -> bool {
        self.asked.lock().is_some_and(|(at, term)| term.is_none() && at.elapsed() <= INTEREST)
    }

    /// Nothing is known of what the set gives any more.
    pub(super) fn lose_track(&self, set: &str) {
        if let Some(slot) = self.slots.lock().get_mut(set) {
            slot.wants = Arc::default();
            slot.behind.get_or_insert((Instant::now(), Instant::now()));
        }
    }

    /// Before the watches that fill it start over.
    pub fn clear(&self) {
        self.slots.lock().clear();
        *self.owners.lock() = Owners::default();
    }

    pub fn is_any_behind(&self) -> bool {
        self.slots.lock().values().any(|slot| slot.behind.is_some_and(|(first, _)| first.elapsed() < PATIENCE))
    }

    /// A set that wants this app and does not have it.
    pub fn suitor(&self, app: &str) -> Option<String> {
        let owner = self.owners.lock().of_app.get(app).cloned();
        let slots = self.slots.lock();
        slots
            .iter()
            .filter(|(id, slot)| Some(*id) != owner.as_ref() && slot.wants.contains(app))
            .map(|it| it.0)
            .min()
            .cloned()
    }

    pub(super) fn apps_of(&self, set: &str) -> BTreeMap<String, Arc<Summary>> {
        self.owners.lock().apps.get(set).cloned().unwrap_or_default()
    }

    pub(super) fn find_app(&self, set: &str, fits: impl Fn(&String, &Summary) -> bool) -> Option<String> {
        self.owners.lock().apps.get(set)?.iter().find(|(app, summary)| fits(app, summary)).map(|(app, _)| app.clone())
    }

    /// To watch Applications with.
    pub fn beside(self: &Arc<Self>, fleet: Arc<Fleet>) -> Arc<dyn Observer> {
        Arc::new(AppObserver(self.clone(), fleet))
    }

    /// To watch the sets' states with.
    pub fn namesakes(self: &Arc<Self>) -> Arc<dyn Observer> {
        Arc::new(StateObserver(self.clone()))
    }
}

impl Observer for Board {
    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>) {
        let mut slots = self.slots.lock();
        let Some(spec) = live.map(|live| spec_stamp(live)) else {
            slots.remove(&key.name);
            return self.membership.notify_one();
        };
        let slot = slots.entry(key.name.clone()).or_default();
        if std::mem::replace(&mut slot.spec, spec) != spec {
            let strategy = live.map(|live| live.to_value()["spec"]["strategy"].take()).unwrap_or_default();
            slot.strategy = serde_json::from_value(strategy).unwrap_or_default();
            slot.rouse();
            self.membership.notify_one();
        }
        slot.bell.notify_one();
    }
}

struct AppObserver(Arc<Board>, Arc<Fleet>);

impl Observer for AppObserver {
    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>) {
        let json = live.map(|live| live.json());
        let app = live.map(Arc::as_ref).zip(json.as_deref());
        let now = app.and_then(|(live, json)| Summary::owned(live, json, |metadata| owner(&key.name, metadata)));
        let now = now.map(|(set, summary)| (set, Arc::new(summary)));
        let before = self.0.owners.lock().replace(&key.name, now.clone());
        self.1.changed(&key.name, app);
        let [was, is] = [&before, &now].map(|it| it.as_ref().map(|(set, summary)| (set, &summary.gist)));
        if was != is {
            was.iter().chain(&is).for_each(|(set, _)| self.0.wake(set));
        }
    }
}

struct StateObserver(Arc<Board>);

impl Observer for StateObserver {
    fn changed(&self, key: &ResourceKey, _: Option<&Arc<Live>>) {
        self.0.wake(&key.name);
    }
}
