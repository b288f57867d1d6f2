//! Kubernetes' version skew policy, as one gate.

use std::collections::{BTreeSet, HashMap};

use super::{Change, Estate};
use crate::model::cluster_api::{Object, Role};
use crate::model::key::ResourceKey;
use crate::model::version::Version;

/// What only a cluster itself can tell.
#[derive(Clone)]
pub struct Workload {
    pub api_server: Option<Version>,
    pub cloud_controllers: Vec<(ResourceKey, Version)>,
}

pub struct Gate<'a> {
    pub changes: &'a [Change],
    /// The objects that git no longer has.
    pub dropped: &'a [&'a ResourceKey],
    pub estate: &'a Estate,
}

impl Gate<'_> {
    /// The Clusters whose [`Workload`] is needed.
    pub fn questions(&self) -> BTreeSet<ResourceKey> {
        self.changes.iter().filter_map(|it| self.question(it)).collect()
    }

    pub fn question(&self, change: &Change) -> Option<ResourceKey> {
        let (version, cluster) = (change.new_version()?, self.estate.cluster_of(&change.wanted));
        let is_needed = match change.wanted.is_control_plane() {
            true => self.estate.api_servers(&cluster).iter().any(|running| version.ahead_of(*running) > 0),
            false => self.api_server_after(&cluster).is_none() && self.estate.members(&cluster).next().is_some(),
        };
        is_needed.then_some(cluster)
    }

    pub fn objection(&self, change: &Change, workloads: &HashMap<ResourceKey, Workload>) -> Option<String> {
        change.repointing().or_else(|| self.skew(change, workloads))
    }

    fn skew(&self, change: &Change, workloads: &HashMap<ResourceKey, Workload>) -> Option<String> {
        let (version, cluster) = (change.new_version()?, self.estate.cluster_of(&change.wanted));
        let workload = workloads.get(&cluster);
        // A kubelet may skip minor versions only by way of a new Machine.
        let in_place = change.live.as_ref().filter(|it| it.role == Role::Machine);
        let own = in_place.and_then(|it| it.running_versions().pop().or(it.version()));
        if let Some(why) = own.and_then(|own| skipped(own, version)) {
            return Some(why);
        } else if !change.wanted.is_control_plane() {
            return kubelet("a kubelet", version, self.api_server_after(&cluster).or_else(|| workload?.api_server)?);
        }
        let running = self.estate.api_servers(&cluster);
        let (lowest, highest) = (*running.iter().min()?, *running.iter().max()?);
        let floor = own.unwrap_or(if change.wanted.role == Role::Machine { lowest } else { highest });
        if version.ahead_of(floor) < 0 {
            let why = "a control plane cannot go back a minor version without risk to its data";
            return Some(format!("it runs {floor}, and {why}. Set {floor} or later"));
        }
        // The control plane goes first, so what counts is what the workers run now.
        let workers = self.estate.members(&cluster).filter(|it| !it.is_control_plane() && !it.is_deleting());
        let kubelets = workers
            .flat_map(|it| it.version().into_iter().chain(it.running_versions()).map(move |version| (it, version)));
        let oldest = kubelets.min_by_key(|(_, version)| *version).filter(|_| version.ahead_of(lowest) > 0);
        let mut controllers =
            workload.into_iter().flat_map(|it| &it.cloud_controllers).filter(|(_, it)| version.ahead_of(*it) > 0);
        skipped(lowest, version)
            .or_else(|| oldest.and_then(|(it, oldest)| kubelet(&format!("the kubelet of {}", it.key), oldest, version)))
            .or_else(|| {
                controllers.find_map(|(key, it)| {
                    cloud_controller(&format!("the cloud controller manager {key}"), *it, version)
                })
            })
    }

    /// The lowest version that the control plane is asked for once the sync is through.
    fn api_server_after(&self, cluster: &ResourceKey) -> Option<Version> {
        let is_ours = |it: &&Object| it.is_control_plane() && self.estate.cluster_of(it) == *cluster;
        let changed = Vec::from_iter(self.changes.iter().map(|it| &it.wanted).filter(is_ours));
        let staying =
            self.estate.members(cluster).filter(|it| is_ours(it) && changed.iter().all(|new| new.key != it.key));
        let staying = staying.filter(|it| !it.is_deleting() && !self.dropped.contains(&&it.key));
        let all = Vec::from_iter(staying.chain(changed.iter().copied()));
        // Each of these sets the version of the next.
        let lowest = |role| all.iter().filter(|it| it.role == role).filter_map(|it| it.version()).min();
        let of_machines = || changed.iter().filter_map(|it| it.version()).min().or_else(|| lowest(Role::Machine));
        lowest(Role::Cluster).or_else(|| lowest(Role::ControlPlane)).or_else(of_machines)
    }
}

/// For a preview, which knows the version that git had and no cluster.
pub fn objection_in_git(change: &Change) -> Option<String> {
    let mut estate = Estate::default();
    estate.objects.extend(change.live.clone());
    Gate { changes: std::slice::from_ref(change), dropped: &[], estate: &estate }.objection(change, &HashMap::new())
}

fn skipped(from: Version, to: Version) -> Option<String> {
    let advice = format!("Upgrade to v{}.{} first, and let that finish", from.major, from.minor + 1);
    (to.ahead_of(from) > 1)
        .then(|| format!("{from} to {to} skips a minor version, which can break the cluster for good. {advice}"))
}

fn kubelet(who: &str, version: Version, api_server: Version) -> Option<String> {
    misfit(who, version, api_server, if version.minor < 25 { 2 } else { 3 })
}

pub fn cloud_controller(who: &str, version: Version, api_server: Version) -> Option<String> {
    misfit(who, version, api_server, 1)
}

fn misfit(who: &str, version: Version, api_server: Version, most_behind: i64) -> Option<String> {
    let (how, advice) = match api_server.ahead_of(version) {
        ..0 => ("ahead of".to_owned(), "Upgrade the control plane first"),
        behind if behind > most_behind => (format!("{behind} minor versions behind"), "Give it a newer version first"),
        _ => return None,
    };
    Some(format!("{who} at {version} would be {how} the API server at {api_server}, and may stop working. {advice}"))
}

/// The version of Kubernetes that an image is for, if it is a cloud controller manager that is numbered so.
pub fn cloud_controller_version(image: &str) -> Option<Version> {
    let (name, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    let is_one = name.contains("cloud-controller-manager") || name.starts_with("cloud-provider-");
    // Hetzner's has numbers of its own that look like those of Kubernetes, and Google's v34 is for v1.34.
    match Version::parse(tag).filter(|_| is_one && !name.starts_with("hcloud-"))? {
        version @ Version { major: 1, minor: 19.., .. } => Some(version),
        Version { major: major @ 19..100, .. } => Version::parse(&format!("1.{major}")),
        _ => None,
    }
}
