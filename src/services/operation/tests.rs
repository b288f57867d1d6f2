use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::model::services::Action::{Create, Delete, Mitigate, Update};
use crate::services::protocol::Reply;
use crate::services::secrets::Secrets;

fn reply(code: u16, body: &str) -> Reply {
    let parsed = serde_json::from_str(body).ok().filter(Value::is_object);
    Reply { code, body: parsed, is_empty: body.is_empty(), secrets: Secrets::none(), ..Reply::default() }
}

fn under_way(action: Action) -> Record {
    let operation = Some(Operation { action, ..Operation::default() });
    Record { id: "1".into(), created: matches!(action, Update | Delete), operation, ..Record::default() }
}

fn settle(record: &mut Record, is_first: bool, is_binding: bool, verdict: Verdict) {
    let operation = record.operation.clone().unwrap();
    Attempt { operation, is_first, is_binding, request: "r", now: Time::default() }.settle(record, verdict);
}

/// What the record has come to, in a word or two.
fn outcome(record: &Record) -> String {
    let what = match &record.operation {
        Some(operation) if operation.accepted => "poll".to_owned(),
        Some(operation) => format!("{:?}", operation.action).to_lowercase(),
        None if record.id.is_empty() => "nothing".to_owned(),
        None if record.in_doubt => "in doubt".to_owned(),
        None => "exists".to_owned(),
    };
    what + record.failure.as_ref().map_or("", |it| if it.lasting { "!" } else { "?" })
}

#[test]
fn answers_follow_the_specifications_table() {
    let busy = r#"{"error": "ConcurrencyError"}"#;
    let cases = [
        (Create, 200, "{}", "exists"),
        (Create, 201, "{}", "exists"),
        (Create, 202, r#"{"operation": null}"#, "poll"),
        (Create, 200, "<html>", "create!"),
        (Create, 201, "<html>", "mitigate!"),
        (Create, 201, r#"{"credentials": 1}"#, "mitigate!"),
        (Create, 202, r#"{"operation": 1}"#, "mitigate!"),
        (Create, 204, "", "mitigate!"),
        (Create, 302, "", "nothing!"),
        (Create, 400, "{}", "nothing!"),
        (Create, 408, "", "nothing?"),
        (Create, 409, "{}", "nothing!"),
        (Create, 410, "{}", "nothing!"),
        (Create, 422, busy, "nothing?"),
        (Create, 500, "{}", "mitigate?"),
        (Create, 504, "", "mitigate?"),
        (Update, 200, "{}", "exists"),
        (Update, 204, "", "exists!"),
        (Update, 422, "{}", "exists!"),
        (Update, 500, "{}", "exists?"),
        (Update, 504, "", "in doubt?"),
        (Delete, 200, "{}", "nothing"),
        (Delete, 200, "<html>", "exists!"),
        (Delete, 202, "{}", "poll"),
        (Delete, 404, "", "exists!"),
        (Delete, 410, "", "nothing"),
        (Delete, 500, "", "exists?"),
        (Mitigate, 410, "{}", "nothing"),
        (Mitigate, 400, "{}", "mitigate!"),
    ];
    for (action, code, body, expected) in cases {
        let mut record = under_way(action);
        settle(&mut record, true, false, reply(code, body).to_request(action));
        assert_eq!(outcome(&record), expected, "{action:?} {code} {body}");
    }
}

#[test]
fn polls_follow_the_specifications_table() {
    let [done, failed, working] = ["succeeded", "failed", "in progress"].map(|it| json!({"state": it}).to_string());
    let cases = [
        (Create, 200, &*done, "exists"),
        (Create, 200, &working, "poll"),
        (Create, 200, &failed, "mitigate!"),
        (Create, 200, "{}", "poll"),
        (Create, 410, &done, "poll"),
        (Create, 500, &failed, "poll"),
        (Update, 200, &failed, "exists!"),
        (Delete, 200, &failed, "exists!"),
        (Delete, 404, "", "exists?"),
        (Delete, 410, "", "nothing"),
    ];
    for (action, code, body, expected) in cases {
        let mut record = under_way(action);
        settle(&mut record, true, false, Verdict::Accepted("k".into()));
        let verdict = reply(code, body).to_poll(record.operation.as_ref().unwrap());
        settle(&mut record, true, false, verdict);
        assert_eq!(outcome(&record), expected, "{action:?} {code} {body}");
    }
}

#[test]
fn a_refusal_of_a_repeated_request_says_nothing_of_the_first() {
    for (code, is_binding, expected) in [(401, false, "create!"), (409, false, "poll"), (409, true, "mitigate?")] {
        let mut record = under_way(Create);
        settle(&mut record, false, is_binding, reply(code, "{}").to_request(Create));
        assert_eq!((outcome(&record).as_str(), record.id.as_str()), (expected, "1"));
    }
}

#[test]
fn an_id_is_kept_while_a_request_that_timed_out_may_still_make_it() {
    for (code, expected, id) in [(410, "create?", "1"), (200, "nothing?", "")] {
        let mut record = under_way(Create);
        settle(&mut record, true, false, Verdict::Failed(Fault::passing(Effect::Unknown, String::new())));
        settle(&mut record, false, false, reply(code, "{}").to_request(Mitigate));
        assert_eq!((outcome(&record).as_str(), record.id.as_str()), (expected, id));
    }
}

#[test]
fn a_conflict_with_a_broker_that_takes_no_polls_is_mitigated() {
    let mut record = under_way(Create);
    settle(&mut record, false, false, reply(409, "{}").to_request(Create));
    let verdict = reply(501, "").to_poll(record.operation.as_ref().unwrap());
    settle(&mut record, true, false, verdict);
    assert_eq!(outcome(&record), "mitigate?");
}

#[test]
fn an_update_with_no_answer_stays_in_doubt_until_one_succeeds() {
    let mut record = under_way(Update);
    for (code, expected) in [(504, "in doubt?"), (401, "in doubt!"), (500, "in doubt?"), (200, "exists")] {
        record.operation = under_way(Update).operation;
        settle(&mut record, true, false, reply(code, "{}").to_request(Update));
        assert_eq!(outcome(&record), expected);
    }
}

#[test]
fn the_broker_says_whether_to_repeat_an_update_and_whether_to_bind() {
    let mut record = under_way(Update);
    let body = r#"{"instance_usable": false, "update_repeatable": false}"#;
    settle(&mut record, true, false, reply(500, body).to_request(Update));
    assert_eq!((record.unusable, record.failure.as_ref().unwrap().retry_at), (true, None));
    record.operation = under_way(Update).operation;
    settle(&mut record, true, false, Verdict::Done);
    assert_eq!((record.unusable, record.failure), (false, None));
}

#[test]
fn failures_back_off_no_less_than_the_broker_asks_and_come_to_last() {
    let (mut fault, mut last, mut now) = (Fault::passing(Effect::None, String::new()), None, Time::default());
    let mut pauses = Vec::new();
    for _ in 0..8 {
        let next = last.insert(failure(last.as_ref(), &fault, "r", now));
        pauses.push((next.retry_at.unwrap().0.as_second() - now.0.as_second(), next.lasting));
        now = next.retry_at.unwrap();
    }
    assert_eq!(
        pauses,
        [(2, false), (4, false), (10, false), (28, false), (82, false), (244, false), (601, true), (601, true)]
    );
    fault.retry_after = Some(Duration::from_secs(90));
    let other = failure(last.as_ref(), &fault, "another request", now);
    assert_eq!((other.count, other.retry_at.unwrap().0.as_second() - now.0.as_second()), (1, 91));
}

#[test]
fn a_complaint_loses_known_values_and_any_that_looks_like_a_password() {
    let text = r#"p%40ss+1 or p@ss 1 at postgres://u:one1@h; password=two2, {"apiKey": "three 3"} token expired"#;
    let mut reply = reply(400, &json!({"description": text}).to_string());
    reply.secrets.add(["p@ss 1".into()]);
    let expected =
        r#"(hidden) or (hidden) at postgres://(hidden)@h; password=(hidden), {"apiKey": "(hidden)"} token expired"#;
    assert_eq!(reply.fault().message, format!("the broker answered HTTP 400 ({expected})"));
    reply.secrets = Secrets::default();
    assert!(reply.fault().message.ends_with("((hidden), as a Secret that it may quote is gone)"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

    /// Whatever a broker answers, nothing that was handed out is deleted or forgotten.
    #[test]
    fn only_a_deletion_ends_what_was_created(
        answers in prop::collection::vec((prop::sample::select(vec![200, 201, 202, 204, 400, 404, 409, 410, 422, 500, 504]), 0..4usize), 1..30),
        is_binding: bool,
    ) {
        let (mut record, mut handed_out) = (Record::default(), None);
        for (number, (code, body)) in answers.into_iter().enumerate() {
            let reply = reply(code, ["{}", "x", r#"{"state": "succeeded"}"#, r#"{"state": "failed"}"#][body]);
            let (is_first, action) = (record.operation.is_none(), if record.created { Update } else { Create });
            let Operation { action, accepted, .. } = *record.operation.get_or_insert(Operation { action, ..Default::default() });
            if record.id.is_empty() {
                record.id = number.to_string();
            }
            settle(&mut record, is_first, is_binding, if accepted { reply.to_poll(&Operation { action, ..Default::default() }) } else { reply.to_request(action) });
            if let Some(id) = &handed_out {
                prop_assert!(record.created && record.id == *id && action == Update, "{record:?}");
            }
            handed_out = record.created.then(|| record.id.clone());
        }
    }
}
