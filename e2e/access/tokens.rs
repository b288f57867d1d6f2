//! Kubernetes tokens, from scripts and pasted into the form.

use serde_json::{Value, json};

use super::browser::Browser;
use super::{add_apps, put, reviews};
use crate::support::cluster::cluster;
use crate::support::rig::{Rig, manual, with};
use crate::support::wait;

/// The token of a new account with these rules.
fn token(rig: &Rig, name: &str, rules: &[Value]) -> String {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let rules = Vec::from_iter(rules.iter().map(|rule| with(rule.clone(), json!({"apiGroups": ["argoproj.io"]}))));
    put(rig, "v1", "ServiceAccount", name, json!({}));
    put(rig, RBAC, "Role", name, json!({"rules": rules}));
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
    put(
        rig,
        RBAC,
        "RoleBinding",
        name,
        json!({"roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": name}]}),
    );
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/{name}/token", rig.home);
    rig.cluster.create(&path, "test", &json!({"spec": {}}))["status"]["token"].as_str().unwrap().into()
}

#[test]
fn a_token_has_the_rights_that_kubernetes_gives_it() {
    let rig = Rig::with(cluster(), "access-tokens", "server: {requireSignIn: true}");
    let viewer = token(&rig, "viewer", &[json!({"resources": ["applications"], "verbs": ["get", "list"]})]);
    let one = |resource, verb| json!({"resources": [resource], "verbs": [verb], "resourceNames": ["web"]});
    let deployer = token(&rig, "deployer", &[one("applications", "get"), one("applications/sync", "patch")]);
    let idler = token(&rig, "idler", &[]);
    (0..20).for_each(|number| rig.app(&format!("filler-{number}"), manual()));
    add_apps(&rig, &[("web", "default"), ("till", "default")]);

    let mut stranger = Browser::at(&rig.daemon);
    for path in ["/api/v1/apps", "/api/v1/session", "/api/v1/events", "/api/v1/absent", "/", "/assets/icon.svg"] {
        stranger.get(path).is(401, "sign in");
    }
    ["/healthz", "/readyz", "/metrics"].iter().for_each(|path| _ = stranger.get(path).ok());
    stranger.post("/api/webhook").is(400, "");
    stranger.bearing("made-up").get("/api/v1/apps").is(401, "does not accept this token");

    // A Service's name is no address that we were told of.
    let script = |token: &str| stranger.with("host", "windlass.argocd.svc").bearing(token);
    let before = reviews(&rig);
    assert_eq!((script(&viewer).apps().len(), script(&idler).apps().len(), script(&deployer).apps().len()), (22, 0, 0));
    assert!((9.0..=18.0).contains(&(reviews(&rig) - before)), "{} reviews", reviews(&rig) - before);
    let name = format!("system:serviceaccount:{}:viewer", rig.home);
    assert_eq!(script(&viewer).get("/api/v1/session").json()["user"], name);
    script(&viewer).post("/api/v1/apps/web/sync").is(403, "the Kubernetes right to patch applications/sync");
    script(&viewer).get("/api/v1/apps/web/logs?kind=Pod&name=a").is(403, "");
    script(&idler).get("/api/v1/apps/web").is(404, "");
    script(&deployer).post("/api/v1/apps/till/sync").is(404, "");
    script(&deployer).post("/api/v1/apps/web/resume").is(403, "");
    script(&deployer).post("/api/v1/apps/web/sync").ok();
    rig.await_value("web", "1");

    let mut person = stranger.clone();
    let form = person.open("/holds").location();
    person.open(&form).is(200, r#"name="next" value="/holds""#);
    person.submit("/auth/token", "token=made-up").is(401, "does not accept this token");
    let fields = format!("token={viewer}&next=%2Fholds");
    person.with("origin", "http://other.example.com").submit("/auth/token", &fields).is(403, "other sites");
    assert_eq!(person.submit("/auth/token", &fields).location(), "/holds");
    assert_eq!(person.apps().len(), 22);
    assert!(!format!("{:?}{}", person.cookies, rig.daemon.log()).contains(&viewer[viewer.len() - 20..]));

    let events = person.events();
    rig.cluster.delete(&format!("/api/v1/namespaces/{}/serviceaccounts/viewer", rig.home));
    wait::that("the token to be withdrawn", || person.get("/api/v1/apps").status == 401);
    events.for_each(drop);
}
