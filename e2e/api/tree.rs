//! An app's live objects, and the limits on reading them.

use super::*;
use crate::support::cluster::Cluster;
use crate::support::rig::{config_map, widget_crd};

fn route(what: &str, key: &Value) -> String {
    let parts =
        ["group", "kind", "namespace", "name"].map(|it| format!("{it}={}", key[it].as_str().unwrap_or_default()));
    format!("apps/web/{what}?{}", parts.join("&"))
}

fn owned(object: Value, namespace: &str, owner: &Value, uid: &Value) -> String {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": uid});
    with(object, json!({"metadata": {"namespace": namespace, "ownerReferences": [reference]}})).to_string()
}

#[test]
fn the_tree_leads_to_pods_and_their_logs_and_to_nothing_that_is_not_the_apps() {
    // Of its own, because a second Node would get the Pods of other tests' DaemonSets.
    let cluster = Cluster::private();
    let rig = Rig::with(&cluster, "api-tree", "");
    let (api, live) = (Api::of(&rig.daemon), rig.live.clone());
    let key =
        |group: &str, kind: &str, name: &str| json!({"group": group, "kind": kind, "namespace": live, "name": name});
    let spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": live}]});
    let project = json!({"metadata": {"name": "team", "namespace": rig.home}, "spec": spec});
    cluster.apply(&with(project, json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject"})).to_string());
    cluster.apply(&widget_crd("example.com"));
    rig.repo.write("web/web.json", deployment(json!({})));
    rig.write_object("web", &json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "thing"}}));
    rig.deploy("web", json!({"project": "team"}));

    let web = key("apps", "Deployment", "web");
    let sets = api.until(&route("children", &web), |all| all[0]["info"][0] == "1/1 ready");
    assert_eq!([&sets[0]["key"]["kind"], &sets[0]["leaf"]], [&json!("ReplicaSet"), &json!(false)]);
    let pods = api.get(&route("children", &sets[0]["key"]));
    assert_eq!(
        [&pods[0]["health"]["status"], &pods[0]["containers"][0], &pods[0]["info"][0]],
        ["Healthy", "web", "Running"]
    );
    let shown = api.get(&route("object", &pods[0]["key"]))["yaml"].to_string();
    assert!(shown.contains("kind: Pod") && !shown.contains("managedFields"), "{shown}");
    api.until(&route("events", &web), |all| all[0]["reason"] == "ScalingReplicaSet");

    let kubelet = HttpServer::with(HttpOptions { tls: true, ..Default::default() });
    kubelet.set_filter(|request, _| Response {
        body: [request.target.as_bytes(), b"\n\xff"].concat(),
        ..Response::empty(200)
    });
    let port: u16 = kubelet.origin().rsplit(':').next().unwrap().parse().unwrap();
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    });
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "mock"}, "status": status});
    cluster.create("/api/v1/nodes", "kubelet", &node);
    let widget = cluster.get(&format!("/apis/example.com/v1/namespaces/{live}/widgets/thing")).unwrap();
    let on_node = |name: &str| with(pod(name), json!({"spec": {"nodeName": "mock"}}));
    cluster.apply(&owned(on_node("worker"), &live, &widget, &widget["metadata"]["uid"]));
    cluster.apply(&owned(secret("hunter-1"), &live, &widget, &widget["metadata"]["uid"]));
    let made = api.until(&route("children", &key("example.com", "Widget", "thing")), |all| all[1].is_object());
    assert_eq!(each(&made, "/key/name"), ["worker", "db"]);
    assert!(!api.get(&route("object", &made[1]["key"])).to_string().contains("hunter"));
    let (status, log) =
        api.ask("GET", &(route("logs", &made[0]["key"]) + "&container=it&tailLines=7&previous=true"), "");
    assert!(status == 200 && log.starts_with(&format!("/containerLogs/{live}/worker/it?")), "{status} {log}");
    assert!(["tailLines=7", "previous=true", "limitBytes=", "\n\u{fffd}"].iter().all(|it| log.contains(it)), "{log}");
    assert!(api.refusal(400, &route("logs", &web), None).contains("only a Pod"));

    // The finalizer keeps it from the collector, which would delete it for its stale owner.
    let stale = with(on_node("stale"), json!({"metadata": {"finalizers": ["example.com/keep"]}}));
    cluster.apply(&owned(stale, &live, &widget, &json!("00000000-0000-0000-0000-000000000000")));
    cluster.apply(&with(on_node("stranger"), json!({"metadata": {"namespace": live}})).to_string());
    for name in ["stale", "stranger", "absent", ".."] {
        for what in ["object", "children", "events", "logs"] {
            assert!(api.refusal(404, &route(what, &key("", "Pod", name)), None).contains("is not this app's"));
        }
    }

    // An app that cannot be rendered keeps its inventory, whoever wrote that.
    let elsewhere = json!({"version": "v1", "kind": "ConfigMap", "namespace": rig.home, "name": "private"});
    let disguised = json!({"version": "v1", "kind": "Node", "namespace": live, "name": "mock"});
    let map: Value = serde_yaml::from_str(&config_map("private", "1")).unwrap();
    cluster.apply(&with(map, json!({"metadata": {"namespace": rig.home}})).to_string());
    rig.app("web", json!({"project": "team", "source": {"path": "absent"}}));
    rig.condition("web", "ComparisonError", "absent");
    cluster.patch(&rig.app_path("web"), "owner", json!({"status": {"resources": [elsewhere, disguised]}}));
    api.until("apps/web", |app| app["application"]["status"]["resources"].to_string().contains("private"));
    for key in [&elsewhere, &disguised] {
        api.refusal(404, &route("object", key), None);
    }
}

#[test]
fn a_projects_account_bounds_what_its_apps_show() {
    let rig = Rig::new("api-account");
    let api = Api::of(&rig.daemon);
    let accounts = json!([{"server": "*", "namespace": "*", "defaultServiceAccount": "deployer"}]);
    let everywhere = json!([{"server": "*", "namespace": "*"}]);
    let spec = json!({"sourceRepos": ["*"], "destinations": everywhere, "destinationServiceAccounts": accounts});
    let project = json!({"metadata": {"name": "team", "namespace": rig.home}, "spec": spec});
    rig.cluster.apply(&with(project, json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject"})).to_string());
    let theirs: Value = serde_yaml::from_str(&config_map("theirs", "private")).unwrap();
    rig.cluster.apply(&with(theirs, json!({"metadata": {"namespace": rig.live}})).to_string());
    rig.write_map("web", "theirs", "a stub");
    rig.settled("web", "OutOfSync", &rig.begin("web", with(manual(), json!({"project": "team"}))));

    let key = json!({"kind": "ConfigMap", "namespace": rig.live, "name": "theirs"});
    let diff = api.until("apps/web/diff", |all| all[0].is_object()).to_string();
    assert!(diff.contains("account may not read") && !diff.contains("private"), "{diff}");
    for what in ["object", "children", "events"] {
        api.refusal(404, &route(what, &key), None);
    }
    let account = format!("--serviceaccount={}:deployer", rig.live);
    rig.cluster.kubectl(&["-n", &rig.live, "create", "role", "read", "--verb=get", "--resource=configmaps"], "");
    rig.cluster.kubectl(&["-n", &rig.live, "create", "rolebinding", "read", "--role=read", &account], "");
    api.until(&route("object", &key), |shown| shown["yaml"].to_string().contains("private"));
    assert!(api.refusal(403, &route("events", &key), None).contains("service account"));
}
