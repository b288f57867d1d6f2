//! What a change costs in requests, fetches, renders and passes, and how large an app may be.

use rustix::process::Signal;
use serde_json::json;

use super::tools::write_chart;
use crate::support::cluster::Cluster;
use crate::support::rig::{Rig, annotated_map, config_map, deployment, widget_crd};
use crate::support::wait;

const APPS: usize = 20;

#[derive(Debug, Default, PartialEq)]
struct Cost {
    writes: usize,
    dry_runs: usize,
    fetches: usize,
    renders: usize,
}

impl Rig<'_> {
    fn count(&self, name: &str, label: &str) -> usize {
        self.daemon.metric(name, &[label]) as usize
    }

    fn requests(&self, kind: &str) -> usize {
        self.count("windlass_api_requests_total", &format!("\"{kind}\""))
    }

    fn passes(&self) -> usize {
        self.count("argocd_app_reconcile_count", "")
    }

    fn spent(&self) -> [usize; 4] {
        let fetches = self.count("argocd_git_request_total", "\"fetch\"");
        [
            self.requests("write"),
            self.requests("dry-run"),
            fetches,
            self.count("windlass_render_cache_misses_total", ""),
        ]
    }

    fn cost(&self, change: impl FnOnce()) -> Cost {
        let before = self.spent();
        change();
        wait::that("the queue to empty", || self.count("windlass_queue_depth", "") == 0);
        let after = self.spent();
        let [writes, dry_runs, fetches, renders] = std::array::from_fn(|index| after[index] - before[index]);
        Cost { writes, dry_runs, fetches, renders }
    }
}

#[test]
fn each_change_costs_what_it_touched() {
    let mut rig = Rig::new("cost");
    let apps: Vec<_> = (0..APPS).map(|number| format!("app-{number}")).collect();
    for app in &apps {
        rig.write_map(app, app, "1");
        rig.write_map(app, &format!("{app}-more"), "1");
    }
    let ship = |rig: &Rig<'_>, revision: String| apps.iter().for_each(|app| _ = rig.synced(app, &revision));
    let first = rig.cost(|| {
        let revision = rig.repo.commit("start");
        apps.iter().for_each(|app| rig.app(app, json!({})));
        ship(&rig, revision);
    });
    // For each app: its two objects, the inventory before them, and the result.
    assert_eq!(first, Cost { writes: APPS * 4, dry_runs: 0, fetches: 1, renders: APPS });

    wait::that("an Event for each start and end", || rig.requests("event") == APPS * 2);

    let reads = rig.requests("read");
    rig.write_map("app-7", "app-7", "2");
    let one = rig.cost(|| ship(&rig, rig.repo.commit("one")));
    assert_eq!(one, Cost { writes: 3 + APPS - 1, dry_runs: 1, fetches: 1, renders: 1 });

    let passes = rig.passes();
    let none = rig.cost(|| {
        (0..50).for_each(|number| {
            rig.cluster.create(
                &rig.path("configmaps"),
                "test",
                &json!({"metadata": {"name": format!("other-{number}")}}),
            );
        });
        ship(&rig, rig.repo.write("README.md", "hello").commit("none"));
    });
    assert_eq!(none, Cost { writes: APPS, fetches: 1, ..Cost::default() });
    assert!(rig.passes() - passes <= APPS + 2, "neither a stranger nor the echo of a status calls for a pass");

    let heal = rig.cost(|| {
        rig.edit("app-3", "edited");
        rig.status("app-3", "healed", |it| it["operationState"]["operation"]["sync"]["autoHealAttemptsCount"] == 1);
    });
    // The drift is recorded before the apply, and as healed after it.
    assert_eq!((heal, rig.requests("read")), (Cost { writes: 4, dry_runs: 1, ..Cost::default() }, reads));

    rig.daemon.stop(Signal::KILL);
    rig.daemon.resume();
    wait::that("a look at each app", || rig.count("argocd_app_info", "\"Synced\"") == APPS);
    assert_eq!((rig.spent(), rig.requests("event")), ([0, 0, 1, APPS], 0));
}

#[test]
fn a_daemon_at_rest_only_renews_its_lease_and_a_watch_tells_its_charts_of_a_new_kind() {
    // Of its own, so that no other test's CRD stirs it.
    let cluster = Cluster::private();
    let rig = Rig::with(&cluster, "at-rest", "");
    write_chart(&rig, "web", "has {{ .Capabilities.APIVersions.Has \"example.com/v1\" }}");
    rig.deploy("web", json!({}));
    assert_eq!(rig.value("web").unwrap(), "has false");
    let spent = || (rig.requests("read"), rig.requests("event"), rig.spent());
    wait::that("the Events of the sync", || rig.requests("event") == 2);
    wait::that("two renewals with no other request", || {
        let (leases, others) = (rig.requests("lease"), spent());
        wait::that("two renewals", || rig.requests("lease") >= leases + 2);
        spent() == others
    });
    cluster.apply(&widget_crd("example.com"));
    rig.await_value("web", "has true");
}

#[test]
fn an_app_of_3000_objects_syncs_in_waves_and_one_too_large_to_record_is_refused() {
    // Of its own, or every other test's daemon would have to list these.
    let cluster = Cluster::private();
    let rig = Rig::with(&cluster, "large", "");
    let name = |number: usize| format!("{number:x>253}");
    let maps = |count| Vec::from_iter((0..count).map(|number| config_map(&name(number), "1"))).join("---\n");
    rig.repo.write("web/maps.yaml", maps(4000)).write("web/web.json", deployment(json!({})));
    let revision =
        rig.repo.write("web/last.yaml", annotated_map("last", "argocd.argoproj.io/sync-wave: '1'")).commit("large");
    rig.app("web", json!({}));
    rig.condition("web", "ComparisonError", "4002 objects takes 1472 KiB, and a status holds 1280; split the app");
    assert_eq!((rig.settled("web", "Unknown", &revision)["resources"].as_array(), rig.value(&name(0))), (None, None));

    rig.repo.write("web/maps.yaml", maps(2998)).commit("smaller");
    (1..6).for_each(|step| {
        wait::that("more requests", || {
            rig.requests("write") + rig.requests("dry-run") > step * 1000 || rig.value("last").is_some()
        })
    });
    let status = rig.status("web", "synced", |it| it["operationState"]["phase"] == "Succeeded");
    assert_eq!((status["resources"].as_array().unwrap().len(), &status["sync"]["status"]), (3000, &json!("Synced")));
    assert!(status["operationState"]["message"].as_str().unwrap().contains("left out, for lack of room"));
    assert!(rig.value("last").is_some() && rig.requests("write") < 3050, "an object was applied twice");
}
