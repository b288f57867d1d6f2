//! The plans' JSON schemas, and the form in which a broker's status keeps them.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jsonschema::{Draft, ValidationError, Validator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// More than fit in the 64 kB that the specification allows.
const MOST_OBJECTS: usize = 10_000;
/// The validator recurses, and references can put all of a schema's objects on one path.
/// Only what is used takes memory.
const STACK: usize = 256 << 20;
const MOST_UNPACKED: u64 = 32 << 20;

/// Each is null if the plan has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schemas {
    pub create: Value,
    pub update: Value,
    pub bind: Value,
}

/// By the plan's id.
pub type ByPlan = BTreeMap<String, Schemas>;

/// `v1:`, and JSON in gzip and base64.
pub fn pack(all: &ByPlan) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    let packed = packer.write_all(&serde_json::to_vec(all).unwrap_or_default()).and_then(|()| packer.finish());
    packed.ok().filter(|_| !all.is_empty()).map(|bytes| format!("v1:{}", STANDARD.encode(bytes))).unwrap_or_default()
}

pub fn unpack(text: &str) -> ByPlan {
    let bytes = text.strip_prefix("v1:").and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
    serde_json::from_reader(BufReader::new(GzDecoder::new(&bytes[..]).take(MOST_UNPACKED))).unwrap_or_default()
}

pub fn ensure_usable(schema: &Value) -> Result<(), String> {
    with_validator(schema, |_| ())
}

/// What is wrong with the parameters, with no value quoted.
pub fn faults(schema: &Value, parameters: &Value) -> Result<Vec<String>, String> {
    let describe = |error: ValidationError<'_>| {
        format!("parameters{}: {}", error.instance_path().as_str().replace('/', "."), error.masked())
    };
    with_validator(schema, |validator| validator.iter_errors(parameters).map(describe).collect())
}

/// It follows no reference to a file or a URL.
fn with_validator<T: Send>(schema: &Value, work: impl FnOnce(&Validator) -> T + Send) -> Result<T, String> {
    if objects(schema) > MOST_OBJECTS {
        return Err(format!("it has over {MOST_OBJECTS} objects"));
    }
    let run = || {
        let options = jsonschema::options().offline();
        // The one version that the protocol requires.
        let options = if schema["$schema"].is_null() { options.with_draft(Draft::Draft4) } else { options };
        options.build(schema).map(|it| work(&it)).map_err(|error| format!("it is invalid: {}", error.masked()))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, run);
        thread.map_err(|error| error.to_string())?.join().map_err(|_| "its check has panicked".to_owned())?
    })
}

fn objects(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 1 + fields.values().map(objects).sum::<usize>(),
        Value::Array(items) => items.iter().map(objects).sum(),
        _ => 0,
    }
}
