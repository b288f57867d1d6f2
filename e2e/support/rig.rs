//! One test's own daemon, namespaces and repository.

mod daemon;
mod samples;

use std::process::Command;

use serde_json::{Value, json};

pub use self::daemon::Daemon;
pub use self::samples::{annotated_map, config_map, deployment, example, manual, widget_crd, with, without_self_heal};
use super::cluster::{Cluster, cluster};
use super::git_http::HttpServer;
use super::repo::Repo;
use super::wait;

pub const WINDLASS: &str = env!("CARGO_BIN_EXE_windlass");

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Apps live in the namespace `name`, and deploy to `<name>-live`.
pub struct Rig<'a> {
    pub daemon: Daemon,
    pub cluster: &'a Cluster,
    pub home: String,
    pub live: String,
    pub repo: Repo,
    pub server: HttpServer,
}

impl<'a> Rig<'a> {
    pub fn new(name: &str) -> Self {
        Self::with(cluster(), name, "")
    }

    pub fn with(cluster: &'a Cluster, name: &str, config: &str) -> Self {
        let (home, live) = (name.to_owned(), format!("{name}-live"));
        let daemon = Daemon::start(cluster, name, tempfile::tempdir().unwrap(), config);
        cluster.namespace(&live);
        daemon.logged("ready");
        Self { daemon, cluster, home, live, repo: Repo::new(), server: HttpServer::start() }
    }

    /// An Application for the folder of the same name. `change` is a merge patch on the whole object.
    pub fn manifest(&self, name: &str, change: Value) -> String {
        let mut app = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
            "metadata": {"name": name, "namespace": self.home},
            "spec": {
                "project": "default",
                "source": {"repoURL": self.server.url(&self.repo), "path": name},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": self.live},
                "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
            },
        });
        json_patch::merge(&mut app, &change);
        app.to_string()
    }

    /// Makes or changes an app. Unless `spec` says otherwise, it is automated, with prune and self-heal.
    pub fn app(&self, name: &str, spec: Value) {
        self.cluster.apply(&self.manifest(name, json!({"spec": spec})));
    }

    /// Commits, makes the app, and waits for its sync.
    #[track_caller]
    pub fn deploy(&self, name: &str, spec: Value) -> Value {
        let revision = self.repo.commit("deploy");
        self.app(name, spec);
        self.synced(name, &revision)
    }

    /// Commits, and waits for the app to be in sync with that commit.
    #[track_caller]
    pub fn push(&self, name: &str) -> Value {
        self.synced(name, &self.repo.commit("change"))
    }

    pub fn app_path(&self, name: &str) -> String {
        format!("/apis/argoproj.io/v1alpha1/namespaces/{}/applications/{name}", self.home)
    }

    /// Waits until the app's status is so, and returns the status.
    #[track_caller]
    pub fn status(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut last = Shown(Value::Null);
        wait::until(&format!("{name} to be {what}"), || {
            last.0 = self.cluster.get(&self.app_path(name))?["status"].take();
            holds(&last.0).then(|| last.0.clone())
        })
    }

    /// Waits for this sync status at this revision, with no operation running.
    #[track_caller]
    pub fn settled(&self, name: &str, sync: &str, revision: &str) -> Value {
        self.status(name, &format!("{sync} at {revision}"), |status| {
            let (state, phase) = (&status["sync"], &status["operationState"]["phase"]);
            state["status"] == sync && state["revision"] == revision && phase != "Running"
        })
    }

    #[track_caller]
    pub fn synced(&self, name: &str, revision: &str) -> Value {
        self.settled(name, "Synced", revision)
    }

    /// Commits and makes the app, without waiting. Returns the commit.
    pub fn begin(&self, app: &str, spec: Value) -> String {
        let revision = self.repo.commit("begin");
        self.app(app, spec);
        revision
    }

    /// Waits for an operation in this phase whose message has this text.
    #[track_caller]
    pub fn operation(&self, app: &str, phase: &str, text: &str) -> Value {
        let is_it =
            |state: &Value| state["phase"] == phase && state["message"].as_str().unwrap_or_default().contains(text);
        self.status(app, &format!("{phase} with {text:?}"), |status| is_it(&status["operationState"]))["operationState"]
            .take()
    }

    /// Waits for a held change with this text, and returns the whole message.
    #[track_caller]
    pub fn held(&self, app: &str, text: &str) -> String {
        self.condition(app, "ChangeHeldWarning", text)
    }

    /// Makes a policy with this spec and its binding, both named as the rig is.
    pub fn admission_policy(&self, spec: Value) {
        for (kind, spec) in
            [("Policy", spec), ("PolicyBinding", json!({"policyName": self.home, "validationActions": ["Deny"]}))]
        {
            let head =
                json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("ValidatingAdmission{kind}")});
            self.cluster.apply(&with(head, json!({"metadata": {"name": self.home}, "spec": spec})).to_string());
        }
    }

    /// Writes `<app>/<kind>-<name>.json`.
    pub fn write_object(&self, app: &str, object: &Value) {
        self.repo.write(&file_of(app, object), object.to_string());
    }

    pub fn remove_object(&self, app: &str, object: &Value) {
        self.repo.remove(&file_of(app, object));
    }

    /// Waits for a condition whose message has this text, and returns the message.
    #[track_caller]
    pub fn condition(&self, name: &str, kind: &str, text: &str) -> String {
        let find = |status: &Value| condition(status, kind).filter(|message| message.contains(text));
        find(&self.status(name, &format!("in {kind} with {text:?}"), |status| find(status).is_some())).unwrap()
    }

    /// Has the daemon look at git and the app once more. What has not happened by then was decided against.
    #[track_caller]
    pub fn refresh(&self, name: &str) -> Value {
        let path = self.app_path(name);
        // The annotation goes before a sync begins, so only the second refresh shows that the first pass is over.
        for _ in 0..2 {
            self.cluster.patch(&path, "test", json!({"metadata": {"annotations": {REFRESH: "normal"}}}));
            wait::that("the refresh", || {
                self.cluster.get(&path).unwrap()["metadata"]["annotations"][REFRESH].is_null()
            });
        }
        self.cluster.get(&path).unwrap()["status"].take()
    }

    /// The path of an object in the live namespace, from as in `configmaps/a`.
    pub fn path(&self, object: &str) -> String {
        let is_workload = ["deployments/", "statefulsets/"].iter().any(|kind| object.starts_with(kind));
        format!("{}/namespaces/{}/{object}", if is_workload { "/apis/apps/v1" } else { "/api/v1" }, self.live)
    }

    pub fn get(&self, object: &str) -> Option<Value> {
        self.cluster.get(&self.path(object))
    }

    /// Waits for the object to be there.
    #[track_caller]
    pub fn uid(&self, object: &str) -> Value {
        wait::until(object, || self.get(object))["metadata"]["uid"].take()
    }

    /// What a ConfigMap from [`config_map`] holds.
    pub fn value(&self, name: &str) -> Option<String> {
        Some(self.get(&format!("configmaps/{name}"))?["data"]["value"].as_str()?.to_owned())
    }

    pub fn edit(&self, name: &str, value: &str) {
        self.cluster.patch(
            &self.path(&format!("configmaps/{name}")),
            "kubectl-edit",
            json!({"data": {"value": value}}),
        );
    }

    #[track_caller]
    pub fn await_value(&self, name: &str, value: &str) {
        wait::that(&format!("{name} to hold {value}"), || self.value(name).as_deref() == Some(value));
    }

    #[track_caller]
    pub fn await_gone(&self, object: &str) {
        wait::that(&format!("{object} to go"), || self.get(object).is_none());
    }

    /// Writes `<app>/<name>.yaml`.
    pub fn write_map(&self, app: &str, name: &str, value: &str) {
        self.repo.write(&format!("{app}/{name}.yaml"), config_map(name, value));
    }

    pub fn repository_secret(&self, name: &str, keys: Value) {
        let labels = json!({"argocd.argoproj.io/secret-type": "repository"});
        let metadata = json!({"name": name, "namespace": self.home, "labels": labels});
        self.cluster.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys}).to_string(),
        );
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        let mut command = Command::new(WINDLASS);
        let output =
            command.args(args).args(["-n", &self.home]).env("KUBECONFIG", self.cluster.kubeconfig()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        let Ran { code, stdout, stderr } = self.cli(args);
        assert_eq!(code, 0, "windlass {args:?}: {stdout}{stderr}");
        stdout
    }

    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        let Ran { stdout, stderr, .. } = self.cli(&[args, &["-o", "json"]].concat());
        serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("windlass {args:?}: {stdout}{stderr}"))
    }

    /// Waits for a drift record in this state whose field ends so.
    #[track_caller]
    pub fn drift(&self, name: &str, field: &str, state: &str) -> Value {
        let is_it =
            |record: &Value| record["field"].as_str().unwrap_or_default().ends_with(field) && record["state"] == state;
        wait::until(&format!("{state} drift of {field}"), || self.json(&["drift", name]).into_iter().find(is_it))
    }
}

const REFRESH: &str = "argocd.argoproj.io/refresh";

/// Prints the last status that was seen if the wait for a better one fails.
struct Shown(Value);

impl Drop for Shown {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the last status: {}", self.0);
        }
    }
}

pub fn condition(status: &Value, kind: &str) -> Option<String> {
    let found = status["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)?;
    Some(found["message"].as_str()?.to_owned())
}

fn file_of(app: &str, object: &Value) -> String {
    format!("{app}/{}-{}.json", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}
