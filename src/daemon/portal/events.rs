//! The Kubernetes Events of an app and of its objects.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::tree::Tree;
use super::{Portal, ReadError};
use crate::cluster::Cluster;
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::redact;

#[derive(Serialize)]
pub struct Event {
    r#type: String,
    reason: String,
    message: String,
    count: u64,
    time: Time,
}

impl Portal {
    pub async fn events(&self, app: &str) -> Result<Vec<Event>, ReadError> {
        let Some(live) = self.0.home.apps.named(app) else { return Ok(Vec::new()) };
        read(&self.0.cluster, &live).await
    }
}

impl Tree {
    pub async fn events(&self, key: &ResourceKey) -> Result<Vec<Event>, ReadError> {
        read(&self.cluster, &self.prove(key).await?).await
    }
}

/// The newest first.
async fn read(cluster: &Cluster, live: &Live) -> Result<Vec<Event>, ReadError> {
    let secret = live.key.is_secret().then(|| live.to_value());
    let event = |it: &Value| {
        // The two Event APIs fill in different fields.
        let times = [
            &it["series"]["lastObservedTime"],
            &it["lastTimestamp"],
            &it["eventTime"],
            &it["metadata"]["creationTimestamp"],
        ];
        Event {
            r#type: it.text("type").to_owned(),
            reason: it.text("reason").to_owned(),
            message: redact::url_logins(&redact::message(it.text("message"), &secret)),
            count: it.count("count").max(it["series"].count("count")).max(1),
            time: Time(times.into_iter().find_map(|it| it.as_str()?.parse::<Timestamp>().ok()).unwrap_or_default()),
        }
    };
    let mut events = Vec::from_iter(cluster.events_of(live).await?.iter().map(event));
    // Within one second, a later name is a later Event.
    events.sort_by_key(|event| event.time);
    events.reverse();
    Ok(events)
}
