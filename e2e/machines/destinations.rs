//! A Cluster and the real API server that it stands for: as a destination, by its Nodes, and beside another.

use rustix::process::Signal;

use super::*;
use crate::support::rig::widget_crd;

static WORKLOAD: LazyLock<Cluster> = LazyLock::new(Cluster::private);

fn labelled_cluster(name: &str) -> Value {
    with(cluster(name), json!({"metadata": {"labels": {"addons": "yes"}}}))
}

/// A kubeconfig for a new administrator.
fn login(rig: &Rig<'_>, name: &str) -> String {
    WORKLOAD.namespace(&rig.live);
    let create =
        |line: String| WORKLOAD.kubectl(&Vec::from_iter(format!("-n {} create {line}", rig.live).split(' ')), "");
    create(format!("serviceaccount {name}"));
    create(format!("clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount={}:{name}", rig.live));
    let mut file: Value = serde_yaml::from_str(&kubeconfig_of(&WORKLOAD)).unwrap();
    file["users"][0]["user"] = json!({"token": create(format!("token {name}")).trim()});
    file.to_string()
}

#[test]
fn a_new_cluster_gets_its_add_ons_and_its_login_is_renewed() {
    let mut rig = rig("machines-addons");
    rig.write_object("prod", &labelled_cluster("prod"));
    rig.write_map("addons", "network", "1");
    rig.deploy("prod", json!({}));
    let app: Value =
        serde_json::from_str(&rig.manifest("addons", json!({"spec": {"destination": {"server": "{{server}}"}}})))
            .unwrap();
    let generators = json!([{"clusters": {"selector": {"matchLabels": {"addons": "yes"}}}}]);
    let spec =
        json!({"generators": generators, "template": {"metadata": {"name": "addons-{{name}}"}, "spec": app["spec"]}});
    rig.cluster.apply(
        &json!({"apiVersion": app["apiVersion"], "kind": "ApplicationSet", "metadata": app["metadata"], "spec": spec})
            .to_string(),
    );
    let network = rig.path("configmaps/network");
    let await_value = |value: &str| {
        wait::that("the add-on", || WORKLOAD.get(&network).is_some_and(|it| it["data"]["value"] == value))
    };

    rig.publish_kubeconfig("prod", &login(&rig, "first"));
    await_value("1");
    let uid =
        |rig: &Rig<'_>| rig.cluster.get(&rig.app_path("addons-prod")).map(|mut app| app["metadata"]["uid"].take());
    let before = uid(&rig);
    rig.daemon.stop(Signal::KILL);
    rig.daemon.resume();
    let renewed = login(&rig, "second");
    rig.publish_kubeconfig("prod", &renewed);
    WORKLOAD.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/first");
    rig.write_map("addons", "network", "2");
    rig.repo.commit("change");
    await_value("2");
    assert!(before.is_some() && uid(&rig) == before);

    // Neither of these may become a destination.
    let mut with_command: Value = serde_json::from_str(&renewed).unwrap();
    with_command["users"][0]["user"] = json!({"exec": {"command": "true"}});
    for (name, file, why) in
        [("twin", renewed, "the destination prod has that server"), ("sly", with_command.to_string(), "has `exec`")]
    {
        rig.provide(labelled_cluster(name));
        rig.publish_kubeconfig(name, &file);
        rig.daemon.logged(why);
        rig.cluster.delete(&rig.place("Cluster", name));
    }

    let annotate = |value: &str| {
        rig.cluster.patch(
            &rig.place("Cluster", "prod"),
            "test",
            json!({"metadata": {"annotations": {"windlass.dev/destination": value}}}),
        )
    };
    annotate("no");
    rig.daemon.logged("write true or false");
    annotate("false");
    wait::that("its app to go", || uid(&rig).is_none());
    await_value("2");
}

#[test]
fn machines_are_set_beside_their_nodes() {
    let rig = rig("machines-nodes");
    let node = |name: &str, version: &str, spec: Value| {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": with(spec, json!({"unschedulable": true}))});
        WORKLOAD.create(
            "/api/v1/nodes",
            "kubelet",
            &with(node, json!({"status": {"nodeInfo": {"kubeletVersion": version}}})),
        );
    };
    let id = |name: &str| json!({"providerID": format!("fake://{name}")});
    rig.provide(cluster("prod"));
    for name in ["good", "old", "lost"] {
        rig.provide(with(machine(name, "v1.33.1"), json!({"spec": id(name)})));
    }
    let name = format!("{}/prod", rig.live);
    let ran = rig.cli(&["machines", &name]);
    assert!(
        ran.code == 2 && ran.stdout.contains("Nodes unknown") && ran.stderr.contains("prod-kubeconfig"),
        "{}",
        ran.stderr
    );

    rig.publish_kubeconfig("prod", &kubeconfig_of(&WORKLOAD));
    node("host-1", "v1.33.1", id("good"));
    node("host-2", "v1.32.0", id("old"));
    node("stray", "v1.33.1", id("stray"));
    node(
        "waiting",
        "v1.33.1",
        json!({"taints": [{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}]}),
    );
    let line =
        |row: &Value| format!("{} {} {}", row["machine"]["name"], row["node"]["name"], row["drift"]).replace('"', "");
    let rows =
        Vec::from_iter(rig.json(&["machines", &name]).iter().map(line).filter(|it| !it.contains("simulated-node")));
    let expected = [
        "good host-1 []",
        "lost null [NoNode]",
        "old host-2 [WrongVersion]",
        "null stray [NoMachine]",
        "null waiting [Uninitialized]",
    ];
    assert_eq!(rows, expected);
    let (direct, served) = (rig.cli(&["machines", &name]), crate::api::Api::of(&rig.daemon).cli(&["machines", &name]));
    assert_eq!((direct.code, served.code, direct.stdout), (1, 1, served.stdout));

    // The sandbox's own Node has no Machine either.
    let counts = || {
        ["WrongVersion", "NoNode", "NoMachine", "Uninitialized"]
            .map(|class| rig.daemon.metric("windlass_machine_drift", &[class]))
    };
    wait::that("the metrics", || counts() == [1.0, 1.0, 2.0, 1.0]);
    WORKLOAD.delete("/api/v1/nodes/host-2");
    wait::that("the metrics to follow", || counts() == [0.0, 2.0, 2.0, 1.0]);
    assert_eq!(["windlass_machines", "windlass_nodes"].map(|name| rig.daemon.metric(name, &[])), [3.0, 4.0]);
}

#[test]
fn two_destinations_are_compared() {
    let rig = Rig::with(&MANAGEMENT, "machines-compare", "clusters: {clusterApiNamespaces: [machines-compare-*]}");
    let name = format!("prod.{}", rig.live);
    rig.provide(cluster("prod"));
    rig.provide(machine("a", "v1.31.7"));
    rig.publish_kubeconfig("prod", &login(&rig, "reader"));
    for (app, target, value) in [("here", &*MANAGEMENT, "one"), ("there", &*WORKLOAD, "two")] {
        rig.write_map(app, "same", "1");
        rig.write_map(app, "differs", value);
        rig.write_object(app, &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": format!("hunter-{value}")}}));
        let command = json!([
            "kube-apiserver",
            format!("--audit-policy-file={value}"),
            "--profiling=false",
            format!("--advertise-address={value}")
        ]);
        let spec =
            json!({"schedulerName": "none", "containers": [{"name": "it", "image": "it:1", "command": command}]});
        target.namespace("kube-system");
        target.create(
            "/api/v1/namespaces/kube-system/pods",
            "kubelet",
            &json!({"metadata": {"name": "api", "labels": {"component": "kube-apiserver"}}, "spec": spec}),
        );
    }
    WORKLOAD.apply(&widget_crd("compare.test"));
    rig.write_map("here", "alone", "1");
    rig.deploy("here", json!({}));
    rig.deploy("there", json!({"destination": {"server": null, "name": name}}));

    let ran = rig.cli(&["clusters", "diff", "in-cluster", &name]);
    assert!(ran.code == 1 && !ran.stdout.contains("hunter"), "{}{}", ran.stdout, ran.stderr);
    let line = |it: &Value| {
        format!("{} {} {} {}", it["section"], it["item"], it["a"], it["b"]).replace('"', "").replace(&rig.live, "live")
    };
    let lines = Vec::from_iter(rig.json(&["clusters", "diff", "in-cluster", &name]).iter().map(line));
    let expected = [
        "flags kube-apiserver --audit-policy-file one two",
        "objects ConfigMap live/alone present null",
        "objects ConfigMap live/differs data.value one two",
        "objects Secret live/login data.key (hidden) (hidden)",
    ];
    assert_eq!(
        Vec::from_iter(lines.iter().filter(|it| it.starts_with("flags") || it.starts_with("objects"))),
        expected
    );
    for start in ["crds widgets.compare.test null v1 (schema", "machines workers at v1.31.7 null 1"] {
        assert!(lines.iter().any(|it| it.starts_with(start)), "{lines:#?}");
    }
    assert!(rig.cli(&["clusters", "diff", "in-cluster", &name[1..]]).stderr.contains("did you mean prod."));
}
