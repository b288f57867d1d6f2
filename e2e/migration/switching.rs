//! Taking over and going back, with kubectl in Argo CD's place: Argo CD applies with kubectl's own code.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::program;
use crate::support::rig::*;
use crate::support::wait;

/// The commands of the manual that hand our fields back.
fn hand_back(rig: &Rig<'_>) {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/migration.md")).unwrap();
    let mut blocks = manual.split("```sh\n").filter_map(|rest| rest.split_once("```")).map(|(block, _)| block);
    let script = blocks.find(|block| block.contains("managedFields")).unwrap();
    let path = format!("{}:{}", program("kubectl").parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    command.args(["-ec", script]).env("PATH", path).env("KUBECONFIG", rig.cluster.kubeconfig());
    command.env("KUBECACHEDIR", rig.cluster.kubeconfig().with_file_name("kubectl"));
    let output =
        command.env("kinds", "deployments,configmaps").env("scope", format!("-n {}", rig.live)).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

/// All that would change if a Pod were restarted, once both Deployments have one.
fn running(rig: &Rig<'_>) -> Vec<Value> {
    wait::until("the Pods", || {
        let items = |path: String| rig.cluster.get(&path).unwrap()["items"].as_array().unwrap().clone();
        let workloads = |plural: &str| items(format!("/apis/apps/v1/namespaces/{}/{plural}", rig.live));
        let (pods, all) = (items(rig.path("pods")), [workloads("deployments"), workloads("replicasets")].concat());
        let facts = all.iter().chain(&pods).map(|it| json!([it["metadata"]["uid"], it["spec"]["template"]]));
        (pods.len() >= 2).then(|| facts.collect())
    })
}

#[test]
fn no_pod_restarts_either_way_and_argo_cd_can_then_remove_what_we_applied() {
    let mut rig = Rig::new("migrate-back");
    let ways: [(&str, &[&str]); 2] = [("client", &[]), ("server", &["--server-side", "--force-conflicts"])];
    let manifest = |name: &str, change: Value| {
        let (labels, web) = (json!({"app": name}), serde_json::from_str(&deployment(json!({"args": ["a"]}))).unwrap());
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
        with(with(web, json!({"metadata": {"name": name}, "spec": spec})), change)
    };
    let argo_cd_syncs = |rig: &Rig<'_>, change: Value| {
        for (name, flags) in ways {
            let mark = json!({"argocd.argoproj.io/tracking-id": format!("shop:apps/Deployment:{}/{name}", rig.live)});
            let marked = with(manifest(name, change.clone()), json!({"metadata": {"annotations": mark}}));
            let apply = ["apply", "--field-manager=argocd-controller", "-n", &rig.live, "-f", "-"];
            rig.cluster.kubectl(&[&apply[..], flags].concat(), &marked.to_string());
        }
    };
    let both = |rig: &Rig<'_>, pointer: &str| {
        ways.map(|(name, _)| {
            rig.get(&format!("deployments/{name}")).unwrap().pointer(pointer).cloned().unwrap_or_default()
        })
    };
    argo_cd_syncs(&rig, json!({}));
    let before = running(&rig);

    let managers = |rig: &Rig<'_>| both(rig, "/metadata/managedFields").map(|all| all.to_string().contains("windlass"));
    ways.iter().for_each(|(name, _)| rig.write_object("shop", &manifest(name, json!({}))));
    rig.deploy("shop", json!({}));
    rig.refresh("shop");
    assert_eq!((managers(&rig), running(&rig)), ([false; 2], before.clone()));

    let ours = json!({"metadata": {"labels": {"added": "by-us"}}, "spec": {"minReadySeconds": 1}});
    ways.iter().for_each(|(name, _)| rig.write_object("shop", &manifest(name, ours.clone())));
    rig.push("shop");
    assert_eq!((managers(&rig), running(&rig)), ([true; 2], before.clone()));

    rig.daemon.stop(Signal::TERM);
    hand_back(&rig);
    assert_eq!((managers(&rig), both(&rig, "/spec/minReadySeconds")), ([false; 2], [json!(1), json!(1)]));
    argo_cd_syncs(&rig, ours);
    argo_cd_syncs(&rig, json!({}));
    assert_eq!(
        [both(&rig, "/spec/minReadySeconds"), both(&rig, "/metadata/labels/added")].concat(),
        [const { Value::Null }; 4]
    );
    assert_eq!(running(&rig), before);
}
