//! What the chart and the Kustomize folders give, with no cluster.

use std::collections::BTreeMap;

use super::*;
use crate::support::rig::WINDLASS;

fn template(program: &Path, values: Value) -> Result<String, String> {
    outcome(&mut helm(program, &["template", "windlass", CHART, "--namespace", "argocd"], values))
}

/// By `Kind/name`, with the config as a value and not as text.
fn by_name(stream: &str) -> BTreeMap<String, Value> {
    let entry = |mut object: Value| {
        if object["data"]["windlass.yaml"].is_string() {
            object["data"] = config_in(&object);
        }
        (format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap()), object)
    };
    objects(stream).into_iter().map(entry).collect()
}

#[test]
fn both_helms_and_kustomize_give_the_same_objects() {
    let helms = [HELM.clone(), program("helm3")];
    let on = json!({"enabled": true});
    let variants: [(&str, &[&str], Value); 3] = [
        ("base", &[], json!({})),
        ("observe", &[], json!({"mode": "observe"})),
        ("base", &["monitoring", "tls"], json!({"serviceMonitor": on, "prometheusRule": on, "tls": on})),
    ];
    for (base, components, values) in variants {
        let path = |name: &&str| format!("windlass/deploy/kustomize/{name}");
        let components = Vec::from_iter(components.iter().map(path));
        let overlay = json!({"namespace": "argocd", "resources": [path(&base)], "components": components});
        let mut expected = by_name(&kustomize(overlay));
        if values["tls"] == on {
            // A component cannot edit a file within a ConfigMap, so its user does.
            let tls = json!({"tls": {"certFile": "tls.crt", "keyFile": "tls.key"}});
            expected.get_mut("ConfigMap/windlass").unwrap()["data"]["server"] = tls;
        }
        for program in &helms {
            let found = by_name(&template(program, values.clone()).unwrap());
            assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()), "{values}");
            for (name, object) in &found {
                assert_eq!(*object, expected[name], "{name} with {values}");
            }
        }

        // Nothing may take the name of one of Argo CD's objects, select its Pods, or take apps along when deleted.
        for (name, object) in &expected {
            assert!(name.contains("/windlass"), "{name}");
            assert!(!name.starts_with("Namespace/") && !name.starts_with("CustomResourceDefinition/"), "{name}");
            let (ours, selector) = (json!({"app.kubernetes.io/name": "windlass"}), &object["spec"]["selector"]);
            assert_eq!(object["metadata"]["labels"], ours, "{name}");
            assert!(selector.is_null() || *selector == ours || *selector == json!({"matchLabels": ours}), "{name}");
        }
        let image = &expected["Deployment/windlass"]["spec"]["template"]["spec"]["containers"][0]["image"];
        assert_eq!(*image, concat!("windlass:", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
fn the_charts_values_reach_the_daemon_and_a_sidecar() {
    let pod = |values| by_name(&template(&HELM, values).unwrap())["Deployment/windlass"]["spec"]["template"].clone();
    let plain = pod(json!({}));
    assert_eq!(pod(json!({"config.git.pollInterval": "5s"})), plain, "a key that is reloaded rolls no Pod");
    assert_ne!(pod(json!({"config.replicas": "active"})), plain, "a key that needs a restart causes one");

    let config = json!({"replicas": "active", "webhook": {"secretFile": "webhook-secret"}});
    let stream = template(&HELM, with_sidecar(json!({"config": config, "dashboard.enabled": true}))).unwrap();
    let (all, folder) = (by_name(&stream), TempDir::new().unwrap());
    assert_eq!(all["ConfigMap/windlass-dashboard"]["data"]["windlass.json"], read("deploy/chart/files/dashboard.json"));
    let config = objects(&stream).iter().find_map(|it| it["data"].get("windlass.yaml").cloned()).unwrap();
    let annotations = &all["Deployment/windlass"]["spec"]["template"]["metadata"]["annotations"];
    let files = [
        ("windlass.yaml", config.as_str().unwrap()),
        ("plugin.yaml", annotations["sidecar.windlass.dev/echo"].as_str().unwrap()),
        ("webhook-secret", "a key of the Secret"),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    printed(Command::new(WINDLASS).args(["check", "windlass.yaml", "plugin.yaml"]).current_dir(&folder));
}

#[test]
fn the_chart_refuses_values_that_would_mislead() {
    for (values, complaint) in [
        (json!({"mode": "observer"}), "mode"),
        (json!({"replicas": 3}), "replicas"),
        (json!({"sidecars.tanka.command": ["tk"]}), "image"),
        (json!({"config.mode": "observe"}), "set the value `mode`"),
        (json!({"config.listen": ":9000"}), "config.listen differs"),
        (json!({"config.server.tls.certFile": "a"}), "set tls.enabled"),
    ] {
        let error = template(&HELM, values).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}
