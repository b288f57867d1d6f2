//! The series that each app has. They are written out at each scrape, so a deleted app leaves none behind.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use crate::git::{display_url, normalize_url};
use crate::model::application::{Application, ApplicationStatus};
use crate::model::state::{DriftClass, DriftRecord, DriftState};
use crate::model::tenancy;

/// How an app stands at the end of a pass.
pub struct AppReport<'a> {
    pub id: &'a str,
    pub app: &'a Application,
    pub server: &'a str,
    /// `None` unless its project has them counted.
    pub orphans: Option<usize>,
    pub status: &'a ApplicationStatus,
    pub is_syncing: bool,
    pub held: usize,
    pub held_changes: usize,
    pub drift: &'a [DriftRecord],
}

#[derive(Debug)]
pub struct Apps {
    namespace: String,
    series: Mutex<BTreeMap<String, Series>>,
}

#[derive(Debug, Default)]
struct Series {
    info: Option<Info>,
    /// By phase, and whether it was a dry run.
    syncs: Vec<((String, bool), u64)>,
    drift_found: Vec<(DriftClass, u64)>,
    drift_open: Vec<(DriftClass, u64)>,
    held: usize,
    held_changes: usize,
    restorations: u64,
}

#[derive(Debug)]
struct Info {
    project: String,
    automated: bool,
    repo: String,
    server: String,
    orphans: Option<usize>,
    namespace: String,
    sync: String,
    health: String,
    operation: &'static str,
}

fn bump<K: PartialEq>(counts: &mut Vec<(K, u64)>, key: K) {
    match counts.iter_mut().find(|(known, _)| *known == key) {
        Some((_, count)) => *count += 1,
        None => counts.push((key, 1)),
    }
}

impl Apps {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), series: Mutex::default() }
    }

    fn update(&self, app: &str, change: impl FnOnce(&mut Series)) {
        change(self.series.lock().entry(app.to_owned()).or_default());
    }

    pub fn set(
        &self,
        AppReport { id, app, server, orphans, status, is_syncing, held, held_changes, drift }: AppReport<'_>,
    ) {
        let (spec, or) = (&app.spec, |text: &str, other: &str| if text.is_empty() { other } else { text }.to_owned());
        let info = Info {
            project: or(&spec.project, "default"),
            automated: spec.automated().is_some(),
            repo: spec.all_sources().first().map(|it| normalize_url(&display_url(&it.repo_url))).unwrap_or_default(),
            server: server.to_owned(),
            orphans,
            namespace: spec.destination.namespace.clone(),
            sync: or(&status.sync.status, "Unknown"),
            health: or(&status.health.status, "Unknown"),
            operation: match (app.metadata.deletion_timestamp, is_syncing) {
                (Some(_), _) => "delete",
                (None, true) => "sync",
                (None, false) => "",
            },
        };
        self.update(id, |series| {
            (series.info, series.held, series.held_changes) = (Some(info), held, held_changes);
            series.drift_open.iter_mut().for_each(|(_, count)| *count = 0);
            let open = drift.iter().filter(|record| record.state == DriftState::Open);
            open.for_each(|record| bump(&mut series.drift_open, record.class));
        });
    }

    pub fn count_sync(&self, app: &str, phase: &str, dry_run: bool) {
        self.update(app, |series| bump(&mut series.syncs, (phase.to_owned(), dry_run)));
    }

    pub fn count_drift(&self, app: &str, class: DriftClass) {
        self.update(app, |series| bump(&mut series.drift_found, class));
    }

    pub fn count_restoration(&self, app: &str) {
        self.update(app, |series| series.restorations += 1);
    }

    pub fn forget(&self, app: &str) {
        self.series.lock().remove(app);
    }
}

/// One series: its labels beyond the app's own three, and its value.
type Sample<'a> = (Vec<(&'static str, &'a str)>, u64);
type Samples = for<'a> fn(&'a Series, &'a Info) -> Vec<Sample<'a>>;

const FAMILIES: [(&str, &str, MetricType, Samples); 8] = [
    ("argocd_app_info", "How each app stands.", MetricType::Gauge, |_, info| {
        let labels = vec![
            ("autosync_enabled", flag(info.automated)),
            ("repo", &info.repo),
            ("dest_server", &info.server),
            ("dest_namespace", &info.namespace),
            ("sync_status", &info.sync),
            ("health_status", &info.health),
            ("operation", info.operation),
        ];
        vec![(labels, 1)]
    }),
    ("argocd_app_sync", "Syncs that have ended.", MetricType::Counter, |series, info| {
        let syncs = series.syncs.iter();
        syncs
            .map(|((phase, dry), count)| {
                (vec![("dest_server", &*info.server), ("phase", phase), ("dry_run", flag(*dry))], *count)
            })
            .collect()
    }),
    (
        "argocd_app_orphaned_resources_count",
        "Objects in the app's namespace that belong to no app.",
        MetricType::Gauge,
        |_, info| info.orphans.iter().map(|count| (Vec::new(), *count as u64)).collect(),
    ),
    ("windlass_drift", "Changes found that were made in the cluster.", MetricType::Counter, |series, _| {
        by_class(&series.drift_found)
    }),
    ("windlass_drift_open", "Changes made in the cluster that still stand.", MetricType::Gauge, |series, _| {
        by_class(&series.drift_open)
    }),
    (
        "windlass_policy_restored",
        "Times that the app's admission policy was tampered with.",
        MetricType::Counter,
        |series, _| Vec::from_iter((series.restorations > 0).then(|| (Vec::new(), series.restorations))),
    ),
    ("windlass_held_changes", "Objects whose change waits for a person.", MetricType::Gauge, |series, _| {
        vec![(Vec::new(), series.held_changes as u64)]
    }),
    ("windlass_held_deletions", "Objects whose deletion waits for a person.", MetricType::Gauge, |series, _| {
        vec![(Vec::new(), series.held as u64)]
    }),
];

fn flag(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

fn by_class(counts: &[(DriftClass, u64)]) -> Vec<Sample<'static>> {
    counts.iter().map(|(class, count)| (vec![("class", class.as_str())], *count)).collect()
}

impl Collector for Apps {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let apps = self.series.lock();
        for (name, help, kind, samples) in FAMILIES {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (app, series) in apps.iter() {
                let Some(info) = &series.info else { continue };
                let (namespace, name) = tenancy::place(&self.namespace, app);
                for (more, value) in samples(series, info) {
                    let labels =
                        [&[("namespace", namespace), ("name", name), ("project", &info.project)], &more[..]].concat();
                    let mut sample = family.encode_family(&labels)?;
                    match kind {
                        MetricType::Counter => sample.encode_counter::<NoLabelSet, _, u64>(&value, None)?,
                        _ => sample.encode_gauge(&(value as i64))?,
                    }
                }
            }
        }
        Ok(())
    }
}
