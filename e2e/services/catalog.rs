//! Relisting, and plans that come and go.

use rustix::process::Signal;

use super::*;

impl Rig<'_> {
    /// Those of the first service, with a `-` before each that is removed.
    fn plans(&self, args: &[&str]) -> String {
        let name = |plan: &Value| {
            format!("{}{}", if plan["removed"] == true { "-" } else { "" }, plan["name"].as_str().unwrap())
        };
        let all = self.json(&[&["catalog"], args].concat());
        Vec::from_iter(all[0]["services"][0]["plans"].as_array().unwrap().iter().map(name)).join(" ")
    }
}

#[test]
fn a_plan_is_pinned_followed_through_a_rename_and_kept_while_it_is_used() {
    let (rig, peer) = (rig("services-plans"), Peer::start(offering(postgresql(&["small"]))));
    rig.add_broker("databases", &peer);
    let orders = |spec: Value| object("Instance", "orders", with(json!({"service": "postgresql"}), spec));
    rig.write_object("shop", &orders(json!({})));
    rig.deploy("shop", json!({}));
    let instance = rig.stands("Instance", "orders", "Provisioned", "plan small");
    assert_eq!(instance["status"]["dashboardURL"], format!("https://console.example.com/{}", id(&instance)));

    peer.set(offering(with(postgresql(&["starter", "large", "xl"]), json!({"name": "postgres"}))));
    let table = rig.run(&["catalog", "--relist"]);
    assert!(
        table.contains("postgres  starter  databases  service was postgresql; plan was small  A starter one"),
        "{table}"
    );
    assert!(rig.run(&["catalog", "postgresql"]).contains("create  connections: integer, up to 100"));
    let server = format!("http://{}", rig.daemon.logged("started")["address"].as_str().unwrap());
    assert_eq!(rig.run(&["catalog", "--server", &server]), table);
    rig.stands("Instance", "orders", "Provisioned", "service postgres, plan starter");
    rig.declare("Instance", "new", json!({"service": "postgres"}));
    rig.stands("Instance", "new", "PlanRequired", "on offer: large, starter, xl");
    rig.declare("Instance", "new", json!({"service": "mysql"}));
    rig.stands("Instance", "new", "UnknownService", "on offer: postgres");

    peer.set(offering(postgresql(&["large", "medium"])));
    assert_eq!(rig.plans(&["--relist"]), "large medium -starter");
    let drift = rig.drift("shop", "spec.plan", "Open");
    assert_eq!((&drift["class"], &drift["wanted"]), (&json!("Withdrawn"), &json!("\"starter\"")));
    rig.declare("Instance", "new", json!({"service": "postgresql", "plan": "starter"}));
    rig.stands("Instance", "new", "PlanRemoved", "on offer: large, medium");
    // This broker refuses any request that names the plan.
    rig.write_object("shop", &orders(json!({"parameters": {"connections": 5}})));
    rig.push("shop");
    rig.stands("Instance", "orders", "Provisioned", "it keeps working");
    rig.status("shop", "Healthy", |status| status["health"]["status"] == "Healthy");
    assert_eq!(peer.has("instances"), json!({id(&instance): {"plan": "s", "parameters": {"connections": 5}}}));

    let lists = peer.calls("catalog").len();
    rig.write_object("shop", &orders(json!({"plan": "large"})));
    rig.push("shop");
    rig.drift("shop", "spec.plan", "Resolved");
    wait::that("the plan to go", || rig.plans(&[]) == "large medium");
    assert_eq!((peer.calls("catalog").len(), peer.calls("PUT").len()), (lists, 1));
}

#[test]
fn a_failed_list_removes_nothing_and_is_retried_in_either_mode() {
    let mut rig = rig("services-lists");
    let peer = Peer::start(with(offering(postgresql(&["small"])), json!({"login": "Bearer first-token"})));
    let spec = |interval| json!({"url": peer.url, "auth": {"bearer": {"secretRef": {"name": "token"}}}, "relistInterval": interval});
    rig.declare("Broker", "databases", spec("manual"));
    rig.stands("Broker", "databases", "ListFailed", "its Secret token does not exist");
    rig.put_secret(&rig.home, "token", json!({"token": "first-token"}));
    rig.stands("Broker", "databases", "Listed", "1 service");

    rig.daemon.stop(Signal::TERM);
    rig.daemon.resume();
    rig.declare("Instance", "orders", json!({"service": "postgresql"}));
    rig.stands("Instance", "orders", "Provisioned", "");
    assert_eq!(peer.calls("catalog").len(), 1);

    peer.set(json!({"login": "Bearer second-token"}));
    let refused = rig.cli(&["catalog", "--relist"]);
    assert!(refused.code == 2 && refused.stderr.contains("HTTP 401 (who is Bearer (hidden)?)"), "{}", refused.stderr);
    rig.put_secret(&rig.home, "token", json!({"token": "second-token"}));
    rig.stands("Broker", "databases", "Listed", "");
    peer.set(
        json!({"rules": [{"pattern": "catalog", "times": 99, "code": 200, "body": {"services": [{"id": "pg"}]}}]}),
    );
    assert_eq!(rig.plans(&["--relist"]), "small");
    rig.stands("Broker", "databases", "ListFailed", "malformed: services[0]: missing field `name`");
    peer.set(json!({"rules": []}));
    rig.stands("Broker", "databases", "Listed", "");

    rig.declare("Broker", "databases", spec("1s"));
    rig.stands("Broker", "databases", "Listed", "");
    peer.set(json!({"services": [postgresql(&["small", "large"])]}));
    wait::that("the new plan", || rig.plans(&[]) == "small large");
}
