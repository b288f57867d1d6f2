//! Bounds how many tools run at once, without letting a few that hang hold up the rest.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// After this, a run makes way for the next.
const SLOW: Duration = Duration::from_secs(5);
const SLOW_RUNS_PER_CORE: usize = 4;

pub(super) struct Turns {
    quick: Semaphore,
    slow: Semaphore,
}

pub(super) struct Turn<'a> {
    turns: &'a Turns,
    permit: Mutex<Option<SemaphorePermit<'a>>>,
}

impl Default for Turns {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        // The extra one is staged while the others run.
        Self { quick: Semaphore::new(cores + 1), slow: Semaphore::new(cores * SLOW_RUNS_PER_CORE) }
    }
}

impl Turns {
    pub fn are_taken(&self) -> bool {
        self.quick.available_permits() == 0
    }

    pub async fn take(&self) -> Turn<'_> {
        Turn { turns: self, permit: Mutex::new(self.quick.acquire().await.ok()) }
    }
}

impl Turn<'_> {
    /// For one that only waits for another's run.
    pub fn give_back(&self) {
        self.permit.lock().take();
    }

    pub async fn spend<T>(&self, work: impl Future<Output = T>) -> T {
        let make_way = async {
            tokio::time::sleep(SLOW).await;
            if self.permit.lock().is_some() {
                let slow = self.turns.slow.acquire().await.ok();
                *self.permit.lock() = slow;
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = make_way => never,
        }
    }
}
