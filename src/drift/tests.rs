use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::compare::{Comparison, Difference, Explained, Prediction, Rules};
use super::fieldset::FieldSet;
use super::owners::Owners;
use crate::config::argocd::ArgoSettings;
use crate::model::key::ResourceKey;

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec})
}

/// A live Pod, with the fields of its spec that each manager owns.
fn live(spec: Value, owners: &[(&str, Value)]) -> Value {
    let entry = |(name, fields): &(&str, Value)| json!({"manager": name, "operation": if *name == "windlass" { "Apply" } else { "Update" }, "fieldsV1": {"f:spec": fields}});
    let mut object = pod(spec);
    object["metadata"]["managedFields"] = owners.iter().map(entry).collect();
    object
}

fn compare<T>(wanted: Value, live: &Value, ignore: Value, ask: impl FnOnce(&Comparison<'_>) -> T) -> T {
    let (key, argo) = (ResourceKey::new("", "Pod", "", "p"), ArgoSettings::default());
    let rules = Rules {
        argo: &argo,
        migrates: true,
        app: &[serde_json::from_value(ignore).unwrap()],
        quiet_managers: &["quiet".into()],
    };
    ask(&Comparison::new(&key, &pod(wanted), live, rules).unwrap())
}

fn lines(differences: Vec<Difference>) -> Vec<String> {
    let line = |Difference { change, class, .. }| {
        format!("{class:?} {} by {}", change.field, change.manager.unwrap_or("?".into()))
    };
    differences.into_iter().map(line).collect()
}

/// What is found with no help from the server.
fn differences(wanted: Value, live: &Value, ignore: Value) -> Vec<String> {
    lines(compare(wanted, live, ignore, |it| it.differences(Prediction::NotAsked, &mut Explained::default()).unwrap()))
}

fn item(name: &str, fields: Value) -> Value {
    json!({"f:containers": {format!("k:{{\"name\":\"{name}\"}}"): fields}})
}

#[test]
fn list_items_pair_by_key_and_the_writer_is_named() {
    let ours = item("web", json!({".": {}, "f:name": {}, "f:command": {}}));
    let owners = [("windlass", ours), ("kubectl-set", item("web", json!({"f:image": {}})))];
    let live = live(json!({"containers": [{"name": "injected"}, {"name": "web", "image": "2", "tty": true}]}), &owners);
    let wanted = json!({"containers": [{"name": "web", "image": "1", "args": ["a"]}]});
    let expected =
        ["Removed spec.containers[name=web].args by ?", "Changed spec.containers[name=web].image by kubectl-set"];
    assert_eq!(differences(wanted, &live, json!({})), expected);
}

#[test]
fn a_field_that_git_dropped_differs_only_if_we_set_it() {
    let live = live(
        json!({"a": 1, "b": 1, "c": 1, "d": 1}),
        &[("windlass", json!({"f:a": {}, "f:b": {}})), ("other", json!({"f:c": {}}))],
    );
    assert_eq!(differences(json!({"a": 1}), &live, json!({})), ["Changed spec.b by ?"]);
}

#[test]
fn what_a_dry_run_has_explained_is_not_asked_about_again_until_it_changes() {
    let (owners, mut explained) = ([("windlass", json!({"f:a": {}}))], Explained::default());
    compare(json!({"a": "low"}), &live(json!({"a": "LOW"}), &owners), json!({}), |it| {
        assert!(it.is_in_doubt(&explained));
        assert_eq!(it.differences(Prediction::Known(pod(json!({"a": "LOW"}))), &mut explained).unwrap(), []);
        assert!(!it.is_in_doubt(&explained));
    });
    assert!(compare(json!({"a": "low"}), &live(json!({"a": "EDITED"}), &owners), json!({}), |it| it
        .is_in_doubt(&explained)));
}

#[test]
fn each_form_of_ignore_rule_hides_only_its_own_field_of_its_own_kind() {
    let live = live(json!({"a": 2, "b": 2}), &[("one", json!({"f:a": {}})), ("two", json!({"f:b": {}}))]);
    for mut rule in [
        json!({"jsonPointers": ["/spec/a"]}),
        json!({"jqPathExpressions": [".spec.a"]}),
        json!({"managedFieldsManagers": ["one"]}),
    ] {
        rule["kind"] = "P*".into();
        assert_eq!(differences(json!({"a": 1, "b": 1}), &live, rule.clone()), ["Changed spec.b by two"]);
        rule["name"] = "another".into();
        assert_eq!(differences(json!({"a": 1, "b": 1}), &live, rule).len(), 2);
    }
}

#[test]
fn additions_leave_out_defaults_the_control_plane_and_quiet_managers() {
    let owners = [("windlass", "f:a"), ("kubectl-edit", "f:b"), ("kube-scheduler", "f:c"), ("quiet", "f:d")];
    let live =
        live(json!({"a": 1, "b": 1, "c": 1, "d": 1, "e": 1}), &owners.map(|(name, field)| (name, json!({field: {}}))));
    assert_eq!(
        lines(compare(json!({"a": 1}), &live, json!({}), |it| it.additions(&[]))),
        ["Added spec.b by kubectl-edit"]
    );
}

#[test]
fn adoption_takes_the_fields_of_the_last_manifest_and_leaves_the_defaults() {
    let fields = json!({".": {}, "f:kept": {}, "f:dropped": {}, "f:default": {}});
    let mut live = live(json!({"kept": 1, "dropped": 1, "default": 1}), &[("kubectl-client-side-apply", fields)]);
    live["metadata"]["annotations"][crate::model::names::LAST_APPLIED] =
        pod(json!({"kept": 1, "dropped": 1})).to_string().into();
    let entries = Owners::of(&live, true).before_apply(&pod(json!({"kept": 1})), &[], &[]).unwrap();
    assert_eq!((entries.as_array().unwrap().len(), &entries[0]["manager"]), (1, &json!("windlass")));
    assert_eq!(entries[0]["fieldsV1"], json!({"f:spec": {"f:dropped": {}, "f:kept": {}}}));
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![(1..4i64).prop_map(Value::from), "[a-c]".prop_map(Value::from), Just(Value::from(true))];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..4).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 1..4).prop_map(|fields| fields.into_iter().collect()),
        ]
    })
}

/// The fields that an apply of `value` owns, where every list is atomic.
fn fields_of(value: &Value) -> Value {
    Value::Object(
        value.as_object().into_iter().flatten().map(|(name, below)| (format!("f:{name}"), fields_of(below))).collect(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_we_applied_is_in_doubt_exactly_when_the_manifest_has_changed(applied in any_value(), other in any_value()) {
        let live = live(applied.clone(), &[("windlass", fields_of(&applied))]);
        let is_in_doubt = |wanted: &Value| compare(wanted.clone(), &live, json!({}), |it| it.is_in_doubt(&Explained::default()));
        prop_assert!(!is_in_doubt(&applied));
        prop_assert_eq!(is_in_doubt(&other), other != applied);
    }

    #[test]
    fn a_field_set_survives_the_wire(value in any_value()) {
        let wire = fields_of(&value);
        prop_assert_eq!(FieldSet::from_wire(&wire).to_wire(), wire);
    }
}
