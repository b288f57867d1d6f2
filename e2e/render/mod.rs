//! `windlass render`, with the real tools.

mod confinement;
mod directory;
mod examples;
mod helm;
mod jsonnet;
mod kustomize;
mod plugins;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::cluster::{path_with_tools, program};

const URL: &str = "https://git.example.com/team/repo.git";

struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        symlink(target, self.0.path().join(path)).unwrap();
    }

    /// Commits all of `repo/`, and tags the commit.
    fn commit(&self, tag: &str) {
        for args in [&["init", "-b", "main"][..], &["add", "-A"], &["commit", "-m", tag], &["tag", tag]] {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(args);
            stdout(git.current_dir(self.0.path().join("repo")).output().unwrap());
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_windlass"));
        command.current_dir(self.0.path()).arg("render").args(args).env("PATH", path_with_tools());
        command.env("DAEMON_TOKEN", "t0ken-of-the-daemon");
        command
    }

    fn path(&self, path: &str) -> String {
        self.0.path().join(path).display().to_string()
    }

    fn script(&self, path: &str, body: &str) -> String {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self.path(path)
    }

    /// Commits, and writes `app.yaml` with this source, whose repository is `repo/` unless it names another.
    fn app(&self, mut source: Value) -> &Self {
        self.write("repo/stamp", source.to_string() + &fastrand::u64(..).to_string());
        self.commit(&format!("t{}", fastrand::u64(..)));
        if source["repoURL"].is_null() {
            source["repoURL"] = self.path("repo").into();
        }
        let spec = json!({"source": source, "destination": {"namespace": "shop"}});
        self.write("app.yaml", application(&spec.to_string()));
        self
    }

    /// The `data` of the first object.
    #[track_caller]
    fn data(&self, args: &[&str]) -> Value {
        self.objects(args).remove(0)["data"].take()
    }

    #[track_caller]
    fn objects(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&stdout(self.command(args).args(["-o", "json"]).output().unwrap())).unwrap()
    }

    fn names(&self, args: &[&str]) -> Vec<String> {
        self.objects(args).iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn refuses(&self, args: &[&str], expected: &str) -> String {
        let output = self.command(args).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{message}");
        assert!(message.contains(expected) && !message.contains("panicked"), "{message}");
        assert!(!message.contains("/render-") && !message.contains("work/repo"), "{message}");
        message
    }

    /// The objects that kubectl sees in a file.
    fn kubectl(&self, path: &str) -> Vec<Value> {
        let mut kubectl = Command::new(program("kubectl"));
        kubectl.args(["patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename", path]);
        let text = stdout(kubectl.env("KUBECONFIG", "/dev/null").current_dir(self.0.path()).output().unwrap());
        serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
    }
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn application(spec: &str) -> String {
    format!("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: web}}\nspec: {spec}\n")
}

const AWKWARD: &str = r#"# A comment before the first marker.
---
apiVersion: example.com/v1
kind: Probe
metadata: {name: scalars}
booleans: [y, N, yes, No, ON, off, True, yEs, "yes", 'off']
integers: [0644, 0o17, 0x1F, -0X1f, 0b101, -0b11, 0b-1, 1_000, 1__0_, +7, 089, -0, 9007199254740993]
floats: [1e3, 1E-2, 1.10, .5, -.5, .5_0, 2., 1_0.5, 6.02e23, 1e-9]
strings: [2026-01-02, 2026-01-02T03:04:05Z, 12:30, 1.2.3, 500m, 0x, 0xG, ._5, 1e, 1e999, +inf, =, <<, "a: b", "a #b"]
nulls: [~, null, NULL, nULL, ""]
tagged: [!!str 12, !!int "12", !!float 3, !!bool "yes", !!null "", !!binary aGk=, !!binary /w==, !Ref 1, ! 1]
keys: {on: a, 8080: b, 0x10: c, 1.50: d, 1e7: e, 0.00001: f, 2026-01-02: g, .inf: h, "": i}
escapes: ["it\'s", "\e\0\x41\u00e9\N\_\L", 'it''s', "tab\there"]
--- # A comment after a marker.
---
apiVersion: example.com/v1
kind: Probe
metadata: {name: structure}
small: &small {cpu: 1, memory: 1Gi}
large: &large {cpu: 8, disk: 1Ti}
before: {cpu: 0, <<: *small}
after: {<<: *small, cpu: 0}
both: {<<: [*small, *large]}
quoted: {"<<": *small}
twice: first
twice: last
&key anchored: *key
? explicit
: [a: 1, {b}]
folded: >
  one
  two

    three
kept: |+
  grüß 😀

indented: |2
    a
  ---
last: |
  no line end"#;
