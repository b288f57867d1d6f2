//! Machines that no pool owns.

use sha2::{Digest, Sha256};

use super::*;
use crate::support::replicas::{ACTIVE, name_for};

fn running(name: &str, machines: &[&str]) -> Rig<'static> {
    let rig = rig(name);
    for name in machines {
        rig.write_object("prod", &machine(name, "v1.33.0"));
    }
    rig.write_map("prod", "stays", "1");
    rig.deploy("prod", json!({}));
    machines.iter().for_each(|name| rig.finish("Machine", name));
    rig.await_health("prod", "Healthy");
    rig
}

#[test]
fn an_upgrade_goes_within_the_budget_and_waits_for_each_node() {
    let names = ["a", "b", "c", "d"];
    let rig = running("machines-budget", &names);
    let upgraded = || names.iter().filter(|name| rig.asked_version("Machine", name) == "v1.33.1").count();
    names.iter().for_each(|name| rig.write_object("prod", &machine(name, "v1.33.1")));
    let revision = rig.repo.commit("upgrade");
    rig.await_version("Machine", "a", "v1.33.1");
    rig.report("Machine", "a", json!({}));
    rig.operation("prod", "Running", "/a (It runs v1.33.0, and not yet v1.33.1)");
    assert_eq!(upgraded(), 1);

    rig.cluster.patch(
        &rig.app_path("prod"),
        "test",
        json!({"metadata": {"annotations": {"windlass.dev/machine-budget": "2"}}}),
    );
    rig.await_version("Machine", "b", "v1.33.1");
    rig.finish("Machine", "a");
    rig.await_version("Machine", "c", "v1.33.1");
    rig.refresh("prod");
    assert_eq!(upgraded(), 3);
    rig.finish("Machine", "c");
    rig.synced("prod", &revision);
}

#[test]
fn a_replacement_has_its_node_before_an_old_machine_goes_and_a_stuck_drain_is_named() {
    let rig = running("machines-replace", &["a", "b"]);
    let adopter = rig.provide(object("MachineSet", "adopter", workers("prod", "v1.33.0", "small")["spec"].take()));
    for (old, new) in [("a", "x"), ("b", "y")] {
        rig.set_finalizer("Machine", old, true);
        rig.cluster.patch(&rig.place("Machine", old), "manager", owned_by(&adopter, true));
        rig.remove_object("prod", &machine(old, ""));
        rig.write_object("prod", &machine(new, "v1.33.0"));
    }
    let revision = rig.repo.commit("replace");
    let going = || ["a", "b", "x", "y"].map(|name| rig.is_going("Machine", name));
    rig.operation("prod", "Running", "/x (Its controller has not seen");
    assert_eq!(going(), [false, false, false, true]);
    rig.finish("Machine", "x");
    rig.operation("prod", "Running", "/y (Its controller has not seen");
    assert_eq!(going(), [false; 4]);

    rig.finish("Machine", "y");
    wait::that("the first deletion", || going()[0]);
    rig.report(
        "Machine",
        "a",
        json!({"conditions": conditions("Deleting=True:DrainingNode", "* Pod shop/db-0: cannot evict")}),
    );
    rig.operation("prod", "Running", "/a (DrainingNode: Pod shop/db-0: cannot evict)");
    assert_eq!(going(), [true, false, false, false]);
    assert_eq!(
        rig.find("Machine", "a").unwrap()["metadata"]["finalizers"],
        json!(["cluster.x-k8s.io/test"]),
        "not in the foreground"
    );
    rig.set_finalizer("Machine", "a", false);
    wait::that("the second deletion", || going()[1]);
    rig.set_finalizer("Machine", "b", false);
    rig.synced("prod", &revision);
}

#[test]
fn two_apps_share_one_budget() {
    let rig = running("machines-shared", &["a"]);
    rig.write_object("other", &machine("b", "v1.33.0"));
    rig.deploy("other", json!({}));
    rig.finish("Machine", "b");
    [("prod", "a"), ("other", "b")].iter().for_each(|(app, name)| rig.write_object(app, &machine(name, "v1.33.1")));
    rig.repo.commit("both");
    ["prod", "other"].iter().for_each(|app| _ = rig.refresh(app));
    let first = Vec::from_iter(["a", "b"].into_iter().filter(|name| rig.asked_version("Machine", name) == "v1.33.1"));
    assert_eq!(first.len(), 1);
    rig.finish("Machine", first[0]);
    ["a", "b"].iter().for_each(|name| rig.await_version("Machine", name, "v1.33.1"));
}

fn member(name: &str, version: &str) -> Value {
    with(machine(name, version), json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": ""}}}))
}

#[test]
fn a_control_plane_of_machines_is_replaced_before_the_workers_and_never_deleted_unasked() {
    let rig = running("machines-members", &[]);
    let worker = |name, version| {
        with(machine(name, version), json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-wave": "1"}}}))
    };
    rig.write_object("prod", &worker("old-worker", "v1.33.0"));
    rig.push("prod");
    rig.finish("Machine", "old-worker");
    rig.write_object("prod", &member("old-member", "v1.33.0"));
    rig.push("prod");
    rig.finish("Machine", "old-member");
    rig.set_finalizer("Machine", "old-member", true);

    rig.remove_object("prod", &member("old-member", ""));
    rig.repo.commit("no control plane");
    rig.condition("prod", "DeletionHeldWarning", "would lose 1 Machine and keep 0");

    rig.remove_object("prod", &machine("old-worker", ""));
    [member("new-member", "v1.34.0"), worker("new-worker", "v1.34.0")]
        .iter()
        .for_each(|it| rig.write_object("prod", it));
    let revision = rig.repo.commit("upgrade");
    rig.operation("prod", "Running", "new-member");
    assert!(!rig.is_going("Machine", "old-member"));
    rig.finish("Machine", "new-member");
    wait::that("the old member to go", || rig.is_going("Machine", "old-member"));
    rig.refresh("prod");
    assert!(rig.find("Machine", "new-worker").is_none() && !rig.is_going("Machine", "old-worker"));
    rig.set_finalizer("Machine", "old-member", false);
    rig.finish("Machine", "new-worker");
    rig.synced("prod", &revision);
}

#[test]
fn neither_a_sync_of_some_objects_nor_force_takes_the_last_member_of_a_control_plane() {
    let rig = rig("machines-last");
    rig.write_object("prod", &member("old", "v1.33.0"));
    rig.deploy("prod", json!({}));
    rig.finish("Machine", "old");
    rig.app("prod", crate::support::rig::manual());
    let uid = || rig.find("Machine", "old").unwrap()["metadata"]["uid"].take();
    let before = uid();

    // It stands in for Cluster API's webhook.
    let rules = json!([{"apiGroups": ["cluster.x-k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["machines"]}]);
    let rule = json!({"expression": "!has(object.spec.failureDomain)", "message": "is immutable"});
    let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": rig.live}}, "resourceRules": rules});
    rig.admission_policy(json!({"matchConstraints": here, "validations": [rule]}));
    let moved = with(member("old", "v1.33.0"), json!({"spec": {"failureDomain": "b"}}));
    let args = ["apply", "--server-side", "--dry-run=server", "-n", &rig.live, "-f-"];
    wait::until("the policy", || rig.cluster.try_kubectl(&args, &moved.to_string()).err());
    rig.write_object("prod", &moved);
    rig.repo.commit("move");
    assert!(rig.cli(&["sync", "prod", "--force"]).stderr.contains("no option has it deleted"));

    rig.remove_object("prod", &member("old", ""));
    rig.write_object("prod", &member("new", "v1.33.0"));
    rig.repo.commit("replace");
    assert!(rig.run(&["sync", "prod", "--prune", "--resource=cluster.x-k8s.io:Machine:old"]).contains("held"));
    assert_eq!(uid(), before);
}

#[test]
fn held_deletions_pace_their_successors_and_stop_for_a_pause() {
    let rig = running("machines-paused", &["a", "b"]);
    for (old, new) in [("a", "x"), ("b", "y")] {
        rig.set_finalizer("Machine", old, true);
        rig.remove_object("prod", &machine(old, ""));
        rig.write_object("prod", &machine(new, "v1.33.0"));
    }
    rig.app("prod", json!({"syncPolicy": {"syncOptions": ["Prune=confirm"]}}));
    rig.refresh("prod");
    let revision = rig.repo.commit("replace");
    rig.operation("prod", "Running", "/x (Its controller has not seen");
    assert!(rig.find("Machine", "y").is_none());
    ["x", "y"].iter().for_each(|name| rig.finish("Machine", name));
    rig.settled("prod", "OutOfSync", &revision);

    rig.run(&["confirm", "prod"]);
    rig.condition("prod", "WaitingWarning", "/a (Being deleted)");
    rig.run(&["pause", "prod", "--reason", "a test"]);
    rig.condition("prod", "PausedWarning", "");
    rig.set_finalizer("Machine", "a", false);
    rig.condition("prod", "WaitingWarning", "the app to be resumed");
    assert!(!rig.is_going("Machine", "b"));
    rig.run(&["resume", "prod"]);
    wait::that("the second deletion", || rig.is_going("Machine", "b"));
}

#[test]
fn one_budget_holds_for_apps_on_different_replicas() {
    let rig = Rig::with(&MANAGEMENT, "machines-shares", &format!("{ACTIVE}\nclusters: {{clusterApiNamespaces: []}}"));
    let other = rig.replica(&format!("{ACTIVE}\nclusters: {{clusterApiNamespaces: []}}"));
    let apps = [name_for("a", &[&rig.daemon, &other]), name_for("b", &[&other, &rig.daemon])];
    rig.await_circle(&[&rig.daemon, &other]);
    for app in &apps {
        rig.write_object(app, &machine(app, "v1.33.0"));
        rig.deploy(app, json!({}));
        rig.finish("Machine", app);
    }
    apps.iter().for_each(|app| rig.write_object(app, &machine(app, "v1.33.1")));
    let is_upgraded = |app: &String| rig.asked_version("Machine", app) == "v1.33.1";

    // While one replica has the turn, the other decides nothing.
    let turn = format!("windlass-machines-{}", hex::encode(&Sha256::digest("https://kubernetes.default.svc")[..8]));
    let holder = rig.cluster.get(&rig.lease(&other.lease())).unwrap()["spec"]["holderIdentity"].take();

    rig.cluster.delete(&rig.app_path(&apps[1]));
    wait::that("the turn to be free", || rig.cluster.get(&rig.lease(&turn)).is_none());
    let head = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": holder}});
    rig.cluster.apply(&with(head, json!({"metadata": {"name": turn, "namespace": rig.home}})).to_string());
    rig.repo.commit("upgrade");
    rig.condition(&apps[0], "WaitingWarning", "another replica");
    assert!(!is_upgraded(&apps[0]));

    rig.app(&apps[1], json!({}));
    let first = wait::until("an upgrade", || apps.iter().position(is_upgraded));
    rig.operation(&apps[1 - first], "Running", &format!("/{}", apps[first]));
    assert!(!is_upgraded(&apps[1 - first]));
}
