//! Installs programs from their projects' own releases, checked against the SHA-256 sums published beside them.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{Client, Response};
use sha2::{Digest, Sha256};

use super::{Bundle, Program};

const KUBERNETES_VERSION: &str = "1.34.3";
const ETCD_VERSION: &str = "3.6.5";
const PROMETHEUS_VERSION: &str = "3.5.0";
const HELM_VERSION: &str = "4.2.1";
const HELM3_VERSION: &str = "3.19.0";
const KUSTOMIZE_VERSION: &str = "5.8.1";
const SOPS_VERSION: &str = "3.13.1";
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

pub struct Hosts {
    pub kubernetes: String,
    pub github: String,
    pub helm: String,
}

impl Hosts {
    pub fn official() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io".into(),
            github: "https://github.com".into(),
            helm: "https://get.helm.sh".into(),
        }
    }
}

/// One published file.
pub struct Asset {
    pub folder_url: String,
    pub file: String,
    pub sums_file: String,
    /// The program's path inside the file, if that is a `.tar.gz` and not the program itself.
    pub member: Option<String>,
}

impl Asset {
    /// `None` if the project publishes no sums.
    pub fn of(program: Program, hosts: &Hosts, arch: &str) -> Option<Self> {
        let archive = |project: &str, version: &str, stem: String, sums_file: &str| Self {
            folder_url: format!("{}/{project}/releases/download/v{version}", hosts.github),
            file: format!("{stem}.tar.gz"),
            sums_file: sums_file.into(),
            member: Some(format!("{stem}/{program}")),
        };
        let helm = |version: &str| Self {
            folder_url: hosts.helm.clone(),
            file: format!("helm-v{version}-linux-{arch}.tar.gz"),
            sums_file: format!("helm-v{version}-linux-{arch}.tar.gz.sha256sum"),
            member: Some(format!("linux-{arch}/helm")),
        };
        Some(match program {
            Program::Etcd => {
                archive("etcd-io/etcd", ETCD_VERSION, format!("etcd-v{ETCD_VERSION}-linux-{arch}"), "SHA256SUMS")
            }
            Program::Prometheus | Program::Promtool => {
                let stem = format!("prometheus-{PROMETHEUS_VERSION}.linux-{arch}");
                archive("prometheus/prometheus", PROMETHEUS_VERSION, stem, "sha256sums.txt")
            }
            Program::KubeApiserver | Program::KubeControllerManager | Program::Kubectl => Self {
                folder_url: format!("{}/release/v{KUBERNETES_VERSION}/bin/linux/{arch}", hosts.kubernetes),
                file: program.to_string(),
                sums_file: format!("{program}.sha256"),
                member: None,
            },
            Program::Helm => helm(HELM_VERSION),
            Program::Helm3 => helm(HELM3_VERSION),
            Program::Kustomize => Self {
                folder_url: format!(
                    "{}/kubernetes-sigs/kustomize/releases/download/kustomize/v{KUSTOMIZE_VERSION}",
                    hosts.github
                ),
                file: format!("kustomize_v{KUSTOMIZE_VERSION}_linux_{arch}.tar.gz"),
                sums_file: "checksums.txt".into(),
                member: Some("kustomize".into()),
            },
            Program::Sops => Self {
                folder_url: format!("{}/getsops/sops/releases/download/v{SOPS_VERSION}", hosts.github),
                file: format!("sops-v{SOPS_VERSION}.linux.{arch}"),
                sums_file: format!("sops-v{SOPS_VERSION}.checksums.txt"),
                member: None,
            },
            Program::AgeKeygen => return None,
        })
    }
}

pub async fn install(hosts: &Hosts, bundle: Bundle, prefix: &Path) -> anyhow::Result<()> {
    let client = Client::builder().connect_timeout(SILENCE_LIMIT).read_timeout(SILENCE_LIMIT).build()?;
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;
    let mut files = HashMap::<String, File>::new();
    for &program in bundle.programs() {
        let asset = Asset::of(program, hosts, architecture()?);
        let asset = asset.context("its releases come without SHA-256 sums; install it, or micromamba")?;
        // One archive may hold several programs.
        let file = match files.entry(asset.file.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut file = tempfile::tempfile_in(prefix)?;
                let downloaded = download(&client, &asset, &mut file).await;
                downloaded.with_context(|| format!("cannot download {}/{}", asset.folder_url, asset.file))?;
                place.insert(file)
            }
        };
        let file = file.try_clone()?;
        let target = File::create(bin.join(program.file_name()))?;
        let unpacked = tokio::task::spawn_blocking(move || unpack(file, asset.member.as_deref(), target)).await?;
        unpacked.with_context(|| format!("cannot unpack {}", asset.file))?;
    }
    Ok(())
}

pub fn architecture() -> anyhow::Result<&'static str> {
    match std::env::consts::ARCH {
        "x86_64" => Ok("amd64"),
        "aarch64" => Ok("arm64"),
        other => anyhow::bail!("no release is known for the architecture {other}; put the program on PATH"),
    }
}

async fn download(client: &Client, asset: &Asset, target: &mut File) -> anyhow::Result<()> {
    eprintln!("Downloading {}/{}", asset.folder_url, asset.file);
    let sums = get(client, asset, &asset.sums_file).await?.text().await?;
    let published = sum_of(&asset.file, &sums).with_context(|| format!("{} has no sum for it", asset.sums_file))?;

    let mut response = get(client, asset, &asset.file).await?;
    let progress = response.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    progress.set_style(ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}, {eta} left")?);
    let mut hasher = Sha256::new();
    while let Some(chunk) = response.chunk().await? {
        hasher.update(&chunk);
        target.write_all(&chunk)?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();

    let actual = hex::encode(hasher.finalize());
    anyhow::ensure!(actual.eq_ignore_ascii_case(published), "its SHA-256 is {actual}, but {published} is published");
    Ok(())
}

async fn get(client: &Client, asset: &Asset, file: &str) -> reqwest::Result<Response> {
    client.get(format!("{}/{file}", asset.folder_url)).send().await?.error_for_status()
}

/// Reads the output of `sha256sum`, or a file that holds one bare sum.
fn sum_of<'a>(file: &str, sums: &'a str) -> Option<&'a str> {
    let is_sum = |word: &str| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|word| is_sum(word))?;
        words.next().is_none_or(|name| name.trim_start_matches('*') == file).then_some(sum)
    })
}

/// Only the one member is read, so no path in an archive decides where anything is written.
fn unpack(mut download: File, member: Option<&str>, mut target: File) -> anyhow::Result<()> {
    download.rewind()?;
    if let Some(member) = member {
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(download));
        let is_member = |path: &Path| path == Path::new(member);
        // An unreadable entry ends the search too, so that its error is the one reported.
        let found = archive.entries()?.find(|e| e.as_ref().map_or(true, |e| e.path().is_ok_and(|p| is_member(&p))));
        io::copy(&mut found.with_context(|| format!("it holds no {member}"))??, &mut target)?;
    } else {
        io::copy(&mut download, &mut target)?;
    }
    target.set_permissions(Permissions::from_mode(0o755))?;
    Ok(target.sync_all()?)
}
