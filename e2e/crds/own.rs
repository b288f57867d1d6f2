//! The daemon's own CRDs, when another release has the lease in between. The test plays that release.

use rustix::process::Signal;

use super::*;
use crate::support::cluster::Cluster;
use crate::support::rig::Daemon;

#[test]
fn the_lease_holder_upgrades_and_rolls_back_and_nothing_of_the_other_release_is_lost() {
    let cluster = Cluster::private();
    let mut rig = Rig::with(&cluster, "crds-own", "");
    let (path, home) = (format!("{CRDS}/applicationstates.windlass.dev"), rig.home.clone());
    let read = || cluster.get(&path).unwrap();
    let set_versions =
        |versions: Value| cluster.patch(&path, "windlass-daemon", json!({"spec": {"versions": versions}}));
    let ours = read()["spec"]["versions"][0].take();
    let spec_fields =
        |fields: Value| json!({"schema": {"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}}});

    // An older release's CRD lacks a field. A standby leaves it so.
    let older = with(ours.clone(), spec_fields(json!({"confirmedChanges": null})));
    set_versions(json!([older]));
    let standby = Daemon::start(&cluster, &home, tempfile::tempdir().unwrap(), "");
    standby.logged("standing by");
    assert_eq!(read()["spec"]["versions"], json!([older]));
    rig.daemon.stop(Signal::TERM);
    standby.logged("updated a CRD");
    assert_eq!(read()["spec"]["versions"], json!([ours]));

    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{home}/leases/windlass");
    let state = |version: &str| format!("/apis/windlass.dev/{version}/namespaces/{home}/applicationstates/kept");
    let terms = std::cell::Cell::new(1);
    let as_newer_release = |versions: Value, spec: Value| {
        cluster.patch(&lease, "test", json!({"spec": {"holderIdentity": "newer", "leaseDurationSeconds": 3600}}));
        terms.set(terms.get() + 1);
        wait::that("the lease to be lost", || standby.log().matches("standing by").count() >= terms.get());
        set_versions(versions);
        let metadata = json!({"name": "kept", "namespace": home});
        let object =
            json!({"apiVersion": "windlass.dev/v2", "kind": "ApplicationState", "metadata": metadata, "spec": spec});
        wait::until("the write", || cluster.try_kubectl(&["apply", "--server-side", "-f-"], &object.to_string()).ok());
        cluster.delete(&lease);
    };

    // A newer one has a further field, and stores at a further version.
    let wider = with(ours, spec_fields(fields("added:string")));
    let newer = json!([with(wider.clone(), json!({"storage": false})), with(wider, json!({"name": "v2"}))]);
    as_newer_release(newer.clone(), json!({"added": "yes"}));
    standby.logged("migrated");
    assert_eq!(read()["status"]["storedVersions"], json!(["v1alpha1"]));
    assert_eq!(["v1alpha1", "v2"].map(|it| cluster.get(&state(it)).unwrap()["spec"]["added"].take()), ["yes"; 2]);

    // Where our version has no room for what it stored, its version stays the one for storage.
    let newest = json!([newer[0], with(newer[1].clone(), spec_fields(fields("only:string")))]);
    as_newer_release(newest.clone(), json!({"only": "here"}));
    standby.logged("spec.only would be erased");
    assert_eq!(
        (read()["spec"]["versions"].take(), cluster.get(&state("v2")).unwrap()["spec"]["only"].take()),
        (newest, "here".into())
    );
    rig.write_map("shop", "a", "1");
    rig.deploy("shop", json!({}));
    rig.edit("a", "edited");
    rig.drift("shop", "value", "Healed");
}
