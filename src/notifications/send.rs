//! One try at a delivery.

use jiff::Timestamp;
use secrecy::ExposeSecret;
use url::Url;

use super::commits::State;
use super::desk::Letter;
use super::outbox::Item;
use super::receiver::{Channel, Receiver};
use super::{chat, webhook};
use crate::hosting::{CommitStatus, Hosting, Undelivered, Verdict};

/// Only chat takes more than one letter.
pub async fn send(hosting: &Hosting, to: &Receiver, letters: &[Letter], page: Option<&Url>) -> Result<(), Undelivered> {
    let (ca, Some(letter)) = (to.ca.as_deref(), letters.first()) else { return Ok(()) };
    match (&to.channel, &letter.entry.item) {
        (Channel::Slack { url, .. }, Item::News(_)) => {
            hosting.call_webhook(url, ca, Vec::new(), chat::message(letters, page).to_string()).await
        }
        (Channel::Webhook { url, key, .. }, Item::News(news)) => {
            let body = webhook::body(letter, news, page).to_string();
            let headers = webhook::headers(key.expose_secret(), &letter.entry.id, Timestamp::now().as_second(), &body);
            hosting.call_webhook(url, ca, headers, body).await
        }
        (Channel::Statuses(statuses), Item::Status { commit, state })
            if let Some(repository) = statuses.path_of(&commit.repository) =>
        {
            let verdict = match state {
                State::Syncing | State::Held => Verdict::Pending,
                State::Synced => Verdict::Success,
                State::Failed | State::Unrenderable => Verdict::Failure,
                State::Superseded => Verdict::Cancelled,
            };
            let status = CommitStatus {
                repository,
                commit: &commit.id,
                context: format!("{}/{}", statuses.context, letter.subject.id),
                description: state.description(),
                link: letter.subject.link(page),
                verdict,
            };
            hosting.set_status(&statuses.forge, ca, status).await
        }
        _ => Err(Undelivered::Refused("the receiver no longer takes this".to_owned())),
    }
}
