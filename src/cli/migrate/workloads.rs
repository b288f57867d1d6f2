//! What Argo CD's own pods show: who still writes, and what was added to the repo server.

use serde_json::Value;

use super::apps::tell;
use super::installation::{CONTROLLER, Component, Installation, REPO_SERVER, SET_CONTROLLER, runs};
use super::report::{Level, Report};
use crate::model::fields::Fields;
use crate::model::plugin::ConfigManagementPlugin;
use crate::model::yaml;

const SOCKETS: &str = "/home/argocd/cmp-server/plugins";
const PLUGIN_CONFIG: &str = "/home/argocd/cmp-server/config";
const PLUGIN_FILE: &str = "plugin.yaml";
/// The starts of what the repo server has in Argo CD's own manifests and chart.
const USUAL_MOUNTS: [&str; 6] =
    ["/app/config/", "/tmp", "/helm-working-dir", SOCKETS, "/home/argocd/params", "/var/run/"];
const USUAL_VARIABLES: [&str; 7] =
    ["ARGOCD_", "REDIS", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "GRPC_", "KUBECACHEDIR"];

pub fn examine(installation: &Installation, report: &mut Report) {
    for Component { key, workload, .. } in
        [CONTROLLER, SET_CONTROLLER].iter().filter_map(|it| installation.component(it))
    {
        if workload["spec"]["replicas"] != 0 || workload["status"].count("replicas") > 0 {
            let (namespace, name) = (&key.namespace, format!("{}/{}", key.kind.to_lowercase(), key.name));
            let count = workload["spec"].count("replicas");
            let advice = format!(
                "before `mode: sync`, and not sooner: kubectl -n {namespace} scale {name} --replicas=0 \
                 (to go back, --replicas={count})"
            );
            report.add(Level::Todo, key, "this controller of Argo CD runs, and shares no lock with the daemon", advice);
        }
    }
    if let Some(controller) = installation.component(CONTROLLER).filter(|_| installation.is_confined) {
        let message = "Kubernetes' RBAC confines this Argo CD, and our manifests and chart give the daemon every right";
        let advice = "bind the daemon's account to the same roles instead, as with the chart's rbac.create=false; \
                      see docs/install.md";
        report.add(Level::Unsupported, controller.key, message, advice);
    }
    for program in [CONTROLLER, REPO_SERVER].into_iter().filter(|it| installation.component(it).is_none()) {
        let message =
            format!("no workload was found that runs {program}, so its flags, variables and sidecars are not known");
        let advice =
            "if it runs elsewhere, carry its settings over by hand, and stop the controllers before `mode: sync`";
        report.add(Level::Todo, format!("namespace {}", installation.namespace), message, advice);
    }
    for Component { key, container, .. } in
        [CONTROLLER, SET_CONTROLLER, REPO_SERVER].iter().filter_map(|it| installation.component(it))
    {
        let names = container.list("env").iter().map(|entry| entry.text("name"));
        let own =
            names.filter(|name| !USUAL_VARIABLES.iter().any(|start| name.starts_with(start)) && *name != "NAMESPACE");
        let from = container.list("envFrom").iter().map(|_| "envFrom");
        for name in own.chain(from) {
            let advice = "set what is needed on the daemon. Helm and Kustomize get a variable only by render.grants, \
                          and generators take tokens only from Secrets";
            report.add(Level::Todo, format!("{key}: {name}"), "Argo CD has been given these variables", advice);
        }
    }
    if let Some(server) = installation.component(REPO_SERVER) {
        tools(&server, report);
        let sidecars = server.pod().list("containers").iter().filter(|it| *it != server.container);
        for sidecar in sidecars.filter(|it| runs(it, "argocd-cmp-server") || mount(it, SOCKETS).is_some()) {
            plugin(installation, &server, sidecar, report);
        }
    }
}

fn mount<'a>(container: &'a Value, path: &str) -> Option<&'a Value> {
    container.list("volumeMounts").iter().find(|it| it.text("mountPath").trim_end_matches('/') == path)
}

fn tools(server: &Component<'_>, report: &mut Report) {
    let image = server.container.text("image");
    let is_stock = image.split(['@', ':']).any(|part| part.ends_with("argoproj/argocd"));
    let own_image = (!is_stock).then(|| format!("the image {image}"));
    let starters = server.pod().list("initContainers").iter().map(|it| it.text("name")).filter(|it| *it != "copyutil");
    let mounts = server.container.list("volumeMounts").iter().map(|it| it.text("mountPath"));
    let mounts = mounts.filter(|path| !USUAL_MOUNTS.iter().any(|start| path.starts_with(start)));
    let added =
        starters.map(|name| format!("the init container {name}")).chain(mounts.map(|path| format!("the mount {path}")));
    for what in own_image.into_iter().chain(added) {
        let advice = "give the daemon those that renders need. Helm's and Kustomize's plugins also need render.grants; \
                      see docs/rendering.md";
        report.add(
            Level::Todo,
            format!("{}: {what}", server.key),
            "the repo server may have tools or files added",
            advice,
        );
    }
}

fn plugin(installation: &Installation, server: &Component<'_>, sidecar: &Value, report: &mut Report) {
    let place = format!("{}: container {} ({})", server.key, sidecar.text("name"), sidecar.text("image"));
    let advice = "add the container and its volumes to the daemon's pod, or apply it as a ConfigManagementPlugin; see \
                  docs/plugins.md. Until then its apps cannot be compared";
    let Some((source, text)) = plugin_file(installation, server, sidecar) else {
        return report.add(
            Level::Todo,
            place,
            "a plugin runs as a sidecar, with a plugin.yaml that no ConfigMap holds",
            advice,
        );
    };
    let Some(document) = yaml::documents(text.as_bytes()).ok().and_then(|all| all.into_iter().next()) else {
        return report.add(Level::Unsupported, source, "this plugin.yaml is empty, or is not YAML", "correct it");
    };
    let reading = ConfigManagementPlugin::read(document.value);
    reading.problems.iter().for_each(|problem| tell(&source, problem, report));
    let message =
        format!("the plugin {} runs as a sidecar, with its plugin.yaml from {source}", reading.value.full_name());
    report.add(Level::Todo, place, message, advice);
}

/// Where it is, and its text.
fn plugin_file(installation: &Installation, server: &Component<'_>, sidecar: &Value) -> Option<(String, String)> {
    let (mount, file) = match mount(sidecar, &format!("{PLUGIN_CONFIG}/{PLUGIN_FILE}")) {
        Some(mount) => (mount, mount.text("subPath")),
        None => (mount(sidecar, PLUGIN_CONFIG)?, PLUGIN_FILE),
    };
    let source = &server.pod().list("volumes").iter().find(|it| it["name"] == mount["name"])?["configMap"];
    let key = source.list("items").iter().find(|item| item["path"] == file).map_or(file, |item| item.text("key"));
    let text = installation.data(source.text("name")).remove(key)?;
    Some((format!("ConfigMap {}: {key}", source.text("name")), text))
}
