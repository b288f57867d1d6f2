//! An app's admission policy, and readiness that waits for apps.

use rustix::process::Signal;

use super::*;
use crate::support::cluster::cluster;
use crate::support::rig::{Daemon, deployment, manual};

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

impl Rig<'_> {
    fn protect(&self, app: &str, value: &str, spec: Value) {
        let annotations = json!({"windlass.dev/protect": value, "windlass.dev/protect-except": "operator"});
        self.cluster.apply(&self.manifest(app, json!({"metadata": {"annotations": annotations}, "spec": spec})));
    }

    fn policy(&self) -> Option<Value> {
        self.cluster.get(&format!("{POLICIES}?labelSelector=windlass.dev/protector={}", self.home))?["items"]
            .get(0)
            .cloned()
    }

    /// Whether the policy refuses a dry run of this command by a cluster admin, given as `user` or `user/group`.
    fn denies(&self, who: &str, line: &str) -> bool {
        let line = format!(
            "{line} --dry-run=server -n {} --as-group=system:masters --as={}",
            self.live,
            who.replace('/', " --as-group=")
        );
        let answer = self.cluster.try_kubectl(&Vec::from_iter(line.split(' ')), "");
        answer.inspect_err(|error| assert!(error.contains("the Windlass app shop protects it"), "{error}")).is_err()
    }

    #[track_caller]
    fn await_denial(&self, is_so: bool) {
        wait::that("the policy to take effect", || self.denies("person", "delete configmap a") == is_so);
    }
}

#[test]
fn only_the_daemon_listed_controllers_and_the_break_glass_group_change_a_protected_app() {
    let rig = Rig::with(cluster(), "crds-protected", "protection: {controllers: ['robot-*'], breakGlassGroup: rescue}");
    rig.write_schema(fields("size:integer"));
    rig.write_map("shop", "a", "1");
    rig.repo.write("shop/web.json", deployment(json!({})));
    rig.write_object("shop", &json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": rig.home}}));
    let revision = rig.repo.commit("first");
    rig.protect("shop", "true", json!({}));
    rig.synced("shop", &revision);
    rig.await_denial(true);
    let crd = format!("crd widgets.{}", rig.group());
    for line in [
        format!("delete {crd}"),
        format!("annotate {crd} windlass.dev/tracking-id-"),
        format!(r#"patch {crd} --subresource=status --type=merge -p {{"status":{{"storedVersions":["v1"]}}}}"#),
        format!("delete validatingwebhookconfiguration {}", rig.home),
        "label deployment web a=b".into(),
    ] {
        assert!(rig.denies("person", &line), "{line}");
        assert!(["robot-1", "operator", "person/rescue"].iter().all(|who| !rig.denies(who, &line)), "{line}");
    }
    let as_admin = |args: &[&str]| {
        rig.cluster.try_kubectl(&[args, &["-n", &rig.live, "--as=person", "--as-group=system:masters"]].concat(), "")
    };
    assert!(as_admin(&["scale", "deployment", "web", "--replicas=0"]).unwrap_err().contains("protects it"));
    assert!(as_admin(&["delete", "--raw", &rig.path("configmaps")]).unwrap_err().contains("protects it"));
    as_admin(&["create", "configmap", "other"]).and(as_admin(&["delete", "configmap", "other"])).unwrap();

    rig.write_map("shop", "a", "2");
    rig.write_map("shop", "b", "1");
    assert_eq!(rig.push("shop")["conditions"], Value::Null);
    wait::that("the new object to be protected", || rig.denies("person", "delete configmap b"));
    rig.protect("shop", "false", json!({}));
    rig.await_denial(false);
    wait::that("the policy to go", || rig.policy().is_none());
}

#[test]
fn the_policy_is_restored_without_git_or_self_heal_and_goes_with_its_app() {
    let mut rig = Rig::new("crds-tampered");
    rig.write_map("shop", "a", "1");
    rig.deploy("shop", json!({}));
    rig.protect("shop", "true", manual());
    rig.await_denial(true);
    rig.repo.write("shop/broken.yaml", "kind: [").commit("break");
    rig.condition("shop", "ComparisonError", "broken.yaml");

    let policy = rig.policy().unwrap();
    let path = format!("{POLICIES}/{}", policy["metadata"]["name"].as_str().unwrap());
    rig.cluster.patch(
        &path,
        "intruder",
        json!({"spec": {"matchConstraints": {"objectSelector": {"matchLabels": {"no": "thing"}}}}}),
    );
    rig.condition("shop", "TamperWarning", "was changed by intruder");
    assert_eq!(rig.policy().unwrap()["spec"], policy["spec"]);
    rig.cluster.patch(&path, "intruder", json!({"metadata": {"labels": null}}));
    wait::that("the label", || {
        rig.policy().is_some() && rig.daemon.metric("windlass_policy_restored_total", &[]) == 2.0
    });

    rig.daemon.stop(Signal::KILL);
    rig.cluster.delete(&path.replace("policies", "policybindings"));
    rig.await_denial(false);
    rig.daemon.resume();
    rig.condition("shop", "TamperWarning", "was deleted");
    rig.await_denial(true);

    rig.cluster.delete(&rig.app_path("shop"));
    wait::that("the policy to go", || rig.policy().is_none());
    rig.repo.remove("shop/broken.yaml").commit("mend");
    rig.protect("shop", "true", manual());
    wait::until("another policy", || rig.policy());
    rig.daemon.stop(Signal::KILL);
    rig.cluster.delete(&rig.app_path("shop"));
    rig.daemon.resume();
    assert_eq!(rig.policy(), None);
}

#[test]
fn readiness_waits_for_chosen_apps_on_every_replica_and_then_stays() {
    let config = "readiness: {apps: [platform]}";
    let rig = Rig::with(cluster(), "crds-ready", config);
    let standby = Daemon::start(rig.cluster, &rig.home, tempfile::tempdir().unwrap(), config);
    let answers = |code: u16, text: &str| {
        let says = |daemon: &&Daemon| matches!(daemon.http("GET /readyz", &[], b""), (got, body) if got == code && body.contains(text));
        wait::that(text, || [&rig.daemon, &standby].iter().all(says));
    };
    answers(503, "app platform, which does not exist");
    rig.write_map("platform", "a", "1");
    rig.begin("platform", manual());
    answers(503, "is OutOfSync and Missing");
    rig.run(&["sync", "platform"]);
    answers(200, "ok");
    rig.edit("a", "edited");
    rig.drift("platform", "value", "Open");
    answers(200, "ok");
}
