//! Makes an Application of each element, from the template and its patch.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::generate::{Batch, Run};
use super::{Generated, params};
use crate::model::application::Application;
use crate::model::names::RESOURCES_FINALIZER;
use crate::model::problem::{Problem, child};
use crate::model::set::Template;
use crate::model::shape::{match_case, unknown_keys};
use crate::model::{lint, yaml};
use crate::template::Params;

const PATCH: &str = "spec.templatePatch";
const VALUES: &str = "valuesObject";
/// Of all of a set's Applications together.
const MOST_MIB: usize = 256;

fn decode<T: serde::de::DeserializeOwned>(value: Value, at: &str) -> Result<T, Problem> {
    // serde's own message would quote the value.
    serde_path_to_error::deserialize(value).map_err(|error| {
        Problem::error(at, format!("{} has the wrong type; if it is meant as text, put it in quotes", error.path()))
    })
}

impl Run<'_> {
    pub(super) fn stamp_all(&mut self, batches: Vec<Batch>) -> Result<Vec<Generated>, Problem> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for Batch { at, template, elements } in batches {
            let mut template = json!(decode::<Template>(template.into(), &child(&at, "template"))?);
            fill_gaps(&mut template, json!(self.set.spec.template));
            let has_templated_project = template["spec"]["project"].as_str().is_some_and(|text| text.contains("{{"));
            for (index, element) in elements.iter().enumerate() {
                let app = self.stamp(&template, element, &mut bytes).map_err(|problem| Problem {
                    message: format!("{}, for {} of {at}", problem.message, params::describe(index, element)),
                    ..problem
                })?;
                all.push(Generated { app, has_templated_project });
                self.within_limits(&at, all.len())?;
            }
        }
        Ok(all)
    }

    fn stamp(&mut self, template: &Value, element: &Params, bytes: &mut usize) -> Result<Application, Problem> {
        let mut app = template.clone();
        // Argo CD leaves the template of an empty element as it is.
        if !element.is_empty() {
            app = params::fill(&self.engine, template, element)
                .map_err(|it| Problem { field: format!("spec.template{}", it.field), ..it })?;
            if app["metadata"]["finalizers"].is_null() && !self.set.spec.sync_policy.preserve_resources_on_deletion {
                app["metadata"]["finalizers"] = json!([RESOURCES_FINALIZER]);
            }
        }
        let project = app["spec"]["project"].as_str().unwrap_or_default().to_owned();
        if let Some(patch) = &self.set.spec.template_patch {
            let text = self.engine.render(patch, element).map_err(|error| Problem::error(PATCH, error))?;
            self.patch(&mut app, &text)?;
        }
        *bytes += app.to_string().len();
        if *bytes >> 20 >= MOST_MIB {
            return Err(Problem::error("spec.template", format!("the set's Applications take over {MOST_MIB} MiB")));
        }
        let Application { metadata, spec, .. } = decode(app, PATCH)?;
        let own = &self.set.metadata.namespace;
        if !own.is_empty() && !metadata.namespace.is_empty() && metadata.namespace != *own {
            self.warn("spec.template.metadata.namespace", "has no effect: a set's apps are in its own namespace");
        }
        let mut app = Application { spec, ..Default::default() };
        (app.metadata.name, app.metadata.labels, app.metadata.annotations) =
            (metadata.name, metadata.labels, metadata.annotations);
        (app.metadata.finalizers, app.metadata.namespace) = (metadata.finalizers, self.set.metadata.namespace.clone());
        app.spec.project = project;
        Ok(app)
    }

    fn patch(&mut self, app: &mut Value, text: &str) -> Result<(), Problem> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(lint::schema::<Template>);
        let documents =
            yaml::documents(text.as_bytes()).map_err(|error| Problem::error(PATCH, format!("as rendered, {error}")))?;
        let Some(mut patch) = documents.into_iter().next().map(|document| document.value) else { return Ok(()) };
        if !patch.is_object() {
            return Err(Problem::error(PATCH, "it must render to a map"));
        }
        match_case(&mut patch, &SCHEMA);
        fill_null_items(&mut patch, &SCHEMA);
        if patch.get("spec") == Some(&Value::Null) {
            self.warn(PATCH, "it renders to a bare `spec:`, which clears the spec; put that line inside the condition");
        }
        if !patch["spec"]["project"].is_null() {
            self.warn(PATCH, "it cannot change the project");
        }
        unknown_keys(patch.clone(), &SCHEMA)
            .iter()
            .filter(|it| !it.field.contains("$patch"))
            .for_each(|problem| self.warn(PATCH, problem));
        // The one list that is added to.
        if let Some(Value::Array(finalizers)) = patch.pointer_mut("/metadata/finalizers") {
            let earlier = app["metadata"]["finalizers"].as_array().into_iter().flatten();
            finalizers.extend(earlier.filter(|name| !finalizers.contains(name)).cloned().collect::<Vec<_>>());
        }
        merge(app, patch, false);
        Ok(())
    }
}

/// Go reads a null in a list as an empty item, and a template that prints nothing after a dash leaves one.
fn fill_null_items(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| fill_null_items(field, &schema["properties"][key]))
        }
        Value::Array(items) => {
            for item in items {
                match schema["items"]["type"].as_str() {
                    Some("string") if item.is_null() => *item = "".into(),
                    Some("object") if item.is_null() => *item = json!({}),
                    _ => fill_null_items(item, &schema["items"]),
                }
            }
        }
        _ => {}
    }
}

/// A null removes a key. Among Helm's values, one that removes nothing is kept, as it is meant for the chart's default.
fn merge(target: &mut Value, patch: Value, is_in_values: bool) {
    let Value::Object(mut changes) = patch else { return *target = patch };
    let directive = changes.remove("$patch");
    if !target.is_object() || directive.as_ref().is_some_and(|it| it == "replace" || it == "delete") {
        *target = Map::new().into();
    }
    let Some(fields) = target.as_object_mut().filter(|_| directive.is_none_or(|it| it != "delete")) else { return };
    for (key, change) in changes {
        if !change.is_null() || (fields.remove(&key).is_none() && is_in_values) {
            let is_in_values = is_in_values || key == VALUES;
            merge(fields.entry(key).or_insert(Value::Null), change, is_in_values);
        }
    }
}

/// What a generator's template leaves empty comes from the set's.
fn fill_gaps(own: &mut Value, base: Value) {
    match (own, base) {
        (Value::Object(own), Value::Object(base)) => {
            for (key, base) in
                base.into_iter().filter(|(key, _)| key != VALUES || !own.contains_key(key)).collect::<Vec<_>>()
            {
                fill_gaps(own.entry(key).or_insert(Value::Null), base);
            }
        }
        (own, base) if [Value::Null, "".into(), false.into(), 0.into(), json!([])].contains(own) => *own = base,
        _ => {}
    }
}
