//! Every route asks who is calling.

use super::*;

/// A caller with these verbs on the rig's Applications.
fn account(rig: &Rig, name: &str, verbs: &[&str]) -> Api {
    let (metadata, rbac) = (json!({"name": name, "namespace": rig.home}), "rbac.authorization.k8s.io/v1");
    let rule = |verb: &&str| {
        let (verb, resource) = if *verb == "sync" { ("patch", "applications/sync") } else { (*verb, "applications") };
        json!({"apiGroups": ["argoproj.io"], "resources": [resource], "verbs": [verb]})
    };
    let rules = Vec::from_iter(verbs.iter().map(rule));
    let subjects = json!([{"kind": "ServiceAccount", "name": name, "namespace": rig.home}]);
    for object in [
        json!({"apiVersion": "v1", "kind": "ServiceAccount"}),
        json!({"apiVersion": rbac, "kind": "Role", "rules": rules}),
        json!({"apiVersion": rbac, "kind": "RoleBinding", "subjects": subjects, "roleRef": {"kind": "Role", "name": name}}),
    ] {
        rig.cluster.apply(&with(object, json!({"metadata": metadata})).to_string());
    }
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/{name}/token", rig.home);
    let issued =
        rig.cluster.create(&path, "test", &json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}));
    Api { token: issued["status"]["token"].as_str().unwrap().to_owned(), ..Api::of(&rig.daemon) }
}

#[test]
fn each_route_gives_a_caller_only_what_is_permitted() {
    let rig = Rig::new("api-rights");
    let [stranger, viewer, operator] =
        [("stranger", &["watch"][..]), ("viewer", &["get", "list"]), ("operator", &["get", "list", "patch"])]
            .map(|(name, verbs)| account(&rig, name, verbs));
    rig.write_map("web", "a", "1");
    rig.repo.write("web/kept.yaml", annotated_map("kept", "argocd.argoproj.io/sync-options: Prune=confirm"));
    rig.deploy("web", json!({}));
    rig.edit("a", "by hand");
    rig.await_value("a", "1");
    rig.repo.remove("web/kept.yaml").commit("drop");
    let head = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all", "namespace": rig.home}});
    let template = json!({"metadata": {"name": "none"}, "spec": {"project": "default", "destination": {}}});
    let spec = json!({"generators": [{"list": {"elements": []}}], "template": template});
    rig.cluster.apply(&with(head, json!({"spec": spec})).to_string());

    for list in ["holds", "apps", "records", "drift", "sets", "repositories"] {
        Api::of(&rig.daemon).until(list, |all| all[0].is_object());
        assert_eq!(stranger.get(list), json!([]), "{list}");
    }
    assert_eq!(stranger.listen().until("apps", |_| true), json!([]));
    let object = format!("?kind=Pod&namespace={}&name=a", rig.live);
    for route in ["", "/record", "/progress", "/diff", "/events", "/children", "/object", "/logs"] {
        let [hidden, absent] =
            ["web", "none"].map(|id| stranger.refusal(404, &format!("apps/{id}{route}{object}"), None));
        assert_eq!(hidden.replace("web", "none"), absent);
    }
    let holds = viewer.get("holds");
    let confirmation = json!({"hold": holds[0]["hold"]["id"]});
    assert_eq!(holds[0]["canConfirm"], false);
    assert_eq!(
        viewer.get("apps/web")["can"],
        json!({"sync": false, "update": false, "rollback": false, "logs": false})
    );
    viewer.refusal(403, &format!("apps/web/logs{object}"), None);
    let plain = ["sync", "terminate", "rollback", "resume", "set"].map(|verb| (verb, json!({})));
    for (verb, body) in plain.into_iter().chain([("pause", json!({"reason": "x"})), ("confirm", confirmation.clone())])
    {
        stranger.refusal(404, &format!("apps/web/{verb}"), Some(body.clone()));
        viewer.refusal(403, &format!("apps/web/{verb}"), Some(body));
    }
    operator.refusal(404, "sets/all/confirm", Some(confirmation));
    stranger.refusal(404, "apps/web/refresh", Some(json!({})));
    viewer.run(&["refresh", "web"]);
    assert!(rig.value("kept").is_some());

    let deployer = account(&rig, "deployer", &["get", "sync"]);
    let can = deployer.until("apps/web", |app| app["can"]["sync"] == true)["can"].take();
    assert_eq!(can["rollback"], false, "a rollback would pause this automated app");
    deployer.refusal(403, "apps/web/rollback", Some(json!({})));
    deployer.refusal(403, "apps/web/sync", Some(json!({"revisions": ["other"]})));

    operator.run(&["pause", "web", "--reason", "a test"]);
    operator.run(&["sync", "web"]);
    let (app, name) = (viewer.get("apps/web"), "system:serviceaccount:api-rights:operator");
    assert_eq!([&app["pause"]["by"], &viewer.get("apps/web/progress")["initiatedBy"]["username"]], [name; 2]);
    assert!(rig.daemon.log().contains(name) && !rig.daemon.log().contains(&operator.token));
    let wrong = Api { token: "wrong".into(), ..operator }.cli(&["status"]);
    assert!(wrong.code == 2 && wrong.stderr.contains("WINDLASS_TOKEN"), "{}", wrong.stderr);
}
