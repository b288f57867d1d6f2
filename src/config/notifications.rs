//! The config file's `notifications` section.

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::resolve::Resolver;
use crate::git;
use crate::hosting::{Forge, ForgeKind, ForgeLogin};
use crate::model::glob::Glob;
use crate::model::meta::invalid_namespace;
use crate::model::wire::api_structs;
use crate::notifications::news::Occasion::{self, *};
use crate::notifications::receiver::{Channel, Receiver, Statuses};
use crate::notifications::webhook;

const USUAL: [Occasion; 7] = [Held, SyncFailed, Error, Degraded, Drift, Recovered, Deployed];

api_structs! {
    pub struct Section {
        events?: Option<bool>,
        slack?: Vec<SlackEntry>,
        webhooks?: Vec<WebhookEntry>,
        commit_statuses?: Vec<StatusEntry>,
    }

    pub struct SlackEntry {
        name: String,
        url_file: String,
        occasions?: Option<Vec<Occasion>>,
        projects?: Option<Vec<String>>,
        apps?: Option<Vec<String>>,
        ca_file?: Option<String>,
    }

    pub struct WebhookEntry {
        name: String,
        url_file: String,
        secret_file: String,
        occasions?: Option<Vec<Occasion>>,
        projects?: Option<Vec<String>>,
        apps?: Option<Vec<String>>,
        ca_file?: Option<String>,
    }

    pub struct StatusEntry {
        name: String,
        service: ForgeKind,
        url?: Option<String>,
        ssh_host?: Option<String>,
        repositories: Vec<String>,
        token_file?: Option<String>,
        github_app?: Option<StatusApp>,
        context?: Option<String>,
        projects?: Option<Vec<String>>,
        apps?: Option<Vec<String>>,
        ca_file?: Option<String>,
    }

    pub struct StatusApp {
        #[schemars(range(min = 1))]
        id: u64,
        #[schemars(range(min = 1))]
        installation_id?: Option<u64>,
        private_key_file: String,
    }
}

#[derive(Debug, Clone)]
pub struct Notifications {
    pub events: bool,
    pub receivers: Vec<Receiver>,
}

impl Notifications {
    pub fn receiver(&self, name: &str) -> Option<&Receiver> {
        self.receivers.iter().find(|receiver| receiver.name == name)
    }
}

pub(super) fn resolve(resolver: &mut Resolver<'_>, section: Section) -> Notifications {
    let mut reader = Reader { resolver, at: String::new(), names: Vec::new(), receivers: Vec::new() };
    for (index, entry) in section.slack.into_iter().enumerate() {
        reader.at = format!("notifications.slack[{index}]");
        let (url, occasions) = (reader.secret_url(entry.url_file), reader.occasions(entry.occasions));
        let channel = url.map(|url| Channel::Slack { url, occasions });
        reader.add(entry.name, channel, [entry.projects, entry.apps], entry.ca_file);
    }
    for (index, entry) in section.webhooks.into_iter().enumerate() {
        reader.at = format!("notifications.webhooks[{index}]");
        let (url, occasions) = (reader.secret_url(entry.url_file), reader.occasions(entry.occasions));
        let secret = reader.secret("secretFile", entry.secret_file);
        let key = secret.and_then(|secret| reader.check("secretFile", webhook::key(secret.expose_secret())));
        let channel = url.zip(key).map(|(url, key)| Channel::Webhook { url, occasions, key: key.into() });
        reader.add(entry.name, channel, [entry.projects, entry.apps], entry.ca_file);
    }
    for (index, entry) in section.commit_statuses.into_iter().enumerate() {
        reader.at = format!("notifications.commitStatuses[{index}]");
        let channel = reader.statuses(&entry).map(|statuses| Channel::Statuses(Box::new(statuses)));
        reader.add(entry.name, channel, [entry.projects, entry.apps], entry.ca_file);
    }
    Notifications { events: section.events.unwrap_or(true), receivers: reader.receivers }
}

struct Reader<'a, 'b> {
    resolver: &'a mut Resolver<'b>,
    /// The entry that is being read.
    at: String,
    names: Vec<String>,
    receivers: Vec<Receiver>,
}

fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl Reader<'_, '_> {
    fn refuse(&mut self, key: &str, why: &str) {
        self.resolver.refuse(&format!("{}.{key}", self.at), why);
    }

    fn check<T>(&mut self, key: &str, result: Result<T, impl ToString>) -> Option<T> {
        self.resolver.check(&format!("{}.{key}", self.at), result)
    }

    fn secret(&mut self, key: &str, file: String) -> Option<SecretString> {
        self.resolver.secret(&format!("{}.{key}", self.at), Some(file))
    }

    fn secret_url(&mut self, file: String) -> Option<SecretString> {
        let url = web_address(self.secret("urlFile", file)?.expose_secret().trim());
        self.check("urlFile", url.ok_or("this file must hold one http:// or https:// URL"))
            .map(|url| url.as_str().into())
    }

    fn occasions(&mut self, written: Option<Vec<Occasion>>) -> Vec<Occasion> {
        if written.as_ref().is_some_and(Vec::is_empty) {
            self.refuse("occasions", "is empty, so nothing would be sent; name some, or remove the key");
        }
        written.unwrap_or(USUAL.into())
    }

    fn globs(&mut self, key: &str, patterns: &[String]) -> Vec<Glob> {
        if patterns.is_empty() {
            self.refuse(key, "is empty, so nothing would be sent; '*' stands for all");
        }
        patterns.iter().filter_map(|pattern| self.check(key, Glob::new(pattern))).collect()
    }

    fn add(&mut self, name: String, channel: Option<Channel>, filters: [Option<Vec<String>>; 2], ca: Option<String>) {
        if invalid_namespace(&name).is_some() {
            self.refuse("name", "write 1 to 63 of a-z, 0-9 and `-`, with a letter or digit at each end");
        } else if self.names.contains(&name) {
            self.refuse("name", "another receiver has this name; give each its own");
        }
        self.names.push(name.clone());
        let [projects, apps] = filters;
        let (projects, apps) = (projects.map(|it| self.globs("projects", &it)), apps.map(|it| self.globs("apps", &it)));
        let ca = self.resolver.text(&format!("{}.caFile", self.at), ca);
        self.receivers.extend(channel.map(|channel| Receiver { name, channel, projects, apps, ca }));
    }

    fn statuses(&mut self, entry: &StatusEntry) -> Option<Statuses> {
        let usual = match entry.service {
            ForgeKind::GitHub => "https://github.com",
            ForgeKind::GitLab => "https://gitlab.com",
            ForgeKind::Gitea => "",
        };
        let is_bare = |url: &Url| !url.authority().contains('@') && url.query().is_none() && url.fragment().is_none();
        let url = web_address(entry.url.as_deref().unwrap_or(usual)).filter(is_bare);
        let url = url.filter(|url| !url.path().contains("/api/v") && url.host_str() != Some("api.github.com"));
        let url = self
            .check("url", url.ok_or("write the server's address, as in https://git.example.com, and not its API's"));
        if entry.repositories.iter().any(|pattern| pattern.contains(':') || pattern.ends_with(".git")) {
            self.refuse("repositories", "write paths and not URLs, as in acme/platform or acme/*");
        }
        let patterns = Vec::from_iter(entry.repositories.iter().map(|pattern| pattern.to_lowercase()));
        let repositories = self.globs("repositories", &patterns);
        let context = entry.context.clone().unwrap_or("windlass".into());
        if !(1..=64).contains(&context.len()) || !context.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
            self.refuse("context", "write 1 to 64 ASCII characters, as in windlass/production");
        }
        if entry.ssh_host.as_ref().is_some_and(|host| url::Host::parse(host).is_err()) {
            self.refuse("sshHost", "write a host's name alone, with no user or port");
        }
        let (login, url) = self.login(entry).zip(url)?;
        let ssh_host = entry.ssh_host.as_deref().or(url.host_str()).unwrap_or_default().to_owned();
        Some(Statuses { forge: Forge { service: entry.service, url, login }, ssh_host, repositories, context })
    }

    fn login(&mut self, entry: &StatusEntry) -> Option<ForgeLogin> {
        match (entry.token_file.clone(), entry.github_app.clone()) {
            (Some(file), None) => {
                let token = self.secret("tokenFile", file)?;
                if token.expose_secret().trim().contains(char::is_control) {
                    self.refuse("tokenFile", "this file must hold the token alone, on one line");
                }
                Some(ForgeLogin::Token(token))
            }
            (None, Some(StatusApp { id, installation_id, private_key_file })) if entry.service == ForgeKind::GitHub => {
                let private_key = self.secret("githubApp.privateKeyFile", private_key_file)?;
                Some(ForgeLogin::App(git::GitHubApp { id, installation_id, private_key, api_url: None }))
            }
            _ => {
                self.resolver.refuse(&self.at, "needs a `tokenFile`, or for GitHub a `githubApp` in its place");
                None
            }
        }
    }
}
