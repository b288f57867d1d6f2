//! The settings that we take from Argo CD's `argocd-cm` ConfigMap.

mod customizations;
mod filter;
mod sign_in;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::filter::ResourceFilter;
pub use self::sign_in::SignIn;
use super::access::Access;
use crate::health::Scripts;
use crate::model::application::ResourceIgnoreDifferences;
use crate::model::problem::{Problem, Severity};
use crate::model::selector::LabelSelector;
use crate::model::shape::{Reading, match_case};
use crate::model::wire::api_structs;
use crate::model::{crd, meta, yaml};
use crate::rbac::Policy;
use crate::render;

/// The default is what holds when there is no ConfigMap.
#[derive(Debug, Clone)]
pub struct ArgoSettings {
    pub tracking: TrackingMethod,
    pub instance_label_key: String,
    /// Empty unless several installations share a cluster.
    pub installation_id: String,
    pub ignore_aggregated_roles: bool,
    pub ignore_status: IgnoreStatus,
    pub render: render::Settings,
    pub health: Scripts,
    pub in_cluster_enabled: bool,
    pub impersonation: Impersonation,
    pub global_projects: Vec<GlobalProject>,
    /// One for each key or option that we do not act on. They quote no value.
    pub notices: Vec<String>,
    filter: ResourceFilter,
    ignore_rules: Vec<ResourceIgnoreDifferences>,
}

/// How an object is marked as an Application's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum TrackingMethod {
    #[default]
    Annotation,
    Label,
    AnnotationAndLabel,
}

/// The objects whose `status` is left out of a comparison.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum IgnoreStatus {
    #[default]
    All,
    Crd,
    None,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("argocd-cm: {key}: {reason}")]
pub struct ArgoSettingsError {
    pub key: String,
    pub reason: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Impersonation {
    /// If it is not set, the projects that name accounts have it, so that their limit is never passed over unseen.
    pub enabled: Option<bool>,
    /// An app for which no account matches is not synced.
    pub is_enforced: bool,
}

api_structs! {
    pub struct GlobalProject {
        project_name?: String,
        label_selector?: LabelSelector,
    }

    pub struct CompareOptions {
        ignore_aggregated_roles?: bool,
        /// Any type, because YAML reads the value `off` as false.
        ignore_resource_status_field?: Value,
        ignore_differences_on_resource_updates?: Option<bool>,
    }
}

impl Default for ArgoSettings {
    fn default() -> Self {
        Self {
            tracking: TrackingMethod::default(),
            instance_label_key: "app.kubernetes.io/instance".into(),
            installation_id: String::new(),
            ignore_aggregated_roles: false,
            ignore_status: IgnoreStatus::default(),
            render: render::Settings::default(),
            health: Scripts::default(),
            in_cluster_enabled: true,
            impersonation: Impersonation { enabled: None, is_enforced: true },
            global_projects: Vec::new(),
            notices: Vec::new(),
            filter: ResourceFilter::default(),
            ignore_rules: Vec::new(),
        }
    }
}

impl ArgoSettings {
    pub fn from_config_map(data: &BTreeMap<String, String>) -> Result<Self, ArgoSettingsError> {
        let mut settings = Self::default();
        let mut notices = Vec::new();
        // In key order, so that `resource.customizations` comes before the longer keys that override it.
        for (key, text) in data.iter().filter(|(key, text)| !text.is_empty() || *key == tools::SCHEMES) {
            settings.take(&mut Entry { key, notices: &mut notices }, text)?;
        }
        Ok(Self { notices, ..settings })
    }

    /// Whether a kind is neither watched nor applied on the cluster at `cluster_url`.
    pub fn excludes(&self, group: &str, kind: &str, cluster_url: &str) -> bool {
        self.filter.excludes(group, kind, cluster_url)
    }

    /// The rules that hold for every app. Their groups and kinds are globs.
    pub fn ignore_rules(&self) -> &[ResourceIgnoreDifferences] {
        &self.ignore_rules
    }

    fn take(&mut self, entry: &mut Entry, text: &str) -> Result<(), ArgoSettingsError> {
        match entry.key {
            "application.resourceTrackingMethod" => {
                self.tracking = match text {
                    "annotation" => TrackingMethod::Annotation,
                    "label" => TrackingMethod::Label,
                    "annotation+label" => TrackingMethod::AnnotationAndLabel,
                    _ => return Err(entry.error("must be annotation, label or annotation+label")),
                };
            }
            "application.instanceLabelKey" => match meta::invalid_key(text) {
                Some(why) => return Err(entry.error(why)),
                None => self.instance_label_key = text.into(),
            },
            "cluster.inClusterEnabled" => self.in_cluster_enabled = text != "false",
            "application.sync.impersonation.enabled" => self.impersonation.enabled = Some(text == "true"),
            "application.sync.impersonation.enforced" => self.impersonation.is_enforced = text != "false",
            "globalProjects" => {
                self.global_projects = entry.read(text)?;
                for global in &self.global_projects {
                    global.label_selector.matches(&BTreeMap::new()).map_err(|why| entry.error(why))?;
                }
            }
            "installationID" => self.installation_id = text.into(),
            "resource.exclusions" => self.filter.exclusions = filter::read(entry, text)?,
            "resource.inclusions" => self.filter.inclusions = filter::read(entry, text)?,
            "resource.compareoptions" => self.take_compare_options(entry, text)?,
            "resource.customizations" => {
                customizations::read_all(entry, text, &mut self.ignore_rules, &mut self.health)?
            }
            key if sign_in::covers(key) => {}
            // Every script has those libraries that are safe.
            key if key.starts_with("resource.customizations.useOpenLibs.") => {}
            key if let Some(target) = key.strip_prefix("resource.customizations.health.") => {
                customizations::add_script(entry, customizations::target_of(entry, target)?, text, &mut self.health);
            }
            "timeout.reconciliation" => entry.notice("not acted on; set git.pollInterval in the config file"),
            key => match key.strip_prefix("resource.customizations.ignoreDifferences.") {
                Some(target) => customizations::read_one(entry, target, text, &mut self.ignore_rules)?,
                None => tools::read(entry, text, &mut self.render),
            },
        }
        Ok(())
    }

    fn take_compare_options(&mut self, entry: &mut Entry, text: &str) -> Result<(), ArgoSettingsError> {
        let options: CompareOptions = entry.read(text)?;
        self.ignore_aggregated_roles = options.ignore_aggregated_roles;
        let status = &options.ignore_resource_status_field;
        self.ignore_status = match (status.as_str(), status) {
            (Some("" | "all"), _) | (_, Value::Null) => IgnoreStatus::All,
            (Some("crd"), _) => IgnoreStatus::Crd,
            (Some("none" | "off" | "false"), _) | (_, Value::Bool(false)) => IgnoreStatus::None,
            _ => {
                entry.notice("ignoreResourceStatusField: is not all, crd or none, so it is taken as all");
                IgnoreStatus::All
            }
        };
        if options.ignore_differences_on_resource_updates.is_some() {
            entry.notice(format!("ignoreDifferencesOnResourceUpdates: {NOT_ACTED_ON}"));
        }
        Ok(())
    }
}

impl Access {
    /// What is wrong with Argo CD's settings for sign-in and permissions, and what in them nothing acts on.
    pub fn notices(
        &self,
        argocd_cm: &BTreeMap<String, String>,
        rbac_cm: &BTreeMap<String, String>,
        argocd_secret: Option<&Value>,
    ) -> Vec<String> {
        [SignIn::new(self, argocd_cm, argocd_secret).notices, Policy::read(rbac_cm).1].concat()
    }
}

const NOT_ACTED_ON: &str = "not acted on by this release";

/// The key of the ConfigMap that is being read.
struct Entry<'a> {
    key: &'a str,
    notices: &'a mut Vec<String>,
}

impl Entry<'_> {
    fn error(&self, reason: impl ToString) -> ArgoSettingsError {
        ArgoSettingsError { key: self.key.into(), reason: reason.to_string() }
    }

    fn notice(&mut self, message: impl std::fmt::Display) {
        self.notices.push(format!("argocd-cm: {}: {message}", self.key));
    }

    /// Reads YAML as Argo CD does, which passes over unknown keys. We make a notice of each.
    fn read<T: DeserializeOwned + JsonSchema + Default>(&mut self, text: &str) -> Result<T, ArgoSettingsError> {
        let documents = yaml::documents(text.as_bytes()).map_err(|error| self.error(error))?;
        let mut document = documents.into_iter().next().map_or(Value::Null, |document| document.value);
        let schema = crd::schema::<T>();
        match_case(&mut document, &schema);
        let reading = Reading::new(document, &schema, Severity::Warning);
        self.report(reading.problems)?;
        Ok(reading.value)
    }

    fn report(&mut self, problems: Vec<Problem>) -> Result<(), ArgoSettingsError> {
        for problem in problems {
            match problem.severity {
                Severity::Error => return Err(self.error(problem)),
                Severity::Warning => self.notice(problem),
            }
        }
        Ok(())
    }
}
