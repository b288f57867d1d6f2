//! Takes a `ServiceBinding` to what its spec says.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::credentials::{self, Target};
use super::parameters::{self, Gathered};
use super::protocol::{Effect, Fault, Reply};
use super::round::{End, Memory, Report, Round, State, now, validate};
use super::world::Reader;
use super::{digest, operation};
use crate::cluster::ApiError;
use crate::model::live::Live;
use crate::model::services::{Action, BindingSpec, INSTANCE, Instance, Operation, Record};

/// What a broker may answer with besides credentials. They are Cloud Foundry's.
const UNUSED: [&str; 3] = ["syslog_drain_url", "route_service_url", "volume_mounts"];
const REBIND: &str = "to get new credentials, give the binding a new name, or delete it";

pub async fn round(reader: Reader<'_>, live: Arc<Live>, memory: &mut Memory) -> Result<(), ApiError> {
    Round::run(reader, live, memory, step).await
}

/// Returns if it has asked the broker something, so that the record is another now.
async fn step(round: &mut Round<'_, Record>, spec: &BindingSpec) -> Result<(), End> {
    round.heed_abandonment()?;
    let instance = round.reader.neighbour(INSTANCE, &spec.instance_ref.name);
    let instance = instance.map(|live| live.decode::<Instance>()).transpose().map_err(ApiError::from)?;
    if let Some(instance) = instance.as_ref().filter(|it| it.status.id == round.status.instance_id) {
        // A broker may know no more of the plan that the instance has left.
        (round.status.service, round.status.plan) = (instance.status.service.clone(), instance.status.plan.clone());
    }
    let (target, parameters) =
        (Target::find(round, spec).await?, Gathered::read(round.reader, spec.parameters()).await?);
    let (values, record) = (target.values(), &mut round.status);
    if target.is_intact() && !record.created {
        // The Secret was written, and the status was not. Pods may have these credentials, so they must not be revoked.
        (record.created, record.has_credentials, record.operation) = (true, !values.is_empty(), None);
    }
    let is_in_sight = parameters.ensure_whole().is_ok() && (target.is_intact() || !record.has_credentials);
    round.memory.secrets.add(values.into_iter().chain(parameters.secrets.clone()));
    round.memory.secrets.note_sight(is_in_sight);
    round.memory.credentials.take_if(|(id, _)| *id != round.status.id);
    if let Some(operation) = round.unfinished() {
        return round.resume(operation).await;
    } else if round.live.deleting && !round.status.id.is_empty() && !round.status.broker.is_empty() {
        return round.remove().await;
    } else if round.live.deleting {
        target.delete(round).await?;
        return Err(End::Release);
    }
    validate(spec)?;
    let stamp = digest(&json!([spec.instance_ref.name, target.name, spec.parameters, spec.parameters_from]));
    if round.status.created && round.status.bound_spec != stamp {
        let message = "a binding cannot be changed once it is made; undo that, or give it a new name";
        return Err(State::Stalled.because("Immutable", message).into());
    }
    let instance = usable(instance, spec, &round.status)?;
    target.ensure_free()?;
    round.hold().await?;
    if !round.status.created {
        let Record { id, broker, service, plan, .. } = instance.status.clone();
        let record = &mut round.status;
        (record.instance_id, record.broker, record.service, record.plan, record.bound_spec) =
            (id, broker, service, plan, stamp);
    }
    if round.status.broker.is_empty() {
        copy(round, spec, &instance).await?;
    } else if !round.status.created {
        return bind(round, parameters).await;
    } else if round.memory.credentials.is_none() && !target.is_intact() {
        return restore(round, parameters).await;
    }
    if let Some((_, data)) = &round.memory.credentials {
        target.write(round, data).await?;
        round.memory.credentials = None;
    }
    Err(at_rest(round, &target.name).into())
}

/// The instance, if the binding can be made on it, or has been.
fn usable(instance: Option<Instance>, spec: &BindingSpec, record: &Record) -> Result<Instance, Report> {
    let name = &spec.instance_ref.name;
    let wait = |what: &str| Err(State::Working.because("WaitingForInstance", format!("the instance {name} {what}")));
    match instance {
        Some(it) if record.created && it.status.id == record.instance_id => Ok(it),
        other if !record.id.is_empty() && other.as_ref().is_none_or(|it| it.status.id != record.instance_id) => {
            Err(State::Stalled.because(
                "InstanceGone",
                format!("{name} is not the instance that it was made for, or is gone; {REBIND}"),
            ))
        }
        None => wait("does not exist in this namespace"),
        Some(it) if it.metadata.deletion_timestamp.is_some() => wait("is being deleted"),
        Some(it) if !it.status.created || it.status.unusable => wait("is not ready"),
        Some(it) if it.status.operation.as_ref().is_some_and(|it| it.accepted) => wait("is being updated"),
        Some(it) => Ok(it),
    }
}

fn at_rest(round: &mut Round<'_, Record>, secret: &str) -> Report {
    round.status.failure = None;
    let mut message = match round.status.has_credentials || round.status.broker.is_empty() {
        true => format!("its credentials are in the Secret {secret}"),
        false => format!("the broker gave no credentials, so the Secret {secret} is empty"),
    };
    if let Some(time) = round.status.expires_at {
        if !round.awaits(time) {
            return State::Stalled.because("Expired", format!("its credentials expired at {time}; {REBIND}"));
        }
        message += &format!(", and expire at {time}");
    }
    if !round.status.unused.is_empty() {
        message += &format!("; nothing acts on the broker's {}", round.status.unused.join(" and "));
    }
    State::Ready.because("Bound", message)
}

/// For a user-provided instance. The copy follows its source.
async fn copy(round: &mut Round<'_, Record>, spec: &BindingSpec, instance: &Instance) -> Result<(), End> {
    if !spec.parameters().is_empty() {
        let message = "a user-provided instance has no broker to take parameters; remove them";
        return Err(State::Stalled.because("InvalidParameters", message).into());
    }
    let source = instance.spec.user_provided.as_ref().map(|it| it.secret_ref.name.as_str()).filter(|it| !it.is_empty());
    let secret = if let Some(name) = source { round.reader.secret(name).await? } else { None };
    let missing = || State::Working.because("SecretMissing", "waiting for the Secret that its instance names");
    let data = credentials::of_secret(&*secret.ok_or_else(missing)?);
    if !round.status.created {
        (round.status.id, round.status.created) = (round.live.uid.clone(), true);
    }
    round.memory.credentials = Some((round.status.id.clone(), data));
    Ok(())
}

async fn body(round: &Round<'_, Record>, parameters: Gathered) -> Result<Value, End> {
    parameters.ensure_whole()?;
    let mut body = json!({
        "service_id": round.status.service.id,
        "plan_id": round.status.plan.id,
        // A namespace is the nearest that Kubernetes has to what the protocol calls an app.
        "bind_resource": {"app_guid": round.uid_of(&round.live.key.namespace).await?},
        "context": round.context().await?,
    });
    if !parameters.values.is_empty() {
        body["parameters"] = parameters.values.into();
    }
    Ok(body)
}

async fn bind(round: &mut Round<'_, Record>, parameters: Gathered) -> Result<(), End> {
    let (broker, record) = (round.broker()?, &round.status);
    let service = broker.status.service(&record.service.id);
    if service.and_then(|it| it.plan(&record.plan.id)).is_some_and(|plan| !plan.bindable) {
        let message = format!("the plan {} of {} takes no bindings", record.plan.name, record.service.name);
        return Err(State::Stalled.because("NotBindable", message).into());
    }
    parameters.ensure_whole()?;
    let operation =
        Operation { plan: record.plan.clone(), parameters: parameters.stamps.clone(), ..Operation::default() };
    round.await_retry(&broker, &operation)?;
    let schemas = parameters::schemas_of(&broker, &operation.plan.id).await;
    parameters::check(round.reader, &broker, schemas.bind, &parameters.values).await?;
    round.status.retrievable = service.is_some_and(|it| it.bindings_retrievable);
    let body = body(round, parameters).await?;
    // An answer of "it exists" that has no credentials does not say that there are none.
    match round.send(&broker, operation, Some(body)).await? {
        Some(reply) if reply.code == 201 || (reply.code == 200 && reply.field("credentials").is_object()) => {
            take(round, &reply);
        }
        _ => {}
    }
    Ok(())
}

/// Gets the credentials of a binding that exists. Pods may be using them, so no failure here leads to a deletion.
async fn restore(round: &mut Round<'_, Record>, parameters: Gathered) -> Result<(), End> {
    let broker = round.broker()?;
    let stamp = round.await_retry(&broker, &Operation { action: Action::Update, ..Operation::default() })?;
    let answer = if round.status.retrievable {
        round.call(&broker, Method::GET, None, None).await?
    } else {
        let body = body(round, parameters).await?;
        // From an outdated copy, this could make a binding again that has been deleted.
        round.save().await?;
        round.call(&broker, Method::PUT, None, Some(body)).await?
    };
    let has_credentials = |reply: &Reply| match reply.field("credentials") {
        Value::Null => round.status.retrievable && !round.status.has_credentials && reply.body.is_some(),
        other => other.is_object(),
    };
    let mut fault = match answer {
        Ok(reply) if matches!(reply.code, 200 | 201) && has_credentials(&reply) => {
            take(round, &reply);
            return Ok(());
        }
        Ok(reply) if reply.code < 300 => Fault::lasting(Effect::None, "the broker does not give them again".into()),
        Ok(reply) => reply.fault(),
        Err(fault) => fault,
    };
    let advice = if fault.is_lasting { format!("; {REBIND}") } else { String::new() };
    fault.message = format!("its Secret lacks the credentials, and {}{advice}", fault.message);
    round.status.failure = Some(operation::failure(round.status.failure.as_ref(), &fault, &stamp, now()));
    Ok(())
}

fn take(round: &mut Round<'_, Record>, reply: &Reply) {
    let data = credentials::of_broker(reply.field("credentials"));
    round.status.has_credentials = !data.is_empty();
    round.memory.credentials = Some((round.status.id.clone(), data));
    round.memory.secrets = reply.secrets.clone();
    round.memory.secrets.note_sight(true);
    round.status.expires_at = serde_json::from_value(reply.field("metadata")["expires_at"].clone()).ok();
    let is_given = |name: &&str| ![Value::Null, json!([]), json!("")].contains(reply.field(name));
    round.status.unused = UNUSED.into_iter().filter(is_given).map(str::to_owned).collect();
}
