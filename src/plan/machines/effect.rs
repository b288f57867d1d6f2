//! What a change does to Machines, in words for a plan.

use super::Change;
use crate::model::cluster_api::{Object, Role};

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

fn machines(count: Option<u64>) -> String {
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
        let causes = Vec::from_iter(self.causes.iter().map(cause)).join(", ");
        let [had, asked] = [live, wanted].map(|it| it.value["spec"]["replicas"].as_u64());
        let is_autoscaled =
            crate::model::cluster_api::is_autoscaled(|name| crate::model::live::annotation(&wanted.value, name));
        let fewer =
            had.zip(asked).and_then(|(had, asked)| had.checked_sub(asked)).filter(|it| *it > 0 && !is_autoscaled);
        let count = live.machines().filter(|_| !is_autoscaled || !live.value["status"].is_null());
        let count = count.map(|count| count.saturating_sub(fewer.unwrap_or(0)));
        let replaced = self.replaces().then(|| match live.key.kind.as_str() {
            "MachineSet" => format!("replaces no Machine: a MachineSet uses its new {causes} only for new ones"),
            "Machine" => format!("changes 1 Machine in place ({causes})"),
            _ => format!("replaces {} ({causes})", machines(count)),
        });
        let removed = fewer.map(|count| format!("removes {}", machines(Some(count))));
        replaced.into_iter().chain(removed).reduce(|one, two| format!("{one}, and {two}"))
    }
}

pub fn of_deletion(object: &Object) -> String {
    match object.role {
        Role::Cluster => "deletes a whole cluster, once it is confirmed".to_owned(),
        _ => format!("deletes {}", machines(object.machines())),
    }
}
