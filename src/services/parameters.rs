//! Gathers the parameters of a request, and checks them against a plan's schema.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::catalog::schemas::{self, Schemas};
use super::digest;
use super::round::{End, Report, State};
use super::world::Reader;
use crate::cluster::ApiError;
use crate::model::condition::summary;
use crate::model::live::{Live, secret_text};
use crate::model::services::{Broker, Parameters, Stamps};
use crate::model::{redact, yaml};
use crate::task::blocking;

#[derive(Default)]
pub struct Gathered {
    pub values: Map<String, Value>,
    pub stamps: Stamps,
    pub secrets: Vec<Vec<u8>>,
    /// Why `values` is not all of them.
    lack: Option<Report>,
}

impl Gathered {
    /// Takes all that can be read, since even a part helps to redact what the broker says.
    pub async fn read(reader: Reader<'_>, wanted: Parameters<'_>) -> Result<Self, ApiError> {
        let mut secrets = Vec::new();
        for source in wanted.sources {
            let name = Some(&source.secret_key_ref.name).filter(|name| !name.is_empty());
            secrets.push(if let Some(name) = name { reader.secret(name).await? } else { None });
        }
        Ok(Self::new(wanted, &secrets))
    }

    /// `secrets` has what was found for each source.
    fn new(wanted: Parameters<'_>, secrets: &[Option<Arc<Live>>]) -> Self {
        let mut all = Self::default();
        redact::find_secrets(&Value::Object(wanted.inline.clone()), &mut all.secrets);
        all.add(wanted.inline.clone(), "");
        for (source, secret) in wanted.sources.iter().zip(secrets) {
            let (name, key) = (&source.secret_key_ref.name, &source.secret_key_ref.key);
            let Some((secret, text)) = secret.as_ref().and_then(|it| Some((it, secret_text(&it.to_value(), key)?)))
            else {
                let message = format!("waiting for the Secret {name} to have the key {key}");
                all.lack.get_or_insert(State::Working.because("SecretMissing", message));
                continue;
            };
            let values = match source.parameter.as_str() {
                "" => mapping(&text),
                parameter => Some(Map::from_iter([(parameter.to_owned(), text.into())])),
            };
            let Some(values) = values else {
                let what = format!("the key {key} of the Secret {name} holds no JSON or YAML mapping");
                all.refuse(format!("{what}; to pass its text as one parameter, name that in `parameter`"));
                continue;
            };
            values.values().for_each(|value| redact::texts(value, &mut all.secrets));
            // Only who may read the Secret knows its UID, so nobody else can test guesses against the hash.
            all.add(values, &secret.uid);
        }
        all
    }

    fn add(&mut self, values: Map<String, Value>, salt: &str) {
        for (name, value) in values {
            let source = if salt.is_empty() { String::new() } else { format!("@{}", digest(&json!(salt))) };
            if self.stamps.insert(name.clone(), digest(&json!([salt, value])) + &source).is_some() {
                self.refuse(format!("the parameter {name} is given twice; keep one"));
            }
            self.values.insert(name, value);
        }
    }

    fn refuse(&mut self, why: String) {
        self.lack.get_or_insert(State::Stalled.because("InvalidParameters", why));
    }

    pub fn ensure_whole(&self) -> Result<(), Report> {
        self.lack.clone().map_or(Ok(()), Err)
    }

    /// Git states every parameter for good, also those that a plan takes only at first. An update leaves them out,
    /// unless they have changed.
    pub fn for_update(&self, before: &Stamps, schemas: &Schemas) -> Map<String, Value> {
        let declares = |schema: &Value, name: &str| schema["properties"].get(name).is_some();
        let is_spent = |name: &String| {
            let is_first_only =
                !schemas.update.is_null() && declares(&schemas.create, name) && !declares(&schemas.update, name);
            // A Secret that was made again has another salt, and then nothing shows a change.
            let source = |stamp: &'_ str| stamp.split_once('@').map(|(_, source)| source.to_owned());
            let is_same = |(a, b): (&String, &String)| a == b || source(a) != source(b);
            is_first_only && before.get(name).zip(self.stamps.get(name)).is_some_and(is_same)
        };
        self.values.clone().into_iter().filter(|(name, _)| !is_spent(name)).collect()
    }
}

fn mapping(text: &str) -> Option<Map<String, Value>> {
    let as_yaml = || match &mut yaml::documents(text.as_bytes()).ok()?[..] {
        [only] => only.value.as_object_mut().map(std::mem::take),
        _ => None,
    };
    serde_json::from_str(text).ok().or_else(as_yaml)
}

pub async fn schemas_of(broker: &Arc<Broker>, plan: &str) -> Schemas {
    let (broker, plan) = (broker.clone(), plan.to_owned());
    blocking(move || schemas::unpack(&broker.status.schemas).remove(&plan).unwrap_or_default()).await
}

pub async fn check(reader: Reader<'_>, broker: &Broker, schema: Value, values: &Map<String, Value>) -> Result<(), End> {
    if schema.is_null() {
        return Ok(());
    }
    let lane = reader.world.lanes(&broker.metadata.name).checks.clone().acquire_owned().await;
    let values = Value::Object(values.clone());
    let found = blocking(move || {
        let _lane = lane;
        schemas::faults(&schema, &values)
    });
    let why = match found.await {
        Ok(faults) if faults.is_empty() => return Ok(()),
        Ok(faults) => format!("{}; `windlass catalog SERVICE` shows what it takes", summary(&faults)),
        Err(why) => format!("the plan's schema cannot be used, as {why}"),
    };
    Err(State::Stalled.because("InvalidParameters", why).into())
}
