//! A daemon on loopback: other sites, idle connections and TLS.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::add_apps;
use super::browser::{Browser, ids};
use crate::support::rig::Rig;
use crate::support::wait;

#[test]
fn loopback_is_open_to_its_own_page_alone() {
    let rig = Rig::new("access-site");
    add_apps(&rig, &[("web", "default")]);
    let mut local = Browser::at(&rig.daemon);
    assert_eq!(local.apps(), ["web"]);
    let page = local.open("/");
    assert!(page.header("content-security-policy").contains("frame-ancestors 'none'"), "{page:?}");
    assert_eq!((page.status, page.header("x-content-type-options")), (200, "nosniff"));

    let mut rebound = local.with("host", "other.example.com:8080");
    ["/", "/api/v1/apps", "/auth/login"].iter().for_each(|path| rebound.get(path).is(403, "server.url"));
    rebound.bearing("made-up").get("/api/v1/apps").is(401, "");
    rebound.get("/healthz").ok();
    local.with("x-forwarded-for", "192.0.2.1").get("/api/v1/apps").is(401, "");

    rig.repo.write("sly/kustomization.yaml", format!("resources: ['http://{}/api/v1/apps/web']", local.address));
    rig.begin("sly", json!({}));
    rig.condition("sly", "ComparisonError", "401");

    const SYNC: &str = "/api/v1/apps/web/sync";
    let mut foreign = local.with("origin", "http://127.0.0.1:1");
    foreign.post(SYNC).is(403, "other sites");
    let preflight = foreign.send(&format!("OPTIONS {SYNC}"), "access-control-request-method: POST", "").unwrap();
    assert_eq!((preflight.status, preflight.header("access-control-allow-origin")), (403, ""));
    local.with("sec-fetch-site", "cross-site").get("/api/v1/apps").is(403, "other sites");
    local.submit(SYNC, "{}").is(415, "application/json");
    assert!(rig.refresh("web")["operationState"].is_null());
    local.with("origin", &format!("http://{}", local.address)).post(SYNC).ok();
    rig.await_value("web", "1");

    // Idle connections make way for new ones, and a stream that was let in outlasts them.
    let mut events = local.events();
    assert_eq!(ids(&events.next().unwrap()), ["sly", "web"]);
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum.or(files.current), ..files }).unwrap();
    let idle = Vec::from_iter((0..520).map(|_| TcpStream::connect(&local.address).unwrap()));
    local.get("/healthz").ok();
    idle[0].set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!((&idle[0]).read(&mut [0]).unwrap(), 0);
    local
        .send("POST /api/v1/apps/web/pause", "content-type: application/json", r#"{"reason": "a test"}"#)
        .unwrap()
        .ok();
    assert!(events.any(|event| event.to_string().contains(r#""paused":true"#)));
}

#[test]
fn a_webhooks_body_is_refused_while_it_is_still_coming() {
    let rig = Rig::new("access-body");
    let mut local = Browser::at(&rig.daemon);
    let mut stream = TcpStream::connect(&local.address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    write!(stream, "POST /api/webhook HTTP/1.0\r\nX-GitHub-Event: push\r\nContent-Length: {}\r\n\r\n", 1 << 30)
        .unwrap();
    stream.write_all(&vec![b' '; (4 << 20) + 1]).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.0 413");
    local.get("/healthz").ok();
}

#[test]
fn tls_follows_its_files() {
    let rig = Rig::new("access-tls");
    let issue = || {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        fs::write(rig.daemon.folder.path().join("tls.crt"), made.cert.pem()).unwrap();
        fs::write(rig.daemon.folder.path().join("tls.key"), made.signing_key.serialize_pem()).unwrap();
        Browser { trusted: Some(made.cert.der().clone()), ..Browser::at(&rig.daemon) }
    };
    let connects = |browser: &mut Browser| browser.send("GET /healthz", "accept: */*", "").is_ok();
    let mut first = issue();
    rig.daemon.reconfigure("server: {tls: {certFile: tls.crt, keyFile: tls.key}}");
    wait::that("TLS", || connects(&mut first));
    assert!(!connects(&mut Browser::at(&rig.daemon)));

    let mut stalled = TcpStream::connect(&first.address).unwrap();
    stalled.write_all(&[22, 3, 1]).unwrap();
    first.get("/api/v1/session").ok();
    assert!(first.post("/auth/logout").header("set-cookie").ends_with("; Secure"));
    stalled.set_nonblocking(true).unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    fs::write(rig.daemon.folder.path().join("tls.key"), "half written").unwrap();
    rig.daemon.logged("the changed config is refused");
    assert!(connects(&mut first));
    let mut second = issue();
    wait::that("the new certificate", || connects(&mut second));
    assert!(!connects(&mut first));
}
