//! Counts the requests to one API server, for the metrics.

use std::collections::BTreeMap;

use http::Method;

#[derive(Default, Clone)]
pub struct Tally {
    /// By type.
    pub requests: BTreeMap<&'static str, u64>,
    pub throttled: u64,
    /// How many may be under way at once.
    pub limit: usize,
}

impl Tally {
    pub(super) fn count(&mut self, method: &Method, url: &str) {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let has = |parameter| query.split('&').any(|it| it == parameter);
        let r#type = match method {
            _ if has("watch=1") => "watch",
            _ if path.starts_with("/apis/coordination.k8s.io/v1/namespaces/") => "lease",
            _ if has("dryRun=All") => "dry-run",
            &Method::GET => "read",
            _ if path.starts_with("/api/v1/namespaces/") && path.split('/').nth(5) == Some("events") => "event",
            _ if path.ends_with("/v1/tokenreviews") || path.ends_with("/v1/subjectaccessreviews") => "review",
            _ => "write",
        };
        *self.requests.entry(r#type).or_default() += 1;
    }
}
