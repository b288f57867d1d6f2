//! Which app is looked at next. However many reasons pile up, an app gets one pass, and never two at once.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// A chore is followed by a rest this many times as long, so the pace follows the API server's own.
const REST: f64 = 0.5;
/// Commits come in bursts, and the next one undoes a chore's work, so the rests are longer just after one.
const EARLY_REST: f64 = 9.0;
const EARLY: Duration = Duration::from_secs(5);
/// Chores go once no work has begun or ended for this long.
const CALM: Duration = Duration::from_millis(150);
/// One goes this often whatever else is going on, even if the last one hangs.
const TRICKLE: Duration = Duration::from_secs(1);
/// One that has waited this long no longer gives way to work.
const OVERDUE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Nothing changed but what the status says, such as the revision.
    Chore,
    Work,
}

/// How a pass has ended.
#[derive(Default)]
pub struct Ending {
    /// When the app is next due by itself.
    pub again: Option<Duration>,
    /// A version of the Application that the pass wrote, and that calls for no other.
    pub written: Option<String>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    due: HashMap<String, Priority>,
    /// These two may hold names that `due` has since moved or dropped.
    work: VecDeque<String>,
    chores: VecDeque<(Instant, String)>,
    running: HashMap<String, Running>,
    timers: BTreeSet<(Instant, String)>,
    timer_of: HashMap<String, Instant>,
    last_work: Option<Instant>,
    last_chore: Option<Instant>,
    rested: Option<Instant>,
    newest_chore: Option<Instant>,
}

struct Running {
    priority: Priority,
    began: Instant,
    /// The latest version of the Application that came during the pass.
    heard: Option<String>,
}

impl Queue {
    pub fn wake(&self, app: &str, priority: Priority) {
        self.state.lock().wake(app, priority, Instant::now());
        self.changed.notify_one();
    }

    /// For a new version of the Application, which may be only the echo of the running pass's own write.
    pub fn wake_for_version(&self, app: &str, version: &str) {
        let is_noted = self.state.lock().running.get_mut(app).map(|it| it.heard = Some(version.to_owned())).is_some();
        if !is_noted {
            self.wake(app, Priority::Work);
        }
    }

    pub fn finish(&self, app: &str, ending: Ending) {
        self.state.lock().finish(app, ending, Instant::now());
        self.changed.notify_one();
    }

    /// For one caller at a time. Cancelling it loses nothing.
    pub async fn next(&self) -> (String, Priority) {
        loop {
            let taken = self.state.lock().take(Instant::now());
            match taken {
                Ok(next) => return next,
                Err(Some(until)) => _ = tokio::time::timeout_at(until, self.changed.notified()).await,
                Err(None) => self.changed.notified().await,
            }
        }
    }

    pub fn depth(&self, priority: Priority) -> usize {
        self.state.lock().due.values().filter(|due| **due == priority).count()
    }
}

impl State {
    fn wake(&mut self, app: &str, priority: Priority, now: Instant) {
        if priority == Priority::Chore {
            self.newest_chore = Some(now);
        }
        if self.due.get(app).is_some_and(|due| *due >= priority) {
            return;
        }
        self.due.insert(app.to_owned(), priority);
        match priority {
            _ if self.running.contains_key(app) => {}
            Priority::Work => self.work.push_back(app.to_owned()),
            Priority::Chore => self.chores.push_back((now, app.to_owned())),
        }
    }

    fn finish(&mut self, app: &str, Ending { again, written }: Ending, now: Instant) {
        let mut due = self.due.remove(app);
        if let Some(Running { priority, began, heard }) = self.running.remove(app) {
            match priority {
                Priority::Work => self.last_work = Some(now),
                Priority::Chore => {
                    let rest = if self.newest_chore.is_some_and(|at| now < at + EARLY) { EARLY_REST } else { REST };
                    self.rested = Some(now + (now - began).mul_f64(rest).min(TRICKLE));
                }
            }
            due = due.max((heard.is_some() && heard != written).then_some(Priority::Work));
        }
        due.into_iter().for_each(|priority| self.wake(app, priority, now));
        if let Some(earlier) = self.timer_of.remove(app) {
            self.timers.remove(&(earlier, app.to_owned()));
        }
        if let Some(at) = again.map(|pause| now + pause) {
            self.timer_of.insert(app.to_owned(), at);
            self.timers.insert((at, app.to_owned()));
        }
    }

    /// The next app, or else when to ask again.
    fn take(&mut self, now: Instant) -> Result<(String, Priority), Option<Instant>> {
        while let Some((_, app)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.timers.pop_first();
            self.timer_of.remove(&app);
            self.wake(&app, Priority::Work, now);
        }
        while self.work.front().is_some_and(|app| !self.is_waiting(app, Priority::Work)) {
            self.work.pop_front();
        }
        while self.chores.front().is_some_and(|(_, app)| !self.is_waiting(app, Priority::Chore)) {
            self.chores.pop_front();
        }
        let chore_at = self.chore_at();
        let (app, priority) = if let Some((_, app)) = self.chores.pop_front_if(|_| chore_at <= Some(now)) {
            (self.last_chore, self.rested) = (Some(now), Some(now + TRICKLE));
            (app, Priority::Chore)
        } else if let Some(app) = self.work.pop_front() {
            self.last_work = Some(now);
            (app, Priority::Work)
        } else {
            return Err(self.timers.first().map(|(at, _)| *at).into_iter().chain(chore_at).min());
        };
        self.due.remove(&app);
        self.running.insert(app.clone(), Running { priority, began: now, heard: None });
        Ok((app, priority))
    }

    fn is_waiting(&self, app: &str, priority: Priority) -> bool {
        self.due.get(app) == Some(&priority) && !self.running.contains_key(app)
    }

    /// When the first chore may go.
    fn chore_at(&self) -> Option<Instant> {
        let &(since, _) = self.chores.front()?;
        let calm = self.work.is_empty().then(|| self.last_work.map_or(since, |last| last + CALM));
        let trickle = self.last_chore.map_or(since, |last| last.max(since)) + TRICKLE;
        [calm, Some(trickle), Some(since + OVERDUE)].into_iter().flatten().min().max(self.rested)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn take(state: &mut State, at: Instant) -> Option<String> {
        state.take(at).ok().map(|(app, _)| app)
    }

    #[test]
    fn a_burst_costs_one_pass_and_one_more_if_it_came_during_the_first() {
        let (state, now) = (&mut State::default(), Instant::now());
        (0..3).for_each(|_| state.wake("a", Priority::Work, now));
        assert_eq!(take(state, now).as_deref(), Some("a"));
        (0..3).for_each(|_| state.wake("a", Priority::Work, now));
        assert_eq!(take(state, now), None);
        state.finish("a", Ending::default(), now);
        assert_eq!(take(state, now).as_deref(), Some("a"));
        state.finish("a", Ending::default(), now);
        assert_eq!(take(state, now), None);
    }

    #[test]
    fn only_the_version_that_a_pass_wrote_calls_for_no_other() {
        for (heard, written, is_due) in [("2", Some("2"), false), ("3", Some("2"), true), ("2", None, true)] {
            let queue = Queue::default();
            queue.wake_for_version("a", "1");
            assert!(take(&mut queue.state.lock(), Instant::now()).is_some());
            queue.wake_for_version("a", heard);
            queue.finish("a", Ending { again: None, written: written.map(str::to_owned) });
            assert_eq!(take(&mut queue.state.lock(), Instant::now()).is_some(), is_due, "{heard} {written:?}");
        }
    }

    #[test]
    fn chores_go_behind_work_and_one_at_a_time_at_the_pace_of_the_last() {
        let (state, start) = (&mut State::default(), Instant::now());
        ["a", "b", "c", "d", "e"].iter().for_each(|app| state.wake(app, Priority::Chore, start));
        state.wake("d", Priority::Work, start);
        assert_eq!(take(state, start).as_deref(), Some("d"));
        assert_eq!(state.take(start), Err(Some(start + CALM)));
        assert_eq!(take(state, start + CALM).as_deref(), Some("a"));
        let ended = start + CALM + 10 * MS;
        state.finish("a", Ending::default(), ended);
        assert_eq!(state.take(ended), Err(Some(ended + 90 * MS)));
        assert_eq!(take(state, ended + 90 * MS).as_deref(), Some("b"));
        assert_eq!(state.take(ended + 100 * MS), Err(Some(ended + 90 * MS + TRICKLE)));
        let late = start + EARLY;
        assert_eq!(take(state, late).as_deref(), Some("c"));
        state.finish("c", Ending::default(), late + 10 * MS);
        assert_eq!(state.take(late + 10 * MS), Err(Some(late + 15 * MS)));
    }

    #[test]
    fn a_stream_of_commits_starves_no_app() {
        let (state, start) = (&mut State::default(), Instant::now());
        let quiet: Vec<_> = (0..300).map(|number| format!("quiet-{number}")).collect();
        let mut passes = HashMap::<String, u32>::new();
        for tick in 0..10_000 {
            let now = start + tick * 10 * MS;
            ["busy", "other"].iter().for_each(|app| state.wake(app, Priority::Work, now));
            quiet.iter().filter(|_| tick % 20 == 0).for_each(|app| state.wake(app, Priority::Chore, now));
            let app = take(state, now).unwrap();
            state.finish(&app, Ending::default(), now + 9 * MS);
            *passes.entry(app).or_default() += 1;
        }
        assert_eq!(passes.len(), 302);
        assert!(passes["busy"] > 3000 && passes["other"] > 3000, "{passes:?}");
    }

    #[test]
    fn each_pass_replaces_the_timer_of_the_last() {
        let (state, now) = (&mut State::default(), Instant::now());
        [MS, 100 * MS].into_iter().for_each(|it| state.finish("a", Ending { again: Some(it), written: None }, now));
        assert_eq!(take(state, now + 2 * MS), None);
        assert_eq!(take(state, now + 100 * MS).as_deref(), Some("a"));
    }
}
