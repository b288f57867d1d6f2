//! The body and the signature of a generic webhook, after the Standard Webhooks specification.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::desk::Letter;
use super::news::News;

const SHORTEST_KEY: usize = 24;

/// The key in a signing secret.
pub fn key(secret: &str) -> Result<Vec<u8>, &'static str> {
    let secret = secret.trim();
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
    key.filter(|key| key.len() >= SHORTEST_KEY)
        .ok_or("must hold at least 24 random bytes in base64, as `openssl rand -base64 32` prints them")
}

pub(super) fn body(letter: &Letter, news: &News, page: Option<&Url>) -> Value {
    let (key, occasion) = (&letter.subject.key, json!(news.occasion));
    let family = if key.is_application() { "application" } else { "applicationSet" };
    json!({
        "type": format!("{family}.{}", occasion.as_str().unwrap_or_default()),
        "timestamp": letter.entry.time,
        "data": {
            "namespace": key.namespace, "name": key.name, "project": letter.entry.project,
            "message": news.message, "revisions": news.revisions, "url": letter.subject.link(page),
        },
    })
}

/// `second` is the time of this try.
pub(super) fn headers(key: &[u8], id: &str, second: i64, body: &str) -> Vec<(&'static str, String)> {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), format!("{id}.{second}.{body}").as_bytes());
    vec![
        ("webhook-id", id.to_owned()),
        ("webhook-timestamp", second.to_string()),
        ("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(tag))),
    ]
}
