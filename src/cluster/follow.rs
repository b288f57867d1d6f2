//! The task that keeps a watch up to date: list, follow, and start over when it must.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{Status, escape};
use super::watch::Phase;
use super::{ApiError, Cluster, Kind, Selection, Watch};
use crate::model::live::Live;
use crate::plan::backoff::grow;

/// The server is asked to end a watch after this long. Silence for much longer means a dead connection.
const WATCH_SECONDS: u64 = 280;
/// An API server that is starting refuses a few lists, and that should not turn every app Unknown.
const TOLERATED_FAILURES: u32 = 3;

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// It holds the watch only weakly while it waits, so that dropping the watch ends it.
pub(super) struct Follower {
    pub cluster: Arc<Cluster>,
    pub watch: Weak<Watch>,
}

impl Follower {
    pub async fn run(self, kind: Arc<Kind>, selection: Selection) {
        let (mut setbacks, mut refusals) = (0, 0);
        loop {
            let error = match self.list(&kind, &selection).await {
                Ok(version) => {
                    refusals = 0;
                    self.follow(&kind, &selection, version, &mut setbacks).await
                }
                Err(error) => {
                    refusals += u32::from(!error.is_outage());
                    error
                }
            };
            tracing::debug!(kind = %kind.gvk, %error, "a watch starts over");
            if error.is_not_found() {
                self.cluster.forget_kind(&kind.gvk);
                self.with(|watch| watch.enter(Phase::Gone));
            } else if refusals > 0 {
                self.with(|watch| {
                    if refusals >= TOLERATED_FAILURES || !matches!(*watch.phase.borrow(), Phase::Ready) {
                        watch.enter(Phase::Failed(error));
                    }
                });
            }
            pause(&mut setbacks, Duration::from_secs(30)).await;
        }
    }

    fn with(&self, act: impl FnOnce(&Watch)) {
        if let Some(watch) = self.watch.upgrade() {
            act(&watch);
        }
    }

    async fn list(&self, kind: &Kind, selection: &Selection) -> Result<String, ApiError> {
        let mut listed = HashSet::new();
        let take = |listed: &mut HashSet<u64>, live| self.with(|watch| _ = listed.insert(watch.take_listed(live)));
        let version = match self.cluster.each_object(kind, selection, |live| take(&mut listed, live)).await {
            // The snapshot behind the pages has been compacted away, and another might not last either.
            Err(ApiError::Refused { code: 410, .. }) => {
                listed.clear();
                self.cluster.in_pages_of(0, kind, selection, |live| take(&mut listed, live)).await?
            }
            outcome => outcome?,
        };
        self.with(|watch| {
            watch.finish_list(listed, &version);
            watch.enter(Phase::Ready);
        });
        Ok(version)
    }

    /// Watches from `version` on, across broken connections, until only a new list will do.
    async fn follow(&self, kind: &Kind, selection: &Selection, mut version: String, setbacks: &mut u32) -> ApiError {
        loop {
            let (began, seconds) = (Instant::now(), WATCH_SECONDS + fastrand::u64(..60));
            let query = format!(
                "watch=1&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
                escape(&version)
            );
            let (url, media_type) = (selection.url(kind) + &query, selection.media_type(""));
            let outcome = tokio::time::timeout(
                Duration::from_secs(seconds + 15),
                self.stream(kind, &url, &media_type, &mut version),
            )
            .await;
            if !matches!(outcome, Ok(Ok(()))) || began.elapsed().as_secs() + 1 < seconds {
                self.with(|watch| watch.observer.stirred());
            }
            let lasted = began.elapsed() > Duration::from_secs(5);
            if lasted {
                *setbacks = 0;
            }
            match outcome {
                Ok(Err(error)) if !error.is_outage() => return error,
                Ok(Err(ApiError::Refused { code: 429, .. })) => {
                    tokio::time::sleep(self.cluster.api.barred_for()).await;
                    pause(setbacks, Duration::from_secs(3)).await;
                }
                _ if lasted => {}
                _ => pause(setbacks, Duration::from_secs(3)).await,
            }
        }
    }

    async fn stream(&self, kind: &Kind, url: &str, media_type: &str, version: &mut String) -> Result<(), ApiError> {
        let mut body = self.cluster.api.open(Method::GET, url, media_type, Bytes::new()).await?.into_body();
        let mut partial = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|error| ApiError::unreachable(&error))?.into_data() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    *version = self.take_line(kind, &std::mem::take(&mut partial))?;
                }
            }
        }
        Ok(())
    }

    /// Returns the event's resource version.
    fn take_line(&self, kind: &Kind, line: &[u8]) -> Result<String, ApiError> {
        let event: Event<'_> = serde_json::from_slice(line)?;
        if event.r#type == "ERROR" {
            let Status { code, message } = serde_json::from_str(event.object.get())?;
            return Err(ApiError::Refused { code, message });
        }
        let live = Live::parse(&kind.gvk, event.object.get())?;
        let version = live.resource_version.clone();
        if event.r#type != "BOOKMARK" {
            self.with(|watch| watch.take_event(event.r#type == "DELETED", live));
        }
        Ok(version)
    }
}

async fn pause(setbacks: &mut u32, longest: Duration) {
    let pause = grow(Duration::from_millis(100), 2, *setbacks, longest);
    *setbacks = setbacks.saturating_add(1);
    tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
}
