//! What a person can ask of an app. Each leaves a request in the cluster, and the daemon does the work.

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Invalid;
use super::client::{Client, decode};
use super::holds::Released;
use super::overrides::Overrides;
use super::record::{Record, or, revisions, short};
use crate::cluster::Patch;
use crate::model::application::{
    Application, Operation, OperationInitiator, SyncOperation, SyncOperationResource, SyncStrategy, SyncStrategyHook,
};
use crate::model::duration;
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::names::{FROM_CONFIG, REFRESH, TRACKING_ID};
use crate::model::state::{self, ApplicationState, Pause};

/// In the API, the variant is the end of the route and its fields are the body. A misspelt `dryRun` must not sync.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum Action {
    Sync(SyncRequest),
    Refresh {
        #[serde(default)]
        hard: bool,
    },
    Terminate {},
    Pause {
        reason: String,
        #[serde(rename = "for")]
        length: Option<String>,
    },
    Resume {},
    Rollback {
        id: Option<i64>,
        #[serde(default)]
        prune: bool,
    },
    Confirm {
        hold: String,
    },
    Set(Overrides),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SyncRequest {
    pub prune: bool,
    pub dry_run: bool,
    pub force: bool,
    pub revisions: Vec<String>,
    pub resources: Vec<SyncOperationResource>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Done {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The sync that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<Released>,
}

impl Done {
    pub fn saying(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }
}

/// One person at one app.
pub struct Actor<'a> {
    pub client: &'a Client,
    pub name: &'a str,
    pub by: &'a str,
    /// The app as it was when the person was given leave. That leave covers no other app of its name, or project.
    pub permitted: Option<&'a Application>,
}

impl Actor<'_> {
    pub async fn act(&self, action: Action) -> anyhow::Result<Done> {
        match action {
            Action::Sync(SyncRequest { prune, dry_run, force, revisions, resources }) => {
                let hook = Some(SyncStrategyHook { force: true });
                let sync_strategy = force.then_some(SyncStrategy { hook, apply: None });
                let sync = SyncOperation { prune, dry_run, resources, sync_strategy, ..Default::default() };
                let done = Done::saying(if dry_run { "asked for a dry run" } else { "asked for a sync" });
                Ok(Done { operation: Some(self.request(sync, &revisions).await?), ..done })
            }
            Action::Refresh { hard } => {
                let change = json!({"metadata": {"annotations": {REFRESH: if hard { "hard" } else { "normal" }}}});
                self.client.cluster.writer_for_person().patch(&self.app().await?, Patch::Merge(change)).await?;
                Ok(Done::saying("asked for a refresh"))
            }
            Action::Terminate {} => self.terminate().await,
            Action::Pause { reason, length } => self.pause(reason, length).await.map(Done::saying),
            Action::Resume {} => self.resume().await,
            Action::Rollback { id, prune } => self.roll_back(id, prune).await,
            Action::Confirm { hold } => self.confirm(&hold).await,
            Action::Set(overrides) => self.set(&overrides).await,
        }
    }

    async fn app(&self) -> anyhow::Result<Live> {
        let Some(permitted) = self.permitted else { return self.client.app(self.name).await };
        let live = self.client.find(self.name).await?.filter(|live| {
            live.uid == permitted.metadata.uid
                && live.to_value()["spec"]["project"].as_str().unwrap_or_default() == permitted.spec.project
        });
        live.with_context(|| format!("{} has just gone, or moved to another project; try again", self.name))
    }

    /// With the object that stores its state.
    pub async fn record(&self) -> anyhow::Result<(Record, Option<Live>)> {
        let (live, stored) = (self.app().await?, self.client.state(self.name).await?);
        let state = ApplicationState::of(&live.uid, stored.as_ref()).map_err(anyhow::Error::msg);
        let state = state.with_context(|| format!("cannot read the state of {}", live.key))?;
        Ok((Record { app: decode(&live)?, state, observation: None }, stored))
    }

    /// Applies the JSON Patch operation that `decide` makes of the app, to the app as `decide` saw it.
    async fn change(&self, mut decide: impl FnMut(Application) -> anyhow::Result<Value>) -> anyhow::Result<()> {
        let mut conflicts = 0..10;
        loop {
            let live = self.app().await?;
            ensure!(!live.deleting, "{} is being deleted", self.name);
            let change = Patch::IfUnchanged(vec![decide(decode(&live)?)?]);
            match self.client.cluster.writer_for_person().patch(&live, change).await {
                Err(error) if error.is_conflict() && conflicts.next().is_some() => {}
                answer => return Ok(answer.map(drop)?),
            }
        }
    }

    /// Sets the `operation` field, unless someone else has.
    async fn request(&self, mut sync: SyncOperation, revisions: &[String]) -> anyhow::Result<Operation> {
        let (name, mut asked) = (self.name, Operation::default());
        let ask = |app: Application| {
            ensure!(app.operation.is_none(), "a sync of {name} is already asked for; see `windlass status {name}`");
            let is_syncing = app.status.operation_state.as_ref().is_some_and(|it| it.finished_at.is_none());
            ensure!(!(sync.dry_run && is_syncing), "{name} is syncing; make the dry run when that has ended");
            let sources = app.spec.all_sources().len();
            ensure!(
                revisions.is_empty() || revisions.len() == sources,
                Invalid(format!("give --revision once for each of the app's {sources} sources"))
            );
            match app.spec.has_multiple_sources() {
                true => sync.revisions = revisions.to_vec(),
                false => sync.revision = revisions.concat(),
            }
            let initiated_by = OperationInitiator { username: self.by.to_owned(), automated: false };
            let retry = app.spec.sync_policy.and_then(|it| it.retry).filter(|_| !sync.dry_run).unwrap_or_default();
            asked = Operation { sync: Some(sync.clone()), initiated_by, retry, ..Default::default() };
            Ok(json!({"op": "add", "path": "/operation", "value": asked}))
        };
        self.change(ask).await?;
        Ok(asked)
    }

    async fn terminate(&self) -> anyhow::Result<Done> {
        let is_running = |app: &Application| {
            app.status.operation_state.as_ref().is_some_and(|it| it.phase == "Running" || it.phase == "Terminating")
        };
        let stop = |app: Application| match (is_running(&app), app.operation) {
            (true, _) => Ok(json!({"op": "replace", "path": "/status/operationState/phase", "value": "Terminating"})),
            (false, Some(_)) => Ok(json!({"op": "remove", "path": "/operation"})),
            (false, None) => bail!("{} has no sync that is running or asked for", self.name),
        };
        self.change(stop).await?;
        Ok(Done::saying("asked the sync to stop; what was applied stays"))
    }

    async fn pause(&self, reason: String, length: Option<String>) -> anyhow::Result<Pause> {
        ensure!(!reason.trim().is_empty(), Invalid::new("the reason is empty; say why"));
        let (app, now) = (self.app().await?, Timestamp::now());
        let end = |text: String| {
            let length = duration::parse(&text).map_err(|error| Invalid(format!("for: {error}")))?;
            now.checked_add(length).map(Time::new).context(Invalid::new("--for is too long"))
        };
        let until = length.filter(|text| !text.is_empty()).map(end).transpose()?;
        let (application_uid, by) = (app.uid.clone(), self.by.to_owned());
        let pause = Pause { application_uid, reason, by, since: Time::new(now), until };
        let (key, mut body) = state::frame(&app);
        body["spec"] = json!({"pause": pause});
        self.client.cluster.writer_for_person().apply(&key, &body).await.context("cannot store the pause")?;
        Ok(pause)
    }

    async fn resume(&self) -> anyhow::Result<Done> {
        let (record, stored) = self.record().await?;
        if let Some(stored) = stored {
            let change = Patch::Merge(json!({"spec": {"pause": null}}));
            self.client.cluster.writer_for_person().patch(&stored, change).await?;
        }
        Ok(Done::saying(if record.pause().is_some() { "resumed" } else { "was not paused" }))
    }

    async fn roll_back(&self, id: Option<i64>, prune: bool) -> anyhow::Result<Done> {
        let (name, app) = (self.name, decode(&self.app().await?)?);
        let history = &app.status.history;
        let entry = id.map_or_else(|| history.iter().rev().nth(1), |id| history.iter().find(|entry| entry.id == id));
        let entry =
            entry.with_context(|| format!("{name} has no such sync to go back to; see `windlass history {name}`"))?;
        ensure!(app.operation.is_none(), "a sync of {name} is already asked for; `windlass terminate {name}` ends it");
        let shape = |many: bool, count: usize| many.then_some(count);
        ensure!(
            shape(app.spec.has_multiple_sources(), app.spec.sources.len())
                == shape(!entry.sources.is_empty(), entry.sources.len()),
            "{name} had another number of sources then; revert its spec in git"
        );
        // First, or automation would undo it at once.
        let revisions = revisions(entry);
        let pause = self.pause(format!("rolled back to sync {} ({})", entry.id, short(&revisions)), None).await?;
        let source = entry.sources.is_empty().then(|| entry.source.clone());
        let sync = SyncOperation { prune, source, sources: entry.sources.clone(), ..Default::default() };
        let revisions = Vec::from_iter(revisions.into_iter().map(str::to_owned));
        let asked = self.request(sync, &revisions).await;
        let asked = asked.with_context(|| format!("{name} is paused now, but not rolled back"))?;
        Ok(Done { operation: Some(asked), ..Done::saying(pause) })
    }

    async fn set(&self, overrides: &Overrides) -> anyhow::Result<Done> {
        let mut is_kept_elsewhere = false;
        let edit = |app: Application| {
            is_kept_elsewhere = [TRACKING_ID, FROM_CONFIG].iter().any(|it| app.metadata.annotations.contains_key(*it));
            overrides.edit(&app)
        };
        self.change(edit).await?;
        let warning =
            "its spec comes from another app or the config file, which undoes this where it sets the same field";
        Ok(Done { warning: is_kept_elsewhere.then(|| warning.into()), ..Done::saying("changed") })
    }
}

impl SyncRequest {
    /// Whether it names a revision that is neither the spec's, nor the one that the spec's was last found to mean.
    pub fn overrides(&self, record: &Record) -> bool {
        let (sources, resolved) = (record.app.spec.all_sources(), record.revisions());
        let is_own = |(index, revision): (usize, &String)| {
            revision.is_empty()
                || sources.get(index).is_some_and(|source| or(&source.target_revision, "HEAD") == revision)
                || (record.app.is_compared() && resolved.get(index) == Some(&revision.as_str()))
        };
        !self.revisions.iter().enumerate().all(is_own)
    }
}

impl Action {
    /// The end of its route, and its body.
    pub fn to_request(&self) -> (String, Value) {
        json!(self).as_object().and_then(|tagged| tagged.clone().into_iter().next()).unwrap_or_default()
    }

    pub fn from_request(verb: &str, body: Value) -> Result<Self, Invalid> {
        serde_path_to_error::deserialize(json!({verb: body})).map_err(|error| Invalid(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_revision_that_the_app_does_not_follow_is_an_override() {
        let source = json!({"repoURL": "https://example.com/a", "targetRevision": "main"});
        let app = json!({"spec": {"source": source}, "status": {"sync": {"revision": "abc", "comparedTo": {"source": source}}}});
        let record = Record { app: serde_json::from_value(app).unwrap(), ..Default::default() };
        let overrides = |it: &str| SyncRequest { revisions: vec![it.into()], ..Default::default() }.overrides(&record);
        assert_eq!(["", "main", "abc", "HEAD", "def"].map(overrides), [false, false, false, true, true]);
    }
}
