//! Work that is done beside its caller.

use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::task::{AbortHandle, JoinError};

/// Runs `work` off the async threads, and passes its panic on.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop us.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Work that nobody waits for. It is called off when this is dropped.
pub struct Task<T> {
    answer: oneshot::Receiver<T>,
    handle: AbortHandle,
}

impl<T: Send + 'static> Task<T> {
    /// `announce` is called once the answer can be taken.
    pub fn spawn(work: impl Future<Output = T> + Send + 'static, announce: impl FnOnce() + Send + 'static) -> Self {
        let (sender, answer) = oneshot::channel();
        let handle = tokio::spawn(async move {
            if sender.send(work.await).is_ok() {
                announce();
            }
        });
        Self { answer, handle: handle.abort_handle() }
    }

    /// Gives the answer once. Panics if the work did.
    pub fn take(&mut self) -> Option<T> {
        match self.answer.try_recv() {
            Ok(answer) => Some(answer),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Closed) => panic!("a task ended without an answer"),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use futures::FutureExt;

    use super::*;

    fn bug() -> u8 {
        panic!("a bug")
    }

    /// A pass catches its own panics, so that is where those of its work have to arrive.
    #[tokio::test]
    async fn a_panic_reaches_only_the_one_who_asked() {
        assert!(AssertUnwindSafe(blocking(bug)).catch_unwind().await.is_err());

        let mut task = Task::spawn(async { bug() }, || {});
        while !task.handle.is_finished() {
            tokio::task::yield_now().await;
        }
        assert!(catch_unwind(AssertUnwindSafe(|| task.take())).is_err());
        assert_eq!(blocking(|| 1).await, 1);
    }
}
