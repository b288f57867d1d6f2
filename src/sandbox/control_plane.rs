//! Starts etcd, the API server and the controller manager, in that order, and notices when one dies.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use kube::Client;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::credentials::Credentials;
use super::process::{Process, tethered};
use super::programs::Program;

const PORT_ATTEMPTS: u32 = 5;
const READY_DEADLINE: Duration = Duration::from_secs(120);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
const LOG_LINES_SHOWN: usize = 15;

// Paths in these flags are relative to the sandbox's folder, where the servers run.
const ETCD_FLAGS: &[&str] = &[
    "--data-dir=etcd",
    "--unsafe-no-fsync",
    // A lone member still waits out one election before it serves.
    "--heartbeat-interval=50",
    "--election-timeout=250",
    // Loopback is open to every user of the machine, so both ports ask for this sandbox's certificate.
    "--cert-file=server.crt",
    "--key-file=server.key",
    "--trusted-ca-file=ca.crt",
    "--client-cert-auth",
    "--listen-peer-urls=https://127.0.0.1:0",
    "--peer-cert-file=server.crt",
    "--peer-key-file=server.key",
    "--peer-trusted-ca-file=ca.crt",
    "--peer-client-cert-auth",
    "--enable-grpc-gateway=false",
];

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    // The reconciler refuses a loopback address.
    "--endpoint-reconciler-type=none",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--etcd-cafile=ca.crt",
    "--etcd-certfile=server.crt",
    "--etcd-keyfile=server.key",
    "--token-auth-file=tokens.csv",
    "--client-ca-file=ca.crt",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=accounts.pub",
    "--service-account-signing-key-file=accounts.key",
    "--service-cluster-ip-range=10.0.0.0/16",
    // Otherwise a webhook or APIService is dialled at its cluster IP, which is a stranger on the user's network.
    "--enable-aggregator-routing=true",
    // Streaming lists need a newer etcd than conda-forge has. With the gate on, every watch from version 0 fails.
    "--feature-gates=WatchList=false",
    "--allow-privileged=true",
    // Only the node lifecycle controller would lift the taint that this plugin puts on a new node.
    "--disable-admission-plugins=TaintNodesByCondition",
];

const CONTROLLER_MANAGER_FLAGS: &[&str] = &[
    "--kubeconfig=kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    // The simulated node sends no heartbeats.
    "--controllers=*,-node-lifecycle-controller",
    "--service-account-private-key-file=accounts.key",
    "--root-ca-file=ca.crt",
    // The default is a system folder, which the controller manager would create.
    "--flex-volume-plugin-dir=volume-plugins",
    // Otherwise each controller first tries a streaming list, and logs an error.
    "--feature-gates=WatchListClient=false",
    "--kube-api-qps=1000",
    "--kube-api-burst=2000",
];

/// One line for each request, written before it is served, and with no body.
const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata}]
";

/// Where the three programs are.
pub struct Servers {
    etcd: PathBuf,
    api_server: PathBuf,
    controller_manager: PathBuf,
}

impl Servers {
    pub async fn locate() -> anyhow::Result<Self> {
        Ok(Self {
            etcd: Program::Etcd.locate().await?,
            api_server: Program::KubeApiserver.locate().await?,
            controller_manager: Program::KubeControllerManager.locate().await?,
        })
    }
}

pub struct ControlPlane {
    running: Running,
    client: Client,
    kubeconfig: PathBuf,
}

impl ControlPlane {
    pub async fn start(servers: &Servers, folder: &Path, audit_log: Option<&Path>) -> anyhow::Result<Self> {
        let audit = audit_log.map(|log| audit_flags(folder, log)).transpose()?.unwrap_or_default();
        let credentials = Credentials::create(folder).context("cannot make the sandbox's keys")?;
        // Another process may take a port between our choosing it and the server binding it.
        for _ in 1..PORT_ATTEMPTS {
            match Self::start_once(servers, folder, &credentials, &audit).await {
                Err(error) if error.downcast_ref().is_some_and(Died::lost_its_port) => {}
                outcome => return outcome,
            }
        }
        Self::start_once(servers, folder, &credentials, &audit).await
    }

    async fn start_once(
        servers: &Servers,
        folder: &Path,
        credentials: &Credentials,
        audit: &[String],
    ) -> anyhow::Result<Self> {
        let mut running = Running { servers: Vec::new(), folder: folder.to_owned() };

        let etcd_port = free_port()?;
        let etcd = format!("https://127.0.0.1:{etcd_port}");
        let urls = [format!("--listen-client-urls={etcd}"), format!("--advertise-client-urls={etcd}")];
        let listens = || async { TcpStream::connect((Ipv4Addr::LOCALHOST, etcd_port)).await.is_ok() };
        running.spawn(Program::Etcd, &servers.etcd, ETCD_FLAGS, &urls)?;
        running.until(listens).await?;

        let port = free_port()?;
        let kubeconfig = folder.join("kubeconfig");
        fs::write(&kubeconfig, credentials.kubeconfig(port))?;
        let client = connect(&kubeconfig).await?;
        let addresses = [format!("--etcd-servers={etcd}"), format!("--secure-port={port}")];
        running.spawn(Program::KubeApiserver, &servers.api_server, API_SERVER_FLAGS, &[&addresses, audit].concat())?;
        running.until(|| answers(&client, "/readyz")).await?;

        running.spawn(Program::KubeControllerManager, &servers.controller_manager, CONTROLLER_MANAGER_FLAGS, &[])?;
        // It serves no port to probe, but this account is the work of one of its controllers.
        running.until(|| answers(&client, "/api/v1/namespaces/default/serviceaccounts/default")).await?;
        Ok(Self { running, client, kubeconfig })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub async fn failed(&mut self) -> anyhow::Error {
        self.running.failed().await
    }
}

/// The servers started so far.
struct Running {
    servers: Vec<Server>,
    folder: PathBuf,
}

impl Running {
    fn spawn(&mut self, program: Program, path: &Path, flags: &[&str], more: &[String]) -> anyhow::Result<()> {
        let log = self.folder.join(format!("{program}.log"));
        let output = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = tethered(path);
        command.args(flags).args(more).current_dir(&self.folder).stdout(output.try_clone()?).stderr(output);
        // etcd would take these as settings, and refuses to start if one repeats a flag.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ETCD_")) {
            command.env_remove(name);
        }
        if cfg!(target_arch = "aarch64") {
            // etcd 3.4 starts on Arm only when told to.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let process = Process::spawn(command).with_context(|| format!("cannot start {program}"))?;
        self.servers.push(Server { program, process, log });
        Ok(())
    }

    /// Waits until the newest server is ready, or any server dies.
    async fn until<F: Future<Output = bool>>(&mut self, is_ready: impl Fn() -> F) -> anyhow::Result<()> {
        let ready = async {
            while !timeout(PROBE_DEADLINE, is_ready()).await.unwrap_or(false) {
                sleep(PROBE_INTERVAL).await;
            }
        };
        tokio::select! {
            error = self.failed() => Err(error),
            () = ready => Ok(()),
            () = sleep(READY_DEADLINE) => {
                let Server { program, log, .. } = self.servers.last().context("no server was started")?;
                anyhow::bail!("{program} was not ready within {READY_DEADLINE:?}; its log ends:\n{}", end_of(log))
            }
        }
    }

    async fn failed(&mut self) -> anyhow::Error {
        futures::future::select_all(self.servers.iter_mut().map(|server| Box::pin(server.died()))).await.0
    }
}

struct Server {
    program: Program,
    process: Process,
    log: PathBuf,
}

impl Server {
    async fn died(&mut self) -> anyhow::Error {
        match self.process.wait().await {
            Ok(status) => Died { program: self.program, status, log: end_of(&self.log) }.into(),
            Err(error) => anyhow::Error::new(error).context(format!("lost track of {}", self.program)),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{program} stopped ({status}); its log ends:\n{log}")]
struct Died {
    program: Program,
    status: ExitStatus,
    log: String,
}

impl Died {
    /// The servers report this in no other way than their log.
    fn lost_its_port(&self) -> bool {
        self.log.contains("address already in use")
    }
}

fn audit_flags(folder: &Path, log: &Path) -> anyhow::Result<Vec<String>> {
    let opened = File::options().create(true).append(true).open(log).and_then(|_| log.canonicalize());
    let log = opened.with_context(|| format!("cannot write the audit log {}", log.display()))?;
    fs::write(folder.join("audit-policy.yaml"), AUDIT_POLICY)?;
    Ok(vec!["--audit-policy-file=audit-policy.yaml".into(), format!("--audit-log-path={}", log.display())])
}

fn end_of(log: &Path) -> String {
    let bytes = fs::read(log).unwrap_or_else(|error| format!("(unreadable: {error})").into_bytes());
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
}

fn free_port() -> anyhow::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
    Ok(listener.local_addr()?.port())
}

async fn connect(kubeconfig: &Path) -> anyhow::Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // A proxy named in the environment cannot reach our loopback.
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}

async fn answers(client: &Client, path: &str) -> bool {
    let Ok(request) = http::Request::get(path).body(Vec::new()) else { return false };
    client.request_text(request).await.is_ok()
}
