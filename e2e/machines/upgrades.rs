//! The order of an upgrade, the skew gate, and the size of a pool.

use rustix::process::Signal;

use super::*;
use crate::support::rig::{deployment, example, manual};

#[test]
fn the_control_plane_goes_first_and_workers_when_it_has_finished() {
    let mut rig = rig("machines-order");
    rig.write_cluster("prod", "v1.32.1", "v1.32.1");
    rig.deploy("prod", json!({}));
    rig.finish_cluster("prod");
    rig.await_health("prod", "Healthy");

    rig.app("prod", manual());
    rig.write_cluster("prod", "v1.33.0", "v1.33.0");
    let revision = rig.repo.commit("upgrade");
    rig.settled("prod", "OutOfSync", &revision);
    let replaces = |count: u8| format!("replaces {count} Machines (version v1.32.1 to v1.33.0)");
    for plan in [rig.cli(&["diff", "prod"]).stdout, rig.run(&["sync", "prod", "--dry-run"])] {
        assert!(plan.contains(&replaces(3)) && plan.contains(&replaces(5)), "{plan}");
    }

    rig.app("prod", json!({}));
    rig.await_version(CONTROL_PLANE, "prod", "v1.33.0");
    let versions = json!([{"version": "v1.32.1", "replicas": 1}, {"version": "v1.33.0", "replicas": 3}]);
    let stuck = conditions(
        "RollingOut=True ScalingDown=True",
        "* Machine cp-1 is in deletion, delay likely due to PodDisruptionBudgets",
    );
    rig.report(CONTROL_PLANE, "prod", json!({"versions": versions, "conditions": stuck}));
    rig.daemon.stop(Signal::KILL);
    rig.daemon.resume();
    rig.operation("prod", "Running", "to finish (ScalingDown: Machine cp-1 is in deletion");
    assert!(rig.run(&["status", "prod"]).contains("Progressing  ScalingDown: Machine cp-1"));
    assert_eq!(rig.asked_version(WORKERS, "prod"), "v1.32.1");

    rig.finish(CONTROL_PLANE, "prod");
    assert_eq!(rig.synced("prod", &revision)["health"]["status"], "Progressing");
    rig.finish(WORKERS, "prod");
    assert_eq!(rig.await_health("prod", "Healthy")["conditions"], Value::Null);
}

#[test]
fn a_skipped_minor_and_a_kubelet_that_does_not_fit_are_refused() {
    let rig = rig("machines-skew");
    rig.write_cluster("prod", "v1.32.1", "v1.29.0");
    rig.deploy("prod", json!({}));
    rig.finish_cluster("prod");
    for (control_plane, workers, why) in [
        ("v1.34.0", "v1.32.0", "v1.32.1 to v1.34.0 skips a minor version"),
        ("v1.32.1", "v1.33.0", "a kubelet at v1.33.0 would be ahead of the API server at v1.32.1"),
        ("v1.33.0", "v1.29.0", "at v1.29.0 would be 4 minor versions behind the API server at v1.33.0"),
        ("v1.31.0", "v1.29.0", "cannot go back a minor version"),
    ] {
        rig.write_cluster("prod", control_plane, workers);
        rig.repo.commit("try");
        rig.held("prod", why);
        rig.refresh("prod");
        assert_eq!([CONTROL_PLANE, WORKERS].map(|kind| rig.asked_version(kind, "prod")), ["v1.32.1", "v1.29.0"]);
    }
    rig.run(&["confirm", "prod"]);
    rig.await_version(CONTROL_PLANE, "prod", "v1.31.0");
}

#[test]
fn another_control_plane_is_held_and_a_hook_is_refused() {
    let rig = rig("machines-renamed");
    rig.write_cluster("prod", "v1.33.0", "v1.33.0");
    rig.deploy("prod", json!({}));
    rig.write_object("prod", &with(cluster("prod"), json!({"spec": {"controlPlaneRef": {"name": "other"}}})));
    rig.repo.commit("rename");
    rig.held("prod", "spec.controlPlaneRef no longer names prod");
    rig.write_object("prod", &cluster("prod"));
    rig.write_object(
        "prod",
        &with(
            control_plane("prod", "v1.36.0"),
            json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": "Sync"}}}),
        ),
    );
    rig.repo.commit("as a hook");
    rig.condition("prod", "SyncError", "cannot be a hook");
}

#[test]
fn a_cloud_controller_manager_has_to_fit_its_cluster() {
    let rig = rig("machines-cloud");
    let minor: u32 = MANAGEMENT.get("/version").unwrap()["minor"].as_str().unwrap().parse().unwrap();
    let write = |minor: u32| {
        rig.repo.write(
            "cloud/manager.json",
            deployment(json!({"image": format!("example.com/cloud-controller-manager:v1.{minor}.2")})),
        );
    };
    write(minor + 1);
    rig.begin("cloud", json!({}));
    rig.held("cloud", "would be ahead of the API server");
    write(minor - 1);
    rig.push("cloud");

    let at = |minor: u32| format!("v1.{minor}.0");
    rig.write_cluster("prod", &at(minor), &at(minor));
    rig.deploy("prod", json!({}));
    rig.finish_cluster("prod");
    rig.publish_kubeconfig("prod", &kubeconfig_of(&MANAGEMENT));
    rig.write_cluster("prod", &at(minor + 1), &at(minor));
    rig.repo.commit("upgrade");
    rig.held("prod", &format!("the cloud controller manager Deployment {}/web", rig.live));
    let secret = rig.path("secrets/prod-kubeconfig");
    rig.cluster.delete(&secret);
    rig.refresh("prod");
    rig.condition("prod", "ChangeWarning", "the cluster was not asked");
    assert!(condition(&rig.refresh("prod"), "ChangeHeldWarning").is_some(), "no answer lifts no hold");
    rig.publish_kubeconfig("prod", &kubeconfig_of(&MANAGEMENT));
    write(minor);
    rig.push("cloud");
    rig.refresh("prod");
    rig.await_version(CONTROL_PLANE, "prod", &at(minor + 1));
}

#[test]
fn one_commit_upgrades_a_fleet_cluster_by_cluster() {
    let (rig, names) = (rig("machines-fleet"), ["staging", "prod"]);
    let commit = |version: &str| {
        for name in names {
            rig.write_cluster(name, version, version);
            let template = object(TEMPLATE, &format!("{name}-{version}"), json!({}));
            rig.repo.write(&format!("{name}/template.json"), template.to_string());
        }
        rig.repo.commit(version);
    };
    commit("v1.32.1");
    let app: Value = serde_json::from_str(&rig.manifest("{{.name}}", json!({}))).unwrap();
    let template = json!({"metadata": {"name": "{{.name}}", "labels": {"stage": "{{.name}}"}}, "spec": app["spec"]});
    let steps = names.map(|name| json!({"matchExpressions": [{"key": "stage", "operator": "In", "values": [name]}]}));
    let spec = json!({
        "goTemplate": true, "template": template, "generators": [{"list": {"elements": names.map(|name| json!({"name": name}))}}],
        "strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}},
    });
    let set = json!({"kind": "ApplicationSet", "metadata": {"name": "fleet", "namespace": rig.home}, "spec": spec});
    rig.cluster.apply(&with(set, json!({"apiVersion": "argoproj.io/v1alpha1"})).to_string());
    names.iter().for_each(|name| rig.finish_cluster(name));
    rig.await_health("prod", "Healthy");

    // A template that stays in use holds up no later cluster.
    rig.provide(object("MachineSet", "user", workers("other", "v1.32.1", "staging-v1.32.1")["spec"].take()));
    commit("v1.34.0");
    rig.held("staging", "skips a minor version");
    commit("v1.33.0");
    let order = names.map(|name| [(CONTROL_PLANE, name), (WORKERS, name)]).concat();
    for (index, (kind, name)) in order.iter().enumerate() {
        rig.await_version(kind, name, "v1.33.0");
        names.iter().for_each(|app| _ = rig.refresh(app));
        assert!(
            order[index + 1..].iter().all(|(kind, name)| rig.asked_version(kind, name) == "v1.32.1"),
            "after {kind} {name}"
        );
        rig.finish(kind, name);
    }
    rig.await_health("prod", "Healthy");
    assert_eq!(["staging-v1.32.1", "prod-v1.32.1"].map(|name| rig.is_going(TEMPLATE, name)), [false, true]);
    rig.cluster.delete(&rig.place("MachineSet", "user"));
    rig.refresh("staging");
    wait::that("the old template to go", || rig.is_going(TEMPLATE, "staging-v1.32.1"));
}

#[test]
fn replicas_are_the_autoscalers_and_dropping_them_shrinks_nothing() {
    let rig = rig("machines-replicas");
    let size = |name: &str| rig.find(WORKERS, name).unwrap()["spec"]["replicas"].take();
    let sizes = ["min", "max"].map(|it| (format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{it}-size"), "1"));
    let scaled =
        with(workers("scaled", "v1.33.0", "small"), json!({"metadata": {"annotations": Value::from_iter(sizes)}}));
    let [plain, adopted] = ["plain", "adopted"].map(|name| workers(name, "v1.33.0", "small"));
    rig.cluster.kubectl(&["apply", "-n", &rig.live, "-f-"], &adopted.to_string());
    let without_size = |pool: &Value| {
        with(pool.clone(), json!({"spec": {"replicas": null, "template": {"spec": {"failureDomain": "b"}}}}))
    };
    [&scaled, &plain, &without_size(&adopted)].iter().for_each(|pool| rig.write_object("prod", pool));
    let status = rig.deploy("prod", json!({}));
    assert!(condition(&status, "UnsupportedFeatureWarning").unwrap().contains("it has an autoscaler"));

    rig.cluster.patch(&rig.place(WORKERS, "scaled"), "cluster-autoscaler", json!({"spec": {"replicas": 9}}));
    rig.write_object("prod", &with(scaled, json!({"metadata": {"labels": {"new": "label"}}})));
    let mut blank = without_size(&plain);
    // As a template renders a value that is not set.
    blank["spec"]["replicas"] = Value::Null;
    rig.write_object("prod", &blank);
    rig.push("prod");
    assert_eq!(["scaled", "plain", "adopted"].map(size), [9, 5, 5]);
    assert_eq!(rig.json(&["drift", "prod"]), [Value::Null; 0]);

    rig.write_object("prod", &with(plain, json!({"spec": {"replicas": 3}})));
    assert!(rig.push("prod")["operationState"]["syncResult"].to_string().contains("removes 2 Machines"));
}

#[test]
fn v1beta1_is_ordered_and_judged_too() {
    let rig = rig("machines-older");
    let older = |object: Value| {
        let text = object.to_string().replace("v1beta2", "v1beta1").replace(r#""apiGroup":"#, r#""apiVersion":"#);
        let mut object: Value =
            serde_json::from_str(&text.replace(r#"x-k8s.io","kind""#, r#"x-k8s.io/v1beta1","kind""#)).unwrap();
        if object["kind"] == CONTROL_PLANE {
            object["spec"]["machineTemplate"] = object["spec"]["machineTemplate"]["spec"].take();
            object["spec"]["kubeadmConfigSpec"] = json!({});
        }
        object
    };
    let write = |version: &str| {
        for object in [cluster("prod"), control_plane("prod", version), workers("prod", version, "small")] {
            rig.write_object("prod", &older(object));
        }
    };
    let report = |line: &str, more: Value| {
        rig.report(CONTROL_PLANE, "prod", with(json!({"conditions": conditions(line, "so it is")}), more))
    };
    write("v1.32.1");
    rig.deploy("prod", json!({}));
    report("Ready=True", json!({"version": "v1.32.1", "replicas": 3, "updatedReplicas": 3}));
    let upgraded = json!({"apiVersion": "controlplane.cluster.x-k8s.io/v1beta9"});
    rig.cluster.patch(&rig.place("Cluster", "prod"), "manager", json!({"spec": {"controlPlaneRef": upgraded}}));

    write("v1.32.2");
    let revision = rig.repo.commit("patch");
    rig.await_version(CONTROL_PLANE, "prod", "v1.32.2");
    report("Ready=True", json!({"version": "v1.32.2", "updatedReplicas": 2}));
    rig.operation("prod", "Running", "2 Machines are up to date, of 3");
    report("Ready=True", json!({"updatedReplicas": 3}));
    rig.synced("prod", &revision);
    assert_eq!(rig.find("Cluster", "prod").unwrap()["spec"]["controlPlaneRef"]["apiVersion"], upgraded["apiVersion"]);
    report("Ready=False", json!({"failureMessage": "no quota"}));
    rig.await_health("prod", "Degraded");
}

#[test]
fn a_preview_of_the_examples_upgrade_counts_machines() {
    let rig = rig("machines-example");
    rig.repo.write("examples/machines/clusters.yaml", example("machines/clusters.yaml"));
    let chart = ["Chart.yaml", "values.yaml", "templates/cluster.yaml"].map(|file| format!("machines/cluster/{file}"));
    let plan = |version: &str| {
        chart.iter().for_each(|file| {
            _ = rig.repo.write(&format!("examples/{file}"), example(file).replace("v1.33.4", version))
        });
        rig.repo.commit(version);
        let args = [
            "plan",
            "--base=HEAD~1",
            "examples/machines/clusters.yaml",
            "--repo=https://git.example.com/ops/windlass.git=.",
        ];
        let mut command = std::process::Command::new(crate::support::rig::WINDLASS);
        command.args(args).current_dir(rig.repo.work_tree()).env("PATH", crate::support::cluster::path_with_tools());
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    plan("v1.33.4");
    let upgrade = plan("v1.34.1");
    assert_eq!(
        ["replaces 3 Machines", "replaces 2 Machines", "held"].map(|text| upgrade.matches(text).count()),
        [2, 2, 0],
        "{upgrade}"
    );
    assert!(plan("v1.36.0").contains("it is held: v1.34.1 to v1.36.0 skips a minor version"));
}
