//! Helm, Kustomize and Jsonnet apps, from push to cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::support::cluster::cluster;
use crate::support::git_http::{HttpOptions, HttpServer};
use crate::support::repo::Repo;
use crate::support::rig::{Rig, condition, config_map, manual, widget_crd};
use crate::support::wait;

/// A chart of one ConfigMap, which has the release's name and this value.
pub fn write_chart(rig: &Rig<'_>, folder: &str, value: &str) {
    rig.repo.write(&format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}");
    let template = config_map("{{ .Release.Name }}", "@").replace("'@'", value);
    rig.repo.write(&format!("{folder}/templates/map.yaml"), template);
}

/// How often any tool has run.
pub fn runs(rig: &Rig<'_>) -> f64 {
    rig.daemon.metric("windlass_tool_duration_seconds_count", &[])
}

/// Makes the project `team`, which permits only these repositories.
pub fn team_project(rig: &Rig<'_>, repos: &[&str]) {
    let spec = json!({"sourceRepos": repos, "destinations": [{"server": "*", "namespace": "*"}]});
    let metadata = json!({"name": "team", "namespace": rig.home});
    rig.cluster.apply(
        &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata, "spec": spec})
            .to_string(),
    );
}

/// Has the daemon run this script for Kustomize, with one more key under `render`.
fn stand_in_for_kustomize(rig: &Rig<'_>, script: &str, setting: &str) {
    let tool = rig.daemon.folder.path().join("kustomize");
    fs::write(&tool, format!("#!/bin/sh\n[ $1 = version ] && exec echo v5.8.0\n{script}\n")).unwrap();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    rig.daemon.reconfigure(&format!("render: {{kustomize: {{path: ./kustomize}}, {setting}}}"));
    rig.daemon.logged("reloaded the config");
}

#[test]
fn the_status_names_the_tool_and_a_broken_chart_keeps_the_last_good_state() {
    let rig = Rig::new("tool-status");
    write_chart(&rig, "web", "'one{{ lookup \"v1\" \"Pod\" \"\" \"\" | len }}'");
    rig.repo.write("web/templates/test.yaml", crate::support::rig::annotated_map("test", "helm.sh/hook: test"));
    let status = rig.deploy("web", json!({}));
    assert_eq!((&status["sourceType"], status["conditions"].as_array().unwrap().len()), (&json!("Helm"), 1));
    assert!(condition(&status, "RenderWarning").unwrap().contains("calls `lookup`"));
    assert!(rig.run(&["status", "web"]).contains("Helm: found web/Chart.yaml"));

    write_chart(&rig, "web", "{{ required \"give a size\" .Values.size }}");
    rig.repo.commit("break");
    let message = rig.condition("web", "ComparisonError", "helm failed on web: ");
    assert!(message.ends_with("(web/templates/map.yaml:6:12): give a size"), "{message}");
    assert_eq!(
        (rig.refresh("web")["resources"][0]["name"].clone(), rig.value("web").unwrap()),
        (json!("web"), "one0".into())
    );
    assert_eq!(rig.daemon.metric("windlass_tool_failures_total", &["helm"]), 1.0);
    rig.repo.write("web/values.yaml", "size: two");
    assert!(rig.push("web")["conditions"].is_null());
    assert_eq!(rig.value("web").unwrap(), "two");
}

#[test]
fn a_chart_sees_the_clusters_version_and_its_new_kinds() {
    let rig = Rig::new("capabilities");
    let has = |api| format!("{{{{ .Capabilities.APIVersions.Has \"{api}\" }}}}");
    let apis = [has("apps/v1/Deployment"), has("capabilities.example.com/v1/Widget")].join(" ");
    write_chart(&rig, "web", &format!("{{{{ .Capabilities.KubeVersion.Version }}}} {apis}"));
    rig.deploy("web", json!({}));
    let version = rig.cluster.get("/version").unwrap()["gitVersion"].take();
    let version = version.as_str().unwrap().split(['-', '+']).next().unwrap();
    assert_eq!(rig.value("web").unwrap(), format!("{version} true false"));
    rig.repo.write("crds/widget.json", widget_crd("capabilities.example.com"));
    rig.deploy("crds", json!({}));
    rig.await_value("web", &format!("{version} true true"));
}

#[test]
fn a_chart_and_its_values_on_one_branch_are_always_from_one_commit() {
    let rig = Rig::new("one-commit");
    let push = |round: usize| {
        write_chart(&rig, "chart", &format!("'{round} {{{{ .Values.round }}}}'"));
        rig.repo.write("env/values.yaml", format!("round: {round}")).commit("change")
    };
    let (url, mut revision) = (rig.server.url(&rig.repo), push(0));
    let chart = json!({"repoURL": url, "path": "chart", "helm": {"valueFiles": ["$values/env/values.yaml"]}});
    let values = json!({"repoURL": format!("{url}/"), "targetRevision": "main", "ref": "values"});
    rig.app("web", json!({"source": null, "sources": [chart, values]}));
    for round in 1..15 {
        revision = push(round);
        if let Some(value) = rig.value("web") {
            assert!(value.split_once(' ').is_some_and(|(chart, values)| chart == values), "{value}");
        }
    }
    let status =
        rig.status("web", "synced", |it| it["sync"]["status"] == "Synced" && it["sync"]["revisions"][0] == revision);
    assert!(status["history"].as_array().unwrap().iter().all(|it| it["revisions"][0] == it["revisions"][1]));
    assert_eq!((rig.value("web").unwrap(), &status["sourceTypes"]), ("14 14".into(), &json!(["Helm", "Directory"])));
}

#[test]
fn a_sync_of_another_revision_renders_that_revision() {
    let rig = Rig::new("tool-revision");
    write_chart(&rig, "web", "'one {{ .Values.commit }}'");
    let first = rig.repo.commit("one");
    write_chart(&rig, "web", "'two {{ .Values.commit }}'");
    let second = rig.repo.commit("two");
    let parameter = json!({"name": "commit", "value": "$ARGOCD_APP_REVISION", "forceString": true});
    rig.app("web", json!({"source": {"helm": {"parameters": [parameter]}}, "syncPolicy": manual()["syncPolicy"]}));
    rig.run(&["sync", "web", "--revision", &first]);
    assert_eq!(rig.value("web").unwrap(), format!("one {first}"));
    rig.settled("web", "OutOfSync", &second);
    let third = rig.repo.commit("nothing");
    rig.run(&["sync", "web"]);
    assert_eq!(rig.value("web").unwrap(), format!("two {third}"));
}

#[test]
fn a_remote_base_follows_its_branch_and_gets_a_login_only_if_the_project_permits_it() {
    let (rig, bases) = (Rig::new("remote-base"), Repo::new());
    let private = HttpServer::with(HttpOptions { login: Some(("bot", "s3cret")), ..HttpOptions::default() });
    bases
        .write("base/kustomization.yaml", "resources: [a.yaml]")
        .write("base/a.yaml", config_map("a", "1"))
        .commit("one");
    let (own, url) = (rig.server.url(&rig.repo), private.url(&bases));
    rig.repository_secret("bases", json!({"url": url, "username": "bot", "password": "s3cret"}));
    team_project(&rig, &[&own]);
    rig.repo.write("web/kustomization.yaml", format!("resources: ['{url}//base?ref=main']")).commit("one");
    rig.app("web", json!({"project": "team"}));
    rig.condition("web", "ComparisonError", "wants credentials");
    team_project(&rig, &[&own, &url]);
    rig.await_value("a", "1");
    bases.write("base/a.yaml", config_map("a", "2")).commit("two");
    rig.await_value("a", "2");
    bases.write("README.md", "hello").commit("three");
    private.set_down(true);
    rig.condition("web", "ComparisonError", "going by what was last fetched");
    assert_eq!((rig.value("a").unwrap(), runs(&rig)), ("2".into(), 2.0));
}

#[test]
fn a_render_that_hangs_holds_up_neither_other_apps_nor_its_own_fix() {
    let rig = Rig::with(cluster(), "hanging", "");
    stand_in_for_kustomize(&rig, "grep -q hang a.yaml && sleep 600\ncat a.yaml", "timeout: 10m");
    let apps = ["a", "b", "c", "d"];
    let write = |app: &str, value| {
        rig.repo.write(&format!("{app}/kustomization.yaml"), "resources: [a.yaml]");
        rig.repo.write(&format!("{app}/a.yaml"), config_map(app, value));
    };
    apps.iter().for_each(|app| write(app, "hang"));
    rig.repo.commit("hang");
    apps.iter().for_each(|app| rig.app(app, json!({})));
    let running = || fs::read_dir(rig.daemon.folder.path().join("cache/scratch")).map_or(0, Iterator::count);
    wait::that("the renders to begin", || running() >= 2);
    write("quick", "1");
    rig.deploy("quick", json!({}));
    apps.iter().for_each(|app| write(app, "fixed"));
    rig.repo.commit("fix");
    apps.iter().for_each(|app| rig.await_value(app, "fixed"));
    wait::that("the temporary folders to go", || running() == 0);
}

#[test]
fn a_slow_render_does_not_prune_what_has_moved_away_and_back() {
    let rig = Rig::new("move-and-back");
    let (folder, gate) = (rig.daemon.folder.path(), rig.daemon.folder.path().join("gate/shut"));
    fs::create_dir(folder.join("gate")).unwrap();
    let wait_for_gate = format!("while [ -e {} ]; do sleep 0.05; done", gate.display());
    stand_in_for_kustomize(&rig, &format!("{wait_for_gate}\ncat a.yaml"), "grants: [{tool: kustomize, paths: [gate]}]");
    let write = |round: &str, more: &str| {
        rig.repo.write("slow/a.yaml", format!("{}---\n{more}", config_map("a", round))).commit("change")
    };
    let mover = config_map("mover", "1");
    rig.repo.write("slow/kustomization.yaml", "resources: [a.yaml]");
    rig.write_map("quick", "b", "1");
    write("first", &mover);
    ["slow", "quick"].iter().for_each(|app| _ = rig.deploy(app, json!({})));
    let before = rig.uid("configmaps/mover");

    // A render that is overtaken twice is used whatever has been pushed since.
    fs::write(&gate, "").unwrap();
    for (round, more) in [("round-1", &*mover), ("round-2", &mover), ("round-3", "")] {
        if more.is_empty() {
            rig.repo.write("quick/mover.yaml", &mover);
        }
        write(round, more);
        let is_staged = || Command::new("grep").args(["-rqs", round]).arg(folder.join("cache/scratch")).status();
        wait::that("the render to begin", || is_staged().unwrap().success());
    }
    rig.repo.remove("quick/mover.yaml");
    let last = write("last", &mover);
    rig.synced("quick", &last);
    fs::remove_file(gate).unwrap();
    rig.synced("slow", &last);
    assert_eq!(rig.uid("configmaps/mover"), before);
}

#[test]
fn a_render_with_a_grant_is_tried_again_after_it_fails() {
    let rig = Rig::new("granted-retry");
    let (folder, key) = (rig.daemon.folder.path(), rig.daemon.folder.path().join("keys/a.yaml"));
    fs::create_dir(folder.join("keys")).unwrap();
    stand_in_for_kustomize(&rig, &format!("cat {}", key.display()), "grants: [{tool: kustomize, paths: [keys]}]");
    rig.repo.write("web/kustomization.yaml", "resources: []").commit("one");
    rig.app("web", json!({}));
    rig.condition("web", "ComparisonError", "No such file");
    fs::write(key, config_map("a", "1")).unwrap();
    rig.refresh("web");
    rig.await_value("a", "1");
    assert!(!folder.join("cache/renders").exists());
}

#[test]
fn an_object_is_kept_while_a_chart_that_it_may_have_moved_to_is_broken() {
    let rig = Rig::new("move-to-chart");
    ["stays", "new"].iter().for_each(|name| rig.write_map("old", name, "1"));
    rig.deploy("old", json!({}));
    let uid = || rig.get("configmaps/new").unwrap()["metadata"]["uid"].clone();
    let before = uid();
    write_chart(&rig, "chart", "{{ .Values.typo.size }}");
    rig.repo.commit("add the chart");
    rig.app("new", json!({"source": {"path": "chart"}}));
    rig.condition("new", "ComparisonError", "helm failed");
    rig.repo.remove("old/new.yaml").commit("move");
    rig.condition("old", "DeletionHeldWarning", "");
    write_chart(&rig, "chart", "'2'");
    rig.push("old");
    rig.await_value("new", "2");
    assert_eq!(uid(), before);
}
