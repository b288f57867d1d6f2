//! What instances and bindings share: sending a request once its id is stored, and polling for its end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::operation::{Attempt, after};
use super::protocol::{self, Call, Effect, Fault, Reply, Verdict};
use super::round::{End, Report, Round, State, now};
use crate::cluster::ApiError;
use crate::model::key::ResourceKey;
use crate::model::services::{self, Action, BINDING, Broker, Operation, Record};

/// For a plan that states no `maximum_polling_duration`.
const LONGEST_OPERATION: Duration = Duration::from_secs(24 * 3600);
const SHORTEST_GAP: Duration = Duration::from_millis(500);
const LONGEST_GAP: Duration = Duration::from_secs(30);

impl Round<'_, Record> {
    pub fn is_binding(&self) -> bool {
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

    /// A request about this object. With `poll`, for the operation of that key.
    pub async fn call(
        &self,
        broker: &Broker,
        method: Method,
        poll: Option<&str>,
        body: Option<Value>,
    ) -> Result<Result<Reply, Fault>, ApiError> {
        let Record { id, instance_id, service, plan, .. } = &self.status;
        let mut path = match self.is_binding() {
            true => vec!["service_instances", instance_id, "service_bindings", id],
            false => vec!["service_instances", id],
        };
        path.extend(poll.map(|_| "last_operation"));
        let mut query =
            if body.is_none() { vec![("service_id", &*service.id), ("plan_id", &*plan.id)] } else { Vec::new() };
        query.extend((method != Method::GET).then_some(("accepts_incomplete", "true")));
        query.extend(poll.filter(|key| !key.is_empty()).map(|key| ("operation", key)));
        protocol::send(self.reader, broker, Call { method, path, query, body, secrets: self.memory.secrets.clone() })
            .await
    }

    /// Stores the operation, with an id if it has none, and only then sends its request. Gives the answer if it was
    /// a good one.
    pub async fn send(
        &mut self,
        broker: &Broker,
        operation: Operation,
        body: Option<Value>,
    ) -> Result<Option<Reply>, End> {
        let (action, stamp) = (operation.action, self.await_retry(broker, &operation)?);
        let operation = Operation { since: now(), note: String::new(), ..operation };
        let is_first = self.status.operation.as_ref().is_none_or(|it| it.action != action);
        self.status.failure.take_if(|it| it.request != stamp);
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
            None => self.call(broker, method, None, body).await?,
        };
        let verdict = answer.as_ref().map_or_else(|fault| Verdict::Failed(fault.clone()), |it| it.to_request(action));
        let reply = answer.ok().filter(|_| matches!(verdict, Verdict::Done | Verdict::Accepted(_)));
        let gap = reply.as_ref().and_then(|it| it.retry_after).unwrap_or(SHORTEST_GAP);
        self.memory.poll_at = Some(Instant::now() + gap);
        self.settle(operation, is_first, &stamp, verdict);
        Ok(reply)
    }

    fn settle(&mut self, operation: Operation, is_first: bool, request: &str, verdict: Verdict) {
        let (id, action, is_binding) = (self.status.id.clone(), operation.action, self.is_binding());
        Attempt { operation, is_first, is_binding, request, now: now() }.settle(&mut self.status, verdict);
        if self.status.id.is_empty() && action != Action::Create {
            tracing::info!(object = %self.live.key, broker = self.status.broker, id, "the broker no longer has it");
        }
    }

    /// What the watches may not show yet, and would make this request do harm.
    async fn obstacle(&self, action: Action) -> Result<Option<Fault>, ApiError> {
        let is_going = async |key: &ResourceKey, version| {
            Ok::<_, ApiError>(self.reader.world.cluster.get(key, version).await?.is_none_or(|it| it.deleting))
        };
        match (action, services::instance_of(&self.live)) {
            // Our id is stored, so an instance that is deleted after this look waits for us.
            (Action::Create, Some(instance)) => {
                let is_going = is_going(&instance, &self.live.version).await?;
                Ok(is_going.then(|| Fault::passing(Effect::None, "its instance is being deleted".into())))
            }
            // Deleting a CRD deletes all of its objects, which nobody does in order to lose every database.
            (Action::Delete, _) => {
                let name = format!("{}s.{}", self.live.key.kind.to_lowercase(), services::GROUP);
                let definition = ResourceKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name);
                let why = || format!("the CRD {name} is being deleted, so its broker is not asked to delete anything");
                Ok(is_going(&definition, "v1").await?.then(|| Fault::lasting(Effect::None, why())))
            }
            _ => Ok(None),
        }
    }

    /// Asks how an accepted operation stands, or ends the round if that is not due.
    async fn poll(&mut self, operation: Operation) -> Result<(), End> {
        if let Some(due) = self.memory.poll_at.filter(|due| Instant::now() < *due) {
            self.wake_at(due);
            return Err(self.progress(&operation).into());
        }
        let broker = self.broker()?;
        let answer = self.call(&broker, Method::GET, Some(&operation.key), None).await?;
        let mut verdict =
            answer.as_ref().map_or_else(|it| Verdict::Unclear(it.message.clone()), |it| it.to_poll(&operation));
        let plan = if operation.plan.id.is_empty() { &self.status.plan } else { &operation.plan };
        let plan = broker.status.service(&self.status.service.id).and_then(|service| service.plan(&plan.id));
        let stated = plan.map(|it| it.maximum_polling_seconds).filter(|seconds| *seconds > 0);
        let longest = stated.map_or(LONGEST_OPERATION, |seconds| Duration::from_secs(seconds.into()));
        if let Verdict::Pending(note) | Verdict::Unclear(note) = &verdict
            && now() >= after(operation.since, longest)
        {
            let message = format!("the broker has not finished within {longest:?} ({note})");
            verdict = Verdict::Failed(Fault::lasting(Effect::Unknown, message));
        }
        let age = Timestamp::now().duration_since(operation.since.0).unsigned_abs();
        let gap = answer.ok().and_then(|it| it.retry_after).unwrap_or((age / 4).clamp(SHORTEST_GAP, LONGEST_GAP));
        self.memory.poll_at = Some(Instant::now() + gap);
        // Only a binding that the broker will hand over can be made this way.
        self.status.retrievable |= self.is_binding() && operation.action == Action::Create;
        let stamp = self.stamp(&broker, &operation);
        self.settle(operation, true, &stamp, verdict);
        Ok(())
    }

    /// The one that has to end before anything else is asked.
    pub fn unfinished(&self) -> Option<Operation> {
        self.status.operation.clone().filter(|it| it.accepted || it.action == Action::Mitigate)
    }

    pub async fn resume(&mut self, operation: Operation) -> Result<(), End> {
        match operation.accepted {
            true => self.poll(operation).await,
            false => self.send(&*self.broker()?, operation, None).await.map(drop),
        }
    }

    pub async fn remove(&mut self) -> Result<(), End> {
        self.resume(Operation { action: Action::Delete, ..Operation::default() }).await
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
