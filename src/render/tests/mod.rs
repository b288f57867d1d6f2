mod inputs;
mod jobs;
pub mod memory;
mod plugins;

use super::*;
use crate::model::application::{ApplicationSource, ApplicationSpec};
use crate::model::meta::ObjectMeta;
use crate::model::tree::{EntryKind, Tree};
use crate::model::yaml;
use memory::{Endless, Memory};

const A: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
const B: &str = "{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"b\"}}";
const APP: &str = "path: app";
const RECURSE: &str = "{path: app, directory: {recurse: true}}";

fn source(text: &str) -> ApplicationSource {
    serde_json::from_value(yaml::documents(text.as_bytes()).unwrap().remove(0).value).unwrap()
}

fn request(settings: &str) -> Request {
    let app = ObjectMeta { name: "web".into(), ..Default::default() };
    Request::for_each(&app, &ApplicationSpec::default(), &[source(settings)], &[], &Arc::default()).remove(0)
}

fn world(request: &Request, tree: impl Tree + 'static) -> World {
    let files = Supply::Tree { tree: Arc::new(tree), revision: "0123456789".into() };
    let served = Capabilities { version: "v1.31.2-vendor".into(), apis: ["example.com/v1".into()].into() };
    World::from([
        (request.own.clone(), Ok(files)),
        (Need::Capabilities, Ok(Supply::Capabilities(served.into()))),
        (Need::Plugins, Ok(Supply::Plugins(Arc::default()))),
    ])
}

/// What a source comes to without a tool: its manifests, or else its job's key.
#[derive(Debug, PartialEq)]
enum Outcome {
    Rendered(Rendered),
    Job([u8; 32]),
}

fn outcome(request: &Request, tree: impl Tree + 'static) -> (Result<Outcome, RenderError>, Basis) {
    let (work, basis) = plan(request, &world(request, tree), Breadth::Narrow, &HashMap::new()).unwrap();
    let outcome = |work| match work {
        Work::Done(rendered) => Ok(Outcome::Rendered(rendered)),
        Work::Job(job) => job.key(&[]).map(Outcome::Job),
        Work::Call(_) => panic!("this world has no plugin"),
    };
    (work.and_then(outcome), basis)
}

fn inputs(settings: &str, tree: impl Tree + 'static) -> (Result<Outcome, RenderError>, Inputs) {
    let (result, basis) = outcome(&request(settings), tree);
    (result, basis.inputs_of(&request(settings).own).unwrap().clone())
}

fn rendered(settings: &str, files: &[(&str, &str)]) -> Rendered {
    let Outcome::Rendered(rendered) = inputs(settings, Memory::of(files)).0.unwrap() else { panic!("it takes a tool") };
    rendered
}

#[track_caller]
fn gives(settings: &str, files: &[(&str, &str)], expected: &str) {
    let names: Vec<_> = rendered(settings, files).manifests.iter().map(|manifest| manifest.name.clone()).collect();
    assert_eq!(names.join(" "), expected, "{settings} {files:?}");
}

#[track_caller]
fn fails(settings: &str, files: &[(&str, &str)], expected: &str) {
    let error = inputs(settings, Memory::of(files)).0.unwrap_err().to_string();
    assert!(error.contains(expected), "{settings} {files:?}: {error}");
}

#[test]
fn files_are_chosen_by_ending_depth_and_globs() {
    let files = [("app/a.yml", A), ("app/b.YAML", B), ("app/sub/deep/b.json", B), ("other/b.yaml", B)];
    gives(APP, &files, "a");
    assert_eq!(rendered(APP, &files).warnings, ["app/b.YAML is skipped: its ending is not in lower case"]);
    fails(APP, &[("app/a.json", "")], "a.json:1:1: invalid JSON: the file is empty");
    gives("path: ./other/../app/", &files, "a");
    gives(RECURSE, &files, "a b");
    gives("{path: ., directory: {recurse: true, include: 'app/*.json'}}", &files, "b");
    gives("{path: app, directory: {recurse: true, include: '*', exclude: '{sub/*,x}'}}", &files, "a");
    fails("{path: app, directory: {include: '[a'}}", &files, "directory.include");
    gives(APP, &[("app/a.yaml", A), ("app/t.yaml", "a: {{ b\n# +argocd:skip-file-rendering")], "a");
}

#[test]
fn a_broken_file_fails_the_source_and_names_its_line() {
    let indented = format!("{A} labels: {{}}");
    fails(APP, &[("app/a.yaml", A), ("app/bad.yaml", &indented)], "app/bad.yaml:5:2: invalid YAML");
    fails(APP, &[("app/values.yaml", "a: [1")], "app/values.yaml:2:1");
    fails(APP, &[("app/a.json", A)], "app/a.json:1:1: invalid JSON");
    fails(APP, &[("app/a.json", &B.repeat(2))], "trailing characters");
    let numbered = format!("{A}---\n{A}  annotations: {{port: 80}}");
    fails(APP, &[("app/a.yaml", &numbered)], "app/a.yaml:6: ConfigMap a: the value of \"port\"");
}

#[test]
fn files_for_other_tools_are_skipped() {
    for (file, content) in [
        ("app/values.yaml", "replicas: 3\nkind: DaemonSet\nimage: {tag: x}"),
        ("app/values.yaml", &format!("extraObjects: [{B}]")),
        ("app/values.yaml", "name: {{ .Release.Name }}"),
        ("app/package.json", r#"{"name": "web", "version": "1.0.0"}"#),
        ("app/list.json", "[1, 2]"),
        ("app/MyChart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0"),
        ("app/hosts.yml", "- alpha\n---\n- beta"),
        ("app/empty.yaml", ""),
    ] {
        gives(APP, &[("app/a.yaml", A), (file, content)], "a");
    }
}

#[test]
fn a_damaged_manifest_is_never_skipped() {
    for (content, expected) in [
        (A.replace("kind: ConfigMap\n", ""), "has no kind"),
        (A.replace("kind", "Kind"), "has no kind"),
        (A.replace("apiVersion: v1\n", ""), "has no apiVersion"),
        (A.replace("  name", "name"), "has no metadata.name"),
        (A.replace(": ", ":").replace(":\n", "\n"), "has no apiVersion"),
        (A.replace("name: a", "name: {{ .name }}"), "template"),
        ("apiVersion: v1".into(), "has no kind"),
        ("metadata: {name: a}\nspec: {}".into(), "has no apiVersion"),
        (format!("{A}---\ndata: {{a: b}}"), "a.yaml:6: this document is not a manifest"),
        (format!("[{B}]"), "nested"),
        (format!("items: [{B}]"), "nested"),
        (format!("oops: {B}"), "nested"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n".into(), "LFS"),
    ] {
        fails(APP, &[("app/a.yaml", &content)], expected);
    }
}

#[test]
fn lists_open_at_any_depth() {
    let list = |kind, items: &str| format!("{{apiVersion: v1, kind: {kind}, items: {items}}}");
    let typed = list("ConfigMapList", "[{metadata: {name: c}}]");
    let outer = list("List", &format!("[{B}, {typed}, {}]", list("List", "null")));
    gives(APP, &[("app/a.yaml", &outer)], "b c");
    fails(APP, &[("app/a.yaml", &list("List", "[1]"))], "not an object");
    fails(APP, &[("app/a.yaml", &list("List", "[{metadata: {name: c}}]"))], "has no apiVersion");
}

#[test]
fn the_path_must_be_a_folder_in_the_repository() {
    let files = [("app/a.yaml", A)];
    fails("path: gone", &files, "gone: app path does not exist");
    fails("path: app/a.yaml", &files, "not a directory");
    fails("path: app/../../app", &files, "outside");
    fails("path: /app", &files, "outside");
    fails("repoURL: x", &files, "no `path`");
    gives("ref: values", &[("a.yaml", A)], "");
}

#[test]
fn symlinks_resolve_inside_the_tree() {
    gives(APP, &[("app", "-> envs/prod/"), ("envs/prod/a.yaml", A)], "a");
    gives("path: now/web", &[("now", "-> v2"), ("v2/web/a.yaml", "-> ../a.txt"), ("v2/a.txt", A)], "a");
    gives(APP, &[("app/a.yaml", "-> ../deep/../a.txt"), ("deep", "-> x/y"), ("x/y/z", ""), ("x/a.txt", A)], "a");
    gives(RECURSE, &[("app/a.yaml", A), ("app/self", "-> ."), ("app/more", "-> ../b"), ("b/b.yaml", B)], "a");
    let dangling = rendered(APP, &[("app/a.yaml", "-> gone.yaml")]);
    assert_eq!(dangling.warnings, ["app/a.yaml is skipped: it links to nothing"]);
}

#[test]
fn a_bad_symlink_fails_only_the_render_that_reads_it() {
    for (target, expected) in [("-> ../../x", "outside"), ("-> /etc/hostname", "outside"), ("-> b.yaml", "loop")] {
        let files = [("app/a.yaml", A), ("app/b.yaml", target), ("ok/a.yaml", A), ("ok/notes.txt", target)];
        fails(APP, &files, expected);
        fails("path: app/b.yaml/sub", &files, expected);
        gives("path: ok", &files, "a");
        gives("{path: app, directory: {exclude: b.yaml}}", &files, "a");
    }
}

#[test]
fn hostile_trees_meet_a_limit() {
    let skipped = format!("# +argocd:skip-file-rendering{}", " ".repeat(8 << 20));
    let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(10_000), "*a,".repeat(1000));
    for (tree, expected) in [
        (Endless::new(EntryKind::Folder, 10, 12, String::new()), "200000 folder entries"),
        (Endless::new(EntryKind::Folder, 1, usize::MAX, String::new()), "64 nested folders"),
        (Endless::new(EntryKind::Symlink, 1000, 1, "./".repeat(2000)), "200000 folder entries"),
        (Endless::new(EntryKind::File, 20_001, 1, String::new()), "20000 files"),
        (Endless::new(EntryKind::File, 100, 1, skipped), "64 MiB"),
        (Endless::new(EntryKind::File, 100, 1, aliases), "aliases expand"),
    ] {
        let error = inputs("{path: ., directory: {recurse: true}}", tree).0.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn the_tool_is_the_stated_one_or_that_of_the_folders_files() {
    for (settings, file, content, expected) in [
        (APP, "app/Chart.yaml", "", "Helm: found app/Chart.yaml"),
        (APP, "app/MyChart.yaml", "", "Directory: no other tool is set or found"),
        (APP, "app/Kustomization", "", "Kustomize: found app/Kustomization"),
        ("{path: app, directory: {recurse: false}}", "app/kustomization.yml", "", "Kustomize: found app/kust"),
        (APP, "app/.argocd-source.yaml", "helm: {releaseName: x}", "Helm: the source sets `helm`, with settings from"),
        (APP, "app/.argocd-source-web.yaml", "kustomize: {}", "Kustomize: the source sets `kustomize`"),
    ] {
        let (_, basis) = outcome(&request(settings), Memory::of(&[("app/a.yaml", A), (file, content)]));
        assert!(basis.choice.as_ref().unwrap().to_string().starts_with(expected), "{:?}", basis.choice);
    }
    fails("{path: app, plugin: {}}", &[("app/a.yaml", A)], "no registered plugin claims app");
    let ksonnet = [("app/app.yaml", "{}"), ("app/components/params.libsonnet", "{}")];
    fails(APP, &ksonnet, "ksonnet is retired; render it with a plugin");
    fails("{path: app, helm: {skipCrds: true}, directory: {recurse: true}}", &[("app/x", "")], "both `helm` and");
    gives("{path: app, helm: {}}", &[("app/a.yaml", A), ("app/sub/Chart.yaml", "")], "a");
    gives("{path: app, directory: {include: a.yaml}}", &[("app/a.yaml", A), ("app/kustomization.yaml", "")], "a");
}

#[test]
fn override_files_change_settings_and_not_the_path() {
    let mut files = vec![("app/a.yaml", A), ("app/sub/b.yaml", B), ("app/.argocd-source-other.yaml", "plugin: {}")];
    files.push(("app/.argocd-source.yaml", "{path: app/sub, directory: {recurse: true, exclude: 'sub/*'}}"));
    gives(APP, &files, "a");
    files.push(("app/.argocd-source-web.yaml", "directory: {exclude: a.yaml, recurse: null}"));
    gives(APP, &files, "b");
    fails(APP, &[("app/.argocd-source.yaml", "directory: {recurse: [1]}")], "directory.recurse has the wrong type");
}

#[test]
fn the_digest_is_fixed_and_follows_only_content() {
    let digest = |text: String| hex::encode(rendered(APP, &[("app/all.yaml", &text)]).digest);
    let pinned = "5de549adb5ddc3642d2f7afc8abaa3cb2a27c0027fa232c092ae42e3ccfacec3";
    assert_eq!(digest(format!("{A}---\n{B}")), pinned);
    assert_eq!(hex::encode(rendered(APP, &[("app/1.json", B), ("app/2.yml", &format!("# hi\n{A}"))]).digest), pinned);
    assert_ne!(digest(format!("{A}data: {{}}\n---\n{B}")), pinned);

    let swaps = |a: &str, b: &str| digest(format!("{A}{a}\n---\n{A}{b}")) == digest(format!("{A}{b}\n---\n{A}{a}"));
    assert!(swaps("  namespace: one", "  namespace: two"));
    assert!(!swaps("data: {a: b}", "data: {a: c}"), "the last duplicate wins, so their order is content");
}

#[test]
fn mentions_finds_whole_words_and_assumes_the_worst() {
    let ask =
        |settings, files: &[_]| mentions(&source(settings).path, Arc::new(Memory::of(files)), &["web", "db", "db-old"]);
    assert_eq!(ask(APP, &[("app/sub/broken.tpl", "name: {db-old\nwebs"), ("web.yaml", "web")]), [false, false, true]);
    let linked = [("app/base", "-> ../base"), ("base/back", "-> ../app"), ("base/a", "\"web\"")];
    assert_eq!(ask(APP, &linked), [true, false, false]);
    assert_eq!(ask(APP, &[("other/a.yaml", "web")]), [false; 3]);
    assert_eq!(ask(APP, &[("app/a.yaml", "UNAVAILABLE")]), [true; 3]);
}
