//! Reads the objects of a CRD, to see what its update would do to them.

use crate::cluster::{ApiError, Cluster, Selection};
use crate::model::key::ResourceKey;
use crate::plan::crds::{Damage, Fate, Update, kind_at};
use crate::plan::holds::Grounds;

/// Why the update has to be held. `name` gives what an object is called in that, and `fate` what the sync does to it.
pub async fn objection(
    cluster: &Cluster,
    update: Update<'_>,
    name: impl Fn(&ResourceKey) -> String,
    fate: impl Fn(&ResourceKey) -> Fate,
) -> Result<Option<Grounds>, ApiError> {
    if let Some(why) = update.impossible() {
        return Ok(Some(why.into()));
    }
    let mut damage = Damage::default();
    for trials in update.trials().chunk_by(|a, b| a.read_at == b.read_at) {
        let (gvk, all) = (kind_at(update.live, trials[0].read_at), Selection::default());
        let scan = cluster.scan(&gvk, &all, |live| {
            let (object, name) = (live.to_value(), name(&live.key));
            trials.iter().for_each(|trial| damage.examine(update, trial, &name, &object, || fate(&live.key)));
        });
        let why = match scan.await {
            Ok(()) => continue,
            Err(error) if error.is_outage() => return Err(error),
            Err(ApiError::NoSuchKind(_)) => "no version is served".to_owned(),
            Err(error) => error.to_string(),
        };
        let what = "it narrows the schema, and the objects cannot be read to see what they would lose";
        return Ok(Some(Grounds { reason: format!("{what}: {why}"), harms: vec![what.to_owned()] }));
    }
    Ok(damage.grounds())
}
