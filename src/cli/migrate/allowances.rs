//! What Argo CD permits by default and we only by a list: the lists get what the installation uses today.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use super::config::Draft;
use super::installation::Installation;
use super::parameters::{self, HAS_PROVIDERS, PROVIDERS, STRICT_TOKENS};
use super::report::{Level, Report};
use crate::model::fields::Fields;
use crate::model::glob;
use crate::model::key::ResourceKey;
use crate::model::live::secret_text;
use crate::model::meta::invalid_name;

/// Where a generator asks if it names no `api`.
const PUBLIC_APIS: [(&str, &str); 4] = [
    ("github", "https://api.github.com"),
    ("gitlab", "https://gitlab.com"),
    ("bitbucket", "https://api.bitbucket.org"),
    ("azuredevops", "https://dev.azure.com"),
];
const SERVICES: [&str; 6] = ["github", "gitlab", "gitea", "bitbucket", "bitbucketserver", "azuredevops"];

pub fn examine(installation: &Installation, config: &mut Draft, report: &mut Report) {
    let mut commands = BTreeSet::new();
    for secret in &installation.found.clusters {
        let Some(command) = exec_provider(&secret.to_value()) else { continue };
        let advice = "put that program, and the identity that it logs in with, in the daemon's pod";
        report.add(Level::Todo, &secret.key, format!("a cluster's login runs {command:?}"), advice);
        commands.insert(command);
    }
    config.set_list("clusters.execProviders", commands, "The commands that your cluster Secrets run");
    let reason = "Under Argo CD, a Cluster of Cluster API does not become a destination by itself";
    config.set("clusters.clusterApiNamespaces", Vec::<String>::new(), reason);

    let mut lists = Lists { installation, report, hosts: BTreeSet::new(), secrets: BTreeSet::new() };
    lists.hosts.extend(parameters::list(installation, &PROVIDERS).iter().filter_map(|url| host(url)));
    for set in &installation.sets {
        lists.visit(&set.key, set.to_value()["spec"].list("generators"));
    }
    config.set_list("applicationSets.allowedHosts", lists.hosts, "The hosts that your sets ask. Any set may ask them");
    config.set_list(
        "applicationSets.allowedSecrets",
        lists.secrets,
        "What your sets send there. Any set may send these",
    );
}

/// Argo CD reads these keys in any case.
fn exec_provider(secret: &Value) -> Option<String> {
    let config: Value = serde_json::from_str(&secret_text(secret, "config")?).ok()?;
    let field = |of: &Value, name: &str| {
        of.as_object()?
            .iter()
            .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())
            .map(|it| it.1.clone())
    };
    match field(&config, "awsAuthConfig") {
        Some(_) => Some("argocd-k8s-auth".to_owned()),
        None => Some(field(&field(&config, "execProviderConfig")?, "command")?.as_str()?.to_owned()),
    }
}

/// With its port, and without any login. `None` for what a template fills in, or a pattern would read as a wildcard.
fn host(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str().filter(|host| !host.contains(['{', '}', '*', '?']) && glob::check(host).is_ok())?;
    Some(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")))
}

struct Lists<'a> {
    installation: &'a Installation,
    report: &'a mut Report,
    hosts: BTreeSet<String>,
    secrets: BTreeSet<String>,
}

impl Lists<'_> {
    fn visit(&mut self, set: &ResourceKey, generators: &[Value]) {
        for generator in generators {
            self.visit(set, generator["matrix"].list("generators"));
            self.visit(set, generator["merge"].list("generators"));
            let services = ["scmProvider", "pullRequest"].into_iter().filter_map(|kind| generator[kind].as_object());
            services.flatten().for_each(|(name, service)| self.service(set, &name.to_lowercase(), service));
            if let Some(name) = generator["plugin"]["configMapRef"]["name"].as_str() {
                self.plugin(set, name);
            }
        }
    }

    /// What Argo CD refuses today is not let through.
    fn service(&mut self, set: &ResourceKey, name: &str, service: &Value) {
        let installation = self.installation;
        if !SERVICES.contains(&name) || HAS_PROVIDERS.is(installation, false) {
            return;
        }
        match service.text("api") {
            "" => self.hosts.extend(PUBLIC_APIS.iter().filter(|it| it.0 == name).filter_map(|it| host(it.1))),
            api if PROVIDERS.of(installation).is_none() => self.ask(set, api),
            _ => {}
        }
        if !service.text("appSecretName").is_empty() {
            self.send(set, &installation.namespace, service.text("appSecretName"), "githubAppPrivateKey");
        }
        let places =
            ["/tokenRef", "/accessTokenRef", "/appPasswordRef", "/basicAuth/passwordRef", "/bearerToken/tokenRef"];
        let references = places.into_iter().filter_map(|place| service.pointer(place));
        for reference in references.filter(|_| !STRICT_TOKENS.is(installation, true)) {
            self.send(set, &set.namespace, reference.text("secretName"), reference.text("key"));
        }
    }

    fn plugin(&mut self, set: &ResourceKey, config_map: &str) {
        let (home, data) = (&self.installation.namespace, self.installation.data(config_map));
        self.ask(set, data.get("baseUrl").map_or("", |url| url.trim()));
        // Anything else may be the token itself.
        match data.get("token").map(|token| token.trim().strip_prefix('$')) {
            None => {}
            Some(Some(token)) => {
                let (secret, key) = token.split_once(':').unwrap_or(("argocd-secret", token));
                self.send(set, home, secret, key);
            }
            Some(None) => {
                let message = format!("the token in the ConfigMap {config_map} does not name a Secret");
                self.report.add(Level::Unsupported, set, message, "move it to a Secret, and write $SECRET:KEY");
            }
        }
    }

    fn ask(&mut self, set: &ResourceKey, url: &str) {
        match host(url) {
            Some(host) => _ = self.hosts.insert(host),
            None => {
                let message = "the host that a generator asks cannot be told from its text";
                self.report.add(Level::Todo, set, message, "add it to applicationSets.allowedHosts");
            }
        }
    }

    fn send(&mut self, set: &ResourceKey, namespace: &str, secret: &str, key: &str) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if invalid_name(secret).is_some() || !key.chars().all(is_plain) {
            let message = "the Secret that a generator sends cannot be told from its text";
            self.report.add(Level::Todo, set, message, "add it to applicationSets.allowedSecrets");
        } else if !self.installation.open_secrets.contains(&ResourceKey::new("", "Secret", namespace, secret)) {
            self.secrets.insert(format!("{secret}:{key}"));
        }
    }
}
