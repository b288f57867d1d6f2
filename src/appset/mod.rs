//! ApplicationSets, as pure functions.
//!
//! [`expand`] does no I/O but to read trees. It names what it has to be told, such as a list of pull requests, and is
//! repeated once that is known. `gather` gets those answers.

mod check;
mod clusters;
mod combine;
pub mod departures;
pub mod gather;
mod generate;
mod git;
mod noting;
mod params;
mod paths;
mod pattern;
pub mod revise;
pub mod rollout;
mod scale;
mod stamp;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

pub use self::check::{faults, problems};
use self::generate::Run;
pub use self::noting::Noting;
use crate::config::SetSettings;
use crate::model::application::Application;
use crate::model::cluster::Listed;
use crate::model::problem::Problem;
use crate::model::set::ApplicationSet;
use crate::model::set::generator::{DecisionGenerator, PluginGenerator};
use crate::model::set::hosting::{PullRequestGenerator, ScmProviderGenerator};
use crate::model::tree::Tree;
use crate::template::Params;

/// Something that an expansion cannot find out for itself.
#[derive(Debug, Clone, Serialize)]
pub enum Ask {
    Repository { url: String, revision: String, every: Option<i64> },
    Decisions(Box<DecisionGenerator>),
    Plugin(Box<PluginGenerator>),
    PullRequests(Box<PullRequestGenerator>),
    Repositories(Box<ScmProviderGenerator>),
}

#[derive(Clone)]
pub enum Answer {
    Tree(Arc<dyn Tree>),
    Items(Arc<[Params]>),
}

/// By the text of each question. One that is not in here has yet to be answered.
pub type Answers = HashMap<String, Result<Answer, String>>;

pub struct Inputs<'a> {
    pub clusters: &'a [Listed],
    pub answers: &'a Answers,
    pub settings: &'a SetSettings,
}

pub struct Expansion {
    /// All that was asked for, by its text.
    pub asks: BTreeMap<String, Ask>,
    /// `None` until all of that is answered. A list of apps is always a whole one.
    pub result: Option<Result<Vec<Generated>, ExpandError>>,
    pub warnings: BTreeSet<String>,
}

pub struct Generated {
    pub app: Application,
    /// Its project came from a parameter.
    pub has_templated_project: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct ExpandError {
    pub problem: Problem,
    /// The generators have done their part.
    pub is_in_template: bool,
}

/// This blocks on trees.
pub fn expand(set: &ApplicationSet, inputs: &Inputs<'_>) -> Expansion {
    let mut run = match Run::new(set, inputs) {
        Ok(run) => run,
        Err(problem) => {
            let result = Some(Err(ExpandError { problem, is_in_template: true }));
            return Expansion { asks: BTreeMap::new(), result, warnings: BTreeSet::new() };
        }
    };
    if set.spec.sync_policy.applications_sync.is_some_and(|asked| asked != inputs.settings.policy(&set.spec)) {
        let advice = "set applicationsetcontroller.enable.policy.override in argocd-cmd-params-cm";
        run.warn(
            "spec.syncPolicy.applicationsSync",
            format!("has no effect, as one policy holds for all sets; {advice}"),
        );
    }
    let result = match run.generate_all() {
        Err(problem) => Some(Err(ExpandError { problem, is_in_template: false })),
        Ok(_) if !run.asks.keys().all(|key| inputs.answers.contains_key(key)) => None,
        Ok(batches) => Some(run.stamp_all(batches).map_err(|problem| ExpandError { problem, is_in_template: true })),
    };
    Expansion { asks: run.asks, result, warnings: run.warnings }
}

impl Answer {
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tree(ours), Self::Tree(theirs)) => Arc::ptr_eq(ours, theirs),
            (Self::Items(ours), Self::Items(theirs)) => Arc::ptr_eq(ours, theirs) || ours == theirs,
            _ => false,
        }
    }
}
