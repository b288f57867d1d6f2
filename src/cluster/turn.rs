//! Lets one active replica at a time decide on a destination's Machines, so that a budget holds for all of them.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use super::ApiError;
use super::election::MEMBER_LABEL;
use super::lease::{Leases, holder};

/// It ends when it is dropped.
pub struct Turn {
    /// Keeps this replica's other passes out until the Lease has gone.
    local: Option<OwnedMutexGuard<()>>,
    shared: Option<(Leases, String)>,
}

impl Turn {
    /// Enough where no other replica drives apps.
    pub fn local(local: OwnedMutexGuard<()>) -> Self {
        Self { local: Some(local), shared: None }
    }

    /// `None` if another replica has it. It loses the turn with its own Lease, past which it writes nothing.
    pub async fn shared(mut self, leases: &Leases, server: &str) -> Result<Option<Self>, ApiError> {
        let name = format!("windlass-machines-{}", hex::encode(&Sha256::digest(server)[..8]));
        let mut lease = leases.get(&name).await?.unwrap_or_else(|| Leases::blank(&name));
        let is_its = |member: &Value| holder(member) == holder(&lease);
        if !["", &leases.identity].contains(&holder(&lease)) && leases.labelled(MEMBER_LABEL).await?.iter().any(is_its)
        {
            return Ok(None);
        }
        lease["spec"] = json!({"holderIdentity": leases.identity});
        // Before the write, whose answer may be lost.
        self.shared = Some((leases.clone(), name));
        match leases.put(&lease).await {
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(None),
            answer => answer.map(|_| Some(self)),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (local, Some((leases, name))) = (self.local.take(), self.shared.take()) else { return };
        tokio::spawn(async move {
            while give_up(&leases, &name).await.is_err_and(|error| error.is_outage() || error.is_conflict()) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            drop(local);
        });
    }
}

async fn give_up(leases: &Leases, name: &str) -> Result<(), ApiError> {
    match leases.get(name).await? {
        Some(lease) if holder(&lease) == leases.identity => leases.remove(&lease).await,
        _ => Ok(()),
    }
}
