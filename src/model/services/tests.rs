use super::*;

fn problems(kind: &str, spec: Value) -> Vec<String> {
    let object = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    crate::model::lint::document(&object).problems.iter().map(ToString::to_string).collect()
}

#[test]
fn a_faulty_spec_is_told_by_its_field() {
    let secret = json!({"secretRef": {"name": "s"}});
    let cases = [
        (BROKER, json!({"url": "https://u:hush@b.example.com"}), "spec.url: holds a login"),
        (BROKER, json!({"url": "b.example.com"}), "spec.url: must be an http"),
        (BROKER, json!({"url": "https://b.example.com/v2/catalog"}), "spec.url: is the catalog's"),
        (BROKER, json!({"url": "http://b", "relistInterval": "often"}), "spec.relistInterval: not a duration"),
        (BROKER, json!({"url": "http://b", "relistInterval": "0s"}), "spec.relistInterval: must be at least"),
        (BROKER, json!({"url": "http://b", "auth": {"basic": secret, "bearer": secret}}), "spec.auth: give basic or"),
        (BROKER, json!({"url": "http://b", "caBundle": "LS0t"}), "spec.caBundle: must be PEM"),
        (INSTANCE, json!({}), "spec.service: is missing"),
        (INSTANCE, json!({"service": "a", "plans": "b"}), "spec.plans: "),
        (INSTANCE, json!({"plan": "a", "userProvided": secret}), "spec.plan: cannot go with userProvided"),
        (BINDING, json!({"instanceRef": {"name": "a"}, "secretName": "A"}), "spec.secretName: a name has"),
        ("ServiceInstanse", json!({}), "kind: did you mean `ServiceInstance`?"),
    ];
    for (kind, spec, start) in cases {
        let found = problems(kind, spec);
        assert!(found.len() == 1 && found[0].starts_with(start) && !found[0].contains("hush"), "{start}: {found:?}");
    }
    assert_eq!(problems(INSTANCE, json!({"service": "a", "parameters": {"any": {"thing": [1]}}})), [""; 0]);
}

#[test]
fn the_statuses_are_as_released() {
    let (time, pin) = ("2026-01-02T03:04:05Z", json!({"id": "p", "name": "small", "asked": "tiny"}));
    let conditions =
        json!([{"type": "Ready", "status": "True", "reason": "R", "message": "m", "lastTransitionTime": time}]);
    let record = json!({
        "observedGeneration": 2, "conditions": conditions, "id": "i", "created": true, "broker": "b",
        "service": pin, "plan": pin, "parameters": {"size": "0123"},
        "operation": {"action": "Mitigate", "since": time, "accepted": true, "presumed": true, "unclearSince": time, "key": "k", "note": "n", "plan": pin, "parameters": {"a": "1"}},
        "failure": {"message": "m", "count": 1, "since": time, "retryAt": time, "lasting": true, "request": "r"},
        "dashboardURL": "u", "inDoubt": true, "unusable": true, "instanceId": "j", "boundSpec": "s", "retrievable": true,
        "hasCredentials": true, "expiresAt": time, "unused": ["volume_mounts"],
    });
    assert_eq!(json!(serde_json::from_value::<Record>(record.clone()).unwrap()), record);
    let plan = json!({
        "id": "p", "name": "n", "formerNames": ["o"], "description": "d", "removed": true,
        "free": true, "bindable": true, "changeable": true, "maximumPollingSeconds": 5,
    });
    let service = json!({
        "id": "s", "name": "n", "formerNames": ["o"], "description": "d", "removed": true,
        "bindingsRetrievable": true, "plans": [plan],
    });
    let broker = json!({
        "observedGeneration": 1, "conditions": conditions, "listedAt": time, "relisted": "r", "services": [service], "schemas": "v1:",
    });
    assert_eq!(json!(serde_json::from_value::<BrokerStatus>(broker.clone()).unwrap()), broker);
}
