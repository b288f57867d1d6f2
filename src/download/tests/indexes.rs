//! Reading `index.yaml`.

use super::registry::gzip;
use crate::download::error::Failure;
use crate::download::index::{Index, Release};

fn parse(text: &str) -> Result<Index, Failure> {
    Index::parse(text.as_bytes(), u64::MAX)
}

#[test]
fn keeps_only_the_version_the_first_url_and_the_digest() {
    let digest = "ab".repeat(32);
    let yaml = format!(
        "apiVersion: v1\nentries:\n  none:\n  shop:\n  - dependencies: &d [{{version: 9.9.9}}]\n    digest: {digest}\n    \
         urls: [a.tgz, b.tgz]\n    version: 1.10\n  - null\n  - {{version: 2.0.0, urls: null, dependencies: *d}}\n"
    );
    let json = format!(
        "{{\n\t\"entries\": {{\"shop\": [{{\"version\":\"1.10\",\"urls\":[\"a\\u002etgz\"],\"digest\":\"sha256:{digest}\"}},\
         {{\"version\":\"2.0.0\"}}]}}}}"
    );
    let expected = [
        Release { version: "1.10".into(), url: Some("a.tgz".into()), digest: Some([0xab; 32]) },
        Release { version: "2.0.0".into(), ..Release::default() },
    ];
    for text in [&yaml, &json, &format!("\u{feff}{yaml}")] {
        assert_eq!(parse(text).unwrap().releases("shop"), Some(&expected[..]), "{text}");
    }
}

#[test]
fn json_may_hold_what_yaml_may_not() {
    for note in [r"\ud83d\uDE80", "\u{7f}\u{80}\u{9f}\u{ffff}"] {
        let text = format!(r#" {{"entries": {{"shop": [{{"description": "{note}", "version": "1.0.0"}}]}}}}"#);
        assert_eq!(&*parse(&text).unwrap().releases("shop").unwrap()[0].version, "1.0.0");
    }
}

#[test]
fn refuses_what_it_cannot_read_in_full() {
    let deep = format!("a: {}", "[".repeat(200));
    for (text, reason) in [
        ("", "it is empty"),
        ("<html>Sign in</html>", "no mapping near line 1"),
        ("error: not found", "no `entries`"),
        ("entries:\n  shop: [{version: 1", "broken YAML"),
        ("a: &a {version: 2}\nentries:\n  shop: [*a]", "no mapping near line 3"),
        ("a: &a {version: 2}\nentries:\n  shop: [{<<: *a}]", "a merge key"),
        (&deep, "too deep"),
    ] {
        let message = parse(text).err().unwrap().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn the_limit_is_on_the_text_and_never_cuts_it_short() {
    let text = format!("entries:\n  shop:\n{}", "  - version: 1.0.0\n".repeat(1000));
    let (packed, size) = (gzip(text.as_bytes()), text.len() as u64);
    assert_eq!(Index::parse(&packed, size).unwrap().releases("shop").unwrap().len(), 1000);
    assert_eq!(Index::parse(&packed, size - 19).err(), Some(Failure::TooLarge(size - 19)));
}

#[test]
fn text_on_which_the_parser_panics_is_a_bad_index() {
    for text in ["{\"a\\", "other: [!a, b]"] {
        assert!(Index::parse(text.as_bytes(), 100).err().unwrap().to_string().contains("broken YAML"), "{text}");
    }
}
