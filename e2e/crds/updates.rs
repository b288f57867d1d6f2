//! A CRD's arrival, and the check before its update.

use super::*;
use crate::support::git_http::{HttpOptions, HttpServer};
use crate::support::rig::{example, manual};

#[test]
fn a_large_crd_and_its_objects_arrive_and_grow_in_one_sync() {
    let rig = Rig::new("crds-arrive");
    let padding = (0..900).map(|n| (format!("field{n}"), json!({"type": "string", "description": "x".repeat(1000)})));
    let large = with(padding.collect(), fields("size:integer"));
    rig.write_schema(large.clone());
    rig.write_object("shop", &rig.widget("v1", "a", json!({"size": 1})));
    let once = json!({"syncPolicy": {"retry": {"limit": 0}}});
    assert_eq!(rig.deploy("shop", once)["history"].as_array().unwrap().len(), 1);

    rig.write_schema(with(large, fields("colour:string")));
    rig.write_object("shop", &rig.widget("v1", "a", json!({"size": 1, "colour": "red"})));
    assert_eq!(rig.push("shop")["operationState"]["phase"], "Succeeded");
    assert_eq!(rig.widget_spec("v1", "a")["colour"], "red");
}

#[test]
fn a_crd_whose_names_are_refused_fails_the_sync() {
    let rig = Rig::new("crds-refused");
    let rival = json!({"metadata": {"name": format!("rivals.{}", rig.group())}, "spec": {"names": {"kind": "Rival", "plural": "rivals", "singular": "widget"}}});
    rig.cluster.apply(&with(rig.crd(&[version("v1", true, json!({}))]), rival).to_string());
    wait::that("the rival", || rig.cluster.get(&format!("/apis/{}/v1", rig.group())).is_some());
    rig.write_schema(json!({}));
    rig.write_object("shop", &rig.widget("v1", "a", json!({})));
    rig.begin("shop", json!({"syncPolicy": {"retry": {"limit": 0}}}));
    rig.operation("shop", "Failed", "Its names were refused");
}

#[test]
fn a_dropped_field_is_held_while_data_exists_and_passes_when_none_does() {
    let mut rig = Rig::new("crds-dropped");
    rig.write_schema(fields("size:integer colour:string unused:string"));
    rig.write_map("shop", "operator", "1");
    rig.deploy("shop", json!({}));
    rig.cluster.apply(&rig.widget("v1", "a", json!({"size": 1, "colour": "secret-red"})).to_string());

    rig.write_schema(fields("size:integer colour:string"));
    assert!(rig.push("shop")["operationState"]["syncResult"].to_string().contains("v1: spec.unused is dropped"));

    rig.write_schema(fields("size:integer"));
    rig.write_map("shop", "operator", "2");
    let revision = rig.repo.commit("drop");
    let message = rig.held("shop", &format!("spec.colour would be erased from Widget {}/a", rig.live));
    assert!(message.contains("windlass confirm shop --hold") && !message.contains("secret-red"), "{message}");
    let hold = rig.json(&["status", "shop"])[0]["heldChanges"].take();
    rig.daemon.stop(rustix::process::Signal::KILL);
    rig.daemon.resume();
    assert_eq!(rig.cli(&["sync", "shop", "--force"]).code, 2);
    assert_eq!(rig.json(&["status", "shop"])[0]["heldChanges"], hold);
    assert_eq!(rig.daemon.metric("windlass_held_changes", &[]), 1.0);
    assert_eq!(
        (rig.widget_spec("v1", "a")["colour"].take(), rig.value("operator")),
        ("secret-red".into(), Some("1".into()))
    );

    rig.cluster.apply(&rig.widget("v1", "a", json!({"size": 1})).to_string());
    assert_eq!(rig.synced("shop", &revision)["conditions"], Value::Null);
    assert_eq!(rig.value("operator").unwrap(), "2");
}

#[test]
fn a_confirmation_covers_one_change() {
    let rig = Rig::new("crds-confirmed");
    let (all, widget) = (fields("a:string b:string"), rig.widget("v1", "w", json!({"a": "1", "b": "2"})).to_string());
    rig.write_schema(all.clone());
    rig.deploy("shop", json!({}));
    rig.cluster.apply(&widget);
    rig.app("shop", manual());

    rig.write_schema(fields("b:string"));
    rig.repo.commit("drop a");
    rig.held("shop", "spec.a would be erased");
    assert_eq!(rig.cli(&["confirm", "shop", "--hold", "stale"]).code, 2);
    assert!(rig.run(&["confirm", "shop"]).contains("spec.a"));
    rig.write_schema(json!({}));
    rig.repo.commit("drop both");
    rig.held("shop", "spec.b would be erased");
    assert!(rig.cli(&["sync", "shop"]).stderr.contains("is held"));
    rig.run(&["confirm", "shop"]);
    rig.run(&["sync", "shop"]);
    wait::that("the fields to go", || rig.widget_spec("v1", "w") == json!({}));

    rig.write_schema(all);
    rig.app("shop", json!({}));
    rig.push("shop");
    wait::that("the fields to return", || rig.widget_spec("v1", "w")["a"] == "1");

    // The same change once more, by a rollback this time.
    let ran = rig.cli(&["rollback", "shop"]);
    assert!(ran.code == 2 && ran.stderr.contains("spec.a would be erased"), "{}", ran.stderr);
    rig.refresh("shop");
    assert!(rig.cli(&["confirm", "shop"]).stderr.contains("rollback again"));
    rig.run(&["rollback", "shop"]);
    wait::that("the fields to go again", || rig.widget_spec("v1", "w") == json!({}));
}

#[test]
fn a_default_and_a_value_that_git_withdraws_are_no_loss() {
    let rig = Rig::new("crds-harmless");
    rig.write_schema(with(fields("old:integer"), json!({"mode": {"type": "string", "default": "fast"}})));
    rig.write_object("shop", &rig.widget("v1", "a", json!({"old": 1})));
    rig.deploy("shop", json!({}));
    rig.app("shop", manual());
    rig.write_schema(json!({"new": {"type": "integer", "minimum": 1}}));
    rig.write_object("shop", &rig.widget("v1", "a", json!({"new": 1})));
    rig.repo.commit("rename");
    // Without the object, the value is not withdrawn.
    let crd = format!("--resource=apiextensions.k8s.io:CustomResourceDefinition:widgets.{}", rig.group());
    assert!(rig.cli(&["sync", "shop", &crd]).stderr.contains("spec.old would be erased"));
    assert!(condition(&rig.refresh("shop"), "ChangeHeldWarning").is_some());
    rig.app("shop", json!({}));
    rig.push("shop");
    assert_eq!(rig.widget_spec("v1", "a"), json!({"new": 1}));

    rig.write_schema(json!({"new": {"type": "integer", "minimum": 5}}));
    assert!(rig.push("shop")["operationState"]["syncResult"].to_string().contains("spec.new now has minimum: 5"));
}

#[test]
fn a_changed_type_or_scope_is_held_and_the_crd_is_never_replaced() {
    let rig = Rig::new("crds-retyped");
    rig.write_schema(fields("size:integer"));
    rig.write_object("shop", &rig.widget("v1", "a", json!({"size": 1})));
    rig.deploy("shop", json!({"syncPolicy": {"syncOptions": ["Force=true", "Replace=true"], "retry": {"limit": 0}}}));
    let uid = rig.live_crd()["metadata"]["uid"].take();

    rig.write_schema(fields("size:string"));
    rig.write_object("shop", &rig.widget("v1", "a", json!({"size": "1"})));
    rig.repo.commit("retype");
    rig.held("shop", "spec.size is no string in Widget");

    let crd = rig.crd(&[version("v1", true, fields("size:integer"))]);
    rig.write_object("shop", &with(crd, json!({"spec": {"scope": "Cluster"}})));
    rig.write_object("shop", &rig.widget("v1", "a", json!({"size": 1})));
    rig.repo.commit("rescope");
    rig.held("shop", "spec.scope cannot change from Namespaced to Cluster");
    rig.run(&["confirm", "shop"]);
    rig.operation("shop", "Failed", "no option has it deleted");
    assert_eq!((rig.live_crd()["metadata"]["uid"].take(), rig.widget_spec("v1", "a")), (uid, json!({"size": 1})));
}

#[test]
fn a_heal_and_a_hook_are_checked_too() {
    let rig = Rig::new("crds-healed");
    rig.write_schema(fields("size:integer"));
    rig.write_map("shop", "a", "1");
    rig.deploy("shop", json!({}));
    rig.run(&["pause", "shop", "--reason", "a test"]);
    rig.condition("shop", "PausedWarning", "");
    rig.cluster.apply(&rig.crd(&[version("v1", true, fields("size:integer extra:string"))]).to_string());
    let widget = rig.widget("v1", "a", json!({"extra": "kept"})).to_string();
    wait::until("the new field", || rig.cluster.try_kubectl(&["apply", "--server-side", "-f-"], &widget).ok());
    rig.run(&["resume", "shop"]);
    rig.edit("a", "edited");
    rig.await_value("a", "1");
    rig.held("shop", "spec.extra would be erased");

    let hook = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}});
    rig.write_object("shop", &with(rig.crd(&[version("v1", true, json!({}))]), hook));
    rig.write_map("shop", "a", "2");
    rig.repo.commit("as a hook");
    rig.condition("shop", "ChangeWarning", "spec.size is dropped");
    assert!(condition(&rig.refresh("shop"), "ChangeHeldWarning").is_some());
    assert_eq!(rig.widget_spec("v1", "a")["extra"], "kept");
}

#[test]
fn an_injected_ca_is_left_alone_and_goes_with_its_webhook() {
    let (rig, server) = (Rig::new("crds-injected"), HttpServer::with(HttpOptions { tls: true, ..Default::default() }));
    let webhook =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": server.origin(), "caBundle": "Cg=="}});
    let conversion = json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    let write =
        |line: &str, more: Value| rig.write_object("shop", &with(rig.crd(&[version("v1", true, fields(line))]), more));
    write("a:string", conversion.clone());
    rig.write_map("shop", "a", "1");
    rig.write_object("shop", &rig.widget("v1", "a", json!({})));
    rig.deploy("shop", json!({"syncPolicy": {"retry": {"limit": 0}}}));
    let ca = super::migration::ca_bundle(&server);
    rig.cluster.patch(
        &rig.crd_path(),
        "cainjector",
        json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": ca}}}}}),
    );

    write("a:string b:string", conversion);
    rig.push("shop");
    assert_eq!(rig.live_crd()["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"], ca);
    assert_eq!(rig.json(&["drift", "shop"]), [Value::Null; 0]);

    write("a:string b:string", json!({}));
    rig.repo.write("shop/a.yaml", crate::support::rig::annotated_map("a", "argocd.argoproj.io/sync-wave: '1'"));
    rig.push("shop");
    assert_eq!(rig.live_crd()["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn the_example_deploys() {
    let rig = Rig::new("crds-example");
    ["crd.yaml", "backup.yaml"]
        .iter()
        .for_each(|file| _ = rig.repo.write(&format!("shop/{file}"), example(&format!("crds/backups/{file}"))));
    assert_eq!(rig.deploy("shop", json!({}))["conditions"], Value::Null);
}

#[test]
fn a_hold_that_turns_up_after_a_hook_does_not_run_it_twice() {
    let rig = Rig::new("crd-late-hold");
    rig.write_schema(fields("size:integer colour:string"));
    rig.deploy("shop", json!({}));
    rig.write_schema(fields("size:integer"));
    let metadata = json!({"name": "pre", "annotations": {"argocd.argoproj.io/hook": "PreSync"}});
    let spec = json!({"restartPolicy": "Never", "schedulerName": "test", "containers": [{"name": "a", "image": "a"}]});
    rig.write_object("shop", &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    let revision = rig.repo.commit("narrow");
    let hook = rig.uid("pods/pre");

    let widget = rig.widget("v1", "late", json!({"colour": "red"})).to_string();
    wait::until("the kind", || rig.cluster.try_kubectl(&["apply", "-f", "-"], &widget).ok());
    rig.refresh("shop");
    rig.operation("shop", "Running", "waiting for a change that is held");
    rig.cluster.patch(&rig.path("pods/pre/status"), "kubelet", json!({"status": {"phase": "Succeeded"}}));
    assert_eq!(rig.widget_spec("v1", "late")["colour"], "red");
    rig.cluster.delete(&format!("{}/late", rig.widgets("v1")));
    rig.refresh("shop");
    rig.synced("shop", &revision);
    assert_eq!(rig.uid("pods/pre"), hook);
}
