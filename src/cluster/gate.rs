//! Whether this process may write at all.

use std::time::Instant;

use tokio::sync::watch;

use super::ApiError;

#[derive(Clone)]
pub enum Gate {
    /// A person's command, under their own credentials.
    Open,
    Observing,
    /// Open until the moment at which another replica could take the lease.
    Leased(watch::Sender<Option<Instant>>),
}

impl Gate {
    pub fn leased() -> Self {
        Self::Leased(watch::Sender::new(None))
    }

    pub fn check(&self) -> Result<(), ApiError> {
        match self {
            Self::Open => Ok(()),
            Self::Observing => Err(ApiError::Observing),
            Self::Leased(until) if until.borrow().is_some_and(|until| Instant::now() < until) => Ok(()),
            Self::Leased(_) => Err(ApiError::NoLease),
        }
    }

    pub fn is_observing(&self) -> bool {
        matches!(self, Self::Observing)
    }

    pub fn is_standing_by(&self) -> bool {
        matches!(self.check(), Err(ApiError::NoLease))
    }

    /// Waits until no lease is lacking.
    pub async fn not_standing_by(&self) {
        if let Self::Leased(until) = self {
            let _ = until.subscribe().wait_for(|until| until.is_some_and(|until| Instant::now() < until)).await;
        }
    }

    /// Waits until another replica has had the lease, and we have it again.
    pub async fn regained(&self) {
        let Self::Leased(until) = self else { return std::future::pending().await };
        let _ = until.subscribe().wait_for(Option::is_none).await;
        self.not_standing_by().await;
    }

    pub(super) fn open_until(&self, moment: Option<Instant>) {
        if let Self::Leased(until) = self {
            until.send_replace(moment);
        }
    }
}

tokio::task_local! {
    static DRIVEN: std::sync::Arc<str>;
}

/// The writes in `work` are on this app's behalf, so they go through only while the app is ours. Any other write needs
/// the leader's lease.
pub async fn driving<T>(app: &str, work: impl Future<Output = T>) -> T {
    DRIVEN.scope(app.into(), work).await
}
