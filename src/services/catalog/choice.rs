//! Finds the service and the plan that an instance asks for. Once found, each is followed by its id.

use std::sync::Arc;

use crate::model::problem::closest;
use crate::model::services::{Broker, BrokerStatus, InstanceSpec, Listed, Pin, Plan, Record, Service};
use crate::services::round::{Report, State};

const MOST_NAMES: usize = 30;

pub struct Choice {
    pub broker: Arc<Broker>,
    pub service: Pin,
    pub plan: Pin,
}

fn refuse<T>(reason: &str, message: String) -> Result<T, Report> {
    Err(State::Stalled.because(reason, message))
}

/// How well a word names it, if at all; the lowest is best. One that is on offer goes before any that is not.
fn rank(it: &impl Listed, word: &str) -> Option<(bool, usize)> {
    let ways = [it.id() == word, it.name() == word, it.former_names().iter().any(|name| name == word)];
    Some((it.is_removed(), ways.iter().position(|fits| *fits)?))
}

fn best<'a, T: Listed>(all: &'a [T], word: &str) -> Option<&'a T> {
    all.iter().filter_map(|it| Some((rank(it, word)?, it))).min_by_key(|(rank, _)| *rank).map(|(_, it)| it)
}

fn pin(it: &impl Listed, asked: &str) -> Pin {
    Pin { id: it.id().to_owned(), name: it.name().to_owned(), asked: asked.to_owned() }
}

/// What there is in place of `word`.
fn offer<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> String {
    let mut names = Vec::from_iter(names);
    names.sort_unstable();
    names.dedup();
    let guess = closest(word, names.iter().copied()).filter(|it| *it != word && !word.is_empty());
    let guess = guess.map(|meant| format!("did you mean {meant}? ")).unwrap_or_default();
    match names.len() {
        0 => "none is on offer".to_owned(),
        1..=MOST_NAMES => format!("{guess}on offer: {}", names.join(", ")),
        _ => format!("{guess}on offer: {}, and more that `windlass catalog` lists", names[..MOST_NAMES].join(", ")),
    }
}

fn live<T: Listed>(all: &[T]) -> impl Iterator<Item = &T> {
    all.iter().filter(|it| !it.is_removed())
}

/// Brings the record's names up to date. Gives a reason and a message if what it is on has left the catalog.
pub fn follow(record: &mut Record, catalog: &BrokerStatus) -> Option<(&'static str, String)> {
    let service = catalog.service(&record.service.id);
    let plan = service.and_then(|it| it.plan(&record.plan.id));
    service.inspect(|it| record.service.name.clone_from(&it.name));
    plan.inspect(|it| record.plan.name.clone_from(&it.name));
    let (reason, what) = match (service, plan) {
        // A broker that has never been listed has withdrawn nothing.
        _ if !record.created || catalog.listed_at.is_none() => return None,
        (Some(Service { removed: false, .. }), Some(Plan { removed: false, .. })) => return None,
        (Some(Service { removed: false, .. }), _) => ("PlanRemoved", format!("plan {}", record.plan.name)),
        _ => ("ServiceRemoved", format!("service {}", record.service.name)),
    };
    Some((reason, format!("its {what} has left the catalog of broker {}; it keeps working", record.broker)))
}

/// For an instance that no broker has.
pub fn choose(spec: &InstanceSpec, record: &Record, brokers: &[Arc<Broker>]) -> Result<Choice, Report> {
    let is_asked = |broker: &&Arc<Broker>| spec.broker.is_empty() || spec.broker == broker.metadata.name;
    let open = Vec::from_iter(brokers.iter().filter(is_asked).filter(|it| it.metadata.deletion_timestamp.is_none()));
    let is_pinned =
        |broker: &&&Arc<Broker>| broker.metadata.name == record.broker && record.service.asked == spec.service;
    let pinned = open.iter().find(is_pinned).and_then(|it| Some((*it, it.status.service(&record.service.id)?)));
    let (broker, service) = match pinned.filter(|(_, service)| !service.removed) {
        Some(found) => found,
        None => find_service(spec, &open, brokers)?,
    };
    let pinned = service.plan(&record.plan.id).filter(|it| !it.removed && record.plan.asked == spec.plan);
    let plan = pinned.map_or_else(|| find_plan(service, &spec.plan), Ok)?;
    Ok(Choice { broker: broker.clone(), service: pin(service, &spec.service), plan: pin(plan, &spec.plan) })
}

fn find_service<'a>(
    spec: &InstanceSpec,
    open: &[&'a Arc<Broker>],
    all: &[Arc<Broker>],
) -> Result<(&'a Arc<Broker>, &'a Service), Report> {
    let (word, names) = (&spec.service, |all: &mut dyn Iterator<Item = &Arc<Broker>>| {
        Vec::from_iter(all.map(|it| it.metadata.name.clone()))
    });
    let mut found = Vec::from_iter(open.iter().filter_map(|it| Some((*it, best(&it.status.services, word)?))));
    let lowest = found.iter().map(|(_, service)| rank(*service, word)).min();
    found.retain(|(_, service)| Some(rank(*service, word)) == lowest);
    let others = || offer(word, open.iter().flat_map(|it| live(&it.status.services)).map(Listed::name));
    let is_going = |it: &&Arc<Broker>| it.metadata.deletion_timestamp.is_some();
    match found[..] {
        [(_, service), ..] if service.removed => {
            refuse("ServiceRemoved", format!("the service {word} has left the catalog; {}", others()))
        }
        [only] => Ok(only),
        [_, ..] => {
            let names = names(&mut found.iter().map(|(broker, _)| *broker)).join(", ");
            refuse("AmbiguousService", format!("several brokers offer {word}; name one in spec.broker: {names}"))
        }
        [] if let Some(going) = all.iter().filter(is_going).find(|it| best(&it.status.services, word).is_some()) => {
            let message = format!("the broker {} is being deleted, and takes no new instance", going.metadata.name);
            Err(State::Working.because("WaitingForBroker", message))
        }
        [] if open.is_empty() && spec.broker.is_empty() => {
            Err(State::Working.because("WaitingForBroker", "no broker is registered; that takes an administrator"))
        }
        [] if open.is_empty() => {
            let others = all.iter().filter(|it| !is_going(it));
            let others = offer(&spec.broker, others.map(|it| it.metadata.name.as_str()));
            Err(State::Working.because("WaitingForBroker", format!("there is no broker {}; {others}", spec.broker)))
        }
        [] => {
            // The same commit may have brought the broker, and even its Deployment.
            let is_coming = |it: &&Arc<Broker>| {
                let is_failing = it.status.conditions.iter().any(|it| it.r#type == "Stalled");
                it.status.observed_generation < it.metadata.generation || (it.status.listed_at.is_none() && !is_failing)
            };
            let (coming, message) = (
                names(&mut open.iter().copied().filter(is_coming)),
                format!("there is no service {word}; {}", others()),
            );
            match coming.is_empty() {
                true => refuse("UnknownService", message),
                false => {
                    let message = format!("waiting for the catalog of {}; so far {message}", coming.join(", "));
                    Err(State::Working.because("WaitingForBroker", message))
                }
            }
        }
    }
}

/// One that takes new instances.
fn find_plan<'a>(service: &'a Service, word: &str) -> Result<&'a Plan, Report> {
    let (name, others) = (&service.name, offer(word, live(&service.plans).map(Listed::name)));
    match (&Vec::from_iter(live(&service.plans))[..], best(&service.plans, word)) {
        ([only], _) if word.is_empty() => Ok(only),
        _ if word.is_empty() => refuse("PlanRequired", format!("name a plan of {name} in spec.plan; {others}")),
        (_, Some(plan)) if !plan.removed => Ok(plan),
        (_, Some(_)) => refuse("PlanRemoved", format!("the plan {word} of {name} has left the catalog; {others}")),
        (_, None) => refuse("UnknownPlan", format!("the service {name} has no plan {word}; {others}")),
    }
}

/// For an instance that the broker has, or may have. It needs no catalog until its spec names something else.
pub fn keep(spec: &InstanceSpec, record: &Record, broker: Arc<Broker>) -> Result<Choice, Report> {
    let service = broker.status.service(&record.service.id);
    let is_same = spec.service == record.service.asked || service.is_some_and(|it| rank(it, &spec.service).is_some());
    if !is_same || !(spec.broker.is_empty() || spec.broker == record.broker) {
        let made = format!("it was made as {} of broker {}", record.service.name, record.broker);
        return refuse("Immutable", format!("{made}, which cannot change; undo that, or give it a new name"));
    }
    let present = service.and_then(|it| it.plan(&record.plan.id));
    let names_present = || service.and_then(|it| best(&it.plans, &spec.plan)).is_some_and(|it| it.id == record.plan.id);
    let plan = if spec.plan == record.plan.asked || spec.plan.is_empty() || names_present() {
        Pin { asked: spec.plan.clone(), ..record.plan.clone() }
    } else if record.created && present.is_some_and(|it| !it.changeable) {
        // A slip in the name is the likelier cause, so that is told first.
        service.map(|it| find_plan(it, &spec.plan)).transpose()?;
        let message = format!(
            "its broker lets no instance leave the plan {}; undo that, or give it a new name",
            record.plan.name
        );
        return refuse("Immutable", message);
    } else {
        let gone =
            || State::Stalled.because("ServiceRemoved", "its service is not in the catalog, so its plan cannot change");
        pin(find_plan(service.ok_or_else(gone)?, &spec.plan)?, &spec.plan)
    };
    Ok(Choice { broker, service: Pin { asked: spec.service.clone(), ..record.service.clone() }, plan })
}
