//! A leader that dies or hangs in the middle of a sync.

use super::*;
use crate::support::rig::Daemon;

const NO_POLLS: &str = "git: {pollInterval: manual}";

/// Returns once the hook runs, with its UID.
fn begin_with_hook(rig: &Rig<'_>) -> (String, Value) {
    rig.put("web", pod("migrate"), "hook=PreSync");
    rig.put("web", map("plain", "1"), "");
    let revision = rig.begin("web", json!({}));
    rig.set_phase("migrate", "Running");
    rig.operation("web", "Running", "migrate");
    (revision, rig.uid("pods/migrate"))
}

impl Rig<'_> {
    pub(super) fn send_webhook(&self, to: &Daemon) {
        let body = json!({"repository": {"clone_url": self.server.url(&self.repo)}}).to_string();
        assert_eq!(to.http("POST /api/webhook", &[("X-GitHub-Event", "push")], body.as_bytes()).0, 200);
    }
}

#[test]
fn a_standby_passes_webhooks_on_and_finishes_a_killed_leaders_sync() {
    let mut rig = Rig::with(cluster(), "failover-kill", NO_POLLS);
    let standby = rig.replica(NO_POLLS);
    rig.put("web", map("plain", "0"), "");
    rig.deploy("web", json!({}));
    rig.put("web", pod("migrate"), "hook=PreSync");
    rig.put("web", map("plain", "1"), "");
    let revision = rig.repo.commit("with a hook");
    rig.send_webhook(&standby);
    rig.set_phase("migrate", "Running");
    let hook = rig.uid("pods/migrate");
    assert_eq!((standby.writes(), standby.metric("argocd_git_request_total", &[])), (0.0, 0.0));

    rig.daemon.stop(Signal::KILL);
    rig.shorten("windlass");
    rig.set_phase("migrate", "Succeeded");
    let syncs = rig.synced("web", &revision)["history"].as_array().unwrap().len();
    assert_eq!((syncs, rig.value("plain").unwrap(), rig.uid("pods/migrate")), (2, "1".into(), hook));
    assert_eq!(["windlass_leader", "windlass_driven_apps"].map(|name| standby.metric(name, &[])), [1.0, 1.0]);
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_writes_nothing_more() {
    let rig = Rig::new("failover-freeze");
    let standby = rig.replica("");
    let (revision, hook) = begin_with_hook(&rig);
    rig.refresh("web");
    let writes = rig.daemon.writes();
    rig.daemon.signal(Signal::STOP);
    // When it wakes, this is the news that lets it apply the first commit.
    rig.set_phase("migrate", "Succeeded");
    standby.logged("holding the lease");
    rig.synced("web", &revision);
    assert_eq!(rig.uid("pods/migrate"), hook);
    rig.repo.remove("web/migrate.yaml");
    rig.put("web", map("plain", "2"), "");
    rig.push("web");

    rig.daemon.signal(Signal::CONT);
    rig.daemon.logged("standing by");
    wait::that("it to let go of the app", || !rig.daemon.reports("web"));
    assert_eq!((rig.daemon.writes(), rig.value("plain").unwrap()), (writes, "2".into()));
}

#[test]
fn an_app_that_is_to_be_skipped_gets_no_write() {
    let rig = Rig::new("failover-skip");
    let skip = |value: &str| json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": value}}});
    rig.put("web", map("plain", "1"), "");
    rig.repo.commit("first");
    rig.cluster.apply(&rig.manifest("web", skip("true")));
    wait::that("a look", || rig.daemon.metric("argocd_app_info", &["OutOfSync"]) == 1.0);
    assert!(rig.cluster.get(&rig.app_path("web")).unwrap()["status"].is_null() && rig.value("plain").is_none());
    rig.cluster.apply(&rig.manifest("web", skip("false")));
    rig.await_value("plain", "1");
}
