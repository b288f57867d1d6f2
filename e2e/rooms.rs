//! The map in `docs/architecture.md` is true of the code.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const MAP: &str = include_str!("../docs/architecture.md");

fn code_in(path: &Path) -> String {
    match path.file_stem().unwrap().to_str().unwrap() {
        "tests" => String::new(),
        _ if path.is_dir() => fs::read_dir(path).unwrap().map(|entry| code_in(&entry.unwrap().path())).collect(),
        _ => fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned(),
    }
}

/// Each module of `src/`, with its code but for the tests.
fn rooms() -> BTreeMap<String, String> {
    let paths = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), code_in(&path)));
    all.filter(|(name, _)| name != "main").collect()
}

fn names(code: &str, path: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    code.match_indices(path)
        .any(|(at, _)| !code[..at].ends_with(is_word) && !code[at + path.len()..].starts_with(is_word))
}

#[test]
fn no_module_depends_on_one_that_depends_on_it() {
    let mut left = rooms();
    while !left.is_empty() {
        let needs = |name: &String| {
            Vec::from_iter(left.keys().filter(|other| *other != name && names(&left[name], &format!("crate::{other}"))))
        };
        let free = BTreeSet::from_iter(left.keys().filter(|name| needs(name).is_empty()).cloned());
        assert!(!free.is_empty(), "a cycle: {:?}", BTreeMap::from_iter(left.keys().map(|name| (name, needs(name)))));
        left.retain(|name, _| !free.contains(name));
    }
}

#[test]
fn each_module_is_on_the_map_and_each_big_dependency_stays_in_its_own() {
    for (name, code) in rooms() {
        assert!(
            MAP.lines().any(|row| row.split('|').nth(1).is_some_and(|it| it.contains(&format!("`{name}`")))),
            "{name}"
        );
        for (dependency, owner) in [("gix", "git"), ("tonic", "plugin"), ("axum", "server")] {
            assert!(name == owner || !code.contains(&format!("{dependency}::")), "{name} uses {dependency}");
        }
    }
}
