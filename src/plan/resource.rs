//! How each of an app's objects stands: the planner's whole view of git and the cluster.

use std::sync::Arc;

use serde_json::Value;

use super::desired::{self, Wanted};
use super::tracking::Tracking;
use crate::drift::compare::Difference;
use crate::health::{self, Health};
use crate::model::cluster_api;
use crate::model::key::ResourceKey;
use crate::model::live::{Live, annotation};
use crate::model::names;
use crate::model::options::Options;

#[derive(Clone)]
pub struct Resource {
    pub key: ResourceKey,
    pub version: String,
    pub standing: Standing,
}

#[derive(Clone)]
pub enum Standing {
    Missing(Wanted),
    /// The cluster does not serve its kind, or not yet.
    Unserved(Wanted),
    Present(Wanted, Arc<Observed>),
    /// Another app has it, and still wants it.
    Contested {
        wanted: Wanted,
        owner: String,
    },
    /// It is in the inventory and carries our mark, and git no longer has it. Nothing else is ever deleted.
    Extra(Arc<Observed>),
    /// It could not be read. That is never the same as absent.
    Unknown {
        wanted: Option<Wanted>,
        reason: String,
        /// The cause is a server's error, and not a refusal.
        may_pass: bool,
    },
}

impl Standing {
    /// `None` for an object that is no concern of `app`. `is_wanted_by` tells whether another app wants an object.
    pub fn of(
        app: &str,
        wanted: Option<Wanted>,
        mut observed: Arc<Observed>,
        is_wanted_by: impl Fn(&str, &ResourceKey) -> bool,
    ) -> Option<Self> {
        let Some(wanted) = wanted else {
            return (observed.owner.as_deref() == Some(app) && !observed.is_hook).then_some(Self::Extra(observed));
        };
        match observed.owner.clone().filter(|owner| owner != app && is_wanted_by(owner, &wanted.key)) {
            // Apps often ship the same CRD, and under Argo CD, which marks none, that is no conflict.
            Some(_) if wanted.key.is_crd() && observed.differences.is_empty() => {
                Arc::make_mut(&mut observed).needs_adoption = false
            }
            Some(owner) => return Some(Self::Contested { wanted, owner }),
            None => {}
        }
        Some(Self::Present(wanted, observed))
    }
}

/// What we know of a live object.
#[derive(Debug, Clone)]
pub struct Observed {
    pub live: Arc<Live>,
    /// Its deletion has begun, though the watch may not show that yet.
    pub going: bool,
    /// The app whose mark it carries.
    pub owner: Option<String>,
    pub wave: i64,
    pub options: Options,
    pub is_hook: bool,
    /// Helm's `resource-policy: keep`.
    pub keep: bool,
    pub ignore_extraneous: bool,
    pub health: Option<Health>,
    /// When `health` ends by itself.
    pub health_expires: Option<jiff::Timestamp>,
    /// For an Application that has no health: how it stands to its parent's next wave.
    pub as_child: Option<Health>,
    /// Whether its status is about an earlier spec, where the status says so and `health` may not heed that.
    pub status_is_behind: Option<bool>,
    pub counts_for_health: bool,
    pub images: Vec<String>,
    /// What makes it OutOfSync.
    pub differences: Vec<Difference>,
    /// Fields that others added, which do not.
    pub additions: Vec<Difference>,
    /// Its fields or its mark have yet to pass to us.
    pub needs_adoption: bool,
    /// The server failed to answer a dry run, so the differences are a guess.
    pub in_doubt: bool,
}

impl Observed {
    /// All that needs no manifest. `object` is `live`, parsed.
    pub fn new(live: Arc<Live>, object: &Value, tracking: &Tracking) -> Self {
        let note = |name| annotation(object, name);
        Self {
            owner: tracking.owner(object, &live.key).map(str::to_owned),
            wave: desired::wave_of(note(names::SYNC_WAVE), note(names::HELM_HOOK_WEIGHT)),
            options: Options::from_annotation(note(names::SYNC_OPTIONS)),
            is_hook: super::hooks::phases_of(note(names::HOOK), note(names::HELM_HOOK)).is_some(),
            keep: note(names::HELM_RESOURCE_POLICY) == Some("keep"),
            ignore_extraneous: Options::from_annotation(note(names::COMPARE_OPTIONS)).has("IgnoreExtraneous"),
            health: health::assess(object),
            health_expires: None,
            as_child: None,
            status_is_behind: None,
            counts_for_health: note(names::IGNORE_HEALTH) != Some("true"),
            images: images(object),
            differences: Vec::new(),
            additions: Vec::new(),
            needs_adoption: false,
            in_doubt: false,
            going: live.deleting,
            live,
        }
    }

    /// Whether it has a health, and nothing tells which spec that is about.
    pub fn has_undated_health(&self) -> bool {
        health::conventions::is_custom(&self.live.key.group) && self.health.is_some() && self.status_is_behind.is_none()
    }
}

impl Resource {
    pub fn wanted(&self) -> Option<&Wanted> {
        match &self.standing {
            Standing::Missing(wanted) | Standing::Unserved(wanted) | Standing::Present(wanted, _) => Some(wanted),
            Standing::Contested { wanted, .. } => Some(wanted),
            Standing::Unknown { wanted, .. } => wanted.as_ref(),
            Standing::Extra(_) => None,
        }
    }

    pub fn observed(&self) -> Option<&Arc<Observed>> {
        match &self.standing {
            Standing::Present(_, observed) | Standing::Extra(observed) => Some(observed),
            _ => None,
        }
    }

    pub fn extra(&self) -> Option<&Arc<Observed>> {
        if let Standing::Extra(observed) = &self.standing { Some(observed) } else { None }
    }

    /// Whether an apply would change it.
    pub fn needs_apply(&self) -> bool {
        match &self.standing {
            Standing::Missing(_) | Standing::Unserved(_) => true,
            Standing::Present(_, observed) => !observed.differences.is_empty(),
            _ => false,
        }
    }

    /// Whether a sync would write it.
    pub fn is_due(&self) -> bool {
        self.needs_apply() || matches!(&self.standing, Standing::Present(_, observed) if observed.needs_adoption)
    }

    /// Argo CD's way to run a Job with every sync.
    pub fn is_remade_by_each_sync(&self) -> bool {
        let asks = |wanted: &Wanted| wanted.options.is_on("Replace") && wanted.options.is_on("Force");
        matches!(&self.standing, Standing::Present(wanted, observed) if asks(wanted) && !observed.needs_adoption)
            && !super::guard::is_irreplaceable(&self.key)
            && !cluster_api::is_related(&self.key)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.standing, Standing::Unknown { .. })
    }

    /// Git wants it, and it is on its way out: it will have to be made again.
    pub fn is_doomed(&self) -> bool {
        matches!(&self.standing, Standing::Present(_, observed) if observed.going)
    }
}

pub fn images(object: &Value) -> Vec<String> {
    let pods = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let lists = pods
        .iter()
        .filter_map(|place| object.pointer(place))
        .flat_map(|pod| [&pod["initContainers"], &pod["containers"]]);
    lists
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(|container| container["image"].as_str())
        .map(str::to_owned)
        .collect()
}
