//! Bad parameters, and brokers that refuse, fail and hang.

use super::*;

fn answer(pattern: &str, times: u32, code: u16, description: &str) -> Value {
    json!({"pattern": pattern, "times": times, "code": code, "body": {"description": description}})
}

/// The methods of the calls about instances, with a number for each id.
fn story(peer: &Peer) -> String {
    let (mut ids, mut words) = (Vec::new(), Vec::new());
    for call in peer.calls("service_instances") {
        let (method, id) = call["line"].as_str().unwrap().split_once(" /v2/service_instances/").unwrap();
        ids.extend((!id.contains('/') && !ids.iter().any(|it| it == id)).then(|| id.to_owned()));
        words.extend(ids.iter().position(|it| it == id).map(|number| format!("{method}{number}")));
    }
    words.join(" ")
}

#[test]
fn parameters_are_checked_and_no_secret_reaches_a_status_or_the_log() {
    const KEY: &str = "a key from a Secret";
    let (rig, peer) = (rig("services-secrets"), Peer::start(offering(postgresql(&["small"]))));
    rig.add_broker("databases", &peer);
    let from = json!([{"secretKeyRef": {"name": "keys", "key": "key"}, "parameter": "key"}]);
    let spec = json!({"service": "postgresql", "parameters": {"region": "north"}, "parametersFrom": from});
    rig.declare("Instance", "orders", spec);
    let mut seen = vec![rig.stands("Instance", "orders", "SecretMissing", "keys")];
    rig.put_secret(&rig.live, "keys", json!({"key": "hush"}));
    seen.push(rig.stands("Instance", "orders", "InvalidParameters", "parameters.key: value is shorter than 8"));
    peer.set(json!({"rules": [answer("^PUT", 99, 400, &format!("{PASSWORD} cannot use {KEY}"))]}));
    rig.put_secret(&rig.live, "keys", json!({"key": KEY}));
    seen.push(rig.stands("Instance", "orders", "ProvisionFailed", "HTTP 400 ((hidden) cannot use (hidden))"));
    peer.set(json!({"rules": []}));
    let instance = rig.stands("Instance", "orders", "Provisioned", "");
    assert_eq!(peer.calls("DELETE").len(), 0);

    rig.put_secret(&rig.live, "keys", json!({"key": "another key"}));
    assert_eq!(peer.await_calls("PATCH", 1)[0]["body"]["parameters"], json!({"key": "another key"}));
    rig.declare("Binding", "shop", json!({"instanceRef": {"name": "orders"}, "parameters": {"role": "admin"}}));
    rig.stands("Binding", "shop", "InvalidParameters", "role");
    rig.declare("Binding", "shop", json!({"instanceRef": {"name": "orders"}}));
    rig.stands("Binding", "shop", "Bound", "the Secret shop");
    let password = rig.credential("shop", "password").unwrap();
    rig.cluster.patch(&rig.path("secrets/shop"), "kubectl-edit", json!({"stringData": {"password": "by hand"}}));
    wait::that("the Secret to be mended", || rig.credential("shop", "password").unwrap() == password);
    rig.declare("Binding", "shop", json!({"instanceRef": {"name": "orders"}, "secretName": "other"}));
    rig.stands("Binding", "shop", "Immutable", "");
    rig.declare("Binding", "shop", json!({"instanceRef": {"name": "orders"}}));

    peer.set(json!({"rules": [answer("^DELETE", 99, 422, &format!("{password} is in use"))]}));
    // The garbage collector takes the Secret at once.
    let arguments = ["delete", "servicebinding", "shop", "--cascade=foreground", "--wait=false", "-n", &rig.live];
    rig.cluster.kubectl(&arguments, "");
    seen.extend([instance, rig.stands("Binding", "shop", "UnbindFailed", "((hidden) is in use)")]);
    let all = json!(seen).to_string() + &rig.daemon.log();
    assert!(![KEY, PASSWORD, "hush", &password].iter().any(|secret| all.contains(secret)), "{all}");
}

#[test]
fn what_a_failed_provision_leaves_is_deleted_and_a_refused_deletion_waits_for_a_person() {
    let (rig, peer) = (rig("services-orphans"), Peer::start(offering(postgresql(&["small"]))));
    let rules = [with(answer("^PUT", 1, 500, "half done"), json!({"works": true})), answer("^DELETE", 1, 503, "later")];
    peer.set(json!({"rules": rules}));
    rig.add_broker("databases", &peer);
    rig.write_object("shop", &object("Instance", "orders", json!({"service": "postgresql"})));
    rig.write_map("shop", "rest", "1");
    rig.deploy("shop", json!({}));
    rig.stands("Instance", "orders", "RemovingOrphan", "half done");
    let instance = rig.stands("Instance", "orders", "Provisioned", "");
    assert_eq!(story(&peer), "PUT0 DELETE0 DELETE0 PUT1");

    peer.set(json!({"async": true, "fails": true}));
    rig.declare("Instance", "failing", json!({"service": "postgresql"}));
    rig.stands("Instance", "failing", "ProvisionFailed", "out of disks");
    rig.cluster.delete(&rig.service_path("Instance", "failing"));
    rig.await_end("Instance", "failing");

    peer.set(json!({"rules": [answer("^DELETE", 99, 422, "it has snapshots")]}));
    rig.repo.remove("shop/ServiceInstance-orders.json").commit("drop");
    rig.condition("shop", "DeletionHeldWarning", "orders");
    rig.run(&["confirm", "shop"]);
    rig.stands("Instance", "orders", "DeprovisionFailed", "it has snapshots). It is tried again. To abandon it");
    rig.status("shop", "showing the refusal", |status| status["resources"].to_string().contains("it has snapshots"));
    rig.abandon("Instance", "orders");
    rig.await_end("Instance", "orders");
    assert_eq!(rig.daemon.logged("abandoned")["id"], id(&instance));
    assert_eq!(Vec::from_iter(peer.has("instances").as_object().unwrap().keys()), [id(&instance)]);
}

#[test]
fn a_broker_that_hangs_holds_up_only_its_own_objects() {
    let rig = rig("services-slow");
    let [slow, quick] = [(); 2].map(|()| Peer::start(offering(postgresql(&["small"]))));
    slow.set(json!({"rules": [{"pattern": "^PUT", "times": 99, "works": true}]}));
    rig.add_broker("slow", &slow);
    rig.add_broker("quick", &quick);
    for number in 0..10 {
        rig.declare("Instance", &format!("slow-{number}"), json!({"service": "postgresql", "broker": "slow"}));
    }
    slow.await_calls("PUT", 8);
    rig.declare("Instance", "quick", json!({"service": "postgresql", "broker": "quick"}));
    rig.stands("Instance", "quick", "Provisioned", "");
    assert_eq!(slow.calls("PUT").len(), 8);

    rig.daemon.reconfigure(&config(&rig.home).replace('}', ", timeout: 2s}"));
    slow.await_calls("DELETE", 1);
    slow.set(json!({"rules": []}));
    let mut ids = Vec::from_iter(
        (0..10).map(|n| id(&rig.stands("Instance", &format!("slow-{n}"), "Provisioned", "")).to_owned()),
    );
    ids.sort();
    assert_eq!(Vec::from_iter(slow.has("instances").as_object().unwrap().keys().cloned()), ids);
}

#[test]
fn an_update_that_got_no_answer_is_undone_when_git_is() {
    let (rig, peer) = (rig("services-doubt"), Peer::start(offering(postgresql(&["small", "large"]))));
    rig.add_broker("databases", &peer);
    let declare = |plan| rig.declare("Instance", "orders", json!({"service": "postgresql", "plan": plan}));
    declare("small");
    let instance = rig.stands("Instance", "orders", "Provisioned", "");
    peer.set(json!({"rules": [with(answer("^PATCH", 99, 504, "the gateway gave up"), json!({"works": true}))]}));
    declare("large");
    rig.stands("Instance", "orders", "UpdateFailed", "the gateway gave up");
    peer.set(json!({"rules": [answer("^PATCH", 99, 500, "not now")]}));
    declare("small");
    rig.stands("Instance", "orders", "UpdateFailed", "not now");
    assert_eq!(peer.set(json!({"rules": []}))["instances"][id(&instance)]["plan"], "l");
    rig.stands("Instance", "orders", "Provisioned", "plan small");
    assert_eq!(peer.has("instances")[id(&instance)]["plan"], "s");
}
