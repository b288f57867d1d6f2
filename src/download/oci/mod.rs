//! Reads one repository of an OCI registry: its tags, manifests and blobs.

mod auth;
mod manifest;

use http::{Method, header};
use serde::Deserialize;
use url::Url;

pub use self::auth::Grants;
use self::manifest::Layer;
pub use self::manifest::Purpose;
use super::MAX_ARCHIVE_BYTES;
use super::archive::Packing;
use super::digest::{self, Sum};
use super::error::Failure;
use super::http::{Answer, Http, Request, within_deadline};
use super::site::Site;
use crate::task::blocking;

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// For all pages together.
const MAX_TAG_BYTES: u64 = 16 << 20;

pub struct Registry<'a> {
    pub http: &'a Http,
    pub grants: &'a Grants,
    pub site: Site,
    pub path: String,
}

#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

impl Registry<'_> {
    pub async fn tags(&self) -> Result<Vec<String>, Failure> {
        let pages = async {
            let (mut tags, mut bytes, mut next) = (Vec::new(), 0, Some(self.url("tags/list")?));
            while let Some(url) = next {
                let answer = self.send(&Request::get(url, MAX_TAG_BYTES)).await?;
                // The charge for each page ends a circle of empty ones.
                bytes += answer.body.len().max(4096) as u64;
                if bytes > MAX_TAG_BYTES {
                    return Err(Failure::TooLarge(MAX_TAG_BYTES));
                }
                let page = serde_json::from_slice::<TagPage>(&answer.body);
                tags.extend(page.map_err(|_| Failure::BadAnswer("it is no list of tags"))?.tags.unwrap_or_default());
                next = next_page(&answer)?;
            }
            Ok(tags)
        };
        within_deadline(&self.site, pages).await
    }

    /// The digest of a tag's manifest. It is asked for with HEAD, which registries do not count as a pull.
    pub async fn resolve(&self, tag: &str) -> Result<Sum, Failure> {
        let head = self.send(&Request { method: Method::HEAD, ..self.manifest_request(tag)? }).await;
        match head.map(|head| head.header("docker-content-digest").and_then(digest::from_oci)) {
            Ok(Some(digest)) => Ok(digest),
            Err(failure) if failure.is_outage() => Err(failure),
            _ => Ok(digest::of(&self.send(&self.manifest_request(tag)?).await?.body)),
        }
    }

    /// The content layer under a tag or a digest.
    pub async fn pull(&self, reference: &str, purpose: Purpose) -> Result<(Vec<u8>, Packing), Failure> {
        let layer = self.layer(reference, purpose).await?;
        if layer.size > MAX_ARCHIVE_BYTES {
            return Err(Failure::TooLarge(MAX_ARCHIVE_BYTES));
        }
        let url = self.url(&format!("blobs/{}", digest::to_oci(&layer.digest)))?;
        let content = self.send(&Request::get(url, MAX_ARCHIVE_BYTES)).await?.body;
        Ok((blocking(move || verified(content, layer.digest)).await?, layer.packing))
    }

    async fn layer(&self, reference: &str, purpose: Purpose) -> Result<Layer, Failure> {
        let top = self.manifest(reference).await?;
        // As in Helm, a chart may be in an index, beside images or attestations.
        let members = if purpose == Purpose::Chart { manifest::members(&top) } else { Vec::new() };
        for member in members {
            if let Ok(layer) = manifest::content_layer(&self.manifest(&digest::to_oci(&member)).await?, purpose) {
                return Ok(layer);
            }
        }
        manifest::content_layer(&top, purpose)
    }

    async fn manifest(&self, reference: &str) -> Result<Vec<u8>, Failure> {
        let answer = self.send(&self.manifest_request(reference)?).await?;
        let promised =
            digest::from_oci(reference).or(answer.header("docker-content-digest").and_then(digest::from_oci));
        if let Some(promised) = promised { verified(answer.body, promised) } else { Ok(answer.body) }
    }

    fn manifest_request(&self, reference: &str) -> Result<Request, Failure> {
        let url = self.url(&format!("manifests/{reference}"))?;
        Ok(Request::get(url, MAX_MANIFEST_BYTES).with(header::ACCEPT, manifest::ACCEPT))
    }

    fn url(&self, tail: &str) -> Result<Url, Failure> {
        self.site.url.join(tail).map_err(|_| Failure::BadAddress("its revision is not valid"))
    }

    async fn send(&self, request: &Request) -> Result<Answer, Failure> {
        self.grants.send(self.http, &self.site, &self.path, request).await
    }
}

fn verified(content: Vec<u8>, promised: Sum) -> Result<Vec<u8>, Failure> {
    if digest::of(&content) == promised { Ok(content) } else { Err(Failure::WrongDigest(digest::to_oci(&promised))) }
}

/// A link that cannot be followed is a failure, since half a list would pick the wrong version.
fn next_page(answer: &Answer) -> Result<Option<Url>, Failure> {
    let headers = answer.headers.get_all(header::LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let Some((link, _)) = links.find(|(_, parameters)| parameters.contains("next")) else { return Ok(None) };
    let url = answer.url.join(link).ok().filter(|url| url.scheme() == "https" || url.scheme() == answer.url.scheme());
    url.map(Some).ok_or(Failure::BadAnswer("its link to more tags is not valid, or leaves HTTPS"))
}
