//! A throwaway real control plane on loopback, for the demo and the tests.

mod control_plane;
mod credentials;
mod node;
mod process;
mod programs;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempDir;
use tokio::task::JoinSet;

use control_plane::{ControlPlane, Servers};
pub use process::exec_tethered;
pub use programs::Program;

/// What a user must be told before trusting anything that the sandbox says about a Pod.
pub const SIMULATION_NOTICE: &str = "etcd, the API server and the controller manager are real. \
    The node is simulated: Pods report that they run, but no container does.";

/// Dropping it, at any moment, ends its processes and removes its folder.
pub struct Sandbox {
    // Fields drop in this order: the folder goes last, when nothing writes to it any more.
    node: JoinSet<()>,
    control_plane: ControlPlane,
    kubectl: PathBuf,
    _folder: TempDir,
}

impl Sandbox {
    /// Installs any missing program, and returns when the cluster can run a Pod. Cancel-safe.
    pub async fn start() -> anyhow::Result<Self> {
        Self::start_with(None).await
    }

    /// With `audit_log`, the API server notes each request in that file.
    pub async fn start_with(audit_log: Option<&Path>) -> anyhow::Result<Self> {
        anyhow::ensure!(
            cfg!(target_os = "linux"),
            "the sandbox needs Linux, because Kubernetes publishes its servers for no other system; \
             run `windlass demo --kubeconfig FILE` to use a cluster of your own"
        );
        let servers = Servers::locate().await?;
        let kubectl = Program::Kubectl.locate().await?;
        let folder = tempfile::Builder::new()
            .prefix("windlass-sandbox-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a folder for the sandbox")?;
        let control_plane = ControlPlane::start(&servers, folder.path(), audit_log).await?;
        node::register(control_plane.client()).await.context("cannot register the simulated node")?;
        let mut node = JoinSet::new();
        node.spawn(node::run(control_plane.client().clone()));
        Ok(Self { node, control_plane, kubectl, _folder: folder })
    }

    /// An administrator's kubeconfig. Its context names the namespace `argocd`, which does not exist yet.
    pub fn kubeconfig(&self) -> &Path {
        self.control_plane.kubeconfig()
    }

    pub fn kubectl(&self) -> &Path {
        &self.kubectl
    }

    /// Resolves only if one of the programs dies, with the end of its log. Cancel-safe.
    pub async fn failed(&mut self) -> anyhow::Error {
        self.control_plane.failed().await
    }

    pub async fn stop(mut self) {
        self.node.shutdown().await;
    }
}
