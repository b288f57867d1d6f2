//! The limits of `docs/limits.md`. Under a memory cap, large real inputs pass, and what is past a limit is refused.

use std::fs::File;
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::support::cluster::path_with_tools;
use crate::support::git_http::Response;
use crate::support::registry::{ChartRepo, chart_archive, gzip};
use crate::support::repo::Repo;
use crate::support::rig::{Rig, WINDLASS};

const CAP: u64 = 768 << 20;
const URL: &str = "https://git.example.com/team/repo.git";
const CHART: &str = "{apiVersion: v2, name: shop, version: 1.0.0}";
const RENDER: &str = "render app";
const WITH_CONFIG: &str = "render app --config windlass.yaml";
const EXPAND: &str = "expand set.yaml --repo https://git.example.com/team/repo.git=.";

/// A process that outgrows the cap aborts, and one that hangs is killed. Neither gives an exit code.
fn capped(repo: &Repo, args: &str) -> Output {
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "120", "prlimit", &format!("--data={CAP}"), WINDLASS]).args(args.split(' '));
    // Stacks count against the cap, so their number must not follow the machine's cores.
    command.env("TOKIO_WORKER_THREADS", "2").env("RUST_BACKTRACE", "0").env("PATH", path_with_tools());
    command.current_dir(repo.work_tree()).output().unwrap()
}

#[track_caller]
fn refuses(repo: &Repo, args: &str, expected: &str) {
    let output = capped(repo, args);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains(expected), "{args}, {expected}: {message:.1000}");
    assert!(output.stdout.is_empty(), "{args}");
}

#[track_caller]
fn objects(repo: &Repo, args: &str) -> Vec<Value> {
    let output = capped(repo, &format!("{args} -o json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn config_map(name: usize) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: map-{name}}}\n")
}

fn spec(source: Value) -> Value {
    json!({"project": "default", "source": source, "destination": {"name": "in-cluster"}})
}

fn object(kind: &str, spec: Value) -> String {
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}).to_string()
}

fn set(generator: Value, text: &str) -> String {
    let metadata = json!({"name": "a", "annotations": {"a": text}});
    let template = json!({"metadata": metadata, "spec": spec(json!({"repoURL": URL, "path": "."}))});
    object("ApplicationSet", json!({"goTemplate": true, "generators": [generator], "template": template}))
}

fn list(length: usize) -> Value {
    json!({"list": {"elements": Vec::from_iter((0..length).map(|n| json!({"n": n})))}})
}

fn matrix(first: Value, second: Value) -> Value {
    json!({"matrix": {"generators": [first, second]}})
}

/// Expands to this many times 100 kB.
fn aliases(copies: usize) -> String {
    format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(copies))
}

/// The dotted names of its values come to 2.5 GB.
fn long_names() -> String {
    format!("{}[{}]{}", format!("{{{}: ", "k".repeat(1000)).repeat(50), "0,".repeat(50_000), "}".repeat(50))
}

#[test]
fn a_file_of_four_gibibytes_is_not_read() {
    let server = ChartRepo::start();
    let remote = |flag| format!("status --server {} {flag} large", server.url());
    for (path, args, expected) in [
        ("app/a.yaml", RENDER, "over the limit of 16777216"),
        ("a.yaml", "check a.yaml", "over the limit of 16 MiB"),
        ("a.yaml", "expand a.yaml", "over the limit of 16 MiB"),
        ("a.yaml", "health a.yaml", "over the limit of 16 MiB"),
        ("plugin.yaml", "plugin serve --config-dir-path .", "over the limit of 16 MiB"),
        ("windlass.yaml", WITH_CONFIG, "over the limit of 8 MiB"),
        ("large", "check windlass.yaml", "over the limit of 8 MiB"),
        ("large", &remote("--token-file"), "over the limit of 8 MiB"),
        ("large", &remote("--ca-file"), "over the limit of 8 MiB"),
        ("chart/templates/a.yaml", "render chart", "over the limit of 67108864"),
        ("scripts/ConfigMap/health.lua", "health app/map.yaml --scripts scripts", "over the limit of 1048576"),
    ] {
        let repo = Repo::new();
        repo.write("app/map.yaml", config_map(0)).write("chart/Chart.yaml", CHART);
        repo.write("windlass.yaml", "webhook: {secretFile: large}").write(path, "");
        // A hole takes no disk space.
        File::create(repo.work_tree().join(path)).unwrap().set_len(4 << 30).unwrap();
        refuses(&repo, args, expected);
    }
}

#[test]
fn a_small_file_cannot_grow_or_nest_without_bound() {
    let deep_path = format!("app/{}a.yaml", "d/".repeat(65));
    let with_jq = |expression: String| {
        let mut spec = spec(json!({"repoURL": URL, "path": "."}));
        spec["ignoreDifferences"] = json!([{"kind": "A", "jqPathExpressions": [expression]}]);
        object("Application", spec)
    };
    let app = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec: ";
    for (path, content, args, expected) in [
        ("app/a.yaml", "[".repeat(100_000), RENDER, "100 levels"),
        ("app/a.json", "{\"a\":".repeat(100_000), RENDER, "100 levels"),
        ("app/a.json", format!("[{}0]", "0,".repeat(1_000_000)), RENDER, "1000000 keys and values"),
        ("app/a.yaml", aliases(20_000), RENDER, "aliases expand"),
        ("app/kustomization.yaml", aliases(20_000), RENDER, "aliases expand"),
        ("windlass.yaml", aliases(20_000), WITH_CONFIG, "aliases expand"),
        ("windlass.yaml", format!("a: {}", "[".repeat(1_000_000)), WITH_CONFIG, "100 levels"),
        ("a.yaml", format!("{app}{}", long_names()), "check a.yaml", "a.yaml:"),
        (&deep_path, String::new(), "render app --recurse", "64 nested folders"),
        ("a.yaml", with_jq(".a".repeat(1100)), "check a.yaml", "2048 bytes"),
        ("a.yaml", with_jq(format!("{}.a{}", "(".repeat(17), ")".repeat(17))), "check a.yaml", "16 levels"),
    ] {
        refuses(Repo::new().write("app/map.yaml", config_map(0)).write(path, content), args, expected);
    }

    let repo = Repo::new();
    for level in 0..70 {
        repo.write(&format!("k{level}/kustomization.yaml"), format!("resources: [../k{}]", level + 1));
    }
    refuses(&repo, "render k0", "64 nested bases");
}

#[test]
fn a_set_cannot_multiply_without_bound() {
    let repo = Repo::new();
    for n in 0..100 {
        repo.write(&format!("aliases/{n}.yaml"), aliases(300));
    }
    repo.write("names.yaml", format!("a: {}", long_names())).write("many.yaml", "- {}\n".repeat(10_000));
    repo.commit("files");
    let files = |path: &str| json!({"git": {"repoURL": URL, "revision": "HEAD", "files": [{"path": path}]}});
    let mut with_values = files("many.yaml");
    with_values["git"]["values"] = json!({"a": r#"{{ repeat 2000 (repeat 1000 "x") }}"#});
    let large = json!({"list": {"elements": [{"a": "x".repeat(500_000)}]}});
    for (generator, text, expected) in [
        (matrix(list(1000), list(1000)), "", "over 20000 elements"),
        ((0..5).fold(list(1), |inner, _| matrix(inner, list(1))), "", "more than 4 deep"),
        (matrix(large, list(10_000)), "", "makes over 256 MiB"),
        (files("aliases/*"), "", "makes over 256 MiB"),
        (files("names.yaml"), "", "makes over 256 MiB"),
        (with_values, "", "makes over 256 MiB"),
        (list(1), &format!("{{{{ 1 }}}}{}", "x".repeat(256 << 10)), "longer than 256 KiB"),
        (list(1), r#"{{ repeat 9999999999 "x" }}"#, "longer than 2 MiB"),
        (list(1), "{{ until 9999999999 }}", "32 MiB of memory"),
        (list(1), "{{ range 9999999999 }}{{ end }}", "1000000 steps"),
        (list(1), &("{{ if 1 }}".repeat(101) + &"{{ end }}".repeat(101)), "100 levels"),
        (list(1), r#"{{ regexMatch (repeat 5000 "a") "a" }}"#, "regular expression is too large"),
    ] {
        refuses(repo.write("set.yaml", set(generator, text)), EXPAND, expected);
    }
}

#[test]
fn a_server_cannot_send_without_bound() {
    let (repo, server) = (Repo::new(), ChartRepo::start());
    let source = json!({"repoURL": server.origin(), "chart": "shop", "targetRevision": "1.0.0"});
    repo.write("app.yaml", object("Application", spec(source)));
    let index = "entries: {shop: [{version: 1.0.0, urls: [shop.tgz]}]}";
    let entry = |name: &str, size: u64| {
        let mut header = tar::Header::new_gnu();
        header.set_path(format!("shop/{name}")).unwrap();
        header.set_size(size);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    let many = Vec::from_iter((0..50_001).flat_map(|n| entry(&n.to_string(), 0)));
    for (path, content, expected) in [
        ("index.yaml", vec![b' '; 257 << 20], "limit of 268435456 bytes"),
        ("index.yaml", format!("entries: {}", "[".repeat(100_000)).into(), "index.yaml is not"),
        ("shop.tgz", vec![0; 129 << 20], "limit of 134217728 bytes"),
        ("shop.tgz", gzip(&entry("large", 4 << 30)), "unpacks to more than the limit of 268435456"),
        ("shop.tgz", gzip(&many), "limit of 50000 entries"),
    ] {
        server.add_file("index.yaml", index);
        server.add_file(path, content);
        refuses(&repo, "render app.yaml", expected);
    }

    let file = server.add_file("large.yaml", vec![b' '; 17 << 20]);
    refuses(repo.write("app/kustomization.yaml", format!("resources: ['{file}']")), RENDER, "limit of 16777216 bytes");
    server.set_filter(|request, _| Response {
        headers: vec![format!("Location: {}", request.target)],
        ..Response::empty(302)
    });
    refuses(&repo, "render app.yaml", "refused a redirect");
}

#[test]
fn a_git_server_cannot_list_without_bound() {
    let rig = Rig::new("limit-refs");
    rig.daemon.cap_memory(CAP);
    rig.server.set_filter(|request, response| {
        let line = format!("{} refs/heads/{}\n", "a".repeat(40), "b".repeat(200));
        let refs = || format!("{:04x}{line}", line.len() + 4).repeat(300_000).into();
        if request.method == "POST" { Response { body: refs(), ..response } } else { response }
    });
    rig.write_map("web", "a", "1");
    rig.begin("web", json!({}));
    rig.condition("web", "ComparisonError", "limit of 64 MiB");
}

#[test]
fn large_real_inputs_pass() {
    let repo = Repo::new();
    repo.write("app/maps.yaml", String::from_iter((0..3000).map(config_map)));
    assert_eq!(objects(&repo, RENDER).len(), 3000);

    let words = "word ".repeat(200);
    let fields = String::from_iter((0..1000).map(|n| format!("  field{n}: {{description: {words}}}\n")));
    let head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: as.example.com}";
    let crd = format!("{head}\nspec:\n{fields}");
    let others = String::from_iter((0..20_000).map(|n| format!("  - {{version: 0.0.{n}, description: {words}}}\n")));
    assert!(crd.len() > 1_000_000 && others.len() > 20_000_000);
    let (server, files) = (ChartRepo::start(), [("Chart.yaml", CHART), ("templates/crd.yaml", &crd)]);
    server.add_file("shop.tgz", chart_archive(&files));
    server.add_file("index.yaml", format!("entries:\n  shop:\n{others}  - {{version: 1.0.0, urls: [shop.tgz]}}\n"));
    let source = json!({"repoURL": server.origin(), "chart": "shop", "targetRevision": "1.0.0"});
    repo.write("app.yaml", object("Application", spec(source)));
    assert_eq!(objects(&repo, "render app.yaml")[0]["spec"].as_object().unwrap().len(), 1000);
}
