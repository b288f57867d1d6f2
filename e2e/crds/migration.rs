//! Git drops a version.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;

use super::*;
use crate::support::git_http::{HttpOptions, HttpServer, Response};

pub fn ca_bundle(server: &HttpServer) -> String {
    BASE64_STANDARD.encode(&server.pem.as_ref().unwrap().ca)
}

/// A conversion webhook. v1 has `size` where v2 has `replicas`.
fn converter() -> (HttpServer, Value) {
    let server = HttpServer::with(HttpOptions { tls: true, ..Default::default() });
    server.set_filter(|request, _| {
        let mut review: Value = serde_json::from_slice(&request.body).unwrap();
        let mut request = review["request"].take();
        let version = request["desiredAPIVersion"].take();
        let (from, to) =
            if version.as_str().unwrap().ends_with("v2") { ("size", "replicas") } else { ("replicas", "size") };
        for object in request["objects"].as_array_mut().unwrap() {
            object["apiVersion"] = version.clone();
            if let Some(value) = object.get_mut("spec").and_then(|spec| spec.as_object_mut()?.remove(from)) {
                object["spec"][to] = value;
            }
        }
        review["response"] =
            json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": request["objects"]});
        Response {
            status: 200,
            headers: vec!["Content-Type: application/json".into()],
            body: review.to_string().into(),
        }
    });
    let config = json!({"url": server.origin(), "caBundle": ca_bundle(&server)});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": config});
    (server, json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}))
}

impl Rig<'_> {
    /// Each object's name and spec, once all can be read at this version, and nothing names another.
    #[track_caller]
    fn all_at(&self, version: &str) -> Vec<(String, Value)> {
        assert_eq!(self.live_crd()["status"]["storedVersions"], json!([version]));
        let list =
            wait::until("the objects", || self.cluster.try_kubectl(&["get", "--raw", &self.widgets(version)], "").ok());
        let list: Value = serde_json::from_str(&list).unwrap();
        let summary = |object: &Value| {
            let entries = object["metadata"]["managedFields"].as_array().unwrap();
            assert!(entries.iter().all(|it| it["apiVersion"] == object["apiVersion"]), "{object}");
            (object["metadata"]["name"].as_str().unwrap().to_owned(), object["spec"].clone())
        };
        list["items"].as_array().unwrap().iter().map(summary).collect()
    }
}

#[test]
fn five_hundred_objects_go_to_v2_and_back_through_a_kill() {
    let mut rig = Rig::new("crds-migrate");
    let only = |rig: &Rig<'_>, name: &str| {
        rig.write_object("shop", &rig.crd(&[version(name, true, fields("size:integer"))]));
        rig.write_object("shop", &rig.widget(name, "from-git", json!({"size": -1})));
    };
    only(&rig, "v1");
    rig.deploy("shop", json!({}));
    (0..499).for_each(|n| {
        _ = rig.cluster.create(&rig.widgets("v1"), "test", &rig.widget("v1", &format!("w{n:03}"), json!({"size": n})))
    });
    let before = rig.all_at("v1");
    assert_eq!(before.len(), 500);

    // A policy that refuses one object keeps the migration from ending before the kill.
    let rules =
        json!([{"apiGroups": [rig.group()], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["widgets"]}]);
    let policy = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "request.dryRun || object.metadata.name != 'w400'"}]});
    rig.admission_policy(policy);
    only(&rig, "v2");
    let revision = rig.repo.commit("v2");
    let is_moved = |rig: &Rig<'_>, name: &str| {
        let object = rig.cluster.get(&format!("{}/{name}", rig.widgets("v2")));
        object.is_some_and(|it| it["metadata"]["managedFields"][0]["apiVersion"] == it["apiVersion"])
    };
    wait::that("the migration to be under way", || is_moved(&rig, "w050"));
    rig.daemon.stop(Signal::KILL);
    assert_eq!(rig.live_crd()["status"]["storedVersions"], json!(["v1", "v2"]));
    rig.daemon.resume();
    rig.operation(
        "shop",
        "Running",
        &format!("could not be written again, so the old version is kept: Widget {}/w400", rig.live),
    );
    assert_eq!(rig.live_crd()["status"]["storedVersions"], json!(["v1", "v2"]));
    rig.cluster
        .delete(&format!("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/{}", rig.home));
    rig.synced("shop", &revision);
    assert_eq!(rig.all_at("v2"), before);

    rig.repo.git(&["revert", "--no-commit", "HEAD"]);
    rig.push("shop");
    assert_eq!(rig.all_at("v1"), before);
    assert_eq!(rig.cluster.apply(&rig.widget("v1", "w007", json!({"size": 8})).to_string())["spec"]["size"], 8);
}

#[test]
fn a_migration_that_is_cut_short_can_be_reverted() {
    let mut rig = Rig::new("crds-halfway");
    rig.write_schema(fields("size:integer"));
    rig.deploy("shop", json!({}));
    rig.cluster.apply(&rig.widget("v1", "old", json!({"size": 1})).to_string());
    rig.write_object("shop", &rig.crd(&[version("v2", true, fields("size:integer"))]));
    rig.repo.commit("v2");
    wait::that("the bridge", || rig.cluster.get(&rig.widgets("v2")).is_some());
    rig.condition("shop", "ChangeWarning", "a migration has begun, so v1 is not served");
    rig.daemon.stop(Signal::KILL);
    rig.cluster.apply(&rig.widget("v2", "young", json!({"size": 2})).to_string());
    rig.repo.git(&["revert", "--no-commit", "HEAD"]);
    let revision = rig.repo.commit("revert");
    rig.daemon.resume();
    rig.synced("shop", &revision);
    assert_eq!(rig.all_at("v1"), [("old".into(), json!({"size": 1})), ("young".into(), json!({"size": 2}))]);
}

#[test]
fn a_renamed_field_is_held_without_a_webhook_and_converted_with_one() {
    let (rig, (_server, conversion)) = (Rig::new("crds-convert"), converter());
    let [v1, v2] = [("v1", "size:integer"), ("v2", "replicas:integer")]
        .map(|(name, line)| move |stores| version(name, stores, fields(line)));
    rig.write_object("shop", &rig.crd(&[v1(true)]));
    rig.deploy("shop", json!({}));
    rig.cluster.apply(&rig.widget("v1", "old", json!({"size": 1})).to_string());
    rig.write_object("shop", &rig.crd(&[v1(false), v2(true)]));
    rig.repo.commit("no webhook");
    rig.held("shop", "spec.size would be erased");

    rig.write_object("shop", &with(rig.crd(&[v1(false), v2(true)]), conversion.clone()));
    rig.push("shop");
    rig.cluster.apply(&rig.widget("v2", "young", json!({"replicas": 2})).to_string());

    // The revert takes the webhook away too, which the migration still needs.
    rig.write_object("shop", &rig.crd(&[v1(true)]));
    rig.push("shop");
    assert_eq!(rig.all_at("v1"), [("old".into(), json!({"size": 1})), ("young".into(), json!({"size": 2}))]);

    rig.write_object("shop", &with(rig.crd(&[v1(true)]), conversion.clone()));
    rig.push("shop");
    rig.write_object("shop", &with(rig.crd(&[v2(true)]), conversion));
    rig.push("shop");
    assert_eq!(rig.all_at("v2"), [("old".into(), json!({"replicas": 1})), ("young".into(), json!({"replicas": 2}))]);
}

#[test]
fn no_version_is_cut_off_for_a_migration_that_cannot_end() {
    let (rig, (server, conversion)) = (Rig::new("crds-stopped"), converter());
    rig.write_object("shop", &with(rig.crd(&[version("v1", true, fields("size:integer"))]), conversion.clone()));
    rig.deploy("shop", json!({"syncPolicy": {"retry": {"limit": 0}}}));
    rig.cluster.apply(&rig.widget("v1", "a", json!({"size": 1})).to_string());
    let before = rig.live_crd()["spec"].take();
    server.set_filter(|_, _| Response::empty(500));
    rig.write_object("shop", &with(rig.crd(&[version("v2", true, fields("replicas:integer"))]), conversion.clone()));
    rig.repo.commit("v2");
    rig.operation("shop", "Failed", "its objects cannot be read at v2");

    assert_eq!(rig.live_crd()["spec"], before);

    // With the new version served already, the webhook is tried all the same.
    let both = [version("v1", true, fields("size:integer")), version("v2", false, fields("replicas:integer"))];
    rig.write_object("shop", &with(rig.crd(&both), conversion.clone()));
    rig.push("shop");
    rig.write_object("shop", &with(rig.crd(&[version("v2", true, fields("replicas:integer"))]), conversion));
    rig.repo.commit("v2 again");
    rig.operation("shop", "Failed", "its objects cannot be read at v2");
    assert_eq!(rig.widget_spec("v1", "a"), json!({"size": 1}));
    rig.cluster.delete(&format!("{}/a", rig.widgets("v1")));
}

#[test]
fn a_project_has_to_permit_only_the_objects_that_need_a_write() {
    let rig = Rig::new("crds-narrow");
    let write = |all: &[(&str, bool)]| {
        rig.write_object(
            "shop",
            &rig.crd(&Vec::from_iter(all.iter().map(|(name, stores)| version(name, *stores, fields("size:integer"))))),
        );
    };
    let project = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}], "clusterResourceWhitelist": [{"group": "*", "kind": "*"}], "namespaceResourceWhitelist": [{"group": "", "kind": "*"}]});
    let metadata = json!({"name": "narrow", "namespace": rig.home});
    rig.cluster.apply(
        &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata, "spec": project})
            .to_string(),
    );
    write(&[("v1alpha1", false), ("v1", true)]);
    rig.deploy("shop", json!({"project": "narrow", "syncPolicy": {"retry": {"limit": 0}}}));
    rig.cluster.apply(&rig.widget("v1", "a", json!({"size": 1})).to_string());
    write(&[("v1", true)]);
    rig.push("shop");
    write(&[("v2", true)]);
    rig.repo.commit("v2");
    rig.operation("shop", "Failed", "project narrow does not permit");
    assert_eq!(rig.all_at("v1"), [("a".into(), json!({"size": 1}))]);
}

#[test]
fn a_hook_is_migrated_and_a_manifest_may_not_stay_at_a_version_that_goes() {
    let rig = Rig::new("crds-hooked");
    let write = |crd: &str, widget: &str| {
        let hook = json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": "PreSync"}}});
        rig.write_object("shop", &with(rig.crd(&[version(crd, true, fields("size:integer"))]), hook));
        rig.write_object("shop", &rig.widget(widget, "a", json!({"size": 1})));
    };
    write("v1", "v1");
    rig.deploy("shop", json!({}));
    write("v2", "v1");
    rig.repo.commit("half");
    rig.condition("shop", "SyncError", "the app's own CRD does not serve Widget");
    write("v2", "v2");
    rig.push("shop");
    assert_eq!(rig.all_at("v2"), [("a".into(), json!({"size": 1}))]);
}

#[test]
fn values_that_another_version_would_hide_are_held() {
    let rig = Rig::new("crds-hidden");
    let [v1, v2] = [("v1", "a:string b:string"), ("v2", "a:string")]
        .map(|(name, line)| move |stores| version(name, stores, fields(line)));
    let write = |versions: &[Value], widget: &str| {
        rig.write_object("shop", &rig.crd(versions));
        rig.write_object("shop", &rig.widget(widget, "w", json!({"a": "1"})));
        rig.repo.commit("change")
    };
    write(&[v1(true)], "v1");
    rig.deploy("shop", json!({}));
    rig.cluster.patch(&format!("{}/w", rig.widgets("v1")), "operator", json!({"spec": {"b": "theirs"}}));
    write(&[v1(true), v2(false)], "v2");
    rig.held("shop", "spec.b would be erased");
    rig.synced("shop", &write(&[v1(true), v2(false)], "v1"));
    rig.synced("shop", &write(&[with(v1(true), json!({"served": false})), v2(false)], "v2"));
    write(&[v2(true)], "v2");
    rig.held("shop", "v1 is not served, so it cannot be seen");
}
