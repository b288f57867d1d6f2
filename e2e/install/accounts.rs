//! The manifests in a real cluster. There is no kubelet, so the tests start the daemon that a Deployment describes.

use rustix::process::Signal;

use super::monitoring::{Prometheus, dashboard_queries, metrics_in_use};
use super::*;
use crate::support::cluster::cluster;
use crate::support::git_http::HttpServer;
use crate::support::repo::Repo;
use crate::support::rig::{Daemon, Rig, config_map, manual, widget_crd, with};
use crate::support::wait;

const HOME: &str = "install";
const GROUP: &str = "install.example.com";
const OBSERVER: &str = "trial-windlass";
/// These need a Cluster of Cluster API, or someone who tampers with a policy. Other tests see them exported.
const NOT_IN_THE_SCENARIO: [&str; 3] = ["windlass_machine", "windlass_nodes", "windlass_policy_restored_total"];

fn restricted_namespace(name: &str) {
    cluster().namespace(name);
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster().patch(&format!("/api/v1/namespaces/{name}"), "test", json!({"metadata": {"labels": labels}}));
}

fn release(namespace: &str, args: &[&str], values: Value) -> Result<String, String> {
    outcome(helm(&HELM, args, values).args(["--namespace", namespace]).env("KUBECONFIG", cluster().kubeconfig()))
}

/// Waits for a running Pod of this Deployment that has this container.
fn await_pod(name: &str, container: &str) {
    let path = format!("/api/v1/namespaces/{HOME}/pods?labelSelector=app.kubernetes.io/name%3D{name}");
    let has_it = |pod: &Value| pod["spec"]["containers"].as_array().unwrap().iter().any(|it| it["name"] == container);
    wait::that(&format!("a Pod of {name} with {container}"), || {
        let pods = cluster().get(&path).unwrap();
        pods["items"].as_array().unwrap().iter().any(|pod| has_it(pod) && pod["status"]["phase"] == "Running")
    });
}

/// Starts the daemon with the token and the config that this Deployment's Pods get. `more` is merged into the config.
fn start_as(name: &str, more: Value) -> Daemon {
    let (cluster, folder) = (cluster(), TempDir::new().unwrap());
    let deployment = cluster.get(&format!("/apis/apps/v1/namespaces/{HOME}/deployments/{name}")).unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    let account = format!("/api/v1/namespaces/{HOME}/serviceaccounts/{}", pod["serviceAccountName"].as_str().unwrap());
    let token = cluster.create(&format!("{account}/token"), "test", &json!({"spec": {}}))["status"]["token"].take();
    let mut kubeconfig: Value = serde_yaml::from_str(&fs::read_to_string(cluster.kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": token});
    let path = folder.path().join("kubeconfig");
    fs::write(&path, kubeconfig.to_string()).unwrap();

    let shipped = config_in(&cluster.get(&format!("/api/v1/namespaces/{HOME}/configmaps/{name}")).unwrap());
    let container = &pod["containers"][0];
    assert_eq!(shipped["listen"], format!(":{}", container["ports"][0]["containerPort"]));
    assert!(container["volumeMounts"].as_array().unwrap().iter().any(|it| it["mountPath"] == shipped["cacheDir"]));
    // The rig sets these three, to a loopback port and a temporary folder.
    let config = with(with(shipped, more), json!({"namespace": null, "listen": null, "cacheDir": null}));
    let daemon = Daemon::start_with(path, HOME, folder, &serde_yaml::to_string(&config).unwrap());
    for probe in ["livenessProbe", "readinessProbe"] {
        let request = format!("GET {}", container[probe]["httpGet"]["path"].as_str().unwrap());
        wait::that(&request, || daemon.http(&request, &[], b"").0 == 200);
    }
    daemon
}

fn widget(name: &str) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1"), "kind": "Widget", "metadata": {"name": name}})
}

/// Takes the right to define kinds, and to grant what the daemon was never granted by name.
fn write_platform(rig: &Rig) {
    let rbac = |kind: &str, rest: Value| {
        with(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": GROUP}}), rest)
    };
    let rules = json!([
        {"apiGroups": [GROUP], "resources": ["widgets"], "verbs": ["*"]},
        {"nonResourceURLs": ["/metrics"], "verbs": ["get"]},
    ]);
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": GROUP},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": rig.live}],
    });
    rig.repo.write("platform/crd.json", widget_crd(GROUP));
    for object in [rbac("ClusterRole", json!({"rules": rules})), rbac("ClusterRoleBinding", binding), widget("first")] {
        rig.write_object("platform", &object);
    }
}

fn write_chart(rig: &Rig, value: &str) {
    rig.repo.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    rig.repo.write("shop/templates/map.yaml", config_map("shop", value));
}

fn the_observer_cannot_write(observer: &Daemon) {
    let kubeconfig = observer.folder.path().join("kubeconfig");
    let write = ["--kubeconfig", kubeconfig.to_str().unwrap(), "-n", HOME, "create", "configmap", "written"];
    let refusal = cluster().try_kubectl(&write, "").unwrap_err();
    assert!(refusal.contains(&format!("{OBSERVER}\" cannot create")), "{refusal}");

    let may = |verb: &str, group: &str, resource: &str| {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let what =
            json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": HOME});
        let spec = json!({"user": format!("system:serviceaccount:{HOME}:{OBSERVER}"), "resourceAttributes": what});
        let answer =
            cluster().create("/apis/authorization.k8s.io/v1/subjectaccessreviews", "test", &json!({"spec": spec}));
        answer["status"]["allowed"] == true
    };
    assert!(may("get", "", "pods/log") && may("create", "authentication.k8s.io", "tokenreviews"));
    for (group, resource) in [("argoproj.io", "applications"), ("coordination.k8s.io", "leases"), ("", "events")] {
        assert!(!["create", "update", "patch", "delete"].iter().any(|verb| may(verb, group, resource)), "{resource}");
    }
    // A GET is enough to run a command through these.
    for resource in ["pods/exec", "pods/attach", "pods/portforward", "pods/proxy", "services/proxy", "nodes/proxy"] {
        assert!(!may("get", "", resource), "{resource}");
    }
}

#[test]
fn the_shipped_accounts_sync_and_observe_and_prometheus_fills_the_dashboard() {
    let (cluster, live) = (cluster(), format!("{HOME}-live"));
    restricted_namespace(HOME);
    cluster.namespace(&live);
    let manifests = kustomize(json!({
        "namespace": HOME, "resources": ["windlass/deploy/kustomize/base"],
        "components": ["windlass/examples/plugins/variables"],
    }));
    cluster.kubectl(&["apply", "--server-side", "--filename=-"], &manifests);
    await_pod("windlass", "variables");
    let (repo, server, secrets) = (Repo::new(), HttpServer::start(), TempDir::new().unwrap());
    // Whether a message is delivered or refused, it is counted.
    let url = secrets.path().join("url");
    fs::write(&url, server.origin()).unwrap();
    let daemon = start_as("windlass", json!({"notifications": {"slack": [{"name": "chat", "urlFile": url}]}}));
    daemon.logged("ready");
    let mut rig = Rig { daemon, cluster, home: HOME.into(), live, repo, server };

    release(HOME, &["install", "trial", CHART], with_sidecar(json!({"mode": "observe"}))).unwrap();
    await_pod(OBSERVER, "echo");
    let observer = start_as(OBSERVER, json!({}));
    let prometheus = Prometheus::scraping(&[("windlass", &rig.daemon), (OBSERVER, &observer)]);
    the_observer_cannot_write(&observer);

    write_platform(&rig);
    write_chart(&rig, "1");
    rig.deploy("platform", json!({}));
    assert!(cluster.get(&format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{GROUP}")).is_some());
    let app: Value = serde_json::from_str(&rig.manifest("shop", json!({}))).unwrap();
    let template = json!({"metadata": {"name": "{{name}}"}, "spec": app["spec"]});
    let spec = json!({"generators": [{"list": {"elements": [{"name": "shop"}]}}], "template": template});
    let set =
        json!({"apiVersion": app["apiVersion"], "kind": "ApplicationSet", "metadata": app["metadata"], "spec": spec});
    cluster.apply(&set.to_string());
    rig.await_value("shop", "1");
    rig.edit("shop", "edited");
    rig.await_value("shop", "1");

    // The daemon may change its own Deployment, and the Pod that comes of it is admitted too.
    let spec = json!({"image": "example.com/late:1", "generate": {"command": ["echo"]}});
    let head = json!({"apiVersion": "windlass.dev/v1alpha1", "kind": "ConfigManagementPlugin", "spec": spec});
    cluster.apply(&with(head, json!({"metadata": {"name": "late", "namespace": HOME}})).to_string());
    await_pod("windlass", "plugin-late");

    // A rate needs a scrape on each side of the next commit.
    prometheus.await_data("windlass_tool_duration_seconds_count{job='windlass'}");

    // The observer reads a custom resource that no app has wanted so far, though its role has no `get` for the kind.
    prometheus.await_data(&format!("argocd_app_info{{job='{OBSERVER}', name='platform', sync_status='Synced'}}"));
    cluster.apply(&with(widget("spare"), json!({"metadata": {"namespace": rig.live}})).to_string());
    rig.write_object("spare", &with(widget("spare"), json!({"spec": {"size": 2}})));
    write_chart(&rig, "2");
    rig.begin("spare", manual());
    prometheus.await_data(&format!("argocd_app_info{{job='{OBSERVER}', name='spare', sync_status='OutOfSync'}}"));
    rig.await_value("shop", "2");

    let is_out_of_reach = |text: &str| NOT_IN_THE_SCENARIO.iter().any(|name| text.contains(name));
    let is_for_observers = |text: &String| text.contains("windlass_observed_");
    for query in dashboard_queries("windlass").iter().filter(|it| !is_for_observers(it)) {
        if !prometheus.has_data(query) && !is_out_of_reach(query) {
            prometheus.await_data(query);
        }
    }
    prometheus.await_every_rule();
    prometheus.await_data("absent(ALERTS{alertname=~'WindlassDown|WindlassNoLeader'})");
    let (observed, own): (Vec<_>, Vec<_>) = metrics_in_use().into_iter().partition(is_for_observers);
    for name in own {
        match is_out_of_reach(&name) {
            true => assert!(read("docs/metrics.md").contains(&format!("`{name}`")), "there is no metric {name}"),
            false => prometheus.await_data(&name),
        }
    }

    // With nobody to heal it or to correct the status, an edit leaves the observer something to report.
    rig.daemon.stop(Signal::TERM);
    rig.edit("shop", "edited");
    let queries = dashboard_queries(OBSERVER).into_iter().filter(is_for_observers);
    queries.chain(observed).for_each(|query| prometheus.await_data(&query));
    prometheus.await_data("ALERTS{alertname='WindlassDown', job='windlass'}");
    for daemon in [&rig.daemon, &observer] {
        assert!(!daemon.log().contains("is forbidden"), "{}", daemon.log());
    }

    release(HOME, &["uninstall", "trial"], json!({})).unwrap();
    cluster.kubectl(&["delete", "--wait=false", "--filename=-"], &manifests);
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/applications.argoproj.io";
    for path in [&format!("/api/v1/namespaces/{HOME}"), crd, &rig.app_path("shop"), &rig.path("configmaps/shop")] {
        assert!(cluster.get(path).unwrap()["metadata"]["deletionTimestamp"].is_null(), "{path}");
    }
}

#[test]
fn the_chart_will_only_observe_while_argo_cds_controller_runs() {
    let (cluster, namespace) = (cluster(), "install-beside");
    cluster.namespace(namespace);
    let labels = json!({"app.kubernetes.io/component": "application-controller"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "argocd"}]}});
    let controller = |replicas: u32| {
        let metadata = json!({"name": "argocd-application-controller", "namespace": namespace, "labels": labels});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod});
        cluster.apply(
            &json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec}).to_string(),
        )
    };
    let install = |mode: &str| release(namespace, &["upgrade", "--install", "beside", CHART], json!({"mode": mode}));
    let role = || cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/beside-windlass");

    controller(1);
    let refusal = install("sync").unwrap_err();
    assert!(refusal.contains("scale statefulset/argocd-application-controller --replicas=0"), "{refusal}");
    assert_eq!(role(), None);
    install("observe").unwrap();
    assert_eq!(role().unwrap()["rules"][0]["verbs"], json!(["list", "watch"]));
    controller(0);
    install("sync").unwrap();
    assert_eq!(role().unwrap()["rules"][0]["verbs"], json!(["*"]));
}
