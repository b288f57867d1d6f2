//! Joins the config file with Argo CD's ConfigMaps and Secrets into the one value that passes read.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::config::argocd::ArgoSettings;
use crate::config::clusters::{ClusterEntry, Directory};
use crate::config::webhook;
use crate::config::{Config, Mode, SetSettings};
use crate::git::{self, Credentials};
use crate::model::cluster::Listed;
use crate::model::live::Live;
use crate::render;

pub const ARGOCD_CM: &str = "argocd-cm";
pub const KNOWN_HOSTS_CM: &str = "argocd-ssh-known-hosts-cm";
pub const TLS_CM: &str = "argocd-tls-certs-cm";
pub const SIGNING_KEYS_CM: &str = "argocd-gpg-keys-cm";
pub const RBAC_CM: &str = "argocd-rbac-cm";
pub const PARAMETERS_CM: &str = "argocd-cmd-params-cm";

pub struct Settings {
    pub config: Arc<Config>,
    /// An error only if `argocd-cm` has never been readable. The defaults could prune what it excludes.
    pub argo: Result<Arc<ArgoSettings>, String>,
    pub clusters: Directory,
    /// The same clusters, for generators.
    pub listed: Vec<Listed>,
    pub sets: SetSettings,
    pub git: git::Settings,
    pub keyring: git::Keyring,
    pub render: Arc<render::Settings>,
    pub webhook: webhook::Secrets,
    /// Changes when comparisons could come out differently.
    pub stamp: u64,
    /// What is wrong with the settings, and what in them nothing acts on.
    pub notices: BTreeSet<String>,
    pub made: Instant,
}

/// What the daemon's namespace holds.
#[derive(Default)]
pub struct Found {
    pub config_maps: Vec<Arc<Live>>,
    pub repositories: Vec<Arc<Live>>,
    pub clusters: Vec<Arc<Live>>,
    pub argocd_secret: Option<Arc<Live>>,
}

impl Found {
    pub fn application_namespaces(&self) -> Vec<String> {
        let list = self.data(PARAMETERS_CM).remove("application.namespaces").unwrap_or_default();
        list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    }

    /// The config file's come first.
    fn directory(&self, config: &Config, notices: &mut BTreeSet<String>) -> Directory {
        let mut directory = Directory::default();
        config.clusters.contexts.iter().for_each(|entry| _ = directory.add(entry.clone()));
        // What a person has declared comes before what we made of a Cluster.
        let mut secrets = Vec::from_iter(&self.clusters);
        secrets.sort_by_cached_key(|secret| crate::model::cluster_api::source_of(&secret.to_value()).is_some());
        for secret in secrets {
            let key = &secret.key;
            match ClusterEntry::from_secret(&secret.to_value(), &config.clusters.exec_providers) {
                Ok((entry, idle)) => {
                    notices.extend(idle.iter().map(|what| format!("{key}: this release does not act on {what}")));
                    notices.extend(entry.access.clone().err());
                    if !directory.add(entry) {
                        notices
                            .insert(format!("{key}: only its name is used, as an earlier cluster has the same server"));
                    }
                }
                Err(why) => _ = notices.insert(format!("{key} is not used: {why}")),
            }
        }
        directory
    }

    /// `kubectl create configmap --from-file` puts a file there if it is not UTF-8.
    fn binary_keys(&self) -> impl Iterator<Item = String> {
        self.config_maps.iter().flat_map(|live| {
            let keys = live.to_value()["binaryData"].take().as_object().cloned().unwrap_or_default();
            let advice = "is under binaryData, which is not read; save it as UTF-8, and put it under data";
            keys.into_iter().map(move |(key, _)| format!("{}: {key} {advice}", live.key.name))
        })
    }

    fn data(&self, name: &str) -> BTreeMap<String, String> {
        let object = self.config_maps.iter().find(|live| live.key.name == name).map(|live| live.to_value());
        serde_json::from_value(object.map_or(Value::Null, |mut object| object["data"].take())).unwrap_or_default()
    }
}

impl Settings {
    /// `last_good` stays in force if `argocd-cm` is broken.
    pub fn new(config: Arc<Config>, found: &Found, last_good: Option<Arc<ArgoSettings>>) -> Self {
        let mut notices: BTreeSet<_> = config.notices.iter().cloned().chain(found.binary_keys()).collect();
        let roots = config.applications.iter().filter(|_| config.mode == Mode::Observe);
        notices
            .extend(roots.map(|root| format!("would keep the Application {} that the config file lists", root.name)));
        let argocd_cm = found.data(ARGOCD_CM);
        let argo = ArgoSettings::from_config_map(&argocd_cm).map(Arc::new).or_else(|error| {
            notices.insert(format!(
                "{error}; {}",
                if last_good.is_some() { "keeping its last good content" } else { "no app is synced" }
            ));
            last_good.ok_or_else(|| error.to_string())
        });
        notices.extend(argo.iter().flat_map(|argo| argo.notices.clone()));

        let secret = found.argocd_secret.as_ref().map(|secret| secret.to_value());
        notices.extend(config.access.notices(&argocd_cm, &found.data(RBAC_CM), secret.as_ref()));

        let mut git = config.git.clone();
        git.known_hosts = [git.known_hosts]
            .into_iter()
            .chain(found.data(KNOWN_HOSTS_CM).remove("ssh_known_hosts"))
            .collect::<Vec<_>>()
            .join("\n");
        git.host_cas.extend(found.data(TLS_CM));
        for secret in &found.repositories {
            match Credentials::from_secret(&secret.to_value()) {
                Ok((credentials, unused)) => {
                    git.credentials.push(credentials);
                    notices
                        .extend(unused.iter().map(|key| format!("{}: this release does not act on {key}", secret.key)));
                }
                Err(error) => _ = notices.insert(format!("{} is not used: {error}", secret.key)),
            }
        }

        let render =
            Arc::new(argo.as_ref().map_or_else(|_| config.render.clone(), |argo| config.render.over(&argo.render)));
        notices.extend(render.notice());

        let mut webhook = webhook::Secrets { shared: config.webhook_secret.clone(), ..Default::default() };
        if let Some(secret) = &found.argocd_secret {
            webhook = webhook.with_argocd_secret(&secret.to_value());
        }

        let mut clusters = found.directory(&config, &mut notices);
        clusters.add_home(argo.as_ref().is_ok_and(|argo| argo.in_cluster_enabled));
        let (keyring, unusable) = git::Keyring::new(&found.data(SIGNING_KEYS_CM));
        notices.extend(
            unusable.iter().map(|name| format!("{SIGNING_KEYS_CM}: {name} is not a public key in ASCII armour")),
        );

        let of_secrets = found.clusters.iter().map(|secret| crate::config::clusters::listed(&secret.to_value()));
        let listed = config.clusters.listed.iter().cloned().chain(of_secrets).collect();
        let (sets, fault) = config.sets.over(&found.data(PARAMETERS_CM));
        notices.extend(fault.map(|fault| format!("{PARAMETERS_CM}: {fault}")));

        let mut stamp = DefaultHasher::new();
        (argocd_cm, &config.drift.ignore_managers).hash(&mut stamp);
        Self {
            config,
            argo,
            clusters,
            listed,
            sets,
            keyring,
            git,
            render,
            webhook,
            stamp: stamp.finish(),
            notices,
            made: Instant::now(),
        }
    }
}
