//! Checks the kinds that we act on as they are written in a file, where nothing has pruned a misspelt field yet.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::application::{API_VERSION, Application, validate};
use super::manifest::Manifest;
use super::plugin::{self, ConfigManagementPlugin};
use super::problem::{Problem, Severity, closest, join};
use super::project::{AppProject, AppProjectSpec};
use super::set::{self, ApplicationSet};
use super::shape::{self, Reading};
use super::{crd, duration, glob, services};

const KINDS: [&str; 3] = ["Application", "AppProject", "ApplicationSet"];

static APPLICATION: LazyLock<Value> = LazyLock::new(schema::<Application>);
static PROJECT: LazyLock<Value> = LazyLock::new(schema::<AppProject>);
static SET: LazyLock<Value> = LazyLock::new(schema::<ApplicationSet>);

#[derive(Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    /// The Applications that have no error, each with the field that it stands at, which is empty outside a List.
    pub applications: Vec<(String, Application)>,
    pub sets: Vec<(String, ApplicationSet)>,
}

/// Checks a document, or each item of a List. Other kinds are passed over.
pub fn document(value: &Value) -> Findings {
    let mut findings = Findings::default();
    visit(value, "", &mut findings);
    findings
}

/// The keys that reading this manifest would drop, if it is of one of Argo CD's kinds.
pub fn unknown_keys(manifest: &Manifest) -> Vec<Problem> {
    let schema: &Value = match (manifest.gvk.group.as_str(), manifest.gvk.kind.as_str()) {
        ("argoproj.io", "Application") => &APPLICATION,
        ("argoproj.io", "AppProject") => &PROJECT,
        ("argoproj.io", set::KIND) => &SET,
        _ => return Vec::new(),
    };
    shape::unknown_keys(manifest.to_value(), schema)
}

fn visit(value: &Value, at: &str, findings: &mut Findings) {
    if let Some(items) = value["items"].as_array() {
        for (index, item) in items.iter().enumerate() {
            visit(item, &join(at, &format!("items[{index}]")), findings);
        }
        return;
    }
    let text = |key: &str| value[key].as_str().unwrap_or_default();
    let problems = match (text("apiVersion"), text("kind")) {
        (API_VERSION, "Application") => {
            let Reading { value: app, problems, .. } = application(value);
            if !problems.iter().any(Problem::is_error) {
                findings.applications.push((at.into(), app));
            }
            problems
        }
        (API_VERSION, "AppProject") => project(value).problems,
        (API_VERSION, set::KIND) => {
            let mut reading = Reading::<ApplicationSet>::new(value.clone(), &SET, Severity::Error);
            reading.add(reading.value.metadata.problems("metadata"));
            if !reading.problems.iter().any(Problem::is_error) {
                findings.sets.push((at.into(), reading.value));
            }
            reading.problems
        }
        (_, plugin::KIND) => ConfigManagementPlugin::read(value.clone()).problems,
        (services::API_VERSION, kind) if services::KINDS.contains(&kind) => services::lint(kind, value),
        (api_version, kind) => near_miss(api_version, kind).into_iter().collect(),
    };
    findings.problems.extend(problems.into_iter().map(|found| Problem { field: join(at, &found.field), ..found }));
}

/// A slip in `apiVersion` or `kind` would otherwise pass for some other project's kind.
fn near_miss(api_version: &str, kind: &str) -> Option<Problem> {
    let group_of = |api_version: &'_ str| api_version.split('/').next().unwrap_or_default().to_owned();
    [(API_VERSION, KINDS), (services::API_VERSION, services::KINDS)].into_iter().find_map(|(ours, kinds)| {
        if api_version == ours {
            let is_slip = |known: &&str| strsim::osa_distance(&known.to_lowercase(), &kind.to_lowercase()) <= 2;
            let meant = kinds.into_iter().find(is_slip)?;
            return Some(Problem::error("kind", format!("did you mean `{meant}`?")));
        }
        let group = group_of(api_version);
        let is_near = closest(&group, [group_of(ours).as_str()]).is_some() && group.matches('.').count() < 2;
        (kinds.contains(&kind) && is_near).then(|| Problem::error("apiVersion", format!("must be {ours}")))
    })
}

fn application(value: &Value) -> Reading<Application> {
    let mut reading = Reading::<Application>::new(value.clone(), &APPLICATION, Severity::Error);
    reading.add([reading.value.metadata.problems("metadata"), validate(&reading.value)].concat());
    reading
}

fn project(value: &Value) -> Reading<AppProject> {
    let mut reading = Reading::<AppProject>::new(value.clone(), &PROJECT, Severity::Error);
    reading.add([reading.value.metadata.problems("metadata"), project_problems(&reading.value.spec)].concat());
    reading
}

/// The type's schema, plus the standard fields that the type does not keep.
pub fn schema<T: JsonSchema>() -> Value {
    let mut schema = crd::schema::<T>();
    for key in ["apiVersion", "kind"] {
        schema["properties"][key] = json!({});
    }
    let dropped =
        ["creationTimestamp", "deletionGracePeriodSeconds", "generateName", "generation", "managedFields", "selfLink"];
    for key in dropped {
        schema["properties"]["metadata"]["properties"][key] = json!({});
    }
    schema
}

fn project_problems(spec: &AppProjectSpec) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut pattern = |field: String, pattern: &str| {
        problems.extend(glob::check(pattern).err().map(|why| Problem::error(format!("spec.{field}"), why)));
    };
    for (index, repository) in spec.source_repos.iter().enumerate() {
        pattern(format!("sourceRepos[{index}]"), repository);
    }
    for (index, to) in spec.destinations.iter().enumerate() {
        for (key, text) in [("server", &to.server), ("name", &to.name), ("namespace", &to.namespace)] {
            pattern(format!("destinations[{index}].{key}"), text);
        }
    }
    for (index, window) in spec.sync_windows.iter().enumerate() {
        let field = |key: &str| format!("spec.syncWindows[{index}].{key}");
        if window.kind != "allow" && window.kind != "deny" {
            problems.push(Problem::error(field("kind"), "must be allow or deny"));
        }
        problems.extend(duration::parse(&window.duration).err().map(|why| Problem::error(field("duration"), why)));
    }
    problems
}
