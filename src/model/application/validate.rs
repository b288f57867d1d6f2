//! What can be said against an Application from its spec alone. The daemon asks on every pass, so this stays cheap.

use std::num::NonZeroUsize;

use super::{
    Application, ApplicationDestination, ApplicationSource, ApplicationSpec, IN_CLUSTER_SERVER,
    ResourceIgnoreDifferences, RetryStrategy, SyncOperation, SyncPolicy,
};
use crate::model::meta::invalid_namespace;
use crate::model::names::{COMPARE_OPTIONS, LIFETIME, MACHINE_BUDGET, PROTECT, PROTECT_EXCEPT, SYNC_TIMEOUT};
use crate::model::options::Options;
use crate::model::plugin::lifetime;
use crate::model::problem::{Problem, closest};
use crate::model::wire::is_default;
use crate::model::{duration, glob};

/// How the annotations start by which an app subscribes to Argo CD's notifications.
const SUBSCRIPTIONS: [&str; 2] = ["notifications.argoproj.io/subscribe.", "notifications.argoproj.io/subscriptions"];

/// An error means that the app cannot be synced. A warning names something that is accepted and not acted on.
pub fn validate(app: &Application) -> Vec<Problem> {
    let mut problems = validate_spec(&app.spec, "spec");
    let annotation = |name| app.metadata.annotations.get(name).map(String::as_str);
    let durations = [LIFETIME, SYNC_TIMEOUT].into_iter();
    let durations =
        durations.filter_map(|name| Some(format!("{name} has no effect: {}", lifetime(annotation(name)?).err()?)));
    let options = Options::from_annotation(annotation(COMPARE_OPTIONS));
    let budget = annotation(MACHINE_BUDGET).filter(|text| text.parse::<NonZeroUsize>().is_err());
    let protect = annotation(PROTECT).filter(|text| text.parse::<bool>().is_err());
    let exceptions = annotation(PROTECT_EXCEPT).filter(|_| annotation(PROTECT).is_none());
    let subscription = app.metadata.annotations.keys().find(|name| SUBSCRIPTIONS.iter().any(|it| name.starts_with(it)));
    let others = [
        subscription.map(|name| {
            format!("{name} and its like have no effect: add a receiver under `notifications` in the daemon's config")
        }),
        budget.map(|_| format!("{MACHINE_BUDGET} has no effect: write a whole number from 1 up")),
        protect.map(|_| format!("{PROTECT} has no effect: write true or false")),
        exceptions.map(|_| format!("{PROTECT_EXCEPT} has no effect without {PROTECT}")),
    ];
    let notices =
        durations.chain(others.into_iter().flatten()).chain(options.iter().filter_map(unsupported_compare_option));
    problems.extend(notices.map(|notice| Problem::warning("metadata.annotations", notice)));
    if let Some(sync) = app.operation.as_ref().and_then(|operation| operation.sync.as_ref()) {
        requested_sync(sync, &app.spec, &mut problems);
    }
    problems
}

/// An app reads either the singular fields or the plural ones. Argo CD may fill in both, which loses nothing.
fn requested_sync(sync: &SyncOperation, spec: &ApplicationSpec, problems: &mut Vec<Problem>) {
    let has_source = sync.source.as_ref().is_some_and(|it| !is_default(it));
    for (one, many) in [
        (("revision", !sync.revision.is_empty()), ("revisions", !sync.revisions.is_empty())),
        (("source", has_source), ("sources", !sync.sources.is_empty())),
    ] {
        let (unread, read) = if spec.has_multiple_sources() { (one, many) } else { (many, one) };
        if let ((unread, true), (read, false)) = (unread, read) {
            let message = format!("has no effect on this app; write `{read}`");
            problems.push(Problem::warning(format!("operation.sync.{unread}"), message));
        }
    }
}

/// A difference that is in doubt is always settled by a dry run, webhooks included, so those options are met already.
pub fn unsupported_compare_option(option: &str) -> Option<String> {
    let is_met = ["IgnoreExtraneous", "ServerSideDiff=true", "ServerSideDiff=false", "IncludeMutationWebhook=true"]
        .contains(&option);
    (!is_met).then(|| format!("the compare option {option:?} has no effect"))
}

/// As [`validate`], for a spec that stands at the field `at`.
pub fn validate_spec(spec: &ApplicationSpec, at: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    sources(spec, at, &mut problems);
    destination(&spec.destination, at, &mut problems);
    if let Some(policy) = &spec.sync_policy {
        sync_policy(policy, at, &mut problems);
    }
    for (index, rule) in spec.ignore_differences.iter().enumerate() {
        problems.extend(validate_ignore_rule(rule, &format!("{at}.ignoreDifferences[{index}].")));
    }
    problems
}

fn sources(spec: &ApplicationSpec, at: &str, problems: &mut Vec<Problem>) {
    if spec.source_hydrator.is_some() {
        let message = "the source hydrator is not supported; point `source` at the branch that holds the manifests";
        return problems.push(Problem::error(format!("{at}.sourceHydrator"), message));
    }
    let single = format!("{at}.source");
    match (&spec.source, spec.has_multiple_sources()) {
        (None, false) => problems.push(Problem::error(single, "is missing; set `source` or `sources`")),
        (Some(only), false) => source(only, false, &single, problems),
        (Some(_), true) => problems.push(Problem::warning(single, "has no effect, because `sources` is set")),
        (None, true) => {}
    }
    for (index, one) in spec.sources.iter().enumerate() {
        let at = format!("{at}.sources[{index}]");
        source(one, true, &at, problems);
        if !one.r#ref.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            problems.push(Problem::error(format!("{at}.ref"), "may hold only letters, digits, `-` and `_`"));
        } else if !one.r#ref.is_empty() && spec.sources[..index].iter().any(|earlier| earlier.r#ref == one.r#ref) {
            problems.push(Problem::error(format!("{at}.ref"), "an earlier source has the same ref"));
        }
    }
}

fn source(source: &ApplicationSource, in_list: bool, at: &str, problems: &mut Vec<Problem>) {
    if source.repo_url.trim().is_empty() {
        problems.push(Problem::error(format!("{at}.repoURL"), "is missing"));
    }
    if source.path.is_empty() && source.chart.is_empty() && (!in_list || source.r#ref.is_empty()) {
        let choices = if in_list { "`path`, `chart` or `ref`" } else { "`path` or `chart`" };
        problems.push(Problem::error(at, format!("needs {choices}; the root of a repository is `path: .`")));
    }
    if !source.chart.is_empty() && source.target_revision.is_empty() {
        problems.push(Problem::error(format!("{at}.targetRevision"), "is missing; a chart needs a version"));
    }
    if !source.chart.is_empty() && source.repo_url.starts_with("oci://") {
        let message = "has no effect, because an oci:// URL names the chart itself; to use it, drop the scheme";
        problems.push(Problem::warning(format!("{at}.chart"), message));
    } else if !source.chart.is_empty() && !["", "."].contains(&source.path.as_str()) {
        problems.push(Problem::warning(format!("{at}.path"), "has no effect, because `chart` is set"));
    }
    if let Some(directory) = &source.directory {
        for (key, pattern) in [("include", &directory.include), ("exclude", &directory.exclude)] {
            problems.extend(glob::check(pattern).err().map(|why| Problem::error(format!("{at}.directory.{key}"), why)));
        }
    }
    idle_settings(source, at, problems);
}

/// The settings of a source that another of its fields leaves with nothing to do.
fn idle_settings(source: &ApplicationSource, at: &str, problems: &mut Vec<Problem>) {
    const ONLY_LENDS: &str = "a source with no `path` or `chart` renders nothing; move it to the source that does";
    let only_lends = source.path.is_empty() && source.chart.is_empty() && !source.r#ref.is_empty();
    let is_git = source.chart.is_empty() && !source.repo_url.starts_with("oci://");
    let helm = source.helm.as_deref();
    let has_both_values = helm.is_some_and(|it| it.values_object.is_some() && !it.values.is_empty());
    for (key, is_idle, why) in [
        ("tagPrefix", !is_git && !source.tag_prefix.is_empty(), "it is only for the tags of a git repository"),
        ("helm.values", has_both_values, "`valuesObject` takes its place; move the values there"),
        ("helm", only_lends && helm.is_some_and(|it| !is_default(it)), ONLY_LENDS),
        ("kustomize", only_lends && source.kustomize.as_deref().is_some_and(|it| !is_default(it)), ONLY_LENDS),
        ("directory", only_lends && source.directory.as_ref().is_some_and(|it| !is_default(it)), ONLY_LENDS),
        ("plugin", only_lends && source.plugin.is_some(), ONLY_LENDS),
    ] {
        problems.extend(is_idle.then(|| Problem::warning(format!("{at}.{key}"), format!("has no effect: {why}"))));
    }
}

fn destination(destination: &ApplicationDestination, at: &str, problems: &mut Vec<Problem>) {
    let fault = match (destination.server.trim_end_matches('/'), destination.name.as_str()) {
        ("", "") => Some(("", format!("needs `server` or `name`, as in `server: {IN_CLUSTER_SERVER}`"))),
        (_, "") | ("", _) => None,
        (_, _) => Some(("", "has both `server` and `name`; keep one".into())),
    };
    problems.extend(fault.map(|(key, message)| Problem::error(format!("{at}.destination{key}"), message)));
    // Only a warning, because an app whose manifests all name their namespace never uses this one.
    if let Some(why) = invalid_namespace(&destination.namespace).filter(|_| !destination.namespace.is_empty()) {
        problems.push(Problem::warning(format!("{at}.destination.namespace"), why));
    }
}

fn sync_policy(policy: &SyncPolicy, at: &str, problems: &mut Vec<Problem>) {
    for (index, option) in policy.sync_options.iter().enumerate() {
        if let Some(why) = unsupported_option(option) {
            problems.push(Problem::warning(format!("{at}.syncPolicy.syncOptions[{index}]"), why));
        }
    }
    if policy.managed_namespace_metadata.is_some()
        && !policy.sync_options.iter().any(|it| it.trim() == "CreateNamespace=true")
    {
        let message = "has no effect without the sync option CreateNamespace=true";
        problems.push(Problem::warning(format!("{at}.syncPolicy.managedNamespaceMetadata"), message));
    }
    if let Some(strategy) = &policy.retry {
        retry(strategy, &format!("{at}.syncPolicy.retry"), problems);
    }
}

fn retry(retry: &RetryStrategy, at: &str, problems: &mut Vec<Problem>) {
    if retry.limit != 0 && !retry.refresh {
        let message =
            "is taken as true: an automated retry always moves to a newer commit; set it to true to silence this";
        problems.push(Problem::warning(format!("{at}.refresh"), message));
    }
    let Some(backoff) = &retry.backoff else { return };
    for (key, text) in [("duration", &backoff.duration), ("maxDuration", &backoff.max_duration)] {
        if let Some(why) = duration::parse_or_seconds(text).err().filter(|_| !text.is_empty()) {
            problems.push(Problem::error(format!("{at}.backoff.{key}"), why));
        }
    }
}

/// Checks one `ignoreDifferences` rule. The fields of its problems start with `prefix`.
pub fn validate_ignore_rule(rule: &ResourceIgnoreDifferences, prefix: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (key, pattern) in [("group", &rule.group), ("kind", &rule.kind)] {
        problems.extend(glob::check(pattern).err().map(|why| Problem::error(format!("{prefix}{key}"), why)));
    }
    for (index, pointer) in rule.json_pointers.iter().enumerate() {
        if !pointer.starts_with('/') {
            let message = "a JSON pointer starts with `/`, as in /spec/replicas";
            problems.push(Problem::error(format!("{prefix}jsonPointers[{index}]"), message));
        }
    }
    problems
}

const BOOLEAN: &[&str] = &["true", "false"];

/// Argo CD's sync options, with the values that each takes.
const OPTIONS: &[(&str, &[&str])] = &[
    ("ApplyOutOfSyncOnly", BOOLEAN),
    ("ClientSideApplyMigration", BOOLEAN),
    ("CreateNamespace", BOOLEAN),
    ("Delete", &["true", "false", "confirm"]),
    ("FailOnSharedResource", BOOLEAN),
    ("Force", BOOLEAN),
    ("Prune", &["true", "false", "confirm"]),
    ("PruneLast", BOOLEAN),
    ("PrunePropagationPolicy", &["foreground", "background", "orphan"]),
    ("Replace", BOOLEAN),
    ("RespectIgnoreDifferences", BOOLEAN),
    ("ServerSideApply", BOOLEAN),
    ("SkipDryRunOnMissingResource", BOOLEAN),
    ("Validate", BOOLEAN),
];

/// Why a sync option will have no effect. `None` if we act on it, or if it asks for what we do anyway.
pub fn unsupported_option(option: &str) -> Option<String> {
    let (key, value) = option.split_once('=').unwrap_or((option, ""));
    let why = match (option, OPTIONS.iter().find(|(known, _)| *known == key)) {
        ("ServerSideApply=false", _) => "objects are always applied on the server side".into(),

        (_, Some((_, values))) if values.contains(&value) => return None,
        (_, Some((_, values))) => format!("write {key}={}", values.join(&format!(" or {key}="))),
        (_, None) => match closest(key, OPTIONS.iter().map(|(known, _)| *known)) {
            Some(meant) => format!("it is unknown; did you mean {meant}?"),
            None => "it is unknown".into(),
        },
    };
    Some(format!("the sync option {option:?} has no effect: {why}"))
}
