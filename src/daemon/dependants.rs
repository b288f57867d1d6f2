//! What `windlass.dev/depends-on` says, and which of the apps that depend on another are being deleted.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;

use crate::model::live::Live;
use crate::model::meta::{Head, ObjectMeta};
use crate::model::names::DEPENDS_ON;
use crate::model::options::Options;
use crate::model::tenancy;

/// Their ids. A bare name is that of an app in the same namespace.
pub fn named_by(app: &ObjectMeta, home: &str) -> Vec<String> {
    let names = Options::from_annotation(app.annotations.get(DEPENDS_ON).map(String::as_str));
    names
        .iter()
        .map(|name| tenancy::place(&app.namespace, name))
        .map(|(namespace, name)| tenancy::id(home, namespace, name))
        .collect()
}

pub struct Leaving {
    home: String,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    dependencies: HashMap<String, Vec<String>>,
    /// Each dependency with each of its dependants.
    pairs: BTreeSet<(String, String)>,
}

impl Leaving {
    pub fn new(home: &str) -> Self {
        Self { home: home.to_owned(), index: Mutex::default() }
    }

    pub fn note(&self, app: &str, live: Option<&Live>) {
        let head = live.filter(|live| live.deleting).and_then(|live| live.decode::<Head>().ok());
        let Index { dependencies, pairs } = &mut *self.index.lock();
        for dependency in dependencies.remove(app).into_iter().flatten() {
            pairs.remove(&(dependency, app.to_owned()));
        }
        if let Some(named) = head.map(|head| named_by(&head.metadata, &self.home)) {
            pairs.extend(named.iter().filter(|it| *it != app).map(|it| (it.clone(), app.to_owned())));
            dependencies.insert(app.to_owned(), named);
        }
    }

    pub fn dependant_of(&self, app: &str) -> Option<String> {
        let index = self.index.lock();
        let (dependency, dependant) = index.pairs.range((app.to_owned(), String::new())..).next()?;
        (dependency == app).then(|| dependant.clone())
    }
}
