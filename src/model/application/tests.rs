//! Reading, writing and validating Applications.

use serde_json::{Value, json};

use super::*;
use crate::model::crd;
use crate::model::project::AppProject;

/// A value with every field that the schema has, or with only the required ones, left blank.
fn sample(schema: &Value, full: bool) -> Value {
    let is_required = |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
    match schema["type"].as_str() {
        Some("object") if schema["properties"].is_object() => {
            let fields = schema["properties"].as_object().unwrap().iter().filter(|(key, _)| full || is_required(key));
            fields.map(|(key, field)| (key.clone(), sample(field, full))).collect()
        }
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"key": sample(&schema["additionalProperties"], full)})
        }
        Some("object") => json!({"dropsAChartDefault": null}),
        Some("array") => json!([sample(&schema["items"], full)]),
        Some("string") if schema["format"] == "date-time" => json!("2030-01-31T12:00:00Z"),
        Some("string") => json!(if full { "text" } else { "" }),
        Some("boolean") => json!(full),
        _ => json!(u8::from(full)),
    }
}

fn rewritten<T: Serialize + for<'a> Deserialize<'a>>(value: &Value) -> Value {
    let mut written = serde_json::to_value(T::deserialize(value).unwrap()).unwrap();
    written.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
    written
}

#[test]
fn every_field_of_the_crds_survives_reading_and_writing() {
    for full in [true, false] {
        let app = sample(&crd::schema::<Application>(), full);
        assert_eq!(rewritten::<Application>(&app), app);
        let project = sample(&crd::schema::<AppProject>(), full);
        assert_eq!(rewritten::<AppProject>(&project), project);
    }
}

#[test]
fn null_reads_as_absent_and_times_lose_their_fraction() {
    let read = json!({
        "metadata": {"labels": null, "generation": 3, "deletionTimestamp": "2030-01-31T13:00:00.9+01:00"},
        "spec": {"project": null, "sources": null, "syncPolicy": {"automated": {}, "retry": null}},
        "status": null,
    });
    let written = json!({
        "metadata": {"deletionTimestamp": "2030-01-31T12:00:00Z"},
        "spec": {"project": "", "destination": {}, "syncPolicy": {"automated": {}}},
    });
    assert_eq!(rewritten::<Application>(&read), written);
}

fn app(changes: &Value) -> Application {
    let mut spec = json!({"source": {"repoURL": "/r", "path": "."}, "destination": {"server": IN_CLUSTER_SERVER}});
    json_patch::merge(&mut spec, changes);
    serde_json::from_value(json!({"spec": spec})).unwrap()
}

#[test]
fn automation_is_on_unless_absent_or_disabled() {
    let automated = |value| app(&json!({"syncPolicy": {"automated": value}})).spec.automated().cloned();
    assert_eq!(automated(json!(null)), None);
    assert_eq!(automated(json!({"enabled": false, "prune": true})), None);
    let flags = |policy: SyncPolicyAutomated| (policy.prunes(), policy.self_heals(), policy.allows_empty());
    assert_eq!(automated(json!({})).map(flags), Some((false, false, false)));
    assert_eq!(automated(json!({"prune": true, "allowEmpty": true})).map(flags), Some((true, false, true)));
}

#[test]
fn each_fault_names_its_field() {
    let by_ref = |name| json!({"repoURL": "/r", "ref": name});
    let cases = [
        (json!({}), ""),
        (json!({"destination": {"server": "https://kubernetes.default.svc/"}}), ""),
        (json!({"destination": {"server": null, "name": "in-cluster"}}), ""),
        (json!({"source": null, "sources": [by_ref("values")]}), ""),
        (json!({"syncPolicy": {"retry": {"limit": -1, "refresh": true, "backoff": {"duration": "5"}}}}), ""),
        (json!({"source": null}), "Error spec.source"),
        (json!({"source": {"repoURL": ""}}), "Error spec.source.repoURL"),
        (json!({"source": {"path": null, "ref": "values"}}), "Error spec.source"),
        (json!({"source": {"chart": "web"}}), "Error spec.source.targetRevision"),
        (json!({"source": {"directory": {"exclude": "[a"}}}), "Error spec.source.directory.exclude"),
        (json!({"source": null, "sources": [by_ref("a"), by_ref("a")]}), "Error spec.sources[1].ref"),
        (json!({"source": null, "sources": [by_ref("a/b")]}), "Error spec.sources[0].ref"),
        (json!({"source": null, "sourceHydrator": {}}), "Error spec.sourceHydrator"),
        (json!({"destination": {"server": null}}), "Error spec.destination"),
        (json!({"destination": {"name": "in-cluster"}}), "Error spec.destination"),
        (json!({"destination": {"server": "https://other"}}), ""),
        (json!({"ignoreDifferences": [{"jsonPointers": ["a.b"]}]}), "Error spec.ignoreDifferences[0].jsonPointers[0]"),
        (
            json!({"syncPolicy": {"retry": {"backoff": {"maxDuration": "1d"}}}}),
            "Error spec.syncPolicy.retry.backoff.maxDuration",
        ),
        (json!({"sources": [by_ref("a")]}), "Warning spec.source"),
        (json!({"source": {"tagPrefix": "web/"}}), ""),
        (
            json!({"source": {"chart": "web", "targetRevision": "1", "tagPrefix": "web/"}}),
            "Warning spec.source.tagPrefix",
        ),
        (json!({"source": {"helm": {"values": "a: 1", "valuesObject": {"b": 2}}}}), "Warning spec.source.helm.values"),
        (json!({"source": null, "sources": [{"repoURL": "/r", "ref": "a", "helm": {}}]}), ""),
        (
            json!({"source": null, "sources": [{"repoURL": "/r", "ref": "a", "helm": {"valueFiles": ["b.yaml"]}}]}),
            "Warning spec.sources[0].helm",
        ),
        (json!({"syncPolicy": {"retry": {"limit": 3}}}), "Warning spec.syncPolicy.retry.refresh"),
        (json!({"syncPolicy": {"managedNamespaceMetadata": {}}}), "Warning spec.syncPolicy.managedNamespaceMetadata"),
        (
            json!({"syncPolicy": {"syncOptions": ["Prune=false", "Force=yes"]}}),
            "Warning spec.syncPolicy.syncOptions[1]",
        ),
    ];
    for (changes, expected) in cases {
        let found: Vec<_> = validate(&app(&changes)).iter().map(|p| format!("{:?} {}", p.severity, p.field)).collect();
        assert_eq!(found.join(", "), expected, "{changes}");
    }
}

#[test]
fn a_requested_revision_that_would_not_be_read_is_reported() {
    let several = json!({"source": null, "sources": [{"repoURL": "/r", "path": "."}]});
    for (changes, sync, expected) in [
        (json!({}), json!({"revision": "a"}), ""),
        (json!({}), json!({"revisions": ["a"]}), "operation.sync.revisions"),
        (several.clone(), json!({"revision": "a"}), "operation.sync.revision"),
        (several, json!({"revision": "a", "revisions": ["a"], "source": {"repoURL": ""}}), ""),
    ] {
        let operation = serde_json::from_value(json!({"sync": sync})).unwrap();
        let found = validate(&Application { operation, ..app(&changes) });
        assert_eq!(found.into_iter().map(|it| it.field).collect::<String>(), expected, "{sync}");
    }
}

#[test]
fn a_sync_option_with_no_effect_says_why() {
    for option in ["CreateNamespace=true", "Delete=confirm", "ServerSideApply=true", "Replace=true", "Validate=false"] {
        assert_eq!(unsupported_option(option), None);
    }
    for (option, reason) in [
        ("ServerSideApply=false", "server side"),
        ("createNamespace=true", "did you mean CreateNamespace?"),
        ("CreateNamespace", "write CreateNamespace=true or CreateNamespace=false"),
        ("Prune=False", "Prune=false"),
        ("Colour=blue", "it is unknown"),
    ] {
        assert!(unsupported_option(option).unwrap().contains(reason), "{option}");
    }
}
