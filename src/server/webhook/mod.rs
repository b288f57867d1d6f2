//! Checks a git host's webhook and finds the repository that it speaks of. Nothing else in a payload is believed.

mod delivery;
mod payload;

#[cfg(test)]
mod tests;

use http::{HeaderMap, StatusCode};

use self::delivery::{Delivery, Provider};
use self::payload::Payload;
use crate::config::webhook::Secrets;
use crate::git::Push;

/// The route must stop reading here.
pub const MAX_BODY: usize = 4 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WebhookError {
    #[error("the body is larger than {} MiB", MAX_BODY >> 20)]
    TooLarge,
    #[error("the headers are not those of GitHub, GitLab, Gitea, Gogs, Bitbucket or Azure DevOps")]
    UnknownProvider,
    #[error("the signature or token is missing, or matches no secret that is configured for this provider")]
    Unverified,
    #[error("the body is not a push event in JSON that names a repository")]
    Malformed,
}

impl WebhookError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unverified => StatusCode::UNAUTHORIZED,
            Self::UnknownProvider | Self::Malformed => StatusCode::BAD_REQUEST,
        }
    }
}

/// `None` for a ping, or any other event that is about neither a ref nor a pull request.
pub fn parse(headers: &HeaderMap, body: &[u8], secrets: &Secrets) -> Result<Option<Push>, WebhookError> {
    if body.len() > MAX_BODY {
        return Err(WebhookError::TooLarge);
    }
    let request = Delivery { headers, body };
    let payload = || serde_json::from_slice::<Payload>(&request.json()).map_err(|_| WebhookError::Malformed);
    // Azure DevOps does not always send its header.
    let unmarked = || payload().is_ok_and(|it| it.is_from_azure()).then_some((Provider::Azure, ""));
    let (provider, event) = request.provider().or_else(unmarked).ok_or(WebhookError::UnknownProvider)?;
    if secrets.any() && !request.is_verified(provider, secrets) {
        return Err(WebhookError::Unverified);
    }
    let is_news = match provider {
        Provider::GitHub | Provider::Gitea => {
            matches!(event, "push" | "create" | "delete" | "pull_request" | "pull_request_label" | "pull_request_sync")
        }
        Provider::GitLab if event == "System Hook" => {
            let Payload { event_name, object_kind, .. } = payload()?;
            // A merge request has no `event_name`.
            let name = event_name.or(object_kind);
            matches!(name.as_deref(), Some("push" | "tag_push" | "repository_update" | "merge_request"))
        }
        Provider::GitLab => matches!(event, "Push Hook" | "Tag Push Hook" | "Merge Request Hook"),
        Provider::BitbucketCloud => {
            event == "repo:push" || (event.starts_with("pullrequest:") && !event.contains("comment"))
        }
        Provider::BitbucketServer => {
            matches!(event, "repo:refs_changed" | "mirror:repo_synchronized")
                || (event.starts_with("pr:") && !event.contains("comment"))
        }
        Provider::Azure => {
            payload()?.event_type.is_some_and(|it| it == "git.push" || it.starts_with("git.pullrequest."))
        }
    };
    if !is_news {
        return Ok(None);
    }
    let urls = payload()?.urls();
    if urls.is_empty() { Err(WebhookError::Malformed) } else { Ok(Some(Push { urls })) }
}
