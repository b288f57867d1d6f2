//! Other clusters, with a second real API server.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::support::cluster::Cluster;
use crate::support::rig::widget_crd;

static FAR: LazyLock<Cluster> = LazyLock::new(Cluster::private);

/// A part of the far cluster's kubeconfig.
fn far(part: &str) -> Value {
    let view = FAR.kubectl(&["config", "view", "--flatten", "-o", "json"], "");
    serde_json::from_str::<Value>(&view).unwrap()[format!("{part}s")][0][part].take()
}

fn to_far() -> Value {
    json!({"destination": {"server": null, "name": "far"}})
}

impl Rig<'_> {
    /// The Secret of a cluster. Unless `keys` says otherwise, that is the far one.
    fn register(&self, name: &str, mut config: Value, keys: Value) {
        let cluster = far("cluster");
        config["tlsClientConfig"]["caData"] = cluster["certificate-authority-data"].clone();
        let mut data = json!({"name": name, "server": cluster["server"], "config": config.to_string()});
        json_patch::merge(&mut data, &keys);
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
        self.at_home("Secret", name, json!({"metadata": {"labels": labels}, "stringData": data}));
    }

    /// A token for an account that may do everything in the far live namespace, and nothing elsewhere.
    fn far_account(&self, name: &str) -> String {
        FAR.namespace(&self.live);
        let kubectl =
            |line: String| FAR.kubectl(&format!("-n {} create {line}", self.live).split(' ').collect::<Vec<_>>(), "");
        kubectl(format!("serviceaccount {name}"));
        kubectl(format!("rolebinding {name} --clusterrole=cluster-admin --serviceaccount={}:{name}", self.live));
        kubectl(format!("token {name}")).trim().to_owned()
    }

    fn far_value(&self, name: &str) -> Option<String> {
        Some(FAR.get(&self.path(&format!("configmaps/{name}")))?["data"]["value"].as_str()?.to_owned())
    }

    #[track_caller]
    fn await_far(&self, name: &str, value: Option<&str>) {
        wait::that(&format!("the far {name} to be {value:?}"), || self.far_value(name).as_deref() == value);
    }
}

#[test]
fn one_folder_goes_to_two_clusters_and_a_move_deletes_nothing() {
    let context = json!({"name": "far", "kubeconfigFile": FAR.kubeconfig()});
    let mut rig = Rig::with(cluster(), "clusters-two", &format!("clusters: {}", json!({"contexts": [context]})));
    FAR.namespace(&rig.live);
    ["a", "b", "c"].iter().for_each(|name| rig.put("web", map(name, "1"), ""));
    rig.deploy("web", json!({}));
    let twin = json!({"source": {"path": "web"}, "destination": {"server": far("cluster")["server"]}});
    assert!(rig.deploy("twin", twin)["conditions"].is_null());
    FAR.patch(&rig.path("configmaps/a"), "kubectl-edit", json!({"data": {"value": "edited"}}));
    rig.await_far("a", Some("1"));
    rig.daemon.stop(Signal::KILL);
    rig.repo.remove("web/c.yaml").commit("prune");
    rig.daemon.resume();
    rig.await_far("c", None);
    rig.await_gone("configmaps/c");
    assert_eq!(rig.daemon.metric("argocd_cluster_connection_status", &[]), 2.0);

    rig.cluster.delete(&rig.app_path("twin"));
    let mut moved = to_far();
    moved["source"] = json!({"path": "moved"});
    rig.put("moved", map("a", "moved"), "");
    rig.deploy("web", moved);
    rig.await_far("a", Some("moved"));
    assert_eq!([rig.value("a"), rig.value("b"), rig.far_value("b")].map(Option::unwrap), ["1"; 3]);
}

#[test]
fn a_token_for_one_namespace_is_enough_and_is_rotated() {
    let rig = Rig::new("clusters-scoped");
    rig.put("web", map("a", "1"), "");
    rig.begin("web", to_far());
    rig.condition("web", "InvalidSpecError", "no cluster named far is known");
    let scope = json!({"namespaces": rig.live});
    rig.register("far", json!({"bearerToken": "not-a-real-token"}), scope.clone());
    rig.condition("web", "ComparisonError", "does not accept our credentials");
    rig.register("far", json!({"bearerToken": rig.far_account("first")}), scope.clone());
    rig.await_far("a", Some("1"));

    rig.register("far", json!({"bearerToken": rig.far_account("second")}), scope);
    FAR.kubectl(&["-n", &rig.live, "delete", "rolebinding", "first"], "");
    rig.put("web", map("a", "2"), "");
    rig.push("web");
    rig.put("web", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "beyond"}}), "");
    rig.repo.commit("beyond");
    rig.condition("web", "SyncError", "cluster far does not permit");
    assert!(!rig.daemon.log().contains("not-a-real-token"));
}

#[test]
fn an_exec_provider_runs_only_if_allowed_and_again_when_its_token_is_refused() {
    let (rig, folder) = (Rig::new("clusters-exec"), tempfile::tempdir().unwrap());
    let (program, token) = (folder.path().join("login"), folder.path().join("token"));
    let script = r#"token=$(cat "$1") && echo "{\"kind\": \"$KIND\", \"status\": {\"token\": \"$token\"}}""#;
    std::fs::write(&program, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    let exec = json!({"command": program, "args": [token], "env": {"KIND": "ExecCredential"}});
    rig.register("far", json!({"execProviderConfig": exec}), json!({"namespaces": rig.live}));
    rig.put("web", map("a", "1"), "");
    rig.begin("web", to_far());
    rig.condition("web", "ComparisonError", "add it to clusters.execProviders");
    rig.daemon.reconfigure(&format!("clusters: {}", json!({"execProviders": [program]})));
    rig.condition("web", "ComparisonError", "No such file");
    std::fs::write(&token, "expired").unwrap();
    rig.condition("web", "ComparisonError", "does not accept our credentials");
    std::fs::write(&token, rig.far_account("exec")).unwrap();
    rig.await_far("a", Some("1"));

    std::fs::write(&program, "#!/bin/sh\necho \"refused $*\" >&2; exit 1\n").unwrap();
    let exec = json!({"command": program, "args": ["--client-secret=hunter2one", "--password", "hunter2two"]});
    rig.register("far", json!({"execProviderConfig": exec}), json!({"namespaces": rig.live}));
    assert!(!rig.condition("web", "ComparisonError", "refused --").contains("hunter2"));
}

#[test]
fn a_client_certificate_logs_in() {
    let rig = Rig::new("clusters-certificate");
    // The sandbox's own certificate is good for clients too.
    let file = |name| STANDARD.encode(std::fs::read(FAR.kubeconfig().with_file_name(name)).unwrap());
    FAR.namespace(&rig.live);
    FAR.kubectl(
        &["create", "clusterrolebinding", "deployer", "--clusterrole=cluster-admin", "--user=windlass-sandbox"],
        "",
    );
    let tls = json!({"certData": file("server.crt"), "keyData": file("server.key")});
    rig.register("far", json!({"tlsClientConfig": tls}), json!({}));
    rig.put("web", map("a", "1"), "");
    rig.deploy("web", to_far());
    rig.await_far("a", Some("1"));
}

#[test]
fn a_cluster_that_is_silent_or_gone_is_unknown_and_holds_up_no_other() {
    let (rig, silent) = (Rig::new("clusters-silent"), TcpListener::bind("127.0.0.1:0").unwrap());
    rig.register("silent", json!({}), json!({"server": format!("https://{}", silent.local_addr().unwrap())}));
    let (brief, folder) = (Cluster::private(), tempfile::tempdir().unwrap());
    brief.namespace(&rig.live);
    let kubeconfig = folder.path().join("kubeconfig");
    std::fs::write(&kubeconfig, brief.kubectl(&["config", "view", "--flatten"], "")).unwrap();
    rig.daemon
        .reconfigure(&format!("clusters: {}", json!({"contexts": [{"name": "brief", "kubeconfigFile": kubeconfig}]})));
    ["a", "b"].iter().for_each(|name| rig.put("web", map(name, "1"), ""));
    let to = |name: &str| json!({"source": {"path": "web"}, "destination": {"server": null, "name": name}});
    rig.deploy("brief", to("brief"));
    (0..40).for_each(|n| rig.app(&format!("silent-{n}"), to("silent")));
    drop(brief);
    rig.deploy("web", json!({}));
    rig.repo.remove("web/b.yaml");
    rig.push("web");
    for (app, name) in [("brief", "brief"), ("silent-0", "silent")] {
        rig.condition(app, "ComparisonError", &format!("cannot reach cluster {name}"));
        let status = rig.refresh(app);
        assert_eq!([&status["sync"]["status"], &status["health"]["status"]], ["Unknown"; 2]);
    }
    assert_eq!(rig.refresh("brief")["resources"].as_array().unwrap().len(), 2);
    assert_eq!(rig.daemon.metric("argocd_cluster_connection_status", &[]), 1.0);
}

/// On a cluster of its own, because a broken API keeps every namespace there from being deleted.
#[test]
fn a_broken_aggregated_api_or_conversion_webhook_affects_only_its_own_kind() {
    let cluster = Cluster::private();
    let rig = Rig::with(&cluster, "clusters-broken", "");
    let widget = |version: &str, name: &str| json!({"apiVersion": version, "kind": "Widget", "metadata": {"name": name, "namespace": rig.live}});
    let mut crd: Value = serde_json::from_str(&widget_crd("converted.test")).unwrap();
    cluster.apply(&crd.to_string());
    cluster.apply(&widget("converted.test/v1", "old").to_string());
    let mut second = crd["spec"]["versions"][0].clone();
    (second["name"], second["storage"]) = ("v2".into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1/convert"}});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    cluster.apply(&crd.to_string());
    // Its Service does not exist, so the API server dials nothing.
    let service = json!({"namespace": rig.live, "name": "none"});
    let spec = json!({"group": "aggregated.test", "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1});
    cluster.apply(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.aggregated.test"}, "spec": spec}).to_string());
    wait::that("the second version", || cluster.get("/apis/converted.test/v2").is_some());
    for (app, version) in [("converted", "converted.test/v2"), ("aggregated", "aggregated.test/v1")] {
        rig.put(app, widget(version, "old"), "");
        rig.put(app, map(app, "1"), "");
        rig.begin(app, json!({}));
    }
    ["a", "b"].iter().for_each(|name| rig.put("web", map(name, "1"), ""));
    rig.deploy("web", json!({}));
    for app in ["converted", "aggregated"] {
        rig.condition(app, "ComparisonError", "Widget");
        rig.await_value(app, "1");
    }
    rig.repo.remove("web/b.yaml");
    rig.push("web");
}

#[test]
fn a_rename_keeps_the_inventory_and_a_move_carries_no_sync_or_hook_over() {
    let rig = Rig::new("clusters-moves");
    let (login, scope) =
        (json!({"bearerToken": rig.far_account("mover")}), |name: &str| json!({"name": name, "namespaces": rig.live}));
    rig.register("far", login.clone(), scope("far"));
    ["a", "b"].iter().for_each(|name| rig.put("web", map(name, "1"), ""));
    rig.put("web", map("uninstall", "1"), "hook=PostDelete");
    rig.deploy("web", to_far());
    rig.run(&["pause", "web", "--reason", "a test"]);
    rig.repo.remove("web/b.yaml").commit("prune");
    let change = |change: Value| rig.cluster.patch(&rig.app_path("web"), "test", change);
    rig.register("far", login, scope("renamed"));
    rig.condition("web", "InvalidSpecError", "no cluster named far");
    let finalizers = json!(["resources-finalizer.argocd.argoproj.io"]);
    change(json!({"metadata": {"finalizers": finalizers}, "spec": {"destination": {"name": "renamed"}}}));
    rig.run(&["sync", "web", "--prune"]);
    rig.await_far("b", None);

    rig.put("web", pod("slow"), "hook=PreSync");
    rig.repo.commit("slow");
    rig.run(&["sync", "web", "--no-wait"]);
    rig.operation("web", "Running", "PreSync hook");
    change(json!({"spec": {"destination": {"name": "in-cluster"}}}));
    rig.operation("web", "Error", "another cluster");
    rig.cluster.delete(&rig.app_path("web"));
    wait::that("the app to go", || rig.cluster.get(&rig.app_path("web")).is_none());
    assert_eq!((rig.value("uninstall"), rig.value("a"), rig.far_value("a").as_deref()), (None, None, Some("1")));
}

#[test]
fn a_server_that_turns_requests_away_is_sent_fewer_and_the_sync_needs_no_retry() {
    let rig = Rig::new("clusters-throttled");
    let flow = |kind: &str, spec: Value| {
        let metadata = json!({"name": "throttled"});
        FAR.apply(
            &json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
                .to_string(),
        );
    };
    let limited =
        json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    flow("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited}));
    let rule = json!({
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": rig.live, "name": "hasty"}}],
        "resourceRules": [{"verbs": ["patch"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
    });
    flow(
        "FlowSchema",
        json!({"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "throttled"}, "rules": [rule]}),
    );
    let schema = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/throttled";
    wait::that("the flow schema", || FAR.get(schema).unwrap()["status"]["conditions"][0]["status"] == "False");
    rig.register("far", json!({"bearerToken": rig.far_account("hasty")}), json!({"namespaces": rig.live}));
    (0..100).for_each(|number| rig.put("web", map(&format!("m{number}"), "1"), ""));
    assert!(rig.deploy("web", to_far())["operationState"]["retryCount"].is_null());
    let far = |name| rig.daemon.metric(name, &["127.0.0.1"]);
    assert!(far("windlass_api_throttled_total") > 0.0 && far("windlass_api_limit") < 32.0);
}
