//! The answer to `GET /v2/catalog`. It is taken whole or not at all, since what it lacks counts as removed.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::schemas::{self, ByPlan, Schemas};
use crate::model::services::{Listed, Plan, Service};
use crate::services::protocol::Reply;

const LONGEST_NAME: usize = 255;
const LONGEST_DESCRIPTION: usize = 300;

#[derive(Deserialize)]
struct Catalog {
    services: Vec<Offering>,
}

#[derive(Deserialize)]
struct Offering {
    id: String,
    name: String,
    description: Option<String>,
    bindable: Option<bool>,
    bindings_retrievable: Option<bool>,
    plan_updateable: Option<bool>,
    plans: Vec<Tier>,
}

#[derive(Deserialize)]
struct Tier {
    id: String,
    name: String,
    description: Option<String>,
    free: Option<bool>,
    bindable: Option<bool>,
    plan_updateable: Option<bool>,
    maximum_polling_duration: Option<u32>,
    #[serde(default)]
    schemas: Value,
}

#[derive(Default)]
pub struct Fetched {
    pub services: Vec<Service>,
    pub schemas: ByPlan,
    /// Of schemas that cannot be used. The broker is left to check those parameters.
    pub notices: Vec<String>,
}

impl Fetched {
    /// An error goes on from "the catalog".
    pub fn read(reply: &Reply) -> Result<Self, String> {
        let catalog = serde_path_to_error::deserialize(reply.body.as_ref().unwrap_or(&Value::Null));
        let Catalog { services } =
            catalog.map_err(|error| format!("is malformed: {}", reply.secrets.clean(&error.to_string())))?;
        let describe =
            |text: Option<String>| String::from_iter(text.unwrap_or_default().chars().take(LONGEST_DESCRIPTION));
        let mut all = Self::default();
        for offering in services {
            let mut plans = Vec::new();
            for tier in offering.plans {
                all.keep_schemas(&offering.name, &tier);
                plans.push(Plan {
                    id: tier.id,
                    name: tier.name,
                    description: describe(tier.description),
                    free: tier.free.unwrap_or(true),
                    bindable: tier.bindable.or(offering.bindable).unwrap_or_default(),
                    changeable: tier.plan_updateable.or(offering.plan_updateable).unwrap_or_default(),
                    maximum_polling_seconds: tier.maximum_polling_duration.unwrap_or_default(),
                    ..Plan::default()
                });
            }
            ensure_distinct(&plans, "plan")?;
            all.services.push(Service {
                id: offering.id,
                name: offering.name,
                description: describe(offering.description),
                bindings_retrievable: offering.bindings_retrievable.unwrap_or_default(),
                plans,
                ..Service::default()
            });
        }
        ensure_distinct(&all.services, "service").map(|()| all)
    }

    fn keep_schemas(&mut self, service: &str, tier: &Tier) {
        let mut schema = |of: &str, action: &str| {
            let schema = &tier.schemas[of][action]["parameters"];
            match (!schema.is_null()).then(|| schemas::ensure_usable(schema)) {
                Some(Err(why)) => {
                    let plan = format!("the plan {} of {service}", tier.name);
                    self.notices.push(format!("the {of}.{action} schema of {plan} is not applied, as {why}"));
                    Value::Null
                }
                _ => schema.clone(),
            }
        };
        let (create, update) = (schema("service_instance", "create"), schema("service_instance", "update"));
        let schemas = Schemas { create, update, bind: schema("service_binding", "create") };
        if schemas != Schemas::default() {
            self.schemas.insert(tier.id.clone(), schemas);
        }
    }
}

fn ensure_distinct(all: &[impl Listed], what: &str) -> Result<(), String> {
    let mut seen = HashSet::new();
    for (field, text) in all.iter().flat_map(|it| [("id", it.id()), ("name", it.name())]) {
        if text.is_empty() || text.len() > LONGEST_NAME {
            return Err(format!("has a {what} whose {field} is empty, or over {LONGEST_NAME} bytes long"));
        } else if !seen.insert((field, text)) {
            return Err(format!("has two {what}s with the {field} {text:?}"));
        }
    }
    Ok(())
}
