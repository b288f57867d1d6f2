//! When a repository or a broker is polled next. The caller supplies the time.

use std::time::{Duration, Instant};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// Even an urgent request leaves a failing server this long in peace.
const FAILING_GAP: Duration = Duration::from_millis(250);
const SOON_GAP: Duration = Duration::from_secs(1);
/// Anyone may be able to send webhooks. A burst is served at once, and a flood at this pace.
const HINT_GAP: Duration = Duration::from_millis(500);
const HINT_BURST: u32 = 20;

/// Either way a poll begins after the request, whatever the back-off, and requests that pile up share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    /// At most one such poll a second for each repository.
    Soon,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Success,
    /// The repository answered, but something that may yet come is missing.
    Partial,
    Failure,
}

#[derive(Default)]
pub struct Schedule {
    /// When a requested poll may begin.
    urgent: Option<Instant>,
    soon: Option<Instant>,
    hinted: Option<Instant>,
    last_soon: Option<Instant>,
    /// When the hints so far would have been served, had each taken its gap.
    hints_paid: Option<Instant>,
    polling: bool,
    last: Option<(Instant, Outcome)>,
    failures: u32,
    jitter: f64,
}

impl Schedule {
    pub fn ask(&mut self, urgency: Urgency, now: Instant) {
        match urgency {
            Urgency::Now => self.urgent.get_or_insert(now),
            Urgency::Soon => self.soon.get_or_insert(self.last_soon.map_or(now, |last| now.max(last + SOON_GAP))),
        };
    }

    pub fn hint(&mut self, now: Instant) {
        if self.hinted.is_none() {
            let owed = self.hints_paid.map_or(Duration::ZERO, |paid| paid.saturating_duration_since(now));
            self.hinted = Some(now + owed.saturating_sub(HINT_GAP * HINT_BURST));
            self.hints_paid = Some(now + owed + HINT_GAP);
        }
    }

    /// Whether the last poll failed, or the present one still may.
    pub fn is_in_doubt(&self) -> bool {
        self.polling || self.failures > 0
    }

    pub fn due(&self, interval: Option<Duration>) -> Option<Instant> {
        let asked = [self.urgent, self.soon, self.hinted].into_iter().flatten().min();
        let Some((ended, outcome)) = self.last else { return asked };
        let (asked, wait) = match outcome {
            Outcome::Success => (asked, interval),
            Outcome::Partial => (asked, Some(self.back_off(interval).min(interval.unwrap_or(Duration::MAX)))),
            Outcome::Failure => (asked.map(|at| at.max(ended + FAILING_GAP)), Some(self.back_off(interval))),
        };
        asked.into_iter().chain(wait.and_then(|wait| ended.checked_add(wait))).min()
    }

    fn back_off(&self, interval: Option<Duration>) -> Duration {
        let longest = interval.map_or(LONGEST_RETRY, |interval| interval.saturating_mul(5).min(LONGEST_RETRY));
        let doubled = FIRST_RETRY * 2u32.pow(self.failures.saturating_sub(1).min(16));
        doubled.min(longest).mul_f64(1.0 - self.jitter / 2.0)
    }

    pub fn begin(&mut self, now: Instant) {
        if self.soon.take().is_some_and(|due| due <= now) {
            self.last_soon = Some(now);
        }
        (self.urgent, self.hinted, self.polling) = (None, None, true);
    }

    pub fn end(&mut self, outcome: Outcome, now: Instant) {
        self.failures = if outcome == Outcome::Success { 0 } else { self.failures.saturating_add(1) };
        (self.last, self.polling, self.jitter) = (Some((now, outcome)), false, fastrand::f64());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const MINUTE: Option<Duration> = Some(Duration::from_secs(60));

    fn poll(schedule: &mut Schedule, at: Instant, outcome: Outcome) {
        schedule.begin(at);
        schedule.end(outcome, at);
    }

    #[test]
    fn the_interval_counts_from_the_last_success() {
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        schedule.begin(start);
        schedule.end(Outcome::Success, start + SECOND * 7);
        assert_eq!(schedule.due(MINUTE), Some(start + SECOND * 67));
        assert_eq!(schedule.due(None), None);
    }

    #[test]
    fn failures_back_off_until_someone_asks() {
        let (mut schedule, now) = (Schedule::default(), Instant::now());
        for seconds in [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300] {
            poll(&mut schedule, now, Outcome::Failure);
            let wait = schedule.due(None).unwrap() - now;
            assert!((SECOND * seconds / 2..=SECOND * seconds).contains(&wait), "{wait:?} for {seconds}");
        }
        schedule.ask(Urgency::Now, now);
        assert_eq!(schedule.due(MINUTE), Some(now + FAILING_GAP));
        poll(&mut schedule, now, Outcome::Partial);
        assert_eq!(schedule.due(MINUTE), Some(now + SECOND * 60));
    }

    #[test]
    fn a_request_during_a_poll_gets_another() {
        let (mut schedule, now) = (Schedule::default(), Instant::now());
        schedule.ask(Urgency::Soon, now);
        assert_eq!(schedule.due(None), Some(now));
        schedule.begin(now);
        schedule.ask(Urgency::Soon, now);
        schedule.end(Outcome::Success, now);
        assert_eq!(schedule.due(None), Some(now + SECOND));
        schedule.ask(Urgency::Now, now);
        assert_eq!(schedule.due(None), Some(now));
    }

    #[test]
    fn a_flood_of_hints_is_paced() {
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        let (mut now, mut polls) = (start, 0);
        while now < start + SECOND * 10 {
            (0..100).for_each(|_| schedule.hint(now));
            now = schedule.due(None).unwrap();
            poll(&mut schedule, now, Outcome::Success);
            polls += 1;
        }
        assert_eq!(polls, HINT_BURST + 21);
    }
}
