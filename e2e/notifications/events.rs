//! Kubernetes Events, with no receiver configured.

use rustix::process::Signal;

use super::*;

impl Rig<'_> {
    fn events(&self) -> Vec<Value> {
        let mut list = self.cluster.get(&format!("/api/v1/namespaces/{}/events", self.home)).unwrap();
        serde_json::from_value(list["items"].take()).unwrap()
    }

    /// Waits for an Event that starts so, as in `shop Normal OperationStarted 1 Initiated`.
    #[track_caller]
    fn event(&self, start: &str) {
        let line = |it: &Value| {
            let parts = [&it["involvedObject"]["name"], &it["type"], &it["reason"], &it["count"], &it["message"]];
            parts.map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned)).join(" ")
        };
        wait::that(start, || self.events().iter().any(|event| line(event).starts_with(start)));
    }
}

#[test]
fn events_tell_of_syncs_health_drift_and_holds_and_a_repeat_is_counted() {
    let mut rig = Rig::new("events");
    rig.write_map("shop", "a", "1");
    rig.write_pod("shop");
    rig.repo.write("shop/careful.yaml", careful_map("careful"));
    let revision = rig.begin("shop", without_retries());
    rig.event(&format!("shop Normal OperationStarted 1 Initiated automated sync to {revision}"));
    rig.event(&format!("shop Normal OperationCompleted 1 Sync operation to {revision} succeeded"));
    rig.end_pod("shop", "Failed", "Degraded");
    rig.event("shop Warning ResourceUpdated 1 Updated health status: Progressing -> Degraded; Pod events-live/job");
    rig.end_pod("shop", "Succeeded", "Healthy");
    rig.event("shop Normal ResourceUpdated 1 Updated health status: Degraded -> Healthy");
    for count in 1..=2 {
        rig.edit("a", "a private value");
        rig.await_value("a", "1");
        rig.event(&format!("shop Warning DriftDetected {count} data.value of ConfigMap events-live/a was changed by"));
        rig.event(&format!("shop Normal OperationCompleted {count} Partial sync operation"));
    }
    let revision = rig.repo.remove("shop/careful.yaml").write("shop/bad.yaml", bad_map()).commit("bad");
    rig.event("shop Warning Held 1 deletion is held for ConfigMap events-live/careful");
    rig.event(&format!("shop Warning OperationCompleted 1 Sync operation to {revision} failed: "));
    let described = rig.cluster.kubectl(&["describe", "application", "shop", "-n", &rig.home], "");
    assert!(described.contains("DriftDetected") && described.contains("x2 over"), "{described}");

    let set = |names: &[&str]| {
        let spec = json!({"syncPolicy": null, "source": {"path": "empty"}});
        let app: Value = serde_json::from_str(&rig.manifest("any", json!({"spec": spec}))).unwrap();
        let elements = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
        let template = json!({"metadata": {"name": "{{name}}"}, "spec": app["spec"]});
        let spec = json!({"generators": [{"list": {"elements": elements}}], "template": template});
        let change = json!({"kind": "ApplicationSet", "metadata": {"name": "all"}, "spec": null});
        rig.cluster.apply(&with(with(app, change), json!({"spec": spec})).to_string());
    };
    let names = ["a", "b", "c", "d", "e", "f"];
    set(&names);
    names.iter().for_each(|name| rig.event(&format!("{name} Warning StatusRefreshed 1 ComparisonError: ")));
    set(&["a"]);
    rig.event("all Warning Held 1 deletions are held because");

    rig.daemon.stop(Signal::TERM);
    let before = rig.events();
    assert!(!json!(before).to_string().contains("a private value"));
    rig.daemon.resume();
    wait::that("the set's hold to be found again", || rig.daemon.metric("windlass_appset_held_deletions", &[]) == 5.0);
    let subscribed = json!({"notifications.argoproj.io/subscribe.on-sync-failed.slack": "ops"});
    rig.cluster.patch(&rig.app_path("shop"), "test", json!({"metadata": {"annotations": subscribed}}));
    rig.condition("shop", "UnsupportedFeatureWarning", "subscribe.on-sync-failed.slack and its like have no effect");
    rig.refresh("shop");
    rig.daemon.stop(Signal::TERM);
    assert_eq!(Vec::from_iter(rig.events().into_iter().filter(|event| !before.contains(event))), Vec::<Value>::new());
    assert_eq!(rig.daemon.log().matches("its like have no effect").count(), 1);
}
