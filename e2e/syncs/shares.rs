//! Several active replicas.

use super::*;
use crate::support::replicas::{ACTIVE, name_for};
use crate::support::rig::Daemon;

#[test]
fn each_app_has_one_driver_while_replicas_come_and_go() {
    let config = format!("{ACTIVE}\ngit: {{pollInterval: manual}}");
    let mut rig = Rig::with(cluster(), "shares-spread", &config);
    let (mut second, third) = (rig.replica(&config), rig.replica(&config));
    let mut all = [&rig.daemon, &second, &third];
    let apps = [0, 1, 2].map(|_| (name_for("app", &all), all.rotate_left(1)).0);
    rig.await_circle(&all);
    let roll_out = |rig: &Rig<'_>, value: &str, to: &Daemon| {
        apps.iter().for_each(|app| rig.write_map(app, app, value));
        let revision = rig.repo.commit("change");
        apps.iter().for_each(|app| rig.app(app, json!({})));
        rig.send_webhook(to);
        apps.each_ref().map(|app| rig.synced(app, &revision)["history"].as_array().unwrap().len())
    };
    assert_eq!((roll_out(&rig, "1", &third), roll_out(&rig, "2", &third)), ([1; 3], [2; 3]));
    for (daemon, app) in all.iter().zip(&apps) {
        wait::that("its report", || daemon.metric("argocd_app_sync_total", &[&format!("\"{app}\"")]) == 2.0);
        let names = ["windlass_replicas", "windlass_driven_apps", "argocd_app_info", "argocd_app_sync_total"];
        assert_eq!(names.map(|name| daemon.metric(name, &[])), [3.0, 1.0, 1.0, 2.0]);
    }

    assert!(second.stop(Signal::TERM).success());
    assert!(rig.cluster.get(&rig.lease(&second.lease())).is_none());
    assert_eq!(roll_out(&rig, "3", &third), [3; 3]);
    assert!(rig.daemon.reports(&apps[0]) && third.reports(&apps[2]), "the others' apps stay where they were");

    rig.daemon.stop(Signal::KILL);
    [&rig.daemon.lease(), "windlass"].iter().for_each(|lease| rig.shorten(lease));
    assert_eq!(roll_out(&rig, "4", &third), [4; 3]);
    wait::that("a new leader", || third.metric("windlass_leader", &[]) == 1.0);
    assert_eq!(third.metric("windlass_driven_apps", &[]), 3.0);
}

#[test]
fn moves_conflicts_and_dependencies_hold_across_replicas() {
    let rig = Rig::with(cluster(), "shares-across", ACTIVE);
    let other = rig.replica(ACTIVE);
    let (here, there) = (name_for("here", &[&rig.daemon, &other]), name_for("there", &[&other, &rig.daemon]));
    rig.await_circle(&[&rig.daemon, &other]);
    ["moves", "goes", "stays"].iter().for_each(|name| rig.write_map(&here, name, "here"));
    rig.deploy(&here, json!({}));
    rig.write_map(&there, "stays", "there");
    rig.write_map(&there, "own", "1");
    rig.begin(&there, json!({}));
    rig.condition(&there, "SharedResourceWarning", &format!("belongs to app {here}"));
    assert_eq!(rig.value("stays").unwrap(), "here");

    let uid = rig.uid("configmaps/moves");
    for file in [format!("{here}/moves.yaml"), format!("{here}/goes.yaml"), format!("{there}/stays.yaml")] {
        rig.repo.remove(&file);
    }
    rig.write_map(&there, "moves", "there");
    rig.push(&here);
    rig.await_value("moves", "there");
    assert_eq!((rig.uid("configmaps/moves"), rig.value("goes")), (uid, None));
    assert!(!rig.daemon.reports(&there), "a look at another's app gives no series");

    rig.cluster.apply(&rig.manifest(&there, json!({"metadata": {"annotations": {"windlass.dev/depends-on": here}}})));
    rig.put(&here, pod("smoke"), "hook=PostSync");
    rig.write_map(&here, "stays", "2");
    rig.write_map(&there, "own", "2");
    rig.repo.commit("both");
    rig.set_phase("smoke", "Running");
    rig.condition(&there, "WaitingWarning", "which is syncing");
    assert_eq!(rig.value("own").unwrap(), "1");
    rig.set_phase("smoke", "Succeeded");
    rig.await_value("own", "2");
}

#[test]
fn replicas_can_be_turned_from_standby_to_active_and_back_one_by_one() {
    let mut rig = Rig::new("shares-mixed");
    let active = rig.replica(ACTIVE);
    let app = name_for("app", &[&active, &rig.daemon]);
    rig.write_map(&app, "a", "1");
    rig.deploy(&app, json!({}));
    assert_eq!((active.metric("windlass_driven_apps", &[]), active.writes()), (0.0, 0.0));
    rig.daemon.stop(Signal::TERM);
    rig.write_map(&app, "a", "2");
    rig.push(&app);

    // It leads at once, and yet waits for the active one to give its apps up.
    active.signal(Signal::STOP);
    rig.shorten("windlass");
    rig.daemon.resume();
    rig.daemon.logged("holding the lease");
    assert_eq!(rig.daemon.metric("windlass_driven_apps", &[]), 0.0);
    active.signal(Signal::CONT);
    wait::that("the handover", || rig.daemon.reports(&app));
    assert_eq!(active.metric("windlass_driven_apps", &[]), 0.0);
}

#[test]
fn a_commit_that_only_one_replica_has_seen_hands_objects_over_and_deletes_none() {
    let config = format!("{ACTIVE}\ngit: {{pollInterval: manual}}");
    let rig = Rig::with(cluster(), "shares-behind", &config);
    let other = rig.replica(&config);
    let parent = name_for("parent", &[&rig.daemon, &other]);
    let [old, heir, new] = ["old", "heir", "new"].map(|stem| name_for(stem, &[&other, &rig.daemon]));
    rig.await_circle(&[&rig.daemon, &other]);
    let add_child = |app: &str| {
        let cascading = json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}});
        rig.repo.write(&format!("{parent}/{app}.json"), rig.manifest(app, cascading));
    };
    [&old, &heir].iter().for_each(|app| add_child(app));
    [(&old, "data"), (&heir, "own"), (&heir, "split")].iter().for_each(|(app, name)| rig.write_map(app, name, "1"));
    rig.deploy(&parent, json!({}));
    let uids = || ["configmaps/data", "configmaps/split"].map(|object| rig.uid(object));
    let before = uids();

    rig.repo.remove(&format!("{parent}/{old}.json")).remove(&format!("{old}/data.yaml"));
    rig.write_map(&heir, "data", "2");
    rig.repo.commit("merge two apps");
    rig.refresh(&parent);
    rig.await_value("data", "2");

    add_child(&new);
    rig.repo.remove(&format!("{heir}/split.yaml"));
    rig.write_map(&new, "split", "2");
    rig.repo.commit("split an app");
    rig.refresh(&heir);
    rig.await_value("split", "2");
    assert_eq!(uids(), before);
}
