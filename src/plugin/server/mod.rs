//! What a sidecar runs: it reads `plugin.yaml`, listens, and gives each request a folder of its own.

mod authority;
mod command;
mod init;
mod service;
mod workspace;

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use sha2::{Digest, Sha256};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::init::run_as_init;
use self::service::Service;
use super::MAX_MESSAGE_BYTES;
use super::wire::{ArgoServer, OwnServer};
use crate::model::lines::Lines;
use crate::model::plugin::{ConfigManagementPlugin, FileRule};
use crate::model::problem::Problem;
use crate::model::yaml::{self, Reader, Text, YamlError};

/// Whether a rule takes an app's folder, given the repository's. It is the daemon's own, so that both ends agree.
pub type Matcher = fn(&Path, &str, &FileRule) -> anyhow::Result<bool>;

pub struct Server {
    matcher: Matcher,
    plugin: ConfigManagementPlugin,
    socket: PathBuf,
    /// Holds the requests' folders.
    scratch: PathBuf,
}

impl Server {
    pub fn new(config_dir: &Path, socket_dir: &Path, matcher: Matcher) -> anyhow::Result<Self> {
        let plugin = load(&config_dir.join("plugin.yaml"))?;
        let socket = std::path::absolute(socket_dir.join(format!("{}.sock", plugin.full_name())))?;
        let base = std::env::var_os("ARGOCD_CMP_WORKDIR")
            .filter(|it| !it.is_empty())
            .map_or_else(std::env::temp_dir, Into::into);
        // Named after the socket, so that a restart finds what was left, and two servers leave each other alone.
        let id = hex::encode(&Sha256::digest(socket.as_os_str().as_encoded_bytes())[..6]);
        Ok(Self { matcher, plugin, socket, scratch: base.join(format!("_cmp_server-{id}")) })
    }

    /// At `stop`, running commands are ended and their folders removed.
    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { matcher, plugin, socket, scratch } = self;
        ensure!(UnixStream::connect(&socket).await.is_err(), "another server listens on {}", socket.display());
        workspace::remove(&scratch);
        let _ = scratch.parent().map(fs::create_dir_all);
        let made = fs::DirBuilder::new().mode(0o700).create(&scratch).and_then(|()| scratch.canonicalize());
        let scratch = made.with_context(|| format!("cannot make {}; set ARGOCD_CMP_WORKDIR", scratch.display()))?;
        let _ = (fs::remove_file(&socket), socket.parent().map(fs::create_dir_all));
        let advice = "set ARGOCD_PLUGINSOCKFILEPATH to a folder that is shared with the daemon";
        let listener =
            UnixListener::bind(&socket).with_context(|| format!("cannot listen on {}; {advice}", socket.display()))?;
        tracing::info!(plugin = plugin.full_name(), socket = %socket.display(), "serving");

        let (stopping, requests) = (CancellationToken::new(), TaskTracker::new());
        let service = Arc::new(Service::new(plugin.spec, matcher, scratch.clone(), stopping.clone(), requests.clone()));
        let connections = futures::stream::poll_fn(|context| {
            listener
                .poll_accept(context)
                .map(|accepted| Some(accepted.map(|(stream, _)| authority::without_authority(stream))))
        });
        let argo = ArgoServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let router = tonic::transport::Server::builder().add_service(argo).add_service(OwnServer::from_arc(service));
        let outcome = tokio::select! {
            outcome = router.serve_with_incoming(connections) => outcome.context("the server failed"),
            () = stop => Ok(()),
        };
        let _ = fs::remove_file(&socket);
        stopping.cancel();
        requests.close();
        requests.wait().await;
        workspace::remove(&scratch);
        outcome
    }
}

fn load(path: &Path) -> anyhow::Result<ConfigManagementPlugin> {
    let file = path.display();
    let bytes = fs::File::open(path)
        .and_then(yaml::bytes_of)
        .with_context(|| format!("cannot read {file}; --config-dir-path names its folder"))?;
    let unreadable = |YamlError { line, column, problem }| anyhow::anyhow!("{file}:{line}:{column}: {problem}");
    let text = Text::decode(&bytes).map_err(unreadable)?;
    let documents = Reader::default().yaml(&text).map_err(unreadable)?;
    let Some(document) = documents.first().cloned() else {
        bail!("{file} is empty; it must hold a ConfigManagementPlugin")
    };
    if documents.len() > 1 {
        tracing::warn!("{file} has {} documents, and only the first is read", documents.len());
    }
    let mut reading = ConfigManagementPlugin::read(document.value);
    let spec = &reading.value.spec;
    let container =
        [("image", spec.image.is_empty()), ("env", spec.env.is_empty()), ("resources", spec.resources.is_empty())];
    let idle = container.into_iter().filter(|(_, is_unset)| !is_unset);
    reading.problems.extend(idle.map(|(key, _)| Problem::warning(format!("spec.{key}"), "has no effect in a file")));
    let problems = Lines::new(&text).locate(path, Some(document.line), reading.problems);
    let (errors, warnings): (Vec<_>, Vec<_>) = problems.iter().partition(|found| found.problem.is_error());
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    ensure!(errors.is_empty(), "{}", errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    Ok(reading.value)
}
