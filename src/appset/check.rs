//! What can be said against a set from its text, and against the Applications that it gives.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::combine::{KEYS_AND_CHILDREN, TWO_CHILDREN};
use super::{Generated, generate, git, rollout};
use crate::drift::jq::JqPath;
use crate::model::application::validate_spec;
use crate::model::crd;
use crate::model::problem::{Problem, child, join};
use crate::model::set::generator::Generator;
use crate::model::set::{SetSpec, Template};
use crate::model::shape::unknown_keys;
use crate::template::Engine;

/// Of the keys in each of these lists, only the first that is set counts.
const PULL_SERVICES: &[&str] = &["github", "gitlab", "gitea", "bitbucketServer", "bitbucket", "azuredevops"];
const SCM_SERVICES: &[&str] =
    &["github", "gitlab", "gitea", "bitbucketServer", "azureDevOps", "bitbucket", CODE_COMMIT];
const ACCESS: [&[&str]; 3] = [&["appSecretName", "tokenRef"], &["bearerToken", "basicAuth"], &["insecure", "caRef"]];

const CODE_COMMIT: &str = "awsCodeCommit";

/// With an error, the set is not acted on.
pub fn problems(spec: &SetSpec) -> Vec<Problem> {
    let mut problems = Vec::new();
    generators(&spec.generators, "spec", &mut problems);
    match Engine::go(&spec.go_template_options) {
        _ if !spec.go_template => {}
        Ok(engine) => templates(
            &engine,
            &json!({"template": spec.template, "templatePatch": spec.template_patch}),
            "spec",
            &mut problems,
        ),
        Err(error) => problems.push(Problem::error("spec.goTemplateOptions", error)),
    }
    let strategy = &spec.strategy;
    if !["", "AllAtOnce", "RollingSync"].contains(&strategy.r#type.as_str()) {
        problems.push(Problem::error("spec.strategy.type", "must be AllAtOnce or RollingSync"));
    } else if strategy.steps().is_empty()
        != (strategy.rolling_sync.steps.is_empty() && strategy.r#type != "RollingSync")
    {
        problems.push(Problem::warning("spec.strategy", "has no effect without both `type: RollingSync` and steps"));
    }
    if !strategy.deletes_in_reverse() && !["", "AllAtOnce"].contains(&strategy.deletion_order.as_str()) {
        problems.push(Problem::warning(
            "spec.strategy.deletionOrder",
            "has no effect unless it is Reverse, in a rolling set",
        ));
    }
    for (index, step) in strategy.steps().iter().enumerate() {
        let faults = step.match_expressions.iter().filter_map(|it| it.matches(&BTreeMap::new()).err());
        let faults = faults.chain(rollout::allowance(step, 1).err());
        problems.extend(faults.map(|why| Problem::error(format!("spec.strategy.rollingSync.steps[{index}]"), why)));
    }
    for (index, rule) in spec.ignore_application_differences.iter().enumerate() {
        let pointers = rule
            .json_pointers
            .iter()
            .filter(|it| !it.starts_with('/'))
            .map(|_| "a JSON pointer starts with `/`".to_owned());
        let faults = pointers
            .chain(rule.jq_path_expressions.iter().filter_map(|it| Some(JqPath::compile(it).err()?.to_string())));
        problems.extend(faults.map(|why| Problem::error(format!("spec.ignoreApplicationDifferences[{index}]"), why)));
    }
    if !spec.go_template && !spec.go_template_options.is_empty() {
        problems.push(Problem::warning("spec.goTemplateOptions", "has no effect without goTemplate: true"));
    }
    if spec.apply_nested_selectors == Some(false) {
        problems.push(Problem::warning("spec.applyNestedSelectors", "has no effect: nested selectors always apply"));
    }
    problems
}

fn templates(engine: &Engine, value: &Value, at: &str, problems: &mut Vec<Problem>) {
    match value {
        Value::String(text) => problems.extend(engine.check(text).err().map(|error| Problem::error(at, error))),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(n, item)| templates(engine, item, &format!("{at}[{n}]"), problems))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| templates(engine, field, &child(at, key), problems))
        }
        _ => {}
    }
}

fn generators(entries: &[Map<String, Value>], at: &str, problems: &mut Vec<Problem>) {
    for (index, entry) in entries.iter().enumerate() {
        let at = format!("{at}.generators[{index}]");
        let (generator, found) = generate::read(entry, &at);
        let is_sound = !found.iter().any(Problem::is_error);
        problems.extend(found);
        if is_sound {
            own_templates(entry, &at, problems);
            services(&generator, &at, problems);
        }
        let faults = [
            ("matrix", TWO_CHILDREN, generator.matrix.as_ref().is_some_and(|it| it.generators.len() != 2)),
            (
                "merge",
                KEYS_AND_CHILDREN,
                generator.merge.as_ref().is_some_and(|it| it.generators.len() < 2 || it.merge_keys.is_empty()),
            ),
            ("git", git::NO_PATHS, generator.git.is_some_and(|it| it.directories.is_empty() && it.files.is_empty())),
        ];
        let faults = faults.into_iter().filter(|(.., is_so)| is_sound && *is_so);
        problems.extend(faults.map(|(key, why, _)| Problem::error(child(&at, key), why)));
        let nested =
            [("matrix", generator.matrix.map(|it| it.generators)), ("merge", generator.merge.map(|it| it.generators))];
        for (key, children) in nested.into_iter().filter(|_| is_sound) {
            generators(&children.unwrap_or_default(), &child(&at, key), problems);
        }
    }
}

/// The CRD does not look inside a generator, so nothing else would notice a misspelt key of its template.
fn own_templates(entry: &Map<String, Value>, at: &str, problems: &mut Vec<Problem>) {
    static SCHEMA: LazyLock<Value> = LazyLock::new(crd::schema::<Template>);
    for (kind, generator) in entry {
        let at = child(&child(at, kind), "template");
        let found = unknown_keys(generator["template"].clone(), &SCHEMA).into_iter();
        problems.extend(found.map(|problem| Problem { field: join(&at, &problem.field), ..problem }));
    }
}

fn services(generator: &Generator, at: &str, problems: &mut Vec<Problem>) {
    for (kind, fields, services) in [
        ("pullRequest", json!(generator.pull_request), PULL_SERVICES),
        ("scmProvider", json!(generator.scm_provider), SCM_SERVICES),
    ] {
        let at = child(at, kind);
        let Some(service) = first_of(services, &fields, &at, problems) else { continue };
        let at = child(&at, service);
        if service == CODE_COMMIT {
            problems.push(Problem::error(
                &at,
                "is not supported; name the repositories in a list, git or plugin generator",
            ));
        }
        for rivals in ACCESS {
            first_of(rivals, &fields[service], &at, problems);
        }
    }
}

/// The first of `keys` that is set. Each later one gets a warning.
fn first_of<'k>(keys: &[&'k str], fields: &Value, at: &str, problems: &mut Vec<Problem>) -> Option<&'k str> {
    let mut present = keys.iter().copied().filter(|key| !fields[*key].is_null());
    let first = present.next()?;
    problems.extend(
        present.map(|key| Problem::warning(child(at, key), format!("has no effect beside `{first}`; keep one"))),
    );
    Some(first)
}

/// For each, why it must not be written. Of two with one name neither is, as nothing says which is meant.
pub fn faults(all: &[Generated]) -> Vec<Option<String>> {
    let mut seen = HashSet::new();
    let repeated: HashSet<_> = all.iter().map(|it| &it.app.metadata.name).filter(|name| !seen.insert(*name)).collect();
    let fault = |Generated { app, .. }: &Generated| match repeated.contains(&app.metadata.name) {
        true => Some("several elements give this duplicate name".to_owned()),
        false => {
            let mut problems = app.metadata.problems("metadata").into_iter().chain(validate_spec(&app.spec, "spec"));
            problems.find(Problem::is_error).map(|problem| problem.to_string())
        }
    };
    all.iter().map(fault).collect()
}
