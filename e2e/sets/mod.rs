//! ApplicationSets in the daemon.

mod access;
mod departures;
mod lifecycle;
mod rollout;
mod services;
mod shares;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::cluster;
use crate::support::rig::Rig;
use crate::support::rig::with;
use crate::support::wait;

fn named(names: &[&str]) -> Value {
    json!({"generators": [{"list": {"elements": Vec::from_iter(names.iter().map(|name| json!({"name": name})))}}]})
}

impl Rig<'_> {
    /// Each element's `name` is that of an automated app and of its folder, unless `change` says otherwise.
    fn set_manifest(&self, name: &str, change: Value) -> String {
        let app: Value = serde_json::from_str(&self.manifest("{{.name}}", json!({}))).unwrap();
        let spec = json!({"goTemplate": true, "template": {"metadata": {"name": "{{.name}}"}, "spec": app["spec"]}});
        let metadata = json!({"name": name, "namespace": self.home});
        json!({"apiVersion": app["apiVersion"], "kind": "ApplicationSet", "metadata": metadata, "spec": with(spec, change)}).to_string()
    }

    fn set(&self, name: &str, change: Value) {
        self.cluster.apply(&self.set_manifest(name, change));
    }

    /// An app for each folder under `apps`.
    fn by_folder(&self) -> Value {
        let git =
            json!({"repoURL": self.server.url(&self.repo), "revision": "HEAD", "directories": [{"path": "apps/*"}]});
        let template =
            json!({"metadata": {"name": "{{.path.basename}}"}, "spec": {"source": {"path": "{{.path.path}}"}}});
        json!({"generators": [{"git": git}], "template": template})
    }

    /// Commits a ConfigMap for each, in a folder of its name.
    fn folders(&self, parent: &str, names: &[&str]) {
        names.iter().for_each(|name| self.write_map(&format!("{parent}{name}"), name, "1"));
        self.repo.commit("folders");
    }

    fn set_path(&self, name: &str) -> String {
        format!("/apis/argoproj.io/v1alpha1/namespaces/{}/applicationsets/{name}", self.home)
    }

    /// Waits for a condition, given as `Type=Status`, whose message has this text. Returns the set's status.
    #[track_caller]
    fn set_says(&self, name: &str, condition: &str, text: &str) -> Value {
        let (kind, is_so) = condition.split_once('=').unwrap();
        let is_it =
            |it: &Value| it["type"] == kind && it["status"] == is_so && it["message"].as_str().unwrap().contains(text);
        wait::until(&format!("{name} to be {condition} with {text:?}"), || {
            let status = self.cluster.get(&self.set_path(name))?["status"].take();
            status["conditions"].as_array()?.iter().any(is_it).then_some(status)
        })
    }

    /// Returns once a round has gone by fresh answers.
    fn refresh_set(&self, name: &str) {
        let key = "argocd.argoproj.io/application-set-refresh";
        self.cluster.patch(&self.set_path(name), "test", json!({"metadata": {"annotations": {key: "true"}}}));
        wait::that("the refresh", || {
            self.cluster.get(&self.set_path(name)).unwrap()["metadata"]["annotations"][key].is_null()
        });
    }

    fn apps(&self) -> String {
        let all = self.cluster.get(self.app_path("").trim_end_matches('/')).unwrap();
        Vec::from_iter(all["items"].as_array().unwrap().iter().map(|app| app["metadata"]["name"].as_str().unwrap()))
            .join(" ")
    }

    #[track_caller]
    fn await_apps(&self, names: &str) {
        wait::that(&format!("the apps {names:?}"), || self.apps() == names);
    }

    fn metadata(&self, app: &str) -> Value {
        self.cluster.get(&self.app_path(app)).unwrap_or_default()["metadata"].clone()
    }

    fn map_uid(&self, name: &str) -> Value {
        wait::until(name, || self.get(&format!("configmaps/{name}")))["metadata"]["uid"].take()
    }

    fn make(&self, kind: &str, name: &str, rest: Value) {
        let head = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": self.home}});
        self.cluster.apply(&with(head, rest).to_string());
    }
}
