//! One request's caller, and its way to the daemon.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;

use super::Shared;
use super::failure::Failure;
use crate::daemon::portal::Portal;
use crate::daemon::portal::overview::{Entries, Identity, Overview};
use crate::server::access::{Caller, Need, Subject};
use crate::verbs::holds::Owner;
use crate::verbs::record::Record;

pub struct Visit {
    pub portal: Portal,
    pub caller: Caller,
    pub(super) shared: Arc<Shared>,
}

impl FromRequestParts<Arc<Shared>> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Failure> {
        let caller = parts.extensions.get::<Caller>().cloned();
        let caller = caller.ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "sign in first"))?;
        Ok(Self { portal: shared.front.portal().cloned().ok_or_else(starting)?, caller, shared: shared.clone() })
    }
}

fn starting() -> Failure {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the daemon has not read its cluster yet; try again, or see its log")
}

impl Visit {
    pub async fn may(&self, need: Need, Identity { kind, project, namespace, name, .. }: &Identity) -> bool {
        let subject = match kind {
            Owner::App => Subject::App { project, namespace, name },
            Owner::Set => Subject::Set { project, namespace, name },
        };
        self.caller.may(need, subject).await
    }

    /// Whether a request that needs this would be taken. An observer takes none.
    pub async fn can_act(&self, need: Need, identity: &Identity) -> bool {
        !self.portal.is_observing() && self.may(need, identity).await
    }

    pub async fn require(&self, need: Need, identity: &Identity) -> Result<(), Failure> {
        let what = match need {
            _ if self.may(need, identity).await => return Ok(()),
            Need::See => "see",
            Need::Logs => "read the logs of",
            Need::Sync => "sync",
            Need::Override => "sync another revision of",
            Need::Update => "change",
        };
        let Identity { id, project, .. } = identity;
        let right = self.caller.missing_right(need, project);
        Err(Failure::new(StatusCode::FORBIDDEN, format!("you may not {what} {id}; ask for {right}")))
    }

    /// One that the caller may not see is like one that does not exist.
    pub async fn app(&self, id: &str) -> Result<(Identity, Record), Failure> {
        match self.portal.record(id).map(|record| (Identity::of_app(self.portal.namespace(), &record), record)) {
            Some(found) if self.may(Need::See, &found.0).await => Ok(found),
            _ => Err(Failure::new(StatusCode::NOT_FOUND, format!("there is no app {id:?} that you may see"))),
        }
    }

    pub async fn visible<T>(&self, all: Vec<(Identity, T)>) -> Vec<(Identity, T)> {
        let mut visible = Vec::new();
        for item in all {
            if self.may(Need::See, &item.0).await {
                visible.push(item);
            }
        }
        visible
    }

    pub async fn overview(&self) -> Result<(Arc<Overview>, Entries), Failure> {
        let overview = {
            let mut slot = self.shared.overview.lock();
            let overview = slot.upgrade().unwrap_or_else(|| Arc::new(Overview::start(self.portal.clone())));
            *slot = Arc::downgrade(&overview);
            overview
        };
        let entries = overview.entries().await.ok_or_else(starting)?;
        Ok((overview, entries))
    }
}
