//! `ServiceBroker`, `ServiceInstance` and `ServiceBinding`.
//!
//! This is stored data: fields may be added, but none may change its meaning within a version. The status is a
//! subresource, so that nothing in git can name another team's instance by its id.

mod spec;
mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::spec::{BindingSpec, BrokerSpec, InstanceSpec, Login, Parameters, Spec};
pub use self::status::{
    Action, BrokerStatus, Condition, Failure, Heading, Listed, Operation, Pin, Plan, Record, Service, Stamps,
};
use super::crd::{self, Column, Names};
use super::key::{Gvk, ResourceKey};
use super::meta::ObjectMeta;
use super::problem::{Problem, Severity};
use super::shape::Reading;

pub const GROUP: &str = "windlass.dev";
pub const API_VERSION: &str = "windlass.dev/v1alpha1";
pub const BROKER: &str = "ServiceBroker";
pub const INSTANCE: &str = "ServiceInstance";
pub const BINDING: &str = "ServiceBinding";
pub const KINDS: [&str; 3] = [BROKER, INSTANCE, BINDING];

/// The condition of an instance whose plan or service has left the catalog.
pub const WITHDRAWN: &str = "Withdrawn";

pub type Broker = Object<BrokerSpec, BrokerStatus>;
pub type Instance = Object<InstanceSpec, Record>;
pub type Binding = Object<BindingSpec, Record>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub generation: i64,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub deletion_timestamp: Option<String>,
}

/// An object as a file or a CRD has it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default, extend("required" = ["spec"]))]
struct Written<Spec: Default, Status: Default> {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

pub fn gvk(kind: &str) -> Gvk {
    Gvk::new(API_VERSION, kind)
}

pub fn key(kind: &str, namespace: &str, name: &str) -> ResourceKey {
    ResourceKey::new(GROUP, kind, namespace, name)
}

pub fn is_broker(key: &ResourceKey) -> bool {
    key.is(GROUP, BROKER)
}

pub fn is_instance(key: &ResourceKey) -> bool {
    key.is(GROUP, INSTANCE)
}

/// The instance of a live binding.
pub fn instance_of(binding: &super::live::Live) -> Option<ResourceKey> {
    let spec = binding.key.is(GROUP, BINDING).then(|| binding.decode::<Binding>().ok()).flatten()?.spec;
    Some(key(INSTANCE, &binding.key.namespace, &spec.instance_ref.name))
}

pub fn definitions() -> [Value; 3] {
    const fn text(name: &'static str, json_path: &'static str) -> Column {
        Column { name, r#type: "string", json_path, priority: 0 }
    }
    const READY: Column = text("Ready", r#".status.conditions[?(@.type=="Ready")].status"#);
    const REASON: Column = text("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#);
    const MESSAGE: Column =
        Column { priority: 1, ..text("Message", r#".status.conditions[?(@.type=="Ready")].message"#) };
    const LISTED: Column = Column { r#type: "date", ..text("Listed", ".status.listedAt") };
    const BROKERS: &[Column] = &[READY, REASON, LISTED, MESSAGE];
    const INSTANCES: &[Column] =
        &[text("Service", ".status.service.name"), text("Plan", ".status.plan.name"), READY, REASON, MESSAGE];
    const BINDINGS: &[Column] = &[text("Instance", ".spec.instanceRef.name"), READY, REASON, MESSAGE];
    [
        definition::<Written<BrokerSpec, BrokerStatus>>(BROKER, "servicebrokers", BROKERS),
        definition::<Written<InstanceSpec, Record>>(INSTANCE, "serviceinstances", INSTANCES),
        definition::<Written<BindingSpec, Record>>(BINDING, "servicebindings", BINDINGS),
    ]
}

fn definition<T: JsonSchema>(kind: &'static str, plural: &'static str, columns: &'static [Column]) -> Value {
    let names = Names { group: GROUP, version: "v1alpha1", kind, plural, short_names: &[], columns };
    let mut definition = crd::definition::<T>(&names);
    definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    definition
}

/// What is wrong with one of the three as a file has it. That takes no catalog.
pub fn lint(kind: &str, value: &Value) -> Vec<Problem> {
    fn of<S: Spec + JsonSchema, T: Default + JsonSchema + serde::de::DeserializeOwned>(value: &Value) -> Vec<Problem> {
        let schema = super::lint::schema::<Written<S, T>>();
        let mut reading = Reading::<Written<S, T>>::new(value.clone(), &schema, Severity::Error);
        reading.add([reading.value.metadata.problems("metadata"), reading.value.spec.problems()].concat());
        reading.problems
    }
    match kind {
        BROKER => of::<BrokerSpec, BrokerStatus>(value),
        INSTANCE => of::<InstanceSpec, Record>(value),
        _ => of::<BindingSpec, Record>(value),
    }
}
