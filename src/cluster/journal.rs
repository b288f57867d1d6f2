//! Reads an object, its Events and a Pod's log for a person: as a project's account, where there is one.

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;

use super::api::{Headers, escape};
use super::{ApiError, Cluster, Kind};
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::live::Live;

const MOST_EVENTS: usize = 500;
const MOST_LINES: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogQuery {
    container: String,
    tail_lines: usize,
    previous: bool,
}

impl Default for LogQuery {
    fn default() -> Self {
        Self { container: String::new(), tail_lines: 500, previous: false }
    }
}

impl Cluster {
    async fn get_for(&self, account: Option<&str>, path: &str) -> Result<String, ApiError> {
        let headers = Headers { content_type: "application/json", impersonate: account };
        self.api.call(Method::GET, path, headers, Vec::new(), || Ok(())).await
    }

    /// Fails unless the account may read it.
    pub async fn show_to(&self, account: &str, live: &Live) -> Result<(), ApiError> {
        let path = self.served(&live.gvk()).await?.object_path(&live.key);
        self.get_for(Some(account), &path).await.map(drop)
    }

    pub async fn events_of(&self, live: &Live, account: Option<&str>) -> Result<Vec<Value>, ApiError> {
        let path = Kind::known("v1", "Event", "events", true).collection_path(&live.key.namespace);
        let selector = escape(&format!("involvedObject.uid={}", live.uid));
        let url = format!("{path}?fieldSelector={selector}&limit={MOST_EVENTS}");
        let list: Value = serde_json::from_str(&self.get_for(account, &url).await?)?;
        Ok(list.list("items").to_vec())
    }

    /// A log need not be UTF-8, and a kubelet need not keep to the limit.
    pub async fn log_of(&self, pod: &ResourceKey, query: &LogQuery, account: Option<&str>) -> Result<String, ApiError> {
        let url = format!(
            "{}/log?container={}&tailLines={}&previous={}&limitBytes={MOST_BYTES}",
            Kind::known("v1", "Pod", "pods", true).object_path(pod),
            escape(&query.container),
            query.tail_lines.min(MOST_LINES),
            query.previous
        );
        let headers = Headers { content_type: "*/*", impersonate: account };
        let (mut body, mut log) =
            (self.api.open(Method::GET, &url, headers, Bytes::new()).await?.into_body(), Vec::new());
        while log.len() < MOST_BYTES
            && let Some(frame) = body.frame().await
        {
            log.extend(frame.map_err(|error| ApiError::unreachable(&error))?.into_data().unwrap_or_default());
        }
        log.truncate(MOST_BYTES);
        Ok(String::from_utf8_lossy(&log).into_owned())
    }
}
