//! The Secret that a binding writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::digest;
use super::round::{Report, Round, State};
use crate::cluster::{ApiError, Patch, Propagation};
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::{Live, annotation};
use crate::model::meta::invalid_name;
use crate::model::names::BOUND_BY;
use crate::model::redact;
use crate::model::services::{API_VERSION, BINDING, BindingSpec, Record};

const LONGEST_KEY: usize = 240;

/// A Secret's `data`, in base64.
pub type Data = BTreeMap<String, String>;

pub fn of_secret(secret: &Live) -> Data {
    serde_json::from_value(secret.to_value()["data"].take()).unwrap_or_default()
}

/// Text stays as it is, and anything else becomes JSON. A name that no key can have is bent until it fits.
pub fn of_broker(credentials: &Value) -> Data {
    let fit = |name: &str| {
        let fit = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
        let key = String::from_iter(name.chars().map(fit).take(LONGEST_KEY));
        if key.is_empty() || key == "." || key.starts_with("..") { format!("_{key}") } else { key }
    };
    let (mut all, mut data) = (Vec::from_iter(credentials.as_object().into_iter().flatten()), Data::new());
    // A name that fits keeps its key.
    all.sort_by_key(|(name, _)| fit(name) != **name);
    for (name, value) in all {
        let mut keys = [fit(name)].into_iter().chain((2..).map(|number| format!("{}_{number}", fit(name))));
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        data.insert(keys.find(|key| !data.contains_key(key)).unwrap_or_default(), STANDARD.encode(text));
    }
    data
}

/// The checksum shows an edit. It stands on the Secret, where only those see it who can read the data anyway.
fn mark(id: &str, data: &Data) -> String {
    format!("v1:{id}:{}", digest(&json!(data)))
}

pub struct Target {
    pub name: String,
    standing: Standing,
}

enum Standing {
    Absent,
    Ours { live: Arc<Live>, is_intact: bool },
    Foreign,
}

impl Target {
    pub async fn find(round: &Round<'_, Record>, spec: &BindingSpec) -> Result<Self, ApiError> {
        let name = if spec.secret_name.is_empty() { &round.live.key.name } else { &spec.secret_name }.clone();
        let found = if invalid_name(&name).is_none() { round.reader.secret(&name).await? } else { None };
        let standing = found.map_or(Standing::Absent, |live| {
            let (secret, id) = (live.to_value(), &round.status.id);
            let marked = annotation(&secret, BOUND_BY).unwrap_or_default();
            // After a restore from a backup, only the mark is left.
            let is_ours = secret["metadata"].list("ownerReferences").iter().any(|it| it["uid"] == round.live.uid)
                || marked.starts_with(&format!("v1:{id}:"));
            let is_intact = marked == mark(id, &of_secret(&live));
            if is_ours { Standing::Ours { live, is_intact } } else { Standing::Foreign }
        });
        Ok(Self { name, standing })
    }

    pub fn is_intact(&self) -> bool {
        matches!(self.standing, Standing::Ours { is_intact: true, .. })
    }

    pub fn values(&self) -> Vec<Vec<u8>> {
        let Standing::Ours { live, .. } = &self.standing else { return Vec::new() };
        let mut all = Vec::from_iter(of_secret(live).values().filter_map(|text| STANDARD.decode(text).ok()));
        let nested = Vec::from_iter(all.iter().filter_map(|bytes| serde_json::from_slice::<Value>(bytes).ok()));
        nested.iter().for_each(|value| redact::texts(value, &mut all));
        all
    }

    pub fn ensure_free(&self) -> Result<(), Report> {
        let Standing::Foreign = self.standing else { return Ok(()) };
        let message = format!("the Secret {} exists, and is not this binding's; give another secretName", self.name);
        Err(State::Stalled.because("SecretTaken", message))
    }

    /// Costs no request if it holds just this.
    pub async fn write(&self, round: &Round<'_, Record>, data: &Data) -> Result<(), ApiError> {
        let (binding, mark) = (&round.live, mark(&round.status.id, data));
        let Standing::Ours { live, is_intact } = &self.standing else {
            let key = ResourceKey::new("", "Secret", &binding.key.namespace, &self.name);
            let owner = json!({
                "apiVersion": API_VERSION, "kind": BINDING, "name": binding.key.name, "uid": binding.uid,
                "controller": true,
            });
            let metadata = json!({"name": self.name, "annotations": {BOUND_BY: mark}, "ownerReferences": [owner]});
            let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
            let taken = || ApiError::Refused { code: 409, message: format!("{key} has just been made") };
            return round.writer().create(&key, &body).await?.map(drop).ok_or_else(taken);
        };
        if *is_intact && of_secret(live) == *data {
            return Ok(());
        }
        let mut annotations = live.to_value()["metadata"]["annotations"].take();
        annotations[BOUND_BY] = mark.into();
        let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
        let change = vec![set("/data", json!(data)), set("/metadata/annotations", annotations)];
        round.writer().patch(live, Patch::IfUnchanged(change)).await.map(drop).map_err(|error| match error {
            ApiError::Refused { code, message } => {
                ApiError::Refused { code, message: redact::message(&message, [&json!({"data": data})]) }
            }
            other => other,
        })
    }

    pub async fn delete(&self, round: &Round<'_, Record>) -> Result<(), ApiError> {
        let Standing::Ours { live, .. } = &self.standing else { return Ok(()) };
        round.writer().delete(live, Propagation::Background).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_credential_gets_a_key_that_a_secret_can_have() {
        let data = of_broker(&json!({"a b": "1", "a_b": "2", "..": "3", "": null, "port": 5432, "hosts": ["x"]}));
        let text = |(key, value): (&String, &String)| {
            format!("{key}={}", String::from_utf8(STANDARD.decode(value).unwrap()).unwrap())
        };
        let all = Vec::from_iter(data.iter().map(text));
        assert_eq!(all, ["_=null", "_..=3", "a_b=2", "a_b_2=1", r#"hosts=["x"]"#, "port=5432"]);
    }

    #[test]
    fn the_mark_is_as_released() {
        assert_eq!(mark("id", &of_broker(&json!({"password": "x"}))), "v1:id:406d71db61c99cee");
    }
}
