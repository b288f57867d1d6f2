//! `windlass expand`, `render --recursive` and `plan`, on real repositories.

mod expand;
mod plan;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::cluster::path_with_tools;
use crate::support::repo::Repo;

const URL: &str = "https://git.example.com/team/repo.git";
const CHECKOUT: &str = "--repo=https://git.example.com/team/repo.git=.";

struct Outcome {
    stdout: String,
    stderr: String,
}

impl Outcome {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    fn names(&self) -> Vec<String> {
        self.json().as_array().unwrap().iter().map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    fn says(&self, expected: &str) -> &Self {
        assert!(self.stderr.contains(expected), "{}", self.stderr);
        self
    }
}

/// Runs in the work tree, and asserts the exit code.
#[track_caller]
fn windlass(repo: &Repo, code: i32, args: &[&str]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_windlass"));
    let output = command.current_dir(repo.work_tree()).args(args).env("PATH", path_with_tools()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
    Outcome { stdout, stderr }
}

fn config_map(name: &str, value: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}}).to_string()
}

fn spec(path: &str, namespace: &str) -> Value {
    json!({"project": "default", "source": {"repoURL": URL, "path": path},
           "destination": {"name": "in-cluster", "namespace": namespace}, "syncPolicy": {"automated": {"prune": true}}})
}

fn app(name: &str, spec: Value) -> String {
    let metadata = json!({"name": name, "namespace": "argocd"});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}).to_string()
}

fn set(generator: Value, name: &str, spec: Value) -> String {
    let spec = json!({"generators": [generator], "template": {"metadata": {"name": name}, "spec": spec}});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all"}, "spec": spec})
        .to_string()
}

fn set_of_folders(pattern: &str) -> String {
    let generator = json!({"git": {"repoURL": URL, "revision": "main", "directories": [{"path": pattern}]}});
    set(generator, "{{path.basename}}", spec("{{path}}", "shop"))
}

/// A root app that manages itself and a set, which has an app for each of two folders.
fn platform() -> Repo {
    let repo = Repo::new();
    repo.write("root/root.yaml", app("root", spec("root", "argocd"))).write("root/set.yaml", set_of_folders("apps/*"));
    repo.write("apps/blog/posts.yaml", config_map("posts", "1"))
        .write("apps/cart/items.yaml", config_map("items", "1"));
    repo.commit("first");
    repo
}

#[test]
fn a_recursive_render_follows_apps_and_sets_and_ends_at_a_cycle() {
    let repo = platform();
    let args = ["render", "--recursive", "root/root.yaml", CHECKOUT, "-o", "json"];
    assert_eq!(windlass(&repo, 0, &args).names(), ["root", "root", "all", "blog", "cart", "posts", "items"]);
    windlass(&repo, 2, &["render", "root/set.yaml"]).says("pass --recursive");

    repo.write("apps/cart/items.yaml", "apiVersion: v1\nkind: [").commit("break");
    assert_eq!(
        windlass(&repo, 2, &args).says("Application argocd/cart: spec.source: apps/cart/items.yaml:").stdout,
        ""
    );
}

#[test]
fn a_render_says_what_it_cannot_act_on() {
    let repo = platform();
    for flags in [&[][..], &["--recursive"]] {
        let render = |code, changes: Value| {
            let mut spec = spec("apps/blog", "shop");
            json_patch::merge(&mut spec, &changes);
            repo.write("app.yaml", app("blog", spec));
            windlass(&repo, code, &[&["render", "app.yaml", CHECKOUT][..], flags].concat())
        };
        render(0, json!({"source": {"helm": {"valueObject": {}}}})).says("spec.source.helm.valueObject: unknown key");
        render(2, json!({"source": {"plugin": {"name": "absent"}}})).says("plugins take --plugin-dir");
        render(2, json!({"sourceHydrator": {}})).says("spec.sourceHydrator is not supported");
    }
}

#[test]
fn an_app_that_makes_up_new_names_is_followed_only_so_far() {
    let repo = Repo::new();
    repo.write("chart/Chart.yaml", "{apiVersion: v2, name: again, version: 1.0.0}");
    repo.write("chart/templates/app.yaml", app("{{ .Release.Name }}x", spec("chart", "argocd")));
    repo.write("root.yaml", app("x", spec("chart", "argocd"))).commit("first");
    windlass(&repo, 2, &["render", "--recursive", "root.yaml", CHECKOUT]).says("over 10 levels");
}
