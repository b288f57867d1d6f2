//! Settings: the config file, and beneath it Argo CD's ConfigMaps.
//!
//! `syntax` turns the file's text into a value, `file` gives that value its shape, `resolve` checks it and reads the
//! files that it names, and `reload` does it all again when one of them changes.

pub mod access;
pub mod argocd;
pub mod clusters;
mod credentials;
mod file;
mod health;
mod inputs;
pub mod notifications;
mod reload;
mod render;
mod resolve;
mod roots;
pub mod services;
mod sets;
mod syntax;
#[cfg(test)]
mod tests;
pub mod webhook;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

pub use self::health::ScriptSource;
use self::inputs::Inputs;
pub use self::inputs::read_file;
pub use self::reload::{Reloads, watch};
pub use self::sets::SetSettings;
use crate::git;
use crate::model::application::ApplicationSpec;
use crate::model::lines::{Lines, Located};
use crate::model::problem::{Problem, Severity};
use crate::model::shape::Reading;

/// The config file, checked, with defaults filled in, paths made absolute and secret files read.
#[derive(Debug, Clone)]
pub struct Config {
    pub namespace: String,
    pub application_namespaces: Option<Vec<String>>,
    pub listen: SocketAddr,
    pub cache_dir: PathBuf,
    pub mode: Mode,
    pub replicas: Replicas,
    pub access: access::Access,
    pub notifications: notifications::Notifications,
    pub log: Log,
    pub git: git::Settings,
    pub render: crate::render::Settings,
    pub plugins: Plugins,
    pub webhook_secret: Option<SecretString>,
    pub clusters: clusters::ClusterSettings,
    pub sets: SetSettings,
    /// `None` while the service catalog is off.
    pub services: Option<services::Services>,
    pub sync: Syncing,
    pub health_scripts: Vec<ScriptSource>,
    pub prune: PruneLimits,
    pub drift: Drift,
    pub protection: Protection,
    /// The apps that `/readyz` waits for.
    pub ready_after: Vec<String>,
    pub applications: Vec<RootApplication>,
    /// What the file asks for that has no effect, each with its file and line.
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Sync,
    /// Report, and write nothing to the cluster.
    Observe,
}

/// How several replicas divide the work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Replicas {
    /// One does it all.
    #[default]
    Standby,
    /// Each drives its share of the apps.
    Active,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Log {
    pub format: LogFormat,
    pub level: tracing::Level,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plugins {
    pub socket_dir: PathBuf,
    /// The daemon's own, if it is to add sidecars to it.
    pub deployment: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Syncing {
    /// For one try.
    pub timeout: std::time::Duration,
    pub wait_for_child_apps: bool,
}

/// A prune is held for confirmation when it passes both limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PruneLimits {
    pub hold_over_percent: u8,
    pub hold_at_least: usize,
}

impl Default for PruneLimits {
    fn default() -> Self {
        Self { hold_over_percent: 50, hold_at_least: 10 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Drift {
    pub additions: Additions,
    /// The field managers whose additions are not reported.
    pub ignore_managers: Vec<String>,
}

/// Who may change the objects of a protected app, besides the daemon.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Protection {
    pub controllers: Vec<String>,
    pub break_glass_group: String,
}

/// What a field means that is in the cluster and not in git.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Additions {
    #[default]
    Report,
    OutOfSync,
}

/// An Application that the config file asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RootApplication {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    #[serde(flatten)]
    pub spec: ApplicationSpec,
}

/// No message holds the content of a secret file.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {reason}", path.display())]
    Read { path: PathBuf, reason: std::io::Error },
    /// Every error in the file, and its warnings too.
    #[error("{}", errors(.0))]
    Invalid(Vec<Located>),
    #[error("{} is empty, as if a write were cut short; write {{}} to ask for every default", path.display())]
    Empty { path: PathBuf },
    #[error("cannot watch {} for changes: {reason}", path.display())]
    Watch { path: PathBuf, reason: notify::Error },
}

fn errors(problems: &[Located]) -> String {
    let errors: Vec<_> = problems.iter().filter(|found| found.problem.is_error()).map(Located::to_string).collect();
    errors.join("\n")
}

/// What a file with no settings in it means.
#[derive(Clone, Copy, PartialEq)]
enum Blank {
    Defaults,
    Error,
}

impl Config {
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::read(path.as_ref(), Blank::Defaults, &mut Inputs::default())
    }

    /// As [`Self::load`], for a file that has been read already.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        Self::from_bytes(path, bytes, Blank::Defaults, &mut Inputs::default())
    }

    fn read(path: &Path, blank: Blank, inputs: &mut Inputs) -> Result<Self, ConfigError> {
        let bytes = inputs.read(path).map_err(|reason| ConfigError::Read { path: path.into(), reason })?;
        Self::from_bytes(path, &bytes, blank, inputs)
    }

    fn from_bytes(path: &Path, bytes: &[u8], blank: Blank, inputs: &mut Inputs) -> Result<Self, ConfigError> {
        let (text, document) = syntax::parse(bytes).map_err(|(line, message)| {
            ConfigError::Invalid(vec![Located { file: path.into(), line, problem: Problem::error("", message) }])
        })?;
        if document.is_null() && blank == Blank::Error {
            return Err(ConfigError::Empty { path: path.into() });
        }
        let folder = resolve::folder_of(path).map_err(|reason| ConfigError::Read { path: path.into(), reason })?;
        let schema = file::schema();
        let blanks = file::blanks(&document, &schema, "");
        let mut reading = Reading::<file::File>::new(document, &schema, Severity::Error);
        let (config, problems) = resolve::config(std::mem::take(&mut reading.value), &folder, inputs);
        reading.add([blanks, problems].concat());
        if reading.problems.is_empty() {
            return Ok(config);
        }
        let problems = Lines::new(&text).locate(path, None, reading.problems);
        if problems.iter().any(|found| found.problem.is_error()) {
            return Err(ConfigError::Invalid(problems));
        }
        Ok(Self { notices: problems.iter().map(Located::to_string).collect(), ..config })
    }
}
