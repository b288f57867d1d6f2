//! The annotation `windlass.dev/outbox`. This is stored data: fields may be added, but none may change its meaning.

use std::collections::BTreeMap;

use ring::hmac;
use serde::{Deserialize, Serialize};

use super::Subject;
use super::commits::{Commit, State};
use super::news::{Marks, News, Occasion};
use super::receiver::Receiver;
use crate::model::meta::{ObjectMeta, Time};
use crate::model::names::OUTBOX;
use crate::model::wire::is_default;

const VERSION: &str = "v1:";
/// With messages cut short, this keeps it far below the limit on annotations.
const MOST_ENTRIES: usize = 24;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    /// The Application's, so that a copy or a restored backup says nothing again.
    uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub marks: Marks,
    /// Oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub time: Time,
    pub project: String,
    pub item: Item,
    /// The receivers that have yet to get it, each with its seal.
    pub to: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Item {
    News(News),
    Status { commit: Commit, state: State },
}

impl Item {
    pub fn news(&self) -> Option<&News> {
        if let Self::News(news) = self { Some(news) } else { None }
    }

    fn commit(&self) -> Option<&Commit> {
        if let Self::Status { commit, .. } = self { Some(commit) } else { None }
    }

    fn occasion(&self) -> Option<Occasion> {
        self.news().map(|news| news.occasion)
    }
}

impl Entry {
    /// `None` if no receiver wants it.
    pub fn addressed(item: Item, subject: &Subject, project: &str, to: &[Receiver], time: Time) -> Option<Self> {
        let id = format!("msg_{:032x}", fastrand::u128(..));
        let mut entry = Self { id, time, project: project.to_owned(), item, to: BTreeMap::new() };
        let takers = to.iter().filter(|receiver| receiver.wants(&subject.id, project, &entry.item));
        entry.to = takers.map(|receiver| (receiver.name.clone(), entry.seal(subject, receiver))).collect();
        (!entry.to.is_empty()).then_some(entry)
    }

    /// Tenants can set annotations too, but do not know the receiver's secret.
    pub fn is_sealed_for(&self, subject: &Subject, receiver: &Receiver) -> bool {
        self.to.get(&receiver.name) == Some(&self.seal(subject, receiver))
    }

    fn seal(&self, subject: &Subject, receiver: &Receiver) -> String {
        let content = (OUTBOX, &subject.uid, &receiver.name, &self.id, self.time, &self.project, &self.item);
        let key = hmac::Key::new(hmac::HMAC_SHA256, receiver.secret());
        hex::encode(&hmac::sign(&key, &serde_json::to_vec(&content).unwrap_or_default()).as_ref()[..12])
    }
}

impl Outbox {
    /// One that cannot be read is empty.
    pub fn of(app: &ObjectMeta) -> Self {
        let read = |text: &String| serde_json::from_str::<Self>(text.strip_prefix(VERSION)?).ok();
        let stored = app.annotations.get(OUTBOX).and_then(read).filter(|it| it.uid == app.uid);
        stored.unwrap_or_else(|| Self { uid: app.uid.clone(), ..Self::default() })
    }

    /// Empty if the annotation is to go.
    pub fn text(&self) -> String {
        match self.entries.is_empty() && is_default(&self.marks) {
            true => String::new(),
            false => format!("{VERSION}{}", serde_json::to_string(self).unwrap_or_default()),
        }
    }

    /// Returns the entry that had to make room, which is the oldest of the kind that there is most of.
    pub fn add(&mut self, entry: Entry) -> Option<Entry> {
        // So an older state cannot follow a newer one.
        self.entries.retain(|old| old.item.commit().is_none() || old.item.commit() != entry.item.commit());
        self.entries.push(entry);
        if self.entries.len() <= MOST_ENTRIES {
            return None;
        }
        let alike = |one: &Entry| self.entries.iter().filter(|it| it.item.occasion() == one.item.occasion()).count();
        let (index, _) = self.entries.iter().enumerate().rev().max_by_key(|(_, entry)| alike(entry))?;
        Some(self.entries.remove(index))
    }

    /// Takes out these pairs of an entry's id and a receiver.
    pub fn strike(&mut self, finished: &[(String, String)]) {
        for entry in &mut self.entries {
            entry.to.retain(|name, _| !finished.iter().any(|(id, receiver)| *id == entry.id && receiver == name));
        }
        self.entries.retain(|entry| !entry.to.is_empty());
    }
}
