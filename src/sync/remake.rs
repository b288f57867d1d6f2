//! `Force`: deletes an object and makes it again, for a change that the API server allows in no other way.

use serde_json::Value;

use super::execute::Executor;
use super::report::Outcome;
use crate::cluster::{ApiError, Propagation};
use crate::model::cluster_api::Object;
use crate::model::key::ResourceKey;
use crate::plan::desired::Wanted;
use crate::plan::guard::is_irreplaceable;
use crate::plan::resource::Observed;
use crate::plan::steps::Left;

/// How the API server says that a field cannot change.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "may not change",
    "cannot change",
    "updates to statefulset spec",
    "updates to parameters",
    "may not be changed",
];

impl Executor<'_> {
    pub(super) fn may_force(&self, wanted: &Wanted, observed: &Observed) -> bool {
        (self.is_forced || wanted.options.or(self.options).is_on("Force"))
            && observed.owner.as_ref() == Some(&self.site.placement.app)
            && !self.is_irreplaceable(&wanted.key)
    }

    /// A Machine of a control plane has a member of etcd, perhaps the only one.
    fn is_irreplaceable(&self, key: &ResourceKey) -> bool {
        let machine = self.desired.objects.get(key).and_then(|it| Object::new(key, || it.manifest.to_value()));
        is_irreplaceable(key) || machine.is_some_and(|it| it.is_control_plane())
    }

    pub(super) async fn remake(&self, wanted: &Wanted, observed: &Observed) -> Result<Outcome, ApiError> {
        let (key, body, version) = (&wanted.key, wanted.body(self.site.placement), &observed.live.version);
        // Nothing is deleted for a manifest that could not take its place.
        self.would_create(wanted, &body).await?;
        if self.dry_run {
            return Ok(Outcome::Updated(None));
        }
        let waiting = Ok(Outcome::Left(Left::Waiting("an object to go, so that it can be made again")));
        if let Some(live) = self.site.cluster.get(key, version).await? {
            let is_ours = self.site.placement.tracking.owner(&live.to_value(), key) == Some(&self.site.placement.app);
            if live.deleting || live.uid != observed.live.uid || !is_ours {
                return waiting;
            }
            match self.writer().delete(&live, Propagation::Background).await {
                Err(error) if error.is_conflict() => return waiting,
                answer => answer?,
            }
            tracing::info!(object = %key, "deleted, to be made again");
            if self.site.cluster.get(key, version).await?.is_some() {
                return waiting;
            }
        }
        Ok(Outcome::Created(self.real(self.writer_of(wanted).apply(key, &body).await?)))
    }

    /// Whether it could be made, if there were none of its name.
    pub(super) async fn would_create(&self, wanted: &Wanted, body: &Value) -> Result<(), ApiError> {
        match self.writer_of(wanted).dry_run().create(&wanted.key, body).await {
            // The object that is there now has the port or the address, or takes up the quota.
            Err(error) if error.is_taken() => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// The refusal, with the option that would help.
    pub(super) fn explain(&self, key: &ResourceKey, error: &ApiError) -> String {
        let said = error.to_string();
        let advice = match IMMUTABLE.iter().any(|words| said.contains(words)) {
            false => return said,
            true if self.is_irreplaceable(key) => {
                "it may hold data, so no option has it deleted; give it a new name, or delete it yourself"
            }
            true => "to have it deleted and made again once it is this app's, give it the sync option Force=true",
        };
        // The advice comes first, because the server quotes the whole field and a status has little room.
        format!("it cannot be changed so in place; {advice}. The API server said: {said}")
    }
}
