//! What the scheduler knows of every app: how far it has read git, and so whether a commit concerns it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Notify;

use super::dependants::Leaving;
use super::peers::{Peer, Place};
use super::queue::{Priority, Queue};
use super::reading::Reading;
use crate::appset::rollout::Stand;
use crate::config::clusters::Directory;
use crate::git::Git;
use crate::model::application::ApplicationSpec;
use crate::model::live::Live;
use crate::model::stamp;

/// Another replica's app is looked at here for this long after the last question about it.
const INTEREST: Duration = Duration::from_secs(600);

/// What an app's last finished pass went by. It has no readings if it got no further than its spec or the fetch.
pub struct Seen {
    pub spec: u64,
    pub readings: Vec<Reading>,
    pub deleting: bool,
    /// Why the apps that depend on it have to wait.
    pub obstacle: Option<String>,
    /// For a rollout, with the fingerprint of the manifests that this is about.
    pub stand: Stand,
    pub manifests: String,
    /// For another replica's app: the version of the Application that this went by.
    pub version: Option<String>,
    /// Its replica has yet to make or change a child, which may want another app's objects.
    pub owes_children: bool,
    /// Git's count of moves when the readings were last found to be current.
    pub current_at: Mutex<Option<u64>>,
}

impl Seen {
    /// Whether git has nothing newer for it. Thousands of apps may ask, so a yes is kept. This blocks on trees.
    pub fn is_current(&self, git: &Git) -> bool {
        let moves = Some(git.moves());
        let is_so = *self.current_at.lock() == moves || self.readings.iter().all(|it| it.is_current(git));
        if is_so {
            *self.current_at.lock() = moves;
        }
        is_so
    }

    fn is_same(&self, other: &Self) -> bool {
        let renders = |seen: &Self| Vec::from_iter(seen.readings.iter().map(|it| Arc::as_ptr(&it.render)));
        (self.spec, &self.obstacle, &self.stand, &self.manifests, renders(self))
            == (other.spec, &other.obstacle, &other.stand, &other.manifests, renders(other))
            && self.version == other.version
    }
}

struct Slot {
    spec: u64,
    spec_changed: Instant,
    place: Arc<Place>,
    seen: Option<Arc<Seen>>,
    awaits_git: bool,
    /// When another app, a set or a person last asked about it.
    asked: Option<Instant>,
}

pub struct Fleet {
    slots: Mutex<HashMap<String, Slot>>,
    /// For each app, those that are to be woken once when it changes.
    followers: Mutex<HashMap<String, HashSet<String>>>,
    pub leaving: Leaving,
    queue: Arc<Queue>,
    /// Rung when an app appears, goes or has its spec changed.
    pub membership: Notify,
}

#[derive(Deserialize)]
struct RawSpec<'a> {
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

fn spec_text(json: &str) -> &str {
    serde_json::from_str::<RawSpec<'_>>(json).ok().and_then(|raw| raw.spec).map_or("", RawValue::get)
}

fn stamp_with(app: &Live, spec: &str) -> u64 {
    stamp::of((&app.uid, spec))
}

pub fn spec_stamp(app: &Live) -> u64 {
    stamp_with(app, spec_text(&app.json()))
}

impl Fleet {
    pub fn new(queue: Arc<Queue>, home: &str) -> Self {
        let (slots, followers, membership) = Default::default();
        Self { slots, followers, leaving: Leaving::new(home), queue, membership }
    }

    pub fn spec_changed(&self, app: &str) -> Instant {
        self.slots.lock().get(app).map_or_else(Instant::now, |slot| slot.spec_changed)
    }

    pub fn set_awaits_git(&self, app: &str, awaits: bool) {
        self.slots.lock().entry(app.to_owned()).and_modify(|slot| slot.awaits_git = awaits);
    }

    pub fn set_seen(&self, app: &str, seen: Seen) {
        let seen = Arc::new(seen);
        let earlier = self.slots.lock().get_mut(app).and_then(|slot| slot.seen.replace(seen.clone()));
        // Only for news, or two apps that follow each other would never rest.
        if earlier.is_none_or(|earlier| !earlier.is_same(&seen)) {
            self.tell_followers(app);
        }
    }

    /// `None` unless it went by the present spec. Asking has another replica's app looked at here too.
    pub fn seen(&self, app: &str) -> Option<Arc<Seen>> {
        let mut slots = self.slots.lock();
        let slot = slots.get_mut(app)?;
        self.ask_about(app, slot, Instant::now());
        slot.seen.clone().filter(|seen| seen.spec == slot.spec)
    }

    fn ask_about(&self, app: &str, slot: &mut Slot, now: Instant) {
        if slot.asked.replace(now).is_none() && slot.seen.is_none() {
            self.queue.wake(app, Priority::Work);
        }
    }

    /// For another replica's app: how much longer it is to be looked at here. With `None`, its last look is forgotten.
    pub fn interest_in(&self, app: &str) -> Option<Duration> {
        let is_followed = self.followers.lock().contains_key(app);
        let mut slots = self.slots.lock();
        let slot = slots.get_mut(app)?;
        let left = slot.asked.and_then(|at| INTEREST.checked_sub(at.elapsed()).or(is_followed.then_some(INTEREST)));
        if left.is_none() {
            (slot.asked, slot.seen) = (None, None);
        }
        left
    }

    pub fn follow(&self, follower: &str, app: &str) {
        self.followers.lock().entry(app.to_owned()).or_default().insert(follower.to_owned());
    }

    fn tell_followers(&self, app: &str) {
        let followers = self.followers.lock().remove(app);
        followers.iter().flatten().for_each(|follower| self.queue.wake(follower, Priority::Work));
    }

    pub fn wake_all(&self) {
        self.slots.lock().keys().for_each(|app| self.queue.wake(app, Priority::Work));
    }

    /// Wakes the apps whose git has moved: at once if their files changed, else as a chore. This blocks on trees.
    pub fn triage(&self, git: &Git, apps: &[String]) {
        let mut untouched = Vec::new();
        for app in self.likeliest_first(git, apps) {
            let seen = self.slots.lock().get(app).filter(|slot| !slot.awaits_git).and_then(|slot| slot.seen.clone());
            if seen.is_some_and(|seen| !seen.readings.is_empty() && seen.is_current(git)) {
                untouched.push(app);
            } else {
                self.queue.wake(app, Priority::Work);
            }
        }
        untouched.into_iter().for_each(|app| self.queue.wake(app, Priority::Chore));
    }

    /// Those whose own folder differs come first, so that a push does not wait for a look at thousands of others.
    fn likeliest_first<'a>(&self, git: &Git, apps: &'a [String]) -> Vec<&'a String> {
        let sample = apps.iter().find_map(|app| self.slots.lock().get(app)?.seen.as_ref()?.readings.first().cloned());
        let changed = sample.and_then(|reading| reading.changed_folders(git)).unwrap_or_default();
        let (slots, mut apps) = (self.slots.lock(), Vec::from_iter(apps));
        apps.sort_by_cached_key(|app| {
            !slots.get(*app).is_some_and(|slot| slot.place.paths().any(|it| changed.contains(it)))
        });
        apps
    }

    /// Has the app wait for a new poll. Another replica may have synced commits that we have not seen.
    pub fn distrust_git(&self, app: &str) {
        if let Some(slot) = self.slots.lock().get_mut(app) {
            (slot.spec_changed, slot.seen) = (Instant::now(), None);
        }
        self.queue.wake(app, Priority::Work);
    }

    /// Where `app` is, and the apps that its objects might move to, but for those whose look `is_moot`.
    pub fn neighbours(
        &self,
        app: &str,
        clusters: &Directory,
        is_moot: impl Fn(&Seen) -> bool,
    ) -> (Arc<Place>, Vec<Peer>) {
        // Under one lock, so that a parent app cannot finish, and its new child be missed, between two looks.
        let (mut slots, now) = (self.slots.lock(), Instant::now());
        let own = slots.get(app).map(|slot| slot.place.clone()).unwrap_or_default();
        let peer = |(name, slot): (&String, &mut Slot)| {
            let seen = slot.seen.clone().filter(|seen| seen.spec == slot.spec);
            let is_moot = seen.as_deref().is_some_and(&is_moot);
            // Finding out whether each moot one is near would be dear, so that is done only to keep one from lapsing.
            let is_ageing = slot.asked.is_some_and(|at| (INTEREST / 2..INTEREST).contains(&now.duration_since(at)));
            let is_near = (!is_moot || is_ageing) && name != app && slot.place.is_near(&own, clusters);
            is_near.then(|| self.ask_about(name, slot, now))?;
            (!is_moot).then(|| Peer { name: name.clone(), place: slot.place.clone(), seen })
        };
        let peers = slots.iter_mut().filter_map(peer).collect();
        (own, peers)
    }

    /// Takes in a watch event. `now` is the Application and its JSON, unless it has gone.
    pub fn changed(&self, app: &str, now: Option<(&Live, &str)>) {
        let live = now.map(|(live, _)| live);
        self.leaving.note(app, live);
        let text = now.map_or("", |(_, json)| spec_text(json));
        let spec = live.map(|live| stamp_with(live, text));
        let mut slots = self.slots.lock();
        if slots.get(app).map(|slot| slot.spec) != spec {
            let earlier = slots.remove(app);
            if let Some(spec) = spec {
                let parsed: ApplicationSpec = serde_json::from_str(text).unwrap_or_default();
                let place = Arc::new(Place::of(&parsed));
                let (awaits_git, asked) = earlier.map(|slot| (slot.awaits_git, slot.asked)).unwrap_or_default();
                let slot = Slot { spec, spec_changed: Instant::now(), place, seen: None, awaits_git, asked };
                slots.insert(app.to_owned(), slot);
            }
            self.membership.notify_one();
        }
        self.queue.wake_for_version(app, live.map_or("", |live| &live.resource_version));
        self.tell_followers(app);
    }
}
