//! The order of a sync: its phases, and within each its waves.

use std::collections::{BTreeMap, HashMap};

use super::desired::Wanted;
use super::hooks::{HookTask, Phase};
use super::resource::{Resource, Standing};
use crate::health::HealthCode;
use crate::model::key::ResourceKey;

/// What is made side by side, and has to be ready before anything later is.
pub struct Wave {
    pub phase: Phase,
    pub objects: Vec<ResourceKey>,
    pub hooks: Vec<HookTask>,
}

pub fn waves<'a>(objects: impl Iterator<Item = &'a Wanted> + Clone, hooks: &[HookTask]) -> Vec<Wave> {
    let own = objects.clone().map(|wanted| (&wanted.key, (Phase::Sync, wanted.wave)));
    let first_use = FirstUse::new(own.chain(hooks.iter().map(|it| (&it.wanted.key, (it.phase, it.wanted.wave)))));
    let mut waves = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for wanted in objects {
        waves.entry(first_use.place(&wanted.key, (Phase::Sync, wanted.wave))).or_default().0.push(wanted.key.clone());
    }
    for hook in hooks {
        waves.entry((hook.phase, hook.wanted.wave)).or_default().1.push(hook.clone());
    }
    waves.into_iter().map(|((phase, _), (objects, hooks))| Wave { phase, objects, hooks }).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Need<'a> {
    Namespace(&'a str),
    Group(&'a str),
}

/// The earliest place at which each namespace and each API group is needed.
pub struct FirstUse<'a, P>(HashMap<Need<'a>, P>);

impl<'a, P: Ord + Copy> FirstUse<'a, P> {
    pub fn new(users: impl Iterator<Item = (&'a ResourceKey, P)>) -> Self {
        let mut first = HashMap::new();
        for (key, place) in users {
            for need in [Need::Namespace(&key.namespace), Need::Group(&key.group)] {
                first.entry(need).and_modify(|earlier| *earlier = place.min(*earlier)).or_insert(place);
            }
        }
        Self(first)
    }

    /// A Namespace or CRD moves up to the first place that needs it.
    pub fn place(&self, key: &ResourceKey, stated: P) -> P {
        let provides = match key.name.split_once('.') {
            _ if key.is_namespace() => Some(Need::Namespace(&key.name)),
            Some((_plural, group)) if key.is_crd() => Some(Need::Group(group)),
            _ => None,
        };
        provides.and_then(|need| self.0.get(&need).copied()).map_or(stated, |first| stated.min(first))
    }
}

/// How an object or a hook stands to what comes after it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// With how it is.
    Awaited(String),
    Failed(String),
}

impl Resource {
    /// For an object that has been applied. With `is_stale`, its status is known to be from before that.
    pub fn readiness(&self, is_stale: bool, awaits_children: bool) -> Readiness {
        let observed = match &self.standing {
            Standing::Present(_, observed) => observed,
            Standing::Missing(_) | Standing::Unserved(_) => {
                return Readiness::Failed("it was deleted during the sync".into());
            }
            Standing::Unknown { reason, .. } => return Readiness::Awaited(reason.clone()),
            Standing::Contested { .. } | Standing::Extra(_) => return Readiness::Ready,
        };
        let Some(health) = observed.health.as_ref().or(observed.as_child.as_ref().filter(|_| awaits_children)) else {
            return Readiness::Ready;
        };
        match health.status {
            _ if observed.status_is_behind.unwrap_or(is_stale) => {
                Readiness::Awaited("its controller has not seen the change yet".into())
            }
            HealthCode::Healthy => Readiness::Ready,
            HealthCode::Degraded => Readiness::Failed(health.to_string()),
            _ => Readiness::Awaited(health.to_string()),
        }
    }
}
