//! The matrix and merge generators.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::generate::{Elements, Run};
use super::params;
use super::scale::Scale;
use crate::model::problem::{Problem, child};
use crate::model::set::generator::{MatrixGenerator, MergeGenerator};
use crate::template::{Param, Params};

pub(super) const TWO_CHILDREN: &str = "a matrix takes exactly two generators; nest another matrix for more";
pub(super) const KEYS_AND_CHILDREN: &str = "a merge takes at least two generators and one of mergeKeys";

impl Run<'_> {
    fn child(&mut self, entry: &Map<String, Value>, at: &str) -> Elements {
        let mut batches = self.entry(entry, at)?;
        match batches.pop().filter(|_| batches.is_empty()) {
            Some(batch) => {
                if !batch.template.is_empty() {
                    self.warn(&child(&batch.at, "template"), "has no effect in a nested generator");
                }
                Ok(batch.elements)
            }
            None => Err(Problem::error(at, "holds several generators; give each an entry of its own")),
        }
    }

    pub(super) fn matrix(&mut self, matrix: MatrixGenerator, at: &str) -> Elements {
        let [first, second] = &matrix.generators[..] else { return Err(Problem::error(at, TWO_CHILDREN)) };
        let (mut elements, second_at, mut last) = (Vec::new(), format!("{at}.generators[1]"), None);
        let scale = Scale::default();
        for (index, outer) in self.child(first, &format!("{at}.generators[0]"))?.iter().enumerate() {
            let explain = |problem: Problem| {
                let message =
                    format!("{}, for {} of the first generator", problem.message, params::describe(index, outer));
                Problem { message, ..problem }
            };
            let filled = self.interpolate(second, outer, &second_at).map_err(explain)?;
            // Most second generators do not depend on the first.
            let (_, inners) = match last.take().filter(|(entry, _)| *entry == filled) {
                Some(known) => last.insert(known),
                None => {
                    let inners = self.child(&filled, &second_at).map_err(explain)?;
                    last.insert((filled, inners))
                }
            };
            self.within_limits(at, elements.len() + inners.len())?;
            for inner in inners.iter() {
                let both = self.pair(outer, inner).and_then(|both| scale.element(both));
                elements.push(both.map_err(|why| explain(Problem::error(at, why)))?);
            }
        }
        Ok(elements)
    }

    fn pair(&self, outer: &Params, inner: &Params) -> Result<Params, String> {
        if self.engine.is_go() {
            let mut both = inner.clone();
            params::merge(&mut both, outer);
            return Ok(both);
        }
        let mut both = Params::new();
        for (key, text) in outer.iter().chain(inner).map(|(key, param)| (key, Param::from(param.to_string()))) {
            if both.insert(key.clone(), text.clone()).is_some_and(|other| other != text) {
                return Err(format!("its generators give {key} different values; rename one, or set pathParamPrefix"));
            }
        }
        Ok(both)
    }

    /// Fills the first generator's element into the second. Its `values` may be about its own elements, and then stay.
    fn interpolate(&self, entry: &Map<String, Value>, outer: &Params, at: &str) -> Result<Map<String, Value>, Problem> {
        let mut entry = entry.clone();
        for (kind, generator) in entry.iter_mut().filter(|(kind, _)| *kind != "selector" && !outer.is_empty()) {
            self.fill_generator(kind, generator, outer, &child(at, kind))?;
        }
        Ok(entry)
    }

    fn fill_generator(&self, kind: &str, generator: &mut Value, outer: &Params, at: &str) -> Result<(), Problem> {
        let mut take = |key: &str| generator.as_object_mut().and_then(|fields| fields.remove_entry(key));
        let [mut values, mut children] =
            [take("values"), ["matrix", "merge"].contains(&kind).then(|| take("generators")).flatten()];
        *generator = params::fill(&self.engine, generator, outer)
            .map_err(|it| Problem { field: format!("{at}{}", it.field), ..it })?;
        drop_nulls(generator);
        let scale = Scale::default();
        for (key, value) in values.iter_mut().filter_map(|(_, values)| values.as_object_mut()).flatten() {
            match value.as_str().map(|text| self.engine.strict().render(text, outer)) {
                Some(Ok(text)) => *value = scale.text(text).map_err(|why| Problem::error(at, why))?.into(),
                Some(Err(error)) if !error.is_missing_key() => {
                    return Err(Problem::error(child(&child(at, "values"), key), error));
                }
                _ => {}
            }
        }
        for (index, entry) in children.iter_mut().filter_map(|(_, all)| all.as_array_mut()).flatten().enumerate() {
            for (kind, nested) in entry.as_object_mut().into_iter().flatten() {
                self.fill_generator(kind, nested, outer, &child(&format!("{at}.generators[{index}]"), kind))?;
            }
        }
        values.into_iter().chain(children).for_each(|(key, value)| generator[key] = value);
        Ok(())
    }

    pub(super) fn merge(&mut self, merge: MergeGenerator, at: &str) -> Elements {
        if merge.generators.len() < 2 || merge.merge_keys.is_empty() {
            return Err(Problem::error(at, KEYS_AND_CHILDREN));
        }
        let (mut merged, mut places, scale) = (Vec::<Params>::new(), HashMap::new(), Scale::default());
        for (number, entry) in merge.generators.iter().enumerate() {
            let (at, mut seen) = (format!("{at}.generators[{number}]"), HashMap::new());
            for (index, element) in self.child(entry, &at)?.into_iter().enumerate() {
                scale.weigh(&element).map_err(|why| Problem::error(&at, why))?;
                let key =
                    json!(Vec::from_iter(merge.merge_keys.iter().map(|key| element.get(key).map(Param::to_json))))
                        .to_string();
                if let Some(earlier) = seen.insert(key.clone(), index + 1) {
                    let element = params::describe(index, &element);
                    return Err(Problem::error(at, format!("{element} has the same mergeKeys as element {earlier}")));
                }
                if number == 0 {
                    places.insert(key, merged.len());
                    merged.push(element);
                } else if let Some(&place) = places.get(&key) {
                    for key in merge.merge_keys.iter().filter(|key| !element.contains_key(*key)) {
                        self.warn(&at, format!("is merged although neither side has the merge key {key}"));
                    }
                    if self.engine.is_go() {
                        params::merge(&mut merged[place], &element)
                    } else {
                        merged[place].extend(element)
                    }
                }
            }
        }
        Ok(merged)
    }
}

/// Argo CD loses them when it fills a generator in.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
