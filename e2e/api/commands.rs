//! `--server`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::support::rig::config_map;

#[test]
fn the_commands_do_the_same_through_a_server_and_show_an_observers_findings() {
    let mut rig = Rig::new("api-commands");
    let api = Api::of(&rig.daemon);
    rig.repo
        .write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        .write("web/values.yaml", "token: one");
    rig.repo.write("web/templates/a.yaml", config_map("a", "{{ .Values.token }}"));
    rig.begin("web", manual());
    assert!(api.run(&["sync", "web"]).stdout.contains("created"));
    api.run(&["set", "web", "-p", "token=two"]);
    assert!(api.run(&["refresh", "web"]).stdout.contains("OutOfSync"));
    api.run(&["sync", "web"]);
    api.run(&["set", "web", "-p", "token=three"]);
    api.run(&["sync", "web"]);
    api.run(&["wait", "web"]);
    assert!(api.run(&["rollback", "web"]).stderr.contains("rolled back to sync"));
    assert_eq!(rig.value("a").unwrap(), "two");
    assert_eq!(api.run(&["resume", "web"]).stderr, "web: resumed\n");
    assert!(api.run(&["pause", "web", "--reason", "an incident", "--for", "1h"]).stderr.contains("an incident"));
    rig.refresh("web");
    let same = [
        &["status"][..],
        &["status", "web"],
        &["diff", "web"],
        &["diff", "-o", "json"],
        &["drift"],
        &["history"],
        &["terminate", "web"],
        &["confirm", "web"],
        &["rollback", "web", "99"],
        &["machines"],
    ];
    for args in same {
        let [direct, served] = [rig.cli(args), api.cli(args)].map(|ran| (ran.code, ran.stdout, ran.stderr));
        assert_eq!(direct, served, "{args:?}");
    }
    let fails = |api: &Api, args: &[&str], text: &str| {
        let ran = api.cli(args);
        assert!(ran.code == 2 && ran.stderr.contains(text), "{args:?}: {}", ran.stderr);
    };
    fails(&api, &["status", "none"], "no app \"none\"");
    fails(&api, &["status", "-n", "other"], "this daemon's namespace is api-commands");
    fails(&api, &["status", "--context", "other"], "no effect on a server");
    fails(&api, &["plugin", "list"], "cannot go through a daemon");

    api.run(&["resume", "web"]);
    rig.daemon.stop(rustix::process::Signal::KILL);
    rig.app("web", json!({}));
    rig.cluster.patch(&rig.app_path("web"), "argocd", json!({"status": {"sync": {"status": "Synced"}}}));
    let observer = Daemon::start(rig.cluster, &rig.home, tempfile::tempdir().unwrap(), "mode: observe");
    let api = Api::of(&observer);
    let found = api.until("apps/web", |app| app["observation"]["disagreements"][0].is_object());
    assert_eq!([&found["summary"]["sync"], &found["can"]["sync"]], [&json!("OutOfSync"), &json!(false)]);
    let status = api.run(&["status", "web"]).stdout;
    assert!(status.contains("Windlass says OutOfSync, Argo CD says Synced"), "{status}");
    let diff = api.cli(&["diff", "web"]);
    assert!(diff.code == 1 && diff.stdout.contains("three") && diff.stderr.contains("Disagrees"), "{}", diff.stdout);
    assert_eq!(each(&api.get("apps/web/diff"), "/action"), ["update"]);
    fails(&api, &["sync", "web"], "observe mode");
}

#[test]
fn a_token_goes_only_to_a_trusted_server_and_follows_no_redirect() {
    let (server, other) = (HttpServer::with(HttpOptions { tls: true, ..Default::default() }), HttpServer::start());
    let (folder, strays, target) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)), other.origin());
    let [ca, token] = ["ca", "token"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&ca, &server.pem.as_ref().unwrap().ca).unwrap();
    std::fs::write(&token, "from-file\n").unwrap();
    let counter = strays.clone();
    other.set_filter(move |_, response| (counter.fetch_add(1, SeqCst), response).1);
    server.set_filter(move |request, _| match request.headers["authorization"].as_str() {
        "Bearer from-file" if request.target.ends_with("/session") => {
            Response { body: b"{}".into(), ..Response::empty(200) }
        }
        "Bearer from-file" => Response { body: b"[]".into(), ..Response::empty(200) },
        _ => Response { headers: vec![format!("Location: {target}/")], ..Response::empty(307) },
    });
    let status = |args: &[&str]| cli(&server.origin(), "from-env", &[&["status"], args].concat());
    assert_eq!(status(&["--ca-file", &ca, "--token-file", &token]).code, 0);
    assert!(status(&["--token-file", &token]).stderr.contains("certificate"));
    assert!(status(&["--ca-file", &ca]).stderr.contains("redirects"));
    assert_eq!(strays.load(SeqCst), 0);
    let with_login = cli(&other.origin().replace("://", "://bot:hunter@"), "", &["status"]).stderr;
    assert!(with_login.contains("takes no login") && !with_login.contains("hunter"), "{with_login}");
}
