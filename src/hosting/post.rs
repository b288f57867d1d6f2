//! Posts to an address that the administrator has given. No redirect is followed, and no error names the URL.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::answer::Answer;
use super::clients::Trust;
use super::login::Login;
use super::{Hosting, HostingError, limits};
use crate::git::Failure;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Only a complaint is read.
const MAX_ANSWER: usize = 64 << 10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Undelivered {
    /// Another try would fare no better.
    #[error("{0}")]
    Refused(String),
    #[error("{why}")]
    NotNow { why: String, retry_after: Option<Duration> },
}

impl From<HostingError> for Undelivered {
    fn from(HostingError { message, retry_after }: HostingError) -> Self {
        Self::NotNow { why: message, retry_after }
    }
}

pub(super) struct Post<'a> {
    pub url: Url,
    pub ca: Option<&'a str>,
    pub login: &'a Login,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Hosting {
    pub async fn call_webhook(
        &self,
        url: &SecretString,
        ca: Option<&str>,
        headers: Vec<(&'static str, String)>,
        body: String,
    ) -> Result<(), Undelivered> {
        let url = Url::parse(url.expose_secret()).map_err(|why| Undelivered::Refused(why.to_string()))?;
        // The answer may echo the URL, which is the secret.
        let secrets = Login::hiding([url.path().trim_matches('/'), url.query().unwrap_or_default(), url.authority()]);
        let answer = self.post(Post { url, ca, login: &secrets, headers, body }).await?;
        let word =
            std::str::from_utf8(&answer.body).ok().filter(|it| it.bytes().all(|c| c.is_ascii_lowercase() || c == b'_'));
        judge(&answer, word.map(|word| secrets.quote(word)), "check the URL in its file")
    }

    pub(super) async fn post(&self, Post { url, ca, login, headers, body }: Post<'_>) -> Result<Answer, Undelivered> {
        let not_now = |why: String| Undelivered::NotNow { why, retry_after: None };
        let client = self.clients.get(&url, &Trust { insecure: false, ca: ca.map(str::to_owned) }).await;
        let client =
            client.map_err(|_| not_now("cannot set up TLS; check the caFile and the system's roots".into()))?;
        let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request.headers(login.header.clone().into_iter().collect()).timeout(TIMEOUT);
        let mut response = request.send().await.map_err(|error| match error.is_timeout() {
            true => not_now(format!("no answer within {TIMEOUT:?}")),
            false => not_now(login.quote(&Failure::from(error).to_string())),
        })?;
        // The status decides, even if the rest never comes.
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Ok(Answer { url, status, headers, body: body.into(), is_cached: false })
    }
}

pub(super) fn judge(answer: &Answer, complaint: Option<String>, advice: &str) -> Result<(), Undelivered> {
    let (code, retry_after) = (answer.status.as_u16(), limits::wait(answer, Timestamp::now()));
    let complaint = complaint.filter(|text| !text.is_empty()).map(|text| format!(" ({text})")).unwrap_or_default();
    let why = format!("the server answered HTTP {code}{complaint}");
    match code {
        200..300 => Ok(()),
        300..400 => Err(Undelivered::Refused(format!("{why}, and no redirect is followed; {advice}"))),
        408 | 429 | 500.. => Err(Undelivered::NotNow { why, retry_after }),
        // This is how GitHub reports its rate limits.
        403 if retry_after.is_some() => Err(Undelivered::NotNow { why, retry_after }),
        _ => Err(Undelivered::Refused(format!("{why}; {advice}"))),
    }
}
