//! Argo CD's cluster Secrets.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Access, ClusterEntry, address};
use crate::model::cluster::{ClusterScope, Listed};
use crate::model::crd;
use crate::model::live::secret_text;
use crate::model::names::LAST_APPLIED;
use crate::model::problem::Severity;
use crate::model::shape::{Reading, match_case};
use crate::model::wire::api_structs;

api_structs! {
    pub struct ClusterConfig {
        username?: String,
        password?: String,
        bearer_token?: String,
        tls_client_config?: TlsClientConfig,
        aws_auth_config?: Option<AwsAuthConfig>,
        exec_provider_config?: Option<ExecProviderConfig>,
        disable_compression?: bool,
        proxy_url?: String,
    }

    pub struct TlsClientConfig {
        insecure?: bool,
        server_name?: String,
        cert_data?: String,
        key_data?: String,
        ca_data?: String,
    }

    pub struct AwsAuthConfig {
        cluster_name?: String,
        #[serde(rename = "roleARN")]
        role_arn?: String,
        profile?: String,
    }

    pub struct ExecProviderConfig {
        command?: String,
        args?: Vec<String>,
        env?: BTreeMap<String, String>,
        api_version?: String,
        install_hint?: String,
        provide_cluster_info?: bool,
        config?: Value,
    }
}

/// Even a Secret that is unusable is listed, or its apps would be dropped.
pub fn listed(secret: &Value) -> Listed {
    let [name, server, project] = ["name", "server", "project"].map(|key| secret_text(secret, key).unwrap_or_default());
    let [labels, mut annotations]: [BTreeMap<_, _>; 2] = ["labels", "annotations"]
        .map(|key| serde_json::from_value(secret["metadata"][key].clone()).unwrap_or_default());
    // It holds a copy of the credentials.
    annotations.remove(LAST_APPLIED);
    Listed { name, server, project, labels, annotations }
}

impl ClusterEntry {
    /// Also gives what in the Secret has no effect.
    pub fn from_secret(secret: &Value, exec_providers: &[String]) -> Result<(Self, Vec<String>), String> {
        let text = |key: &str| secret_text(secret, key).unwrap_or_default().trim().to_owned();
        let server = address(&text("server"))?;
        let scope = ClusterScope {
            name: Some(text("name")).filter(|name| !name.is_empty()).unwrap_or_else(|| server.clone()),
            namespaces: text("namespaces")
                .split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(Into::into)
                .collect(),
            cluster_resources: text("clusterResources") == "true",
            project: text("project"),
            server,
        };
        let mut idle = Vec::from_iter((!text("shard").is_empty()).then(|| "shard".to_owned()));
        let access = read_config(&text("config"), &mut idle).and_then(|config| match scope.is_home() {
            true => {
                let has_login = !config.bearer_token.is_empty() || !config.password.is_empty();
                idle.extend(has_login.then(|| "a login for the daemon's own cluster".to_owned()));
                Ok(Access::default())
            }
            false => config.access(&scope.server, exec_providers),
        });
        let name = secret["metadata"]["name"].as_str().unwrap_or_default();
        Ok((Self { scope: scope.into(), access: access.map_err(|why| format!("Secret {name}: {why}")) }, idle))
    }
}

fn read_config(text: &str, idle: &mut Vec<String>) -> Result<ClusterConfig, String> {
    let parsed = serde_json::from_str(if text.is_empty() { "{}" } else { text });
    let mut value = parsed.map_err(|error| format!("`config` is not valid JSON, at line {}", error.line()))?;
    let schema = crd::schema::<ClusterConfig>();
    match_case(&mut value, &schema);
    let reading = Reading::<ClusterConfig>::new(value, &schema, Severity::Warning);
    // Only the field is named, as the message could quote its value.
    for problem in reading.problems {
        match problem.severity {
            Severity::Error => return Err(format!("config.{} has the wrong type", problem.field)),
            Severity::Warning => idle.push(format!("config.{}", problem.field)),
        }
    }
    Ok(reading.value)
}

impl ClusterConfig {
    pub(super) fn access(self, server: &str, exec_providers: &[String]) -> Result<Access, String> {
        let tls = self.tls_client_config;
        let exec = self.aws_auth_config.map(AwsAuthConfig::into_command).or(self.exec_provider_config);
        let mut cluster = json!({
            "server": if server.contains("://") { server.to_owned() } else { format!("https://{server}") },
            "certificate-authority-data": tls.ca_data, "insecure-skip-tls-verify": tls.insecure,
            "tls-server-name": tls.server_name, "proxy-url": self.proxy_url,
            "disable-compression": self.disable_compression,
        });
        let mut user = json!({"client-certificate-data": tls.cert_data, "client-key-data": tls.key_data});
        let login = match exec {
            Some(exec) => json!({"exec": exec.permitted(exec_providers)?}),
            None => json!({"token": self.bearer_token, "username": self.username, "password": self.password}),
        };
        json_patch::merge(&mut user, &login);
        for fields in [&mut cluster, &mut user].into_iter().filter_map(Value::as_object_mut) {
            fields.retain(|_, value| value != "");
        }
        Ok(Access { cluster, user })
    }
}

impl AwsAuthConfig {
    fn into_command(self) -> ExecProviderConfig {
        let flags = [("--cluster-name", self.cluster_name), ("--role-arn", self.role_arn), ("--profile", self.profile)];
        let flags =
            flags.into_iter().filter(|(_, value)| !value.is_empty()).flat_map(|(flag, value)| [flag.into(), value]);
        ExecProviderConfig {
            command: "argocd-k8s-auth".into(),
            args: ["aws".to_owned()].into_iter().chain(flags).collect(),
            api_version: "client.authentication.k8s.io/v1beta1".into(),
            ..Default::default()
        }
    }
}

impl ExecProviderConfig {
    /// In a kubeconfig's form.
    fn permitted(self, exec_providers: &[String]) -> Result<Value, String> {
        if !exec_providers.contains(&self.command) {
            return Err(format!("the command {:?} is not allowed; add it to clusters.execProviders", self.command));
        }
        // These would have other code run under the name that is allowed.
        if let Some(name) =
            self.env.keys().find(|name| *name == "PATH" || name.starts_with("LD_") || name.contains('='))
        {
            return Err(format!("an exec provider may not set {name}; set it in the daemon's environment"));
        }
        let env: Vec<_> = self.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        Ok(json!({
            "command": self.command, "args": self.args, "env": env, "apiVersion": self.api_version,
            "installHint": self.install_hint, "provideClusterInfo": self.provide_cluster_info, "config": self.config,
        }))
    }
}
