//! Asks the API server whose a token is, and what they may do. Neither question stores anything.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ApiError, Cluster};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    uid: String,
    groups: Vec<String>,
    extra: BTreeMap<String, Vec<String>>,
}

/// An empty namespace or name stands for all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Asked {
    pub verb: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
    pub subresource: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Cluster {
    /// `None` if the server does not accept the token.
    pub async fn owner_of(&self, token: &str) -> Result<Option<User>, ApiError> {
        let mut status = self.review("authentication.k8s.io", "TokenReview", json!({"token": token})).await?;
        Ok(if status["authenticated"] == true { Some(serde_json::from_value(status["user"].take())?) } else { None })
    }

    pub async fn permits(&self, user: &User, asked: &Asked) -> Result<bool, ApiError> {
        let User { username, uid, groups, extra } = user;
        let spec = json!({"user": username, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": asked});
        Ok(self.review("authorization.k8s.io", "SubjectAccessReview", spec).await?["allowed"] == true)
    }

    /// Goes past the queue, so that nobody's sign-in waits for a large sync or holds one up.
    async fn review(&self, group: &str, kind: &str, spec: Value) -> Result<Value, ApiError> {
        let path = format!("/apis/{group}/v1/{}s", kind.to_lowercase());
        let body = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec}).to_string();
        let ask = self.api.call_now(http::Method::POST, &path, "application/json", body.into());
        let answer = tokio::time::timeout(PATIENCE, ask).await;
        let answer = answer.map_err(|_| ApiError::Unreachable(format!("no answer within {PATIENCE:?}")))??;
        Ok(serde_json::from_str::<Value>(&answer)?["status"].take())
    }
}
