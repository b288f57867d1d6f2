//! One request: its redirects, its deadline and the limit on its answer. Each hop's origin is checked here.

use std::collections::VecDeque;
use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use reqwest::{Client, Response};
use serde::{Deserialize, Serialize};
use url::{Origin, Url};

use super::address;
use super::error::Failure;
use super::site::Site;
use crate::git::Access;
use crate::task::blocking;

const AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 10;
const MAX_CLIENTS: usize = 64;

/// The clients of recent use, latest first. Making one loads the system's roots, which takes longer than a request.
#[derive(Default)]
pub struct Http(Mutex<VecDeque<(Route, Client)>>);

#[derive(PartialEq)]
struct Route {
    access: Arc<Access>,
    origin: Origin,
    own: bool,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    /// On the body of the answer.
    pub limit: u64,
}

pub struct Answer {
    /// Where the redirects ended.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty unless the status is 200.
    pub body: Vec<u8>,
}

/// What lets a server say that nothing has changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    etag: Option<String>,
    modified: Option<String>,
}

impl Request {
    pub fn get(url: Url, limit: u64) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), limit }
    }

    pub fn with(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
        self
    }

    pub fn unless(self, known: Option<&Validators>) -> Self {
        match known {
            Some(Validators { etag: Some(etag), .. }) => self.with(header::IF_NONE_MATCH, etag),
            Some(Validators { modified: Some(date), .. }) => self.with(header::IF_MODIFIED_SINCE, date),
            _ => self,
        }
    }
}

impl Http {
    pub async fn send(&self, site: &Site, request: &Request) -> Result<Answer, Failure> {
        within_deadline(site, self.follow(site, request)).await
    }

    async fn follow(&self, site: &Site, request: &Request) -> Result<Answer, Failure> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            address::take_login(&mut url);
            let own = url.origin() == site.origin;
            let mut headers = request.headers.clone();
            headers.insert(header::USER_AGENT, HeaderValue::from_static(AGENT));
            headers.extend(site.authorization.clone().filter(|_| own).map(|login| (header::AUTHORIZATION, login)));
            let client = self.client(&site.access, &url, own).await?;
            let response = client.request(request.method.clone(), url.clone()).headers(headers).send().await?;
            let (status, headers) = (response.status(), response.headers().clone());
            if matches!(status.as_u16(), 301..=303 | 307 | 308) {
                url = redirected(&url, &headers)?;
                continue;
            }
            let body = if status == StatusCode::OK { read(response, request.limit).await? } else { Vec::new() };
            return Ok(Answer { url, status, headers, body });
        }
        Err(Failure::Redirect("there are too many in a row"))
    }

    async fn client(&self, access: &Arc<Access>, url: &Url, own: bool) -> Result<Client, Failure> {
        let route = Route { access: access.clone(), origin: url.origin(), own };
        let known = self.0.lock().iter().find(|(known, _)| *known == route).map(|(_, client)| client.clone());
        let client = match known {
            Some(client) => client,
            None => {
                let (access, url) = (access.clone(), url.clone());
                blocking(move || access.client(&url, own).map_err(|why| Failure::BadSetting(why.to_string()))).await?
            }
        };
        let mut clients = self.0.lock();
        clients.retain(|(known, _)| *known != route);
        clients.push_front((route, client.clone()));
        clients.truncate(MAX_CLIENTS);
        Ok(client)
    }
}

impl Answer {
    /// Turns every status but 200 into a failure.
    pub fn accepted(self, site: &Site) -> Result<Self, Failure> {
        let (url, status) = (address::shown(self.url.as_str()), self.status.as_u16());
        let has_login = site.authorization.is_some() || site.access.credentials.client_cert.is_some();
        match status {
            200 => Ok(self),
            401 | 403 if has_login && self.url.origin() == site.origin => {
                Err(Failure::CredentialsRefused { url, status })
            }
            401 | 403 if has_login => {
                let advice = "they stay with their own host, except for a chart's URL with helm.passCredentials";
                Err(Failure::CredentialsNeeded { url, status, advice })
            }
            401 | 403 => Err(Failure::CredentialsNeeded { url, status, advice: site.advice }),
            _ => Err(Failure::Status { url, status: self.status }),
        }
    }

    pub fn is_unchanged(&self) -> bool {
        self.status == StatusCode::NOT_MODIFIED
    }

    pub fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn validators(&self) -> Validators {
        let text = |name| self.header(name).filter(|text| text.len() <= 256).map(str::to_owned);
        // Dates count seconds, so one of this very second would hide a second change within it.
        let modified = text(header::LAST_MODIFIED).filter(|date| self.header(header::DATE) != Some(date));
        Validators { etag: text(header::ETAG), modified }
    }
}

pub async fn within_deadline<T>(site: &Site, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let limit = site.access.timeout;
    tokio::time::timeout(limit, work).await.map_err(|_| Failure::TimedOut(limit))?
}

fn redirected(from: &Url, headers: &HeaderMap) -> Result<Url, Failure> {
    let location = headers.get(header::LOCATION).and_then(|location| from.join(location.to_str().ok()?).ok());
    let to = location.ok_or(Failure::Redirect("it leads to no URL"))?;
    if to.scheme() == "https" || to.scheme() == from.scheme() {
        Ok(to)
    } else {
        Err(Failure::Redirect("it leaves HTTPS"))
    }
}

async fn read(mut response: Response, limit: u64) -> Result<Vec<u8>, Failure> {
    crate::body::read(&mut response, limit.try_into().unwrap_or(usize::MAX)).await?.ok_or(Failure::TooLarge(limit))
}
