//! Pruning among Cluster API's objects, and teardown.

use super::*;

const HELD: &str = "DeletionHeldWarning";

fn template(name: &str) -> Value {
    object(TEMPLATE, name, json!({}))
}

#[test]
fn an_adopted_pool_is_pruned_its_children_are_not_and_a_template_stays_while_in_use() {
    let rig = rig("machines-prune");
    rig.write_cluster("prod", "v1.33.0", "v1.33.0");
    rig.write_object("prod", &template("small"));
    rig.deploy("prod", json!({}));
    rig.finish_cluster("prod");
    let pool = rig.cluster.patch(
        &rig.place(WORKERS, "prod"),
        "manager",
        owned_by(&rig.find("Cluster", "prod").unwrap(), false),
    );
    // Cluster API copies the annotations, and our mark with them.
    let child = with(
        object("MachineSet", "old", pool["spec"].clone()),
        json!({"metadata": {"annotations": pool["metadata"]["annotations"]}}),
    );
    rig.provide(with(child, owned_by(&pool, true)));

    rig.remove_object("prod", &template("small"));
    rig.write_object("prod", &template("medium"));
    rig.write_object("prod", &workers("prod", "v1.33.0", "medium"));
    let revision = rig.repo.commit("another template");
    let status = rig.settled("prod", "OutOfSync", &revision);
    assert!(status["operationState"]["syncResult"].to_string().contains("uses it"), "{status}");
    rig.refresh("prod");
    assert!(!rig.is_going(TEMPLATE, "small") && !rig.is_going("MachineSet", "old"));
    rig.cluster.patch(&rig.place("MachineSet", "old"), "manager", json!({"spec": {"replicas": 0}}));
    rig.synced("prod", &revision);
    assert!(rig.is_going(TEMPLATE, "small") && !rig.is_going("MachineSet", "old"));

    rig.set_finalizer(WORKERS, "prod", true);
    [template("medium"), workers("prod", "", "")].iter().for_each(|it| rig.remove_object("prod", it));
    let revision = rig.repo.commit("no workers");
    wait::that("the pool's deletion", || rig.is_going(WORKERS, "prod"));
    rig.refresh("prod");
    assert!(!rig.is_going(TEMPLATE, "medium") && !rig.is_going("MachineSet", "old"));
    rig.set_finalizer(WORKERS, "prod", false);
    rig.synced("prod", &revision);
}

fn tear_down(name: &str, begin: impl Fn(&Rig<'_>)) -> Rig<'static> {
    let rig = rig(name);
    rig.write_cluster("prod", "v1.33.0", "v1.33.0");
    rig.write_map("prod", "credentials", "1");
    rig.write_map("prod", "other", "1");
    rig.deploy("prod", json!({}));
    ["a", "b"].iter().for_each(|name| _ = rig.provide(machine(name, "v1.33.0")));
    rig.set_finalizer("Cluster", "prod", true);
    let gone = || ["Cluster", CONTROL_PLANE, WORKERS].map(|kind| rig.is_going(kind, "prod"));

    begin(&rig);
    rig.condition("prod", HELD, "it is a whole cluster, with 2 Machines");
    assert_eq!(gone(), [false; 3]);
    rig.run(&["confirm", "prod"]);
    wait::that("the Cluster's deletion", || gone()[0]);
    rig.status("prod", "waiting", |status| {
        status.to_string().contains("to be torn down") || condition(status, HELD).is_none()
    });
    assert_eq!((gone(), rig.value("credentials").is_some()), ([true, false, false], true));
    assert_eq!(
        rig.find("Cluster", "prod").unwrap()["metadata"]["finalizers"],
        json!(["cluster.x-k8s.io/test"]),
        "not in the foreground"
    );

    rig.set_finalizer("Cluster", "prod", false);
    rig.await_gone("configmaps/credentials");
    wait::that("the rest to go", || gone() == [true; 3]);
    rig
}

#[test]
fn a_cluster_that_git_drops_goes_first_and_only_after_confirmation() {
    let rig = tear_down("machines-dropped", |rig| {
        rig.repo.remove("prod");
        rig.write_map("prod", "other", "1");
        rig.repo.commit("drop");
    });
    assert!(rig.value("other").is_some());
}

#[test]
fn so_does_one_whose_app_is_deleted() {
    let rig = tear_down("machines-deleted", |rig| {
        rig.cluster.patch(
            &rig.app_path("prod"),
            "test",
            json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}),
        );
        rig.cluster.delete(&rig.app_path("prod"));
    });
    wait::that("the app to go", || rig.cluster.get(&rig.app_path("prod")).is_none());
}

#[test]
fn a_cluster_that_stays_keeps_its_workers_and_its_namespace() {
    let rig = rig("machines-kept");
    rig.write_cluster("prod", "v1.33.0", "v1.33.0");
    rig.write_object(
        "prod",
        &with(
            cluster("prod"),
            json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Prune=false"}}}),
        ),
    );
    rig.write_object("space", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": rig.live}}));
    rig.deploy("prod", json!({}));
    rig.repo.remove("prod");
    rig.write_map("prod", "other", "1");
    rig.deploy("space", json!({}));
    rig.condition("prod", HELD, &format!("MachineDeployment {}/prod (it belongs with", rig.live));

    rig.cluster.patch(
        &rig.app_path("space"),
        "test",
        json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}),
    );
    rig.cluster.delete(&rig.app_path("space"));
    rig.condition("space", HELD, "it holds Cluster");
    assert_eq!(["Cluster", CONTROL_PLANE, WORKERS].map(|kind| rig.is_going(kind, "prod")), [false; 3]);
}
