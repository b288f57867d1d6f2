//! What a change does to Machines, in words for a plan.

use serde_json::Value;

use super::Change;
use crate::model::cluster_api::{self, Object, Role};
use crate::model::fields::Fields;
use crate::model::live::annotation;

const KUBEADM: &str = "kubeadmConfigSpec";

/// A manifest may leave a field out that a controller has filled in, so only `fields` tells that one is removed.
pub(super) fn causes(before: &Object, after: &Object, fields: &[&str]) -> Vec<&'static str> {
    let differs = |name: &str| fields.iter().any(|field| field.starts_with("spec.") && field.ends_with(name));
    let pairs = before.blueprint().into_iter().zip(after.blueprint());
    let changed = pairs.filter(|((name, old), (_, new))| old != new && (!new.is_null() || differs(name)));
    let mut causes = Vec::from_iter(changed.map(|((name, _), _)| name));
    causes.extend(fields.iter().any(|field| field.starts_with("spec.kubeadmConfigSpec")).then_some(KUBEADM));
    // With Force, any field that cannot change has a Machine made again.
    let is_weighty =
        |field: &&str| field.starts_with("spec.") && !field.contains("Timeout") && !field.starts_with("spec.deletion");
    causes
        .extend((after.role == Role::Machine && causes.is_empty() && fields.iter().any(is_weighty)).then_some("spec"));
    causes
}

pub(super) fn machines(count: Option<u64>) -> String {
    match count {
        Some(1) => "1 Machine".to_owned(),
        Some(count) => format!("{count} Machines"),
        None => "all its Machines".to_owned(),
    }
}

impl Change {
    pub fn effect(&self) -> Option<String> {
        let (live, wanted) = (self.live.as_ref()?, &self.wanted);
        let cause = |name: &&str| match live.version().zip(wanted.version()) {
            Some((old, new)) if *name == "version" => format!("version {old} to {new}"),
            _ => name.to_string(),
        };
        let (causes, fewer) = (Vec::from_iter(self.causes.iter().map(cause)).join(", "), fewer(live, wanted));
        let count = live.machines().filter(|_| !is_autoscaled(wanted) || live.value.has("status"));
        let count = count.zip(fewer).map(|(count, fewer)| count.saturating_sub(fewer));
        let replaced = match live.key.kind.as_str() {
            _ if !self.replaces() => {
                self.may_replace.then(|| format!("may replace {} (class or variables)", machines(count)))
            }
            "MachineSet" => Some(format!("replaces no Machine: a MachineSet uses its new {causes} only for new ones")),
            "Machine" => Some(format!("changes 1 Machine ({causes})")),
            _ => Some(format!("replaces {} ({causes})", machines(count))),
        };
        let removed = match fewer {
            Some(0) => None,
            Some(_) => Some(format!("removes {}", machines(fewer))),
            None => Some("removes a pool with all its Machines".to_owned()),
        };
        replaced.into_iter().chain(removed).reduce(|one, two| format!("{one}, and {two}"))
    }
}

fn is_autoscaled(object: &Object) -> bool {
    cluster_api::is_autoscaled(|name| annotation(&object.value, name))
}

/// How many Machines go for good. `None` if a topology loses a pool of no stated size.
fn fewer(before: &Object, after: &Object) -> Option<u64> {
    let less = |had: &Value, asked: &Value| {
        had["replicas"].as_u64().zip(asked["replicas"].as_u64()).map_or(0, |(had, asked)| had.saturating_sub(asked))
    };
    let [old, new] = [before, after].map(|it| &it.value["spec"]);
    if before.role != Role::Cluster {
        return Some(if is_autoscaled(after) { 0 } else { less(old, new) });
    }
    let (old, new) = (&old["topology"], &new["topology"]);
    let mut count = less(&old["controlPlane"], &new["controlPlane"]);
    for list in ["machineDeployments", "machinePools"] {
        for pool in old["workers"].list(list) {
            let successor = new["workers"].list(list).iter().find(|it| it["name"] == pool["name"]);
            count += successor.map(|it| less(pool, it)).or(pool["replicas"].as_u64())?;
        }
    }
    Some(count)
}

pub fn of_deletion(object: &Object) -> String {
    match object.role {
        Role::Cluster => "deletes a whole cluster, once it is confirmed".to_owned(),
        _ => format!("deletes {}", machines(object.machines())),
    }
}
