//! Asks clusters what they run, and puts an app's new versions before the skew gate.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::fates::Selector;
use super::view::{Setting, View};
use super::{Pass, Stop};
use crate::model::key::ResourceKey;
use crate::model::version::Version;
use crate::plan::holds::{Grounds, Objection};
use crate::plan::machines::Change;
use crate::plan::machines::skew::{self, Gate, Workload};
use crate::plan::resource::images;
use crate::plan::steps::Fates;
use crate::sync::machines;
use crate::task::Task;

/// After this a cluster is asked again, and after the next its last answer is no longer used meanwhile.
const WORKLOAD_AGE: Duration = Duration::from_secs(60);
const TOO_OLD: Duration = Duration::from_secs(120);

/// Among the harms of a hold that rests on such an answer.
const OF_WORKLOAD: &str = "what the cluster runs";

/// What each Cluster that was asked has said. One that is slow must hold no worker.
#[derive(Default)]
pub struct Workloads(HashMap<ResourceKey, Asked>);

struct Asked {
    began: Instant,
    task: Option<Task<Result<Workload, String>>>,
    answer: Option<Result<Workload, String>>,
}

impl Pass<'_> {
    pub(super) fn check_versions(
        &mut self,
        setting: &Setting,
        view: &View,
        fates: &mut Fates,
        gate: &Gate<'_>,
    ) -> Result<Vec<Objection>, Stop> {
        let answers =
            Vec::from_iter(gate.questions().into_iter().map(|cluster| (self.ask_workload(setting, &cluster), cluster)));
        let (mut workloads, mut silent) = (HashMap::new(), HashMap::new());
        for (answer, cluster) in answers {
            match answer.ok_or_else(|| Stop::Wait(format!("{cluster} to say what it runs")))? {
                Ok(workload) => _ = workloads.insert(cluster, workload),
                Err(why) => _ = silent.insert(cluster, why),
            }
        }
        let silence = |change: &Change| silent.get(&gate.question(change)?);
        for (change, why) in gate.changes.iter().filter_map(|it| Some((it, silence(it)?))) {
            let note = fates.notes.entry(change.wanted.key.clone()).or_default();
            let joint = if note.is_empty() { "" } else { "; " };
            *note += &format!("{joint}the cluster was not asked what else it runs: {why}");
        }
        let objection = |change: &Change| {
            let uid = change.live.as_ref().and_then(|it| it.value["metadata"]["uid"].as_str()).unwrap_or_default();
            let grounds = match (gate.objection(change, &HashMap::new()), gate.objection(change, &workloads)) {
                (Some(reason), _) => reason.into(),
                (None, Some(reason)) => Grounds { harms: vec![reason.clone(), OF_WORKLOAD.into()], reason },
                // A cluster that falls silent has not mended what it once told of.
                (None, None) => {
                    let wanted = silence(change).and(view.desired.objects.get(&change.wanted.key))?;
                    return Some(Objection::new(wanted, uid, &OF_WORKLOAD.to_owned().into()).unless_new());
                }
            };
            Some(Objection::new(view.desired.objects.get(&change.wanted.key)?, uid, &grounds))
        };
        Ok(gate.changes.iter().filter_map(objection).collect())
    }

    /// `None` until there is an answer, which wakes the app.
    fn ask_workload(&mut self, setting: &Setting, cluster: &ResourceKey) -> Option<Result<Workload, String>> {
        let known = self.memory.workloads.0.remove(cluster).filter(|it| self.memory.asks.refreshed() < Some(it.began));
        let mut asked = known.unwrap_or(Asked { began: Instant::now(), task: None, answer: None });
        if let Some(answer) = asked.task.as_mut().and_then(Task::take) {
            asked = Asked { began: Instant::now(), task: None, answer: Some(answer) };
        } else if asked.task.is_none() && (asked.answer.is_none() || asked.began.elapsed() > WORKLOAD_AGE) {
            let (destination, key) = (setting.destination.clone(), cluster.clone());
            let ask = async move {
                machines::workload(&destination.cluster, &key).await.map_err(|error| format!("{error:#}"))
            };
            asked.task = Some(self.spawn(ask));
        }
        let asked = self.memory.workloads.0.entry(cluster.clone()).or_insert(asked);
        asked.answer.clone().filter(|_| asked.began.elapsed() < TOO_OLD)
    }

    /// The gate's other side: a cloud controller manager that an app deploys.
    pub(super) async fn check_cloud_controllers(
        &mut self,
        setting: &Setting,
        view: &View,
        is_selected: Selector<'_>,
    ) -> Result<Vec<Objection>, Stop> {
        let mut objections = Vec::new();
        for resource in
            view.resources.iter().filter(|it| it.key.group == "apps" && it.needs_apply() && is_selected(&it.key))
        {
            let Some(wanted) = resource.wanted().filter(|it| it.manifest.json().contains("cloud-")) else { continue };
            let (uid, running) = resource.observed().map_or(("", &[][..]), |it| (&it.live.uid, &it.images));
            for image in images(&wanted.manifest.to_value()).iter().filter(|image| !running.contains(image)) {
                let Some(version) = skew::cloud_controller_version(image) else { continue };
                let api_server = Version::parse(&setting.destination.cluster.version().await?);
                let why = api_server.and_then(|it| skew::cloud_controller("a cloud controller manager", version, it));
                objections.extend(why.map(|why| Objection::new(wanted, uid, &why.into())));
            }
        }
        Ok(objections)
    }
}
