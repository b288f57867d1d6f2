use super::*;
use crate::model::key::Gvk;
use crate::model::services::InstanceSpec;

/// Each source is the key of that name in one Secret.
fn gather(inline: Value, sources: &[(&str, &str)], uid: &str) -> Gathered {
    let source =
        |(key, parameter): &(&str, &str)| json!({"secretKeyRef": {"name": "s", "key": key}, "parameter": parameter});
    let spec = json!({"parameters": inline, "parametersFrom": Vec::from_iter(sources.iter().map(source))});
    let spec: InstanceSpec = serde_json::from_value(spec).unwrap();
    let data = json!({"json": r#"{"a": {"b": "deep"}}"#, "yaml": "c: 1\r\nd: text\r\n", "text": "hush"});
    let secret = json!({"metadata": {"name": "s", "uid": uid}, "stringData": data});
    let secret = Arc::new(Live::parse(&Gvk::new("v1", "Secret"), &secret.to_string()).unwrap());
    Gathered::new(spec.parameters(), &vec![Some(secret); sources.len()])
}

#[test]
fn parameters_come_from_the_spec_and_from_secrets() {
    let all = gather(json!({"size": 1}), &[("json", ""), ("yaml", ""), ("text", "password")], "1");
    all.ensure_whole().unwrap();
    assert_eq!(json!(all.values), json!({"size": 1, "a": {"b": "deep"}, "c": 1, "d": "text", "password": "hush"}));
    assert_eq!(all.secrets, ["deep", "1", "text", "hush"].map(Vec::from));
    for (source, state, text) in [
        (("none", ""), State::Working, "to have the key none"),
        (("text", ""), State::Stalled, "holds no JSON or YAML mapping"),
        (("text", "size"), State::Stalled, "size is given twice"),
    ] {
        let lack = gather(json!({"size": 1}), &[source], "1").ensure_whole().unwrap_err();
        assert!(lack.state == state && lack.message.contains(text) && !lack.message.contains("hush"), "{lack:?}");
    }
}

/// Any other hash would have every instance updated.
#[test]
fn stamps_are_as_released() {
    let stamps = |uid| json!(gather(json!({"size": {"b": 1, "a": 2}}), &[("text", "password")], uid).stamps);
    assert_eq!(stamps("1"), json!({"size": "818b52c0bda28ba7", "password": "26bbd687772e1747@391552c099c101b1"}));
    assert_ne!(stamps("2")["password"], stamps("1")["password"]);
}

#[test]
fn an_update_leaves_out_what_only_a_creation_takes_unless_it_has_changed() {
    let schemas = Schemas {
        create: json!({"properties": {"region": {}, "size": {}}}),
        update: json!({"properties": {"size": {}}}),
        bind: Value::Null,
    };
    let before = gather(json!({"region": "a", "size": 1, "other": 1}), &[], "").stamps;
    let update = |now: Value| json!(gather(now, &[], "").for_update(&before, &schemas));
    assert_eq!(update(json!({"region": "a", "size": 1, "other": 1})), json!({"size": 1, "other": 1}));
    assert_eq!(update(json!({"region": "b"})), json!({"region": "b"}));
    let of_secret = |uid| gather(json!({}), &[("text", "region")], uid);
    assert_eq!(of_secret("made again").for_update(&of_secret("first").stamps, &schemas), Map::new());
}

#[test]
fn a_fault_names_the_parameter_and_not_its_value() {
    let fields =
        json!({"size": {"maximum": 9, "exclusiveMaximum": true}, "key": {"minLength": 8}, "kind": {"enum": ["a"]}});
    let schema = json!({"properties": fields, "required": ["region"], "additionalProperties": false});
    let why = schemas::faults(&schema, &json!({"size": 9, "key": "hush", "kind": "hush", "sise": "hush"}))
        .unwrap()
        .join("; ");
    for part in ["parameters.size: ", "parameters.key: ", "parameters.kind: ", "region", "sise"] {
        assert!(why.contains(part) && !why.contains("hush"), "{part}: {why}");
    }
}

#[test]
fn a_schema_can_neither_reach_outside_nor_loop() {
    for target in ["file:///etc/hostname", "http://127.0.0.1:1/schema"] {
        assert!(schemas::ensure_usable(&json!({"$ref": target})).is_err());
    }
    let ring = json!({"definitions": {"a": {"allOf": [{"$ref": "#/definitions/b"}]}, "b": {"not": {"$ref": "#"}}}, "allOf": [{"$ref": "#/definitions/a"}]});
    let link = |n: usize| (n.to_string(), json!({"allOf": [{"$ref": format!("#/definitions/{}", n + 1)}]}));
    let mut chain = json!({"definitions": Map::from_iter((0..4000).map(link)), "$ref": "#/definitions/0"});
    chain["definitions"]["4000"] = json!({"type": "string"});
    assert_eq!(schemas::faults(&chain, &json!({})).unwrap().len(), 1);
    // What these mean is undefined, but they must not take the daemon down.
    for schema in [ring, json!({"$ref": "#", "type": "string"})] {
        assert!(schemas::faults(&schema, &json!({})).unwrap_or_default().len() <= 1);
    }
    chain["definitions"] = (0..5000).map(link).collect();
    assert_eq!(schemas::ensure_usable(&chain).unwrap_err(), "it has over 10000 objects");
}
