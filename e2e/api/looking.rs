//! Lists, the stream, and diffs.

use super::*;

/// Each row that differs, as `left|right`.
fn changed(diff: &Value, name: &str) -> Vec<String> {
    let object = diff.as_array().unwrap().iter().find(|it| it["key"]["name"] == name).unwrap();
    let text = |side: &Value| side["text"].as_str().unwrap_or_default().trim().replace(['"', '\''], "");
    let rows = object["rows"].as_array().unwrap().iter().filter(|row| row["change"] != "same");
    rows.map(|row| format!("{}|{}", text(&row["left"]), text(&row["right"]))).collect()
}

#[test]
fn the_stream_follows_apps_and_a_diff_shows_only_what_a_sync_would_change() {
    let rig = Rig::new("api-look");
    let api = Api::of(&rig.daemon);
    let mut events = api.listen();
    assert_eq!(events.until("apps", |_| true), json!([]));
    let child = |password: &str| {
        let helm = json!({"parameters": [{"name": "db.password", "value": password}]});
        let spec = json!({"source": {"helm": helm}, "syncPolicy": null});
        rig.repo.write("web/child.json", rig.manifest("child", json!({"spec": spec})));
    };
    child("hunter-1");
    rig.repo.write("web/web.json", deployment(json!({"env": [{"name": "OLD", "value": "1"}]})));
    rig.write_object("web", &secret("hunter-1"));
    ["old", "same"].iter().for_each(|name| rig.write_map("web", name, "1"));
    let ignored = json!([{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]);
    let first = rig.begin("web", with(manual(), json!({"ignoreDifferences": ignored})));
    rig.run(&["sync", "web"]);
    let has = |batch: &Value, field: &str, value: Value| {
        batch["apps"].as_array().unwrap().iter().any(|app| app["id"] == "web" && app[field] == value)
    };
    events.until("changes", |batch| has(batch, "operation", json!("Succeeded")));
    let apps = api.get("apps");
    assert_eq!(each(&apps, "/id"), ["child", "web"]);
    assert_eq!([&apps[1]["revisions"][0], &apps[1]["destinationNamespace"]], [&json!(first), &json!(rig.live)]);
    assert_eq!(api.get("apps/web/diff"), json!([]));
    assert!(api.refusal(409, "apps/child/diff", None).contains("is not compared"));

    rig.edit("same", "by hand");
    events.until("changes", |batch| has(batch, "openDrift", json!(1)));
    let drift = api.get("drift");
    assert_eq!([&drift[0]["app"], &drift[0]["field"], &drift[0]["manager"]], ["web", "data.value", "kubectl-edit"]);
    rig.cluster.patch(&rig.path("deployments/web"), "scaler", json!({"spec": {"replicas": 0}}));
    child("hunter-2");
    rig.repo.write("web/web.json", deployment(json!({"image": "web:2"}))).remove("web/old.yaml");
    rig.write_object("web", &secret("hunter-2"));
    rig.write_map("web", "new", "1");
    let second = rig.repo.commit("change");
    api.until("apps/web", |app| app["summary"]["revisions"][0] == second && app["differences"][4].is_object());
    let diff = api.get("apps/web/diff");
    assert_eq!(each(&diff, "/key/name"), ["new", "old", "same", "db", "web", "child"]);
    assert_eq!(each(&diff, "/action"), ["create", "prune", "update", "update", "update", "update"]);
    assert_eq!(changed(&diff, "same"), ["value: by hand|value: 1"]);
    assert_eq!(changed(&diff, "db"), ["password: (hidden)|password: (hidden) (changed)"]);
    assert_eq!(changed(&diff, "child"), ["value: (hidden)|value: (hidden) (changed)"]);
    assert_eq!(changed(&diff, "web"), ["- env:|- image: web:2", "- name: OLD|", "value: 1|", "image: web:1|"]);
    assert!(!diff.to_string().contains("tracking-id"), "{diff}");

    let secret = format!("apps/web/object?kind=Secret&namespace={}&name=db", rig.live);
    let child = format!("apps/web/object?group=argoproj.io&kind=Application&namespace={}&name=child", rig.home);
    for path in ["apps/web", "apps/child", "apps/web/diff", "records", "apps/child/record", &secret, &child] {
        let text = api.get(path).to_string();
        assert!(text.contains("(hidden)") && !text.contains("hunter") && !text.contains("aHVudGVy"), "{path}: {text}");
    }

    let repositories = api.get("repositories");
    assert_eq!([&repositories[0]["url"], &repositories[0]["apps"]], [&json!(rig.server.url(&rig.repo)), &json!(2)]);
    assert!(repositories[0]["checkedAt"].is_string());
    rig.server.set_down(true);
    api.until("repositories", |all| all[0]["error"].as_str().is_some_and(|error| error.contains("503")));
    assert_eq!([api.get("plugins"), api.get("machines")["rows"].take()], [json!([]), json!([])]);
    assert!(api.refusal(404, "apps/none", None).contains("no app") && api.refusal(404, "none", None).contains("route"));
    rig.cluster.delete(&rig.app_path("child"));
    events.until("changes", |batch| batch["gone"] == json!(["child"]));
}
