//! `windlass check`, on files as users write them.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const APP: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  creationTimestamp: null
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/repo.git
    path: web
  destination:
    server: https://kubernetes.default.svc
";

const PROJECT: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: team}
spec:
  sourceRepos: ['*']
";

const SET: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: shops}
spec:
  generators:
  - clusters: {}
  template:
    metadata: {name: '{{name}}'}
    spec: {project: default, destination: {server: '{{server}}'}}
";

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Outcome {
    /// Asserts the exit code, and how each line on stderr starts.
    #[track_caller]
    fn expect(&self, code: i32, starts: &[&str]) {
        let lines: Vec<_> = self.stderr.lines().collect();
        let matches =
            lines.len() == starts.len() && lines.iter().zip(starts).all(|(line, start)| line.starts_with(start));
        assert!(matches && self.code == Some(code), "exit code {:?}, and on stderr:\n{}", self.code, self.stderr);
    }
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn check(folder: &TempDir, args: &[&str]) -> Outcome {
    let output =
        Command::new(env!("CARGO_BIN_EXE_windlass")).current_dir(folder).arg("check").args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

#[test]
fn sound_files_pass_in_silence() {
    let reference = include_str!("../config/windlass.yaml");
    let files = folder(&[("config.yaml", reference), ("apps.yaml", &[APP, PROJECT, CONFIG_MAP].join("---\n"))]);
    let outcome = check(&files, &["config.yaml", "apps.yaml"]);
    outcome.expect(0, &[]);
    assert_eq!(outcome.stdout, "config.yaml: ok, a config file with 0 applications\napps.yaml: ok, 3 manifests\n");
}

#[test]
fn every_problem_of_every_file_is_listed_with_its_line() {
    let app = APP.replace("path: web", "paht: web\n    targetRevision: 1.10") + "  syncPolicy: {automated: true}\n";
    let apps = [app, PROJECT.replace("'*'", "'[a'"), APP.replace("Application", "Aplication")];
    let files = folder(&[
        ("config.yaml", "mode: sync\ngit:\n  pollIntervall: 5s\nlisten: nowhere\n"),
        ("apps.yaml", &apps.join("---\n")),
        ("broken.yaml", "apiVersion: v1\nkind: ConfigMap\n metadata: {}\n"),
        ("good.yaml", APP),
    ]);
    let outcome = check(&files, &["config.yaml", "absent.yaml", "apps.yaml", "broken.yaml", "good.yaml"]);
    let expected = [
        "error: config.yaml:3: git.pollIntervall: unknown key; did you mean `pollInterval`?",
        "error: config.yaml:4: listen: ",
        "error: cannot read absent.yaml",
        "error: apps.yaml:10: spec.source.paht: unknown key; did you mean `path`?",
        "error: apps.yaml:11: spec.source.targetRevision: expected a string, found a number; put it in quotes",
        "error: apps.yaml:14: spec.syncPolicy.automated: expected a mapping",
        "error: apps.yaml:20: spec.sourceRepos[0]: \"[a\" is not a valid glob",
        "error: apps.yaml:23: kind: did you mean `Application`?",
        "error: broken.yaml:3:",
        "error: found 9 errors",
    ];
    outcome.expect(2, &expected);
    assert_eq!(outcome.stdout, "good.yaml: ok, 1 manifest\n");
}

#[test]
fn an_item_of_a_list_gets_its_own_line_in_any_encoding() {
    let item = APP.replace("  project: default\n", "").trim_end().replace('\n', "\n  ");
    let list = format!("\u{feff}apiVersion: v1\nkind: List\nitems:\n- {item}\n").replace('\n', "\r\n");
    let files = folder(&[]);
    fs::write(files.path().join("list.yaml"), list.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    check(&files, &["list.yaml"])
        .expect(2, &["error: list.yaml:9: items[0].spec.project: is missing", "error: found 1"]);
}

#[test]
fn what_has_no_effect_is_a_warning() {
    let app =
        format!("{APP}  syncPolicy:\n    syncOptions:\n    - CreateNamespace=true\n    - ServerSideApply=false\n");
    let files = folder(&[
        ("app.yaml", &app),
        ("set.yaml", &format!("{SET}  goTemplateOptions: [missingkey=error]\n")),
        (
            "plugin.yaml",
            "apiVersion: argoproj.io/v1alpha1\nkind: ConfigManagementPlugin\nmetadata: {name: a}\nspec:\n  generate: {command: [a]}\n  init: {args: [b]}\n",
        ),
    ]);
    let expected = [
        "warning: app.yaml:16: spec.syncPolicy.syncOptions[1]: the sync option \"ServerSideApply=false\" has no effect",
        "warning: set.yaml:10: spec.goTemplateOptions: has no effect without goTemplate",
        "warning: plugin.yaml:6: spec.init.args: has no effect",
    ];
    check(&files, &["app.yaml", "set.yaml", "plugin.yaml"]).expect(0, &expected);
}

#[test]
fn a_misspelt_key_in_what_a_tool_makes_is_a_warning() {
    let app = "{apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: {name: 'web'}, \
               spec: {source: {helm: {valueObject: {}}}}}";
    let expected = "warning: apps: Application web: spec.source.helm.valueObject: unknown key";
    check(&folder(&[("apps/web.jsonnet", app)]), &["apps"]).expect(0, &[expected]);
}

#[test]
fn the_generators_of_a_set_are_checked() {
    let files = folder(&[("set.yaml", &SET.replace("clusters: {}", "matrix: {generators: [{cluster: {}}]}"))]);
    let expected = [
        "error: set.yaml:6: spec.generators[0].matrix: ",
        "error: set.yaml:6: spec.generators[0].matrix.generators[0].cluster: unknown key; did you mean `clusters`?",
        "error: found 2 errors",
    ];
    check(&files, &["set.yaml"]).expect(2, &expected);
}

#[test]
fn a_broken_json_manifest_is_not_taken_for_a_config_file() {
    let files = folder(&[("map.json", "```json\n{\"apiVersion\": \"v1\"}\n```\n")]);
    check(&files, &["map.json"]).expect(2, &["error: map.json:1:1: invalid YAML", "error: found 1"]);
}

#[test]
fn a_file_that_is_neither_config_nor_manifests_is_refused() {
    let files = folder(&[("values.yaml", "kind: Deployment\nreplicas: 2\n")]);
    check(&files, &["values.yaml"]).expect(2, &["error: values.yaml is neither a config file nor", "error: found 1"]);
}

#[test]
fn a_folder_is_read_as_a_directory_source_reads_it() {
    let files = folder(&[
        ("apps/settings.yaml", CONFIG_MAP),
        ("apps/values.yaml", "replicas: 2\n"),
        ("apps/team/web.yaml", &APP.replace("server:", "sever:")),
        ("bad/nameless.yaml", "\napiVersion: v1\nkind: ConfigMap\nmetadata: {}\n"),
    ]);
    let outcome = check(&files, &["apps"]);
    outcome.expect(0, &[]);
    assert_eq!(outcome.stdout, "apps: ok, 1 manifest\n");
    let expected = [
        "error: apps/team/web.yaml:12: spec.destination.sever: unknown key; did you mean `server`?",
        "error: bad: nameless.yaml:2: the manifest has no metadata.name",
        "error: found 2 errors",
    ];
    check(&files, &["--recurse", "apps", "bad"]).expect(2, &expected);
}

#[test]
fn with_a_checkout_the_applications_are_rendered() {
    let files = folder(&[
        ("repo/web/settings.yaml", CONFIG_MAP),
        ("repo/broken/settings.yaml", "apiVersion: v1\nkind: [\n"),
        ("web.yaml", APP),
        ("broken.yaml", &APP.replace("path: web", "path: broken")),
        ("elsewhere.yaml", &APP.replace("team/repo", "team/other")),
        ("config.yaml", "applications:\n- name: root\n  source: {repoURL: ./repo, path: absent}\n"),
    ]);
    for args in [&["init", "-b", "main"][..], &["add", "-A"], &["commit", "-m", "first"]] {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(files.path().join("repo"));
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(args);
        assert!(git.output().unwrap().status.success());
    }
    check(&files, &["broken.yaml"]).expect(0, &[]);
    let repo = "--repo=https://git.example.com/team/repo=repo";
    let expected = [
        "error: broken.yaml:8: spec.source: broken/settings.yaml:",
        "warning: elsewhere.yaml:8: spec.source: not rendered",
        "error: config.yaml:3: applications[0].source: absent: app path does not exist",
        "error: found 2 errors",
    ];
    check(&files, &[repo, "web.yaml", "broken.yaml", "elsewhere.yaml", "config.yaml"]).expect(2, &expected);
}
