//! Finds the programs that the sandbox and the tests run: on PATH, or else in a cache that is filled once.

mod conda;
mod debian;
mod release;
#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use anyhow::Context;

use super::process::Process;

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Program {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    Kubectl,
    Prometheus,
    Promtool,
    /// Helm 4
    Helm,
    /// Helm 3
    Helm3,
    Kustomize,
    Sops,
    AgeKeygen,
}

impl Program {
    /// The program's absolute path, after installing it if need be. Cancel-safe.
    pub async fn locate(self) -> anyhow::Result<PathBuf> {
        for path in [self.name(), self.file_name()].into_iter().filter_map(on_path) {
            if self.is_at(&path).await {
                return Ok(path);
            }
        }
        let installed = install(self.bundle()).await;
        let bin = installed.with_context(|| format!("{self} is not on PATH and could not be installed"))?;
        Ok(bin.join(self.file_name()))
    }

    /// Helm 3 and Helm 4 go by one name, so only their version tells them apart.
    async fn is_at(self, path: &Path) -> bool {
        let major = match self {
            Self::Helm => "v4.",
            Self::Helm3 => "v3.",
            _ => return true,
        };
        let output = tokio::process::Command::new(path).args(["version", "--short"]).kill_on_drop(true).output().await;
        output.is_ok_and(|output| output.stdout.starts_with(major.as_bytes()))
    }

    fn bundle(self) -> Bundle {
        match self {
            Self::Etcd | Self::KubeApiserver | Self::KubeControllerManager | Self::Kubectl => Bundle::Kubernetes,
            Self::Prometheus | Self::Promtool => Bundle::Prometheus,
            Self::Helm | Self::Kustomize => Bundle::Helm,
            Self::Helm3 => Bundle::Helm3,
            Self::Sops => Bundle::Sops,
            Self::AgeKeygen => Bundle::Age,
        }
    }

    fn file_name(self) -> &'static str {
        if self == Self::Helm3 { "helm" } else { self.name() }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Prometheus => "prometheus",
            Self::Promtool => "promtool",
            Self::Helm => "helm",
            Self::Helm3 => "helm3",
            Self::Kustomize => "kustomize",
            Self::Sops => "sops",
            Self::AgeKeygen => "age-keygen",
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Programs that are installed together. The sandbox needs only the first, so the others stand apart.
#[derive(Debug, Clone, Copy)]
enum Bundle {
    Kubernetes,
    Prometheus,
    Helm,
    Helm3,
    Sops,
    Age,
}

impl Bundle {
    fn folder_name(self) -> &'static str {
        match self {
            Self::Kubernetes => "kubernetes-1.34",
            Self::Prometheus => "prometheus",
            Self::Helm => "helm-4",
            Self::Helm3 => "helm-3",
            Self::Sops => "sops",
            Self::Age => "age",
        }
    }

    fn programs(self) -> &'static [Program] {
        match self {
            Self::Kubernetes => {
                &[Program::Etcd, Program::KubeApiserver, Program::KubeControllerManager, Program::Kubectl]
            }
            Self::Prometheus => &[Program::Prometheus, Program::Promtool],
            Self::Helm => &[Program::Helm, Program::Kustomize],
            Self::Helm3 => &[Program::Helm3],
            Self::Sops => &[Program::Sops],
            Self::Age => &[Program::AgeKeygen],
        }
    }

    fn missing_from(self, bin: &Path) -> Option<Program> {
        self.programs().iter().copied().find(|program| !is_executable(&bin.join(program.file_name())))
    }
}

async fn install(bundle: Bundle) -> anyhow::Result<PathBuf> {
    anyhow::ensure!(cfg!(target_os = "linux"), "programs are installed only on Linux; put it on PATH");
    let fill = async |prefix: &Path| {
        if let Some((client, packages)) = conda::client().zip(conda::packages(bundle)) {
            conda::install(&client, packages, prefix).await
        } else if let Some((apt, packages)) = debian::Apt::find().zip(debian::packages(bundle)) {
            apt.install(packages, bundle.programs(), prefix).await
        } else {
            release::install(&release::Hosts::official(), bundle, prefix).await
        }
    };
    install_once(&cache()?, bundle, fill).await
}

/// Runs a package manager. It shows its own progress, which must stay off our stdout.
async fn run(mut command: Command) -> anyhow::Result<()> {
    command.stdout(std::io::stderr());
    let status = Process::spawn(command)?.wait().await?;
    anyhow::ensure!(status.success(), "{status}; its output is above");
    Ok(())
}

/// The folder that holds the bundle's programs. If they are absent, `fill` is given a path at which to make `bin/`.
async fn install_once(
    cache: &Path,
    bundle: Bundle,
    fill: impl AsyncFnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<PathBuf> {
    let home = cache.join(bundle.folder_name());
    let bin = home.join("bin");
    if bundle.missing_from(&bin).is_none() {
        return Ok(bin);
    }
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let _lock = lock(&home.with_added_extension("lock")).await?;
    if bundle.missing_from(&bin).is_none() {
        return Ok(bin);
    }

    let names: Vec<_> = bundle.programs().iter().map(|program| program.name()).collect();
    eprintln!("Installing {} into {}. This happens once.", names.join(", "), home.display());
    // The name is fixed, so that what a killed install left is swept up by the next.
    let staging_name = format!("{}.partial", bundle.folder_name());
    remove_if_present(&cache.join(&staging_name))?;
    let staging = tempfile::Builder::new().prefix(&staging_name).rand_bytes(0).tempdir_in(cache)?;
    let prefix = staging.path().join("prefix");
    fill(&prefix).await?;
    if let Some(program) = bundle.missing_from(&prefix.join("bin")) {
        anyhow::bail!("the installed packages hold no {program}");
    }
    remove_if_present(&home)?;
    fs::rename(&prefix, &home).with_context(|| format!("cannot move the programs to {}", home.display()))?;
    eprintln!("Installed into {}.", bin.display());
    Ok(bin)
}

/// The kernel releases the lock when its holder ends, in whatever way. Polling keeps the wait cancel-safe.
async fn lock(path: &Path) -> anyhow::Result<File> {
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut announced = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => anyhow::bail!("cannot lock {}: {error}", path.display()),
            Err(TryLockError::WouldBlock) if announced => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
            Err(TryLockError::WouldBlock) => {
                eprintln!("Waiting for another install, which holds {}.", path.display());
                announced = true;
            }
        }
    }
}

fn remove_if_present(folder: &Path) -> anyhow::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

fn cache() -> anyhow::Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let root = named.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(root.context("there is no cache folder; set HOME or XDG_CACHE_HOME")?.join("windlass/programs"))
}

fn on_path(name: &str) -> Option<PathBuf> {
    let found = env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| is_executable(path))?;
    std::path::absolute(found).ok()
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
