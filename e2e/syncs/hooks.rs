//! Hooks of every phase, and their delete policies.

use super::*;

#[test]
fn phases_run_in_order_and_a_restart_runs_no_finished_hook_twice() {
    let mut rig = Rig::new("hooks-order");
    rig.put("web", pod("pre"), "helm.sh/hook=pre-upgrade");
    rig.put("web", pod("main"), "hook=Sync hook-delete-policy=HookSucceeded");
    rig.put("web", map("post", "1"), "hook=PostSync");
    rig.put("web", map("on-failure", "1"), "hook=SyncFail");
    rig.put("web", map("skipped", "1"), "hook=Skip");
    rig.put("web", map("plain", "1"), "");
    let revision = rig.begin("web", json!({}));
    rig.operation("web", "Running", "PreSync hook");
    assert_eq!((rig.value("plain"), rig.get("pods/main")), (None, None));
    rig.set_phase("pre", "Succeeded");
    rig.operation("web", "Running", "for Sync hook");
    let before = [rig.uid("pods/pre"), rig.uid("pods/main")];
    rig.daemon.stop(Signal::KILL);
    rig.daemon.resume();
    // Nor does a commit that changes nothing for the app.
    let later = rig.repo.commit("elsewhere");
    rig.refresh("web");
    assert_eq!(([rig.uid("pods/pre"), rig.uid("pods/main")], rig.value("post")), (before.clone(), None));
    rig.set_phase("main", "Succeeded");
    let status = rig.synced("web", &later);
    assert_eq!((&status["history"][0]["revision"], &status["health"]["status"]), (&json!(revision), &json!("Healthy")));
    rig.await_gone("pods/main");
    assert_eq!(["post", "on-failure", "skipped"].map(|name| rig.value(name).is_some()), [true, false, false]);

    // A heal runs no hook, and the next sync makes each anew.
    rig.edit("plain", "edited");
    rig.await_value("plain", "1");
    assert_eq!(rig.uid("pods/pre"), before[0]);
    rig.put("web", map("plain", "2"), "");
    rig.repo.commit("change");
    wait::that("a new hook", || rig.uid("pods/pre") != before[0]);
}

#[test]
fn a_restart_while_git_is_down_runs_no_hook_twice() {
    let mut rig = Rig::new("hooks-outage");
    rig.put("web", pod("pre"), "hook=PreSync");
    rig.put("web", map("plain", "1"), "");
    let revision = rig.begin("web", json!({}));
    rig.operation("web", "Running", "PreSync hook");
    let first = rig.uid("pods/pre");
    rig.daemon.stop(Signal::KILL);
    rig.set_phase("pre", "Succeeded");
    rig.server.set_down(true);
    rig.daemon.resume();
    rig.operation("web", "Running", "waiting for its manifests");
    rig.condition("web", "ComparisonError", "503");
    rig.server.set_down(false);
    rig.synced("web", &revision);
    assert_eq!(rig.uid("pods/pre"), first);
}

#[test]
fn a_server_error_in_mid_sync_runs_no_hook_twice() {
    let rig = Rig::new("hooks-server-error");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let break_writes_of = |name: &str| {
        let webhook = json!({
            "name": "down.example.com", "clientConfig": {"url": format!("https://{closed}")},
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": rig.live}},
            "matchConditions": [{"name": "named", "expression": format!("object.metadata.name == '{name}'")}],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        });
        let head = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"});
        rig.cluster.apply(&with(head, json!({"metadata": {"name": rig.home}, "webhooks": [webhook]})).to_string());
    };
    let await_refusal_of = |name: &str| {
        let create = ["create", "configmap", name, "--dry-run=server", "-n", &rig.live];
        wait::that("the webhook to be in force", || rig.cluster.try_kubectl(&create, "").is_err());
    };
    break_writes_of("plain");
    await_refusal_of("plain");
    rig.put("web", pod("pre"), "hook=PreSync");
    rig.put("web", map("plain", "1"), "");
    rig.put("web", pod("main"), "hook=Sync");
    rig.put("web", map("post", "1"), "hook=PostSync");
    let revision = rig.begin("web", json!({}));
    rig.set_phase("pre", "Succeeded");
    let first = rig.uid("pods/pre");
    rig.operation("web", "Running", "another try at ConfigMap");
    break_writes_of("post");
    rig.set_phase("main", "Succeeded");
    let state = rig.operation("web", "Running", "PostSync hook");
    assert!(state["message"].as_str().unwrap().contains("failed calling webhook"), "{state}");
    break_writes_of("nothing");
    let status = rig.synced("web", &revision);
    assert_eq!((rig.uid("pods/pre"), &status["operationState"]["retryCount"]), (first, &Value::Null));

    // One that lasts fails the sync at its deadline, as any other failure does.
    break_writes_of("never");
    await_refusal_of("never");
    rig.put("late", map("before", "1"), "hook=PreSync");
    rig.put("late", map("never", "1"), "");
    rig.put("late", map("on-failure", "1"), "hook=SyncFail");
    rig.repo.commit("late");
    let metadata = json!({"annotations": {"windlass.dev/sync-timeout": "3s"}});
    rig.cluster.apply(&rig.manifest("late", json!({"metadata": metadata, "spec": no_retry()})));
    rig.operation("late", "Failed", "failed calling webhook");
    assert!(rig.value("on-failure").is_some());
}

#[test]
fn a_failed_hook_stops_the_sync_and_sets_off_sync_fail() {
    let rig = Rig::new("hooks-failure");
    rig.put("web", pod("pre"), "hook=PreSync hook-delete-policy=HookFailed");
    rig.put("web", map("on-failure", "1"), "hook=SyncFail");
    rig.put("web", map("plain", "1"), "");
    rig.begin("web", no_retry());
    rig.set_phase("pre", "Failed");
    rig.operation("web", "Failed", "PreSync hook");
    rig.await_gone("pods/pre");
    assert_eq!((rig.value("on-failure").is_some(), rig.value("plain")), (true, None));
}

#[test]
fn a_generated_name_is_new_for_each_sync_and_a_job_that_cleans_up_is_read_first() {
    let rig = Rig::new("hooks-generated");
    let mut brief = job(json!({"name": "brief"}));
    brief["spec"]["ttlSecondsAfterFinished"] = 0.into();
    rig.put("web", brief, "hook=PreSync");
    rig.put("web", job(json!({"generateName": "migrate-"})), "hook=PreSync sync-wave=1");
    rig.put("web", map("plain", "1"), "");
    rig.deploy("web", json!({}));
    rig.run(&["sync", "web"]);
    let jobs = format!("/apis/batch/v1/namespaces/{}/jobs", rig.live);
    wait::that("two jobs", || {
        let all = rig.cluster.get(&jobs).unwrap()["items"].as_array().unwrap().clone();
        all.len() == 2 && all.iter().all(|job| job["metadata"]["name"].as_str().unwrap().starts_with("migrate-"))
    });
}

#[test]
fn a_retry_makes_a_hook_again_after_its_wave_has_failed() {
    let rig = Rig::new("hooks-retry");
    let mut elsewhere = map("elsewhere", "1");
    elsewhere["metadata"]["namespace"] = "hooks-retry-later".into();
    rig.put("web", elsewhere, "");
    rig.put("web", job(json!({"name": "beside"})), "hook=Sync hook-delete-policy=BeforeHookCreation");
    let revision = rig
        .begin("web", json!({"syncPolicy": {"retry": {"limit": -1, "backoff": {"duration": "200ms", "factor": 1}}}}));
    rig.status("web", "retried", |status| status["operationState"]["retryCount"].as_i64() > Some(1));
    rig.cluster.namespace("hooks-retry-later");
    rig.synced("web", &revision);
    assert_eq!(rig.operation("web", "Succeeded", "")["syncResult"]["resources"].as_array().unwrap().len(), 2);
}

#[test]
fn a_fix_waits_for_a_hook_that_is_at_work_and_terminate_ends_it() {
    let rig = Rig::new("hooks-safe-point");
    rig.put("web", pod("migrate"), "hook=PreSync");
    rig.put("web", map("plain", "1"), "");
    rig.begin("web", json!({}));
    rig.set_phase("migrate", "Running");
    let first = rig.uid("pods/migrate");
    rig.put("web", map("plain", "2"), "");
    rig.repo.commit("fix");
    rig.operation("web", "Running", "before this sync gives way");
    assert_eq!(rig.uid("pods/migrate"), first);
    rig.set_phase("migrate", "Succeeded");
    wait::that("the fix's own hook", || rig.uid("pods/migrate") != first);
    assert_eq!(rig.value("plain"), None);
    rig.set_phase("migrate", "Running");
    rig.run(&["terminate", "web"]);
    rig.await_gone("pods/migrate");
    assert_eq!(rig.refresh("web")["operationState"]["phase"], "Failed");
    assert_eq!(rig.value("plain"), None);
}

#[test]
fn a_deletion_runs_its_hooks_before_and_after_the_objects_go() {
    let rig = Rig::new("hooks-delete");
    rig.put("web", pod("before"), "hook=PreDelete");
    rig.put("web", pod("after"), "helm.sh/hook=post-delete hook-delete-policy=HookSucceeded");
    rig.put("web", map("made-by-a-sync", "1"), "hook=PostSync");
    rig.put("web", map("plain", "1"), "");
    let revision = rig.repo.commit("first");
    rig.cluster
        .apply(&rig.manifest("web", json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}})));
    rig.synced("web", &revision);
    assert_eq!((rig.get("pods/before"), rig.get("pods/after")), (None, None));
    rig.cluster.delete(&rig.app_path("web"));
    rig.condition("web", "WaitingWarning", "PreDelete hook");
    rig.set_phase("before", "Failed");
    rig.condition("web", "DeletionError", "delete it to have it run again");
    let failed = rig.uid("pods/before");
    assert!(rig.value("plain").is_some());
    rig.cluster.delete(&rig.path("pods/before"));
    wait::that("another try", || rig.uid("pods/before") != failed);
    rig.set_phase("before", "Succeeded");
    rig.uid("pods/after");
    assert_eq!(rig.value("plain"), None);
    rig.set_phase("after", "Succeeded");
    wait::that("the app to go", || rig.cluster.get(&rig.app_path("web")).is_none());
    ["pods/before", "pods/after", "configmaps/made-by-a-sync"].iter().for_each(|object| rig.await_gone(object));
}
