//! A broker's catalog: read from its answer, and merged by id with what was listed before. No I/O.

pub(super) mod choice;
pub mod schemas;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::HashSet;

pub(super) use self::wire::Fetched;
use crate::model::services::{BrokerStatus, Listed, Plan, Service};

const MOST_FORMER_NAMES: usize = 5;
/// A write carries the old status and the new, and an object has room for about one and a half MiB.
const LARGEST_STATUS: usize = 1 << 20;

/// Pairs of a service's id and a plan's.
pub(super) type Uses = HashSet<(String, String)>;

/// On an error, the status is as it was.
pub(super) fn take(status: &mut BrokerStatus, fetched: Fetched, uses: &Uses) -> Result<(), String> {
    let Fetched { mut services, mut schemas, .. } = fetched;
    for service in &mut services {
        let Some(before) = status.service(&service.id) else { continue };
        service.former_names = former_names(before, &service.name);
        for plan in &mut service.plans {
            plan.former_names = before.plan(&plan.id).map(|it| former_names(it, &plan.name)).unwrap_or_default();
        }
        let gone = Vec::from_iter(before.plans.iter().filter(|it| service.plan(&it.id).is_none()).map(removed));
        service.plans.extend(gone);
    }
    let listed = HashSet::<_>::from_iter(services.iter().map(|it| it.id.clone()));
    let gone = status.services.iter().filter(|it| !listed.contains(&it.id));
    services.extend(gone.map(|it| Service {
        removed: true,
        plans: it.plans.iter().map(removed).collect(),
        ..it.clone()
    }));
    drop_unused(&mut services, uses);

    // An instance on a removed plan can still be updated and bound.
    let mut before = schemas::unpack(&status.schemas);
    for plan in services.iter().flat_map(|it| &it.plans).filter(|it| it.removed) {
        before.remove(&plan.id).into_iter().for_each(|kept| _ = schemas.entry(plan.id.clone()).or_insert(kept));
    }
    let schemas = schemas::pack(&schemas);
    if serde_json::to_vec(&services).map_or(0, |it| it.len()) + schemas.len() > LARGEST_STATUS {
        return Err(format!("the broker's catalog takes over {} MiB even when packed", LARGEST_STATUS >> 20));
    }
    (status.services, status.schemas) = (services, schemas);
    Ok(())
}

pub(super) fn has_removed(status: &BrokerStatus) -> bool {
    status.services.iter().flat_map(|it| &it.plans).any(|it| it.removed)
}

/// Lets go of what has left the catalog, once its last instance has gone.
pub(super) fn sweep(status: &mut BrokerStatus, uses: &Uses) {
    drop_unused(&mut status.services, uses);
}

fn drop_unused(services: &mut Vec<Service>, uses: &Uses) {
    services.retain_mut(|Service { id, plans, removed, .. }| {
        plans.retain(|plan| !plan.removed || uses.contains(&(id.clone(), plan.id.clone())));
        !(*removed && plans.is_empty())
    });
}

fn removed(plan: &Plan) -> Plan {
    Plan { removed: true, ..plan.clone() }
}

/// The latest first.
fn former_names(before: &impl Listed, name: &str) -> Vec<String> {
    let all = [before.name()].into_iter().chain(before.former_names().iter().map(String::as_str));
    all.filter(|it| *it != name).take(MOST_FORMER_NAMES).map(str::to_owned).collect()
}
