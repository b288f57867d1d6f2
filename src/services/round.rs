//! One look at one object: what it has to report, its finalizer, and the writing of its status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::secrets::Secrets;
use super::world::Reader;
use crate::cluster::{ApiError, Patch, Writer};
use crate::model::condition::{shorten, summary};
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::names::{ABANDON, SERVICE_FINALIZER, SERVICE_MANAGER};
use crate::model::services::{Condition, Heading, Metadata, Object, Spec};
use crate::schedule::Schedule;

/// After this, a failure that may pass counts as one that will not.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// What a task keeps between rounds. Losing it costs a request.
#[derive(Default)]
pub struct Memory {
    pub wake_at: Option<Instant>,
    /// No poll is sent before this.
    pub poll_at: Option<Instant>,
    pub secrets: Secrets,
    /// With the binding's id, until they are in its Secret. A broker may give them only once.
    pub credentials: Option<(String, BTreeMap<String, String>)>,
    /// A broker's.
    pub relists: Option<Schedule>,
    /// The version of a broker's login Secret at the last attempt.
    pub login: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    Working,
    /// It takes a person.
    Stalled,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub state: State,
    pub reason: String,
    pub message: String,
}

impl State {
    pub fn because(self, reason: &str, message: impl Into<String>) -> Report {
        Report { state: self, reason: reason.to_owned(), message: shorten(&message.into()) }
    }
}

/// Why a round goes no further.
#[derive(Debug)]
pub enum End {
    Report(Report),
    /// The object is no longer ours to hold.
    Release,
    Api(ApiError),
}

impl From<Report> for End {
    fn from(report: Report) -> Self {
        Self::Report(report)
    }
}

impl From<ApiError> for End {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

pub struct Round<'a, Status> {
    pub reader: Reader<'a>,
    /// As the round found it. A later edit or deletion is for the next one.
    pub live: Arc<Live>,
    pub metadata: Metadata,
    pub status: Status,
    /// Conditions beside those of the report.
    pub notices: Vec<Condition>,
    pub memory: &'a mut Memory,
    /// As of our last write.
    latest: Arc<Live>,
    /// The status as the cluster has it.
    stored: Value,
}

pub fn now() -> Time {
    Time::new(Timestamp::now())
}

pub fn condition(r#type: &str, is_so: bool, reason: &str, message: &str) -> Condition {
    let (r#type, status) = (r#type.to_owned(), if is_so { "True" } else { "False" }.to_owned());
    Condition { r#type, status, reason: reason.to_owned(), message: message.to_owned(), last_transition_time: now() }
}

pub fn validate(spec: &impl Spec) -> Result<(), Report> {
    let problems = Vec::from_iter(spec.problems().iter().map(ToString::to_string));
    if problems.is_empty() { Ok(()) } else { Err(State::Stalled.because("InvalidSpec", summary(&problems))) }
}

impl<'a, Status: Default + Heading + Serialize + DeserializeOwned> Round<'a, Status> {
    pub fn begin<S: Spec>(reader: Reader<'a>, live: Arc<Live>, memory: &'a mut Memory) -> Result<(Self, S), ApiError> {
        let Object { metadata, spec, status } = live.decode()?;
        let stored = live.to_value()["status"].take();
        Ok((Self { reader, latest: live.clone(), live, metadata, status, notices: Vec::new(), memory, stored }, spec))
    }

    /// Repeats `step` until it ends the round.
    pub async fn run<S: Spec>(
        reader: Reader<'a>,
        live: Arc<Live>,
        memory: &'a mut Memory,
        step: impl AsyncFn(&mut Self, &S) -> Result<(), End>,
    ) -> Result<(), ApiError> {
        let (mut round, spec) = Self::begin(reader, live, memory)?;
        loop {
            if let Err(end) = step(&mut round, &spec).await {
                return round.finish(end).await;
            }
        }
    }

    pub fn writer(&self) -> Writer<'a> {
        self.reader.world.cluster.own_writer(SERVICE_MANAGER)
    }

    pub fn wake_at(&mut self, moment: Instant) {
        self.memory.wake_at = Some(self.memory.wake_at.map_or(moment, |earlier| earlier.min(moment)));
    }

    /// Whether the time is still to come. If so, there is another round then.
    pub fn awaits(&mut self, time: Time) -> bool {
        let left = Duration::try_from(time.0.duration_since(Timestamp::now())).ok();
        left.and_then(|left| Instant::now().checked_add(left)).map(|moment| self.wake_at(moment)).is_some()
    }

    fn is_held(&self) -> bool {
        self.metadata.finalizers.iter().any(|it| it == SERVICE_FINALIZER)
    }

    /// Taking the finalizer off by hand says the same.
    pub fn is_abandoned(&self) -> bool {
        self.live.deleting && (!self.is_held() || self.metadata.annotations.get(ABANDON).is_some_and(|it| it == "true"))
    }

    /// How a person gives up on a deletion.
    pub fn way_out(&self) -> String {
        let key = &self.live.key;
        let (kind, name, namespace) = (key.kind.to_lowercase(), &key.name, &key.namespace);
        let first = if self.live.deleting { "" } else { "delete it and " };
        format!(
            "To abandon it, {first}run `kubectl annotate {kind}.{} {name} -n {namespace} {ABANDON}=true`",
            key.group
        )
    }

    /// From here on, the object cannot go without us.
    pub async fn hold(&mut self) -> Result<(), ApiError> {
        if !self.is_held() {
            self.metadata.finalizers.push(SERVICE_FINALIZER.to_owned());
            let change = json!({"op": "add", "path": "/metadata/finalizers", "value": self.metadata.finalizers});
            self.latest = self.writer().patch(&self.live, Patch::IfUnchanged(vec![change])).await?;
        }
        Ok(())
    }

    /// Fails unless the stored status is still the one that this round began with or last wrote, so success also shows
    /// that what it has decided is not out of date. An edit of the spec does not stand in the way.
    pub async fn save(&mut self) -> Result<(), ApiError> {
        let change = json!({"op": "add", "path": "/status", "value": self.status});
        loop {
            match self.writer().of_status().patch(&self.latest, Patch::IfUnchanged(vec![change.clone()])).await {
                Err(conflict) if conflict.is_conflict() => {
                    let now = self.reader.world.cluster.get(&self.live.key, &self.live.version).await?;
                    let is_edit =
                        |now: &Live| now.uid == self.live.uid && now.resource_version != self.latest.resource_version;
                    let now = now.filter(|now| is_edit(now) && now.to_value()["status"] == self.stored);
                    self.latest = now.ok_or(conflict)?.into();
                }
                written => {
                    self.latest = written?;
                    self.stored = self.latest.to_value()["status"].take();
                    return Ok(());
                }
            }
        }
    }

    pub async fn finish(mut self, end: End) -> Result<(), ApiError> {
        match &end {
            End::Report(report) => self.tell(report),
            End::Api(error @ ApiError::Refused { .. }) if !error.is_outage() && !error.is_conflict() => {
                self.tell(&State::Working.because("ClusterError", format!("the API server refuses: {error}")));
            }
            End::Api(_) | End::Release => {}
        }
        // After an error too: the broker may have answered before it.
        let status = json!(self.status);
        if status != self.stored && status != json!({}) {
            self.save().await?;
        }
        match end {
            End::Report(_) => Ok(()),
            End::Release => self.writer().remove_finalizer(&self.latest, SERVICE_FINALIZER).await.map(drop),
            End::Api(error) => Err(error),
        }
    }

    pub fn tell(&mut self, Report { state, reason, message }: &Report) {
        let ready = condition("Ready", *state == State::Ready, reason, message);
        let stalled = (*state == State::Stalled).then(|| condition("Stalled", true, reason, message));
        let mut all = Vec::from_iter([ready].into_iter().chain(stalled).chain(self.notices.clone()));
        let (generation, before) = self.status.heading();
        if !before.iter().any(|it| it.reason == *reason && (*state != State::Stalled || it.message == *message)) {
            match state {
                State::Stalled => tracing::warn!(object = %self.live.key, reason, "{message}"),
                _ => tracing::info!(object = %self.live.key, reason, "{message}"),
            }
        }
        for new in &mut all {
            let old = before.iter().find(|old| old.r#type == new.r#type && old.status == new.status);
            new.last_transition_time = old.map_or(new.last_transition_time, |old| old.last_transition_time);
        }
        (*generation, *before) = (self.metadata.generation, all);
    }
}
