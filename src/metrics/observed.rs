//! The series of observe mode. They are written out at each scrape, and a daemon in sync mode has none.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::model::tenancy;

/// By the value of a label.
pub type Counts = BTreeMap<&'static str, usize>;

/// How our view of an app stands to Argo CD's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Agrees,
    /// They differ only in what a dry run would settle.
    Doubts,
    Disagrees,
    /// Argo CD has written no status, is at work on the app, or may yet catch up.
    Pending,
}

const VERDICTS: [(Verdict, &str); 4] = [
    (Verdict::Agrees, "agrees"),
    (Verdict::Doubts, "doubts"),
    (Verdict::Disagrees, "disagrees"),
    (Verdict::Pending, "pending"),
];

#[derive(Debug)]
pub struct AppFindings {
    pub project: String,
    pub verdict: Verdict,
    pub intentions: Counts,
    pub disagreements: Counts,
}

pub struct Observed(Arc<Series>);

#[derive(Debug, Default)]
struct Series {
    namespace: String,
    apps: Mutex<BTreeMap<String, AppFindings>>,
    sets: Mutex<BTreeMap<String, Counts>>,
}

impl Observed {
    pub fn new(into: &mut Registry, namespace: &str) -> Self {
        let series = Arc::new(Series { namespace: namespace.to_owned(), ..Series::default() });
        into.register_collector(Box::new(series.clone()));
        Self(series)
    }

    pub fn set_app(&self, app: &str, findings: AppFindings) {
        self.0.apps.lock().insert(app.to_owned(), findings);
    }

    pub fn set_set(&self, set: &str, intentions: Counts) {
        self.0.sets.lock().insert(set.to_owned(), intentions);
    }

    pub fn forget(&self, app: &str) {
        self.0.apps.lock().remove(app);
    }

    pub fn forget_set(&self, set: &str) {
        self.0.sets.lock().remove(set);
    }
}

impl Series {
    fn encode_counts<'a>(
        &self,
        encoder: &mut DescriptorEncoder,
        (metric, help, label): (&str, &str, &str),
        rows: impl Iterator<Item = (&'a String, Option<&'a str>, &'a Counts)>,
    ) -> fmt::Result {
        let mut family = encoder.encode_descriptor(metric, help, None, MetricType::Gauge)?;
        for (id, project, counts) in rows {
            let (namespace, name) = tenancy::place(&self.namespace, id);
            for (value, count) in counts.iter().filter(|(_, count)| **count > 0) {
                let mut labels = vec![("namespace", namespace), ("name", name)];
                labels.extend(project.map(|project| ("project", project)).into_iter().chain([(label, *value)]));
                family.encode_family(&labels)?.encode_gauge(&(*count as i64))?;
            }
        }
        Ok(())
    }
}

impl Collector for Series {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (apps, sets) = (self.apps.lock(), self.sets.lock());
        let help = "Apps, by how our view of them stands to Argo CD's.";
        let mut family = encoder.encode_descriptor("windlass_observed_apps", help, None, MetricType::Gauge)?;
        for (verdict, name) in VERDICTS.into_iter().filter(|_| !apps.is_empty()) {
            let count = apps.values().filter(|it| it.verdict == verdict).count();
            family.encode_family(&[("verdict", name)])?.encode_gauge(&(count as i64))?;
        }
        self.encode_counts(
            &mut encoder,
            ("windlass_observed_disagreements", "Lasting differences from Argo CD's status.", "about"),
            apps.iter().map(|(id, it)| (id, Some(&*it.project), &it.disagreements)),
        )?;
        self.encode_counts(
            &mut encoder,
            ("windlass_observed_intentions", "Objects that sync mode would act on now.", "action"),
            apps.iter().map(|(id, it)| (id, Some(&*it.project), &it.intentions)),
        )?;
        self.encode_counts(
            &mut encoder,
            ("windlass_observed_appset_intentions", "Apps of a set that sync mode would act on now.", "action"),
            sets.iter().map(|(id, counts)| (id, None, counts)),
        )
    }
}
