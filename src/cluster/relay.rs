//! Passes webhooks between replicas through a Lease that all of them watch, so that none needs another's address.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;

use super::election::{CIRCLE, LEADER, MEMBER_PREFIX};
use super::lease::{self, Leases};
use super::{ApiError, Observer, Selection, Watch};
use crate::model::key::ResourceKey;
use crate::model::live::{Live, annotation};

const NAME: &str = "windlass-webhooks";
const PUSHED: &str = "windlass.dev/pushed";
const VERSION: &str = "v1:";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Message {
    from: String,
    /// So that a second push to the same repository changes the Lease too.
    nonce: u32,
    urls: Vec<String>,
}

impl Message {
    fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text.strip_prefix(VERSION)?).ok()
    }
}

struct Listener {
    identity: String,
    take: Box<dyn Fn(Vec<String>) + Send + Sync>,
    stirred: Arc<Notify>,
    /// The holder and the circle of each Lease of the election, without what a renewal changes.
    gists: Mutex<std::collections::HashMap<String, String>>,
}

impl Leases {
    /// `urls` must hold no credentials.
    pub async fn pass_on(&self, urls: Vec<String>) -> Result<(), ApiError> {
        let message = json!(Message { from: self.identity.clone(), nonce: fastrand::u32(..), urls });
        let mut lease = Self::blank(NAME);
        lease["metadata"]["annotations"] = json!({PUSHED: format!("{VERSION}{message}")});
        self.overwrite(&lease).await
    }

    /// `take` gets what other replicas pass on. `stirred` rings when the election has news.
    pub fn listen(&self, take: impl Fn(Vec<String>) + Send + Sync + 'static, stirred: Arc<Notify>) -> Arc<Watch> {
        let listener =
            Listener { identity: self.identity.clone(), take: Box::new(take), stirred, gists: Mutex::default() };
        Watch::start(&self.cluster, Self::kind().into(), Selection::namespace(&self.namespace), Arc::new(listener))
    }
}

impl Observer for Listener {
    fn wants(&self, key: &ResourceKey) -> bool {
        [NAME, LEADER].contains(&key.name.as_str()) || key.name.starts_with(MEMBER_PREFIX)
    }

    fn changed(&self, key: &ResourceKey, live: Option<&Arc<Live>>) {
        let lease = live.map(|live| live.to_value());
        if key.name == NAME {
            let message = lease.as_ref().and_then(|lease| Message::parse(annotation(lease, PUSHED)?));
            return message.filter(|it| it.from != self.identity).into_iter().for_each(|it| (self.take)(it.urls));
        }
        let gist = lease.map(|it| format!("{} {}", lease::holder(&it), annotation(&it, CIRCLE).unwrap_or_default()));
        let mut gists = self.gists.lock();
        if gists.remove(&key.name) != gist {
            self.stirred.notify_one();
        }
        gists.extend(gist.map(|gist| (key.name.clone(), gist)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_reads_as_released() {
        let message = Message::parse(r#"v1:{"from":"a_1","nonce":7,"urls":["https://git.example.com/shop"]}"#);
        let urls = vec!["https://git.example.com/shop".to_owned()];
        assert_eq!((message, Message::parse("v2:{}")), (Some(Message { from: "a_1".into(), nonce: 7, urls }), None));
    }
}
