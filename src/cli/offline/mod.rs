//! What the commands that need no cluster share: their flags, and rendering from local checkouts.

mod family;
mod files;
mod objects;
mod overlay;
mod remote;
mod sets;
mod supplier;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use self::family::{Content, Family, Member, Spec};
pub use self::files::{is_set, read_applications, read_documents, read_manifests};
pub use self::overlay::Overlay;
use self::remote::Remote;
pub use self::sets::{SetArgs, Sets};
pub use self::supplier::NoCheckout;
use self::supplier::Supplier;
use super::signals::stop_requested;
use crate::config::{Config, SetSettings};
use crate::git::RepoUrl;
use crate::model::application::{Application, ApplicationSource, ApplicationSourceDirectory, ApplicationSpec};
use crate::model::cluster::Listed;
use crate::model::meta::ObjectMeta;
use crate::plugin::Roster;
use crate::render::{
    self, Announced, Basis, Capabilities, Folder, Need, Render, RenderError, Renderer, Request, Supply, World,
};

#[derive(Default, PartialEq, clap::Args)]
pub struct OfflineArgs {
    /// Read the repository at URL from the git checkout in DIR; repeatable
    // Parsed by us, because clap would echo a bad value, and a URL may hold a token.
    #[arg(long = "repo", value_name = "URL=DIR")]
    repos: Vec<String>,
    /// Take the settings of tools and sets, and the credentials, from this config file
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The Kubernetes version that charts see, unless a source states one [default: Helm's own]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// APIs that charts see, unless a source states some, as in example.com/v1/Widget; repeatable
    #[arg(long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Use the plugins whose sockets are in this folder
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
}

/// Renders without a cluster.
pub struct Offline {
    runtime: Runtime,
    supplier: Supplier,
    settings: Arc<render::Settings>,
    /// The config file's namespace, settings for sets and clusters, if there is one.
    configured: Option<(String, SetSettings, Vec<Listed>)>,
    has_plugins: bool,
    /// Last, so that it outlives what writes to it.
    _scratch: TempDir,
}

impl OfflineArgs {
    pub fn has_repos(&self) -> bool {
        !self.repos.is_empty()
    }

    pub fn has_plugins(&self) -> bool {
        self.plugin_dir.is_some()
    }

    pub fn is_used(&self) -> bool {
        *self != Self::default()
    }

    pub fn open(&self) -> anyhow::Result<Offline> {
        let mut checkouts = Vec::new();
        for argument in &self.repos {
            let (url, folder) = argument.split_once('=').context("--repo takes URL=DIR")?;
            let url = RepoUrl::parse(url).context("--repo")?;
            ensure!(Path::new(folder).is_dir(), "--repo {url}: {folder:?} is not a folder");
            checkouts.push((url, folder.into()));
        }
        let config = self.config.as_ref().map(Config::load).transpose()?;
        let configured = config.as_ref().map(|it| (it.namespace.clone(), it.sets.clone(), it.clusters.listed.clone()));
        let (git, settings) = config.map(|config| (config.git, config.render)).unwrap_or_default();
        settings.notice().inspect(|notice| eprintln!("warning: {notice}"));
        let version = self.kube_version.clone().unwrap_or_default();
        let capabilities = Arc::new(Capabilities { version, apis: self.api_versions.iter().cloned().collect() });
        let scratch =
            tempfile::Builder::new().prefix("windlass-").tempdir().context("cannot make a temporary folder")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let roster = self
            .plugin_dir
            .as_ref()
            .map(|folder| runtime.block_on(read_roster(folder)))
            .transpose()?
            .unwrap_or_default();
        for absent in roster.listing().iter().filter(|listing| !listing.registered) {
            ensure!(
                roster.awaited() != Some(&absent.name),
                "plugin {} may claim any app, and {}",
                absent.name,
                absent.message
            );
            eprintln!("warning: plugin {} is passed over: {}", absent.name, absent.message);
        }
        let remote = Remote::new(scratch.path(), git.clone());
        let supplier = Supplier {
            renderer: Renderer::new(scratch.path().to_owned(), remote.git.clone()),
            known: HashMap::from([
                (Need::Capabilities, Supply::Capabilities(capabilities)),
                (Need::Plugins, Supply::Plugins(roster.plugins)),
            ]),
            remote,
            checkouts,
            git,
        };
        Ok(Offline {
            runtime,
            supplier,
            settings: Arc::new(settings),
            configured,
            has_plugins: self.has_plugins(),
            _scratch: scratch,
        })
    }
}

/// A render's own advice on a missing plugin is meant for the daemon.
pub fn explain(error: RenderError, has_plugins: bool) -> anyhow::Error {
    match error {
        RenderError::NoSuchPlugin { .. } | RenderError::NoPluginMatches { .. } if !has_plugins => {
            anyhow!("{error}; without a cluster, plugins take --plugin-dir")
        }
        error => error.into(),
    }
}

pub async fn read_roster(folder: &Path) -> anyhow::Result<Roster> {
    ensure!(folder.is_dir(), "--plugin-dir {} is not a folder", folder.display());
    let folder = std::path::absolute(folder)?;
    Roster::default().next(&folder, &[]).await.with_context(|| format!("cannot read {}", folder.display()))
}

/// A folder on disk as a source, within the repository that holds it.
pub struct LocalSource {
    /// Its path from the repository's root.
    pub inside: PathBuf,
    pub render: Render,
}

impl Offline {
    /// Renders each source at its `targetRevision`, so what is not committed is not seen.
    ///
    /// An error has [`NoCheckout`] in its chain where that is its cause.
    /// Each render's own result is still to be checked.
    pub fn application(&mut self, app: &Application) -> anyhow::Result<Vec<Render>> {
        self.application_with(app, None)
    }

    fn application_with(&mut self, app: &Application, overlay: Option<&Overlay>) -> anyhow::Result<Vec<Render>> {
        let sources = app.spec.all_sources();
        ensure!(app.spec.source_hydrator.is_none(), "spec.sourceHydrator is not supported; use spec.source");
        ensure!(!sources.is_empty(), "it has neither spec.source nor spec.sources");
        let each = self.requests(app).into_iter().enumerate().map(|(index, request)| {
            let render = self.render(request, World::new(), overlay);
            if sources.len() > 1 { render.with_context(|| format!("spec.sources[{index}]")) } else { render }
        });
        each.collect()
    }

    pub fn requests(&self, app: &Application) -> Vec<Request> {
        Request::for_each(&app.metadata, &app.spec, app.spec.all_sources(), &[], &self.settings)
    }

    /// What each source depends on, if all take a tool and none can print `text`. No tool is run.
    pub fn rule_out(&mut self, app: &Application, text: &str, overlay: &Overlay) -> anyhow::Result<Option<Vec<Basis>>> {
        let look =
            async |_: &Renderer, request: Arc<Request>, world: Arc<World>| render::rule_out(&request, &world, text);
        let each =
            self.requests(app).into_iter().map(|request| self.supplied(request, World::new(), Some(overlay), look));
        each.collect()
    }

    /// For each source, what its plugin announces.
    pub fn announce(&mut self, app: &Application) -> anyhow::Result<Vec<Option<Announced>>> {
        let requests = self.requests(app);
        let ask = async |renderer: &Renderer, request, world| renderer.announce(request, world).await;
        requests.into_iter().map(|request| Ok(self.supplied(request, World::new(), None, ask)??)).collect()
    }

    /// Renders the files as they are on disk, for an app that is named after the folder.
    pub fn folder(&mut self, path: &Path, directory: ApplicationSourceDirectory) -> anyhow::Result<LocalSource> {
        let folder = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        // Symlinks and bases may lead anywhere in the repository, as they may for the daemon.
        let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&folder);
        let inside = folder.strip_prefix(root)?.to_owned();
        let files = Supply::Tree { tree: Arc::new(Folder::new(root)), revision: String::new() };
        Ok(LocalSource { render: self.folder_in(files, root, &inside, directory)?, inside })
    }

    /// As [`Self::folder`], for the folder `inside` of the repository at `root`, which holds `files`.
    pub fn folder_in(
        &mut self,
        files: Supply,
        root: &Path,
        inside: &Path,
        directory: ApplicationSourceDirectory,
    ) -> anyhow::Result<Render> {
        let path = if inside.as_os_str().is_empty() { ".".into() } else { inside.to_string_lossy().into() };
        let source = [ApplicationSource { path, directory: Some(directory), ..Default::default() }];
        let app = ObjectMeta { name: app_name(&root.join(inside)), ..Default::default() };
        let request = Request::for_each(&app, &ApplicationSpec::default(), &source, &[], &self.settings);
        let request = request.into_iter().next().context("a source makes a request")?;
        let world = World::from([(request.own.clone(), Ok(files))]);
        self.render(request, world, None)
    }

    /// As `--repo` does, which wins over this.
    pub fn add_checkout(&mut self, url: RepoUrl, folder: &Path) {
        self.supplier.checkouts.insert(0, (url, folder.to_owned()));
    }

    /// Whether the overlay takes the place of this.
    pub fn is_overlaid(&self, need: &Need, overlay: &Overlay) -> bool {
        self.supplier.is_overlaid(need, overlay)
    }

    fn render(&mut self, request: Request, world: World, overlay: Option<&Overlay>) -> anyhow::Result<Render> {
        self.supplied(request, world, overlay, async |renderer, request, world| {
            renderer.render(request, world, None).await
        })
    }

    fn supplied<T>(
        &mut self,
        request: Request,
        world: World,
        overlay: Option<&Overlay>,
        work: impl AsyncFn(&Renderer, Arc<Request>, Arc<World>) -> Result<T, Vec<Need>>,
    ) -> anyhow::Result<T> {
        until_stopped(&self.runtime, self.supplier.complete(Arc::new(request), world, overlay, work))
    }
}

fn until_stopped<T>(runtime: &Runtime, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    runtime.block_on(async {
        // A tool is in a process group of its own, and its files have to be removed.
        tokio::select! {
            done = work => done,
            () = stop_requested()? => Err(anyhow!(Interrupted)),
        }
    })
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// One that Helm takes for a release.
fn app_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(53).collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("app").to_owned()
}
