//! The plans' JSON schemas, and the form in which a broker's status keeps them.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jsonschema::{Draft, Validator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The specification allows 64 kB, which real brokers do not keep to.
const LARGEST_SCHEMA: usize = 256 << 10;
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

/// It follows no reference to a file or a URL.
pub fn compile(schema: &Value) -> Result<Validator, String> {
    if schema.to_string().len() > LARGEST_SCHEMA {
        return Err(format!("it is over {} KiB", LARGEST_SCHEMA >> 10));
    }
    let options = jsonschema::options().offline();
    // The one version that the protocol requires.
    let options = if schema["$schema"].is_null() { options.with_draft(Draft::Draft4) } else { options };
    options.build(schema).map_err(|error| format!("it is invalid: {}", error.masked()))
}
