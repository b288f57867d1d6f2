//! Lets the API see what git holds for an app. A pass answers, on any replica.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Daemon;
use super::queue::Priority;
use crate::model::key::ResourceKey;

/// Each object that the app wants, as it would be applied, or why that is not known. Nothing in it is redacted.
pub type Wanted = Result<Vec<(ResourceKey, serde_json::Value)>, String>;

#[derive(Default)]
pub struct Inspections(Mutex<HashMap<String, Vec<oneshot::Sender<Wanted>>>>);

impl Inspections {
    /// `wanted` is called only if somebody waits.
    pub fn answer(&self, app: &str, wanted: impl FnOnce() -> Wanted) {
        let Some(all) = self.0.lock().remove(app) else { return };
        let wanted = wanted();
        all.into_iter().for_each(|answer| _ = answer.send(wanted.clone()));
    }
}

impl Daemon {
    pub(super) async fn inspect(&self, app: &str) -> Wanted {
        let (answer, awaited) = oneshot::channel();
        {
            let mut all = self.inspections.0.lock();
            let waiting = all.entry(app.to_owned()).or_default();
            waiting.retain(|it| !it.is_closed());
            waiting.push(answer);
        }
        self.fleet.seen(app);
        self.queue.wake(app, Priority::Work);
        awaited.await.unwrap_or_else(|_| Err("the daemon is stopping".into()))
    }
}
