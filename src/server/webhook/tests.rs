use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ring::hmac;
use serde_json::{Value, json};

use super::*;

const URL: &str = "https://example.com/ops/app";

type Headers = Vec<(&'static str, String)>;

fn send(headers: &Headers, body: &[u8], secrets: &Secrets) -> Result<Option<Push>, WebhookError> {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    parse(&headers, body, secrets)
}

fn digest(algorithm: hmac::Algorithm, secret: &str, body: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(algorithm, secret.as_bytes()), body.as_bytes()))
}

fn argocd(keys: &[(&str, &str)]) -> Secrets {
    let data: Value = keys.iter().map(|(key, value)| (*key, BASE64_STANDARD.encode(value))).collect();
    Secrets::default().with_argocd_secret(&json!({"data": data}))
}

fn pushed() -> Result<Option<Push>, WebhookError> {
    Ok(Some(Push { urls: vec![URL.into()] }))
}

/// A push from each provider: its key in `argocd-secret`, its headers with the proof last, and its body.
fn pushes(secret: &str) -> Vec<(&'static str, Headers, String)> {
    let hub = json!({"repository": {"html_url": URL, "ssh_url": null}}).to_string();
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("payload", &hub).finish();
    let lab = json!({"event_name": "push", "project": {"web_url": URL}}).to_string();
    let merge = json!({"object_kind": "merge_request", "project": {"web_url": URL}}).to_string();
    let cloud = json!({"repository": {"links": {"html": {"href": URL}}}}).to_string();
    let server = json!({"repository": {"links": {"clone": [{"name": "http", "href": URL}], "self": []}}}).to_string();
    let azure = json!({"publisherId": "tfs", "eventType": "git.push", "resource": {"repository": {"remoteUrl": URL}}});
    let azure = azure.to_string();
    let sha256 = |body: &str| format!("sha256={}", digest(hmac::HMAC_SHA256, secret, body));
    let sha1 = format!("sha1={}", digest(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret, &hub));
    let bare = digest(hmac::HMAC_SHA256, secret, &hub);
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("hook:{secret}")));
    let push = |key, marks: &[(&'static str, &str)], proof: (&'static str, &str), body: &str| {
        (key, marks.iter().chain([&proof]).map(|(name, value)| (*name, value.to_string())).collect(), body.to_owned())
    };
    let (github, is_form) = (("x-github-event", "push"), ("content-type", "application/x-www-form-urlencoded"));
    let cloud_marks = [("x-event-key", "repo:push"), ("x-hook-uuid", secret)];
    vec![
        push("github.secret", &[github], ("x-hub-signature-256", &sha256(&hub)), &hub),
        push("github.secret", &[github], ("x-hub-signature", &sha1), &hub),
        push("github.secret", &[github, is_form], ("x-hub-signature-256", &sha256(&form)), &form),
        push("gogs.secret", &[github, ("x-gitea-event", "push")], ("x-gitea-signature", &bare), &hub),
        push("gogs.secret", &[("x-gogs-event", "create")], ("x-gogs-signature", &bare), &hub),
        push("gitlab.secret", &[("x-gitlab-event", "Tag Push Hook")], ("x-gitlab-token", secret), &lab),
        push("gitlab.secret", &[("x-gitlab-event", "System Hook")], ("x-gitlab-token", secret), &lab),
        push("gitlab.secret", &[("x-gitlab-event", "System Hook")], ("x-gitlab-token", secret), &merge),
        push("bitbucket.uuid", &cloud_marks, ("x-hub-signature", &sha256(&cloud)), &cloud),
        push(
            "bitbucketserver.secret",
            &[("x-event-key", "repo:refs_changed")],
            ("x-hub-signature", &sha256(&server)),
            &server,
        ),
        push("azuredevops.password", &[], ("authorization", &login), &azure),
        push("azuredevops.password", &[("x-vss-activityid", "1")], ("authorization", &login), &azure),
    ]
}

#[test]
fn every_provider_passes_with_its_own_secret_or_the_shared_one() {
    for (key, headers, body) in pushes("right") {
        let shared = |secret: &str| Secrets { shared: Some(secret.into()), ..Secrets::default() };
        let own = |secret| argocd(&[(&format!("webhook.{key}"), secret)]);
        for secrets in [shared("right"), own("right\n")] {
            assert_eq!(send(&headers, body.as_bytes(), &secrets), pushed(), "{headers:?}");
        }
        for secrets in [shared("other"), own("other")] {
            assert_eq!(send(&headers, body.as_bytes(), &secrets), Err(WebhookError::Unverified), "{headers:?}");
        }
    }
}

#[test]
fn unsigned_requests_pass_only_while_no_provider_has_a_secret() {
    for (_, mut headers, body) in pushes("guess") {
        headers.pop();
        assert_eq!(send(&headers, body.as_bytes(), &argocd(&[("server.secretkey", "x")])), pushed());
        for secrets in
            [argocd(&[("webhook.gitlab.secret", "right")]), argocd(&[("webhook.github.secret", "$hooks:key")])]
        {
            assert_eq!(send(&headers, body.as_bytes(), &secrets).unwrap_err().status(), StatusCode::UNAUTHORIZED);
        }
    }
}

#[test]
fn checks_the_body_the_user_and_references() {
    let (_, headers, body) = pushes("right").remove(0);
    let secrets = argocd(&[("webhook.github.secret", "$other"), ("other", "right")]);
    assert_eq!(send(&headers, body.as_bytes(), &secrets), pushed());
    assert_eq!(send(&headers, format!("{body} ").as_bytes(), &secrets), Err(WebhookError::Unverified));

    let (_, headers, body) = pushes("right").pop().unwrap();
    let login = |user| argocd(&[("webhook.azuredevops.username", user), ("webhook.azuredevops.password", "right")]);
    assert_eq!(send(&headers, body.as_bytes(), &login("hook")), pushed());
    assert_eq!(send(&headers, body.as_bytes(), &login("other")), Err(WebhookError::Unverified));
}

#[test]
fn other_events_are_ignored_and_bad_requests_refused() {
    let event = |name: &str| vec![("x-github-event", name.to_owned())];
    let open = Secrets::default();
    assert_eq!(send(&event("ping"), b"{}", &open), Ok(None));
    assert_eq!(send(&vec![], b"{}", &open), Err(WebhookError::UnknownProvider));
    assert_eq!(send(&event("push"), &vec![b' '; MAX_BODY + 1], &open), Err(WebhookError::TooLarge));
    for body in ["", "{}", "null", r#"{"repository": 7}"#, &format!(r#"{{"a": {}"#, "[".repeat(100_000))] {
        assert_eq!(send(&event("push"), body.as_bytes(), &open), Err(WebhookError::Malformed));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_body_yields_a_push_or_a_bad_request(which in 0..12usize, at: prop::sample::Index, byte: u8) {
        let (_, headers, body) = pushes("right").remove(which);
        let mut body = body.into_bytes();
        *at.get_mut(&mut body) = byte;
        let result = send(&headers, &body, &Secrets::default());
        prop_assert!(matches!(result, Ok(_) | Err(WebhookError::Malformed | WebhookError::UnknownProvider)));
    }
}
