//! What a set may do, and what the daemon does when it may not.

use super::*;
use crate::support::rig::Daemon;

#[test]
fn a_daemon_that_cannot_list_cluster_secrets_drops_no_app_and_an_observer_writes_none() {
    let mut rig = Rig::new("sets-blind");
    let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
    rig.make(
        "Secret",
        "edge",
        json!({"metadata": {"labels": labels}, "stringData": {"name": "edge", "server": "https://127.0.0.1:1"}}),
    );
    rig.set("all", json!({"generators": [{"clusters": {}}]}));
    rig.await_apps("edge in-cluster");
    rig.daemon.stop(Signal::TERM);

    let rule = |groups: Value, resources: Value| json!({"apiGroups": groups, "resources": resources, "verbs": ["*"]});
    let groups = json!(["argoproj.io", "windlass.dev", "coordination.k8s.io", "apiextensions.k8s.io"]);
    let rules = [rule(groups, json!(["*"])), rule(json!([""]), json!(["configmaps", "namespaces"]))];
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": rig.home}, "rules": rules});
    rig.cluster.apply(&role.to_string());
    let kubectl = |line: String| rig.cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), "");
    kubectl(format!("-n {} create serviceaccount blind", rig.home));
    kubectl(format!("create clusterrolebinding {0} --clusterrole={0} --serviceaccount={0}:blind", rig.home));
    let mut kubeconfig: Value = serde_json::from_str(&kubectl("config view --flatten -o json".into())).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": kubectl(format!("-n {} create token blind", rig.home)).trim()});
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let blind = Daemon::start_with(folder.path().join("kubeconfig"), &rig.home, folder, "");
    assert!(blind.logged("cannot start yet")["error"].as_str().unwrap().contains("secrets"));
    drop(blind);

    rig.set("all", named(&["other"]));
    let observer = Daemon::start(rig.cluster, &rig.home, tempfile::tempdir().unwrap(), "mode: observe");
    observer.logged("Would create the app other");
    assert_eq!(rig.apps(), "edge in-cluster");
}

#[test]
fn a_tenants_set_needs_consent_and_reads_only_its_projects_repositories() {
    let config = "applicationNamespaces: [sets-tenant-one]";
    let rig = Rig::with(cluster(), "sets-tenant", config);
    let project = |repositories: Value| {
        let spec = json!({"sourceRepos": repositories, "sourceNamespaces": ["sets-*"], "destinations": [{"server": "*", "namespace": "*"}]});
        rig.make("AppProject", "team", json!({"apiVersion": "argoproj.io/v1alpha1", "spec": spec}));
    };
    project(json!([]));
    rig.cluster.namespace("sets-tenant-one");
    rig.folders("apps/", &["a"]);
    let set = rig.set_manifest("all", with(rig.by_folder(), json!({"template": {"spec": {"project": "team"}}})));
    let set = with(serde_json::from_str(&set).unwrap(), json!({"metadata": {"namespace": "sets-tenant-one"}}));
    rig.cluster.apply(&set.to_string());
    rig.daemon.logged("add it to applicationSets.namespaces");
    rig.daemon.reconfigure(&format!("{config}\napplicationSets: {{namespaces: ['sets-*']}}"));
    rig.daemon.logged("sourceRepos");
    project(json!(["*"]));
    rig.await_value("a", "1");
    assert_eq!(rig.apps(), "");
    rig.run(&["wait", "sets-tenant-one/a"]);
}
