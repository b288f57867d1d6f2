//! What instances and bindings share: sending a request once its id is stored, polling for its end, and retrying.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::operation::{Attempt, after};
use super::protocol::{self, Call, Effect, Fault, Reply, Verdict};
use super::round::{End, Report, Round, State, now};
use crate::cluster::ApiError;
use crate::model::key::ResourceKey;
use crate::model::services::{Action, BINDING, Broker, GROUP, Operation, Record};

/// For a plan that states no `maximum_polling_duration`.
const LONGEST_OPERATION: Duration = Duration::from_secs(24 * 3600);
const POLL_GAPS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(30));

/// What a request carries.
#[derive(Default)]
pub struct Request {
    pub operation: Operation,
    pub body: Option<Value>,
    pub secrets: Vec<Vec<u8>>,
}

pub fn digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..8])
}

impl Round<'_, Record> {
    fn is_binding(&self) -> bool {
        self.live.key.kind == BINDING
    }

    /// The one that the record names.
    pub fn broker(&self) -> Result<Arc<Broker>, Report> {
        self.reader.broker(&self.status.broker).ok_or_else(|| {
            let way_out = if self.live.deleting { format!(". {}", self.way_out()) } else { String::new() };
            let message = format!("its broker {} is not registered; register it again{way_out}", self.status.broker);
            State::Stalled.because("BrokerMissing", message)
        })
    }

    /// The UID of a namespace. That of `kube-system` stands for the cluster.
    pub async fn uid_of(&self, namespace: &str) -> Result<String, ApiError> {
        let found = self.reader.world.cluster.get(&ResourceKey::new("", "Namespace", "", namespace), "v1").await?;
        found.map(|live| live.uid).ok_or_else(|| ApiError::Unreadable(format!("there is no namespace {namespace}")))
    }

    pub async fn context(&self) -> Result<Value, ApiError> {
        let (key, cluster) = (&self.live.key, self.uid_of("kube-system").await?);
        let mut context = json!({"platform": "kubernetes", "namespace": key.namespace, "clusterid": cluster});
        if !self.is_binding() {
            context["instance_name"] = key.name.as_str().into();
        }
        Ok(context)
    }

    /// A request about this object. `tail` is what follows its path.
    pub async fn call(
        &self,
        broker: &Broker,
        method: Method,
        tail: Option<&str>,
        Request { operation, body, secrets }: Request,
    ) -> Result<Result<Reply, Fault>, ApiError> {
        let Record { id, instance_id, service, plan, .. } = &self.status;
        let mut path = match self.is_binding() {
            true => vec!["service_instances", instance_id, "service_bindings", id],
            false => vec!["service_instances", id],
        };
        path.extend(tail);
        let mut query = Vec::new();
        query.extend((method != Method::GET).then_some(("accepts_incomplete", "true")));
        query.extend(
            body.is_none().then_some([("service_id", &*service.id), ("plan_id", &*plan.id)]).into_iter().flatten(),
        );
        query.extend(Some(("operation", &*operation.key)).filter(|(_, key)| !key.is_empty()));
        protocol::send(self.reader, broker, Call { method, path, query, body, secrets }).await
    }

    /// Stands for all that a person can change to have a failed request sent again at once.
    pub fn stamp(&self, broker: &Broker, operation: &Operation) -> String {
        let parameters = if self.live.deleting { None } else { Some((&operation.plan.id, &operation.parameters)) };
        let broker = (broker.metadata.generation, &broker.status.relisted);
        digest(&json!([self.metadata.generation, self.live.deleting, parameters, broker]))
    }

    /// Ends the round if this request has failed, and is not due again.
    pub fn await_retry(&mut self, stamp: &str) -> Result<(), Report> {
        let Some(failure) = self.status.failure.clone().filter(|it| it.request == stamp) else { return Ok(()) };
        if failure.retry_at.is_some_and(|time| !self.awaits(time)) {
            return Ok(());
        }
        let mut message = failure.message;
        let reason = match &self.status.operation {
            Some(Operation { action: Action::Mitigate, note, .. }) => {
                let trouble = if note.is_empty() { String::new() } else { format!(": {note}") };
                message += &format!("; what that may have left is not removed yet{trouble}");
                self.words(Action::Mitigate).1
            }
            _ if self.live.deleting => self.words(Action::Delete).1,
            _ if self.status.created => self.words(Action::Update).1,
            _ => self.words(Action::Create).1,
        };
        message += if failure.retry_at.is_some() { ". It is tried again" } else { ". It is not tried again as it is" };
        if self.live.deleting {
            message += &format!(". {}", self.way_out());
        }
        Err(if failure.lasting { State::Stalled } else { State::Working }.because(reason, message))
    }

    /// The reasons for an action under way, and for its failure.
    fn words(&self, action: Action) -> (&'static str, &'static str) {
        match (action, self.is_binding()) {
            (Action::Create, false) => ("Provisioning", "ProvisionFailed"),
            (Action::Create, true) => ("Binding", "BindFailed"),
            (Action::Update, false) => ("Updating", "UpdateFailed"),
            (Action::Update, true) => ("Restoring", "CredentialsLost"),
            (Action::Delete, false) => ("Deprovisioning", "DeprovisionFailed"),
            (Action::Delete, true) => ("Unbinding", "UnbindFailed"),
            (Action::Mitigate, _) => ("RemovingOrphan", "RemovingOrphan"),
        }
    }

    fn progress(&self, operation: &Operation) -> Report {
        let note = Some(operation.note.as_str()).filter(|it| !it.is_empty()).unwrap_or("waiting for the broker");
        let failure = self.status.failure.as_ref();
        // A retry must not make an object that keeps failing look as if it were on its way.
        let state = if failure.is_some_and(|it| it.lasting) { State::Stalled } else { State::Working };
        let before = failure.map(|it| format!(" (before that, {})", it.message)).unwrap_or_default();
        state.because(self.words(operation.action).0, format!("{note}{before}"))
    }

    /// Stores the operation, with an id if it has none, and only then sends its request. Gives the answer if it was
    /// a good one.
    pub async fn send(&mut self, broker: &Broker, mut request: Request) -> Result<Option<Reply>, End> {
        let action = request.operation.action;
        let stamp = match &self.status.failure {
            Some(failure) if action == Action::Mitigate && !self.live.deleting => failure.request.clone(),
            _ => self.stamp(broker, &request.operation),
        };
        self.await_retry(&stamp)?;
        self.status.failure.take_if(|it| it.request != stamp);
        request.operation.since = now();
        let (operation, is_first) =
            (request.operation.clone(), self.status.operation.as_ref().is_none_or(|it| it.action != action));
        if self.status.id.is_empty() {
            self.status.id = uuid::Uuid::new_v4().to_string();
        }
        if is_first {
            self.status.operation = Some(operation.clone());
        }
        self.tell(&self.progress(&operation));
        self.save().await?;
        let method = match action {
            Action::Create => Method::PUT,
            Action::Update => Method::PATCH,
            Action::Delete | Action::Mitigate => Method::DELETE,
        };
        let answer = match self.obstacle(action).await? {
            Some(fault) => Err(fault),
            None => self.call(broker, method, None, request).await?,
        };
        let verdict = answer.as_ref().map_or_else(|fault| Verdict::Failed(fault.clone()), |it| it.to_request(action));
        let reply = answer.ok().filter(|_| matches!(verdict, Verdict::Done | Verdict::Accepted(_)));
        self.memory.poll_at =
            Some(Instant::now() + reply.as_ref().and_then(|it| it.retry_after).unwrap_or(POLL_GAPS.0));
        let attempt = Attempt { operation, is_first, is_binding: self.is_binding(), request: &stamp, now: now() };
        attempt.settle(&mut self.status, verdict);
        Ok(reply)
    }

    /// What the watches may not show yet, and would make this request do harm.
    async fn obstacle(&self, action: Action) -> Result<Option<Fault>, ApiError> {
        let cluster = &self.reader.world.cluster;
        if action == Action::Create && self.is_binding() {
            // Our id is stored, so an instance that is deleted after this look waits for us.
            let Some(instance) = crate::model::services::instance_of(&self.live) else { return Ok(None) };
            let is_going = cluster.get(&instance, &self.live.version).await?.is_none_or(|it| it.deleting);
            return Ok(is_going.then(|| Fault::passing(Effect::None, "its instance is being deleted".into())));
        } else if action != Action::Delete {
            return Ok(None);
        }
        // Deleting a CRD deletes all of its objects, which nobody does in order to lose every database.
        let name = format!("{}s.{GROUP}", self.live.key.kind.to_lowercase());
        let definition = ResourceKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name);
        let is_going = cluster.get(&definition, "v1").await?.is_none_or(|it| it.deleting);
        let why = || format!("the CRD {name} is being deleted, so its broker is not asked to delete anything");
        Ok(is_going.then(|| Fault::lasting(Effect::None, why())))
    }

    /// Asks how an accepted operation stands. Returns only if it has ended.
    pub async fn poll(&mut self, operation: Operation, secrets: Vec<Vec<u8>>) -> Result<(), End> {
        if let Some(due) = self.memory.poll_at.filter(|due| Instant::now() < *due) {
            self.wake_at(due);
            let mut report = self.progress(&operation);
            if self.live.deleting && operation.action != Action::Delete {
                report.message += &format!("; it is deleted once that has ended. {}", self.way_out());
            }
            return Err(report.into());
        }
        let broker = self.broker()?;
        let request = Request { operation: operation.clone(), body: None, secrets };
        let answer = self.call(&broker, Method::GET, Some("last_operation"), request).await?;
        let mut verdict =
            answer.as_ref().map_or_else(|it| Verdict::Pending(it.message.clone()), |it| it.to_poll(operation.action));
        let plan = if operation.plan.id.is_empty() { &self.status.plan } else { &operation.plan };
        let plan = broker.status.service(&self.status.service.id).and_then(|service| service.plan(&plan.id));
        let stated = plan.map(|it| it.maximum_polling_seconds).filter(|seconds| *seconds > 0);
        let longest = stated.map_or(LONGEST_OPERATION, |seconds| Duration::from_secs(seconds.into()));
        if let Verdict::Pending(note) = &verdict
            && now() >= after(operation.since, longest)
        {
            let message = format!("the broker has not finished within {longest:?} ({note})");
            verdict = Verdict::Failed(Fault::lasting(Effect::Unknown, message));
        }
        let age = Timestamp::now().duration_since(operation.since.0).unsigned_abs();
        let gap = answer.ok().and_then(|it| it.retry_after).unwrap_or((age / 4).clamp(POLL_GAPS.0, POLL_GAPS.1));
        self.memory.poll_at = Some(Instant::now() + gap);
        let stamp =
            self.status.failure.as_ref().map_or_else(|| self.stamp(&broker, &operation), |it| it.request.clone());
        // Only a binding that the broker will hand over can be made this way.
        self.status.retrievable |= self.is_binding() && operation.action == Action::Create;
        let attempt =
            Attempt { operation, is_first: false, is_binding: self.is_binding(), request: &stamp, now: now() };
        attempt.settle(&mut self.status, verdict);
        Ok(())
    }

    /// The one that has to end before anything else is asked.
    pub fn unfinished(&self) -> Option<Operation> {
        self.status.operation.clone().filter(|it| it.accepted || it.action == Action::Mitigate)
    }

    pub async fn resume(&mut self, operation: Operation, secrets: Vec<Vec<u8>>) -> Result<(), End> {
        if operation.accepted {
            self.poll(operation, secrets).await
        } else {
            self.remove(Action::Mitigate, secrets).await
        }
    }

    pub async fn remove(&mut self, action: Action, secrets: Vec<Vec<u8>>) -> Result<(), End> {
        let request = Request { operation: Operation { action, ..Operation::default() }, body: None, secrets };
        self.send(&*self.broker()?, request).await.map(drop)
    }

    /// Ends the round, and the object, if a person has given up on it.
    pub fn heed_abandonment(&self) -> Result<(), End> {
        if !self.is_abandoned() {
            return Ok(());
        } else if !self.status.broker.is_empty() && !self.status.id.is_empty() {
            let Record { broker, id, .. } = &self.status;
            tracing::warn!(object = %self.live.key, broker, id, "abandoned: the broker may still have it");
        }
        Err(End::Release)
    }
}
