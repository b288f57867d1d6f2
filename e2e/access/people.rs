//! People sign in at a real provider, and Argo CD's settings say what they may do.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::browser::{Browser, ids};
use super::provider::{HOST, Provider, SECRET};
use super::{add_apps, put, reviews};
use crate::support::rig::{Daemon, Rig, condition};
use crate::support::wait;

const POLICY: &str = "
p, role:shop, applications, *, shop/*, allow
p, role:shop, applications, sync, shop/till, deny
g, shop-team, role:shop";

fn configure(rig: &Rig, provider: &Provider, client: &str) {
    let oidc = format!("name: Example\nissuer: {}\n{client}", provider.issuer);
    put(rig, "v1", "ConfigMap", "argocd-cm", json!({"data": {"url": format!("https://{HOST}"), "oidc.config": oidc}}));
}

fn set_policy(rig: &Rig, policy: &str) {
    put(rig, "v1", "ConfigMap", "argocd-rbac-cm", json!({"data": {"policy.csv": policy}}));
}

fn set_key(rig: &Rig, key: &str) {
    let keys = json!({"oidc.secret": SECRET, "server.secretkey": key.repeat(32)});
    put(rig, "v1", "Secret", "argocd-secret", json!({"stringData": keys}));
}

fn add_project(rig: &Rig, name: &str, roles: Value) {
    let spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}], "roles": roles});
    put(rig, "argoproj.io/v1alpha1", "AppProject", name, json!({"spec": spec}));
}

/// A browser at a daemon that has come to ask for a sign-in.
fn stranger(rig: &Rig) -> Browser {
    let mut browser = Browser::at(&rig.daemon).with("host", HOST);
    wait::that("the provider to be offered", || browser.get("/auth/sign-in").body.contains("Sign in with Example"));
    browser
}

#[test]
fn groups_get_what_the_policy_and_project_roles_give_them() {
    let mut many = Vec::from_iter((0..300).map(|it| hex::encode(&Sha256::digest(it.to_string())[..16])));
    many.push("bank-team".into());
    let provider = Provider::start(json!({"developer": ["shop-team"], "auditor": many, "guest": []}));
    let rig = Rig::new("access-people");
    set_key(&rig, "a");
    set_policy(&rig, POLICY);
    add_project(&rig, "shop", json!([]));
    let reader = "p, proj:bank:reader, applications, get, */*, allow";
    add_project(&rig, "bank", json!([{"name": "reader", "groups": ["bank-team"], "policies": [reader]}]));
    configure(
        &rig,
        &provider,
        "clientID: cd\nclientSecret: $oidc.secret\nrequestedIDTokenClaims: {groups: {essential: true}, email: {}}",
    );
    add_apps(&rig, &[("web", "shop"), ("till", "shop"), ("vault", "bank")]);
    assert_eq!(condition(&rig.status("vault", "read", |_| true), "UnsupportedFeatureWarning"), None);

    let mut stranger = stranger(&rig);
    stranger.get("/api/v1/apps").is(401, r#""login":"/auth/login""#);
    Browser::at(&rig.daemon).get("/api/v1/apps").is(401, "kubectl create token");
    assert_eq!(stranger.open("/apps/web?tab=diff").location(), "/auth/login?next=%2Fapps%2Fweb%3Ftab%3Ddiff");
    Browser::at(&rig.daemon).open("/auth/login").is(200, &format!("https://{HOST}/auth/oidc"));

    let [mut developer, mut auditor, mut guest] = [(); 3].map(|()| stranger.clone());
    let answer = provider.sign_in(&mut developer, "developer", "/apps/web");
    assert_eq!(answer.location(), "/apps/web");
    assert!(answer.header("set-cookie").ends_with("HttpOnly; SameSite=Lax; Secure"), "{answer:?}");
    let mut script = stranger.bearing(provider.seen()["idToken"].as_str().unwrap());
    assert_eq!(provider.sign_in(&mut auditor, "auditor", "//other.example.com").location(), "/");
    provider.sign_in(&mut guest, "guest", "/");
    let session = developer.get("/api/v1/session").json();
    assert_eq!((&session["user"], &session["canSignOut"]), (&json!("developer@example.com"), &json!(true)));

    assert_eq!([developer.apps(), script.apps()], [["till", "web"]; 2]);
    assert_eq!((auditor.apps(), guest.apps()), (vec!["vault".to_owned()], Vec::new()));
    developer.get("/api/v1/apps/vault").is(404, "");
    developer.post("/api/v1/apps/vault/sync").is(404, "");
    developer.post("/api/v1/apps/till/sync").is(403, "ask for that in project");
    developer.get("/api/v1/apps/web/logs?kind=Pod&name=a").is(403, "");
    auditor.post("/api/v1/apps/vault/sync").is(403, "");
    developer.with("origin", "https://other.example.com").post("/api/v1/apps/web/sync").is(403, "other sites");
    assert_eq!((rig.value("web"), reviews(&rig)), (None, 0.0));

    // News of the developer's app comes first, and must not reach the auditor.
    let mut events = auditor.events();
    assert_eq!(ids(&events.next().unwrap()), ["vault"]);
    developer.with("origin", &format!("https://{HOST}")).post("/api/v1/apps/web/sync").ok();
    rig.await_value("web", "1");
    rig.cluster.patch(&rig.app_path("vault"), "test", json!({"metadata": {"labels": {"mark": "seen"}}}));
    let is_awaited = |event: Value| {
        assert!(!event.to_string().contains("\"web\""), "{event}");
        event["apps"][0]["labels"]["mark"] == "seen"
    };
    assert!(events.any(is_awaited));

    // The second replica is an observer, which can store nothing.
    let other = Daemon::start(rig.cluster, &rig.home, tempfile::tempdir().unwrap(), "mode: observe");
    let mut elsewhere = Browser { address: Browser::at(&other).address, ..auditor.clone() };
    wait::that("the other replica", || elsewhere.get("/api/v1/apps").status == 200 && elsewhere.apps() == ["vault"]);

    set_policy(&rig, &format!("{POLICY}\np, role:shop, applications, get, shop/till, deny"));
    wait::that("the new denial", || developer.apps() == ["web"]);
    set_policy(&rig, &format!("{POLICY}\np, role:shop, applications, get, deny"));
    wait::that("the broken policy to close everything", || developer.apps().is_empty() && auditor.apps().is_empty());
    rig.daemon.logged("argocd-rbac-cm: policy.csv: line 5");

    assert_eq!(developer.post("/auth/logout").json()["next"], "/auth/sign-in");
    developer.get("/api/v1/apps").is(401, "");
    set_key(&rig, "b");
    wait::that("the new key to end every sign-in", || auditor.get("/api/v1/apps").status == 401);
    events.for_each(drop);
    assert!(!rig.daemon.log().contains("hush"));
}

#[test]
fn a_sign_in_is_bound_to_its_browser_and_follows_the_providers_keys() {
    let provider = Provider::start(json!({"operator": ["ops"]}));
    let rig = Rig::new("access-flow");
    set_key(&rig, "a");
    set_policy(&rig, "g, ops, role:admin");
    let metadata = json!({"labels": {"app.kubernetes.io/part-of": "argocd"}});
    put(&rig, "v1", "Secret", "sso", json!({"metadata": metadata, "stringData": {"key": SECRET}}));
    configure(
        &rig,
        &provider,
        "clientID: other\nclientSecret: $sso:key\nenableUserInfoGroups: true\nuserInfoPath: /me",
    );
    add_apps(&rig, &[("web", "default")]);
    let stranger = stranger(&rig);

    let (mut operator, mut bystander) = (stranger.clone(), stranger.clone());
    let callback = provider.visit("operator", &operator.open("/auth/login"));
    let own = provider.visit("operator", &bystander.open("/auth/login"));
    bystander.open(&callback).is(400, "another browser");
    // Another attempt's code does not fit this one's PKCE verifier.
    let code = |path: &str| path.split(['?', '&']).find(|it| it.starts_with("code=")).unwrap().to_owned();
    let spare = provider.visit("operator", &stranger.clone().open("/auth/login"));
    bystander.open(&own.replace(&code(&own), &code(&spare))).is(502, "sign in again");
    bystander.get("/api/v1/apps").is(401, "");
    assert_eq!(operator.open(&callback).location(), "/");
    assert_eq!(operator.apps(), ["web"]);
    operator.open(&callback).is(400, "try again");
    provider.sign_in(&mut stranger.clone(), "nobody", "/").is(401, "&lt;b&gt;no such account");

    let old = provider.seen()["idToken"].as_str().unwrap().to_owned();
    stranger.bearing(&old).get("/api/v1/session").ok();
    provider.rotate_keys();
    wait::that("the new key", || provider.sign_in(&mut stranger.clone(), "operator", "/").status == 303);
    let fetches = || provider.seen()["keyFetches"].as_u64().unwrap();
    let before = fetches();
    (0..20).for_each(|_| stranger.bearing(&old).get("/api/v1/session").is(401, "none of the provider's keys"));
    assert!(fetches() < before + 5);

    // The config file's provider takes the place of argocd-cm's, and this client's tokens are not that one's.
    let for_other = provider.seen()["idToken"].as_str().unwrap().to_owned();
    std::fs::write(rig.daemon.folder.path().join("secret"), "wrong").unwrap();
    let oidc = format!("{{issuer: '{}', clientID: cd, clientSecretFile: secret}}", provider.issuer);
    rig.daemon.reconfigure(&format!("server: {{oidc: {oidc}, sessionDuration: 2m}}"));
    wait::that("the other client", || stranger.bearing(&for_other).get("/api/v1/apps").body.contains("another client"));
    provider.sign_in(&mut stranger.clone(), "operator", "/").is(502, "id and secret");
    std::fs::write(rig.daemon.folder.path().join("secret"), SECRET).unwrap();
    let signed_in = || Some(provider.sign_in(&mut stranger.clone(), "operator", "/")).filter(|it| it.status == 303);
    assert!(wait::until("the right secret", signed_in).header("set-cookie").contains("Max-Age=1"));
    assert_eq!(reviews(&rig), 0.0);
}
