//! What the daemon keeps in the three kinds' status.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::meta::Time;
use crate::model::wire::api_structs;

/// A hash of each parameter's value, by its name.
pub type Stamps = BTreeMap<String, String>;

api_structs! {
    pub struct Condition {
        r#type: String,
        status: String,
        reason: String,
        message?: String,
        last_transition_time: Time,
    }

    pub struct BrokerStatus {
        observed_generation?: i64,
        conditions?: Vec<Condition>,
        /// The last success.
        listed_at?: Option<Time>,
        /// The relist annotation as of the last attempt.
        relisted?: String,
        services?: Vec<Service>,
        /// The plans' schemas, packed: as they come, a large catalog's would not fit in an object.
        schemas?: String,
    }

    pub struct Service {
        id: String,
        name: String,
        former_names?: Vec<String>,
        description?: String,
        /// It has left the broker's catalog, and is still in use.
        removed?: bool,
        bindings_retrievable?: bool,
        plans?: Vec<Plan>,
    }

    pub struct Plan {
        id: String,
        name: String,
        former_names?: Vec<String>,
        description?: String,
        removed?: bool,
        free?: bool,
        bindable?: bool,
        /// An instance may move from it to another.
        changeable?: bool,
        maximum_polling_seconds?: u32,
    }

    /// The status of an instance or a binding.
    pub struct Record {
        observed_generation?: i64,
        conditions?: Vec<Condition>,
        /// Set for as long as the broker may have something of this id.
        id?: String,
        /// It has been handed out, so only a deletion of the object removes it.
        created?: bool,
        /// Empty for what is user-provided.
        broker?: String,
        service?: Pin,
        plan?: Pin,
        parameters?: Stamps,
        operation?: Option<Operation>,
        failure?: Option<Failure>,
        /// A request that got no answer may have taken effect, or may yet.
        in_doubt?: bool,
        /// Of an instance.
        #[serde(rename = "dashboardURL")]
        dashboard_url?: String,
        /// Of an instance, by its broker's word after a failure.
        unusable?: bool,
        /// Of a binding, as is the rest.
        instance_id?: String,
        /// A hash of the spec that it was made for.
        bound_spec?: String,
        /// The broker gives its credentials when asked again.
        retrievable?: bool,
        /// The broker has given some, so an answer with none is a loss.
        has_credentials?: bool,
        expires_at?: Option<Time>,
        /// The parts of the broker's answer that nothing acts on.
        unused?: Vec<String>,
    }

    /// A service or a plan, held by its id.
    pub struct Pin {
        id: String,
        /// The latest that the catalog had for it.
        name: String,
        /// What the spec said. Until that changes, the pin stays.
        asked?: String,
    }

    /// A request that is about to be sent, may have been, or is being worked on.
    pub struct Operation {
        action: Action,
        since: Time,
        /// The broker has answered 202, or 409 to a repeated request.
        accepted?: bool,
        /// It was the 409, so the broker may know of no operation.
        presumed?: bool,
        /// From then on, no poll has had a proper answer.
        unclear_since?: Option<Time>,
        /// The broker's name for it.
        key?: String,
        /// The broker's latest word on it.
        note?: String,
        /// What the record has once it succeeds.
        plan?: Pin,
        parameters?: Stamps,
    }

    pub struct Failure {
        message: String,
        count: u32,
        since: Time,
        /// Absent if the broker has said that another try would fail too.
        retry_at?: Option<Time>,
        /// Waiting is not likely to mend it.
        lasting?: bool,
        /// A hash of what was asked. Anything else is tried at once.
        request: String,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    #[default]
    Create,
    Update,
    Delete,
    // Deletes what a failed Create may have left.
    Mitigate,
}

/// What every status begins with.
pub trait Heading {
    fn heading(&mut self) -> (&mut i64, &mut Vec<Condition>);
}

impl Heading for BrokerStatus {
    fn heading(&mut self) -> (&mut i64, &mut Vec<Condition>) {
        (&mut self.observed_generation, &mut self.conditions)
    }
}

impl Heading for Record {
    fn heading(&mut self) -> (&mut i64, &mut Vec<Condition>) {
        (&mut self.observed_generation, &mut self.conditions)
    }
}

impl BrokerStatus {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.r#type == "Ready")
    }

    pub fn is_ready(&self) -> bool {
        self.ready().is_some_and(|it| it.status == "True")
    }

    pub fn service(&self, id: &str) -> Option<&Service> {
        self.services.iter().find(|it| it.id == id)
    }
}

impl Service {
    pub fn plan(&self, id: &str) -> Option<&Plan> {
        self.plans.iter().find(|it| it.id == id)
    }
}

/// What services and plans share.
pub trait Listed {
    fn id(&self) -> &str;
    fn name(&self) -> &str;
    fn former_names(&self) -> &[String];
    fn is_removed(&self) -> bool;
}

macro_rules! listed {
    ($($type:ty),*) => {$(
        impl Listed for $type {
            fn id(&self) -> &str {
                &self.id
            }
            fn name(&self) -> &str {
                &self.name
            }
            fn former_names(&self) -> &[String] {
                &self.former_names
            }
            fn is_removed(&self) -> bool {
                self.removed
            }
        }
    )*};
}
listed!(Service, Plan);
