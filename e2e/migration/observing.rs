//! An observer with much to do says what that is, and the API server's audit log shows that it only reads.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{account, migrate};
use crate::api::Api;
use crate::support::cluster::Cluster;
use crate::support::git_http::{HttpServer, Response};
use crate::support::rig::*;
use crate::support::wait;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// The verb and the resource of each of this user's requests.
fn requests(log: &Path, user: &str) -> BTreeSet<(String, String)> {
    let text = std::fs::read_to_string(log).unwrap();
    // The last line may be in the making.
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(user));
    let events = whole.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let own = events.filter(|event| event["user"]["username"] == user);
    own.map(|event| (text(&event["verb"]), text(&event["objectRef"]["resource"]))).collect()
}

fn verbs(log: &Path, user: &str) -> Vec<String> {
    Vec::from_iter(requests(log, user).into_iter().map(|(verb, _)| verb).collect::<BTreeSet<_>>())
}

fn set_of(rig: &Rig<'_>, names: &[&str]) {
    let app: Value = serde_json::from_str(&rig.manifest("{{name}}", json!({"spec": manual()}))).unwrap();
    let elements = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
    let template = json!({"metadata": {"name": "{{name}}"}, "spec": with(app["spec"].clone(), json!({"source": {"path": "spare"}}))});
    let spec = json!({"generators": [{"list": {"elements": elements}}], "template": template});
    let head = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet"});
    rig.cluster
        .apply(&with(head, json!({"metadata": {"name": "all", "namespace": rig.home}, "spec": spec})).to_string());
}

/// A daemon in sync mode stands in for Argo CD, and leaves the same status. Returns the newest commit.
fn deploy_and_upset(rig: &mut Rig<'_>) -> String {
    let maps =
        [("shop", "kept"), ("shop", "dropped"), ("drifted", "edited"), ("doubted", "mutated"), ("spare", "spare")];
    let alone = ["manual", "asked", "frozen", "leaving", "guarded"].map(|app| (app, app));
    maps.iter().chain(&alone).for_each(|(app, name)| rig.write_map(app, name, "1"));
    rig.repo.write("shop/precious.yaml", annotated_map("precious", "argocd.argoproj.io/sync-options: Prune=confirm"));
    let first = rig.repo.commit("first");
    let apps = ["shop", "drifted", "doubted", "manual", "asked", "frozen", "leaving", "guarded"];
    for app in apps {
        let pinned = ["drifted", "doubted", "guarded"].contains(&app).then_some(&first);
        rig.app(app, json!({"source": {"targetRevision": pinned}}));
    }
    set_of(rig, &["old"]);
    apps.iter().for_each(|app| _ = rig.synced(app, &first));
    rig.settled("old", "OutOfSync", &first);
    rig.daemon.stop(Signal::TERM);

    ["shop/dropped.yaml", "shop/precious.yaml"].iter().for_each(|file| _ = rig.repo.remove(file));
    rig.repo.write("shop/hook.yaml", annotated_map("hook", "argocd.argoproj.io/hook: PreSync"));
    for (app, name) in
        [("shop", "kept"), ("shop", "added"), ("manual", "manual"), ("asked", "asked"), ("frozen", "frozen")]
    {
        rig.write_map(app, name, "2");
    }
    rig.edit("edited", "by hand");
    // What a webhook changes counts as the applier's.
    rig.cluster.patch(&rig.path("configmaps/mutated"), "argocd-controller", json!({"data": {"value": "one"}}));
    let change = |app: &str, change: Value| _ = rig.cluster.patch(&rig.app_path(app), "test", change);
    change("manual", json!({"spec": manual(), "metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}}));
    change("asked", json!({"spec": manual(), "operation": {"sync": {}}}));
    change("guarded", json!({"metadata": {"annotations": {"windlass.dev/protect": "true"}}}));
    change("leaving", json!({"metadata": {"finalizers": [FINALIZER]}}));
    rig.cluster.delete(&rig.app_path("leaving"));
    let window = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["frozen"]});
    let project = format!("/apis/argoproj.io/v1alpha1/namespaces/{}/appprojects/default", rig.home);
    rig.cluster.patch(&project, "test", json!({"spec": {"syncWindows": [window]}}));
    set_of(rig, &["new"]);
    rig.repo.commit("second")
}

#[test]
fn an_observer_says_what_sync_mode_then_does_and_the_audit_log_shows_only_reads() {
    let folder = tempfile::tempdir().unwrap();
    let (log, kubeconfig) = (folder.path().join("audit.log"), folder.path().join("kubeconfig"));
    let cluster = Cluster::audited(&log);
    let mut rig = Rig::with(&cluster, "argocd", "");
    // It may do anything, so that only the daemon stands between it and a write.
    let user = account(&cluster, "argocd", "observer", &kubeconfig);
    cluster.kubectl(&["create", "clusterrolebinding", "observer", "--clusterrole=cluster-admin", "--user", &user], "");
    cluster.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd}}");
    let second = deploy_and_upset(&mut rig);

    let url = rig.server.url(&rig.repo);
    let root =
        json!([{"name": "root", "source": {"repoURL": url, "path": "spare"}, "destination": {"namespace": rig.live}}]);
    let (chat, messages) = (HttpServer::start(), Arc::new(AtomicUsize::new(0)));
    let counter = messages.clone();
    chat.set_filter(move |_, _| {
        counter.fetch_add(1, SeqCst);
        Response { status: 200, headers: Vec::new(), body: "ok".into() }
    });
    std::fs::write(folder.path().join("chat"), chat.origin()).unwrap();
    let receivers = json!({"slack": [{"name": "chat", "urlFile": folder.path().join("chat")}]});
    let start = |mode: &str| {
        let config =
            format!("mode: {mode}\napplications: {root}\nnotifications: {receivers}\ngit: {{pollInterval: manual}}");
        Daemon::start_with(kubeconfig.clone(), "argocd", tempfile::tempdir().unwrap(), &config)
    };
    let mut observer = start("observe");
    let intentions = [
        &format!("Would sync {second}."),
        "Would create ConfigMap argocd-live/added.",
        "Would update ConfigMap argocd-live/kept.",
        "Would prune ConfigMap argocd-live/dropped.",
        "Would hold the deletion of ConfigMap argocd-live/precious for a person",
        "Would run as hooks ConfigMap argocd-live/hook (PreSync).",
        "Would heal ConfigMap argocd-live/edited.",
        "Would heal ConfigMap argocd-live/mutated only if a dry run showed a difference.",
        &format!("Would run the sync of {second} that is asked for."),
        "Would change nothing now: waiting for",
        "Would delete ConfigMap argocd-live/leaving.",
        "Would keep an admission policy",
        "Would create the app new.",
        "Would delete the app old, which the set no longer gives.",
        "would keep the Application root",
    ];
    intentions.iter().for_each(|sentence| _ = observer.logged(sentence));
    let would = |app: &str, action: &str| {
        observer.metric("windlass_observed_intentions", &[&format!("name=\"{app}\""), &format!("action=\"{action}")])
    };
    wait::that("the metrics", || ["create", "update", "prune", "hold", "hook"].map(|it| would("shop", it)) == [1.0; 5]);
    assert_eq!((would("manual", ""), would("frozen", ""), would("asked", "update")), (0.0, 0.0, 1.0));
    assert_eq!(observer.metric("windlass_observed_appset_intentions", &["name=\"all\""]), 2.0);
    assert!(observer.log().contains("Would change nothing now: the app is synced only when someone asks."));

    // The apps that follow the branch are ahead of their status, which is no disagreement so soon.
    let apps = |verdict: &str| observer.metric("windlass_observed_apps", &[&format!("\"{verdict}\"")]);
    wait::that("the verdicts", || ["agrees", "doubts", "disagrees", "pending"].map(apps) == [1.0, 1.0, 1.0, 6.0]);
    let differs = |labels: &[&str]| observer.metric("windlass_observed_disagreements", labels);
    assert_eq!(
        [&["drifted", "\"sync\""][..], &["drifted", "object_sync"], &["\"doubt\""], &[]].map(differs),
        [1.0, 1.0, 1.0, 3.0]
    );
    assert!(observer.log().contains("only a dry run could tell whether data.value differs"));
    assert!(observer.metric("argocd_app_reconcile_count", &[]) < 150.0, "it does not come to rest");

    let api = Api::of(&observer);
    let drifted = api.get("apps/drifted");
    let about = json!({"about": "sync status", "ours": "OutOfSync", "theirs": "Synced"});
    assert_eq!(drifted["observation"]["disagreements"][0], about);
    assert_eq!(drifted["observation"]["intentions"], json!(["Would heal ConfigMap argocd-live/edited."]));
    for path in ["apps", "sets", "holds", "drift", "plugins", "repositories", "apps/shop/diff", "apps/drifted/diff"] {
        api.get(path);
    }
    let address = observer.logged("started")["address"].take();
    let headers = [("Host", address.as_str().unwrap()), ("Content-Type", "application/json")];
    for (verb, body) in [("sync", "{}"), ("refresh", "{}"), ("pause", r#"{"reason": "a test"}"#), ("terminate", "{}")] {
        let (status, text) = observer.http(&format!("POST /api/v1/apps/shop/{verb}"), &headers, body.as_bytes());
        assert!(status == 409 && text.contains("observe mode"), "{verb}: {status} {text}");
    }

    rig.write_map("shop", "later", "3");
    let third = rig.repo.commit("third");
    let push =
        json!({"ref": "refs/heads/main", "repository": {"html_url": url, "clone_url": url, "default_branch": "main"}});
    let headers = [("X-GitHub-Event", "push"), ("Content-Type", "application/json")];
    assert!(observer.http("POST /api/webhook", &headers, push.to_string().as_bytes()).0 < 300);
    observer.logged(&format!("Would sync {third}."));
    assert_eq!(observer.log().matches("Would heal ConfigMap argocd-live/edited.").count(), 1);
    assert_ne!(migrate(&kubeconfig, &[]).code, 2);
    assert!(observer.stop(Signal::TERM).success());
    assert_eq!(verbs(&log, &user), ["get", "list", "watch"], "{:?}", requests(&log, &user));
    assert_eq!(messages.load(SeqCst), 0);

    let _daemon = start("sync");
    for (name, value) in [("added", "2"), ("kept", "2"), ("hook", "1"), ("edited", "1"), ("asked", "2")] {
        rig.await_value(name, value);
    }
    ["dropped", "leaving"].iter().for_each(|name| rig.await_gone(&format!("configmaps/{name}")));
    rig.condition("shop", "DeletionHeldWarning", "precious");
    rig.condition("frozen", "WaitingWarning", "window");
    let has = |app: &str| cluster.get(&rig.app_path(app)).is_some();
    wait::that("the set's apps and the root", || ["new", "root", "old"].map(has) == [true, true, false]);
    assert_eq!(["manual", "frozen", "precious"].map(|name| rig.value(name).unwrap()), ["1"; 3]);
    let writes = [
        ("patch", "configmaps"),
        ("delete", "configmaps"),
        ("create", "applications"),
        ("patch", "events"),
        ("patch", "validatingadmissionpolicies"),
    ];
    wait::that("a message", || messages.load(SeqCst) > 0);
    wait::that("the same log to show its writes", || {
        let seen = requests(&log, &user);
        writes.iter().all(|(verb, resource)| seen.contains(&(verb.to_string(), resource.to_string())))
    });
}
