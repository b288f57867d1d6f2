//! Who is told, and of what.

use std::fmt;

use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::news::Occasion;
use super::outbox::Item;
use crate::git::RepoUrl;
use crate::hosting::{Forge, ForgeLogin};
use crate::model::glob::Glob;

#[derive(Clone)]
pub struct Receiver {
    pub name: String,
    pub channel: Channel,
    /// For these two, `None` stands for all.
    pub projects: Option<Vec<Glob>>,
    pub apps: Option<Vec<Glob>>,
    /// PEM certificates, trusted beside the system's.
    pub ca: Option<String>,
}

#[derive(Clone)]
pub enum Channel {
    Slack { url: SecretString, occasions: Vec<Occasion> },
    Webhook { url: SecretString, occasions: Vec<Occasion>, key: SecretSlice<u8> },
    Statuses(Box<Statuses>),
}

#[derive(Clone)]
pub struct Statuses {
    pub forge: Forge,
    pub ssh_host: String,
    /// In lower case.
    pub repositories: Vec<Glob>,
    pub context: String,
}

impl fmt::Debug for Receiver {
    // The rest is read from files, and a file of certificates may hold a key too.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Receiver {
    pub fn wants(&self, id: &str, project: &str, item: &Item) -> bool {
        let is_for_it = match (&self.channel, item) {
            (_, Item::News(news)) => self.takes(news.occasion),
            (Channel::Statuses(statuses), Item::Status { commit, .. }) => {
                statuses.path_of(&commit.repository).is_some()
            }
            _ => false,
        };
        is_for_it && self.follows(id, project)
    }

    pub fn takes(&self, occasion: Occasion) -> bool {
        match &self.channel {
            Channel::Slack { occasions, .. } | Channel::Webhook { occasions, .. } => occasions.contains(&occasion),
            Channel::Statuses(_) => false,
        }
    }

    pub fn follows(&self, id: &str, project: &str) -> bool {
        let admits =
            |globs: &Option<Vec<Glob>>, name| globs.as_ref().is_none_or(|all| all.iter().any(|it| it.matches(name)));
        admits(&self.projects, project) && admits(&self.apps, id)
    }

    pub(super) fn secret(&self) -> &[u8] {
        match &self.channel {
            Channel::Slack { url, .. } => url.expose_secret().as_bytes(),
            Channel::Webhook { key, .. } => key.expose_secret(),
            Channel::Statuses(statuses) => match &statuses.forge.login {
                ForgeLogin::Token(token) => token.expose_secret().as_bytes(),
                ForgeLogin::App(app) => app.private_key.expose_secret().as_bytes(),
            },
        }
    }
}

impl Statuses {
    /// As in `group/subgroup/name`, if the repository is on this server and among those listed.
    pub fn path_of(&self, repository: &str) -> Option<String> {
        let path = RepoUrl::parse(repository).ok()?.path_on(&self.forge.url, &self.ssh_host)?;
        let is_plain = |part: &str| {
            !matches!(part, "" | "." | "..") && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        let is_listed = self.repositories.iter().any(|glob| glob.matches(&path.to_lowercase()));
        (is_listed && path.split('/').all(is_plain) && self.forge.service.may_have(&path)).then_some(path)
    }
}
