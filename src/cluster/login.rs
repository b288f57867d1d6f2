//! Logs in to another cluster.
//!
//! We run an exec provider ourselves, because kube would do so with no deadline, and put its output in an error.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::{Cluster, Gate, client};
use crate::config::clusters::{Access, Login};
use crate::model::cluster_api::KUBECONFIG_SUFFIX;
use crate::model::key::ResourceKey;
use crate::model::redact;

const PATIENCE: Duration = Duration::from_secs(30);
const MOST_BYTES: u64 = 1 << 20;
const MOST_SHOWN: usize = 500;

impl Cluster {
    /// A connection that writes nothing. It sends no request yet.
    pub async fn for_reading(access: &Access) -> anyhow::Result<Arc<Self>> {
        let cluster = Self::unconnected(Gate::Observing);
        cluster.log_in(access).await?;
        Ok(Arc::new(cluster))
    }

    /// One to a Cluster of this cluster, by the kubeconfig that Cluster API keeps for it.
    pub async fn workload(&self, cluster: &ResourceKey) -> anyhow::Result<Arc<Self>> {
        let key = ResourceKey::new("", "Secret", &cluster.namespace, &format!("{}{KUBECONFIG_SUFFIX}", cluster.name));
        let secret = self.get(&key, "v1").await?.with_context(|| format!("there is no {key} yet"))?;
        let login = Login::of(&secret.to_value()).map_err(|why| anyhow!("{key}: {why}"))?;
        let workload = Self::for_reading(&login.access).await?;
        workload.probe().await?;
        Ok(workload)
    }

    /// Later requests use this login. Returns when it expires, if it says so.
    pub async fn log_in(&self, access: &Access) -> anyhow::Result<Option<Timestamp>> {
        let (mut user, mut expiry) = (access.user.clone(), None);
        if let Some(exec) = user.as_object_mut().and_then(|user| user.remove("exec")).filter(Value::is_object) {
            let command = exec["command"].as_str().unwrap_or_default();
            let status = tokio::time::timeout(PATIENCE, run(command, &exec, &access.cluster)).await;
            let status = status.map_err(|_| anyhow!("{command} gave no answer within {PATIENCE:?}"))??;
            let pem = |key: &str| status[key].as_str().map(|text| STANDARD.encode(text));
            let certificate = pem("clientCertificateData").zip(pem("clientKeyData"));
            ensure!(status["token"].is_string() || certificate.is_some(), "{command} printed no ExecCredential");
            user["token"] = status["token"].clone();
            if let Some((certificate, key)) = certificate {
                (user["client-certificate-data"], user["client-key-data"]) = (certificate.into(), key.into());
            }
            expiry = status["expirationTimestamp"].as_str().and_then(|text| text.parse().ok());
        }
        let file = json!({
            "clusters": [{"name": "it", "cluster": access.cluster}], "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}], "current-context": "it",
        });
        let file: Kubeconfig = serde_json::from_value(file).ok().context("a field of its login has the wrong type")?;
        let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await;
        let unusable = |error: &dyn std::error::Error| {
            anyhow!("its login is not usable: {}", redact::url_logins(&error.to_string()))
        };
        self.api.set_client(client(config.map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))?);
        Ok(expiry)
    }
}

/// Returns the `status` of the ExecCredential that it prints.
async fn run(program: &str, exec: &Value, cluster: &Value) -> anyhow::Result<Value> {
    let mut question =
        json!({"apiVersion": exec["apiVersion"], "kind": "ExecCredential", "spec": {"interactive": false}});
    if exec["provideClusterInfo"] == true {
        question["spec"]["cluster"] = cluster.clone();
        question["spec"]["cluster"]["config"] = exec["config"].clone();
    }
    let items = |key: &str| exec[key].as_array().into_iter().flatten();
    let env: Vec<_> = items("env").filter_map(|it| it["name"].as_str().zip(it["value"].as_str())).collect();
    let mut command = Command::new(program);
    command
        .args(items("args").filter_map(Value::as_str))
        .envs(env.clone())
        .env("KUBERNETES_EXEC_INFO", question.to_string());
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let hint = exec["installHint"].as_str().unwrap_or_default();
    let mut child = command.spawn().map_err(|error| anyhow!("cannot run {program}: {error}. {hint}"))?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("it has no pipes")?;
    let (mut printed, mut said) = (Vec::new(), Vec::new());
    // Each pipe is closed at its limit, so that a flood ends the command.
    let output = async { stdout.take(MOST_BYTES).read_to_end(&mut printed).await };
    tokio::try_join!(output, async { stderr.take(MOST_BYTES).read_to_end(&mut said).await })?;
    let status = child.wait().await?;
    let args: Vec<_> = items("args").filter_map(Value::as_str).collect();
    let flags = args.iter().filter_map(|arg| arg.split_once('=')).chain(args.windows(2).map(|pair| (pair[0], pair[1])));
    let named = env.iter().copied().chain(flags.filter(|(name, _)| name.starts_with('-') && !name.contains('=')));
    let secrets = named.filter(|(name, _)| redact::is_secret_name(name)).map(|(_, value)| Vec::from(value));
    let said = redact::tool_message(String::from_utf8_lossy(&said).trim(), secrets.collect());
    let said = &said[said.ceil_char_boundary(said.len().saturating_sub(MOST_SHOWN))..];
    ensure!(status.success(), "{program} ended with {}: {said}", status.to_string().replace(':', ""));
    Ok(serde_json::from_slice::<Value>(&printed).ok().and_then(|it| it.get("status").cloned()).unwrap_or_default())
}
