//! The config file as it is written. `config/windlass.yaml` explains each key.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Additions, LogFormat, Mode, Replicas, RootApplication};
use crate::model::application::IntOrString;
use crate::model::crd;
use crate::model::problem::{Problem, child};
use crate::model::wire::api_structs;

// An `IntOrString` below must be a string. A number is let in so that it gets better advice than to quote it.
api_structs! {
    pub struct File {
        namespace?: Option<String>,
        application_namespaces?: Option<Vec<String>>,
        listen?: Option<IntOrString>,
        cache_dir?: Option<String>,
        mode?: Mode,
        replicas?: Replicas,
        server?: super::access::Section,
        notifications?: super::notifications::Section,
        log?: Log,
        git?: Git,
        render?: Render,
        webhook?: Webhook,
        plugins?: Plugins,
        clusters?: Clusters,
        application_sets?: ApplicationSets,
        services?: super::services::Section,
        sync?: Syncing,
        health?: Health,
        prune?: Prune,
        drift?: Drift,
        protection?: Protection,
        readiness?: Readiness,
        applications?: Vec<RootApplication>,
    }

    pub struct Log {
        format?: LogFormat,
        level?: Level,
    }

    pub struct Git {
        poll_interval?: Option<IntOrString>,
        timeout?: Option<IntOrString>,
        local_roots?: Vec<String>,
        known_hosts_file?: Option<String>,
        credentials?: Vec<Credentials>,
    }

    pub struct Credentials {
        url?: Option<String>,
        url_prefix?: Option<String>,
        username?: Option<String>,
        password_file?: Option<String>,
        bearer_token_file?: Option<String>,
        ssh_key_file?: Option<String>,
        ca_file?: Option<String>,
        client_cert_file?: Option<String>,
        client_key_file?: Option<String>,
        insecure?: bool,
        proxy?: Option<String>,
        no_proxy?: Option<String>,
        github_app?: Option<GitHubApp>,
    }

    pub struct GitHubApp {
        #[schemars(range(min = 1))]
        id: u64,
        #[schemars(range(min = 1))]
        installation_id?: Option<u64>,
        private_key_file: String,
        api_url?: Option<String>,
    }

    pub struct Render {
        helm?: Helm,
        kustomize?: Kustomize,
        timeout?: Option<IntOrString>,
        #[serde(rename = "memoryMiB")]
        #[schemars(range(min = 256))]
        memory_mib?: Option<u64>,
        grants?: Vec<Grant>,
    }

    pub struct Helm {
        path?: Option<String>,
        versions?: BTreeMap<String, HelmVersion>,
        values_file_schemes?: Option<Vec<String>>,
    }

    pub struct HelmVersion {
        path: String,
    }

    pub struct Kustomize {
        path?: Option<String>,
        build_options?: Option<Vec<String>>,
        versions?: BTreeMap<String, KustomizeVersion>,
    }

    pub struct KustomizeVersion {
        path: String,
        build_options?: Option<Vec<String>>,
    }

    pub struct Grant {
        tool: GrantedTool,
        apps?: Option<Vec<String>>,
        projects?: Option<Vec<String>>,
        env?: Vec<String>,
        paths?: Vec<String>,
        exec_plugins?: Vec<String>,
        network?: bool,
    }

    pub struct Webhook {
        secret_file?: Option<String>,
    }

    pub struct Plugins {
        socket_dir?: Option<String>,
        #[schemars(range(min = 1, max = 1000))]
        concurrency?: Option<usize>,
        send_only_generate_paths?: bool,
        deployment?: Option<String>,
    }

    pub struct Clusters {
        contexts?: Vec<Context>,
        exec_providers?: Vec<String>,
        cluster_api_namespaces?: Option<Vec<String>>,
    }

    pub struct Context {
        name?: Option<String>,
        kubeconfig_file: String,
        context?: Option<String>,
        namespaces?: Vec<String>,
        cluster_resources?: bool,
        labels?: BTreeMap<String, String>,
    }

    pub struct ApplicationSets {
        #[schemars(range(max = 100))]
        hold_over_percent?: Option<u8>,
        hold_at_least?: Option<usize>,
        allowed_hosts?: Vec<String>,
        allowed_secrets?: Vec<String>,
        allowed_projects?: Option<Vec<String>>,
        namespaces?: Vec<String>,
        new_git_file_globbing?: Option<bool>,
        include_hidden_directories?: Option<bool>,
    }

    pub struct Syncing {
        timeout?: Option<IntOrString>,
        wait_for_child_apps?: Option<bool>,
    }

    pub struct Health {
        scripts?: Vec<Scripts>,
    }

    pub struct Scripts {
        folder?: Option<String>,
        #[serde(rename = "repoURL")]
        repo_url?: Option<String>,
        target_revision?: String,
        path?: String,
    }

    pub struct Prune {
        #[schemars(range(max = 100))]
        hold_over_percent?: Option<u8>,
        hold_at_least?: Option<usize>,
    }

    pub struct Protection {
        controllers?: Vec<String>,
        break_glass_group?: Option<String>,
    }

    pub struct Readiness {
        apps?: Vec<String>,
    }

    pub struct Drift {
        additions?: Additions,
        ignore_managers?: Vec<String>,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum GrantedTool {
    #[default]
    Helm,
    Kustomize,
}

pub fn schema() -> Value {
    let mut schema = crd::schema::<File>();
    // Unlike an Application, a root has defaults for its project and destination.
    schema["properties"]["applications"]["items"]["required"] = json!(["name"]);
    schema
}

/// Settings with no value, as a template leaves them when a variable is unset. Taking the default would turn a blank
/// `mode` into `sync`, and a blank `secretFile` into no secret. Inside an application, null means absent, as usual.
pub fn blanks(value: &Value, schema: &Value, field: &str) -> Vec<Problem> {
    // Without one of these lists, an entry is for everything.
    let narrows =
        ["].apps", "].projects", "].namespaces", ".allowedProjects", "services.namespaces", ".clusterApiNamespaces"]
            .iter()
            .any(|list| field.ends_with(list));
    let holds_more = (schema["type"] == "object" || schema["type"] == "array") && !narrows;
    match value {
        _ if schema.is_null() || field == "applications" => Vec::new(),
        Value::Null if !holds_more && !field.ends_with(']') => {
            vec![Problem::error(field, "has no value; give it one, or remove the key")]
        }
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, inner)| blanks(inner, &schema["properties"][key], &child(field, key)))
            .collect(),
        Value::Array(items) => {
            let each = items.iter().enumerate();
            each.flat_map(|(index, item)| blanks(item, &schema["items"], &format!("{field}[{index}]"))).collect()
        }
        _ => Vec::new(),
    }
}
