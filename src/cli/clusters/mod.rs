//! `windlass clusters diff`: how two destinations differ. `facts` reads each one.

mod facts;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use serde::Serialize;

use self::facts::{Facts, Section, Subject};
use super::Exit;
use super::client::{Client, ClusterArgs, decode};
use super::look::Format;
use super::table::table;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::config::clusters::{ClusterEntry, ClusterSettings, Directory};
use crate::daemon::recorded_server;
use crate::model::application::ApplicationDestination;
use crate::model::cluster_api;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::names::CLUSTER_SECRETS;

const LONGEST_CELL: usize = 60;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compare two destinations: versions, control-plane flags, CRDs, Machines and managed objects;
    /// exits with 1 if they differ
    Diff(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// A destination's name or server
    a: String,
    /// Another
    b: String,
    /// The daemon's config file, for its clusters.contexts and clusters.execProviders
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Text for people, or one JSON array
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Scripts read these fields, so none may be renamed or removed. `None` is for a side that lacks the item.
#[derive(Serialize)]
struct Difference {
    section: Section,
    item: String,
    a: Option<String>,
    b: Option<String>,
}

pub async fn diff(args: Args) -> anyhow::Result<Exit> {
    let settings = args.config.as_ref().map(Config::load).transpose()?.map(|it| it.clusters).unwrap_or_default();
    let client = args.cluster.connect().await?;
    let known = Known::read(&client, &settings).await?;
    let read = async |name: &str| {
        anyhow::Ok(Facts::read(&known.subject(&client, name).await.with_context(|| format!("cluster {name}"))?).await)
    };
    let (a, b) = tokio::try_join!(read(&args.a), read(&args.b))?;

    let (mut all, mut failures) = (Vec::new(), Vec::new());
    for (section, one, two) in
        a.sections.into_iter().zip(b.sections).map(|((section, one), (_, two))| (section, one, two))
    {
        for (name, side) in [(&args.a, &one), (&args.b, &two)] {
            match side {
                Err(error) => failures.push(format!("cannot read the {} of {name}: {error:#}", section.name())),
                Ok(None) => eprintln!("{name} does not show its {}, so they are not compared", section.name()),
                Ok(Some(_)) => {}
            }
        }
        if let (Ok(Some(one)), Ok(Some(two))) = (one, two) {
            all.extend(facts::differences(&one, &two).into_iter().map(|(item, [a, b])| Difference {
                section,
                item,
                a,
                b,
            }));
        }
    }
    let cell = |text: &Option<String>| match text.as_deref().map(|text| (text, text.char_indices().nth(LONGEST_CELL))) {
        None => "-".to_owned(),
        Some((text, end)) => end.map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end])),
    };
    let row = |it: &Difference| [it.section.name().to_owned(), it.item.clone(), cell(&it.a), cell(&it.b)];
    if failures.is_empty() || !all.is_empty() {
        args.output
            .print(&all, "No differences.", |all| table(["SECTION", "ITEM", &args.a, &args.b], all.iter().map(row)))?;
    }
    // No answer must not pass for no differences.
    if !failures.is_empty() {
        bail!("{}", failures.join("\n"));
    }
    Ok(if all.is_empty() { Exit::Fine } else { Exit::Differences })
}

/// The destinations, as the daemon finds them.
#[derive(Default)]
struct Known {
    directory: Directory,
    /// By server, the Cluster that it is, and the objects that apps have there with their API versions.
    clusters: BTreeMap<String, ResourceKey>,
    objects: BTreeMap<String, BTreeSet<(ResourceKey, String)>>,
}

impl Known {
    async fn read(client: &Client, settings: &ClusterSettings) -> anyhow::Result<Self> {
        let mut known = Self::default();
        settings.contexts.iter().for_each(|entry| _ = known.directory.add(entry.clone()));
        let secrets =
            client.cluster.list_labelled(&Gvk::new("v1", "Secret"), &client.namespace, CLUSTER_SECRETS).await?;
        let mut secrets = Vec::from_iter(secrets.iter().map(|live| live.to_value()));
        secrets.sort_by_key(|secret| cluster_api::source_of(secret).is_some());
        for secret in &secrets {
            let Ok((entry, _)) = ClusterEntry::from_secret(secret, &settings.exec_providers) else { continue };
            known.clusters.extend(cluster_api::source_of(secret).map(|cluster| (entry.scope.server.clone(), cluster)));
            known.directory.add(entry);
        }
        known.directory.add_home(true);
        for live in client.apps().await? {
            let app = decode(&live)?;
            let Some(server) = recorded_server(&app, &known.directory) else { continue };
            let objects = app.status.inventory().map(|entry| (entry.key(), entry.version.clone()));
            known.objects.entry(server.to_owned()).or_default().extend(objects);
        }
        Ok(known)
    }

    async fn subject(&self, client: &Client, name: &str) -> anyhow::Result<Subject> {
        let mut destination = ApplicationDestination::default();
        *(if self.directory.has(name.trim_end_matches('/')) {
            &mut destination.server
        } else {
            &mut destination.name
        }) = name.to_owned();
        let entry = self
            .directory
            .find(&destination)
            .map_err(|error| anyhow!("{error} (those of a config file need --config)"))?;
        let cluster = match entry.scope.is_home() {
            true => client.cluster.clone(),
            false => Cluster::for_reading(entry.access.as_ref().map_err(|why| anyhow!("{why}"))?).await?,
        };
        let server = &entry.scope.server;
        Ok(Subject {
            version: cluster.probe().await?,
            made_by: self.clusters.get(server).map(|key| (client.cluster.clone(), key.clone())),
            objects: self.objects.get(server).cloned().unwrap_or_default(),
            cluster,
        })
    }
}
