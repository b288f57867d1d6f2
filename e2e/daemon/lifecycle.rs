//! Starting, stopping, reloading, and who may write.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::cluster;
use crate::support::rig::*;
use crate::support::wait;

#[test]
fn a_restart_after_a_kill_reclaims_the_lease_and_catches_up() {
    let mut rig = Rig::new("life-kill");
    ["a", "b", "c"].iter().for_each(|name| rig.write_map("shop", name, "1"));
    rig.deploy("shop", json!({}));
    rig.daemon.stop(Signal::KILL);
    // Only a reclaim can take this within the test's deadline.
    rig.cluster.patch(&rig.lease("windlass"), "test", json!({"spec": {"leaseDurationSeconds": 3600}}));
    rig.edit("c", "edited");
    rig.write_map("shop", "a", "2");
    let revision = rig.repo.remove("shop/b.yaml").commit("while down");
    rig.daemon.resume();
    rig.synced("shop", &revision);
    assert_eq!(["a", "b", "c"].map(|name| rig.value(name)), [Some("2".into()), None, Some("1".into())]);
}

#[test]
fn a_standby_writes_nothing_until_the_leader_stops_cleanly() {
    let mut rig = Rig::new("life-standby");
    rig.write_map("shop", "a", "1");
    let standby = Daemon::start(rig.cluster, &rig.home, tempfile::tempdir().unwrap(), "");
    standby.logged("standing by");
    standby.logged("ready");
    rig.deploy("shop", json!({}));
    assert_eq!((standby.metric("windlass_leader", &[]), standby.metric("argocd_app_reconcile_count", &[])), (0.0, 0.0));
    assert_eq!((standby.http("GET /healthz", &[], b"").0, standby.http("GET /readyz", &[], b"").0), (200, 200));
    assert!(rig.daemon.stop(Signal::TERM).success());
    assert!(!rig.daemon.log().contains("could not release"));
    rig.write_map("shop", "a", "2");
    rig.push("shop");
    assert_eq!(standby.metric("windlass_leader", &[]), 1.0);
}

#[test]
fn a_daemon_that_loses_the_lease_stops_writing() {
    let rig = Rig::with(cluster(), "life-lost", "git: {pollInterval: manual}");
    rig.write_map("shop", "a", "1");
    rig.deploy("shop", json!({}));
    rig.cluster.patch(
        &rig.lease("windlass"),
        "test",
        json!({"spec": {"holderIdentity": "other", "leaseDurationSeconds": 3600}}),
    );
    rig.daemon.logged("standing by");
    rig.edit("a", "edited");
    wait::that("it to let go of the app", || !rig.daemon.reports("shop"));
    assert_eq!(rig.value("a").unwrap(), "edited");
    // The other replica may have synced this, so going by the last commit that we saw would roll it back.
    rig.write_map("shop", "a", "2");
    rig.repo.commit("meanwhile");
    rig.cluster.delete(&rig.lease("windlass"));
    rig.await_value("a", "2");
    assert!(!rig.daemon.log().contains("healed"));
}

#[test]
fn a_reload_changes_the_roots_and_a_bad_one_keeps_the_last_good_config() {
    let rig = Rig::new("life-reload");
    ["one", "two"].iter().for_each(|app| rig.write_map(app, app, "1"));
    let revision = rig.repo.commit("first");
    let roots = |name: &str| {
        let source = json!({"repoURL": rig.server.url(&rig.repo), "path": name});
        format!(
            "applications: [{}]",
            json!({"name": name, "source": source, "destination": {"namespace": rig.live}, "syncPolicy": {"automated": {}}})
        )
    };
    rig.daemon.reconfigure(&roots("one"));
    rig.synced("one", &revision);
    rig.daemon.reconfigure("aplications: []");
    let error = rig.daemon.logged("keeping the last good")["error"].take();
    assert!(
        error.as_str().unwrap().contains("windlass.yaml:4: aplications: unknown key; did you mean `applications`?"),
        "{error}"
    );
    rig.cluster.delete(&rig.app_path("one"));
    rig.synced("one", &revision);

    rig.daemon.reconfigure(&format!("mode: observe\n{}", roots("two")));
    rig.daemon.logged("mode has changed, and takes effect only after a restart");
    rig.daemon.reconfigure(&roots("two"));
    rig.synced("two", &revision);
    wait::that("the dropped root to go", || rig.cluster.get(&rig.app_path("one")).is_none());
    assert!(rig.value("one").is_some(), "its objects stay");
}

#[test]
fn observe_mode_reports_and_writes_nothing() {
    let mut rig = Rig::new("life-observe");
    rig.write_map("shop", "a", "1");
    rig.deploy("shop", json!({}));
    rig.daemon.stop(Signal::TERM);
    let all = || {
        let kinds = "applications,applicationstates,leases";
        rig.cluster.kubectl(&["get", kinds, "-n", &rig.home, "-o", "jsonpath={.items[*].metadata.resourceVersion}"], "")
    };
    let before = all();
    let observer = Daemon::start(rig.cluster, &rig.home, tempfile::tempdir().unwrap(), "mode: observe");
    wait::that("a first look", || observer.metric("argocd_app_info", &["\"Synced\""]) == 1.0);
    rig.edit("a", "edited");
    assert_eq!(observer.logged("drift")["manager"], "kubectl-edit");
    wait::that("the report", || observer.metric("argocd_app_info", &["OutOfSync"]) == 1.0);
    assert_eq!(
        (observer.metric("windlass_drift_open", &[]), rig.value("a").unwrap(), all()),
        (1.0, "edited".into(), before)
    );
}

#[test]
fn a_daemon_that_cannot_start_says_why_and_one_with_no_cluster_waits() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("windlass.yaml");
    let fails = |why: &str| {
        let output = Command::new(WINDLASS)
            .arg("run")
            .arg("--config")
            .arg(&config)
            .env("KUBECONFIG", cluster().kubeconfig())
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(why), "{stderr}");
    };
    fails("cannot read");
    std::fs::write(&config, "mode: obsrve").unwrap();
    fails("windlass.yaml:1");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    std::fs::write(&config, format!("listen: {address}\ncacheDir: ./cache")).unwrap();
    fails("cannot listen");

    // The port accepts, and never answers.
    let kubeconfig: Value = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c", "users": [],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{address}")}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    });
    std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let mut daemon = Daemon::start_with(folder.path().join("kubeconfig"), "absent", folder, "");
    daemon.logged("cannot take or renew the lease");
    assert_eq!(
        (daemon.http("GET /readyz", &[], b"").0, daemon.metric("argocd_cluster_connection_status", &[])),
        (503, 0.0)
    );
    assert!(daemon.stop(Signal::TERM).success());
}
