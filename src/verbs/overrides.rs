//! Overrides a source's parameters in the Application itself, as Argo CD's `app set` does.

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Invalid;
use crate::model::application::Application;

/// Each is as the flag of `windlass set`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Overrides {
    pub source_position: Option<usize>,
    pub revision: Option<String>,
    pub parameters: Vec<String>,
    pub string_parameters: Vec<String>,
    pub images: Vec<String>,
    pub plugin_env: Vec<String>,
    pub unset: Vec<String>,
}

/// The block and the key of each list of overrides, and the tool's name in a status.
const LISTS: [(&str, &str, &str); 3] =
    [("helm", "parameters", "Helm"), ("kustomize", "images", "Kustomize"), ("plugin", "env", "Plugin")];

fn name_of(item: &Value) -> &str {
    let Some(image) = item.as_str() else { return item["name"].as_str().unwrap_or_default() };
    let name = image.split(['=', '@']).next().unwrap_or_default();
    // A colon before a slash is a registry's port.
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name)
}

impl Overrides {
    /// The JSON Patch operation that makes these changes.
    pub fn edit(&self, app: &Application) -> anyhow::Result<Value> {
        let (sources, status) = (app.spec.all_sources(), &app.status);
        let position = self.source_position.or((sources.len() == 1).then_some(1));
        let index = position.and_then(|position| position.checked_sub(1)).filter(|index| *index < sources.len());
        let index = index.ok_or_else(|| Invalid(format!("give --source-position, from 1 to {}", sources.len())))?;
        let mut source = json!(sources[index]);
        self.apply_to(&mut source, status.source_types.get(index).unwrap_or(&status.source_type))?;
        let path =
            if app.spec.has_multiple_sources() { format!("/spec/sources/{index}") } else { "/spec/source".into() };
        Ok(json!({"op": "replace", "path": path, "value": source}))
    }

    /// `tool` is the one that renders the source, if that is known.
    fn apply_to(&self, source: &mut Value, tool: &str) -> anyhow::Result<()> {
        let pairs = |texts: &[String], more: Value| {
            let pair = |text: &String| {
                // The text is not quoted, because it may be a password.
                let (name, value) = text
                    .split_once('=')
                    .filter(|it| !it.0.is_empty())
                    .ok_or_else(|| Invalid::new("write each override as NAME=VALUE"))?;
                let mut item = json!({"name": name, "value": value});
                json_patch::merge(&mut item, &more);
                anyhow::Ok(item)
            };
            texts.iter().map(pair).collect::<anyhow::Result<Vec<_>>>()
        };
        let parameters =
            [pairs(&self.parameters, json!({}))?, pairs(&self.string_parameters, json!({"forceString": true}))?]
                .concat();
        let new = [parameters, self.images.iter().map(|it| json!(it)).collect(), pairs(&self.plugin_env, json!({}))?];
        let mut unknown: Vec<_> = self.unset.iter().collect();
        for ((block, key, name), new) in LISTS.into_iter().zip(new) {
            // A block picks the tool, and another tool could make other objects.
            ensure!(
                new.is_empty() || tool.is_empty() || tool == name,
                "this source is rendered by {tool}, and that flag is for {name}"
            );
            let mut items = source[block][key].as_array().cloned().unwrap_or_default();
            let before = items.clone();
            unknown.retain(|name| items.iter().all(|item| name_of(item) != *name));
            items.retain(|item| !self.unset.iter().any(|name| name == name_of(item)));
            for item in new {
                match items.iter_mut().find(|old| name_of(old) == name_of(&item)) {
                    Some(old) => *old = item,
                    None => items.push(item),
                }
            }
            if items != before {
                source[block][key] = items.into();
            }
        }
        if let Some(name) = unknown.first() {
            bail!("the source has no override {name}");
        }
        self.revision.iter().for_each(|revision| source["targetRevision"] = revision.as_str().into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_known_by_what_it_replaces() {
        let images = [
            json!("web:1"),
            json!("web=other:2"),
            json!("web@sha256:00"),
            json!("host:5000/web"),
            json!("host:5000/web:1"),
        ];
        assert_eq!(images.each_ref().map(name_of), ["web", "web", "web", "host:5000/web", "host:5000/web"]);
    }
}
