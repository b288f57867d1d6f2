//! Machines that no pool owns.

use super::*;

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
    let rig = running("machines-members", &["old-worker"]);
    rig.write_object("prod", &member("old-member", "v1.33.0"));
    rig.push("prod");
    rig.finish("Machine", "old-member");
    rig.set_finalizer("Machine", "old-member", true);

    rig.remove_object("prod", &member("old-member", ""));
    rig.repo.commit("no control plane");
    rig.condition("prod", "DeletionHeldWarning", "would lose 1 Machine and keep 0");

    rig.remove_object("prod", &machine("old-worker", ""));
    [member("new-member", "v1.34.0"), machine("new-worker", "v1.34.0")]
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
