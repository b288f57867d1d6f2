//! How many requests may be under way at once, found by feedback.
//!
//! Each resource has a lane, whose width follows its latency, so a webhook that hangs holds up only its own kinds. All
//! lanes share a trunk, whose width follows the server's 429s.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const FIRST_LANE: usize = 8;
const NARROWEST_LANE: usize = 4;
const WIDEST_LANE: usize = 48;
const WIDEST_TRUNK: usize = 128;
/// How many of a lane's requests should be queued in the server: enough to keep it busy, and no more.
const QUEUED: std::ops::Range<f64> = 3.0..6.0;

/// A request that takes longer leaves the trunk, which may be narrow, and holds only its lane.
const SLOW: Duration = Duration::from_secs(1);

pub(super) struct Flow {
    trunk: Arc<Road<Trunk>>,
    lanes: Mutex<HashMap<String, Arc<Road<Lane>>>>,
}

/// One request's place on its lane and on the trunk.
pub(super) struct Passage {
    lane: Place<Lane>,
    trunk: Place<Trunk>,
    began: Instant,
}

impl Flow {
    pub fn new() -> Self {
        Self { trunk: Road::new(WIDEST_TRUNK), lanes: Mutex::default() }
    }

    pub async fn enter(&self, is_read: bool, path: &str) -> Passage {
        let lane = self.lanes.lock().entry(lane_name(is_read, path)).or_insert_with(|| Road::new(FIRST_LANE)).clone();
        Passage { lane: lane.enter().await, trunk: self.trunk.clone().enter().await, began: Instant::now() }
    }

    pub fn width(&self) -> usize {
        self.trunk.state.lock().width
    }
}

impl Passage {
    pub async fn carry<T>(&mut self, request: impl Future<Output = T>) -> T {
        let mut request = std::pin::pin!(request);
        if let Ok(answer) = tokio::time::timeout(SLOW, &mut request).await {
            return answer;
        }
        self.trunk.leave();
        request.await
    }

    pub fn served(self) {
        self.lane.steer(|lane, width| lane.served(width, self.lane.company, self.began.elapsed()));
        self.trunk.steer(Trunk::served);
    }

    pub fn turned_away(self) {
        self.trunk.steer(|trunk, width| trunk.turned_away(width, self.trunk.company, self.began, Instant::now()));
    }
}

/// The group and the resource. Reads have lanes of their own: they meet no webhook, and take another time.
fn lane_name(is_read: bool, path: &str) -> String {
    let steps: Vec<_> = path.split('?').next().unwrap_or_default().split('/').collect();
    let (group, rest) = match &steps[..] {
        ["", "apis", group, _, rest @ ..] => (*group, rest),
        ["", "api", _, rest @ ..] => ("", rest),
        _ => ("", &[][..]),
    };
    let resource = match rest {
        ["namespaces", _, resource, ..] | [resource, ..] => resource,
        [] => "",
    };
    format!("{is_read} {group} {resource}")
}

/// As TCP Vegas does, it takes the time beyond the quickest answer for time in a queue.
#[derive(Default)]
struct Lane {
    quickest: Duration,
    /// Since the last decision.
    times: Vec<Duration>,
    was_full: bool,
}

impl Lane {
    /// `company` is how many were under way when this one set out, itself included. Returns the new width.
    fn served(&mut self, width: usize, company: usize, took: Duration) -> usize {
        // One that set out alone shows what the way takes now, even if that is longer than it was.
        self.quickest = if company == 1 || self.quickest.is_zero() { took } else { self.quickest.min(took) };
        self.was_full |= company >= width;
        self.times.push(took);
        if self.times.len() < width {
            return width;
        }
        self.times.sort();
        let usual = self.times[self.times.len() / 2];
        self.times.clear();
        let queued = width as f64 * (1.0 - self.quickest.div_duration_f64(usual));
        match std::mem::take(&mut self.was_full) {
            _ if queued > QUEUED.end => (width - width.div_ceil(8)).max(NARROWEST_LANE),
            true if queued < QUEUED.start => (width + width.div_ceil(8)).min(WIDEST_LANE),
            _ => width,
        }
    }
}

/// It halves at a 429, and grows by one with each round that meets none.
#[derive(Default)]
struct Trunk {
    served: usize,
    narrowed: Option<Instant>,
}

impl Trunk {
    fn served(&mut self, width: usize) -> usize {
        self.served = (self.served + 1) % width;
        (width + usize::from(self.served == 0)).min(WIDEST_TRUNK)
    }

    fn turned_away(&mut self, width: usize, company: usize, began: Instant, now: Instant) -> usize {
        // Those that set out before the last change say nothing about the present width.
        if self.narrowed > Some(began) {
            return width;
        }
        (self.narrowed, self.served) = (Some(now), 0);
        (width.min(company) / 2).max(1)
    }
}

/// A semaphore whose size a rule of type `R` changes.
struct Road<R> {
    places: Semaphore,
    state: Mutex<State<R>>,
}

struct State<R> {
    rule: R,
    width: usize,
    taken: usize,
    /// Places that are to go once they are free.
    surplus: usize,
}

struct Place<R> {
    road: Arc<Road<R>>,
    company: usize,
    is_held: bool,
}

impl<R: Default> Road<R> {
    fn new(width: usize) -> Arc<Self> {
        let state = Mutex::new(State { rule: R::default(), width, taken: 0, surplus: 0 });
        Arc::new(Self { places: Semaphore::new(width), state })
    }

    async fn enter(self: Arc<Self>) -> Place<R> {
        self.places.acquire().await.into_iter().for_each(|permit| permit.forget());
        let company = {
            let mut state = self.state.lock();
            state.taken += 1;
            state.taken
        };
        Place { road: self, company, is_held: true }
    }
}

impl<R> Place<R> {
    fn steer(&self, decide: impl FnOnce(&mut R, usize) -> usize) {
        let (state, places) = (&mut *self.road.state.lock(), &self.road.places);
        let width = decide(&mut state.rule, state.width);
        let change = width.abs_diff(state.width);
        match width.cmp(&std::mem::replace(&mut state.width, width)) {
            Ordering::Less => state.surplus += change - places.forget_permits(change),
            Ordering::Greater => places.add_permits(change),
            Ordering::Equal => {}
        }
    }
    fn leave(&mut self) {
        if !std::mem::take(&mut self.is_held) {
            return;
        }
        let mut state = self.road.state.lock();
        state.taken -= 1;
        match state.surplus.checked_sub(1) {
            Some(left) => state.surplus = left,
            None => self.road.places.add_permits(1),
        }
    }
}

impl<R> Drop for Place<R> {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// Where a lane settles that always has more to send, to a server that works on `cores` requests at once.
    fn settled(distance_ms: u64, cores: usize, mut width: usize) -> usize {
        let mut lane = Lane::default();
        for company in 1..2000 {
            let company = company.min(width);
            let alone = Duration::from_millis(distance_ms + 4);
            let took = alone.max(Duration::from_millis(4).mul_f64(company as f64 / cores as f64));
            width = lane.served(width, company, took);
        }
        width
    }

    #[test]
    fn a_lane_widens_for_a_far_server_and_narrows_for_a_busy_one() {
        assert_eq!(settled(100, 8, FIRST_LANE), WIDEST_LANE);
        assert!((19..=22).contains(&settled(0, 16, FIRST_LANE)));
        assert!((5..=8).contains(&settled(0, 2, WIDEST_LANE)));
    }

    #[test]
    fn a_lane_that_is_never_full_does_not_widen() {
        let mut lane = Lane::default();
        assert!((0..100).all(|_| lane.served(FIRST_LANE, 2, Duration::from_millis(5)) == FIRST_LANE));
    }

    #[test]
    fn a_burst_of_refusals_halves_the_trunk_once_and_it_recovers() {
        let flow = Flow::new();
        let enter = |number: usize| flow.enter(false, &format!("/api/v1/kind{number}")).now_or_never();
        let burst: Vec<_> = (0..40).map_while(enter).collect();
        burst.into_iter().rev().for_each(Passage::turned_away);
        let next: Vec<_> = (0..40).map_while(enter).collect();
        assert_eq!((flow.width(), next.len()), (20, 20));
        next.into_iter().for_each(Passage::served);
        assert_eq!((0..40).map_while(enter).collect::<Vec<_>>().len(), 21);
        (0..10_000).filter_map(enter).for_each(Passage::served);
        assert_eq!((0..200).map_while(enter).collect::<Vec<_>>().len(), WIDEST_TRUNK);
    }

    #[tokio::test]
    async fn a_request_that_hangs_leaves_even_the_narrowest_trunk_to_others() {
        let flow = Flow::new();
        flow.enter(false, "/api/v1/secrets").await.turned_away();
        let mut hung = flow.enter(false, "/api/v1/pods").await;
        assert!(flow.enter(false, "/api/v1/secrets").now_or_never().is_none());
        let next = hung.carry(tokio::time::timeout(SLOW * 60, flow.enter(false, "/api/v1/secrets"))).await;
        assert!(next.is_ok());
        drop(hung);
        assert!(flow.enter(false, "/api/v1/secrets").now_or_never().is_none());
    }

    #[test]
    fn a_resource_that_hangs_holds_up_only_its_own_writes() {
        let flow = Flow::new();
        let enter = |is_read, path: &str| flow.enter(is_read, path).now_or_never();
        let hung: Vec<_> = (0..99).map_while(|n| enter(false, &format!("/api/v1/namespaces/n{n}/pods/a?b"))).collect();
        assert_eq!(hung.len(), FIRST_LANE);
        assert!(enter(true, "/api/v1/namespaces/n/pods/a").is_some());
        for path in ["/api/v1/namespaces/n/secrets/a", "/api/v1/namespaces/pods", "/apis/x/v1/namespaces/n/pods"] {
            assert!(enter(false, path).is_some(), "{path}");
        }
    }
}
