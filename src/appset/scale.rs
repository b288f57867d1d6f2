//! Bounds the memory of what a set makes. Aliases, templates and a matrix each turn a few bytes into many.

use std::cell::Cell;

use crate::template::{Param, Params};

const MOST_MIB: usize = 256;
/// What a value and a map take beyond their text.
const VALUE_BYTES: usize = 64;
const MAP_BYTES: usize = 512;

/// The weight so far of one list of elements, or of one filled template.
#[derive(Default)]
pub struct Scale(Cell<usize>);

impl Scale {
    pub fn text(&self, text: String) -> Result<String, String> {
        self.add(text.len()).map(|()| text)
    }

    pub fn element(&self, element: Params) -> Result<Params, String> {
        self.weigh(&element).map(|()| element)
    }

    pub fn weigh(&self, element: &Params) -> Result<(), String> {
        self.add(map_weight(element, 0))
    }

    fn add(&self, bytes: usize) -> Result<(), String> {
        self.0.update(|sum| sum.saturating_add(bytes));
        if self.0.get() >> 20 < MOST_MIB { Ok(()) } else { Err(format!("the set makes over {MOST_MIB} MiB; split it")) }
    }
}

/// Each value counts with the length of its dotted name, because flattening spells that out.
fn weight(param: &Param, name: usize) -> usize {
    let own = VALUE_BYTES + name;
    own + match param {
        Param::Text(text) => text.len(),
        Param::Map(fields) => map_weight(fields, name),
        Param::List(items) => items.iter().map(|item| weight(item, name)).sum(),
        Param::Texts(fields) => fields.iter().map(|(key, text)| own + key.len() + text.len()).sum(),
        Param::Words(words) => words.iter().map(|word| VALUE_BYTES + word.len()).sum(),
        Param::Nil | Param::Bool(_) | Param::Int(_) | Param::Float(_) => 0,
    }
}

fn map_weight(fields: &Params, name: usize) -> usize {
    MAP_BYTES + fields.iter().map(|(key, param)| weight(param, name + key.len())).sum::<usize>()
}
