//! `argocd-cm` and projects, read live.

use serde_json::{Value, json};

use crate::support::rig::*;
use crate::support::wait;

fn set_argocd_cm(rig: &Rig<'_>, data: Value) {
    let metadata = json!({"name": "argocd-cm", "namespace": rig.home});
    rig.cluster
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string());
}

#[test]
fn a_policy_that_kubectl_took_for_binary_is_reported() {
    let rig = Rig::new("cm-binary");
    let file = rig.daemon.folder.path().join("policy.csv");
    std::fs::write(&file, b"\xff\xfeg\0,\0").unwrap();
    let from = format!("--from-file={}", file.display());
    rig.cluster.kubectl(&["create", "configmap", "argocd-rbac-cm", &from, "-n", &rig.home], "");
    rig.daemon.logged("argocd-rbac-cm: policy.csv is under binaryData, which is not read; save it as UTF-8");
}

#[test]
fn the_tracking_method_can_change_under_a_running_app() {
    let rig = Rig::new("cm-tracking");
    ["a", "b"].iter().for_each(|name| rig.write_map("shop", name, "1"));
    rig.deploy("shop", json!({}));
    let metadata = || rig.get("configmaps/b").unwrap()["metadata"].take();
    set_argocd_cm(&rig, json!({"application.resourceTrackingMethod": "annotation+label", "installationID": "blue"}));
    wait::that("both marks", || metadata()["labels"]["app.kubernetes.io/instance"] == "shop");
    assert_eq!(metadata()["annotations"]["argocd.argoproj.io/installation-id"], "blue");
    set_argocd_cm(
        &rig,
        json!({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "team/app"}),
    );
    wait::that("the label alone", || {
        metadata()["labels"] == json!({"team/app": "shop"}) && metadata()["annotations"].is_null()
    });
    rig.repo.remove("shop/b.yaml");
    rig.push("shop");
    assert_eq!((rig.value("b"), rig.json(&["drift"])), (None, vec![]));
}

#[test]
fn exclusions_and_ignore_rules_hold_and_a_broken_map_keeps_its_last_good_content() {
    let rig = Rig::new("cm-rules");
    rig.write_map("shop", "a", "1");
    rig.repo.write("shop/s.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: s}}");
    rig.deploy("shop", json!({}));
    let data = json!({
        "resource.exclusions": "[{apiGroups: [''], kinds: [ServiceAccount]}]",
        "resource.customizations.ignoreDifferences.ConfigMap": "jsonPointers: [/data/value]",
        "ui.bannercontent": "hello",
    });
    set_argocd_cm(&rig, data);
    rig.condition("shop", "ExcludedResourceWarning", "ServiceAccount");
    rig.daemon.logged("ui.bannercontent");
    set_argocd_cm(&rig, json!({"resource.exclusions": "["}));
    rig.daemon.logged("keeping its last good content");
    rig.edit("a", "edited");
    rig.repo.remove("shop/s.yaml");
    rig.push("shop");
    rig.refresh("shop");
    assert_eq!((rig.value("a").unwrap().as_str(), rig.get("serviceaccounts/s").is_some()), ("edited", true));
}

#[test]
fn a_project_limits_what_its_apps_read_and_write() {
    let rig = Rig::new("cm-project");
    let project = |spec: Value| {
        let metadata = json!({"name": "team", "namespace": rig.home});
        rig.cluster.apply(
            &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata, "spec": spec})
                .to_string(),
        );
    };
    rig.write_map("shop", "a", "1");
    let outside =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "outside", "namespace": rig.home}});
    rig.repo.write("shop/outside.json", outside.to_string()).commit("first");
    rig.app("shop", json!({"project": "team"}));
    rig.condition("shop", "InvalidSpecError", "project team does not exist");
    let destinations = json!([{"server": "*", "namespace": rig.live}]);
    project(json!({"sourceRepos": ["https://git.example.com/*"], "destinations": destinations}));
    rig.condition("shop", "InvalidSpecError", "sourceRepos");
    project(json!({"sourceRepos": ["*"], "destinations": destinations}));
    rig.condition("shop", "SyncError", "destinations");
    assert_eq!((rig.cli(&["sync", "shop"]).code, rig.value("a")), (2, None));
    rig.repo.remove("shop/outside.json");
    rig.push("shop");
    assert_eq!(rig.cluster.get(&format!("/api/v1/namespaces/{}/configmaps/outside", rig.home)), None);
}
