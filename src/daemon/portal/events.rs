//! The Kubernetes Events of an app and of its objects.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::tree::Tree;
use super::{Portal, ReadError};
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
        Ok(newest_first(&live, &self.0.cluster.events_of(&live, None).await?))
    }
}

impl Tree {
    pub async fn events(&self, key: &ResourceKey) -> Result<Vec<Event>, ReadError> {
        let live = self.prove(key).await?;
        let events = self.cluster.events_of(&live, self.account.as_deref()).await;
        Ok(newest_first(&live, &events.map_err(|error| self.blame(error))?))
    }
}

fn newest_first(live: &Live, events: &[Value]) -> Vec<Event> {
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
    let mut events = Vec::from_iter(events.iter().map(event));
    // Within one second, a later name is a later Event.
    events.sort_by_key(|event| event.time);
    events.reverse();
    events
}
