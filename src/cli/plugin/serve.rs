//! What runs in a plugin's containers.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::Level;

use crate::cli::logging::Logger;
use crate::cli::signals::stop_requested;
use crate::cli::{ARGO_SERVER, Exit};
use crate::config::{Log, LogFormat};
use crate::plugin::{self, Server};
use crate::render::{Folder, has_match};

/// Serves one plugin on a socket in $ARGOCD_PLUGINSOCKFILEPATH.
#[derive(clap::Parser)]
#[command(version)]
pub struct ServeArgs {
    /// The folder that holds plugin.yaml
    #[arg(long, value_name = "DIR", default_value = "/home/argocd/cmp-server/config")]
    config_dir_path: PathBuf,
    #[arg(long, env = "ARGOCD_CMP_SERVER_LOGFORMAT", default_value = "json", value_parser = ["json", "text", ""], ignore_case = true)]
    logformat: String,
    /// error, warn, info, debug or trace
    #[arg(long, env = "ARGOCD_CMP_SERVER_LOGLEVEL", default_value = "info", value_parser = level)]
    loglevel: Level,
    /// Argo CD's flags for tracing, which a sidecar's manifest may have.
    #[arg(long, hide = true, num_args = 0..=1, aliases = ["otlp-insecure", "otlp-headers", "otlp-attrs"])]
    otlp_address: Option<Vec<String>>,
}

/// Also by the names that Argo CD's logger has.
fn level(name: &str) -> Result<Level, tracing::metadata::ParseLevelError> {
    match name.to_ascii_lowercase().as_str() {
        "" => Ok(Level::INFO),
        "warning" => Ok(Level::WARN),
        "fatal" | "panic" => Ok(Level::ERROR),
        name => name.parse(),
    }
}

pub async fn run(args: ServeArgs) -> anyhow::Result<Exit> {
    if std::process::id() == 1 {
        return Ok(if plugin::run_as_init().await? == 0 { Exit::Fine } else { Exit::Failed });
    }
    let format = if args.logformat.eq_ignore_ascii_case("text") { LogFormat::Text } else { LogFormat::Json };
    let (stop, _logger) = (stop_requested()?, Logger::start(Log { format, level: args.loglevel }));
    if args.otlp_address.is_some() {
        tracing::warn!("the --otlp flags have no effect: this server sends no traces");
    }
    let matcher: plugin::Matcher = |root, app, rule| Ok(has_match(Arc::new(Folder::new(root)), app, rule)?);
    Server::new(&args.config_dir_path, &plugin::default_socket_dir(), matcher)?.run(stop).await.map(|()| Exit::Fine)
}

/// Under both of its names. An image may have no `cp`.
pub fn install(folder: &Path) -> anyhow::Result<Exit> {
    let (program, draft, alias) = (folder.join("windlass"), folder.join(".windlass"), folder.join(ARGO_SERVER));
    fs::create_dir_all(folder)?;
    // By a rename, because a program that is running cannot be written to.
    fs::copy(std::env::current_exe()?, &draft)?;
    fs::rename(draft, program)?;
    let _ = fs::remove_file(&alias);
    symlink("windlass", alias)?;
    Ok(Exit::Fine)
}
