//! `windlass demo`: a sandbox, an example repository and the daemon, together.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::Exit;
use super::client::{Client, ClusterArgs};
use super::look::describe_app;
use super::run::Launch;
use super::signals::stop_requested;
use super::table::print;
use crate::sandbox::{SIMULATION_NOTICE, Sandbox};

/// Built in, so that the demo works from an installed binary.
const CONFIG: &str = include_str!("../../examples/demo.yaml");
const SHOP: [(&str, &str); 3] = [
    ("deployment.yaml", include_str!("../../examples/shop/deployment.yaml")),
    ("service.yaml", include_str!("../../examples/shop/service.yaml")),
    ("settings.yaml", include_str!("../../examples/shop/settings.yaml")),
];
/// Not `argocd`, where a cluster of the user's own may have real apps.
const NAMESPACE: &str = "windlass-demo";
const APP: &str = "shop";
/// After this, the app is shown as it is.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// Use this cluster in place of the sandbox. The demo installs its CRDs and two namespaces there
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let mut stop = std::pin::pin!(stop_requested()?);
    let folder =
        tempfile::Builder::new().prefix("windlass-demo-").tempdir().context("cannot make a folder for the demo")?;
    make_repository(folder.path())?;
    let (mut sandbox, kubeconfig, kubectl) = match &args.kubeconfig {
        Some(path) => (None, std::path::absolute(path)?, None),
        None => {
            eprintln!("Starting the sandbox. {SIMULATION_NOTICE}");
            let sandbox = tokio::select! {
                started = Sandbox::start() => started?,
                () = &mut stop => return Ok(Exit::Fine),
            };
            let (kubeconfig, kubectl) = (sandbox.kubeconfig().to_owned(), sandbox.kubectl().to_owned());
            (Some(sandbox), kubeconfig, Some(kubectl))
        }
    };
    let cluster =
        ClusterArgs { namespace: Some(NAMESPACE.into()), kubeconfig: Some(kubeconfig.clone()), ..Default::default() };
    let client = cluster.connect().await?;
    client.cluster.version().await?;
    let launch = Launch::new(&folder.path().join("demo.yaml"), Some(&kubeconfig)).await?;
    let address = launch.address()?;
    let show = async {
        show_first_sync(&client).await?;
        print(&next_steps(folder.path(), &kubeconfig, kubectl.as_deref(), address)?)?;
        match &mut sandbox {
            Some(sandbox) => Err(sandbox.failed().await),
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = launch.run(stop) => outcome,
        failure = show => failure,
    };
    match sandbox {
        Some(sandbox) => sandbox.stop().await,
        None => {
            eprintln!("To remove the demo's objects: kubectl delete namespace {NAMESPACE} demo-shop. The CRDs stay.")
        }
    }
    outcome.map(|()| Exit::Fine)
}

/// A bare repository for the daemon, and a checkout of it for the user.
fn make_repository(folder: &Path) -> anyhow::Result<()> {
    let checkout = folder.join(APP);
    fs::create_dir(&checkout)?;
    fs::write(folder.join("demo.yaml"), CONFIG)?;
    SHOP.iter().try_for_each(|(name, text)| fs::write(checkout.join(name), text))?;
    let steps: [&[&str]; 10] = [
        &["init", "--bare", "--initial-branch=main", "../shop.git"],
        &["init", "--initial-branch=main"],
        &["config", "user.name", "Windlass demo"],
        &["config", "user.email", "demo@example.com"],
        &["config", "commit.gpgSign", "false"],
        &["config", "core.hooksPath", ".git/hooks"],
        &["remote", "add", "origin", "../shop.git"],
        &["add", "--force", "."],
        &["commit", "--message=Open the shop"],
        &["push", "--set-upstream", "origin", "main"],
    ];
    for step in steps {
        let mut git = Command::new("git");
        // A variable such as GIT_DIR would turn these commands on a repository of the user's.
        std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_"))
            .for_each(|(name, _)| _ = git.env_remove(name));
        let output =
            git.args(step).current_dir(&checkout).output().context("cannot run git; the demo needs it on PATH")?;
        ensure!(output.status.success(), "git {}: {}", step.join(" "), String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(())
}

async fn show_first_sync(client: &Client) -> anyhow::Result<()> {
    let settled = async {
        // The app, and even its kind, may not exist yet.
        while client
            .wait_for(APP, PATIENCE, |app| app.status.sync.status == "Synced" && app.status.health.status == "Healthy")
            .await
            .is_err()
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let _ = tokio::time::timeout(PATIENCE, settled).await;
    print(&format!("\n{}", describe_app(&client.records(Some(APP)).await?[0])))
}

fn next_steps(folder: &Path, kubeconfig: &Path, kubectl: Option<&Path>, address: SocketAddr) -> anyhow::Result<String> {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let program = std::env::current_exe()?;
    let folders: Vec<_> =
        [Some(program.as_path()), kubectl].into_iter().flatten().filter_map(Path::parent).map(quoted).collect();
    let (env, checkout) = (folder.join("env.sh"), quoted(&folder.join(APP)));
    let exports = format!(
        "KUBECONFIG={} WINDLASS_NAMESPACE={NAMESPACE} PATH={}:\"$PATH\"",
        quoted(kubeconfig),
        folders.join(":")
    );
    fs::write(&env, format!("export {exports}\ncd {checkout}\n"))?;
    Ok(format!(
        "
Open the page: http://{address}/

Then try this in another terminal, and watch the page follow:

  . {}

  # Push a change, and see it live.
  sed -i.old s/Hello/Ahoy/ settings.yaml && git commit -am 'Change the greeting' && git push
  kubectl -n demo-shop get configmap settings -o yaml

  # Edit the cluster by hand, and see the drift reported and healed.
  kubectl -n demo-shop set image deployment/web web=nginx:1.14
  windlass drift

  windlass status shop
  curl -s http://{address}/metrics

The daemon's log follows here. Ctrl-C stops everything.

",
        quoted(&env)
    ))
}
