//! Finds the fields that differ from run to run, so that the values in the cluster can stand for them.

use std::collections::HashMap;

use serde_json::Value;

use super::launch::Variation;
use crate::model::manifest::{Manifest, fold_string_data};
use crate::model::random::{self, Field, Step};
use crate::render::job::Chance;

/// No number makes it certain. What is missed can take only a few values, and so is no password.
const COARSE_PROBES: usize = 3;

/// The further runs that it takes.
pub(super) fn probes(chance: &Chance) -> Vec<Variation> {
    let mut probes = if chance.reads_clock { vec![Variation::FarOffZone] } else { Vec::new() };
    probes.resize(probes.len().max(if chance.is_coarse { COARSE_PROBES } else { 1 }), Variation::None);
    probes.extend(chance.reads_clock.then_some(Variation::NextSecond));
    probes
}

/// `others` are what further runs gave.
pub(super) fn mark(
    first: Vec<Manifest>,
    others: &[Vec<Manifest>],
    inputs: &[u8; 32],
    reads_clock: bool,
) -> Vec<Manifest> {
    let (pairings, mut namesakes) = (Vec::from_iter(others.iter().map(|other| pair(&first, other))), HashMap::new());
    let mark = |(index, manifest): (usize, Manifest)| {
        let twins = pairings.iter().filter_map(|twins| twins[index]).filter(|twin| twin.json() != manifest.json());
        let twins: Vec<_> = twins.map(|twin| fold_string_data(twin.to_value())).collect();
        if twins.is_empty() {
            return manifest;
        }
        let (value, mut fields) = (fold_string_data(manifest.to_value()), Vec::new());
        differences(&value, &twins.iter().collect::<Vec<_>>(), &mut Vec::new(), &mut |path, value, twins| {
            fields.push(Field::new(path.to_vec(), manifest.gvk.kind == "Secret", value, twins, reads_clock));
        });
        // By its template, so that objects which come and go elsewhere in the output do not move it.
        let place = fields.iter().any(Field::is_name).then(|| {
            let count = namesakes.entry((manifest.origin.file.clone(), manifest.gvk.kind.clone())).or_insert(0);
            *count += 1;
            format!("{}#{count}", manifest.origin.file)
        });
        manifest.with_random(value, fields, &random::stamp(inputs, place.as_deref()))
    };
    first.iter().cloned().enumerate().map(mark).collect()
}

/// For each of `first`, the same object in `other`: by its name, or else by its place among those that are left.
fn pair<'a>(first: &[Manifest], other: &'a [Manifest]) -> Vec<Option<&'a Manifest>> {
    let mut left: Vec<_> = other.iter().collect();
    let mut take = |fits: &dyn Fn(&Manifest) -> bool| Some(left.remove(left.iter().position(|it| fits(it))?));
    let is_alike = |a: &Manifest, b: &Manifest| (&a.gvk, &a.namespace) == (&b.gvk, &b.namespace);
    let named: Vec<_> = first.iter().map(|ours| take(&|it| is_alike(it, ours) && it.name == ours.name)).collect();
    first.iter().zip(named).map(|(ours, twin)| twin.or_else(|| take(&|it| is_alike(it, ours)))).collect()
}

/// Goes down for as long as all have the same keys or the same length.
fn differences(
    value: &Value,
    twins: &[&Value],
    here: &mut Vec<Step>,
    found: &mut impl FnMut(&[Step], &Value, &[&Value]),
) {
    let mut descend = |step: Step, inner: &Value| {
        let twins: Vec<_> = twins.iter().filter_map(|twin| step.of(twin)).collect();
        here.push(step);
        differences(inner, &twins, here, found);
        here.pop();
    };
    match value {
        _ if twins.iter().all(|twin| *twin == value) => {}
        Value::Object(fields)
            if twins.iter().all(|it| it.as_object().is_some_and(|it| it.keys().eq(fields.keys()))) =>
        {
            fields.iter().for_each(|(key, inner)| descend(Step::Key(key.clone()), inner));
        }
        Value::Array(items) if is_in_step(items, twins) => {
            items.iter().enumerate().for_each(|(index, inner)| descend(Step::Index(index), inner));
        }
        _ => found(here, value, twins),
    }
}

/// A shuffled list is random as a whole, though one of its items may have kept its place by chance.
fn is_in_step(items: &[Value], twins: &[&Value]) -> bool {
    twins.iter().all(|twin| {
        let has_moved = |(ours, theirs): (&Value, &Value)| ours != theirs && items.contains(theirs);
        twin.as_array().is_some_and(|twin| twin.len() == items.len() && !items.iter().zip(twin).any(has_moved))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::manifest::Origin;
    use crate::model::names::INPUTS;

    fn run(drawn: &str) -> Vec<Manifest> {
        let object = |kind: &str, name: &str, mut rest: Value| {
            json_patch::merge(&mut rest, &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
            Manifest::new(&rest, Origin { file: "t".into(), line: 1 }).unwrap()
        };
        let env = json!([{"name": "A", "value": "fixed"}, {"name": "B", "value": drawn}]);
        vec![
            object("Secret", "db", json!({"stringData": {"user": "app", "password": drawn}})),
            object("Pod", &format!("job-{drawn}"), json!({})),
            object("Pod", "web", json!({"spec": {"env": env}})),
            object("ConfigMap", "plain", json!({"data": {"a": "b"}})),
        ]
    }

    #[test]
    fn any_draw_of_the_same_inputs_has_the_same_steady_form() {
        let [one, two] =
            [["a", "b"], ["c", "d"]].map(|[first, second]| mark(run(first), &[run(second)], &[7; 32], false));
        assert!(one.iter().zip(&two).all(|(one, two)| one.steady_json() == two.steady_json()));
        assert_eq!(one.iter().map(Manifest::has_random_name).collect::<Vec<_>>(), [false, true, false, false]);
        let stamp = format!("v1:{}", "07".repeat(16));
        let stamps: Vec<_> = one.iter().map(|manifest| manifest.annotation(INPUTS)).collect();
        assert_eq!(stamps, [Some(&*stamp), Some(&format!("{stamp}:t#1")), Some(&stamp), None]);
        assert_ne!(one[0].steady_json(), mark(run("a"), &[run("b")], &[8; 32], false)[0].steady_json());
    }

    #[test]
    fn only_the_random_fields_are_taken_from_the_cluster() {
        let marked = mark(run("a"), &[run("b")], &[7; 32], false);
        let secret = marked[0].keeping(&json!({"data": {"user": "ZWRpdGVk", "password": "bGl2ZQ=="}})).0;
        assert_eq!(secret.to_value()["data"], json!({"user": "YXBw", "password": "bGl2ZQ=="}));
        let env = json!([{"name": "INJECTED"}, {"name": "A", "value": "edited"}, {"name": "B", "value": "live"}]);
        let pod = marked[2].keeping(&json!({"spec": {"env": env}})).0.to_value();
        assert_eq!(pod["spec"]["env"], json!([{"name": "A", "value": "fixed"}, {"name": "B", "value": "live"}]));
        assert_eq!(marked[2].keeping(&json!({})).0.json(), marked[2].json());
    }
}
