//! Gives a render what it asks for, from local checkouts or else from the network.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::overlay::Overlay;
use super::remote::Remote;
use crate::git::{self, RepoUrl};
use crate::render::{Need, Renderer, Request, Supply, World};

/// A repository that is neither local nor named by `--repo`.
#[derive(Debug, thiserror::Error)]
#[error("no checkout of {0} is known; clone it and pass --repo {0}=DIR")]
pub struct NoCheckout(RepoUrl);

pub struct Supplier {
    pub checkouts: Vec<(RepoUrl, PathBuf)>,
    pub git: git::Settings,
    pub remote: Remote,
    pub renderer: Renderer,
    /// Each revision is opened once, however many Applications use it.
    pub known: HashMap<Need, Supply>,
}

impl Supplier {
    /// Repeats `work` until it has all that it needs.
    pub async fn complete<T>(
        &mut self,
        request: Arc<Request>,
        mut world: World,
        overlay: Option<&Overlay>,
        work: impl AsyncFn(&Renderer, Arc<Request>, Arc<World>) -> Result<T, Vec<Need>>,
    ) -> anyhow::Result<T> {
        // A chart asks for these late, and would be read all over again.
        let at_hand = [Need::Capabilities, Need::Plugins].into_iter();
        world.extend(at_hand.filter_map(|need| Some((need.clone(), Ok(self.known.get(&need)?.clone())))));
        loop {
            let needs = match work(&self.renderer, request.clone(), Arc::new(world.clone())).await {
                Ok(done) => return Ok(done),
                Err(needs) => needs,
            };
            for need in needs {
                if world.contains_key(&need) {
                    continue;
                }
                let is_source = need == request.own || request.refs.iter().any(|(_, lender)| *lender == need);
                let supply = match self.supply(&need, (!is_source).then_some(&*request), overlay).await {
                    Err(error) if is_source => return Err(error),
                    supply => supply.map_err(|error| format!("{error:#}")),
                };
                world.insert(need, supply);
            }
        }
    }

    /// `named_by` is the source whose files name this. A repository that a spec names has none, and is never fetched.
    pub async fn supply(
        &mut self,
        need: &Need,
        named_by: Option<&Request>,
        overlay: Option<&Overlay>,
    ) -> anyhow::Result<Supply> {
        if let Some(overlay) = overlay.filter(|overlay| self.is_overlaid(need, overlay)) {
            return Ok(overlay.serve());
        }
        let supply = match (self.known.get(need), need) {
            (Some(known), _) => return Ok(known.clone()),
            (None, Need::Download(want)) => self.remote.download(want).await?,
            (None, Need::Repository { url, revision }) => {
                let url = RepoUrl::parse(url).context("repoURL")?;
                match (self.checkout(&url), named_by) {
                    (Some(folder), _) => (&git::open_checkout(&folder, revision)?).into(),
                    (None, None) => bail!(NoCheckout(url)),
                    (None, Some(request)) => {
                        let lender = RepoUrl::parse(&request.source.repo_url).ok();
                        let lender = lender.filter(|_| !self.git.has_login(&url, &request.project));
                        self.remote.repository(url, revision, lender).await?
                    }
                }
            }
            (None, Need::Capabilities | Need::Plugins) => bail!("{need} is not known"),
        };
        Ok(self.known.entry(need.clone()).or_insert(supply).clone())
    }

    fn checkout(&self, url: &RepoUrl) -> Option<PathBuf> {
        let given = self.checkouts.iter().rev().find(|(known, _)| known.same_repository(url));
        given.map(|(_, folder)| folder.clone()).or_else(|| local_path(url))
    }

    pub fn is_overlaid(&self, need: &Need, overlay: &Overlay) -> bool {
        let Need::Repository { url, revision } = need else { return false };
        RepoUrl::parse(url)
            .ok()
            .and_then(|url| self.checkout(&url))
            .is_some_and(|folder| overlay.covers(&folder, revision))
    }
}

fn local_path(url: &RepoUrl) -> Option<PathBuf> {
    let text = url.to_string();
    match url::Url::parse(&text) {
        Ok(url) => url.to_file_path().ok().filter(|_| url.scheme() == "file"),
        Err(_) => text.starts_with('/').then(|| text.into()),
    }
}
