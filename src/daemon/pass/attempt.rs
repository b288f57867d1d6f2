//! One try of a sync as a whole: what it waits for first, its deadline, what follows a failure, and giving way.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::course::{Halt, Try};
use super::operation::is_under_way;
use super::view::Setting;
use super::{Pass, Stop};
use crate::model::application::OperationState;
use crate::model::condition::summary;
use crate::model::names::SYNC_TIMEOUT;
use crate::model::plugin::lifetime;
use crate::plan::backoff::grow;
use crate::plan::hooks::Phase;
use crate::plan::waves::waves;
use crate::sync::progress::{Progress, RUNNING};

const LONGEST_FALTER: Duration = Duration::from_secs(10);

/// Each with its message.
pub enum Standing {
    Done,
    Waits(String),
    Failed(String),
    /// It has failed, and is not to be retried.
    GivenUp(String),
}

impl Pass<'_> {
    pub(super) async fn pursue(&mut self, it: &mut Try<'_>) -> Result<Standing, Stop> {
        let failed = |it: &Try<'_>| Standing::Failed(summary(&it.progress.failures()));
        let is_failing = it.progress.hooks().any(|hook| hook.hook_type == Phase::SyncFail.as_str())
            || (!it.progress.failures().is_empty() && it.progress.hooks().all(|hook| hook.hook_phase != RUNNING));
        // A rollback is most needed when a dependency is unwell.
        let heeds_dependencies = it.progress.is_empty() && it.sync.resources.is_empty() && it.view.read.is_target;
        let halt = if it.sync.dry_run {
            it.progress = Default::default();
            match self.run_at_once(it).await? {
                Some(Halt::Failed) => return Ok(failed(it)),
                // A dry run deletes nothing, so it would wait for the same objects for ever.
                halt => halt.filter(|_| it.fates.is_deferred()).inspect(|_| self.must_poll = true),
            }
        } else if is_failing {
            Some(Halt::Failed)
        } else if heeds_dependencies && let Some(what) = self.awaited_dependency().await {
            Some(Halt::Waits(what))
        } else {
            let waves = it.waves();
            if it.progress.is_empty() && !self.set_out(it, &waves).await? {
                return Ok(failed(it));
            }
            self.run_waves(it, &waves).await?
        };
        let timeout = self.timeout();
        match halt {
            None => return Ok(Standing::Done),
            Some(Halt::Failed) => {}
            Some(Halt::Waits(what)) if self.has_time(it.state, timeout) => {
                return Ok(Standing::Waits(format!("waiting for {what}")));
            }
            Some(Halt::Waits(what)) => {
                let why = format!("waited {timeout:?} (sync.timeout) for {what}");
                // A retry would start it a second time, beside the first.
                if let Some(hook) = self.working_hook(it.setting).await? {
                    return Ok(Standing::GivenUp(format!("{why}; {hook} is at work, and is left to finish")));
                }
                it.progress.give_up(&why);
                if it.progress.failures().is_empty() {
                    return Ok(Standing::Failed(why));
                }
            }
        }
        for wave in waves([].into_iter(), &it.hooks(|phase| phase == Phase::SyncFail)) {
            match self.run_hooks(it, &wave.hooks, true).await? {
                // They have as long again as the sync had.
                Some(what) if self.has_time(it.state, timeout.saturating_mul(2)) => {
                    return Ok(Standing::Waits(format!("{}; waiting for {what}", summary(&it.progress.failures()))));
                }
                Some(_) => break,
                None => {}
            }
        }
        Ok(failed(it))
    }

    /// Sets a pause before a step is repeated. Its error may differ each time, and each new status wakes the app.
    pub(super) fn falter(&mut self) {
        let pause = grow(Duration::from_millis(100), 2, self.memory.falters, LONGEST_FALTER);
        (self.memory.falters, self.memory.retry_at) = (self.memory.falters + 1, Some(Instant::now() + pause));
        self.come_back_in(pause);
    }

    /// Whether the running sync may give way to another now. If not, its message says why.
    pub(super) async fn is_at_safe_point(&mut self, setting: &Setting) -> Result<bool, Stop> {
        let (Some(hook), Some(state)) = (self.working_hook(setting).await?, self.running_operation().cloned()) else {
            return Ok(true);
        };
        if !self.has_time(&state, self.timeout()) {
            return Ok(true);
        }
        let advice = format!("`windlass terminate {}` stops it", self.name());
        let message = format!("waiting for the hook {hook} to end, before this sync gives way; {advice}");
        self.draft.status.operation_state = Some(OperationState { message, ..state });
        // Nothing watches its Pods.
        self.must_poll = true;
        Ok(false)
    }

    /// Whether the running try waits for `what`, and does not end. A new one would repeat its hooks.
    pub(super) fn holds_out_for(&mut self, what: &str) -> bool {
        let Some(state) = self.running_operation().filter(|state| is_under_way(state)).cloned() else { return false };
        // A person who asks for another sync is owed the error.
        let is_wanted = self.app.operation.as_ref().is_none_or(|asked| *asked == state.operation);
        let has_hooks = Progress::of(&state).hooks().next().is_some();
        let waits = is_wanted && has_hooks && !self.is_observing() && self.has_time(&state, self.timeout());
        if waits {
            let message = format!("waiting for {what}");
            self.draft.status.operation_state = Some(OperationState { message, ..state });
        }
        waits
    }

    pub(super) fn timeout(&self) -> Duration {
        let own = self.app.metadata.annotations.get(SYNC_TIMEOUT).and_then(|text| lifetime(text).ok());
        own.unwrap_or(self.settings.config.sync.timeout)
    }

    /// If so, the app is woken when the time is up.
    pub(super) fn has_time(&mut self, state: &OperationState, limit: Duration) -> bool {
        let spent = match (state.retry_count, self.memory.clock_began) {
            (0, None) => Timestamp::now().duration_since(state.started_at.0).try_into().unwrap_or_default(),
            _ => self.memory.clock_began.get_or_insert_with(Instant::now).elapsed(),
        };
        limit.checked_sub(spent).map(|left| self.come_back_in(left)).is_some()
    }
}
