//! A rate limit that allows a burst.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Rate {
    pub burst: u32,
    pub every: Duration,
}

/// When all that was taken has come back.
#[derive(Default, Clone, Copy)]
pub struct Allowance(Option<Instant>);

impl Allowance {
    /// How long it is until there is one to take.
    pub fn wait(self, rate: Rate, now: Instant) -> Duration {
        let owed = self.0.map_or(Duration::ZERO, |whole| whole.saturating_duration_since(now));
        owed.saturating_sub(rate.every * (rate.burst - 1))
    }

    pub fn take(&mut self, rate: Rate, now: Instant) {
        self.0 = Some(self.0.map_or(now, |whole| whole.max(now)) + rate.every);
    }

    pub fn is_whole(self, now: Instant) -> bool {
        self.0.is_none_or(|whole| whole <= now)
    }
}
