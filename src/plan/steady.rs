//! Decides whether a live object's random values stand. They do for as long as the inputs stay that they came from.

use serde_json::Value;

use super::desired::Wanted;
use super::resource::{Resource, Standing};
use crate::drift::owners::{Owners, Role};
use crate::model::live::annotation;
use crate::model::manifest::Manifest;
use crate::model::names::INPUTS;

/// Whether another tool made it and we have yet to write to it, so that nothing tells its inputs.
fn is_inherited(live: &Value) -> bool {
    annotation(live, INPUTS).is_none() && Owners::of(live, true).with_role(Role::Us).next().is_none()
}

impl Wanted {
    /// This object with the random values of `live`, if they stand.
    ///
    /// `is_synced` says that the app has matched its present manifests, so a stamp that is missing was removed.
    pub fn steadied(&self, live: &Value, is_synced: bool) -> Option<Self> {
        let stands = match annotation(live, INPUTS) {
            Some(stamp) => Some(stamp) == self.manifest.annotation(INPUTS),
            None => is_synced || is_inherited(live),
        };
        let (manifest, is_sure) = stands.then(|| self.manifest.keeping(live))?;
        Some(Self { manifest, is_kept_in_doubt: !is_sure, ..self.clone() })
    }
}

/// Taking an object over is no reason to write to it, so it gets its stamp with its next change.
pub fn excuse_missing_stamp(body: &mut Value, live: &Value) {
    if annotation(body, INPUTS).is_some() && is_inherited(live) {
        json_patch::merge(body, &serde_json::json!({"metadata": {"annotations": {INPUTS: null}}}));
    }
}

/// Gives an object that is yet to be written the values that its siblings have kept,
/// where it drew the same as they did.
///
/// `drawn` gives a resource's manifest as it was rendered.
pub fn share_kept_values<'a>(resources: &mut [Resource], drawn: impl Fn(&Resource) -> Option<&'a Manifest>) {
    let is_due = |it: &Resource| it.needs_apply() && it.wanted().is_some_and(|wanted| wanted.manifest.is_random());
    if !resources.iter().any(is_due) {
        return;
    }
    let pairs = resources.iter().filter_map(|it| {
        let wanted = it.wanted().filter(|wanted| wanted.manifest.is_random())?;
        Some((drawn(it)?, wanted))
    });
    let mut swaps: Vec<_> = pairs.flat_map(|(drawn, wanted)| drawn.swaps_to(&wanted.manifest)).collect();
    swaps.sort_by_key(|(drawn, _)| std::cmp::Reverse(drawn.len()));
    for resource in resources.iter_mut().filter(|it| is_due(it)) {
        if let Standing::Missing(wanted) | Standing::Unserved(wanted) | Standing::Present(wanted, _) =
            &mut resource.standing
        {
            wanted.manifest = wanted.manifest.swapping(&swaps);
        }
    }
}
