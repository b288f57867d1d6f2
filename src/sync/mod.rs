//! Looks at an app's objects in the cluster, and carries a plan out.

pub mod crds;
pub mod execute;
pub mod health;
pub mod hooks;
pub mod machines;
pub mod migration;
pub mod progress;
mod rehearsal;
mod remake;
pub mod report;
pub mod survey;

use crate::cluster::{Cluster, Writer};
use crate::drift::compare::Rules;
use crate::model::options::Options;
use crate::plan::desired::{Placement, Wanted};
use crate::plan::limits::Limits;

/// One app's access to its cluster.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub limits: &'a Limits,
    pub placement: &'a Placement,
    pub rules: Rules<'a>,
    /// The app's sync options.
    pub options: &'a Options,
    pub library: &'a health::Library,
}

pub const MIGRATION: &str = "ClientSideApplyMigration";

impl<'a> Site<'a> {
    /// `options` are those beneath the object's own.
    fn writer_of(&self, wanted: &Wanted, options: &Options) -> Writer<'a> {
        self.cluster
            .writer_for_app(self.limits)
            .validating(wanted.options.or(options).value("Validate") != Some("false"))
    }

    fn rules_for(&self, wanted: &Wanted) -> Rules<'a> {
        Rules {
            migrates: wanted.options.value(MIGRATION).map_or(self.rules.migrates, |it| it != "false"),
            ..self.rules
        }
    }
}

/// How many of one app's objects are worked on at once.
const WIDTH: usize = 12;
