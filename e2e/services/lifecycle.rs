//! From a commit to a database, and back.

use std::process::Command;

use rustix::process::Signal;

use super::*;
use crate::support::cluster::Cluster;
use crate::support::rig::example;

/// The database that a URI opens.
fn open(uri: &str) -> Option<String> {
    let mut psql = Command::new(peer::postgres().join("psql"));
    let output = psql.args(["-XwAtc", "SELECT current_database()", uri]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

#[test]
fn a_commit_gives_one_database_through_a_crash_and_its_removal_takes_a_confirmation() {
    let mut rig = rig("services-life");
    let service = with(postgresql(&["small", "large"]), json!({"bindings_retrievable": true}));
    let hang = json!({"pattern": "^PUT", "times": 1, "works": true});
    let peer = Peer::with_postgres(with(
        offering(service),
        json!({"async": true, "busy": true, "retryAfter": 2, "rules": [hang]}),
    ));
    rig.put_secret(&rig.home, "databases-login", json!({"username": "platform", "password": format!("{PASSWORD}\n")}));
    let broker = example("services/broker.yaml").replace("https://broker.example.com", &peer.url);
    rig.cluster.kubectl(&["apply", "-n", &rig.home, "-f", "-"], &broker);
    for file in ["shop/database.yaml", "shop/deployment.yaml"] {
        rig.repo.write(file, example(&format!("services/{file}")));
    }
    let revision = rig.begin("shop", json!({}));

    // The broker has made the database, and the daemon never hears of it.
    wait::that("the database", || peer.has("databases") != json!([]));
    rig.daemon.stop(Signal::KILL);
    peer.set(json!({"rules": []}));
    rig.daemon.resume();
    let instance = rig.stands("Instance", "orders", "Provisioning", "working on make it & so");
    rig.operation("shop", "Running", "orders");
    assert!(rig.get("deployments/shop").is_none());
    rig.daemon.stop(Signal::KILL);
    let polls = peer.calls("last_operation").len();
    rig.daemon.resume();
    let polls = peer.await_calls("last_operation", polls + 2).split_off(polls);
    assert!(polls[1]["at"].as_f64().unwrap() - polls[0]["at"].as_f64().unwrap() >= 2.0, "{polls:?}");
    assert_eq!(polls[0]["query"], json!({"service_id": "pg", "plan_id": "s", "operation": "make it & so"}));
    peer.set(json!({"busy": false, "retryAfter": null}));
    rig.synced("shop", &revision);

    let uri = rig.credential("orders-database", "uri").unwrap();
    assert_eq!((open(&uri).as_deref(), peer.has("databases")), (Some(id(&instance)), json!([id(&instance)])));
    let requests = peer.calls("PUT");
    assert_eq!((requests.len(), &requests[0]["body"]), (3, &requests[1]["body"]));
    assert_eq!(requests[0]["body"]["parameters"], json!({"connections": 20}));
    assert_eq!(requests[0]["body"]["context"]["namespace"], rig.live);

    rig.cluster.delete(&rig.path("secrets/orders-database"));
    wait::that("the Secret to be back", || rig.credential("orders-database", "uri").as_ref() == Some(&uri));
    rig.repo.write("shop/database.yaml", example("services/shop/database.yaml").replace("small", "large"));
    rig.push("shop");
    rig.stands("Instance", "orders", "Provisioned", "plan large");
    assert_eq!(peer.has("instances")[id(&instance)]["plan"], "l");

    rig.repo.remove("shop/database.yaml").commit("drop the database");
    let held = rig.condition("shop", "DeletionHeldWarning", "it is a backing service");
    assert!(held.contains("orders-database (it goes only with ServiceInstance"), "{held}");
    rig.refresh("shop");
    assert!(open(&uri).is_some());
    rig.run(&["confirm", "shop"]);
    rig.await_end("Instance", "orders");
    assert_eq!((open(&uri), peer.has("databases"), rig.get("secrets/orders-database")), (None, json!([]), None));
    let deletions = peer.calls("DELETE");
    let is_unbind = |call: &Value| call["line"].as_str().unwrap().contains("service_bindings");
    assert_eq!(Vec::from_iter(deletions.iter().map(is_unbind)), [true, false]);
    assert_eq!(deletions[0]["query"]["plan_id"], "l");
}

#[test]
fn it_is_off_until_asked_for_and_the_loss_of_its_crd_costs_no_database() {
    let (cluster, peer) = (Cluster::private(), Peer::start(offering(postgresql(&["small"]))));
    let rig = Rig::with(&cluster, "services-off", "");
    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/serviceinstances.windlass.dev";
    assert!(rig.cli(&["catalog"]).stderr.contains("the service catalog is off") && cluster.get(definition).is_none());
    rig.daemon.reconfigure(&config(&rig.home));
    rig.add_broker("databases", &peer);
    rig.declare("Instance", "orders", json!({"service": "postgresql"}));
    rig.declare("Binding", "shop", json!({"instanceRef": {"name": "orders"}}));
    rig.stands("Binding", "shop", "Bound", "");

    // Nothing is unbound because its instance is deleted, and nothing that is bound is deprovisioned.
    cluster.delete(definition);
    rig.stands("Instance", "orders", "WaitingForBindings", "shop");
    cluster.delete(&rig.service_path("Binding", "shop"));
    rig.stands("Instance", "orders", "DeprovisionFailed", "the CRD serviceinstances.windlass.dev is being deleted");
    cluster.delete(&rig.service_path("Broker", "databases"));
    rig.stands("Broker", "databases", "InUse", "orders");
    rig.abandon("Instance", "orders");
    rig.await_end("Broker", "databases");
    assert_eq!((peer.calls("DELETE").len(), peer.has("instances").as_object().unwrap().len()), (1, 1));
}

#[test]
fn a_user_provided_instance_binds_with_no_broker() {
    let rig = rig("services-own");
    rig.write_object("shop", &object("Instance", "mail", json!({"userProvided": {"secretRef": {"name": "smtp"}}})));
    rig.write_object(
        "shop",
        &object("Binding", "mail", json!({"instanceRef": {"name": "mail"}, "secretName": "shop-mail"})),
    );
    rig.deploy("shop", json!({}));
    rig.stands("Instance", "mail", "SecretMissing", "smtp");
    for password in ["first", "second"] {
        rig.put_secret(&rig.live, "smtp", json!({"password": password}));
        wait::that("the copy", || rig.credential("shop-mail", "password").as_deref() == Some(password));
    }
    rig.status("shop", "Healthy", |status| status["health"]["status"] == "Healthy");
    assert_eq!(rig.json(&["drift", "shop"]), [(); 0].map(|()| Value::Null));

    rig.declare("Binding", "smtp", json!({"instanceRef": {"name": "mail"}}));
    rig.stands("Binding", "smtp", "SecretTaken", "the Secret smtp exists");
    rig.cluster.delete(&rig.service_path("Binding", "smtp"));
    rig.repo.remove("shop/ServiceBinding-mail.json").commit("unbind");
    rig.await_gone("secrets/shop-mail");
    assert_eq!(rig.credential("smtp", "password").unwrap(), "second");

    let stray = with(
        object("Broker", "own", json!({"url": "http://127.0.0.1:1"})),
        json!({"metadata": {"namespace": rig.live}}),
    );
    rig.cluster.apply(&stray.to_string());
    let path = rig.service_path("Broker", "own").replace(&rig.home, &rig.live);
    wait::that("the refusal", || {
        rig.cluster.get(&path).unwrap()["status"]["conditions"][0]["reason"] == "NotRegistered"
    });
    assert_eq!(rig.json(&["catalog"]).len(), 0);
}

#[test]
fn no_option_and_no_deletion_of_an_app_takes_an_instance_unasked() {
    let rig = rig("services-kept");
    let instance = |name, options: &str| {
        let metadata = json!({"annotations": {"argocd.argoproj.io/sync-options": options}});
        with(
            object("Instance", name, json!({"userProvided": {"secretRef": {"name": "a"}}})),
            json!({"metadata": metadata}),
        )
    };
    rig.write_object("shop", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": rig.live}}));
    rig.write_object("shop", &instance("kept", "Delete=false"));
    rig.write_object("shop", &instance("forced", "Force=true,Replace=true"));
    rig.deploy("shop", json!({}));
    let uid = || rig.cluster.get(&rig.service_path("Instance", "forced")).unwrap()["metadata"]["uid"].take();
    let first = uid();
    rig.run(&["sync", "shop", "--force"]);
    let finalizers = json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}});
    rig.cluster.patch(&rig.app_path("shop"), "test", finalizers);
    rig.cluster.delete(&rig.app_path("shop"));
    let held = rig.condition("shop", "DeletionHeldWarning", "/forced (it is a backing service");
    assert!(held.contains("/kept, a backing service"), "{held}");
    assert_eq!(uid(), first);
}
