use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;

fn read(text: impl AsRef<[u8]>) -> Vec<Value> {
    documents(text.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

fn refusal(text: impl AsRef<[u8]>) -> YamlError {
    documents(text.as_ref()).err().expect("a refusal")
}

#[test]
fn scalars_follow_yaml_1_1_as_go_reads_it() {
    for (text, expected) in [
        ("[yes, No, on, OFF, y, n, yEs, 'yes']", json!([true, false, true, false, true, false, "yEs", "yes"])),
        ("[0644, 0o17, -0x1F, 0b101, 1_000, +7, 089, 0, 0x]", json!([420, 15, -31, 5, 1000, 7, 89, 0, "0x"])),
        ("[1e3, 1.10, .5, 2., -0.0, 1e999, 1e, +inf]", json!([1000, 1.1, 0.5, 2, 0, "1e999", "1e", "+inf"])),
        ("[9007199254740993, 18446744073709551615]", json!([9007199254740993_i64, 18446744073709551615.0])),
        ("[2026-01-02, 12:30, 1.2.3, 500m, <<]", json!(["2026-01-02", "12:30", "1.2.3", "500m", "<<"])),
        ("[~, Null, '', nULL]", json!([null, null, "", "nULL"])),
        ("[!!str 12, !!int '12', !!float 1, !!binary aGk=, !Ref 1, ! 1]", json!(["12", 12, 1, "hi", "1", "1"])),
        ("{on: a, 0x10: b, 1.50: c, 1e7: d}", json!({"true": "a", "16": "b", "1.5": "c", "1e+07": "d"})),
        (r#"["it\'s \\'", 'a\''', "b\'\""]"#, json!([r"it's \'", r"a\'", "b'\""])),
        ("a: |\n  no final line end", json!({"a": "no final line end\n"})),
    ] {
        assert_eq!(read(text), [expected], "{text}");
    }
}

#[test]
fn merges_and_duplicates_apply_in_order() {
    let text = "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {z: 0, <<: [*a, *b], w: 3}\nd: 1\nd: {'<<': 2}";
    let value = &read(text)[0];
    assert_eq!((&value["c"], &value["d"]), (&json!({"x": 1, "z": 1, "w": 3}), &json!({"<<": 2})));
}

#[test]
fn documents_know_their_lines_and_empty_ones_vanish() {
    let text = "# top\n---\na: 1\n...\n---\n--- # note\n\nb: |\n  ---\n---\nnull\n---\n\u{FEFF}c: 1\n---";
    let found: Vec<_> = documents(text.as_bytes()).unwrap().into_iter().map(|d| (d.line, d.value)).collect();
    assert_eq!(found, [(3, json!({"a": 1})), (8, json!({"b": "---\n"})), (13, json!({"c": 1}))]);
    assert!(read("").is_empty());
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let text = "\u{FEFF}a: |\r\n  grüß 😀\r\n---\r\nb: 1\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.into(), text.replace('\n', "").into(), little, big] {
        assert_eq!(read(bytes), [json!({"a": "grüß 😀\n"}), json!({"b": 1})]);
    }
    assert_eq!(read(b"a: 1 # caf\xE9"), [json!({"a": 1})]);
}

#[test]
fn a_file_may_start_with_json() {
    assert_eq!(read("{\n\t\"a\": \"\\ud83d\\ude00\"}{\"b\": 1.0}"), [json!({"a": "😀"}), json!({"b": 1})]);
    assert_eq!(read("{\"a\": 1}\n---\nb: 2"), [json!({"a": 1}), json!({"b": 2})]);
    assert_eq!(read("{a: yes}"), [json!({"a": true})]);
}

#[test]
fn errors_give_the_place_and_never_the_content() {
    for (text, place, words) in [
        ("a: 1\n---\nb:\n  c: hunter2\n d: 1", (5, 2), "did not find expected key"),
        ("a:\n\tb: hunter2", (2, 1), "not tabs"),
        ("a: \"hunter2", (2, 1), "starts on line 1"),
        ("a:\u{A0}hunter2\nb: 1", (2, 2), "no-break space"),
        ("```yaml\na: hunter2", (1, 1), "Markdown"),
        ("// note\n{\n  \"a\": \"hunter2\"\n}", (3, 6), "`//` comment"),
        ("a: *hunter2", (1, 4), "alias"),
        ("a: &x [*x]", (1, 8), "alias"),
        ("a: &x 1\n---\nb: *x", (3, 4), "alias"),
        ("a: !!int hunter2", (1, 4), "tag"),
        ("a: [!hunter2, b]", (1, 1), "space after each"),
        ("a: {{ hunter2 }}", (1, 5), "template"),
        ("a: .inf", (1, 4), "infinity"),
        ("a:\n  <<: hunter2", (2, 7), "`<<`"),
        ("a: 1\nb: hunter2\0", (2, 11), "control"),
        ("  a: 1\nb: hunter2", (2, 1), "follows the end"),
        ("a: 1\n...\nb: hunter2", (3, 1), "follows the end"),
        ("a: 1\n--- hunter2", (2, 4), "`---`"),
        ("%YAML 1.1\n---\na: 1", (1, 1), "directives"),
        ("{}\n{}\n{\"a\": hunter2}", (3, 7), "invalid JSON"),
    ] {
        let error = refusal(text);
        let message = error.to_string();
        assert!(message.contains(words) && !message.contains("hunter2"), "{text}: {message}");
        assert_eq!(error.line, place.0, "{text}: {message}");
        assert!(error.column == place.1 || words == "space after each", "{text}: {message}");
    }
}

#[test]
fn limits_refuse_hostile_files() {
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let tower: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, problem) in [
        (format!("a0: &a0 lol\n{laughs}"), Problem::TooManyCopies),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000)), Problem::TooManyCopies),
        (format!("a0: &a0 x\n{tower}"), Problem::TooDeep),
        ("[".repeat(100_000), Problem::TooDeep),
        ("- ".repeat(100_000), Problem::TooDeep),
        ("{\"a\":".repeat(100_000), Problem::TooDeep),
        (format!("{{\"a\": [{}0]}}", "0,".repeat(MAX_NODES)), Problem::TooManyNodes),
        (" ".repeat(MAX_BYTES + 1), Problem::TooLarge),
    ] {
        assert_eq!(refusal(&text).problem, problem, "{}", &text[..20]);
    }
}

#[test]
fn limits_admit_large_real_files() {
    let object = "---\nmetadata:\n  labels: &labels {app: web, tier: front}\nspec: {selector: *labels}\n";
    assert_eq!(read(object.repeat(3000)).len(), 3000);
    let deepest = read(format!("{}{}", "[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH))).remove(0);
    assert_eq!(serde_json::from_str::<Value>(&deepest.to_string()).unwrap(), deepest);
}

#[test]
fn output_is_block_style() {
    let value = json!({"a": [{"b": "yes", "c": []}, ["500m", "0644"]], "d": {"e": "one\ntwo\n", "on": null}});
    let expected = "a:\n- b: \"yes\"\n  c: []\n- - 500m\n  - \"0644\"\nd:\n  e: |\n    one\n    two\n  \"on\": null\n";
    assert_eq!(to_string(&value), expected);
}

fn awkward_text() -> impl Strategy<Value = String> {
    let words = "a|y|no|null|~|0|1|9|x|e|_|.|-|+|:|#| |\n|\t|\r|'|\"|\\|<<|---|...|\
                 [|]|{|}|,|&|*|!|%|?|>|é|\u{85}|\u{2028}|\u{FEFF}|\0";
    let words = prop::sample::select(words.split('|').chain(["|"]).collect::<Vec<_>>());
    prop_oneof![
        30 => prop::collection::vec(words, 0..7).prop_map(|words| words.concat()),
        5 => prop::collection::vec(any::<char>(), 0..5).prop_map(String::from_iter),
        1 => Just("k".repeat(1100)),
    ]
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => prop::num::f64::NORMAL.prop_map(scalar::number),
        6 => awkward_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((awkward_text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn what_is_written_reads_back(value in any_value().prop_filter("null is no document", |value| !value.is_null())) {
        prop_assert_eq!(read(to_string(&value)), [value]);
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_place(parts in prop::collection::vec(awkward_text(), 1..4)) {
        match documents(parts.concat().as_bytes()) {
            Ok(found) => prop_assert!(found.iter().all(|document| document.line > 0 && !document.value.is_null())),
            Err(error) => prop_assert!(error.line > 0 && error.column > 0),
        }
    }
}
