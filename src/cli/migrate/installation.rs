//! Reads all that an Argo CD installation consists of. What cannot be read is reported, and never taken to be absent.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::bail;
use serde_json::Value;

use super::parameters::{self, APP_NAMESPACES, SET_NAMESPACES};
use super::report::{Level, Report};
use crate::cli::client::Client;
use crate::cluster::ApiError;
use crate::daemon::settings::{ARGOCD_CM, Found};
use crate::model::application::API_VERSION;
use crate::model::fields::Fields;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::names::SECRET_TYPE;
use crate::model::set;
use crate::model::tenancy::Namespaces;

pub const CONTROLLER: &str = "argocd-application-controller";
pub const SET_CONTROLLER: &str = "argocd-applicationset-controller";
pub const REPO_SERVER: &str = "argocd-repo-server";

#[derive(Default)]
pub struct Installation {
    pub namespace: String,
    pub found: Found,
    /// The Secrets that any set may send to a hosting service.
    pub open_secrets: Vec<ResourceKey>,
    pub workloads: Vec<(ResourceKey, Value)>,
    /// Kubernetes does not let the controller do everything.
    pub is_confined: bool,
    pub projects: Vec<Live>,
    pub apps: Vec<Live>,
    pub sets: Vec<Live>,
}

/// One of Argo CD's programs, where it runs.
pub struct Component<'a> {
    pub key: &'a ResourceKey,
    pub workload: &'a Value,
    pub container: &'a Value,
}

impl Component<'_> {
    pub fn pod(&self) -> &Value {
        &self.workload["spec"]["template"]["spec"]
    }
}

/// A container's command line. It may be one text for a shell.
pub fn words(container: &Value) -> Vec<&str> {
    let parts = container.list("command").iter().chain(container.list("args")).filter_map(Value::as_str);
    parts.flat_map(str::split_whitespace).collect()
}

/// The manifests, the chart and the operator name workloads in their own ways, and all run the same programs.
pub fn runs(container: &Value, program: &str) -> bool {
    words(container).iter().any(|word| word.rsplit('/').next() == Some(program))
}

struct Reader<'a> {
    client: &'a Client,
    report: &'a mut Report,
}

impl Reader<'_> {
    /// An empty namespace means all.
    async fn list(&mut self, gvk: Gvk, namespace: &str, labels: &str) -> anyhow::Result<Vec<Live>> {
        let answer = self.client.cluster.list_labelled(&gvk, namespace, labels).await;
        let place = if namespace.is_empty() { "the whole cluster".into() } else { format!("namespace {namespace}") };
        self.unless_refused(answer, &format!("the {}s", gvk.kind), &place)
    }

    fn unless_refused<T: Default>(
        &mut self,
        answer: Result<T, ApiError>,
        what: &str,
        place: &str,
    ) -> anyhow::Result<T> {
        match answer {
            Err(ApiError::NoSuchKind(_)) => {}
            Err(error) if !error.is_outage() => {
                let advice = "run this again as someone who may get and list that";
                self.report.add(Level::Unread, place, format!("{what}: {error}"), advice);
            }
            other => return Ok(other?),
        }
        Ok(T::default())
    }

    /// Whether a ClusterRoleBinding gives the account every verb on everything. `None` if that cannot be read.
    async fn is_admin(&mut self, account: &str) -> anyhow::Result<Option<bool>> {
        let (home, gvk) = (self.client.namespace.clone(), |kind| Gvk::new("rbac.authorization.k8s.io/v1", kind));
        let bindings = self.list(gvk("ClusterRoleBinding"), "", "").await?;
        let roles = self.list(gvk("ClusterRole"), "", "").await?;
        let is_it = |it: &Value| it["kind"] == "ServiceAccount" && it["name"] == account && it["namespace"] == *home;
        let own =
            Vec::from_iter(bindings.iter().map(Live::to_value).filter(|it| it.list("subjects").iter().any(is_it)));
        let is_all = |rule: &Value| {
            ["apiGroups", "resources", "verbs"].iter().all(|key| rule.list(key).iter().any(|it| it == "*"))
        };
        let mut bound = roles.iter().filter(|role| own.iter().any(|it| it["roleRef"]["name"] == *role.key.name));
        let is_admin = bound.any(|role| role.to_value().list("rules").iter().any(is_all));
        // Every cluster has some of both.
        Ok((!bindings.is_empty() && !roles.is_empty()).then_some(is_admin))
    }

    /// Those at home, and in the namespaces that match. Home is asked by itself, which takes fewer rights.
    async fn with_tenants(&mut self, gvk: Gvk, patterns: &[String]) -> anyhow::Result<Vec<Live>> {
        let (home, others) = (&self.client.namespace, Namespaces::new(patterns).unwrap_or_default());
        let mut all = self.list(gvk.clone(), home, "").await?;
        if !others.is_empty() {
            let is_tenants = |live: &Live| live.key.namespace != *home && others.has(&live.key.namespace);
            all.extend(self.list(gvk, "", "").await?.into_iter().filter(is_tenants));
        }
        Ok(all)
    }
}

impl Installation {
    pub async fn read(client: &Client, report: &mut Report) -> anyhow::Result<Self> {
        let (home, mut reader) = (&client.namespace, Reader { client, report });
        let mut it = Self { namespace: home.clone(), ..Self::default() };
        let config_maps = reader.list(Gvk::new("v1", "ConfigMap"), home, "").await?;
        it.found.config_maps = config_maps.into_iter().map(Arc::new).collect();
        if !reader.report.has(Level::Unread) && it.found.config_maps.iter().all(|map| map.key.name != ARGOCD_CM) {
            bail!("namespace {home} has no ConfigMap {ARGOCD_CM}, so Argo CD is not there; name its namespace with -n");
        }
        let types = format!("{SECRET_TYPE} in (repository,repo-creds,cluster,scm-creds)");
        for secret in reader.list(Gvk::new("v1", "Secret"), home, &types).await? {
            match secret.to_value()["metadata"]["labels"].text(SECRET_TYPE) {
                "cluster" => it.found.clusters.push(secret.into()),
                "scm-creds" => it.open_secrets.push(secret.key),
                _ => it.found.repositories.push(secret.into()),
            }
        }
        let own = ResourceKey::new("", "Secret", home, "argocd-secret");
        let (answer, place) = (client.cluster.get(&own, "v1").await, format!("namespace {home}"));
        it.found.argocd_secret = reader.unless_refused(answer, "argocd-secret", &place)?.map(Arc::new);
        for kind in ["Deployment", "StatefulSet"] {
            let all = reader.list(Gvk::new("apps/v1", kind), home, "").await?;
            it.workloads.extend(all.iter().map(|live| (live.key.clone(), live.to_value())));
        }
        if let Some(account) = it.component(CONTROLLER).map(|it| it.pod().text("serviceAccountName").to_owned()) {
            it.is_confined =
                reader.is_admin(if account.is_empty() { "default" } else { &account }).await? == Some(false);
        }
        it.projects = reader.list(Gvk::new(API_VERSION, "AppProject"), home, "").await?;
        let [of_apps, of_sets] = [APP_NAMESPACES, SET_NAMESPACES].map(|parameter| parameters::list(&it, &parameter));
        it.apps = reader.with_tenants(Gvk::new(API_VERSION, "Application"), &of_apps).await?;
        it.sets = reader.with_tenants(set::gvk(), &of_sets).await?;
        Ok(it)
    }

    /// Empty if there is no such ConfigMap.
    pub fn data(&self, name: &str) -> BTreeMap<String, String> {
        let map = self.found.config_maps.iter().find(|live| live.key.name == name);
        map.and_then(|map| serde_json::from_value(map.to_value()["data"].take()).ok()).unwrap_or_default()
    }

    pub fn component(&self, program: &str) -> Option<Component<'_>> {
        self.workloads.iter().find_map(|(key, workload)| {
            let containers = workload["spec"]["template"]["spec"].list("containers");
            Some(Component { key, workload, container: containers.iter().find(|it| runs(it, program))? })
        })
    }

    /// As in `v3.5.1`, from the controller's image.
    pub fn version(&self) -> Option<String> {
        let image = self.component(CONTROLLER)?.container.text("image");
        let (_, tag) = image.split('@').next()?.rsplit_once(':')?;
        let release = tag.trim_start_matches('v').split(['-', '+']).next()?;
        let is_release = release.contains('.') && release.split('.').all(|part| part.parse::<u32>().is_ok());
        is_release.then(|| format!("v{release}"))
    }
}
