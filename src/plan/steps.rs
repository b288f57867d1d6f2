//! The plan: what one sync applies, deletes and leaves alone, in order.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::desired::Wanted;
use super::guard::{Cause, Guard};
use super::limits::Limits;
use super::resource::{Observed, Resource, Standing};
use super::waves::FirstUse;
use crate::model::cluster_api::{Object, Role};
use crate::model::key::ResourceKey;
use crate::model::options::Options;
use crate::model::services;
use crate::model::state::Hold;

/// The steps of one stage run side by side, and the stages one after another.
#[derive(Default)]
pub struct Plan {
    pub applies: Vec<Stage>,
    /// These run only if every apply succeeded.
    pub deletions: Vec<Vec<Arc<Observed>>>,
    pub left: Vec<(Resource, Left)>,
}

pub struct Stage {
    pub wave: i64,
    pub steps: Vec<Apply>,
}

pub enum Apply {
    Create(Wanted),
    /// Its kind has to appear first.
    CreateLater(Wanted),
    Update(Wanted, Arc<Observed>),
    /// It is deleted and made again.
    Remake(Wanted, Arc<Observed>),
}

impl Apply {
    pub fn wanted(&self) -> &Wanted {
        match self {
            Self::Create(wanted) | Self::CreateLater(wanted) | Self::Update(wanted, _) | Self::Remake(wanted, _) => {
                wanted
            }
        }
    }
}

/// Why an object is not written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Left {
    InSync,
    OwnedBy(String),
    Unknown(String),
    PruneOff,
    /// It asks to be kept, or the project does not let us touch it.
    Protected,
    AlreadyGoing,
    MovingTo(String),
    Held(String),
    /// It goes once this is over.
    Waiting(&'static str),
    /// It is written or deleted once Cluster API has got this far.
    Paced(String),
    /// This object of Cluster API still needs it. The sync does not wait for that to end.
    InUse(ResourceKey),
}

/// What becomes of an app's extra objects, and which of its changes wait.
#[derive(Clone, Default)]
pub struct Fates {
    /// An extra object that is not listed here is to be deleted.
    pub spared: HashMap<ResourceKey, Left>,
    pub hold: Option<Hold>,
    /// For each wanted object that is not to be written yet, what it waits for.
    pub paced: HashMap<ResourceKey, String>,
    /// Deletions that those wait for, and that therefore do not wait for the last wave.
    pub early: Vec<ResourceKey>,
    /// What a change does beyond the object itself.
    pub notes: BTreeMap<ResourceKey, String>,
}

pub const OTHER_APPS: &str = "other apps to read git, since objects may have moved to them";
const LATER_WAVES: &str = "the objects of later waves to go";
const APPLICATIONS: &str = "Applications to go before their project";

/// Sorts out the extra objects that no guard needs to judge. Those that it does not list are the candidates.
pub fn spare(
    resources: &[Resource],
    cause: Cause,
    app_options: &Options,
    limits: &Limits,
    is_asked_for: impl Fn(&Observed) -> bool,
    heir: impl Fn(&ResourceKey) -> Option<String>,
) -> HashMap<ResourceKey, Left> {
    let verdict = |extra: &Observed| {
        let opted_out = extra.options.or(app_options).value(cause.option()) == Some("false");
        let kept = cause == Cause::Cascade && (extra.keep || extra.live.key.is_crd());
        if extra.going {
            Some(Left::AlreadyGoing)
        } else if let Some(app) = heir(&extra.live.key) {
            Some(Left::MovingTo(app))
        } else if opted_out || kept || limits.permit_object(&extra.live.key).is_err() {
            Some(Left::Protected)
        } else {
            (!is_asked_for(extra)).then_some(Left::PruneOff)
        }
    };
    let extras = resources.iter().filter_map(Resource::extra);
    extras.filter_map(|extra| Some((extra.live.key.clone(), verdict(extra)?))).collect()
}

pub fn candidates<'a>(resources: &'a [Resource], spared: &HashMap<ResourceKey, Left>) -> Vec<&'a Observed> {
    let unspared = resources.iter().filter(|resource| !spared.contains_key(&resource.key));
    unspared.filter_map(Resource::extra).map(Arc::as_ref).collect()
}

impl Fates {
    /// Puts the candidates before the guard.
    pub fn judged(resources: &[Resource], mut spared: HashMap<ResourceKey, Left>, guard: &Guard<'_>) -> Self {
        let hold = guard.hold(&candidates(resources, &spared));
        for held in hold.iter().flat_map(|hold| &hold.objects) {
            spared.insert(held.object.clone(), Left::Held(held.reason.clone()));
        }
        Self { spared, hold, ..Self::default() }
    }

    /// Deletes nothing yet. The hold is provisional.
    pub fn deferred(resources: &[Resource], mut spared: HashMap<ResourceKey, Left>, hold: Option<Hold>) -> Self {
        let waiting: Vec<_> = candidates(resources, &spared).iter().map(|extra| extra.live.key.clone()).collect();
        spared.extend(waiting.into_iter().map(|key| (key, Left::Waiting(OTHER_APPS))));
        Self { spared, hold, ..Self::default() }
    }

    /// Makes each deletion wait until those that must precede it have finished.
    pub fn sequence(&mut self, resources: &[Resource]) {
        let is_leaving =
            |extra: &&Arc<Observed>| matches!(self.spared.get(&extra.live.key), None | Some(Left::AlreadyGoing));
        let leaving: Vec<_> = resources.iter().filter_map(Resource::extra).filter(is_leaving).collect();
        let lowest = leaving.iter().map(|extra| extra.wave).min().unwrap_or_default();
        // A Namespace or CRD takes its contents with it, so it goes with the last of them.
        let wave = |extra: &Observed| if tier(&extra.live.key) == 0 { lowest } else { extra.wave };
        let highest = leaving.iter().map(|extra| wave(extra)).max().unwrap_or_default();
        let has_apps = leaving.iter().any(|extra| extra.live.key.is_application());
        // New workers wait for the old control plane to go, and old workers for them.
        let has_arrivals = resources.iter().any(|it| Role::of(&it.key).is_some() && it.needs_apply());
        let is_awaited = |extra: &Observed| {
            has_arrivals && Object::of(&extra.live).is_some_and(|it| it.role == Role::Machine && it.is_control_plane())
        };
        for extra in leaving.iter().filter(|extra| !extra.going && !is_awaited(extra)) {
            let key = &extra.live.key;
            if wave(extra) < highest {
                self.spared.insert(key.clone(), Left::Waiting(LATER_WAVES));
            } else if has_apps && key.is("argoproj.io", "AppProject") {
                // An Application cannot finish its own deletion without its project.
                self.spared.insert(key.clone(), Left::Waiting(APPLICATIONS));
            }
        }
    }

    pub fn deletes(&self, resource: &Resource) -> bool {
        resource.extra().is_some() && !self.spared.contains_key(&resource.key)
    }

    pub fn waits_for_cluster_api(&self) -> bool {
        !self.paced.is_empty() || self.spared.values().any(|left| matches!(left, Left::Paced(_) | Left::InUse(_)))
    }

    pub fn awaited_by_deletions(&self) -> Option<&str> {
        self.spared
            .values()
            .filter_map(|left| if let Left::Paced(what) = left { Some(what.as_str()) } else { None })
            .min()
    }

    pub fn is_deferred(&self) -> bool {
        self.spared.values().any(|left| *left == Left::Waiting(OTHER_APPS))
    }
}

impl Plan {
    pub fn new<'a>(resources: impl Iterator<Item = &'a Resource>, fates: &Fates) -> Self {
        Self::with(resources, fates, false)
    }

    /// With `is_whole`, it is for a sync of the whole app.
    pub fn with<'a>(resources: impl Iterator<Item = &'a Resource>, fates: &Fates, is_whole: bool) -> Self {
        let (mut plan, mut applies, mut deletions) = (Self::default(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for resource in resources {
            let mut leave = |why| plan.left.push((resource.clone(), why));
            match &resource.standing {
                _ if let Some(what) = fates.paced.get(&resource.key) => leave(Left::Paced(what.clone())),
                Standing::Missing(wanted) => applies.push(Apply::Create(wanted.clone())),
                Standing::Unserved(wanted) => applies.push(Apply::CreateLater(wanted.clone())),
                Standing::Present(wanted, observed) if is_whole && resource.is_remade_by_each_sync() => {
                    applies.push(Apply::Remake(wanted.clone(), observed.clone()));
                }
                Standing::Present(wanted, observed) if resource.is_due() => {
                    applies.push(Apply::Update(wanted.clone(), observed.clone()));
                }
                Standing::Present(..) => leave(Left::InSync),
                Standing::Contested { owner, .. } => leave(Left::OwnedBy(owner.clone())),
                Standing::Unknown { reason, .. } => leave(Left::Unknown(reason.clone())),
                Standing::Extra(extra) => match fates.spared.get(&resource.key) {
                    Some(why) => leave(why.clone()),
                    None => deletions.entry(tier(&resource.key)).or_default().push(extra.clone()),
                },
            }
        }
        // Backwards, so that nothing loses what it needs while it is still there.
        plan.deletions = deletions.into_values().rev().collect();
        plan.applies = stages(applies);
        plan
    }
}

fn stages(applies: Vec<Apply>) -> Vec<Stage> {
    let places = applies.iter().map(|apply| (&apply.wanted().key, apply.wanted().wave));
    let first_use = FirstUse::new(places.clone());
    let places: Vec<_> = places.map(|(key, wave)| (first_use.place(key, wave), tier(key))).collect();
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    places.into_iter().zip(applies).for_each(|(place, apply)| stages.entry(place).or_default().push(apply));
    stages.into_iter().map(|((wave, _), steps)| Stage { wave, steps }).collect()
}

/// Kinds of one tier do not need each other, and may need those of an earlier one.
pub fn tier(key: &ResourceKey) -> u8 {
    let built_in = !key.group.contains('.') || key.group.ends_with(".k8s.io");
    match key.kind.as_str() {
        _ if key.is_namespace() || key.is_crd() => 0,
        _ if key.is("argoproj.io", "AppProject") => 2,
        // An instance must not be taken for one of an unknown service while its broker is on its way.
        _ if services::is_broker(key) => 3,
        _ if !built_in => 4,
        "ServiceAccount"
        | "NetworkPolicy"
        | "ResourceQuota"
        | "LimitRange"
        | "PodDisruptionBudget"
        | "PriorityClass"
        | "RuntimeClass"
        | "StorageClass"
        | "IngressClass"
        | "PersistentVolume"
        | "Role"
        | "ClusterRole" => 1,
        "Secret" | "ConfigMap" | "PersistentVolumeClaim" | "RoleBinding" | "ClusterRoleBinding" | "Service" => 2,
        // These intercept requests, so they go after all that they might turn away before their servers run.
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" | "APIService" => 5,
        _ => 3,
    }
}
