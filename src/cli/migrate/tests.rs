use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::model::key::Gvk;
use crate::model::live::Live;

fn live(api_version: &str, kind: &str, name: &str, mut object: Value) -> Live {
    json_patch::merge(&mut object, &json!({"metadata": {"name": name, "namespace": "argocd"}}));
    Live::parse(&Gvk::new(api_version, kind), &object.to_string()).unwrap()
}

impl Installation {
    fn stock() -> Self {
        let it = Self { namespace: "argocd".into(), ..Self::default() };
        it.with_program("application-controller", json!({}), json!({})).with_program(
            "repo-server",
            json!({}),
            json!({}),
        )
    }

    /// It is stopped, and takes the place of any earlier one.
    fn with_program(mut self, name: &str, mut container: Value, mut pod: Value) -> Self {
        let mut own =
            json!({"command": [format!("/usr/local/bin/argocd-{name}")], "image": "quay.io/argoproj/argocd:v3.1.0"});
        json_patch::merge(&mut own, &container.take());
        pod["containers"] =
            [own].into_iter().chain(pod["containers"].as_array().cloned().unwrap_or_default()).collect();
        let workload = live("apps/v1", "Deployment", name, json!({"spec": {"replicas": 0, "template": {"spec": pod}}}));
        self.workloads.insert(0, (workload.key.clone(), workload.to_value()));
        self
    }

    fn with_map(mut self, name: &str, data: Value) -> Self {
        self.found.config_maps.push(Arc::new(live("v1", "ConfigMap", name, json!({"data": data}))));
        self
    }

    fn with_app(mut self, name: &str, change: Value) -> Self {
        let source = json!({"repoURL": "https://git.example.com/ops.git", "path": "."});
        let spec = json!({"project": "default", "source": source, "destination": {"name": "in-cluster"}});
        let mut app = json!({"spec": spec, "status": {"sync": {"status": "Synced"}}});
        json_patch::merge(&mut app, &change);
        self.apps.push(live("argoproj.io/v1alpha1", "Application", name, app));
        self
    }

    fn with_set(mut self, generators: Value) -> Self {
        let spec = json!({"project": "default", "destination": {"name": "in-cluster"}});
        let set = json!({"spec": {"generators": generators, "template": {"metadata": {"name": "a"}, "spec": spec}}});
        self.sets.push(live("argoproj.io/v1alpha1", "ApplicationSet", "all", set));
        self
    }

    /// The config, and a line for each place of each finding.
    fn examined(&self) -> (Value, Vec<String>) {
        let mut report = Report::default();
        let draft = examine(self, &mut report).unwrap();
        assert_eq!(serde_yaml::from_str::<Value>(&draft.text()).unwrap(), draft.value());
        let findings = report.findings();
        let lines = findings
            .iter()
            .flat_map(|it| it.places.iter().map(move |at| format!("{:?} {at} | {}", it.level, it.message)));
        (draft.value(), lines.collect())
    }
}

#[track_caller]
fn assert_starts(lines: &[String], starts: &[&str]) {
    let is_there = |start: &&str| lines.iter().any(|line| line.starts_with(start));
    assert!(lines.len() == starts.len() && starts.iter().all(is_there), "{lines:#?}");
}

#[test]
fn a_stock_installation_has_nothing_unsupported() {
    let tuning = json!({"resource.customizations.ignoreResourceUpdates.all": "jsonPointers: [/status]", "exec.enabled": "false"});
    let defaults = json!({"hydrator.enabled": "false", "otlp.address": "", "redis.server": "redis:6379"});
    let installation = Installation::stock().with_map("argocd-cm", tuning).with_map("argocd-cmd-params-cm", defaults);
    let (config, lines) = installation.with_app("shop", json!({})).examined();
    assert_eq!(config, json!({"namespace": "argocd", "mode": "observe", "clusters": {"clusterApiNamespaces": []}}));
    assert_starts(
        &lines,
        &["Note argocd-cm: resource.customizations.ignoreRes", "Note argocd-cmd-params-cm: redis.server"],
    );
}

#[test]
fn a_flag_comes_before_a_variable_and_that_before_the_config_map() {
    let stored = json!({"controller.sync.timeout.seconds": "60", "controller.log.level": "debug", "application.namespaces": "a"});
    let referred = json!({"configMapKeyRef": {"name": "other", "key": "teams"}});
    let env = json!([
        {"name": "ARGOCD_APPLICATION_CONTROLLER_SYNC_TIMEOUT", "value": "120"},
        {"name": "ARGOCD_APPLICATION_NAMESPACES", "valueFrom": referred},
    ]);
    let installation = Installation::stock()
        .with_map("argocd-cmd-params-cm", stored)
        .with_map("argocd-cm", json!({"timeout.reconciliation": "0s"}))
        .with_map("other", json!({"teams": "team-*, ops"}))
        .with_program(
            "application-controller",
            json!({"args": ["--sync-timeout", "900", "--hydrator-enabled"], "env": env}),
            json!({}),
        )
        .with_program("applicationset-controller", json!({"args": ["--policy=create-only"]}), json!({}))
        .with_program("repo-server", json!({"env": [{"name": "ARGOCD_EXEC_TIMEOUT", "value": "soon"}]}), json!({}));
    let (config, lines) = installation.examined();
    assert_eq!((&config["sync"]["timeout"], &config["log"]["level"]), (&json!("900s"), &json!("debug")));
    assert_eq!(
        (&config["applicationNamespaces"], &config["git"]),
        (&json!(["team-*", "ops"]), &json!({"pollInterval": "manual"}))
    );
    let timeout = "Unsupported Deployment argocd/repo-server: ARGOCD_EXEC_TIMEOUT | this is no duration";
    let hydrator = "Unsupported Deployment argocd/application-controller: --hydrator-enabled | the source hydrator";
    let policy = "Unsupported Deployment argocd/applicationset-controller: --policy | this is read only from";
    assert_starts(&lines, &[timeout, timeout, hydrator, policy]);
}

#[test]
fn only_kinds_that_have_no_other_script_or_equal_check_lose_theirs() {
    let kinds = [
        "cert-manager.io/Certificate",
        "argoproj.io/Rollout",
        "s3.aws.upbound.io/Bucket",
        "batch/CronJob",
        "example.com/Widget",
        "cluster.x-k8s.io/Machine",
    ];
    let entries =
        kinds.map(|name| name.split_once('/').map(|(group, kind)| json!({"group": group, "kind": kind, "name": "a"})));
    let own = json!({"resource.customizations.health.argoproj.io_Rollout": "return {status = 'Healthy'}"});
    let installation =
        Installation::stock().with_map("argocd-cm", own).with_app("shop", json!({"status": {"resources": entries}}));
    assert_starts(
        &installation.examined().1,
        &[
            "Unsupported Application argocd/shop | cert-manager.io/Certificate would lose",
            "Unsupported Application argocd/shop | s3.aws.upbound.io/Bucket would lose",
            "Note Application argocd/shop | cluster.x-k8s.io/Machine would lose",
        ],
    );
}

#[test]
fn the_lists_allow_what_sets_use_and_nothing_that_argo_cd_refuses() {
    let token = |name: &str| json!({"secretName": name, "key": "token"});
    let gitea = json!({"owner": "o", "repo": "r", "api": "https://user:hunter2@git.example.com:8443/", "tokenRef": token("gitea")});
    let templated = json!({"group": "g", "api": "https://{{host}}/", "tokenRef": token("{{secret}}")});
    let generators = json!([
        {"matrix": {"generators": [{"pullRequest": {"gitea": gitea}}, {"scmProvider": {"gitlab": templated}}]}},
        {"scmProvider": {"github": {"organization": "o"}}},
        {"plugin": {"configMapRef": {"name": "lister"}}},
    ]);
    let installation = || {
        let lister = json!({"baseUrl": "http://lister.tools", "token": "$plugin.token"});
        Installation::stock().with_map("lister", lister).with_set(generators.clone())
    };
    let (config, lines) = installation().examined();
    let hosts = ["api.github.com", "git.example.com:8443", "lister.tools"];
    assert_eq!(
        config["applicationSets"],
        json!({"allowedHosts": hosts, "allowedSecrets": ["argocd-secret:plugin.token", "gitea:token"]})
    );
    assert_starts(
        &lines,
        &["Todo ApplicationSet argocd/all | the Secret", "Todo ApplicationSet argocd/all | the host"],
    );

    let strict = json!({
        "applicationsetcontroller.allowed.scm.providers": "https://other.example.com/",
        "applicationsetcontroller.enable.tokenref.strict.mode": "true",
    });
    let (config, _) = installation().with_map("argocd-cmd-params-cm", strict).examined();
    let hosts = ["api.github.com", "lister.tools", "other.example.com"];
    assert_eq!(
        config["applicationSets"],
        json!({"allowedHosts": hosts, "allowedSecrets": ["argocd-secret:plugin.token"]})
    );
}

#[test]
fn a_sidecars_plugin_is_read_from_its_config_map_and_added_tools_are_named() {
    let file =
        json!({"name": "config", "mountPath": "/home/argocd/cmp-server/config/plugin.yaml", "subPath": "tanka.yaml"});
    let sidecar = json!({"name": "tanka", "image": "tanka:1", "command": ["/var/run/argocd/argocd-cmp-server"], "volumeMounts": [file]});
    let pod = json!({
        "containers": [sidecar, {"name": "proxy"}], "initContainers": [{"name": "copyutil"}, {"name": "get-sops"}],
        "volumes": [{"name": "config", "configMap": {"name": "plugins"}}],
    });
    let plugin =
        "{kind: ConfigManagementPlugin, metadata: {name: tanka}, spec: {generate: {command: [tk]}, discovery: {}}}";
    let own = json!({"env": [{"name": "SOPS_AGE_KEY", "value": "hunter2"}], "volumeMounts": [{"mountPath": "/tmp"}]});
    let installation =
        Installation::stock().with_map("plugins", json!({"tanka.yaml": plugin})).with_program("repo-server", own, pod);
    assert_starts(
        &installation.examined().1,
        &[
            "Unsupported ConfigMap plugins: tanka.yaml: spec.discovery",
            "Todo Deployment argocd/repo-server: SOPS_AGE_KEY | Argo CD has been given these variables",
            "Todo Deployment argocd/repo-server: container tanka (tanka:1) | the plugin tanka runs as a sidecar",
            "Todo Deployment argocd/repo-server: the init container get-sops",
        ],
    );
}

#[test]
fn what_would_make_the_switch_itself_go_wrong_is_listed() {
    let own = json!({"group": "apps", "kind": "Deployment", "namespace": "argocd", "name": "application-controller"});
    let skipped = json!({"argocd.argoproj.io/skip-reconcile": "true"});
    let mut installation = Installation::stock()
        .with_program("application-controller", json!({"image": "quay.io/argoproj/argocd:v2.14.1"}), json!({}))
        .with_app("argocd", json!({"status": {"resources": [own]}}));
    let cluster = json!({"metadata": {"annotations": skipped}, "stringData": {"server": "https://edge.example.com"}});
    installation.found.clusters.push(live("v1", "Secret", "edge", cluster).into());
    assert_starts(
        &installation.examined().1,
        &[
            "Unsupported argocd-cm | before release 3, Argo CD tracks objects by label",
            "Unsupported Secret argocd/edge | argocd.argoproj.io/skip-reconcile has no effect",
            "Todo Application argocd/argocd | an app deploys Argo CD itself",
        ],
    );
}

#[test]
fn a_release_that_cannot_be_told_is_not_taken_for_a_new_one() {
    let with_image = |image: &str| {
        let own = json!({"image": format!("quay.io/argoproj/argocd{image}")});
        Installation::stock().with_program("application-controller", own, json!({})).examined().1
    };
    assert_starts(&with_image("@sha256:0123"), &["Todo argocd-cm | before release 3"]);
    assert_starts(&with_image(":2.14.1@sha256:0123"), &["Unsupported argocd-cm | before release 3"]);
    assert_starts(&with_image(":v3.0.0-rc1"), &[]);
}
