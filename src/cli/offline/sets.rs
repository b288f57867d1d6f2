//! Expands ApplicationSets with checkouts and files in place of a cluster.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use parking_lot::Mutex;

use super::files::{parse, read_manifests};
use super::objects::Given;
use super::{Offline, Overlay, Supplier, until_stopped};
use crate::appset::gather::Gatherer;
use crate::appset::{self, Answer, Answers, Ask, Inputs};
use crate::config::{SetSettings, clusters};
use crate::hosting::Hosting;
use crate::model::application::Application;
use crate::model::cluster::Listed;
use crate::model::manifest::Manifest;
use crate::model::names::SECRET_TYPE;
use crate::model::problem::Problem;
use crate::model::set::ApplicationSet;
use crate::model::{glob, lint};
use crate::render::{Need, Supply};

const DEFAULT_NAMESPACE: &str = "argocd";

#[derive(Default, PartialEq, clap::Args)]
pub struct SetArgs {
    /// Cluster Secrets, for the cluster generator; they need no credentials; repeatable
    #[arg(long, value_name = "FILE")]
    clusters: Vec<PathBuf>,
    /// The ConfigMaps, Secrets and decision resources that generators name; repeatable
    #[arg(long, value_name = "FILE")]
    objects: Vec<PathBuf>,
    /// Let generators ask this host, besides those of the config's applicationSets.allowedHosts; repeatable
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
}

/// All that sets are expanded with, but for repositories.
pub struct Sets {
    /// The daemon's namespace.
    pub home: String,
    pub settings: SetSettings,
    pub clusters: Vec<Listed>,
    objects: Given,
    hosting: Hosting,
    /// What services said. Each is asked once, so that both sides of a plan see the same pull requests.
    heard: Mutex<Answers>,
}

pub struct Expanded {
    /// Each with why it would not be created, if that is so.
    pub apps: Vec<(Application, Option<String>)>,
    pub warnings: BTreeSet<String>,
}

impl SetArgs {
    /// Whether the file is read for its other objects too.
    pub fn names(&self, file: &PathBuf) -> bool {
        self.objects.contains(file) || self.clusters.contains(file)
    }

    pub fn is_used(&self) -> bool {
        *self != Self::default()
    }

    pub fn open(&self, offline: &Offline) -> anyhow::Result<Sets> {
        let unconfigured = || (DEFAULT_NAMESPACE.to_owned(), SetSettings::default(), Vec::new());
        let (home, mut settings, mut listed) = offline.configured.clone().unwrap_or_else(unconfigured);
        for host in &self.allow_host {
            ensure!(!host.contains('/'), "--allow-host takes a host and not a URL, as in api.github.com");
            glob::check(host).map_err(|why| anyhow!("--allow-host: {why}"))?;
            settings.allowed_hosts.push(host.clone());
        }
        for file in &self.clusters {
            for manifest in read_manifests(file)? {
                let (cluster, Manifest { origin, gvk, name, .. }) = (clusters::listed(&manifest.to_value()), &manifest);
                if gvk.kind != "Secret" || cluster.labels.get(SECRET_TYPE).is_none_or(|it| it != "cluster") {
                    let why = format!("it is no Secret with the label {SECRET_TYPE}=cluster");
                    eprintln!("warning: {origin}: {} {name} is skipped: {why}", gvk.kind);
                    continue;
                }
                ensure!(!cluster.server.is_empty(), "{origin}: the Secret {name} has no `server`");
                listed.push(cluster);
            }
        }
        let objects = self.objects.iter().map(|file| read_manifests(file)).collect::<Result<Vec<_>, _>>()?;
        let (objects, hosting, heard) = (Given(objects.concat()), Hosting::default(), Mutex::default());
        Ok(Sets { home, settings, clusters: listed, objects, hosting, heard })
    }
}

impl Sets {
    /// `namespace` is for a set that states none.
    pub fn read(&self, manifest: &Manifest, namespace: &str) -> anyhow::Result<ApplicationSet> {
        let mut set: ApplicationSet = parse(manifest)?;
        if set.metadata.namespace.is_empty() {
            namespace.clone_into(&mut set.metadata.namespace);
        }
        // A misspelt key would otherwise be dropped in silence, and its apps with it.
        let problems = lint::document(&manifest.to_value()).problems.into_iter().chain(appset::problems(&set.spec));
        let errors: Vec<_> = problems.filter(Problem::is_error).map(|problem| problem.to_string()).collect();
        ensure!(errors.is_empty(), "{}", errors.join("; "));
        Ok(set)
    }

    pub fn expand(
        &self,
        offline: &mut Offline,
        set: &ApplicationSet,
        overlay: Option<&Overlay>,
    ) -> anyhow::Result<Expanded> {
        let mut answers = Answers::new();
        loop {
            let mut expansion =
                appset::expand(set, &Inputs { clusters: &self.clusters, answers: &answers, settings: &self.settings });
            if let Some(result) = expansion.result {
                let generated = result?;
                let faults = appset::faults(&generated);
                expansion.warnings.extend(appset::problems(&set.spec).iter().map(Problem::to_string));
                let apps = generated.into_iter().map(|it| it.app).zip(faults).collect();
                return Ok(Expanded { apps, warnings: expansion.warnings });
            }
            expansion.asks.retain(|key, _| !answers.contains_key(key));
            until_stopped(&offline.runtime, async {
                for (key, ask) in expansion.asks {
                    let answer = match ask {
                        Ask::Repository { url, revision, .. } => {
                            let tree = tree(&mut offline.supplier, Need::Repository { url, revision }, overlay).await;
                            tree.map_err(|error| format!("{error:#}"))
                        }
                        ask => self.items(set, &key, &ask).await,
                    };
                    answers.insert(key, answer);
                }
                Ok(())
            })?;
        }
    }

    async fn items(&self, set: &ApplicationSet, key: &str, ask: &Ask) -> Result<Answer, String> {
        let Self { hosting, objects, settings, clusters, home, .. } = self;
        let namespace = if set.metadata.namespace.is_empty() { home } else { &set.metadata.namespace };
        let key = format!("{namespace}/{} {key}", set.metadata.name);
        if let Some(known) = self.heard.lock().get(&key) {
            return known.clone();
        }
        let gatherer = Gatherer { hosting, objects, settings, clusters, home, set: (namespace, &set.metadata.name) };
        let answer = gatherer.items(ask).await.map(Answer::Items).map_err(|error| error.message);
        self.heard.lock().entry(key).or_insert(answer).clone()
    }
}

async fn tree(supplier: &mut Supplier, need: Need, overlay: Option<&Overlay>) -> anyhow::Result<Answer> {
    let Supply::Tree { tree, .. } = supplier.supply(&need, None, overlay).await? else { bail!("{need} has no files") };
    Ok(Answer::Tree(tree))
}
