//! Rolling sets.

use super::*;
use crate::support::cluster::Cluster;

pub(super) fn rolling(stages: &[&str]) -> Value {
    let step = |stage: &&str| json!({"matchExpressions": [{"key": "stage", "operator": "In", "values": [stage]}], "maxUpdate": 1});
    let strategy = json!({"type": "RollingSync", "deletionOrder": "Reverse", "rollingSync": {"steps": Vec::from_iter(stages.iter().map(step))}});
    json!({"strategy": strategy, "template": {"metadata": {"labels": {"stage": "{{.name}}"}}}})
}

/// No scheduler takes it, so the test says how it ends.
pub(super) fn pod(name: &str) -> String {
    let spec =
        json!({"restartPolicy": "Never", "schedulerName": "test", "containers": [{"name": "it", "image": "it:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}).to_string()
}

#[test]
fn a_change_rolls_over_two_clusters_in_order_and_halts_at_a_failure() {
    let far = Cluster::private();
    let config =
        format!("clusters: {}", json!({"contexts": [{"name": "production", "kubeconfigFile": far.kubeconfig()}]}));
    let mut rig = Rig::with(cluster(), "sets-rolling", &config);
    far.namespace(&rig.live);
    let pods = rig.path("pods");
    let end = |cluster: &Cluster, name: &str, phase: &str| {
        wait::until(name, || cluster.get(&format!("{pods}/{name}")));
        cluster.patch(&format!("{pods}/{name}/status"), "kubelet", json!({"status": {"phase": phase}}));
    };
    let is_in_production = |name: &str| far.get(&format!("{pods}/{name}")).is_some();
    rig.repo.write("web/pod.yaml", pod("one")).commit("one");
    let elements =
        json!([{"name": "production", "cluster": "production"}, {"name": "staging", "cluster": "in-cluster"}]);
    let spec = json!({"source": {"path": "web"}, "destination": {"server": null, "name": "{{.cluster}}"}});
    let mut set: Value = serde_json::from_str(&rig.set_manifest("all", rolling(&["staging", "production"]))).unwrap();
    json_patch::merge(
        &mut set["spec"],
        &json!({"generators": [{"list": {"elements": elements}}], "template": {"spec": spec}}),
    );
    rig.cluster.apply(&set.to_string());
    rig.set_says("all", "RolloutProgressing=True", "in step 1: staging is Progressing");
    assert!(!is_in_production("one"));
    end(rig.cluster, "one", "Succeeded");
    end(&far, "one", "Succeeded");
    let done = rig.set_says("all", "RolloutProgressing=False", "every step is done");
    assert_eq!([&done["applicationStatus"][0]["step"], &done["applicationStatus"][0]["status"]], ["2", "Healthy"]);
    let api = crate::api::Api::of(&rig.daemon);
    let steps = api.until("sets", |all| all[0]["steps"][1]["apps"][0]["status"] == "Healthy")[0]["steps"].take();
    assert_eq!([&steps[0]["apps"][0]["id"], &steps[1]["apps"][0]["id"]], ["staging", "production"]);
    let far_pod = api.get(&format!("apps/production/object?kind=Pod&namespace={}&name=one", rig.live));
    let far_uid = far.get(&format!("{pods}/one")).unwrap()["metadata"]["uid"].take();
    assert!(far_pod["yaml"].as_str().unwrap().contains(far_uid.as_str().unwrap()));

    rig.repo.write("web/pod.yaml", pod("two")).commit("bad");
    end(rig.cluster, "two", "Failed");
    rig.set_says("all", "RolloutProgressing=False", "halted in step 1: staging is Degraded");
    rig.daemon.stop(Signal::KILL);
    rig.repo.write("web/pod.yaml", pod("three")).commit("fix");
    rig.daemon.resume();
    rig.set_says("all", "RolloutProgressing=True", "in step 1: staging is Progressing");
    assert_eq!(["one", "two", "three"].map(is_in_production), [true, false, false]);
    end(rig.cluster, "three", "Succeeded");
    end(&far, "three", "Succeeded");
    wait::that("the prune", || !is_in_production("one"));
}

#[test]
fn production_waits_for_a_staging_that_has_not_seen_the_commit() {
    let rig = Rig::with(cluster(), "sets-unseen", "git: {pollInterval: manual}");
    // Another address of the same repository, which is polled apart.
    let mirror = crate::support::git_http::HttpServer::start();
    rig.folders("", &["staging", "production"]);
    rig.write_map("production", "extra", "1");
    rig.repo.commit("extra");
    let elements = json!([{"name": "staging", "url": mirror.url(&rig.repo)}, {"name": "production", "url": rig.server.url(&rig.repo)}]);
    let change = json!({"generators": [{"list": {"elements": elements}}], "template": {"spec": {"source": {"repoURL": "{{.url}}"}}}});
    rig.set("all", with(rolling(&["staging", "production"]), change));
    rig.set_says("all", "RolloutProgressing=False", "every step is done");

    rig.repo.write("staging/pod.yaml", pod("slow")).remove("production/extra.yaml").commit("both");
    rig.refresh("production");
    rig.set_says("all", "RolloutProgressing=True", "in step 1: staging is Progressing");
    assert!(rig.value("extra").is_some());
    rig.cluster.patch(&rig.path("pods/slow/status"), "kubelet", json!({"status": {"phase": "Succeeded"}}));
    rig.await_gone("configmaps/extra");
}

#[test]
fn a_deleted_set_takes_its_last_step_first() {
    let rig = Rig::new("sets-reverse");
    rig.folders("", &["base", "web"]);
    rig.set("all", with(rolling(&["base", "web"]), named(&["base", "web"])));
    rig.set_says("all", "RolloutProgressing=False", "every step is done");
    let hold = |finalizers: Value| {
        rig.cluster.patch(&rig.path("configmaps/web"), "test", json!({"metadata": {"finalizers": finalizers}}))
    };
    hold(json!(["test/hold"]));
    rig.cluster.delete(&rig.set_path("all"));
    rig.condition("base", "WaitingWarning", "app web, which is in a later step");
    assert!(rig.value("base").is_some());
    hold(Value::Null);
    wait::that("the set to go", || rig.cluster.get(&rig.set_path("all")).is_none());
    assert_eq!((rig.apps().as_str(), rig.value("base")), ("", None));
}

#[test]
fn a_rename_and_a_held_prune_keep_production_behind_staging() {
    let rig = Rig::new("sets-behind");
    rig.folders("", &["staging", "production"]);
    rig.repo.write(
        "staging/careful.yaml",
        crate::support::rig::annotated_map("careful", "argocd.argoproj.io/sync-options: Prune=confirm"),
    );
    rig.write_map("production", "extra", "1");
    rig.repo.commit("more");
    // The set may not turn this policy off, so the daemon has to disregard it.
    let spared = json!({"ignoreApplicationDifferences": [{"jsonPointers": ["/spec/syncPolicy"]}]});
    let plain = with(named(&["staging", "production"]), spared);
    rig.set("all", plain.clone());
    rig.await_value("extra", "1");
    rig.await_value("staging", "1");
    let spec = with(rolling(&["staging", "production"]), plain);
    rig.set("all", spec.clone());
    rig.set_says("all", "RolloutProgressing=False", "every step is done");
    rig.repo.remove("staging/careful.yaml").remove("production/extra.yaml").commit("prune");
    rig.set_says("all", "RolloutProgressing=True", "windlass confirm staging");
    assert!(rig.value("extra").is_some());
    rig.run(&["confirm", "staging"]);
    rig.await_gone("configmaps/extra");

    rig.repo.write("staging-2/pod.yaml", pod("slow"));
    rig.write_map("staging-2", "staging", "2");
    rig.write_map("production-2", "successor", "2");
    rig.repo.commit("new folders");
    let template = json!({"metadata": {"name": "new-{{.name}}"}, "spec": {"source": {"path": "{{.name}}-2"}}});
    let object = rig.map_uid("staging");
    rig.set("all", with(spec, json!({"template": template})));
    rig.set_says("all", "RolloutProgressing=True", "in step 1: new-staging is Progressing");
    assert_eq!(["staging", "production", "successor"].map(|name| rig.value(name).unwrap_or_default()), ["2", "1", ""]);
    rig.cluster.patch(&rig.path("pods/slow/status"), "kubelet", json!({"status": {"phase": "Succeeded"}}));
    rig.await_value("successor", "2");
    rig.await_apps("new-production new-staging");
    assert_eq!(rig.map_uid("staging"), object);
}

#[test]
fn a_dependency_in_a_later_step_does_not_lock_a_deletion() {
    let rig = Rig::new("sets-crossed");
    rig.folders("", &["base", "web"]);
    let metadata = json!({"annotations": {"windlass.dev/depends-on": "{{if eq .name `web`}}base{{end}}"}});
    let change = with(named(&["base", "web"]), json!({"template": {"metadata": metadata}}));
    rig.set("all", change.clone());
    rig.await_value("web", "1");
    rig.set("all", with(rolling(&["web", "base"]), change));
    rig.set_says("all", "RolloutProgressing=False", "every step is done");
    rig.cluster.delete(&rig.set_path("all"));
    rig.await_apps("");
}
