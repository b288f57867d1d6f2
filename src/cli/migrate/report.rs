//! What was found, gathered so that a thousand apps with one fault make one entry.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::installation::Installation;
use crate::cli::output::count;

const MOST_PLACES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    /// It could not be read, so nothing is known of it.
    Unread,
    /// It works under Argo CD, and would not work, or not in the same way.
    Unsupported,
    /// It works, once a person has done their part.
    Todo,
    /// It has no effect, and nothing is lost by that.
    Note,
}

#[derive(Serialize)]
pub struct Finding<'a> {
    pub level: Level,
    pub places: &'a BTreeSet<String>,
    pub message: &'a str,
    pub advice: &'a str,
}

#[derive(Default)]
pub struct Report(BTreeMap<(Level, String, String), BTreeSet<String>>);

impl Report {
    pub fn add(&mut self, level: Level, place: impl ToString, message: impl Into<String>, advice: impl Into<String>) {
        self.0.entry((level, message.into(), advice.into())).or_default().insert(place.to_string());
    }

    pub fn has(&self, level: Level) -> bool {
        self.count(level) > 0
    }

    fn count(&self, level: Level) -> usize {
        self.0.keys().filter(|(own, ..)| *own == level).count()
    }

    /// The gravest first.
    pub fn findings(&self) -> Vec<Finding<'_>> {
        self.0
            .iter()
            .map(|((level, message, advice), places)| Finding { level: *level, places, message, advice })
            .collect()
    }

    pub fn text(&self, installation: &Installation) -> String {
        let mut text = String::new();
        for Finding { level, places, message, advice } in self.findings() {
            let label = match level {
                Level::Unread => "not read",
                Level::Unsupported => "unsupported",
                Level::Todo => "to do",
                Level::Note => "note",
            };
            text += &format!("{label}: {message}\n");
            places.iter().take(MOST_PLACES).for_each(|place| text += &format!("  in {place}\n"));
            if places.len() > MOST_PLACES {
                text += &format!("  and {} more, which `-o json` lists\n", places.len() - MOST_PLACES);
            }
            text += &format!("  -> {advice}\n\n");
        }
        let Installation { namespace, apps, sets, projects, .. } = installation;
        let (apps, sets, projects) =
            (count(apps.len(), "app"), count(sets.len(), "set"), count(projects.len(), "project"));
        let [unsupported, todo] = [Level::Unsupported, Level::Todo].map(|level| self.count(level));
        text += &format!("Read {apps}, {sets} and {projects} of the installation in {namespace}: ");
        text += &format!("{unsupported} unsupported, {todo} to do.\n");
        if self.has(Level::Unread) {
            text += "This list and the config are incomplete, because not everything could be read.\n";
        }
        text
    }
}
