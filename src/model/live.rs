//! An object as the cluster holds it.

use std::fmt;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::key::{Gvk, ResourceKey};
use super::packed::Packed;

/// A live object. It stays packed until it is needed, which takes about a thirtieth of the memory of a parsed tree.
pub struct Live {
    pub key: ResourceKey,
    pub version: String,
    pub uid: String,
    pub resource_version: String,
    /// Its deletion has begun, and waits for finalizers.
    pub deleting: bool,
    json: Packed,
}

#[derive(Deserialize)]
struct Head {
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
}

impl Live {
    pub fn parse(gvk: &Gvk, json: &str) -> serde_json::Result<Self> {
        let Head { metadata } = serde_json::from_str(json)?;
        Ok(Self {
            key: ResourceKey::new(&gvk.group, &gvk.kind, &metadata.namespace, &metadata.name),
            version: gvk.version.clone(),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            deleting: metadata.deletion_timestamp.is_some(),
            json: Packed::new(json),
        })
    }

    pub fn gvk(&self) -> Gvk {
        self.key.at_version(&self.version)
    }

    pub fn json(&self) -> String {
        self.json.text()
    }

    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json())
    }

    /// Like [`Self::decode`], with the path of the offending field in the error.
    pub fn decode_explained<T: DeserializeOwned>(&self) -> Result<T, String> {
        let json = self.json();
        let explained = |_| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json));
        serde_json::from_str(&json).or_else(explained).map_err(|error| error.to_string())
    }

    /// The whole object. One that nests too deeply to parse comes out as its name alone.
    pub fn to_value(&self) -> Value {
        let mut value: Value =
            self.decode().unwrap_or_else(|_| serde_json::json!({"metadata": {"name": self.key.name}}));
        // Items of a list of built-in objects come without these two.
        value["apiVersion"] = self.gvk().api_version().into();
        value["kind"] = self.key.kind.as_str().into();
        value
    }
}

impl fmt::Debug for Live {
    // The body may be a Secret's.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key, self.resource_version)
    }
}

/// One key of a Secret.
pub fn secret_text(secret: &Value, key: &str) -> Option<String> {
    let decoded =
        || Some(String::from_utf8_lossy(&super::yaml::decode_base64(secret["data"][key].as_str()?)?).into_owned());
    secret["stringData"][key].as_str().map(str::to_owned).or_else(decoded)
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
