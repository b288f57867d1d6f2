//! `windlass migrate` against a real API server.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{account, migrate};
use crate::support::rig::*;

const SECRET: &str = "hunter2";

fn make(rig: &Rig<'_>, kind: &str, name: &str, rest: Value) {
    let head = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": rig.home}});
    rig.cluster.apply(&with(head, rest).to_string());
}

fn program(rig: &Rig<'_>, name: &str, replicas: u32, env: Value) {
    let container =
        json!({"image": "quay.io/argoproj/argocd:v3.4.2", "args": [format!("/usr/local/bin/{name}")], "env": env});
    let change = json!({"metadata": {"name": name, "namespace": rig.home}, "spec": {"replicas": replicas}});
    rig.cluster.apply(&with(serde_json::from_str(&deployment(container)).unwrap(), change).to_string());
}

#[test]
fn an_installation_gives_a_valid_config_and_a_list_with_no_secret_in_either() {
    // The daemon only installs the kinds.
    let mut rig = Rig::new("migrate-read");
    rig.daemon.stop(Signal::TERM);
    let nowhere = rig.cli(&["migrate"]);
    assert!(nowhere.code == 2 && nowhere.stderr.contains("has no ConfigMap argocd-cm"), "{}", nowhere.stderr);

    make(&rig, "ConfigMap", "argocd-cm", json!({"data": {"timeout.reconciliation": "3m"}}));
    program(&rig, "argocd-application-controller", 1, json!([]));
    program(&rig, "argocd-repo-server", 0, json!([{"name": "SOPS_AGE_KEY", "value": SECRET}]));
    let confined = rig.cli(&["migrate"]);
    assert!(confined.code == 1 && confined.stderr.contains("RBAC confines this Argo CD"), "{}", confined.stderr);
    let binding = ["create", "clusterrolebinding", &rig.home, "--clusterrole=cluster-admin"];
    rig.cluster.kubectl(&[&binding[..], &["--serviceaccount=migrate-read:default"]].concat(), "");
    let stock = rig.cli(&["migrate"]);
    let stop = "kubectl -n migrate-read scale deployment/argocd-application-controller --replicas=0";
    assert!(
        stock.code == 0 && stock.stderr.contains(stop) && stock.stderr.contains("0 unsupported"),
        "{}",
        stock.stderr
    );

    let own =
        json!({"timeout.reconciliation": "3m", "resource.customizations.actions.apps_Deployment": "definitions: []"});
    make(&rig, "ConfigMap", "argocd-cm", json!({"data": own}));
    make(&rig, "ConfigMap", "argocd-cmd-params-cm", json!({"data": {"application.namespaces": "migrate-read-l*"}}));
    make(&rig, "ConfigMap", "argocd-notifications-cm", json!({"data": {"service.slack": format!("token: {SECRET}")}}));
    rig.repository_secret("lfs", json!({"url": "https://git.example.com/a", "password": SECRET, "enableLfs": "true"}));
    let login = json!({"execProviderConfig": {"command": "gke-login", "env": {"KEY": SECRET}}}).to_string();
    let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
    let cluster = json!({"server": "https://127.0.0.1:1", "config": login});
    make(&rig, "Secret", "edge", json!({"metadata": {"labels": labels}, "stringData": cluster}));
    let certificate = json!({"group": "cert-manager.io", "version": "v1", "kind": "Certificate", "name": "a"});
    let status = json!({"sync": {"status": "Synced"}, "resources": [certificate]});
    rig.cluster.apply(&rig.manifest("tenant", json!({"metadata": {"namespace": rig.live}, "status": status})));
    let hydrator = json!({
        "drySource": {"repoURL": "https://git.example.com/a", "path": ".", "targetRevision": "main"},
        "syncSource": {"path": "out", "targetBranch": "out"},
    });
    rig.app("hydrated", json!({"source": null, "sourceHydrator": hydrator}));

    let Ran { code, stdout, stderr } = rig.cli(&["migrate"]);
    assert_eq!(code, 1, "{stderr}");
    for text in [
        "unsupported: Lua actions are not offered\n  in argocd-cm: resource.customizations.actions.apps_Deployment\n",
        "in argocd-notifications-cm: service.slack",
        "does not act on enableLfs\n  in Secret migrate-read/lfs",
        "in Application migrate-read/hydrated: spec.sourceHydrator",
        "unsupported: cert-manager.io/Certificate would lose Argo CD's health script",
        "in Application migrate-read-live/tenant",
        "targetRevision: v3.4.2, path: resource_customizations}",
        "argocd-repo-server: SOPS_AGE_KEY",
    ] {
        assert!(stderr.contains(text), "{text:?} is not in {stderr}");
    }
    let config: Value = serde_yaml::from_str(&stdout).unwrap();
    let expected = json!({
        "namespace": rig.home, "mode": "observe", "applicationNamespaces": ["migrate-read-l*"],
        "git": {"pollInterval": "180s"}, "clusters": {"execProviders": ["gke-login"], "clusterApiNamespaces": []},
    });
    assert_eq!(config, expected);
    let (file, kubeconfig) =
        (rig.daemon.folder.path().join("printed.yaml"), rig.daemon.folder.path().join("kubeconfig"));
    std::fs::write(&file, &stdout).unwrap();
    let checked = Command::new(WINDLASS).arg("check").arg(&file).output().unwrap();
    assert!(checked.status.success() && checked.stderr.is_empty(), "{checked:?}");

    let as_json = rig.cli(&["migrate", "-o", "json"]);
    let all: Value = serde_json::from_str(&as_json.stdout).unwrap();
    assert_eq!((as_json.code, &all["config"], &all["findings"][0]["level"]), (1, &expected, &json!("unsupported")));
    assert!([stdout, stderr, as_json.stdout].iter().all(|text| !text.contains(SECRET)));

    account(rig.cluster, &rig.home, "nobody", &kubeconfig);
    let blind = migrate(&kubeconfig, &["-n", &rig.home]);
    let is_told =
        ["not read: the Secrets: ", "not read: the Applications: ", "incomplete"].map(|it| blind.stderr.contains(it));
    assert_eq!((blind.code, is_told), (2, [true; 3]), "{}", blind.stderr);
}
