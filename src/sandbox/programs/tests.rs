//! Installs from a release server on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{StatusCode, Uri};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::release::{Asset, Hosts};
use super::*;

const RELEASED: [Bundle; 5] = [Bundle::Kubernetes, Bundle::Prometheus, Bundle::Helm, Bundle::Helm3, Bundle::Sops];

struct Releases {
    hosts: Hosts,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    cache: TempDir,
}

impl Releases {
    /// Publishes every program, with its own name as its content. Each file can be fetched only once.
    async fn serve() -> Self {
        #[expect(deprecated, reason = "ring is the one provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = format!("http://{}", listener.local_addr().unwrap());
        let hosts = Hosts { kubernetes: host.clone(), github: host.clone(), helm: host.clone() };
        let releases = Self { hosts, files: Arc::default(), cache: TempDir::new().unwrap() };
        let files = releases.files.clone();
        let reply = move |uri: Uri| {
            std::future::ready(files.lock().remove(&format!("{host}{uri}")).ok_or(StatusCode::NOT_FOUND))
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(reply)).into_future());
        let programs = || RELEASED.into_iter().flat_map(Bundle::programs).map(|&it| (releases.asset(it), it.name()));
        for (asset, name) in programs() {
            let together = programs().filter(|(other, _)| other.file == asset.file);
            let members: Vec<_> = together.filter_map(|(other, name)| Some((other.member?, name))).collect();
            releases.publish(&asset, if members.is_empty() { name.into() } else { archive(&members) });
        }
        releases
    }

    fn asset(&self, program: Program) -> Asset {
        Asset::of(program, &self.hosts, release::architecture().unwrap()).unwrap()
    }

    fn publish(&self, asset: &Asset, content: Vec<u8>) {
        let sum = hex::encode(Sha256::digest(&content));
        let list = format!("{}  another.zip\n{sum}  {}\n", "0".repeat(64), asset.file);
        self.put(asset, &asset.sums_file, if asset.member.is_some() { list } else { sum });
        self.put(asset, &asset.file, content);
    }

    fn put(&self, asset: &Asset, file: &str, content: impl Into<Vec<u8>>) {
        self.files.lock().insert(format!("{}/{file}", asset.folder_url), content.into());
    }

    async fn install(&self, bundle: Bundle) -> anyhow::Result<PathBuf> {
        install_once(self.cache.path(), bundle, async |prefix| release::install(&self.hosts, bundle, prefix).await)
            .await
    }

    /// The error of an install that must fail and leave only its lock file.
    async fn refusal(&self) -> String {
        let error = self.install(Bundle::Kubernetes).await.unwrap_err();
        let left: Vec<_> = fs::read_dir(self.cache.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["kubernetes-1.34.lock"]);
        format!("{error:#}")
    }
}

fn archive(members: &[(String, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in [("README.md".to_owned(), "not the program")].iter().chain(members) {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[tokio::test]
async fn installs_that_race_download_each_file_once() {
    let releases = Releases::serve().await;
    for bundle in RELEASED {
        let (first, second) = tokio::join!(releases.install(bundle), releases.install(bundle));
        let bin = first.unwrap();
        assert_eq!(second.unwrap(), bin);
        for program in bundle.programs() {
            assert!(is_executable(&bin.join(program.file_name())));
            assert_eq!(fs::read_to_string(bin.join(program.file_name())).unwrap(), program.name());
        }
    }
}

#[tokio::test]
async fn the_remains_of_a_killed_install_and_a_damaged_one_are_replaced() {
    let releases = Releases::serve().await;
    let partial = releases.cache.path().join("prometheus.partial");
    fs::create_dir_all(partial.join("prefix/bin")).unwrap();
    fs::create_dir_all(releases.cache.path().join("prometheus/bin")).unwrap();
    assert!(is_executable(&releases.install(Bundle::Prometheus).await.unwrap().join("promtool")));
    assert!(!partial.exists());
}

#[tokio::test]
async fn a_file_that_differs_from_its_sum_is_refused() {
    let releases = Releases::serve().await;
    releases.put(&releases.asset(Program::Kubectl), "kubectl", "altered");
    let error = releases.refusal().await;
    assert!(error.contains("/kubectl: its SHA-256 is"), "{error}");
}

#[tokio::test]
async fn a_file_without_a_sum_is_refused() {
    let releases = Releases::serve().await;
    releases.put(&releases.asset(Program::Etcd), "SHA256SUMS", "<html>\nSign in\n</html>");
    let error = releases.refusal().await;
    assert!(error.contains("SHA256SUMS has no sum for it"), "{error}");
}

#[tokio::test]
async fn an_archive_without_the_program_is_refused() {
    let releases = Releases::serve().await;
    releases.publish(&releases.asset(Program::Etcd), archive(&[("elsewhere/etcd".into(), "etcd")]));
    let error = releases.refusal().await;
    assert!(error.contains("it holds no etcd-v"), "{error}");
}

#[tokio::test]
async fn a_missing_release_is_reported_with_its_status() {
    let releases = Releases::serve().await;
    releases.files.lock().clear();
    let error = releases.refusal().await;
    assert!(error.contains("404"), "{error}");
}

#[tokio::test]
async fn a_project_that_publishes_no_sums_is_not_downloaded() {
    let error = Releases::serve().await.install(Bundle::Age).await.unwrap_err();
    assert!(error.to_string().contains("without SHA-256 sums"), "{error}");
}

#[tokio::test]
async fn a_helm_that_reports_no_fitting_version_is_passed_over() {
    let echo = on_path("echo").unwrap();
    assert!(!Program::Helm.is_at(&echo).await && !Program::Helm3.is_at(&echo).await);
    assert!(Program::Kustomize.is_at(&echo).await);
}

#[test]
fn addresses_follow_each_projects_layout() {
    let url = |program| {
        let asset = Asset::of(program, &Hosts::official(), "arm64").unwrap();
        format!("{}/{} {}", asset.folder_url, asset.file, asset.sums_file)
    };
    assert_eq!(url(Program::Kubectl), "https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl kubectl.sha256");
    assert_eq!(
        url(Program::Etcd),
        "https://github.com/etcd-io/etcd/releases/download/v3.6.5/etcd-v3.6.5-linux-arm64.tar.gz SHA256SUMS"
    );
    assert_eq!(
        url(Program::Promtool),
        "https://github.com/prometheus/prometheus/releases/download/v3.5.0/prometheus-3.5.0.linux-arm64.tar.gz \
         sha256sums.txt"
    );
}
