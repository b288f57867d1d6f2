//! Syncs, their waves, and holds.

use super::*;

fn outline(progress: &Value) -> Vec<String> {
    let line = |wave: &Value| {
        let names = each(&wave["objects"], "/key/name").join(" ");
        format!("{} {} {}: {names}", wave["phase"], wave["wave"], wave["state"]).replace('"', "")
    };
    progress["waves"].as_array().into_iter().flatten().map(line).collect()
}

#[test]
fn a_sync_is_shown_wave_by_wave_and_its_hold_is_confirmed_by_id() {
    let rig = Rig::new("api-act");
    let api = Api::of(&rig.daemon);
    rig.repo.write("web/before.yaml", annotated_map("before", "argocd.argoproj.io/hook: PreSync"));
    rig.repo.write("web/last.yaml", annotated_map("last", "argocd.argoproj.io/sync-wave: '3'"));
    rig.repo.write("web/kept.yaml", annotated_map("kept", "argocd.argoproj.io/sync-options: Prune=confirm"));
    rig.write_object("web", &pod("first"));
    rig.settled("web", "OutOfSync", &rig.begin("web", manual()));
    assert_eq!(api.get("apps/web/progress"), Value::Null);

    assert!(api.refusal(400, "apps/web/sync", Some(json!({"dryrun": true}))).contains("dryrun"));
    assert!(api.refusal(400, "apps/web/sync", Some(json!({"revisions": ["a", "b"]}))).contains("once for each"));
    assert!(api.refusal(400, "apps/web/pause", Some(json!({"reason": "x", "for": "soon"}))).contains("for"));
    assert!(api.refusal(400, "apps/web/confirm", Some(json!({}))).contains("hold"));
    assert!(api.refusal(409, "apps/web/terminate", Some(json!({}))).contains("no sync"));
    assert!(api.expect(400, "POST", "apps/web/sync", "{")["error"].is_string());

    api.post("apps/web/sync", json!({}));
    let waiting = api
        .until("apps/web/progress", |it| it["message"].as_str().is_some_and(|it| it.contains("first to be healthy")));
    assert_eq!(outline(&waiting), ["PreSync 0 done: before", "Sync 0 running: kept first", "Sync 3 pending: last"]);
    rig.cluster.patch(&rig.path("pods/first/status"), "kubelet", json!({"status": {"phase": "Succeeded"}}));
    let done = api.until("apps/web/progress", |it| it["phase"] == "Succeeded");
    assert_eq!(each(&done["waves"], "/state"), ["done"; 3]);

    rig.repo.remove("web/kept.yaml").commit("drop");
    rig.app("web", json!({}));
    let holds = api.until("holds", |all| all[0]["hold"].is_object());
    assert_eq!(
        [&holds[0]["kind"], &holds[0]["id"], &holds[0]["canConfirm"]],
        [&json!("app"), &json!("web"), &json!(true)]
    );
    assert_eq!(api.get("apps/web")["summary"]["held"], 1);
    assert!(api.refusal(409, "apps/web/confirm", Some(json!({"hold": "stale"}))).contains("no such hold"));
    assert!(rig.value("kept").is_some());
    let confirmed = api.post("apps/web/confirm", json!({"hold": holds[0]["hold"]["id"]}));
    assert_eq!(each(&confirmed["released"], "/object/name"), ["kept"]);
    rig.await_gone("configmaps/kept");
    api.until("holds", |all| *all == json!([]));
    assert_eq!(rig.daemon.logged("took a request")["action"], "sync");
}
