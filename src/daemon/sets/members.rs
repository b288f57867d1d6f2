//! Makes a set's Applications, and keeps them as its template says.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::board::owner;
use super::round::{Expanded, Round, Wanted};
use super::summary::{Gist, Summary};
use crate::appset::revise;
use crate::cluster::{ApiError, Patch};
use crate::model::application::{API_VERSION, Application};
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::names::{FROM_CONFIG, SET_MANAGER};

pub const WIDTH: usize = 8;
pub const CREATE_ERROR: &str = "CreateApplicationError";

/// An Application that the set owns.
pub struct Member {
    pub summary: Arc<Summary>,
    pub step: Option<usize>,
    /// The stamps of the wanted app and of the Application that are known to match.
    matches: Option<(u64, u64)>,
}

impl Deref for Member {
    type Target = Gist;

    fn deref(&self) -> &Gist {
        &self.summary.gist
    }
}

pub(super) enum Change {
    /// With the Application that needs none.
    None(Arc<Live>),
    Create,
    Patch(Arc<Live>, Vec<Value>),
}

impl Round<'_> {
    pub(super) fn take_roll(&mut self) {
        let member = |(id, summary): (String, Arc<Summary>)| {
            let matches = self.memory.members.get(&id).and_then(|known| known.matches);
            (id, Member { step: self.set.spec.strategy.step_of(&summary.gist.labels), summary, matches })
        };
        self.memory.members = self.daemon.sets.apps_of(self.id).into_iter().map(member).collect();
    }

    /// A member's Application, if that is still as this round has seen it.
    pub(super) fn live_of(&self, member: &Member) -> Result<Arc<Live>, ApiError> {
        let apps = &self.daemon.home.apps;
        let is_as_seen = |live: &Arc<Live>| Summary::of(live).is_some_and(|now| now.gist == **member);
        let conflict = || ApiError::Refused { code: 409, message: format!("{} has changed", member.key) };
        apps.named(&apps.id(&member.key)).filter(is_as_seen).ok_or_else(conflict)
    }

    /// An error says why the app is left as it is.
    pub(super) fn change(&self, wanted: &Wanted) -> Result<Change, String> {
        wanted.fault.clone().map_or(Ok(()), Err)?;
        if !self.memory.members.contains_key(&wanted.id) {
            self.follow(&wanted.id);
        }
        let Some(live) = self.daemon.home.apps.named(&wanted.id) else { return Ok(Change::Create) };
        let app: Application = live.decode_explained()?;
        let (controller, own) = (app.metadata.controller(), self.set.as_owner());
        let parent = || self.daemon.destinations.home()?.claims.heir("", &live.key);
        match controller {
            _ if live.deleting => return Ok(Change::None(live)),
            Some(_) if owner(&wanted.id, &app.metadata).as_deref() == Some(self.id) => {}
            Some(other) => return Err(format!("it already belongs to {} {}", other.kind, other.name)),
            None if app.metadata.annotations.contains_key(FROM_CONFIG) => {
                return Err("the config file lists an app of this name".into());
            }
            None => {
                if let Some(parent) = parent() {
                    self.follow(&parent);
                    return Err(format!("it already belongs to app {parent}"));
                }
            }
        }
        let updates = self.settings.sets.policy(&self.set.spec).updates();
        let mut changes = match updates {
            true => revise::changes(&self.set.spec, &self.settings.sets.preserved, &wanted.app(), &app)
                .map_err(|it| it.to_string())?,
            false => Vec::new(),
        };
        // A restored set has a new UID, and Kubernetes deletes what names the old one.
        if controller.map_or(updates, |it| it.uid != own.uid) {
            let owners: Vec<_> =
                app.metadata.owner_references.iter().filter(|it| !it.controller).chain([&own]).collect();
            changes.push(json!({"op": "add", "path": "/metadata/ownerReferences", "value": owners}));
        }
        Ok(if changes.is_empty() { Change::None(live) } else { Change::Patch(live, changes) })
    }

    /// Whether it cannot be made just now, or has been made and cannot say which objects it wants.
    pub(super) fn is_stillborn(&self, wanted: &Wanted) -> bool {
        match self.memory.members.get(&wanted.id).filter(|member| !member.deleting) {
            Some(member) => {
                !member.has_objects && self.daemon.fleet.seen(&wanted.id).is_some_and(|it| it.manifests.is_empty())
            }
            None => {
                self.change(wanted).is_err() || self.daemon.home.apps.named(&wanted.id).is_some_and(|it| it.deleting)
            }
        }
    }

    pub(super) async fn write_members(&mut self, expanded: &Expanded) -> Result<(), ApiError> {
        let mut due = Vec::new();
        for wanted in &expanded.apps {
            if self.memory.members.get(&wanted.id).is_some_and(|it| it.matches == Some((wanted.stamp, it.stamp))) {
                continue;
            }
            match self.change(wanted) {
                Err(why) => _ = self.findings.faults.insert(wanted.id.clone(), ("ApplicationValidationError", why)),
                Ok(Change::None(live)) => {
                    let matches = Summary::of(&live).map(|it| (wanted.stamp, it.gist.stamp));
                    self.memory.members.entry(wanted.id.clone()).and_modify(|it| it.matches = matches);
                }
                Ok(change) => due.push((wanted, change)),
            }
        }
        // Boxed, so that the thousands that wait for their turn take no room.
        let writes: Vec<_> =
            due.into_iter().map(|(wanted, change)| async { Box::pin(self.write(wanted, change)).await }).collect();
        let outcomes: Vec<_> = stream::iter(writes).buffer_unordered(WIDTH).collect().await;
        let mut cut_short = None;
        for (id, reason, outcome) in outcomes {
            match outcome {
                // It may be an heir, and has its whole time to say so.
                Ok(()) if reason == CREATE_ERROR => {
                    self.memory.dropped.values_mut().for_each(|since| *since = Instant::now())
                }
                Ok(()) => {}
                Err(error) if error.is_outage() || error.is_conflict() || error.is_not_found() => {
                    cut_short = Some(error)
                }
                Err(error) => {
                    self.findings.faults.insert(id.to_owned(), (reason, error.to_string()));
                    self.must_retry = true;
                }
            }
        }
        self.take_roll();
        cut_short.map_or(Ok(()), Err)
    }

    async fn write<'w>(&self, wanted: &'w Wanted, change: Change) -> (&'w str, &'static str, Result<(), ApiError>) {
        let (writer, id, app) = (self.daemon.cluster.own_writer(SET_MANAGER), &wanted.id, wanted.app());
        if let Change::Patch(live, changes) = change {
            let outcome = writer.patch(&live, Patch::IfUnchanged(changes)).await;
            return (id, "UpdateApplicationError", outcome.map(|_| tracing::info!(app = id, "updated an Application")));
        }
        let key = ResourceKey::new("argoproj.io", "Application", &self.live.key.namespace, &app.metadata.name);
        let metadata = json!({
            "name": key.name, "namespace": key.namespace, "ownerReferences": [self.set.as_owner()],
            "labels": app.metadata.labels, "annotations": app.metadata.annotations,
            "finalizers": app.metadata.finalizers,
        });
        let body = json!({"apiVersion": API_VERSION, "kind": "Application", "metadata": metadata, "spec": app.spec});
        let outcome = writer.create(&key, &body).await;
        (
            id,
            CREATE_ERROR,
            outcome.map(|made| made.iter().for_each(|_| tracing::info!(app = id, "created an Application"))),
        )
    }
}
