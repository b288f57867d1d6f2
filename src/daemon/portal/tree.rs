//! Reads an app's live objects. The daemon's login can read anything, so each is first proved to be the app's.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Portal, ReadError};
use crate::cluster::{ApiError, Cluster, LogQuery};
use crate::config::argocd::ArgoSettings;
use crate::daemon::destination::Reach;
use crate::daemon::recorded_server;
use crate::model::application::{Application, ResourceStatus};
use crate::model::fields::Fields;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::meta::Head;
use crate::model::{redact, tenancy, yaml};
use crate::plan::limits::Limits;
use crate::plan::tracking::Tracking;

/// How many owners are read on the way up from one object.
const MOST_OWNERS: usize = 32;

/// One app's view of its cluster.
pub struct Tree {
    pub(super) portal: Portal,
    pub(super) cluster: Arc<Cluster>,
    pub(super) argo: Arc<ArgoSettings>,
    /// The project's, if its apps write as one.
    pub(super) account: Option<String>,
    app: String,
    limits: Limits,
    roots: Vec<ResourceStatus>,
}

#[derive(Serialize)]
pub struct Shown {
    yaml: String,
    containers: Vec<String>,
}

impl Portal {
    /// Whoever may write an Application may write its status, so the cluster and the limits come from its project.
    pub async fn tree(&self, app: &Application) -> Result<Tree, ReadError> {
        let (daemon, settings) = (&self.0, self.0.settings());
        let argo = settings.argo.clone().map_err(ReadError::Blocked)?;
        let entry = settings.clusters.find(&app.spec.destination).map_err(|it| ReadError::Blocked(it.to_string()))?;
        let (server, access) = (&entry.scope.server, entry.access.clone().map_err(ReadError::Blocked)?);
        let project = daemon.project(&app.spec.project, &argo).map_err(ReadError::Blocked)?;
        let limits = Limits::new(project, entry.scope.clone());
        let limits = limits.impersonating(argo.impersonation, &app.spec.destination.namespace, &app.metadata.namespace);
        let account = limits.account().map_err(ApiError::from)?.map(str::to_owned);
        if app.metadata.namespace != daemon.namespace {
            limits.permit_tenant(&app.metadata.namespace).map_err(ApiError::from)?;
        }
        limits.permit_namespace(&app.spec.destination.namespace).map_err(ApiError::from)?;
        let cluster = match daemon.destinations.get(server).map(|it| (it.reach(), it.cluster.clone())) {
            Some((Reach::Up(_), cluster)) => cluster,
            Some((Reach::Down(why), _)) => return Err(ApiError::Unreachable(why).into()),
            // This replica drives no app there.
            _ => Cluster::for_reading(&access).await.map_err(|error| ApiError::Unreachable(format!("{error:#}")))?,
        };
        let is_here = recorded_server(app, &settings.clusters) == Some(server.as_str());
        let roots = if is_here { app.status.resources.clone() } else { Vec::new() };
        let app = tenancy::id(&daemon.namespace, &app.metadata.namespace, &app.metadata.name);
        Ok(Tree { portal: self.clone(), cluster, argo, account, app, limits, roots })
    }
}

impl Tree {
    pub(super) fn permits(&self, key: &ResourceKey) -> bool {
        let is_excluded = self.argo.excludes(&key.group, &key.kind, &self.limits.cluster.server);
        !is_excluded && self.limits.permit_object(key).is_ok()
    }

    /// Within the project's limits, but with no proof that it is the app's.
    pub(super) async fn read(&self, key: &ResourceKey, version: &str) -> Result<Option<Live>, ApiError> {
        let is_segment = |text: &str| ![".", ".."].contains(&text) && !text.contains('/');
        let parts = [&*key.group, &key.namespace, &key.name, version];
        if key.name.is_empty() || !parts.into_iter().all(is_segment) || !self.permits(key) {
            return Ok(None);
        }
        // A namespace in the key of a kind that has none would have the wrong list of the project decide.
        match self.cluster.kind_near(&key.group, &key.kind, version).await? {
            Some(kind) if kind.namespaced != key.namespace.is_empty() => self.cluster.get(key, &kind.gvk.version).await,
            _ => Ok(None),
        }
    }

    /// The object, if it is in the inventory or descends from one that is.
    pub(super) async fn prove(&self, key: &ResourceKey) -> Result<Live, ReadError> {
        let (root, refusal) = (self.root(key), || ReadError::NotTheApps(key.to_string()));
        let live = self.read(key, root.map_or("", |entry| &entry.version)).await?.ok_or_else(refusal)?;
        let is_proved = if root.is_some() { self.is_within_reach(&live).await? } else { self.descends(&live).await? };
        if is_proved { Ok(live) } else { Err(refusal()) }
    }

    /// A manifest alone puts any name in the inventory. Where an account is what bounds the app, that is not enough:
    /// the app has to have written the object, or the account has to be able to read it.
    pub(super) async fn is_within_reach(&self, root: &Live) -> Result<bool, ApiError> {
        let Some(account) = &self.account else { return Ok(true) };
        if Tracking::new(&self.argo).owner(&root.to_value(), &root.key) == Some(self.app.as_str()) {
            return Ok(true);
        }
        match self.cluster.show_to(account, root).await {
            Err(ApiError::Refused { code: 403 | 404, .. }) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// For an error of a request that was made as the account.
    pub(super) fn blame(&self, error: ApiError) -> ReadError {
        match error {
            ApiError::Refused { code: 403, message } if self.account.is_some() => ReadError::NotTheAccounts(message),
            error => error.into(),
        }
    }

    fn root(&self, key: &ResourceKey) -> Option<&ResourceStatus> {
        self.roots.iter().find(|entry| entry.is(key))
    }

    async fn descends(&self, live: &Live) -> Result<bool, ApiError> {
        let owners = |live: &Live| {
            let all = live.decode::<Head>().map(|head| head.metadata.owner_references).unwrap_or_default();
            Vec::from_iter(all.into_iter().map(|owner| (live.key.namespace.clone(), owner)))
        };
        let (mut open, mut seen) = (VecDeque::from(owners(live)), HashSet::new());
        while let Some((namespace, owner)) = open.pop_front().filter(|_| seen.len() < MOST_OWNERS) {
            if !seen.insert(owner.uid.clone()) {
                continue;
            }
            let Gvk { group, version, kind } = Gvk::new(&owner.api_version, &owner.kind);
            let Some(served) = self.cluster.kind_near(&group, &kind, &version).await? else { continue };
            let key = ResourceKey::new(&group, &kind, if served.namespaced { &namespace } else { "" }, &owner.name);
            let parent = self.read(&key, &served.gvk.version).await?;
            let Some(parent) = parent.filter(|it| it.uid == owner.uid) else { continue };
            if self.root(&key).is_some() && self.is_within_reach(&parent).await? {
                return Ok(true);
            }
            open.extend(owners(&parent));
        }
        Ok(false)
    }

    pub async fn object(&self, key: &ResourceKey) -> Result<Shown, ReadError> {
        let live = self.prove(key).await?;
        if let Some(account) = &self.account {
            self.cluster.show_to(account, &live).await.map_err(|error| self.blame(error))?;
        }
        let mut object = live.to_value();
        object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        Ok(Shown { containers: containers(key, &object), yaml: yaml::to_string(&redact::object(key, object)) })
    }

    pub async fn log(&self, key: &ResourceKey, query: &LogQuery) -> Result<String, ReadError> {
        let pod = self.prove(key).await?;
        let log = self.cluster.log_of(&pod.key, query, self.account.as_deref()).await;
        Ok(redact::url_logins(&log.map_err(|error| self.blame(error))?))
    }
}

/// Those that have a log.
pub(super) fn containers(key: &ResourceKey, object: &Value) -> Vec<String> {
    let lists = ["containers", "initContainers", "ephemeralContainers"].into_iter().filter(|_| key.is("", "Pod"));
    lists.flat_map(|list| object["spec"].list(list)).map(|it| it.text("name").to_owned()).collect()
}
