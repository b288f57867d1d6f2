use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::order::Order;
use super::skew::{Gate, Workload, cloud_controller_version};
use super::*;
use crate::model::cluster_api::CONTROL_PLANE_GROUP;
use crate::model::key::Gvk;

/// A healthy object of the cluster `c`, from as in `Machine a 1.33 cp`.
fn live(line: &str) -> Live {
    let words = Vec::from_iter(line.split(' '));
    let (kind, version, flags) = (words[0], format!("v{}", words[2]), &words[3..]);
    let mut labels = json!({"cluster.x-k8s.io/cluster-name": "c"});
    flags.contains(&"cp").then(|| labels["cluster.x-k8s.io/control-plane"] = "".into());
    let spec = match kind {
        "Cluster" => json!({"topology": {"version": version, "classRef": {"name": "class"}}}),
        "MachineDeployment" | "MachinePool" => json!({"template": {"spec": {"version": version}}}),
        _ => json!({"version": version}),
    };
    let running = flags.iter().find_map(|it| it.strip_prefix("runs=")).unwrap_or(&version);
    let ready = json!([{"type": "Ready", "status": if flags.contains(&"sick") { "False" } else { "True" }}]);
    let mut status = json!({"conditions": ready, "version": running, "nodeRef": {"name": "n"}});
    flags.contains(&"nodeless").then(|| status["nodeRef"].take());
    let group = if kind.ends_with("ControlPlane") { CONTROL_PLANE_GROUP } else { cluster_api::GROUP };
    let object =
        json!({"metadata": {"name": words[1], "namespace": "n", "labels": labels}, "spec": spec, "status": status});
    Live::parse(&Gvk::new(&format!("{group}/v1beta2"), kind), &object.to_string()).unwrap()
}

struct Case {
    estate: Estate,
    changes: Vec<Change>,
    removals: Vec<Object>,
}

/// In `git`, a line that starts with `-` is a deletion.
fn case<T: AsRef<str>>(cluster: &[T], git: &[T]) -> Case {
    let mut estate = Estate::default();
    cluster.iter().for_each(|line| estate.add(&live(line.as_ref())));
    let (mut changes, mut removals) = (Vec::new(), Vec::new());
    for line in git.iter().map(T::as_ref) {
        let mut object = Object::of(&live(line.trim_start_matches('-'))).unwrap();
        let before = estate.objects.iter().find(|it| it.key == object.key).cloned();
        object.value["status"] = Value::Null;
        if line.starts_with('-') { removals.extend(before) } else { changes.push(Change::new(before, object, 0, &[])) }
    }
    Case { estate, changes, removals }
}

impl Case {
    /// The names of what may go now.
    fn going(&self, budget: usize) -> Vec<&str> {
        let dropped = Vec::from_iter(self.removals.iter().map(|it| &it.key));
        let waits =
            Order { changes: &self.changes, removals: &self.removals, dropped: &dropped, estate: &self.estate, budget }
                .waits();
        let all = self.changes.iter().map(|it| &it.wanted).chain(&self.removals);
        all.filter(|it| !waits.contains_key(&it.key)).map(|it| it.key.name.as_str()).collect()
    }

    fn objections(&self, workload: Option<Workload>) -> String {
        let dropped = Vec::from_iter(self.removals.iter().map(|it| &it.key));
        let (gate, known) = (
            Gate { changes: &self.changes, dropped: &dropped, estate: &self.estate },
            workload.map(|it| (cluster_key("n", "c"), it)),
        );
        let workloads = HashMap::from_iter(known);
        self.changes.iter().filter_map(|it| gate.objection(it, &workloads)).collect()
    }
}

#[test]
fn versions_that_do_not_fit_are_held() {
    let cases: [(&[&str], &[&str], &str); 15] = [
        (&[], &["KubeadmControlPlane p 1.33.0", "MachinePool w 1.33.5"], ""),
        (&[], &["KubeadmControlPlane p 1.33.0", "MachinePool w 1.34.0"], "ahead of"),
        (&["Cluster c 1.32.0"], &["Cluster c 1.34.0"], "skips"),
        (&["Cluster c 1.33.0", "KubeadmControlPlane p 1.32.0"], &["Cluster c 1.34.0"], "skips"),
        (&["AWSManagedControlPlane p 1.32 runs=1.32.4-eks"], &["AWSManagedControlPlane p 1.33"], ""),
        // The last upgrade has not finished, or has not begun.
        (&["KubeadmControlPlane p 1.33.0 runs=1.32.0"], &["KubeadmControlPlane p 1.34.0"], "skips"),
        (&["KubeadmControlPlane p 1.33.0 runs=1.32.0"], &["KubeadmControlPlane p 1.32.0"], ""),
        (&["KubeadmControlPlane p 1.33.0", "MachineDeployment w 1.30.0"], &["MachineDeployment w 1.33.0"], ""),
        (
            &["KubeadmControlPlane p 1.33.0", "MachineDeployment w 1.33.0 runs=1.30.0"],
            &["KubeadmControlPlane p 1.34.0"],
            "4 minor",
        ),
        (&["KubeadmControlPlane p 1.26.0"], &["MachineDeployment w 1.23.0"], "3 minor"),
        (&["KubeadmControlPlane p 1.33.0", "Machine w 1.31.0"], &["Machine w 1.33.0"], "skips"),
        (&["Machine a 1.32.0 cp", "Machine b 1.33.0 cp"], &["Machine b 1.34.0 cp"], "skips"),
        (&["Machine a 1.32.0 cp", "Machine w 1.32.0"], &["Machine b 1.33.0 cp", "Machine w 1.33.0"], ""),
        (&["Machine a 1.32.0 cp", "Machine b 1.33.0 cp"], &["-Machine a 1.32.0", "Machine w 1.33.0"], ""),
        (&["Machine a 1.33.0 cp"], &["Machine b 1.32.0 cp"], "go back"),
    ];
    for (cluster, git, expected) in cases {
        let found = case(cluster, git).objections(None);
        assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{cluster:?} to {git:?}: {found}");
    }
    let asked = Workload { api_server: Version::parse("1.32"), cloud_controllers: Vec::new() };
    assert!(case(&["MachinePool w 1.32.0"], &["MachinePool w 1.33.0"]).objections(Some(asked)).contains("ahead of"));
}

#[test]
fn a_cloud_controller_manager_is_known_by_its_image() {
    for (image, expected) in [
        ("example.com:5000/aws/cloud-controller-manager:v1.33.1", Some("v1.33.1")),
        ("example.com/cloud-provider-vsphere:v1.32.0@sha256:00", Some("v1.32.0")),
        ("example.com/gcp/cloud-controller-manager:v34.0.0", Some("v1.34")),
        ("example.com/hcloud-cloud-controller-manager:v1.26.0", None),
        ("example.com/linode-cloud-controller-manager:v0.8.0", None),
        ("example.com/cloud-controller-manager:latest", None),
        ("example.com/cloud-controller-manager/sidecar:v1.20.0", None),
    ] {
        assert_eq!(cloud_controller_version(image).map(|it| it.to_string()).as_deref(), expected, "{image}");
    }
}

#[test]
fn changes_go_in_order() {
    let cases: [(&[&str], &[&str], usize, &str); 15] = [
        (
            &[],
            &["KubeadmControlPlane p 1.33.0", "MachinePool w 1.33.0", "Machine a 1.33.0", "Machine b 1.33.0"],
            1,
            "p w a b",
        ),
        (
            &["KubeadmControlPlane p 1.32.0"],
            &["KubeadmControlPlane p 1.33.0", "MachinePool new 1.33.0", "MachinePool old 1.32.0"],
            1,
            "p old",
        ),
        (&["AWSManagedControlPlane p 1.33 runs=1.32.4", "MachinePool w 1.32.0"], &["MachinePool w 1.33.0"], 1, ""),
        (&["AWSManagedControlPlane p 1.33 runs=1.33.4", "MachinePool w 1.32.0"], &["MachinePool w 1.33.0"], 1, "w"),
        (
            &["Cluster c 1.33.0 runs=none", "KubeadmControlPlane p 1.32.0", "Machine w 1.32.0"],
            &["Machine w 1.33.0"],
            1,
            "",
        ),
        (
            &["Machine a 1.32.0", "Machine y 1.32.0 cp", "Machine z 1.32.0 cp"],
            &["Machine a 1.33.0", "Machine y 1.33.0 cp", "Machine z 1.33.0 cp"],
            3,
            "y",
        ),
        (&["Machine a 1.32.0", "Machine b 1.32.0 sick"], &["Machine a 1.32.1"], 1, ""),
        (
            &["Machine a 1.32.0", "Machine b 1.32.0 sick", "Machine c 1.32.0 sick"],
            &["Machine a 1.32.1", "Machine b 1.32.1", "Machine c 1.32.1"],
            1,
            "b",
        ),
        (
            &["Machine a 1.32.0 cp nodeless", "Machine b 1.32.0 cp nodeless"],
            &["-Machine a 1.32.0", "-Machine b 1.32.0"],
            2,
            "a",
        ),
        (
            &["GCPManagedControlPlane p 1.33.2 runs=1.33.5-gke.1", "MachinePool w 1.33.0"],
            &["MachinePool w 1.33.2"],
            1,
            "w",
        ),
        (&["Machine a 1.32.0 cp"], &["Machine b 1.32.0 cp", "Machine c 1.32.0 cp"], 2, "b"),
        (&["Machine a 1.32.0 cp", "Machine w 1.32.0"], &["-Machine a 1.32.0", "-Machine w 1.32.0"], 2, "w"),
        (&["Machine a 1.32.0 sick"], &["-Machine a 1.32.0", "Machine b 1.32.0"], 1, "b"),
        (
            &["Machine a 1.32.0", "Machine b 1.32.0", "Machine c 1.32.0"],
            &["-Machine a 1.32.0", "-Machine b 1.32.0", "-Machine c 1.32.0"],
            2,
            "a b",
        ),
        (&["Machine a 1.32.0 nodeless", "Machine b 1.32.0 sick"], &["-Machine a 1.32.0"], 1, "a"),
    ];
    for (cluster, git, budget, expected) in cases {
        assert_eq!(case(cluster, git).going(budget).join(" "), expected, "{cluster:?} to {git:?}");
    }
}

#[test]
fn a_topology_uses_its_class_and_the_class_its_templates() {
    let mut estate = case(&["Cluster c 1.33.0"], &[]).estate;
    let reference = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "FakeMachineTemplate", "name": "small"});
    let spec = json!({"workers": {"machineDeployments": [{"infrastructure": {"templateRef": reference}}]}});
    let class = json!({"metadata": {"name": "class", "namespace": "n"}, "spec": spec});
    estate.add(&Live::parse(&cluster_api::gvk("ClusterClass"), &class.to_string()).unwrap());
    let mut uses = Vec::from_iter(estate.users.iter().map(|(used, users)| format!("{} uses {used}", users[0])));
    uses.sort();
    assert_eq!(
        uses,
        ["Cluster n/c uses ClusterClass n/class", "ClusterClass n/class uses FakeMachineTemplate n/small"]
    );
}

#[test]
fn a_plan_counts_the_machines_of_a_topology() {
    let cluster = |pools: Value| {
        let topology =
            json!({"version": "v1.33.0", "controlPlane": {"replicas": 3}, "workers": {"machineDeployments": pools}});
        Object::new(&cluster_key("n", "c"), || json!({"spec": {"topology": topology}})).unwrap()
    };
    let before = cluster(json!([{"name": "a", "replicas": 30}, {"name": "b", "replicas": 20}]));
    let change =
        Change::new(Some(before), cluster(json!([{"name": "b", "replicas": 2}])), 0, &["spec.topology.classRef.name"]);
    assert_eq!(change.effect().unwrap(), "may replace 5 Machines (class or variables), and removes 48 Machines");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each Machine is healthy or not, and git keeps, upgrades, drops or adds it.
    #[test]
    fn no_healthy_machine_is_taken_out_beyond_the_budget(machines in prop::collection::vec((any::<bool>(), 0..4u8), 0..7), budget in 1..4usize) {
        let (mut cluster, mut git) = (Vec::new(), Vec::new());
        for (name, (is_sick, fate)) in machines.iter().enumerate() {
            cluster.extend((*fate < 3).then(|| format!("Machine {name} 1.32.0 {}", if *is_sick { "sick" } else { "well" })));
            git.extend((*fate > 0).then(|| format!("{}Machine {name} 1.32.1", if *fate == 2 { "-" } else { "" })));
        }
        let case = case(&cluster, &git);
        let going = Vec::from_iter(case.going(budget).iter().map(|name| machines[name.parse::<usize>().unwrap()]));
        let sick = machines.iter().filter(|(is_sick, fate)| *is_sick && *fate < 3).count();
        let taken = going.iter().filter(|(is_sick, fate)| !is_sick && *fate < 3).count();
        prop_assert!(taken <= budget.saturating_sub(sick));
        prop_assert!(sick > 0 || git.is_empty() || !going.is_empty());
    }
}
