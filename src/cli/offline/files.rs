//! Reads the objects of a file that the user named.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::de::DeserializeOwned;

use crate::model::application::Application;
use crate::model::manifest::Manifest;
use crate::model::yaml::{self, Document};
use crate::model::{lint, set};
use crate::render::{self, RenderError};

/// Each with the words by which messages name it.
pub fn read_applications(path: &Path) -> anyhow::Result<Vec<(String, Application)>> {
    let file = path.display().to_string();
    let (applications, others): (Vec<_>, Vec<_>) = read_manifests(path)?.into_iter().partition(is_application);
    ensure!(
        !applications.is_empty() || !others.iter().any(is_set),
        "{file} holds no Application; to render the apps of an ApplicationSet, pass --recursive"
    );
    ensure!(!applications.is_empty(), "{file} holds no Application; to render plain manifests, name their folder");
    for other in others {
        eprintln!("warning: {}: {} {} is skipped: it is not an Application", other.origin, other.gvk.kind, other.name);
    }
    let named = |manifest: &Manifest| {
        let name = format!("Application {} ({})", manifest.name, manifest.origin);
        for problem in lint::unknown_keys(manifest) {
            eprintln!("warning: {name}: {problem}");
        }
        Ok((name.clone(), parse(manifest).context(name)?))
    };
    applications.iter().map(named).collect()
}

pub fn is_application(manifest: &Manifest) -> bool {
    manifest.gvk.group == "argoproj.io" && manifest.gvk.kind == "Application"
}

pub fn is_set(manifest: &Manifest) -> bool {
    manifest.gvk.group == "argoproj.io" && manifest.gvk.kind == set::KIND
}

pub fn read_manifests(path: &Path) -> anyhow::Result<Vec<Manifest>> {
    Ok(render::manifests(&path.display().to_string(), read_documents(path)?)?)
}

pub fn parse<T: DeserializeOwned>(manifest: &Manifest) -> anyhow::Result<T> {
    // serde's own message would quote the value, and Helm values may hold a password.
    serde_path_to_error::deserialize(manifest.to_value())
        .map_err(|error| anyhow!("{} has the wrong type; if it is meant as a string, quote it", error.path()))
}

pub fn read_documents(path: &Path) -> anyhow::Result<Vec<Document>> {
    let file = path.display().to_string();
    let bytes = File::open(path).and_then(yaml::bytes_of).with_context(|| format!("cannot read {file}"))?;
    Ok(yaml::documents(&bytes).map_err(|error| RenderError::Yaml { file, error })?)
}
