//! `windlass run`: the daemon, with its config file followed.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::Exit;
use super::logging::Logger;
use super::signals::stop_requested;
use crate::config::{self, Config, Reloads};
use crate::daemon::Service;
use crate::server::Reach;

#[derive(clap::Args)]
pub struct Args {
    /// The config file; it is loaded again when it changes
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
    /// The cluster to run against [default: as kubectl finds it, or the cluster that this runs in]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let stop = stop_requested()?;
    Launch::new(&args.config, args.kubeconfig.as_deref()).await?.run(stop).await?;
    Ok(Exit::Fine)
}

pub struct Launch {
    service: Service,
    listener: TcpListener,
    reach: Reach,
    reloads: Reloads,
    config: watch::Sender<Arc<Config>>,
    logger: Logger,
}

impl Launch {
    pub async fn new(path: &Path, kubeconfig: Option<&Path>) -> anyhow::Result<Self> {
        // The watch comes first so that no change is missed, but a missing file is the better thing to report.
        let reloads = config::watch(path.to_owned());
        let (config, reloads) = (Config::load(path)?, reloads?);
        let logger = Logger::start(config.log);
        let (config, receiver) = watch::channel(Arc::new(config));
        let (listen, service) = (config.borrow().listen, Service::new(receiver, kubeconfig).await?);
        let listener = TcpListener::bind(listen).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {listen}; set `listen` to a free address"))?;
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        // Someone who works inside a Pod, and brings a kubeconfig, has that Pod for their machine.
        let is_in_pod = is_set("KUBERNETES_SERVICE_HOST") && kubeconfig.is_none() && !is_set("KUBECONFIG");
        Ok(Self { service, listener, reach: Reach::of(listen, is_in_pod), reloads, config, logger })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (address, Self { service, listener, reach, mut reloads, config, logger }) = (self.address()?, self);
        let first = config.borrow().clone();
        let server = tokio::spawn(crate::server::serve(listener, reach, service.front()));
        tracing::info!(version = env!("CARGO_PKG_VERSION"), %address, namespace = first.namespace, mode = ?first.mode, "started");
        let follow = async {
            loop {
                match reloads.next().await {
                    Ok(fresh) => {
                        logger.set_level(fresh.log.level);
                        config.send_modify(|current| *current = Arc::new(keep_fixed(&first, current, fresh)));
                        tracing::info!("reloaded the config");
                    }
                    Err(error) => tracing::error!(%error, "the changed config is refused; keeping the last good one"),
                }
            }
        };
        tokio::select! {
            outcome = service.run(stop) => outcome,
            never = follow => never,
            ended = server => ended.context("the HTTP server died"),
        }
    }
}

/// Puts back the settings that only a restart changes.
fn keep_fixed(first: &Config, current: &Config, fresh: Config) -> Config {
    let changes = [
        ("namespace", fresh.namespace != first.namespace),
        ("applicationNamespaces", fresh.application_namespaces != first.application_namespaces),
        ("listen", fresh.listen != first.listen),
        ("cacheDir", fresh.cache_dir != first.cache_dir),
        ("mode", fresh.mode != first.mode),
        ("replicas", fresh.replicas != first.replicas),
        ("log.format", fresh.log.format != first.log.format),
    ];
    for (key, _) in changes.iter().filter(|(_, changed)| *changed) {
        tracing::warn!("{key} has changed, and takes effect only after a restart");
    }
    // These roots may be meant for another namespace, or only to be observed.
    let is_elsewhere = fresh.namespace != first.namespace || fresh.mode != first.mode;
    let applications = if is_elsewhere { current.applications.clone() } else { fresh.applications.clone() };
    Config { namespace: first.namespace.clone(), mode: first.mode, replicas: first.replicas, applications, ..fresh }
}
