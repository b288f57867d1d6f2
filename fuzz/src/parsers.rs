//! What is asked of each parser. None may panic, hang or run out of memory, and some have a rule to keep besides.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::appset::pattern::{self, Dialect};
use crate::download::archive::{self, Limits, Packing};
use crate::download::index::Index;
use crate::drift::jq::JqPath;
use crate::git::url::{RepoUrl, display_url, normalize_url};
use crate::git::{self, revision};
use crate::model::glob::Glob;
use crate::model::plugin::Announcement;
use crate::model::tree::{EntryKind, Tree};
use crate::model::{duration, lint, redact, yaml};
use crate::rbac::{Policy, Request};
use crate::render::objects::manifests;
use crate::template::{Engine, Param, Params};
use crate::webhook::payload::Payload;

type Parser = (&'static str, fn(&[u8]));

pub const ALL: [Parser; 10] = [
    ("yaml", yaml_rules),
    ("template", template),
    ("glob", glob),
    ("revision", revisions),
    ("webhook", webhook),
    ("archive", archives),
    ("index", index),
    ("plugin", plugin_output),
    ("jq", jq),
    ("policy", policy),
];

/// The first line, and the rest.
fn two_texts(input: &[u8]) -> (String, String) {
    let text = String::from_utf8_lossy(input);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    (first.to_owned(), rest.to_owned())
}

fn sample() -> Value {
    json!({"name": "a-B é", "n": 3, "f": 1.5, "on": true, "none": null, "list": [1, "x", {"k": "v"}], "map": {"a": {"b": "c"}}})
}

/// What we write reads back the same.
fn yaml_rules(input: &[u8]) {
    let _ = yaml::Text::decode(input).map(|text| crate::model::lines::Lines::new(&text));
    for document in yaml::documents(input).unwrap_or_default() {
        lint::document(&document.value);
        let written = yaml::to_string(&document.value);
        let again = yaml::documents(written.as_bytes()).unwrap_or_else(|error| panic!("{error}: {written:?}"));
        assert_eq!(Vec::from_iter(again.iter().map(|it| &it.value)), [&document.value], "{written:?}");
    }
}

fn template(input: &[u8]) {
    let (text, sample) = (String::from_utf8_lossy(input), sample());
    let params =
        Params::from_iter(sample.as_object().unwrap().iter().map(|(name, it)| (name.clone(), Param::from(it))));
    for engine in [Engine::plain(), Engine::go(&[]).unwrap()] {
        let _ = engine.render(&text, &params).map_err(|error| error.to_string());
    }
}

fn glob(input: &[u8]) {
    let (pattern, text) = two_texts(input);
    for glob in [Glob::new(&pattern), Glob::with_separator(&pattern)].iter().flatten() {
        let is_plain = pattern.chars().all(char::is_alphanumeric);
        assert!(glob.matches(&text) == (pattern == text) || !is_plain);
    }
    for dialect in [Dialect::Go, Dialect::Git] {
        let _ = pattern::compile(&pattern, dialect).map(|it| it.is_match(&text));
    }
}

/// A range picks only what satisfies it.
fn revisions(input: &[u8]) {
    let (wanted, tags) = two_texts(input);
    let tip = revision::Tip::from(gix::ObjectId::null(gix::hash::Kind::Sha1));
    let refs = revision::Refs::from_iter(tags.lines().map(|tag| (format!("{}{tag}", revision::TAGS), tip)));
    let _ = (revision::resolve(&"url", &wanted, &refs), revision::prefixes(&wanted), revision::pinned(&wanted));
    let _ = (revision::with_tag_prefix(&wanted, &tags), duration::parse(&wanted));
    if let Some(best) = git::best_version(tags.lines(), &wanted) {
        assert!(git::satisfies(best, &wanted), "{best:?}");
    }
}

fn webhook(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    let urls = serde_json::from_slice::<Payload>(input).map_or(vec![text], Payload::urls);
    for url in urls {
        let _ = (normalize_url(&url), display_url(&url), redact::peer_message(&url, vec![b"://".into()]));
        assert!(RepoUrl::parse(&url).ok().is_none_or(|it| it.same_repository(&it)));
    }
}

/// No name leads out of the tree.
fn archives(input: &[u8]) {
    fn walk(tree: &dyn Tree, folder: &str) {
        for entry in tree.list(folder).unwrap().iter() {
            assert!(!matches!(&*entry.name, "" | "." | "..") && !entry.name.contains(['/', '\0']), "{:?}", entry.name);
            let path = if folder.is_empty() { entry.name.to_string() } else { format!("{folder}/{}", entry.name) };
            if entry.kind == EntryKind::Folder { walk(tree, &path) } else { drop(tree.read(&path, u64::MAX).unwrap()) }
        }
    }
    // With the checksums mended, a changed header gets past the `tar` crate.
    let mut mended = input.to_vec();
    for block in mended.chunks_exact_mut(512).filter(|block| block[257..262] == *b"ustar") {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().copied().map(u32::from).sum();
        block[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
    }
    for (bytes, packing) in [(&*mended, Packing::Tar), (input, Packing::TarGzip), (input, Packing::Chart)] {
        archive::unpack(bytes, packing, Limits { bytes: 1 << 20, entries: 1000 })
            .iter()
            .for_each(|tree| walk(tree, ""));
    }
}

fn index(input: &[u8]) {
    let _ = Index::parse(input, 1 << 20).map(|index| index.releases("a").is_some());
}

fn plugin_output(input: &[u8]) {
    let _ = (Announcement::read_all(input), redact::tool_message(&String::from_utf8_lossy(input), Vec::new()));
    let documents = yaml::stream(input).collect::<Result<_, _>>().unwrap_or_default();
    for manifest in manifests("output", documents).iter().flatten() {
        assert!(manifest.to_value().is_object());
    }
}

fn jq(input: &[u8]) {
    let _ = JqPath::compile(&String::from_utf8_lossy(input)).map(|path| path.paths(&sample()));
}

fn policy(input: &[u8]) {
    let (subject, text) = two_texts(input);
    for mode in ["glob", "regex"] {
        let data = [("policy.csv", text.as_str()), ("policy.matchMode", mode)];
        let (policy, _) = Policy::read(&BTreeMap::from(data.map(|(key, value)| (key.to_owned(), value.to_owned()))));
        policy.allows(
            &subject,
            &["ops".to_owned()],
            Request { resource: "applications", action: "get", object: "a/b" },
        );
    }
}
