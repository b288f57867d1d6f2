//! Keeps a status small enough for etcd. The inventory is never cut: details of the last sync go instead.

use std::collections::HashSet;

use super::Pass;
use super::operation::{SUCCEEDED, is_under_way};
use super::view::View;
use crate::model::application::{ApplicationStatus, ResourceResult};
use crate::model::key::ResourceKey;
use crate::model::options::Options;
use crate::plan::hooks::Phase;
use crate::plan::resource::Resource;
use crate::sync::report::UNCHANGED;

/// etcd takes 1.5 MiB unless it is told otherwise, and the spec and the metadata need room too.
const MOST_BYTES: usize = 1280 << 10;
/// What an entry of the inventory takes beside its key, when it is OutOfSync and Missing.
const ENTRY_BYTES: usize = 105;
/// With fewer entries than this, even the longest messages fit.
const FEW: usize = 200;
const KEPT_DETAILS: usize = 50;

/// Why an inventory of these objects could not be stored.
pub fn objection<'a>(keys: impl Iterator<Item = &'a ResourceKey>) -> Option<String> {
    let size = |key: &ResourceKey| key.group.len() + key.kind.len() + key.namespace.len() + key.name.len();
    let (count, bytes) = keys.fold((0, 0), |(count, bytes), key| (count + 1, bytes + ENTRY_BYTES + size(key)));
    (bytes > MOST_BYTES).then(|| {
        let (needed, most) = (bytes >> 10, MOST_BYTES >> 10);
        format!("a list of the app's {count} objects takes {needed} KiB, and a status holds {most}; split the app")
    })
}

impl Pass<'_> {
    /// Without its result, each of these would be written again, or not be waited for. Any other is found in sync anew.
    pub(super) fn awaited(&self, view: &View) -> HashSet<ResourceKey> {
        let asked = self.running_operation().and_then(|state| state.operation.sync.as_ref());
        let options = asked.iter().flat_map(|sync| &sync.sync_options).chain(self.app.spec.sync_options());
        let waits_by_results = Options::from_list(&Vec::from_iter(options.cloned())).is_on("ApplyOutOfSyncOnly");
        let follows_prunes = view.desired.has_hook(Phase::PostSync);
        let is_awaited = |it: &&Resource| match it.observed() {
            Some(observed) if it.extra().is_some() => follows_prunes && observed.going,
            Some(observed) if waits_by_results && (observed.health.is_some() || observed.as_child.is_some()) => true,
            _ => it.is_due() || it.is_remade_by_each_sync(),
        };
        view.resources.iter().filter(is_awaited).map(|it| it.key.clone()).collect()
    }
}

/// A running sync keeps its results for the `awaited` objects, or for all if those are not known.
pub fn fit(status: &mut ApplicationStatus, awaited: Option<&HashSet<ResourceKey>>) {
    let results = |status: &ApplicationStatus| {
        status.operation_state.iter().flat_map(|state| &state.sync_result).map(|it| it.resources.len()).sum::<usize>()
    };
    let before = results(status);
    let fits = |status: &ApplicationStatus| serde_json::to_vec(status).is_ok_and(|json| json.len() <= MOST_BYTES);
    if status.resources.len() + before < FEW {
        return;
    }
    let steps: [&dyn Fn(&mut ApplicationStatus); 4] = [
        &|status| drop_results(status, awaited, |it| it.message == UNCHANGED && it.hook_phase == SUCCEEDED),
        &|status| drop_results(status, awaited, |it| it.hook_phase == SUCCEEDED),
        &drop_messages,
        &|status| {
            let mut failures = 0..KEPT_DETAILS;
            drop_results(status, awaited, |it| it.status != "SyncFailed" || failures.next().is_none());
        },
    ];
    for step in steps {
        if fits(status) {
            break;
        }
        step(status);
    }
    let dropped = before - results(status);
    if let Some(state) = status.operation_state.as_mut().filter(|state| dropped > 0 && !is_under_way(state)) {
        state.message += &format!("; the results for {dropped} objects are left out, for lack of room");
    }
}

fn drop_results(
    status: &mut ApplicationStatus,
    awaited: Option<&HashSet<ResourceKey>>,
    mut is_spare: impl FnMut(&ResourceResult) -> bool,
) {
    let Some(state) = &mut status.operation_state else { return };
    let goes_on = is_under_way(state);
    let is_needed = |it: &ResourceResult| {
        it.hook_phase == "Failed" || (!it.status.is_empty() && awaited.is_none_or(|all| all.contains(&it.key())))
    };
    for result in state.sync_result.iter_mut() {
        result.resources.retain(|it| !it.hook_type.is_empty() || (goes_on && is_needed(it)) || !is_spare(it));
    }
}

fn drop_messages(status: &mut ApplicationStatus) {
    let healths = status.resources.iter_mut().flat_map(|entry| &mut entry.health).filter(|it| !it.message.is_empty());
    healths.skip(KEPT_DETAILS).for_each(|health| health.message.clear());
    let Some(state) = &mut status.operation_state else { return };
    let results = state.sync_result.iter_mut().flat_map(|result| &mut result.resources);
    results.filter(|it| it.hook_phase == "Failed").skip(KEPT_DETAILS).for_each(|it| it.message.clear());
    // A heal names each of its objects.
    if !is_under_way(state) && state.operation.initiated_by.automated {
        state.operation.sync.iter_mut().for_each(|sync| sync.resources.truncate(KEPT_DETAILS));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key(number: usize, length: usize) -> ResourceKey {
        ResourceKey::new("", "ConfigMap", "shop", &format!("{number:x>length$}"))
    }

    /// `outcome` gives each object's status, phase and message.
    fn status(length: usize, phase: &str, outcome: impl Fn(usize) -> [&'static str; 3]) -> ApplicationStatus {
        let entry = |number, [status, phase, message]: [&str; 3]| {
            let ResourceKey { kind, namespace, name, .. } = key(number, length);
            json!({"group": "", "version": "v1", "kind": kind, "namespace": namespace, "name": name, "status": status,
                "hookPhase": phase, "message": message.repeat(if phase == "Failed" { 100 } else { 1 })})
        };
        let entries: Vec<_> = (0..3000).map(|number| entry(number, outcome(number))).collect();
        let state = json!({"phase": phase, "syncResult": {"resources": entries}});
        serde_json::from_value(json!({"resources": entries, "operationState": state})).unwrap()
    }

    fn fitted(mut status: ApplicationStatus, awaited: &[ResourceKey]) -> (Vec<ResourceResult>, String) {
        let (inventory, awaited) = (status.resources.clone(), awaited.iter().cloned().collect());
        fit(&mut status, Some(&awaited));
        assert!(status.resources == inventory && serde_json::to_vec(&status).unwrap().len() <= MOST_BYTES);
        let mut again = status.clone();
        fit(&mut again, Some(&awaited));
        assert!(again == status);
        let state = status.operation_state.unwrap();
        (state.sync_result.unwrap().resources, state.message)
    }

    #[test]
    fn the_least_telling_results_go_first_and_only_for_lack_of_room() {
        let one_changed = |number| ["Synced", SUCCEEDED, if number == 7 { "configured" } else { UNCHANGED }];
        assert_eq!(fitted(status(30, SUCCEEDED, one_changed), &[]).0.len(), 3000);
        let (results, message) = fitted(status(253, SUCCEEDED, one_changed), &[]);
        assert_eq!(results.iter().map(ResourceResult::key).collect::<Vec<_>>(), [key(7, 253)]);
        assert!(message.contains("the results for 2999 objects are left out"));
        let (results, _) = fitted(status(253, "Failed", |_| ["SyncFailed", "Failed", "refused. "]), &[]);
        assert!(results.len() == KEPT_DETAILS && results.iter().all(|it| !it.message.is_empty()));
    }

    #[test]
    fn a_running_sync_keeps_what_it_needs_to_go_on() {
        let outcome = |number| match number {
            1 => ["Synced", "Failed", "unwell"],
            2..1000 => ["Synced", "Running", "created"],
            1000..2000 => ["", "", "waiting for other apps"],
            _ => ["Pruned", SUCCEEDED, "pruned"],
        };
        let running = status(253, "Running", outcome);
        let (results, message) = fitted(running.clone(), &[2, 1000, 2000].map(|it| key(it, 253)));
        assert_eq!(results.iter().map(ResourceResult::key).collect::<Vec<_>>(), [1, 2, 2000].map(|it| key(it, 253)));
        assert_eq!(message, "");
        let mut unseen = running;
        fit(&mut unseen, None);
        assert_eq!(unseen.operation_state.unwrap().sync_result.unwrap().resources.len(), 2000);
    }

    #[test]
    fn an_inventory_that_cannot_be_stored_is_refused_with_its_size() {
        let keys = |count| (0..count).map(|number| key(number, 253)).collect::<Vec<_>>();
        assert_eq!(objection(keys(3000).iter()), None);
        assert!(objection(keys(4000).iter()).unwrap().contains("4000 objects takes 1449 KiB"));
    }
}
