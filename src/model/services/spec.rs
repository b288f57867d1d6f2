//! What people write.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use url::Url;

use crate::model::duration;
use crate::model::meta::invalid_name;
use crate::model::problem::Problem;
use crate::model::wire::api_structs;

const RELIST_INTERVAL: Duration = Duration::from_secs(3600);
/// Each list is a write to the cluster too.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

api_structs! {
    pub struct BrokerSpec {
        url: String,
        auth?: Auth,
        /// PEM certificates, trusted beside the system's.
        ca_bundle?: String,
        /// A duration, or `manual`.
        relist_interval?: String,
    }

    pub struct Auth {
        basic?: Option<FromSecret>,
        bearer?: Option<FromSecret>,
    }

    pub struct FromSecret {
        secret_ref: Reference,
    }

    /// To an object in the same namespace.
    pub struct Reference {
        name: String,
    }

    pub struct InstanceSpec {
        broker?: String,
        service?: String,
        plan?: String,
        parameters?: Map<String, Value>,
        parameters_from?: Vec<ParameterSource>,
        user_provided?: Option<FromSecret>,
    }

    pub struct BindingSpec {
        instance_ref: Reference,
        secret_name?: String,
        parameters?: Map<String, Value>,
        parameters_from?: Vec<ParameterSource>,
    }

    pub struct ParameterSource {
        secret_key_ref: KeyReference,
        /// The one parameter that takes the key's text. Without it, the key holds a mapping of parameters.
        parameter?: String,
    }

    pub struct KeyReference {
        name: String,
        key: String,
    }
}

pub trait Spec: Default + DeserializeOwned {
    fn problems(&self) -> Vec<Problem>;
}

/// With the name of its Secret.
#[derive(Clone, Copy)]
pub enum Login<'a> {
    Basic(&'a str),
    Bearer(&'a str),
}

#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    pub inline: &'a Map<String, Value>,
    pub sources: &'a [ParameterSource],
}

impl BrokerSpec {
    /// The text is never quoted, as it may hold a password.
    pub fn address(&self) -> Result<Url, &'static str> {
        match Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            None => Err("must be an http:// or https:// URL"),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                Err("holds a login; move it to a Secret, and name that in spec.auth")
            }
            Some(url) if url.query().or(url.fragment()).is_some() => Err("cannot have a query or a fragment"),
            Some(url) if url.path().trim_end_matches('/').ends_with("/v2/catalog") => {
                Err("is the catalog's address; leave out /v2/catalog")
            }
            Some(url) => Ok(url),
        }
    }

    /// `None` for manual relists only.
    pub fn interval(&self) -> Result<Option<Duration>, String> {
        match self.relist_interval.as_str() {
            "" => Ok(Some(RELIST_INTERVAL)),
            "manual" => Ok(None),
            text => match duration::parse(text) {
                Ok(interval) if interval >= SHORTEST_INTERVAL => Ok(Some(interval)),
                Ok(_) => Err("must be at least 1s, or `manual`".into()),
                Err(why) => Err(format!("{why}, or `manual`")),
            },
        }
    }

    pub fn login(&self) -> Option<Login<'_>> {
        let basic = self.auth.basic.as_ref().map(|it| Login::Basic(&it.secret_ref.name));
        basic.or(self.auth.bearer.as_ref().map(|it| Login::Bearer(&it.secret_ref.name)))
    }
}

impl Spec for BrokerSpec {
    fn problems(&self) -> Vec<Problem> {
        let Auth { basic, bearer } = &self.auth;
        let secret = |kind: &str, from: &Option<FromSecret>| {
            name(&format!("spec.auth.{kind}.secretRef.name"), &from.as_ref()?.secret_ref.name)
        };
        let is_pem = self.ca_bundle.is_empty() || self.ca_bundle.contains("-----BEGIN CERTIFICATE-----");
        let all = [
            self.address().err().map(|why| Problem::error("spec.url", why)),
            self.interval().err().map(|why| Problem::error("spec.relistInterval", why)),
            (basic.is_some() && bearer.is_some())
                .then(|| Problem::error("spec.auth", "give basic or bearer, not both")),
            (!is_pem).then(|| Problem::error("spec.caBundle", "must be PEM text, and not in base64")),
            secret("basic", basic),
            secret("bearer", bearer),
        ];
        all.into_iter().flatten().collect()
    }
}

impl InstanceSpec {
    pub fn parameters(&self) -> Parameters<'_> {
        Parameters { inline: &self.parameters, sources: &self.parameters_from }
    }
}

impl Spec for InstanceSpec {
    fn problems(&self) -> Vec<Problem> {
        let Some(provided) = &self.user_provided else {
            let advice = "is missing; name one that `windlass catalog` lists, or give userProvided";
            let service = self.service.is_empty().then(|| Problem::error("spec.service", advice));
            let broker = name("spec.broker", &self.broker).filter(|_| !self.broker.is_empty());
            return service.into_iter().chain(broker).chain(self.parameters().problems()).collect();
        };
        let others = [
            ("broker", self.broker.is_empty()),
            ("service", self.service.is_empty()),
            ("plan", self.plan.is_empty()),
            ("parameters", self.parameters.is_empty()),
            ("parametersFrom", self.parameters_from.is_empty()),
        ];
        let surplus = others.into_iter().filter(|(_, is_empty)| !is_empty);
        let surplus = surplus.map(|(field, _)| Problem::error(format!("spec.{field}"), "cannot go with userProvided"));
        surplus.chain(name("spec.userProvided.secretRef.name", &provided.secret_ref.name)).collect()
    }
}

impl BindingSpec {
    pub fn parameters(&self) -> Parameters<'_> {
        Parameters { inline: &self.parameters, sources: &self.parameters_from }
    }
}

impl Spec for BindingSpec {
    fn problems(&self) -> Vec<Problem> {
        let secret = name("spec.secretName", &self.secret_name).filter(|_| !self.secret_name.is_empty());
        let instance = name("spec.instanceRef.name", &self.instance_ref.name);
        instance.into_iter().chain(secret).chain(self.parameters().problems()).collect()
    }
}

impl Parameters<'_> {
    pub fn is_empty(self) -> bool {
        self.inline.is_empty() && self.sources.is_empty()
    }

    fn problems(self) -> impl Iterator<Item = Problem> {
        self.sources.iter().enumerate().filter_map(|(index, source)| {
            let (at, from) = (format!("spec.parametersFrom[{index}].secretKeyRef"), &source.secret_key_ref);
            let key = from.key.is_empty().then(|| Problem::error(format!("{at}.key"), "is missing"));
            name(&format!("{at}.name"), &from.name).or(key)
        })
    }
}

fn name(field: &str, name: &str) -> Option<Problem> {
    invalid_name(name).map(|why| Problem::error(field, why))
}
