//! Answers one [`Want`]: finds what it means at present, and then gets that from the cache or from its server.

use std::sync::Arc;
use std::time::Instant;

use http::header;

use super::address::{self, OciName};
use super::archive::{self, Packing};
use super::digest::{self, Sum};
use super::error::Failure;
use super::http::{Request, Validators};
use super::index::{Index, Release};
use super::memo::Freshness;
use super::oci::{Purpose, Registry};
use super::site::{Login, Site};
use super::store::{Held, Record, Store};
use super::version::Tags;
use super::{Downloads, MAX_ARCHIVE_BYTES, MAX_FILE_BYTES, MAX_INDEX_BYTES, Want, version};
use crate::git::{self, Settings};
use crate::task::blocking;

pub struct Fetch<'a> {
    pub downloads: &'a Downloads,
    pub settings: Arc<Settings>,
    pub project: &'a str,
    pub freshness: Freshness,
    pub anew: bool,
}

pub struct Found {
    pub held: Held,
    pub floats: bool,
    /// The outage that made us fall back on an earlier answer.
    pub outage: Option<Failure>,
}

/// A repository's index, as last downloaded.
pub struct Listing {
    index: Index,
    validators: Validators,
}

enum Update {
    Same(Held),
    New { content: Vec<u8>, revision: String, packing: Option<Packing>, validators: Validators },
}

impl Update {
    fn archive(content: Vec<u8>, revision: &str, packing: Packing) -> Self {
        Self::New { content, revision: revision.into(), packing: Some(packing), validators: Validators::default() }
    }
}

impl Fetch<'_> {
    pub async fn run(&self, want: &Want) -> Result<Found, Failure> {
        match want {
            Want::Chart { repo, name, version, pass_credentials } => {
                let repo = match address::alias(repo.trim()) {
                    Some(alias) => self.settings.named_repository(alias, self.project).ok_or(Failure::UnknownAlias)?,
                    None => repo.trim().to_owned(),
                };
                if address::is_http(&repo) {
                    let site = Site::repository(&self.settings, &repo, self.project)?;
                    self.repository_chart(&site, name, version.trim(), *pass_credentials).await
                } else {
                    let name = OciName::parse(&format!("{}/{name}", repo.trim_end_matches('/')))?;
                    // Only dependencies and Kustomize's charts have the scheme, and Argo CD leaves those to Helm.
                    let rule = if repo.starts_with("oci://") { Tags::Strict } else { Tags::Loose };
                    self.registry_chart(&self.registry(name, Login::Stored)?, version.trim(), rule).await
                }
            }
            Want::Artifact { url, revision } => {
                self.artifact(&self.registry(OciName::parse(url.trim())?, Login::Stored)?, revision.trim()).await
            }
            Want::File { url } => self.file(&Site::file(&self.settings, url.trim(), self.project)?).await,
        }
    }

    async fn repository_chart(&self, site: &Site, name: &str, wanted: &str, pass: bool) -> Result<Found, Failure> {
        let key = |kind, version: &str| site.key(&[kind, name, version, if pass { "pass" } else { "" }]);
        let pinned = |version: String| async move {
            let download = |known| self.download_release(site, name, &version, pass, known);
            self.content(key("chart", &version), self.anew, download).await
        };
        if git::is_whole_version(wanted) {
            return self.settle(key("chart", wanted), false, pinned(wanted.into()).await).await;
        }
        let newest = async { pinned(self.release(site, name, wanted, self.freshness).await?.version.into()).await };
        self.settle(key("range", wanted), true, newest.await).await
    }

    async fn download_release(
        &self,
        site: &Site,
        name: &str,
        version: &str,
        pass: bool,
        known: Option<Held>,
    ) -> Result<Update, Failure> {
        let now = Freshness { not_before: Instant::now(), ..self.freshness };
        let release = match self.release(site, name, version, self.freshness).await {
            // A commit that names a version often comes moments after the version itself.
            Err(Failure::UnknownChart | Failure::UnknownVersion(_)) => self.release(site, name, version, now).await,
            other => other,
        }?;
        // Like Helm, we do not hold a chart to the index's digest: it is often out of date, and has the same source.
        if let Some(known) = known.filter(|known| Some(known.record.sha256) == release.digest) {
            return Ok(Update::Same(known));
        }
        let link = release.url.ok_or(Failure::BadAddress("the index gives no URL for it"))?;
        if link.starts_with("oci://") {
            let (name, tag) = OciName::parse_tagged(&link)?;
            let tag = address::tag(tag.unwrap_or(&release.version))?;
            let (content, packing) = self.registry(name, Login::Withheld)?.pull(&tag, Purpose::Chart).await?;
            return Ok(Update::archive(content, version, packing));
        }
        let url = address::in_repository(&site.url, &link)?;
        let passed = site.delegated_to(&url).filter(|_| pass);
        let site = passed.as_ref().unwrap_or(site);
        // As Helm does, since an API's URL may otherwise answer with a description of the file.
        let request =
            Request::get(url, MAX_ARCHIVE_BYTES).with(header::ACCEPT, "application/gzip,application/octet-stream");
        let answer = self.downloads.http.send(site, &request).await?.accepted(site)?;
        Ok(Update::archive(answer.body, version, Packing::Chart))
    }

    async fn release(&self, site: &Site, name: &str, wanted: &str, freshness: Freshness) -> Result<Release, Failure> {
        let listing = self.downloads.indexes.get(site.key, freshness, |known| self.download_index(site, known)).await?;
        let releases = listing.index.releases(name).ok_or(Failure::UnknownChart)?;
        let chosen = version::choose(releases.iter().map(|release| &*release.version), wanted)?;
        releases.iter().find(|release| &*release.version == chosen).cloned().ok_or(Failure::UnknownChart)
    }

    async fn download_index(&self, site: &Site, known: Option<Arc<Listing>>) -> Result<Arc<Listing>, Failure> {
        let request = Request::get(address::in_repository(&site.url, "index.yaml")?, MAX_INDEX_BYTES)
            .with(header::ACCEPT_ENCODING, "gzip")
            .unless(known.as_ref().map(|known| &known.validators));
        let answer = self.downloads.http.send(site, &request).await?;
        if let Some(known) = known.filter(|_| answer.is_unchanged()) {
            return Ok(known);
        }
        let answer = answer.accepted(site)?;
        let validators = answer.validators();
        let index = blocking(move || Index::parse(&answer.body, MAX_INDEX_BYTES)).await?;
        Ok(Arc::new(Listing { index, validators }))
    }

    async fn registry_chart(&self, registry: &Registry<'_>, wanted: &str, rule: Tags) -> Result<Found, Failure> {
        let key = |kind, version: &str| registry.site.key(&[kind, version]);
        let pinned = |version: String| async move {
            let download = |_| async {
                let (content, packing) = registry.pull(&address::tag(&version)?, Purpose::Chart).await?;
                Ok(Update::archive(content, &version, packing))
            };
            self.content(key("chart", &version), self.anew, download).await
        };
        if git::is_whole_version(wanted) {
            return self.settle(key("chart", wanted), false, pinned(wanted.into()).await).await;
        }
        let newest = async { pinned(self.tagged_version(registry, wanted, rule).await?).await };
        let kind = if rule == Tags::Strict { "strict range" } else { "range" };
        self.settle(key(kind, wanted), true, newest.await).await
    }

    async fn artifact(&self, registry: &Registry<'_>, revision: &str) -> Result<Found, Failure> {
        let key = |kind, revision: &str| registry.site.key(&[kind, revision]);
        let pinned = |digest: String| async move {
            let download = |_| async {
                let (content, packing) = registry.pull(&digest, Purpose::Artifact).await?;
                Ok(Update::archive(content, &digest, packing))
            };
            self.content(key("artifact", &digest), self.anew, download).await
        };
        if let Some(digest) = digest::from_oci(revision).as_ref().map(digest::to_oci) {
            return self.settle(key("artifact", &digest), false, pinned(digest.clone()).await).await;
        }
        let current = async {
            let tag = match git::is_range(revision) {
                true => address::tag(&self.tagged_version(registry, revision, Tags::Loose).await?)?,
                false => address::tag(revision)?,
            };
            let digest =
                self.downloads.digests.get(key("tag", &tag), self.freshness, |_| registry.resolve(&tag)).await?;
            pinned(digest::to_oci(&digest)).await
        };
        self.settle(key("tag", revision), true, current.await).await
    }

    async fn tagged_version(&self, registry: &Registry<'_>, wanted: &str, rule: Tags) -> Result<String, Failure> {
        let list = |_| async { Ok(registry.tags().await?.iter().map(|tag| tag.replace('_', "+")).collect()) };
        let versions: Arc<[String]> = self.downloads.tags.get(registry.site.key, self.freshness, list).await?;
        Ok(version::choose_tag(&versions, &wanted.replace('_', "+"), rule)?.to_owned())
    }

    fn registry(&self, name: OciName, login: Login) -> Result<Registry<'_>, Failure> {
        let site = Site::registry(&self.settings, &name, self.project, login)?;
        Ok(Registry { http: &self.downloads.http, grants: &self.downloads.grants, site, path: name.path })
    }

    async fn file(&self, site: &Site) -> Result<Found, Failure> {
        let download = |known: Option<Held>| async move {
            let validators = known.as_ref().map(|known| &known.record.validators);
            let request = Request::get(site.url.clone(), MAX_FILE_BYTES).unless(validators);
            let answer = self.downloads.http.send(site, &request).await?;
            if let Some(known) = known.filter(|_| answer.is_unchanged()) {
                return Ok(Update::Same(known));
            }
            let answer = answer.accepted(site)?;
            let (revision, validators) = (hex::encode(digest::of(&answer.body)), answer.validators());
            Ok(Update::New { content: answer.body, revision, packing: None, validators })
        };
        let found = self.content(site.key(&["file"]), true, download).await;
        self.settle(site.key(&["last file"]), true, found).await
    }

    /// What the cache holds under `key`. It is downloaded if it is missing, or if `recheck` finds it too old.
    async fn content<F: Future<Output = Result<Update, Failure>>>(
        &self,
        key: Sum,
        recheck: bool,
        download: impl FnOnce(Option<Held>) -> F,
    ) -> Result<Held, Failure> {
        if !recheck && let Some(held) = self.store(move |store| store.recall(&key)).await {
            return Ok(held);
        }
        let mut turn = self.downloads.contents.turn(key).await;
        let known = match (self.store(move |store| store.recall(&key)).await, turn.answer(self.freshness)) {
            (Some(held), answer) if !recheck || answer == Some(Ok(())) => return Ok(held),
            (_, Some(Err(failure))) => return Err(failure),
            (known, _) => known,
        };
        let update = download(known).await;
        let held = self.store(move |store| apply(store, &key, update)).await;
        turn.note(held.as_ref().map(drop).map_err(Failure::clone));
        held
    }

    /// Lets the last answer under `key` stand in during an outage. A refusal ends it.
    async fn settle(&self, key: Sum, floats: bool, result: Result<Held, Failure>) -> Result<Found, Failure> {
        self.store(move |store| match result {
            Ok(held) => {
                if floats {
                    store.remember(&key, &held.record);
                }
                Ok(Found { held, floats, outage: None })
            }
            Err(failure) if failure.is_outage() => match store.recall(&key) {
                Some(held) => Ok(Found { held, floats, outage: Some(failure) }),
                None => Err(failure),
            },
            Err(failure) => {
                store.forget(&key);
                Err(failure)
            }
        })
        .await
    }

    async fn store<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> T + Send + 'static) -> T {
        let store = self.downloads.store.clone();
        blocking(move || work(&store)).await
    }
}

fn apply(store: &Store, key: &Sum, update: Result<Update, Failure>) -> Result<Held, Failure> {
    let held = update.and_then(|update| match update {
        Update::Same(held) => Ok(held),
        Update::New { content, revision, packing, validators } => {
            // Without this trial, a sign-in page that came in a chart's place would be kept as that version for good.
            packing.map(|packing| archive::unpack(&content, packing, archive::LIMITS)).transpose()?;
            let sha256 = digest::of(&content);
            Ok(Held { record: Record { revision, sha256, packing, validators }, blob: store.keep(content, sha256) })
        }
    });
    match &held {
        Ok(held) => store.remember(key, &held.record),
        Err(failure) if failure.is_outage() => {}
        Err(_) => store.forget(key),
    }
    held
}
