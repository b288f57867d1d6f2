//! Every field of Argo CD's three kinds is either in `supported.txt` or in the manual's table of those that are not.

use std::collections::BTreeSet;

use serde_json::Value;

use super::set::generator::Generator;
use super::{crd, set};

const SUPPORTED: &str = include_str!("supported.txt");
const MANUAL: &str = include_str!("../../../docs/compatibility.md");

/// By kind.
fn schemas() -> [(&'static str, Value); 3] {
    let [app, project, mut set] = [crd::application(), crd::project(), set::definition()]
        .map(|mut definition| definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take());
    // The CRD leaves generators open, and they are read against this.
    set["properties"]["spec"]["properties"]["generators"]["items"] = crd::schema::<Generator>();
    [("Application", app), ("AppProject", project), ("ApplicationSet", set)]
}

/// A path passes through lists and maps without naming an item.
fn walk(schema: &Value, at: &str, paths: &mut Vec<String>) {
    for inner in ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)) {
        walk(inner, at, paths);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{at}.{name}");
        walk(field, &path, paths);
        paths.push(path);
    }
}

fn entries(separator: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    SUPPORTED.lines().filter(|line| !line.starts_with('#')).filter_map(move |line| line.split_once(separator))
}

/// The fields, with those of a type that stands in several places under the path of the first.
fn fields(schemas: &[(&str, Value)]) -> BTreeSet<String> {
    let mut paths = Vec::new();
    for (kind, schema) in schemas {
        walk(schema, kind, &mut paths);
    }
    for (copy, original) in entries(" = ") {
        let (copy, original) = (format!("{copy}."), format!("{original}."));
        assert!(paths.iter().any(|path| path.starts_with(&copy)), "nothing is under {copy}");
        paths = paths.iter().map(|path| path.replacen(&copy, &original, 1)).collect();
    }
    paths.into_iter().collect()
}

fn supported() -> BTreeSet<String> {
    entries(": ").flat_map(|(parent, names)| names.split(' ').map(move |name| format!("{parent}.{name}"))).collect()
}

fn listed() -> BTreeSet<String> {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with("Fields\n")).unwrap();
    let mut paths = BTreeSet::new();
    for row in section.lines().filter_map(|line| line.strip_prefix("| ")) {
        let cells: Vec<_> = row.split(" | ").collect();
        paths.extend(cells[1].split('`').skip(1).step_by(2).map(|field| format!("{}.{field}", cells[0])));
    }
    paths
}

/// Those that are in neither place, or in both. To list a field is to list all that is inside it.
fn unsettled(fields: &BTreeSet<String>) -> Vec<String> {
    let (supported, listed) = (supported(), listed());
    let is_listed = |path: &str| listed.iter().any(|it| path == it || path.starts_with(&format!("{it}.")));
    fields.iter().filter(|path| supported.contains(*path) == is_listed(path)).cloned().collect()
}

#[test]
fn every_field_is_either_supported_or_listed() {
    let fields = fields(&schemas());
    let advice =
        "act on each and add it to supported.txt, or else report it to the user and list it in compatibility.md";
    assert_eq!(unsettled(&fields), [""; 0], "{advice}");
    let gone: Vec<_> = supported().into_iter().chain(listed()).filter(|path| !fields.contains(path)).collect();
    assert_eq!(gone, [""; 0], "no schema has these");
}

#[test]
fn a_new_field_is_noticed_wherever_it_is() {
    for (kind, place, expected) in [
        (0, "/properties/spec/properties/sources/items", "Application.spec.source.novel"),
        (1, "/properties/spec/properties/roles/items", "AppProject.spec.roles.novel"),
        (2, "/properties/spec/properties/generators/items/properties/git", "ApplicationSet.spec.generators.git.novel"),
    ] {
        let mut schemas = schemas();
        schemas[kind].1.pointer_mut(place).unwrap()["properties"]["novel"] = Value::Null;
        assert_eq!(unsettled(&fields(&schemas)), [expected]);
    }
}
