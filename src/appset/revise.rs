//! What an existing Application has to become, for a set that generates it.

use serde_json::{Map, Value, json};

use crate::drift::ignore::{IgnoreError, Ignored};
use crate::model::application::{Application, ResourceIgnoreDifferences};
use crate::model::key::ResourceKey;
use crate::model::names;
use crate::model::set::{PreservedFields, SetSpec};

/// Those that we, or the tools around Argo CD, keep on an Application.
const KEPT: [&str; 10] = [
    names::BASELINE,
    names::OUTBOX,
    names::CLUSTER,
    names::TOOL,
    names::PLUGINS,
    names::ANNOUNCE,
    names::REFRESH,
    names::DELETION_APPROVED,
    "argocd.argoproj.io/hydrate",
    "notified.notifications.argoproj.io",
];

/// A rollout syncs the apps itself, each in its turn.
pub fn as_written(set: &SetSpec, mut app: Application) -> Application {
    let automated = app.spec.sync_policy.as_mut().and_then(|policy| policy.automated.as_mut());
    if let Some(automated) = automated.filter(|_| !set.strategy.steps().is_empty()) {
        automated.enabled = Some(false);
    }
    if app.spec.project.is_empty() {
        app.spec.project = "default".into();
    }
    app
}

/// The parts that a set decides.
fn parts(app: &Application) -> Value {
    let metadata = json!({
        "labels": app.metadata.labels, "annotations": app.metadata.annotations,
        "finalizers": app.metadata.finalizers,
    });
    json!({"metadata": metadata, "spec": app.spec})
}

/// The JSON Patch, which is empty if `live` is as it should be. `global` is preserved for every set.
pub fn changes(
    set: &SetSpec,
    global: &PreservedFields,
    wanted: &Application,
    live: &Application,
) -> Result<Vec<Value>, IgnoreError> {
    let (mut wanted, own) = (as_written(set, wanted.clone()), &set.preserved_fields);
    // It is taken off when it has been answered, and would be put back for ever.
    wanted.metadata.annotations.remove(names::REFRESH);
    let is_listed = |key: &String, lists: [&Vec<String>; 2]| lists.iter().any(|list| list.contains(key));
    let annotations = live.metadata.annotations.clone().into_iter();
    let annotations = annotations
        .filter(|(key, _)| KEPT.contains(&key.as_str()) || is_listed(key, [&own.annotations, &global.annotations]));
    wanted.metadata.annotations.extend(annotations);
    wanted.metadata.labels.extend(
        live.metadata.labels.clone().into_iter().filter(|(key, _)| is_listed(key, [&own.labels, &global.labels])),
    );
    let is_hooks = |name: &&String| {
        [names::PRE_DELETE_FINALIZER, names::POST_DELETE_FINALIZER].iter().any(|it| name.starts_with(it))
    };
    let finalizers = &mut wanted.metadata.finalizers;
    finalizers.retain(|name| !is_hooks(&name));
    finalizers.extend(live.metadata.finalizers.iter().filter(is_hooks).cloned());
    if finalizers.len() == live.metadata.finalizers.len()
        && finalizers.iter().all(|name| live.metadata.finalizers.contains(name))
    {
        finalizers.clone_from(&live.metadata.finalizers);
    }

    let rule = |it: &crate::model::set::IgnoreRule| ResourceIgnoreDifferences {
        kind: "*".into(),
        name: it.name.clone(),
        json_pointers: it.json_pointers.clone(),
        jq_path_expressions: it.jq_path_expressions.clone(),
        ..Default::default()
    };
    let rules: Vec<_> = set.ignore_application_differences.iter().map(rule).collect();
    let ignored = Ignored::for_object(&ResourceKey::new("", "Application", "", &live.metadata.name), &rules)?;
    let [now, meant] = [live, &wanted].map(parts);
    let [mut now_seen, mut meant_seen] = [now.clone(), meant.clone()];
    ignored.strip(&mut now_seen).and(ignored.strip(&mut meant_seen))?;
    let next = if rules.is_empty() { meant } else { blend(&now, &now_seen, &meant_seen, &meant) };
    let change = |(path, empty): (&str, Value)| {
        let value = next.pointer(path).cloned().unwrap_or(empty);
        (now.pointer(path) != Some(&value)).then(|| json!({"op": "add", "path": path, "value": value}))
    };
    let paths = [
        ("/spec", json!({})),
        ("/metadata/labels", json!({})),
        ("/metadata/annotations", json!({})),
        ("/metadata/finalizers", json!([])),
    ];
    Ok(paths.into_iter().filter_map(change).collect())
}

/// `meant`, but with what `now` has in the ignored places. The two in the middle are those without these places.
fn blend(now: &Value, now_seen: &Value, meant_seen: &Value, meant: &Value) -> Value {
    let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    match now {
        _ if now_seen == meant_seen => now.clone(),
        _ if now == now_seen => meant.clone(),
        Value::Object(fields) if meant_seen.is_object() || meant_seen.is_null() => {
            let keys = fields.keys().chain(meant_seen.as_object().into_iter().flat_map(Map::keys));
            let blended =
                keys.map(|key| (key.clone(), blend(&now[key], &now_seen[key], &meant_seen[key], &meant[key])));
            blended.filter(|(key, value)| !value.is_null() || meant.get(key) == Some(value)).collect()
        }
        // Whole items are ignored.
        Value::Array(all) if items(now_seen).len() < all.len() => {
            let ignored = all.iter().filter(|item| !items(now_seen).contains(item)).cloned();
            items(meant_seen).into_iter().chain(ignored).collect()
        }
        Value::Array(all) if items(meant_seen).len() == items(meant).len() => {
            let each = |(index, item): (usize, &Value)| {
                let by_name = all.iter().position(|old| old["name"].is_string() && old["name"] == item["name"]);
                let place = by_name.or((item["name"].is_null() && all.len() == items(meant).len()).then_some(index));
                place.map_or_else(|| item.clone(), |old| blend(&now[old], &now_seen[old], &meant_seen[index], item))
            };
            items(meant).iter().enumerate().map(each).collect()
        }
        _ => meant.clone(),
    }
}
