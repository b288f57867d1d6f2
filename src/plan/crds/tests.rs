use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::own::{Lead, merged};
use super::*;

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

/// From as in `v1* v2 v3-`, where `*` stores, `-` is not served, and `+` is in `storedVersions` too.
fn crd(line: &str, spec: impl Fn(&str) -> Value) -> Value {
    let name = |word: &str| word.trim_end_matches(['*', '-', '+']).to_owned();
    let version = |word: &str| {
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec(&name(word))}}});
        json!({"name": name(word), "served": !word.contains('-'), "storage": word.contains('*'), "schema": schema})
    };
    let (words, mut crd) =
        (|| line.split(' ').filter(|it| it.starts_with('v')), json!({"spec": {"group": "g", "names": {"kind": "K"}}}));
    crd["spec"]["versions"] = words().map(version).collect();
    crd["status"] = json!({"storedVersions": Vec::from_iter(words().filter(|it| it.contains(['*', '+'])).map(name))});
    crd["spec"]["conversion"] = json!({"strategy": if line.contains("webhook") { "Webhook" } else { "None" }});
    crd
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn typed(kind: &str) -> Value {
    json!({"type": kind})
}

/// The first sentence of the hold, for one object with this `spec`.
fn harm(old: &Value, new: &Value, spec: &Value) -> Option<String> {
    let update = Update { live: &crd("v1*", |_| old.clone()), wanted: &crd("v1*", |_| new.clone()) };
    let (mut damage, live) =
        (Damage::default(), json!({"apiVersion": "g/v1", "metadata": {"name": "w"}, "spec": spec}));
    update.trials().iter().for_each(|trial| damage.examine(update, trial, "w", &live, || Fate::Untouched));
    damage.grounds().map(|it| it.reason.split(". Keep").next().unwrap().to_owned())
}

#[test]
fn only_a_live_value_that_no_longer_fits_is_harm() {
    let (text, none, open) = (typed("string"), object(json!({})), json!({"type": "object", OPEN: true}));
    let list = |items: &Value| json!({"type": "array", "items": items});
    let map = |values: &Value| json!({"type": "object", "additionalProperties": values});
    let (a, either) = (object(json!({"a": text})), json!({"x-kubernetes-int-or-string": true}));
    let defaulted =
        object(json!({"a": {"type": "object", "default": {}, "properties": {"b": {"type": "integer", "default": 1}}}}));
    let embedded = json!({"type": "object", "x-kubernetes-embedded-resource": true, "properties": {}});
    let cases = [
        (&a, &none, json!({"a": ""}), Some("spec.a would be erased from w")),
        (&a, &none, json!({}), None),
        (&object(json!({"a": a, "b": list(&text)})), &none, json!({"a": {}, "b": []}), None),
        (&a, &open, json!({"a": "x"}), None),
        (&open, &a, json!({"a": "x", "b": 1}), Some("spec.b would be erased from w")),
        (&list(&a), &list(&none), json!([{}, {"a": "x"}]), Some("spec[].a would be erased from w")),
        (&map(&a), &map(&none), json!({"k": {"a": "x"}}), Some("spec.*.a would be erased from w")),
        (&map(&text), &a, json!({"a": "x"}), None),
        (&map(&text), &a, json!({"k": "x"}), Some("spec.k would be erased from w")),
        (&map(&a), &map(&json!(true)), json!({"k": {"a": "x"}}), Some("spec.k.a would be erased from w")),
        (&list(&a), &json!({"type": "array", OPEN: true, "items": none}), json!([{"a": "x"}]), None),
        (&open, &embedded, json!({"kind": "K", "metadata": {"name": "n"}}), None),
        (&defaulted, &none, json!({"a": {"b": 1}}), None),
        (&defaulted, &none, json!({"a": {"b": 2}}), Some("spec.a would be erased from w")),
        (&typed("integer"), &typed("number"), json!(1), None),
        (&typed("number"), &typed("integer"), json!(1), None),
        (
            &typed("number"),
            &typed("integer"),
            json!(1.5),
            Some("spec is no integer in w, which could not be applied again"),
        ),
        (&text, &either, json!("x"), None),
        (&either, &text, json!(1), Some("spec is no string in w, which could not be applied again")),
        (&text, &list(&text), json!("x"), Some("spec is no array in w, which could not be applied again")),
    ];
    for (old, new, spec, expected) in cases {
        assert_eq!(harm(old, new, &spec).as_deref(), expected, "{old} to {new} with {spec}");
    }
}

#[test]
fn a_value_that_git_withdraws_is_lost_only_if_another_writer_has_it_too() {
    let update = Update {
        live: &crd("v1*", |_| object(json!({"a": typed("string")}))),
        wanted: &crd("v1*", |_| object(json!({}))),
    };
    let is_held = |managers: &[&str], spec: Value| {
        let entry = |name: &&str| json!({"manager": name, "operation": "Apply", "fieldsV1": {"f:spec": {"f:a": {}}}});
        let live =
            json!({"metadata": {"managedFields": Vec::from_iter(managers.iter().map(entry))}, "spec": {"a": "x"}});
        let mut damage = Damage::default();
        damage.examine(update, &update.trials()[0], "w", &live, || Fate::Applied(json!({"spec": spec})));
        damage.grounds().is_some()
    };
    assert!(!is_held(&["windlass"], json!({})) && !is_held(&["argocd-controller"], json!({})));
    assert!(
        is_held(&["windlass"], json!({"a": "y"}))
            && is_held(&["windlass", "operator"], json!({}))
            && is_held(&[], json!({}))
    );
}

#[test]
fn objects_are_read_at_each_version_whose_values_reach_another_schema() {
    let trials = |live: &str, wanted: &str| {
        let own_field = |name: &str| object(json!({name: typed("string")}));
        let update = Update { live: &crd(live, own_field), wanted: &crd(wanted, own_field) };
        Vec::from_iter(
            update
                .trials()
                .iter()
                .map(|it| format!("{}>{} {:?}", it.read_at, it.against, it.look).replace(" AtAll", "")),
        )
        .join(" ")
    };
    for (live, wanted, expected) in [
        ("v1*", "v1* v2", "v1>v2 AtMovers"),
        ("v1* v2", "v1* v2", ""),
        ("v1* v2 webhook", "v1* v2", "v1>v2 AtMovers"),
        ("v1*- v2", "v2*", "v2>v2 Blind(\"v1\")"),
        ("v1*", "v1 v2*", "v1>v2"),
        ("v1*", "v1 v2* webhook", ""),
        ("v1*", "v2*", "v1>v2"),
        ("v1+ v2*", "v2*", "v1>v2"),
        ("v1+ v2*", "v1 v2*", ""),
        ("v1 v2*", "v2*", ""),
        ("v1+ v2* webhook", "v1*", ""),
        ("v1+ v2* webhook", "v1 v2*", "v1>v2 v2>v1 AtMovers"),
        // Half way through a migration, the old version is not served.
        ("v1+- v2*", "v1*", "v2>v1"),
    ] {
        assert_eq!(trials(live, wanted), expected, "{live} to {wanted}");
    }
}

#[test]
fn a_migration_goes_to_the_storage_version_that_stays() {
    let same = |_: &str| object(json!({}));
    let plan = |live: &str, wanted: &str| Update { live: &crd(live, same), wanted: &crd(wanted, same) }.migration();
    assert_eq!(plan("v1*", "v1- v2*"), None);
    for (live, wanted, bridge, rewrites, rehearses) in [
        ("v1*", "v2*", "v1- v2*", true, false),
        ("v1* webhook", "v2*", "v1- v2*", true, true),
        ("v1+ v2* webhook", "v1*", "v2- v1*", true, false),
        ("v1+ v2*", "v2 v3*", "v1- v2*", true, false),
        ("v1 v2*", "v2*", "v1- v2*", false, false),
        ("v1+- v2*", "v1*", "v2- v1*", true, false),
    ] {
        let plan = plan(live, wanted).unwrap();
        let expected = (crd(bridge, same)["spec"]["versions"].take(), rewrites, rehearses);
        assert_eq!((plan.bridge, plan.rewrites, plan.rehearsal.is_some()), expected, "{live} to {wanted}");
    }
}

#[test]
fn tightening_is_a_warning_and_loosening_is_none() {
    let loose = json!({"type": "string", "enum": ["a", "b"], "maxLength": 9, "nullable": true});
    let tight = json!({"type": "string", "enum": ["a"], "maxLength": 3, "x-kubernetes-validations": [{"rule": "self == oldSelf"}]});
    let [loose, tight] = [loose, tight].map(|it| crd("v1*", |_| it.clone()));
    let update = Update { live: &loose, wanted: &tight };
    let expected =
        ["has the new rule `self == oldSelf`", r#"allows only ["a"]"#, "may no longer be null", "now has maxLength: 3"];
    assert_eq!((update.warnings(), update.trials()), (expected.map(|it| format!("v1: spec {it}")).into(), Vec::new()));
    assert_eq!(Update { live: &tight, wanted: &loose }.warnings(), [""; 0]);
}

/// A schema, and a value that it keeps whole.
fn schema_with_value() -> impl Strategy<Value = (Value, Value)> {
    let leaves = [
        (typed("string"), json!("x")),
        (typed("integer"), json!(1)),
        (typed("number"), json!(0.5)),
        (json!({OPEN: true}), json!({"b": [1]})),
    ];
    prop::sample::select(leaves.to_vec()).prop_recursive(3, 8, 2, |inner| {
        let fields = prop::collection::btree_map("[ab]", inner.clone(), 0..3);
        prop_oneof![
            inner.clone().prop_map(|(items, value)| (json!({"type": "array", "items": items}), json!([value]))),
            inner.prop_map(|(values, value)| (
                json!({"type": "object", "additionalProperties": values}),
                json!({"a": value})
            )),
            fields.prop_map(|all| {
                let part = |pick: fn(&(Value, Value)) -> &Value| {
                    Value::from_iter(all.iter().map(|(name, it)| (name, pick(it).clone())))
                };
                (object(part(|it| &it.0)), part(|it| &it.1))
            }),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn no_harm_is_missed_for_want_of_a_look((old, value) in schema_with_value(), (new, _) in schema_with_value()) {
        let update = Update { live: &crd("v1*", |_| old.clone()), wanted: &crd("v1*", |_| new.clone()) };
        let mut damage = Damage::default();
        damage.examine(update, &Trial { read_at: "v1", against: "v1", look: Look::AtAll }, "w", &json!({"spec": value}), || Fate::Untouched);
        prop_assert_eq!(damage.grounds().is_some(), harm(&old, &new, &value).is_some());
        prop_assert_eq!(harm(&old, &old, &value), None);
    }

    #[test]
    fn two_releases_come_to_rest_on_a_crd((theirs, _) in schema_with_value(), (ours, _) in schema_with_value()) {
        let (live, ours) = (crd("v1 v2*", |_| theirs.clone()), crd("v1*", |_| ours.clone()));
        for lead in [Lead::Ours, Lead::Live] {
            let once = merged(&live, &ours, lead);
            prop_assert_eq!(&merged(&once, &ours, lead), &once);
            prop_assert!(serves(&once, "v1") && serves(&once, "v2"));
        }
    }
}
