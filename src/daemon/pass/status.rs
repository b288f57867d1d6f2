//! Fills in Argo CD's `status` from what a pass found. Nothing here touches a disk, a network or a clock.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::sources::Read;
use crate::health::{self, Health, HealthCode};
use crate::model::application::{ApplicationSpec, ApplicationStatus, HealthStatus, ResourceStatus};
use crate::model::condition::shorten;
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::state::Hold;
use crate::plan::resource::{Resource, Standing};
use crate::render::Choice;

const SYNCED: &str = "Synced";
pub const OUT_OF_SYNC: &str = "OutOfSync";
pub const UNKNOWN: &str = "Unknown";

/// Argo CD has a singular field and a plural one for each thing that a source has, and fills in one of them.
pub fn one_or_many<T: Default>(spec: &ApplicationSpec, mut all: Vec<T>) -> (T, Vec<T>) {
    if spec.has_multiple_sources() { (T::default(), all) } else { (all.pop().unwrap_or_default(), Vec::new()) }
}

pub fn describe_sources(status: &mut ApplicationStatus, spec: &ApplicationSpec, read: &Read) {
    let (sync, tools) = (&mut status.sync, choices(read).map(|it| it.tool.as_str().to_owned()).collect::<Vec<_>>());
    (sync.revision, sync.revisions) = one_or_many(spec, read.revisions());
    (sync.compared_to.source, sync.compared_to.sources) = one_or_many(spec, read.sources());
    sync.compared_to.ignore_differences.clone_from(&spec.ignore_differences);
    if tools.len() == read.readings.len() {
        (status.source_type, status.source_types) = one_or_many(spec, tools);
    }
}

/// The value of `windlass.dev/tool`, if every source got as far as choosing one.
pub fn describe_tools(read: &Read) -> Option<String> {
    let lines: Vec<_> = choices(read).map(|choice| choice.to_string().replace('\n', " ")).collect();
    (lines.len() == read.readings.len()).then(|| lines.join("\n"))
}

fn choices(read: &Read) -> impl Iterator<Item = &Choice> {
    read.readings.iter().filter_map(|reading| reading.render.basis.choice.as_ref())
}

fn standing(resource: &Resource) -> &'static str {
    match resource.standing {
        Standing::Unknown { .. } => UNKNOWN,
        Standing::Present(..) if !resource.needs_apply() => SYNCED,
        _ => OUT_OF_SYNC,
    }
}

pub fn sync_status(resources: &[Resource]) -> &'static str {
    let counted = resources.iter().filter(|resource| !resource.extra().is_some_and(|extra| extra.ignore_extraneous));
    let found: HashSet<_> = counted.map(standing).collect();
    [UNKNOWN, OUT_OF_SYNC].into_iter().find(|status| found.contains(status)).unwrap_or(SYNCED)
}

/// This list is the inventory.
pub fn describe_resources(status: &mut ApplicationStatus, resources: &[Resource], hold: Option<&Hold>) {
    let held: HashSet<_> = hold.iter().flat_map(|hold| &hold.objects).map(|held| &held.object).collect();
    let entry = |resource: &Resource| {
        let ResourceKey { group, kind, namespace, name } = resource.key.clone();
        let wave = resource.wanted().map(|wanted| wanted.wave).or(resource.observed().map(|it| it.wave));
        ResourceStatus {
            version: resource.version.clone(),
            status: standing(resource).to_owned(),
            requires_pruning: resource.wanted().is_none(),
            requires_deletion_confirmation: held.contains(&resource.key),
            sync_wave: wave.unwrap_or_default(),
            group,
            kind,
            namespace,
            name,
            ..Default::default()
        }
    };
    let is_only_a_hook =
        |it: &ResourceStatus| it.hook && resources.binary_search_by(|other| other.key.cmp(&it.key())).is_err();
    let hooks = std::mem::take(&mut status.resources).into_iter().filter(is_only_a_hook);
    status.resources = resources.iter().map(entry).chain(hooks).collect();
    let images: BTreeSet<_> = resources.iter().filter_map(Resource::observed).flat_map(|it| &it.images).collect();
    status.summary.images = images.into_iter().cloned().collect();
    status.summary.is_app_of_apps = resources.iter().any(|resource| resource.key.is_application());
}

/// Sets the health of the app, and of each object in its inventory. One that `resources` lacks is missing.
pub fn describe_health(status: &mut ApplicationStatus, resources: &[Resource], app: &ResourceKey, now: Time) {
    let by_key: HashMap<_, _> = resources.iter().map(|resource| (&resource.key, resource)).collect();
    for entry in status.resources.iter_mut().filter(|entry| !entry.hook) {
        let health = match by_key.get(&entry.key()).map(|resource| &resource.standing) {
            Some(Standing::Present(_, observed) | Standing::Extra(observed)) => observed.health.clone(),
            Some(Standing::Missing(_) | Standing::Unserved(_)) | None => Some(HealthCode::Missing.into()),
            Some(Standing::Unknown { .. } | Standing::Contested { .. }) => None,
        };
        entry.health = health.map(|health| to_status(health, &entry.key()));
    }
    // Empty means that each object's health is in this list.
    status.resource_health_source.clear();
    let live = || resources.iter().filter_map(Resource::observed);
    let counted = live().filter(|it| it.counts_for_health && it.live.key != *app).filter_map(|it| it.health.as_ref());
    let code = match live().next() {
        None if resources.iter().any(Resource::is_unknown) => HealthCode::Unknown,
        None if status.resources.iter().any(|entry| !entry.hook) => HealthCode::Missing,
        _ => health::worst(counted.map(|health| health.status)),
    };
    set_health(status, code, now);
}

pub fn set_health(status: &mut ApplicationStatus, code: HealthCode, now: Time) {
    if status.health.status != code.as_str() {
        status.health.status = code.as_str().to_owned();
        status.health.last_transition_time = Some(now);
    }
}

fn to_status(health: Health, key: &ResourceKey) -> HealthStatus {
    // The message of a rollout changes with every Pod, and each change would cost a write. Machines are few and slow.
    let is_chatty = health.status == HealthCode::Progressing && !health::cluster_api::covers(key);
    let message = if is_chatty { String::new() } else { shorten(&health.message) };
    HealthStatus { status: health.status.as_str().to_owned(), message, last_transition_time: None }
}
