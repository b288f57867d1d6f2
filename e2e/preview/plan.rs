//! `windlass plan`.

use serde_json::{Value, json};

use super::{CHECKOUT, Outcome, URL, app, config_map, platform, set, set_of_folders, spec, windlass};
use crate::support::repo::Repo;

/// Commits, and plans that commit.
#[track_caller]
fn plan(repo: &Repo, code: i32, format: &str) -> Outcome {
    repo.commit("change");
    windlass(repo, code, &["plan", "--base=HEAD~1", "root/root.yaml", CHECKOUT, "-o", format])
}

/// Each change in a line.
fn changes(report: &Value) -> Vec<String> {
    let line = |change: &Value| {
        let words = [&change["action"], &change["object"]["kind"], &change["object"]["name"]];
        words.map(|word| word.as_str().unwrap()).join(" ")
    };
    report["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn deletions_come_first_and_a_move_is_no_deletion() {
    let repo = platform();
    repo.write("apps/blog/theme.yaml", config_map("theme", "1")).commit("more");
    repo.remove("apps/blog").write("apps/news/posts.yaml", config_map("posts", "1"));
    repo.write("apps/cart/items.yaml", config_map("items", "2"));
    let expected = "\
To delete: 2 objects
  Application argocd/blog, on in-cluster
-   ConfigMap shop/theme
  ApplicationSet argocd/all, on in-cluster
-   Application argocd/blog

To move: 1 object
  Application argocd/news, on in-cluster
!   ConfigMap shop/posts, from Application argocd/blog

To alter: 1 object
  Application argocd/cart, on in-cluster
!   ConfigMap shop/items
      data.key
-       1
+       2

To create: 1 object
  ApplicationSet argocd/all, on in-cluster
+   Application argocd/news

Plan: 2 to delete, 1 to move, 1 to alter, 1 to create
";
    assert_eq!(plan(&repo, 1, "text").stdout, expected);
    let markdown = windlass(&repo, 1, &["plan", "--base=HEAD~1", "root", CHECKOUT, "-o", "markdown"]).stdout;
    assert!(markdown.starts_with("### Plan: 2 to delete, 1 to move, 1 to alter, 1 to create\n"), "{markdown}");
    assert!(markdown.contains("<details open><summary>To delete: 2 objects</summary>\n\n```diff\n"), "{markdown}");
    assert_eq!(plan(&repo, 0, "text").stdout, "No changes\n");
}

#[test]
fn a_failure_is_never_a_deletion() {
    let twins = set(
        json!({"list": {"elements": [{"a": "blog"}, {"a": "blog"}, {"a": "cart"}]}}),
        "{{a}}",
        spec("apps/{{a}}", "shop"),
    );
    for (file, content, subject, expected) in [
        ("apps/blog/posts.yaml", "apiVersion: v1\nkind: [".into(), "Application argocd/blog", &[][..]),
        ("root/set.yaml", "apiVersion: v1\nkind: [".into(), "Application argocd/root", &[]),
        ("root/root.yaml", "apiVersion: v1\nkind: [".into(), "root/root.yaml", &[]),
        (
            "root/set.yaml",
            set_of_folders("apps/*").replace("main", "absent"),
            "ApplicationSet argocd/all",
            &["alter ApplicationSet all"],
        ),
        ("root/set.yaml", twins, "Application argocd/blog", &["alter ApplicationSet all"]),
    ] {
        let repo = platform();
        let report = plan(repo.write(file, content), 2, "json").json();
        assert_eq!([&report["failures"][0]["subject"], &report["failures"][0]["side"]], [subject, "head"]);
        assert_eq!(changes(&report), expected, "{report}");
        // Nor is its repair a creation.
        let report =
            windlass(&repo, 2, &["plan", "--base=HEAD", "--head=HEAD~1", "root/root.yaml", CHECKOUT, "-o", "json"])
                .json();
        assert_eq!(changes(&report), expected, "{report}");
    }
}

#[test]
fn the_values_of_a_secret_are_hidden() {
    let repo = platform();
    let secret =
        |value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"pin": value}});
    repo.write("apps/cart/db.yaml", secret("hunter2").to_string()).commit("secret");
    let report = plan(repo.write("apps/cart/db.yaml", secret("hunter3").to_string()), 1, "json").json();
    assert_eq!(
        report["changes"][0]["fields"],
        json!([{"field": "data.pin", "before": "(hidden)", "after": "(hidden)"}])
    );
}

#[test]
fn policies_decide_what_a_deletion_does() {
    let repo = platform();
    let mut manual = spec("web", "web");
    manual["syncPolicy"].take();
    repo.write("root/web.yaml", app("web", manual)).write("web/a.yaml", config_map("a", "1"));
    repo.write("web/b.yaml", config_map("b", "1")).commit("web");
    assert_eq!(
        plan(repo.remove("web/a.yaml"), 1, "json").json()["changes"][0]["note"],
        "at the next sync with --prune"
    );
    assert_eq!(
        changes(&plan(repo.remove("root/web.yaml"), 1, "json").json()),
        ["delete Application web", "abandon ConfigMap b"]
    );

    let policy = r#""syncPolicy":{"applicationsSync":"create-update"},"template""#;
    repo.write("root/set.yaml", set_of_folders("apps/*").replace(r#""template""#, policy)).commit("policy");
    assert_eq!(
        changes(&plan(repo.remove("apps/blog"), 1, "json").json()),
        ["abandon ConfigMap posts", "abandon Application blog"]
    );
}

#[test]
fn a_tool_runs_only_for_an_app_that_is_touched_or_may_hold_others() {
    let repo = platform();
    let chart = |name: &str, template: &str| {
        repo.write(&format!("apps/{name}/Chart.yaml"), "{apiVersion: v2, name: a, version: 1.0.0}");
        repo.write(&format!("apps/{name}/templates/a.yaml"), template);
    };
    chart("idle", "{{ fail \"it was rendered\" }}");
    chart("parent", &app("child", spec("child", "child")));
    chart("web", &config_map("web", "1"));
    repo.write("child/a.yaml", config_map("a", "1")).commit("charts");
    chart("web", &config_map("web", "2"));
    repo.write("child/a.yaml", config_map("a", "2"));
    assert_eq!(changes(&plan(&repo, 1, "json").json()), ["alter ConfigMap a", "alter ConfigMap web"]);
}

#[test]
fn another_cluster_means_a_deletion_and_a_creation() {
    let repo = platform();
    repo.write("root/set.yaml", set_of_folders("apps/blog")).commit("one");
    let report =
        plan(repo.write("root/set.yaml", set_of_folders("apps/blog").replace("in-cluster", "oslo")), 1, "json").json();
    assert_eq!(
        changes(&report),
        ["delete ConfigMap posts", "alter ApplicationSet all", "alter Application blog", "create ConfigMap posts"]
    );
    assert_eq!([&report["changes"][0]["cluster"], &report["changes"][3]["cluster"]], ["in-cluster", "oslo"]);
}

#[test]
fn the_change_reaches_only_the_sources_that_follow_its_branch() {
    let repo = platform();
    repo.tag("v1");
    let (mut pinned, mut foreign) = (spec("apps/cart", "pinned"), spec("web", "web"));
    pinned["source"]["targetRevision"] = "v1".into();
    foreign["source"]["repoURL"] = "https://git.example.com/team/other.git".into();
    repo.write("root/pinned.yaml", app("pinned", pinned))
        .write("root/foreign.yaml", app("foreign", foreign))
        .commit("more");
    repo.branch("feature");
    repo.write("apps/cart/items.yaml", config_map("items", "2")).commit("change");
    repo.write("plan.md", "").git(&["remote", "add", "origin", URL]);
    assert!(!windlass(&repo, 1, &["plan", "--base=main", "root"]).stderr.contains("not committed"));
    repo.write("apps/blog/posts.yaml", config_map("posts", "2"));
    let outcome = windlass(&repo, 1, &["plan", "--base=main", "root", "-o", "json"]);
    let report = outcome.says("not committed").json();
    assert_eq!(changes(&report), ["alter ConfigMap items"]);
    assert!(report["warnings"][0].as_str().unwrap().starts_with("did not look into 1 unchanged app"), "{report}");

    windlass(&repo, 2, &["plan", "--base=absent", "root"]).says("--base: ").says("has no commit \"absent\"");
    windlass(&repo, 2, &["plan", "--base=main", "absent"]).says("absent is in neither of the two commits");
}
