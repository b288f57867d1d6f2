//! Keeps a `ServiceBroker`'s catalog, on the same kind of schedule as a repository's polls.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::catalog::{self, Fetched, Uses};
use super::operation::after;
use super::protocol::{self, Call, Effect, Fault};
use super::round::{End, Memory, PATIENCE, Report, Round, State, now, validate};
use super::world::Reader;
use crate::cluster::ApiError;
use crate::model::condition::summary;
use crate::model::live::Live;
use crate::model::names::RELIST;
use crate::model::services::{BINDING, Broker, BrokerSpec, BrokerStatus, INSTANCE, Login, Object, Record};
use crate::schedule::{Outcome, Schedule, Urgency};
use crate::task::blocking;

type Used = Object<serde::de::IgnoredAny, Record>;

pub async fn round(reader: Reader<'_>, live: Arc<Live>, memory: &mut Memory) -> Result<(), ApiError> {
    let (mut round, spec) = Round::begin(reader, live, memory)?;
    let end = look(&mut round, spec).await.map_or_else(|end| end, End::Report);
    // If the result was not stored, the schedule must not go by it.
    round.finish(end).await.inspect_err(|_| memory.relists = None)
}

async fn look(round: &mut Round<'_, BrokerStatus>, spec: BrokerSpec) -> Result<Report, End> {
    let home = &round.reader.world.home;
    if round.live.key.namespace != *home {
        let message = format!("only administrators register brokers, in the namespace {home}");
        return Ok(State::Stalled.because("NotRegistered", message));
    } else if round.live.deleting {
        return leave(round).await;
    }
    round.hold().await?;
    let asked = round.metadata.annotations.get(RELIST).cloned().unwrap_or_default();
    let is_asked = asked != round.status.relisted || round.metadata.generation != round.status.observed_generation;
    validate(&spec).inspect_err(|_| round.status.relisted.clone_from(&asked))?;
    if catalog::has_removed(&round.status) {
        let uses = uses(round);
        catalog::sweep(&mut round.status, &uses);
    }
    let login = match spec.login() {
        Some(Login::Basic(name) | Login::Bearer(name)) => round.reader.secret(name).await?,
        None => None,
    };
    let login = login.map(|live| live.resource_version.clone());
    let may_be_mended =
        std::mem::replace(&mut round.memory.login, login) != round.memory.login && !round.status.is_ready();

    let (interval, mut schedule) =
        (spec.interval().unwrap_or_default(), round.memory.relists.take().unwrap_or_else(|| resumed(&round.status)));
    if may_be_mended {
        schedule.ask(Urgency::Now, Instant::now());
    }
    let mut report = standing(&round.status);
    if is_asked || schedule.due(interval).is_some_and(|due| due <= Instant::now()) {
        schedule.begin(Instant::now());
        report = relist(round, spec).await?;
        schedule.end(if report.state == State::Ready { Outcome::Success } else { Outcome::Failure }, Instant::now());
        round.status.relisted = asked;
    }
    schedule.due(interval).into_iter().for_each(|due| round.wake_at(due));
    round.memory.relists = Some(schedule);
    Ok(report)
}

/// The interval counts from the last success, whichever process had it.
fn resumed(status: &BrokerStatus) -> Schedule {
    let (mut schedule, now) = (Schedule::default(), Instant::now());
    let age = status.listed_at.filter(|_| status.is_ready()).map(|time| Timestamp::now().duration_since(time.0));
    match age.and_then(|age| now.checked_sub(age.try_into().unwrap_or_default())) {
        Some(then) => schedule.end(Outcome::Success, then),
        None => schedule.ask(Urgency::Now, now),
    }
    schedule
}

/// What the last attempt reported.
fn standing(status: &BrokerStatus) -> Report {
    let is_stalled = status.conditions.iter().any(|it| it.r#type == "Stalled");
    let state = if status.is_ready() {
        State::Ready
    } else if is_stalled {
        State::Stalled
    } else {
        State::Working
    };
    let (reason, message) = status.ready().map(|it| (it.reason.clone(), it.message.clone())).unwrap_or_default();
    Report { state, reason, message }
}

async fn relist(round: &mut Round<'_, BrokerStatus>, spec: BrokerSpec) -> Result<Report, ApiError> {
    let broker = Broker { metadata: round.metadata.clone(), spec, ..Broker::default() };
    let fetched = match protocol::send(round.reader, &broker, Call::catalog()).await? {
        Ok(reply) if reply.code == 200 && reply.body.is_some() => {
            let malformed = |why: String| Fault::lasting(Effect::None, format!("the broker's catalog {why}"));
            blocking(move || Fetched::read(&reply)).await.map_err(malformed)
        }
        Ok(reply) => Err(reply.fault()),
        Err(fault) => Err(fault),
    };
    let taken = fetched.and_then(|fetched| {
        let (notices, uses) = (fetched.notices.clone(), uses(round));
        catalog::take(&mut round.status, fetched, &uses)
            .map(|()| notices)
            .map_err(|why| Fault::lasting(Effect::None, why))
    });
    Ok(match taken {
        Ok(notices) => {
            round.status.listed_at = Some(now());
            let count = round.status.services.iter().filter(|it| !it.removed).count();
            let offer = format!("it offers {count} service{}", if count == 1 { "" } else { "s" });
            State::Ready.because("Listed", summary([&offer].into_iter().chain(&notices)))
        }
        Err(fault) => {
            let since = round.status.ready().filter(|_| !round.status.is_ready()).map(|it| it.last_transition_time);
            let is_lasting = fault.is_lasting || since.is_some_and(|since| now() >= after(since, PATIENCE));
            if is_lasting { State::Stalled } else { State::Working }.because("ListFailed", fault.message)
        }
    })
}

/// The plans that instances are on, or are moving to.
fn uses(round: &Round<'_, BrokerStatus>) -> Uses {
    let mut uses = HashSet::new();
    for Used { status, .. } in round.reader.all(INSTANCE).iter().filter_map(|live| live.decode().ok()) {
        if status.broker == round.live.key.name && !status.id.is_empty() {
            let plans = [status.plan].into_iter().chain(status.operation.map(|it| it.plan));
            uses.extend(plans.map(|plan| (status.service.id.clone(), plan.id)));
        }
    }
    uses
}

/// Without its broker, nothing of it could be deleted.
async fn leave(round: &Round<'_, BrokerStatus>) -> Result<Report, End> {
    let mut users = Vec::new();
    for kind in [INSTANCE, BINDING].into_iter().filter(|_| !round.is_abandoned()) {
        for live in round.reader.list(kind, "").await?.iter().filter(|it| round.reader.world.serves(&it.key)) {
            let Used { status, .. } = live.decode().map_err(ApiError::from)?;
            users.extend((status.broker == round.live.key.name && !status.id.is_empty()).then(|| live.key.to_string()));
        }
    }
    if users.is_empty() {
        return Err(End::Release);
    }
    Ok(State::Working.because(
        "InUse",
        format!(
            "it goes once these have gone: {}. {}; they go on when it is registered again",
            summary(&users),
            round.way_out()
        ),
    ))
}
