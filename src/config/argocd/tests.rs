//! Reading `argocd-cm`.

use super::*;

const HERE: &str = "https://kubernetes.default.svc";

fn read(data: &[(&str, &str)]) -> Result<ArgoSettings, ArgoSettingsError> {
    ArgoSettings::from_config_map(&data.iter().map(|&(key, text)| (key.into(), text.into())).collect())
}

#[test]
fn reads_how_objects_are_tracked() {
    let defaults = read(&[("application.resourceTrackingMethod", "")]).unwrap();
    assert_eq!(defaults.tracking, TrackingMethod::Annotation);
    assert_eq!(defaults.instance_label_key, "app.kubernetes.io/instance");
    let settings = read(&[
        ("application.resourceTrackingMethod", "annotation+label"),
        ("application.instanceLabelKey", "example.com/app"),
        ("installationID", "blue"),
    ])
    .unwrap();
    assert_eq!(settings.tracking, TrackingMethod::AnnotationAndLabel);
    assert_eq!((&*settings.instance_label_key, &*settings.installation_id), ("example.com/app", "blue"));
}

#[test]
fn exclusions_beat_inclusions_and_inclusions_hold_only_for_their_clusters() {
    let settings = read(&[
        ("resource.exclusions", "- apiGroups: ['*.cilium.io']\n- {apigroups: [apps], Kinds: [DaemonSet]}"),
        ("resource.inclusions", "- {apiGroups: ['', apps], kinds: ['*'], clusters: ['https://*.svc']}"),
    ])
    .unwrap();
    let cases = [
        ("apps", "Deployment", HERE, false),
        ("apps", "DaemonSet", HERE, true),
        ("", "Event", HERE, true),
        ("batch", "Job", HERE, true),
        ("batch", "Job", "https://other", false),
        ("v2.cilium.io", "Identity", "https://other", true),
    ];
    for (group, kind, cluster, excluded) in cases {
        assert_eq!(settings.excludes(group, kind, cluster), excluded, "{group}/{kind} on {cluster}");
    }
    assert!(ArgoSettings::default().excludes("coordination.k8s.io", "Lease", HERE));
    assert!(!ArgoSettings::default().excludes("", "Secret", HERE));
}

#[test]
fn a_key_for_one_kind_replaces_that_kind_in_the_single_key() {
    let single = "
apps/Deployment:
  ignoreDifferences: 'jsonPointers: [/old]'
'*.example.com/*':
  ignoreDifferences: 'jqPathExpressions: [.spec.x]'
  health.lua: return {}
";
    let settings = read(&[
        ("resource.customizations", single),
        ("resource.customizations.ignoreDifferences.apps_Deployment", "jsonPointers: [/new]"),
        ("resource.customizations.ignoreDifferences.Service", "jsonPointers: [/spec/type]"),
        ("resource.customizations.ignoreDifferences.all", "managedFieldsManagers: [hpa]"),
    ])
    .unwrap();
    let describe = |r: &ResourceIgnoreDifferences| {
        let what = [&r.json_pointers[..], &r.jq_path_expressions, &r.managed_fields_managers].concat();
        format!("{}/{} {}", r.group, r.kind, what.join(" "))
    };
    let rules: Vec<_> = settings.ignore_rules().iter().map(describe).collect();
    assert_eq!(rules, ["*.example.com/* .spec.x", "/Service /spec/type", "*/* hpa", "apps/Deployment /new"]);
    assert!(settings.notices.is_empty() && !settings.health.is_empty());
}

#[test]
fn reads_the_compare_options() {
    for (value, expected) in [("all", IgnoreStatus::All), ("crd", IgnoreStatus::Crd), ("off", IgnoreStatus::None)] {
        let text = format!("ignoreAggregatedRoles: yes\nignoreResourceStatusField: {value}");
        let settings = read(&[("resource.compareoptions", &text)]).unwrap();
        assert_eq!((settings.ignore_aggregated_roles, settings.ignore_status), (true, expected));
        assert!(settings.notices.is_empty());
    }
}

#[test]
fn what_is_not_acted_on_gets_a_notice_without_its_value() {
    let settings = read(&[
        ("extension.config", "token: hunter2"),
        ("resource.compareoptions", "ignoreDifferencesOnResourceUpdates: true"),
        ("resource.exclusions", "- {apiGroups: [a], kind: [B]}"),
        ("timeout.reconciliation", "180s"),
    ]);
    let expected = [
        "argocd-cm: extension.config: not acted on by this release",
        "argocd-cm: resource.compareoptions: ignoreDifferencesOnResourceUpdates: not acted on by this release",
        "argocd-cm: resource.exclusions: [0].kind: unknown key; did you mean `kinds`?",
        "argocd-cm: timeout.reconciliation: not acted on; set git.pollInterval in the config file",
    ];
    assert_eq!(settings.unwrap().notices, expected);
}

#[test]
fn a_malformed_key_is_named() {
    for (key, text) in [
        ("application.resourceTrackingMethod", "labels"),
        ("application.instanceLabelKey", "not a key"),
        ("resource.exclusions", "apiGroups: [a]"),
        ("resource.inclusions", "- apiGroups: ['[']"),
        ("resource.compareoptions", "a: [b"),
        ("resource.customizations", "apps/Deployment: {ignoreDifferences: {jsonPointers: [/a]}}"),
        ("resource.customizations.ignoreDifferences.a_b_c", "{}"),
        ("resource.customizations.ignoreDifferences.all", "jsonPointers: [spec.replicas]"),
    ] {
        let message = read(&[(key, text)]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("argocd-cm: {key}: ")), "{message}");
    }
}
