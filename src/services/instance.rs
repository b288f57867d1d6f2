//! Takes a `ServiceInstance` to what its spec says.

use std::sync::Arc;

use serde_json::{Value, json};

use super::catalog::choice::{self, Choice};
use super::parameters::{self, Gathered};
use super::round::{End, Memory, Round, State, condition, validate};
use super::world::Reader;
use crate::cluster::ApiError;
use crate::model::condition::summary;
use crate::model::live::Live;
use crate::model::services::{Action, BINDING, Binding, InstanceSpec, Operation, Record, WITHDRAWN};

pub async fn round(reader: Reader<'_>, live: Arc<Live>, memory: &mut Memory) -> Result<(), ApiError> {
    Round::run(reader, live, memory, step).await
}

/// Returns if it has asked the broker something, so that the record is another now.
async fn step(round: &mut Round<'_, Record>, spec: &InstanceSpec) -> Result<(), End> {
    round.heed_abandonment()?;
    let withdrawal = round.broker().ok().and_then(|broker| choice::follow(&mut round.status, &broker.status));
    round.notices = Vec::from_iter(withdrawal.map(|(reason, message)| condition(WITHDRAWN, true, reason, &message)));
    let parameters = Gathered::read(round.reader, spec.parameters()).await?;
    round.memory.secrets.add(parameters.secrets.clone());
    round.memory.secrets.note_sight(parameters.ensure_whole().is_ok());
    if let Some(operation) = round.unfinished() {
        return round.resume(operation).await;
    } else if round.live.deleting {
        return leave(round).await;
    }
    validate(spec)?;
    if !round.status.id.is_empty() && spec.user_provided.is_some() != round.status.broker.is_empty() {
        let message = "an instance cannot pass between a broker and userProvided; undo that, or give it a new name";
        return Err(State::Stalled.because("Immutable", message).into());
    }
    round.hold().await?;
    if let Some(provided) = &spec.user_provided {
        return provide(round, &provided.secret_ref.name).await;
    }
    let choice = if round.status.id.is_empty() {
        choice::choose(spec, &round.status, &round.reader.brokers())?
    } else {
        round.reader.ignore_brokers();
        choice::keep(spec, &round.status, round.broker()?)?
    };
    (round.status.broker, round.status.service) = (choice.broker.metadata.name.clone(), choice.service.clone());
    if round.status.id.is_empty() || choice.plan.id == round.status.plan.id {
        round.status.plan = choice.plan.clone();
    }
    parameters.ensure_whole()?;
    let record = &round.status;
    let is_current = record.plan.id == choice.plan.id && record.parameters == parameters.stamps;
    if record.created && is_current && !is_in_doubt(record) {
        return Err(at_rest(round));
    }
    let (action, plan) = (if record.created { Action::Update } else { Action::Create }, choice.plan.clone());
    let operation = Operation { action, plan, parameters: parameters.stamps.clone(), ..Operation::default() };
    round.await_retry(&choice.broker, &operation)?;
    let body = match action {
        Action::Create => creation(round, &choice, parameters).await?,
        _ => update(round, &choice, parameters).await?,
    };
    let url = round.send(&choice.broker, operation, Some(body)).await?.map(|reply| reply.text("dashboard_url"));
    url.into_iter().filter(|url| !url.is_empty()).for_each(|url| round.status.dashboard_url = url);
    Ok(())
}

/// An operation that is stored and not accepted may have been sent.
fn is_in_doubt(record: &Record) -> bool {
    record.in_doubt || record.operation.is_some()
}

fn at_rest(round: &mut Round<'_, Record>) -> End {
    round.status.failure = None;
    let Record { service, plan, unusable, .. } = &round.status;
    End::Report(match (unusable, round.notices.first()) {
        (true, _) => {
            State::Stalled.because("Unusable", "its broker says that it is unusable, until an update mends it")
        }
        (false, Some(withdrawal)) => State::Ready.because("Provisioned", &withdrawal.message),
        (false, None) => State::Ready.because("Provisioned", format!("service {}, plan {}", service.name, plan.name)),
    })
}

async fn creation(round: &Round<'_, Record>, choice: &Choice, parameters: Gathered) -> Result<Value, End> {
    let schemas = parameters::schemas_of(&choice.broker, &choice.plan.id).await;
    parameters::check(round.reader, &choice.broker, schemas.create, &parameters.values).await?;
    let context = round.context().await?;
    let mut body = json!({
        "service_id": choice.service.id,
        "plan_id": choice.plan.id,
        "organization_guid": context["clusterid"],
        "space_guid": round.uid_of(&round.live.key.namespace).await?,
        "context": context,
    });
    if !parameters.values.is_empty() {
        body["parameters"] = parameters.values.into();
    }
    Ok(body)
}

async fn update(round: &Round<'_, Record>, choice: &Choice, parameters: Gathered) -> Result<Value, End> {
    let (record, plan) = (&round.status, &choice.plan);
    let mut body = json!({"service_id": record.service.id, "previous_values": {"plan_id": record.plan.id}});
    // A broker may refuse any mention of a plan that it has withdrawn.
    if plan.id != record.plan.id || (is_in_doubt(record) && round.notices.is_empty()) {
        body["plan_id"] = plan.id.as_str().into();
    }
    if !parameters.values.is_empty() || !record.parameters.is_empty() || is_in_doubt(record) {
        let schemas = parameters::schemas_of(&choice.broker, &plan.id).await;
        let values = parameters.for_update(&record.parameters, &schemas);
        parameters::check(round.reader, &choice.broker, schemas.update, &values).await?;
        body["parameters"] = values.into();
    }
    body["context"] = round.context().await?;
    Ok(body)
}

async fn provide(round: &mut Round<'_, Record>, secret: &str) -> Result<(), End> {
    if round.reader.secret(secret).await?.is_none() {
        return Err(State::Working.because("SecretMissing", format!("waiting for the Secret {secret}")).into());
    } else if !round.status.created {
        let conditions = std::mem::take(&mut round.status.conditions);
        round.status = Record { id: round.live.uid.clone(), created: true, conditions, ..Record::default() };
    }
    Err(State::Ready.because("Provided", format!("its credentials are in the Secret {secret}")).into())
}

async fn leave(round: &mut Round<'_, Record>) -> Result<(), End> {
    if round.status.id.is_empty() {
        return Err(End::Release);
    }
    let mut bound = Vec::new();
    for live in round.reader.list(BINDING, &round.live.key.namespace).await? {
        let Binding { metadata, status, .. } = live.decode().map_err(ApiError::from)?;
        bound.extend((!status.id.is_empty() && status.instance_id == round.status.id).then_some(metadata.name));
    }
    if !bound.is_empty() {
        let message = format!("it goes once these bindings are deleted and have gone: {}", summary(&bound));
        return Err(State::Working.because("WaitingForBindings", message).into());
    } else if round.status.broker.is_empty() {
        return Err(End::Release);
    }
    round.remove().await
}
