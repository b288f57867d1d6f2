use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::commits::{Commit, State};
use super::desk::{Desk, Letter, Stage};
use super::events::{Backlog, MOST_WAITING};
use super::news::{Marks, News, Occasion, Transition};
use super::outbox::{Entry, Item, Outbox};
use super::receiver::{Channel, Receiver};
use super::*;
use crate::config::Config;
use crate::model::application::Application;
use crate::model::meta::{ObjectMeta, Time};
use crate::model::names::OUTBOX;

mod channels;
mod queues;
mod stories;

const REPOSITORY: &str = "https://github.com/acme/platform.git";

fn subject(name: &str) -> Subject {
    Subject {
        id: name.into(),
        key: ResourceKey::new("argoproj.io", "Application", "argocd", name),
        uid: format!("uid-{name}"),
    }
}

fn news(occasion: Occasion, message: &str) -> News {
    News::new(occasion, message, Vec::new())
}

/// `section` may name the files `url`, `key` and `token`.
fn receivers(section: &str) -> Result<Vec<Receiver>, String> {
    let folder = TempDir::new().unwrap();
    let (config, key) = (format!("cacheDir: cache\nnotifications: {section}"), "a".repeat(32));
    for (name, text) in
        [("url", "https://chat.example.com/hush\n"), ("key", &key), ("token", "hush"), ("c.yaml", &config)]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Config::load(folder.path().join("c.yaml")).map(|it| it.notifications.receivers).map_err(|it| it.to_string())
}

fn entry(id: &str, item: Item, to: &[&str]) -> Entry {
    let to = to.iter().map(|name| (name.to_string(), String::new())).collect();
    Entry { id: id.into(), time: Time::default(), project: "default".into(), item, to }
}

fn letter(app: &str, news: News) -> Letter {
    let entry = entry("id", Item::News(news), &["chat"]).into();
    Letter { subject: subject(app).into(), entry, receiver: "chat".into(), stage: Stage::Finished }
}

fn status(id: &str, state: State) -> Item {
    Item::Status { commit: Commit { repository: REPOSITORY.into(), id: id.into() }, state }
}
