use std::sync::Arc;

use serde_json::{Value, json};

use super::choice::{choose, follow, keep};
use super::*;
use crate::model::meta::Time;
use crate::model::services::{Broker, Record};
use crate::services::protocol::Reply;
use crate::services::secrets::Secrets;

fn read(body: Value) -> Result<Fetched, String> {
    Fetched::read(&Reply { code: 200, body: Some(body), secrets: Secrets::none(), ..Reply::default() })
}

/// From text such as `s=db: p=small q=large; t=cache: r=tiny`.
fn fetched(text: &str) -> Fetched {
    let entry = |word: &str| word.trim().split_once('=').map(|(id, name)| json!({"id": id, "name": name})).unwrap();
    let service = |text: &str| {
        let (head, plans) = text.split_once(':').unwrap();
        let mut service = entry(head);
        service["plan_updateable"] = (service["name"] != "fixed").into();
        service["plans"] = plans.split_whitespace().map(entry).collect();
        service
    };
    read(json!({"services": Vec::from_iter(text.split_terminator(';').map(service))})).unwrap()
}

fn uses(pairs: &[(&str, &str)]) -> Uses {
    pairs.iter().map(|(service, plan)| (service.to_string(), plan.to_string())).collect()
}

/// One that has listed each of these in turn, while `s`/`p` was in use.
fn broker(name: &str, lists: &[&str]) -> Arc<Broker> {
    let mut broker = Broker::default();
    broker.metadata.name = name.into();
    for list in lists {
        take(&mut broker.status, fetched(list), &uses(&[("s", "p")])).unwrap();
        broker.status.listed_at = Some(Time::default());
    }
    broker.into()
}

fn names(status: &BrokerStatus) -> String {
    let mark = |is_removed| if is_removed { "-" } else { "" };
    let plans = status.services.iter().flat_map(|service| {
        service
            .plans
            .iter()
            .map(|it| format!("{}{}/{}{}", mark(service.removed), service.name, mark(it.removed), it.name))
    });
    Vec::from_iter(plans).join(" ")
}

/// The ids, or the reason and the message.
fn choice(spec: Value, record: &Record, brokers: &[Arc<Broker>]) -> String {
    let spec = serde_json::from_value(spec).unwrap();
    match if record.created { keep(&spec, record, brokers[0].clone()) } else { choose(&spec, record, brokers) } {
        Ok(it) => format!("{}/{}/{}", it.broker.metadata.name, it.service.id, it.plan.id),
        Err(it) => format!("{:?} {}: {}", it.state, it.reason, it.message),
    }
}

fn provisioned(spec: Value, list: &str) -> Record {
    let chosen =
        choose(&serde_json::from_value(spec).unwrap(), &Record::default(), &[broker("a", &[list])]).ok().unwrap();
    Record {
        id: "1".into(),
        created: true,
        broker: "a".into(),
        service: chosen.service,
        plan: chosen.plan,
        ..Record::default()
    }
}

#[test]
fn what_vanishes_stays_only_while_it_is_used() {
    let first = "s=db: p=small q=large; t=cache: r=tiny";
    assert_eq!(names(&broker("a", &[first, "s=db: x=new"]).status), "db/new db/-small");
    assert_eq!(names(&broker("a", &[first, "", first]).status), "db/small db/large cache/tiny");
    let mut status = broker("a", &[first, ""]).status.clone();
    assert_eq!(names(&status), "-db/-small");
    sweep(&mut status, &uses(&[]));
    assert_eq!(status.services, []);
}

#[test]
fn a_new_instance_gets_what_it_names_or_a_list_of_what_there_is() {
    let all = [
        broker("a", &["s=db: p=small q=large; t=cache: r=tiny", "s=sql: q=large x=huge; t=cache: r=tiny"]),
        broker("b", &["u=cache: v=tiny"]),
    ];
    let cases = [
        (json!({"service": "sql", "plan": "huge"}), "a/s/x"),
        (json!({"service": "db", "plan": "q"}), "a/s/q"),
        (json!({"service": "cache", "broker": "b"}), "b/u/v"),
        (
            json!({"service": "cache"}),
            "Stalled AmbiguousService: several brokers offer cache; name one in spec.broker: a, b",
        ),
        (
            json!({"service": "cach"}),
            "Stalled UnknownService: there is no service cach; did you mean cache? on offer: cache, sql",
        ),
        (json!({"service": "sql"}), "Stalled PlanRequired: name a plan of sql in spec.plan; on offer: huge, large"),
        (
            json!({"service": "sql", "plan": "x1"}),
            "Stalled UnknownPlan: the service sql has no plan x1; on offer: huge, large",
        ),
        (
            json!({"service": "sql", "plan": "small"}),
            "Stalled PlanRemoved: the plan small of sql has left the catalog; on offer: huge, large",
        ),
        (json!({"service": "sql", "broker": "c"}), "Working WaitingForBroker: there is no broker c; on offer: a, b"),
    ];
    for (spec, expected) in cases {
        assert_eq!(choice(spec, &Record::default(), &all), expected);
    }
    let new = |brokers: &[_]| choice(json!({"service": "db"}), &Record::default(), brokers);
    // A removed plan does not count, and a broker that has no catalog yet keeps only its own instances waiting.
    assert_eq!(new(&[broker("a", &["s=db: p=small", "s=db: q=large"]), broker("b", &[])]), "a/s/q");
    assert!(new(&[broker("b", &[])]).starts_with("Working WaitingForBroker: waiting for the catalog of b"));
    assert!(new(&[broker("a", &["s=db: p=small", ""])]).starts_with("Stalled ServiceRemoved"));
}

#[test]
fn an_instance_stays_on_its_ids_until_its_spec_changes() {
    let (first, named, unnamed) =
        ("s=db: p=small", json!({"service": "db", "plan": "small"}), json!({"service": "db"}));
    // Others have taken both of its names.
    let all = [broker("a", &[first, "s=sql: p=basic q=small; t=db: r=small"])];
    assert_eq!(choice(unnamed.clone(), &provisioned(unnamed, first), &all), "a/s/p");
    let mut record = provisioned(named.clone(), first);
    assert_eq!(choice(named.clone(), &record, &all), "a/s/p");
    assert_eq!(choice(json!({"service": "sql", "plan": "basic"}), &record, &all), "a/s/p");
    assert_eq!(choice(json!({"service": "sql", "plan": "q"}), &record, &all), "a/s/q");
    assert!(choice(json!({"service": "t"}), &record, &all).starts_with("Stalled Immutable"));
    assert_eq!(
        (follow(&mut record, &all[0].status), &*record.service.name, &*record.plan.name),
        (None, "sql", "basic")
    );

    for (later, reason) in [("s=db: q=small", "PlanRemoved"), ("", "ServiceRemoved")] {
        let all = [broker("a", &[first, later])];
        assert_eq!(choice(named.clone(), &record, &all), "a/s/p");
        assert_eq!(follow(&mut record, &all[0].status).unwrap().0, reason);
    }
    let fixed = "s=fixed: p=small q=large";
    let record = provisioned(json!({"service": "fixed", "plan": "small"}), fixed);
    let refusal = choice(json!({"service": "fixed", "plan": "large"}), &record, &[broker("a", &[fixed])]);
    assert!(refusal.starts_with("Stalled Immutable: its broker lets no instance leave"), "{refusal}");
}

#[test]
fn a_catalog_is_taken_whole_or_not_at_all() {
    let service = |plans: Value| json!({"services": [{"id": "s", "name": "db", "plans": plans}]});
    let cases = [
        (json!({}), "missing field `services`"),
        (json!({"services": null}), "services: invalid type"),
        (service(json!([{"name": "a"}])), "services[0].plans[0]: missing field `id`"),
        (service(json!([{"id": "", "name": "a"}])), "a plan whose id is empty"),
        (service(json!([{"id": "p", "name": "a"}, {"id": "q", "name": "a"}])), "two plans with the name"),
    ];
    for (body, text) in cases {
        let why = read(body).err().unwrap();
        assert!(why.contains(text), "{why}");
    }
    let schemas = json!({"service_instance": {"create": {"parameters": {"type": 1}}, "update": {"parameters": {}}}});
    let lenient = read(service(json!([{"id": "p", "name": "a", "free": null, "schemas": schemas}]))).unwrap();
    assert!(lenient.notices[0].starts_with("the service_instance.create schema of the plan a of db is not applied"));

    let mut status = BrokerStatus::default();
    take(&mut status, lenient, &uses(&[])).unwrap();
    take(&mut status, fetched(""), &uses(&[("s", "p")])).unwrap();
    assert_eq!(json!(schemas::unpack(&status.schemas)), json!({"p": {"create": null, "update": {}, "bind": null}}));
    let plans = (0..5000).map(|n| json!({"id": n.to_string(), "name": n.to_string(), "description": "d".repeat(300)}));
    let before = status.clone();
    assert!(take(&mut status, read(service(plans.collect())).unwrap(), &uses(&[])).unwrap_err().contains("over 1 MiB"));
    assert_eq!(status, before);
}

#[test]
fn packed_schemas_are_as_released() {
    let packed =
        "v1:H4sIAAAAAAACA6tWKlCyqlZKLkpNLEkFsUoqC4C0Un5SVmpyiVKtjlJpQQpYKq80J0dHKSkzL0XJqqSoNLW2FgATh6dzPAAAAA==";
    assert_eq!(
        json!(schemas::unpack(packed)),
        json!({"p": {"create": {"type": "object"}, "update": null, "bind": true}})
    );
}
