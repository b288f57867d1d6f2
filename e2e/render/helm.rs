//! Helm 3 and 4, and charts from elsewhere.

use super::*;
use crate::support::registry::{ChartRepo, Registry, chart_archive};

const APP: &[&str] = &["app.yaml"];
const WITH_CONFIG: &[&str] = &["app.yaml", "--config", "windlass.yaml"];

/// A chart in `repo/chart` whose one ConfigMap has this `data`.
pub fn chart(work: &Workspace, data: &str) {
    work.write("repo/chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    work.write("repo/chart/templates/map.yaml", format!("{}data:\n  {data}\n", config_map("web")));
}

fn archive(name: &str, version: &str) -> Vec<u8> {
    let metadata = format!("{{apiVersion: v2, name: {name}, version: {version}}}");
    let template = config_map("'{{ .Chart.Name }}-{{ .Chart.Version }}'");
    chart_archive(&[("Chart.yaml", &metadata), ("templates/map.yaml", &template)])
}

#[test]
fn both_helms_get_every_kind_of_value_in_argo_cds_order() {
    let work = Workspace::new();
    let fields = "{{ toJson .Values | quote }}\n  helm: '{{ .Capabilities.HelmVersion.Version | trunc 2 }}'";
    let release = "'{{ .Release.Name }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }}'";
    chart(&work, &format!("values: {fields}\n  release: {release}"));
    work.write("repo/chart/values.yaml", "{a: chart, b: chart, c: chart, d: chart, dropped: {x: 1, y: 2}}");
    work.write("repo/env/prod.yaml", "{b: file, c: file, d: file}");
    work.write("repo/env/motd", "hello, world");
    work.write(
        "windlass.yaml",
        json!({"render": {"helm": {"versions": {"v3": {"path": program("helm3")}}}}}).to_string(),
    );
    for version in ["v3", "v4"] {
        let parameters = json!([
            {"name": "d", "value": "a,,b,$ARGOCD_APP_NAME"}, {"name": "n", "value": "7"},
            {"name": "s", "value": "7", "forceString": true},
        ]);
        let helm = json!({
            "version": version, "valueFiles": ["../env/*.yaml", "gone.yaml"], "ignoreMissingValueFiles": true,
            "valuesObject": {"c": "inline", "d": "inline", "dropped": {"x": null}}, "parameters": parameters,
            "fileParameters": [{"name": "f", "path": "/env/motd"}], "releaseName": "shop", "kubeVersion": "1.29.0",
        });
        let data = work.app(json!({"path": "chart", "helm": helm})).data(WITH_CONFIG);
        let expected = json!({
            "a": "chart", "b": "file", "c": "inline", "d": "a,,b,web", "n": 7, "s": "7", "f": "hello, world",
            "dropped": {"true": 2},
        });
        assert_eq!(serde_json::from_str::<Value>(data["values"].as_str().unwrap()).unwrap(), expected);
        assert_eq!((&data["helm"], &data["release"]), (&json!(version), &json!("shop shop 29")));
    }
    work.app(json!({"path": "chart", "helm": {"version": "v2"}})).refuses(APP, "no Helm is set up as \"v2\"");
}

#[test]
fn a_source_can_add_no_flag_and_reaches_no_shell() {
    let work = Workspace::new();
    chart(&work, "values: {{ toJson .Values | quote }}");
    work.write("repo/chart/--version", "file: read");
    let parameters = json!([{"name": "--post-renderer", "value": "false"}, {"name": "a", "value": "`id`; b --help"}]);
    work.app(json!({"path": "chart", "helm": {"valueFiles": ["--version"], "parameters": parameters}}));
    let values: Value = serde_json::from_str(work.data(APP)["values"].as_str().unwrap()).unwrap();
    assert_eq!(values, json!({"--post-renderer": false, "a": "`id`; b --help", "file": "read"}));
}

#[test]
fn a_folder_is_rendered_by_its_tool_and_says_which() {
    let work = Workspace::new();
    chart(
        &work,
        "a: '{{ .Release.Name }} {{ .Capabilities.APIVersions.Has \"a.io/v1/A\" }} {{ lookup \"v1\" \"Pod\" \"\" \"\" }}'",
    );
    let output = work.command(&["repo/chart", "-v", "--api-versions", "a.io/v1,a.io/v1/A"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(said.contains("repo/chart: Helm: found Chart.yaml") && said.contains("calls `lookup`"), "{said}");
    assert!(stdout(output).contains("chart true map[]"));
    work.write("repo/plain/MyChart.yaml", config_map("a"));
    assert_eq!(work.names(&["repo/plain"]), ["a"]);
}

#[test]
fn charts_and_dependencies_come_from_repositories_and_registries() {
    let (work, charts, registry) = (Workspace::new(), ChartRepo::with_login("bot", "s3cret"), Registry::start());
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        charts.add_chart("db", version, &archive("db", version));
        registry.push_chart("team/cache", version, &archive("cache", version));
    }
    work.write("password", "s3cret");
    let login = json!({"url": charts.url(), "username": "bot", "passwordFile": "password"});
    work.write("windlass.yaml", json!({"git": {"credentials": [login]}}).to_string());
    work.app(json!({"repoURL": charts.url(), "chart": "db", "targetRevision": "1.x"}));
    assert_eq!(work.names(WITH_CONFIG), ["db-1.1.0"]);
    work.refuses(APP, "wants credentials");
    let team = format!("{}/team", registry.host());
    assert_eq!(work.app(json!({"repoURL": team, "chart": "cache", "targetRevision": "*"})).names(APP), ["cache-2.0.0"]);
    let whole = json!({"repoURL": format!("oci://{team}/cache"), "path": ".", "targetRevision": "1.0.0"});
    assert_eq!(work.app(whole).names(APP), ["cache-1.0.0"]);

    let dependencies = |db: &str| {
        json!([
            {"name": "db", "version": db, "repository": charts.url()},
            {"name": "cache", "version": "2.0.0", "repository": format!("oci://{team}"), "alias": "fast"},
            {"name": "lib", "version": "0.1.0", "repository": "file://../lib"},
        ])
    };
    let metadata = json!({"apiVersion": "v2", "name": "web", "version": "1.0.0", "dependencies": dependencies("^1")});
    work.write("repo/chart/Chart.yaml", metadata.to_string());
    work.write("repo/lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 0.1.0}");
    work.write("repo/lib/templates/a.yaml", config_map("lib"));
    assert_eq!(work.app(json!({"path": "chart"})).names(WITH_CONFIG), ["db-1.1.0", "fast-2.0.0", "lib"]);
    work.write("repo/chart/Chart.lock", json!({"dependencies": dependencies("1.0.0")}).to_string());
    assert_eq!(work.app(json!({"path": "chart"})).names(WITH_CONFIG), ["db-1.0.0", "fast-2.0.0", "lib"]);
    work.write("repo/chart/Chart.lock", json!({"dependencies": dependencies("2.0.0")}).to_string());
    work.app(json!({"path": "chart"})).refuses(WITH_CONFIG, "out of date for db; run `helm dependency update`");
}

#[test]
fn helms_own_message_arrives_without_secrets_or_temporary_paths() {
    let work = Workspace::new();
    chart(&work, "a: {{ fail (printf \"bad: %s %s %s\" .Values.db.password .Values.apiToken .Values.host) }}");
    work.write("repo/chart/broken.yaml", "a: [1");
    let parameters = json!([{"name": "apiToken", "value": "t0,ken"}, {"name": "host", "value": "db.local"}]);
    work.app(json!({"path": "chart", "helm": {"values": "db: {password: hunter2}", "parameters": parameters}}));
    let message = work.refuses(APP, "Application web (app.yaml:1): helm failed on chart: ");
    assert!(
        message.contains("web/templates/map.yaml:6") && message.ends_with("bad: (hidden) (hidden) db.local\n"),
        "{message}"
    );
    work.app(json!({"path": "chart", "helm": {"valueFiles": ["broken.yaml"]}}))
        .refuses(APP, "parse chart/broken.yaml: ");
    work.write("windlass.yaml", "render: {helm: {path: ./gone/helm}}");
    work.refuses(WITH_CONFIG, "install it, or set render.helm.path");
}
