//! What generators do with parameters: flatten, merge, and fill them into other values.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::scale::Scale;
use crate::model::problem::{Problem, child};
use crate::model::redact;
use crate::template::{Engine, Param, Params};

pub fn of(fields: &Map<String, Value>) -> Params {
    fields.iter().map(|(key, value)| (key.clone(), value.into())).collect()
}

pub fn from_pairs<const N: usize>(pairs: [(&str, &str); N]) -> Params {
    pairs.into_iter().map(|(key, text)| (key.to_owned(), text.into())).collect()
}

/// With dots between the names and indexes, and each value as text.
pub fn flatten(params: &Params) -> BTreeMap<String, String> {
    fn add(flat: &mut BTreeMap<String, String>, key: String, param: &Param) {
        match param {
            Param::Map(fields) => fields.iter().for_each(|(name, inner)| add(flat, format!("{key}.{name}"), inner)),
            Param::Texts(fields) => {
                flat.extend(fields.iter().map(|(name, text)| (format!("{key}.{name}"), text.clone())))
            }
            Param::List(items) => {
                items.iter().enumerate().for_each(|(n, inner)| add(flat, format!("{key}.{n}"), inner))
            }
            other => _ = flat.insert(key, other.to_string()),
        }
    }
    let mut flat = BTreeMap::new();
    params.iter().for_each(|(key, param)| add(&mut flat, key.clone(), param));
    flat
}

/// The plain form knows only text, under flat names.
pub fn for_engine(engine: &Engine, params: Params) -> Params {
    if engine.is_go() { params } else { flatten(&params).into_iter().map(|(key, text)| (key, text.into())).collect() }
}

/// Maps are merged in depth, and anything else is replaced.
pub fn merge(base: &mut Params, over: &Params) {
    for (key, param) in over {
        match (base.get_mut(key), param) {
            (Some(Param::Map(base)), Param::Map(over)) => merge(base, over),
            (Some(Param::Texts(base)), Param::Texts(over)) => base.extend(over.clone()),
            (Some(Param::Map(base)), Param::Texts(over)) => base.extend(as_params(over)),
            (Some(slot @ Param::Texts(_)), Param::Map(over)) => {
                let mut fields = if let Param::Texts(texts) = &slot { as_params(texts) } else { Params::new() };
                merge(&mut fields, over);
                *slot = Param::Map(fields);
            }
            _ => _ = base.insert(key.clone(), param.clone()),
        }
    }
}

fn as_params(texts: &BTreeMap<String, String>) -> Params {
    texts.iter().map(|(key, text)| (key.clone(), text.as_str().into())).collect()
}

pub fn put_values(engine: &Engine, params: &mut Params, values: BTreeMap<String, String>) {
    if !engine.is_go() {
        params.extend(values.into_iter().map(|(key, text)| (format!("values.{key}"), text.into())));
    } else if !values.is_empty() {
        params.insert("values".into(), Param::Texts(values));
    }
}

/// Renders every text and key. The error's field counts from `value`.
pub fn fill(engine: &Engine, value: &Value, params: &Params) -> Result<Value, Problem> {
    fill_on(&Scale::default(), engine, value, params)
}

fn fill_on(scale: &Scale, engine: &Engine, value: &Value, params: &Params) -> Result<Value, Problem> {
    let within = |step: String| move |inner: Problem| Problem { field: format!("{step}{}", inner.field), ..inner };
    let render = |text: &str| {
        let text = engine.render(text, params).map_err(|error| Problem::error("", error))?;
        scale.text(text).map_err(|why| Problem::error("", why))
    };
    Ok(match value {
        Value::String(text) => render(text)?.into(),
        Value::Array(items) => {
            let each =
                |(n, item)| fill_on(scale, engine, item, params).map_err(|inner| within(format!("[{n}]"))(inner));
            items.iter().enumerate().map(each).collect::<Result<_, _>>()?
        }
        Value::Object(fields) => {
            let each = |(key, field): (&String, _)| {
                let filled = render(key).and_then(|key| Ok((key, fill_on(scale, engine, field, params)?)));
                filled.map_err(|inner| within(child("x", key).split_off(1))(inner))
            };
            fields.iter().map(each).collect::<Result<Map<_, _>, _>>()?.into()
        }
        other => other.clone(),
    })
}

/// Enough of an element for a person to find it.
pub fn describe(index: usize, params: &Params) -> String {
    const TELLING: [&str; 8] = ["name", "path", "path.path", "path.filename", "cluster", "app", "repository", "branch"];
    let flat = flatten(params);
    let telling: Vec<_> = TELLING.iter().filter_map(|key| flat.get_key_value(*key)).collect();
    let harmless = flat.iter().filter(|(key, text)| text.len() < 80 && !redact::is_secret_name(key));
    let shown = if telling.is_empty() { harmless.take(2).collect() } else { telling };
    let shown: Vec<_> = shown.iter().map(|(key, text)| format!("{key}={}", redact::url_logins(text))).collect();
    format!("element {} ({})", index + 1, shown.join(", "))
}
