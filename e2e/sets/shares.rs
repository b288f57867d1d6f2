//! Sets whose apps another replica drives than the leader.

use super::rollout::{pod, rolling};
use super::*;
use crate::support::replicas::{ACTIVE, name_for};

#[test]
fn a_rollout_keeps_its_order_and_a_set_inherits_a_deleted_apps_objects() {
    let rig = Rig::with(cluster(), "sets-shares", ACTIVE);
    let other = rig.replica(ACTIVE);
    let [first, handed] = ["first", "handed"].map(|stem| name_for(stem, &[&other, &rig.daemon]));
    let second = name_for("second", &[&rig.daemon, &other]);
    rig.await_circle(&[&rig.daemon, &other]);
    rig.repo.write(&format!("{first}/pod.yaml"), pod("canary"));
    rig.folders("", &[&second, &handed]);
    rig.set("all", with(rolling(&[&first, &second]), named(&[&first, &second])));
    rig.set_says("all", "RolloutProgressing=True", &format!("{first} is Progressing"));
    assert_eq!(rig.value(&second), None);
    rig.cluster.patch(&rig.path("pods/canary/status"), "kubelet", json!({"status": {"phase": "Succeeded"}}));
    rig.await_value(&second, "1");

    // The parent's hold on the app keeps the set from adopting it, until the app is deleted.
    let cascading = json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}});
    rig.repo.write("parent/child.json", rig.manifest(&handed, cascading));
    rig.write_map("parent", "stays", "1");
    rig.deploy("parent", json!({}));
    let (uid, app) = (rig.map_uid(&handed), rig.metadata(&handed)["uid"].take());
    rig.set("heir", named(&[&handed]));
    rig.set_says("heir", "ErrorOccurred=True", "already belongs to app parent");
    rig.run(&["pause", "parent", "--reason", "a test"]);
    rig.cluster.delete(&rig.app_path(&handed));
    other.logged("a set is about to make an app of its name");
    wait::that("the set's app", || ![app.clone(), Value::Null].contains(&rig.metadata(&handed)["uid"]));
    assert_eq!(rig.map_uid(&handed), uid);
}
