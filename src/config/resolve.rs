//! Turns the file's values into a [`Config`]: fills in defaults, checks each value, and reads the files that it names.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;

use super::inputs::Inputs;
use super::{
    Config, Drift, Log, Plugins, PruneLimits, Syncing, clusters, credentials, file, health, render, roots, sets,
};
use crate::git;
use crate::model::application::IntOrString;
use crate::model::problem::Problem;
use crate::model::yaml::Text;
use crate::model::{duration, meta, tenancy};

const LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
const POLL_INTERVAL: Duration = Duration::from_secs(60);
const GIT_TIMEOUT: Duration = Duration::from_secs(90);

/// The folder that relative paths start from. If the file is a symlink, as in a mounted ConfigMap, it is the link's.
pub fn folder_of(file: &Path) -> io::Result<PathBuf> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    // `..` has to be resolved on the disk. Other links stay, since they may later be pointed at a new release.
    if folder.components().any(|part| part == Component::ParentDir) { folder.canonicalize() } else { Ok(folder.into()) }
}

/// The config is of use only if no problem is an error. A bad value gives way to its default, so that all are found.
pub fn config(file: file::File, folder: &Path, inputs: &mut Inputs) -> (Config, Vec<Problem>) {
    let mut resolver = Resolver { folder, inputs, problems: Vec::new() };
    let namespace = file.namespace.unwrap_or_else(|| "argocd".into());
    if let Some(why) = meta::invalid_namespace(&namespace) {
        resolver.refuse("namespace", why);
    }
    let file::Plugins { socket_dir, deployment, .. } = file.plugins.clone();
    let socket_dir = socket_dir.and_then(|written| resolver.path("plugins.socketDir", &written));
    if deployment.as_ref().is_some_and(|name| name.trim().is_empty()) {
        resolver.refuse("plugins.deployment", "is empty; give the name of the daemon's Deployment, or remove the key");
    }
    let mut git = resolver.git(file.git);
    let applications = roots::resolve(&mut resolver, file.applications, &mut git.local_roots);
    if let Some(Err(why)) = file.application_namespaces.as_deref().map(tenancy::Namespaces::new) {
        resolver.refuse("applicationNamespaces", why);
    }
    if file.protection.controllers.iter().any(|name| name.trim().trim_end_matches('*').is_empty()) {
        resolver.refuse(
            "protection.controllers",
            "has an entry that names nobody in particular; give a user's name, or remove it",
        );
    }
    if file.readiness.apps.iter().any(|app| app.split('/').any(|part| meta::invalid_name(part).is_some())) {
        resolver.refuse("readiness.apps", "write each app as its name, or as <namespace>/<name>");
    }
    let break_glass_group = file.protection.break_glass_group.unwrap_or_else(|| "windlass:break-glass".into());
    if break_glass_group.trim().is_empty() || break_glass_group.contains(char::is_control) {
        resolver.refuse("protection.breakGlassGroup", "is no group's name; give one, or remove the key");
    }
    let limits = PruneLimits::default();
    let config = Config {
        listen: file.listen.and_then(|text| resolver.check("listen", address(&text))).unwrap_or(LISTEN),
        cache_dir: resolver.cache_dir(file.cache_dir, &namespace).unwrap_or_default(),
        namespace,
        application_namespaces: file.application_namespaces,
        clusters: clusters::resolve(&mut resolver, file.clusters),
        sets: sets::resolve(&mut resolver, file.application_sets),
        services: super::services::resolve(&mut resolver, file.services, file.mode),
        mode: file.mode,
        replicas: file.replicas,
        access: super::access::resolve(&mut resolver, file.server),
        notifications: super::notifications::resolve(&mut resolver, file.notifications),
        log: Log { format: file.log.format, level: level(file.log.level) },
        git,
        render: render::resolve(&mut resolver, file.render, &file.plugins),
        plugins: Plugins { socket_dir: socket_dir.unwrap_or_else(crate::plugin::default_socket_dir), deployment },
        webhook_secret: resolver.secret("webhook.secretFile", file.webhook.secret_file),
        sync: Syncing {
            timeout: file
                .sync
                .timeout
                .and_then(|it| resolver.duration("sync.timeout", &it))
                .unwrap_or(Duration::from_secs(3600)),
            wait_for_child_apps: file.sync.wait_for_child_apps.unwrap_or(true),
        },
        health_scripts: health::resolve(&mut resolver, file.health),
        prune: PruneLimits {
            hold_over_percent: file.prune.hold_over_percent.unwrap_or(limits.hold_over_percent),
            hold_at_least: file.prune.hold_at_least.unwrap_or(limits.hold_at_least),
        },
        drift: Drift { additions: file.drift.additions, ignore_managers: file.drift.ignore_managers },
        protection: super::Protection { controllers: file.protection.controllers, break_glass_group },
        ready_after: file.readiness.apps,
        applications,
        notices: Vec::new(),
    };
    (config, resolver.problems)
}

pub struct Resolver<'a> {
    folder: &'a Path,
    inputs: &'a mut Inputs,
    pub problems: Vec<Problem>,
}

impl Resolver<'_> {
    pub fn refuse(&mut self, field: &str, why: impl ToString) {
        self.problems.push(Problem::error(field, why));
    }

    pub fn check<T>(&mut self, field: &str, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|why| self.refuse(field, why)).ok()
    }

    pub fn duration(&mut self, field: &str, written: &IntOrString) -> Option<Duration> {
        self.check(field, positive_duration(written))
    }

    /// An absolute path with no `.` or `..` in it.
    pub fn path(&mut self, field: &str, written: &str) -> Option<PathBuf> {
        let joined = match written.strip_prefix("~/") {
            _ if written.trim().is_empty() => Err("is empty; give a path, or remove the key"),
            Some(rest) => home().map(|home| home.join(rest)).ok_or("starts with ~, but there is no home folder"),
            None => Ok(self.folder.join(written)),
        };
        let mut path = PathBuf::new();
        for part in self.check(field, joined)?.components() {
            if part == Component::ParentDir {
                path = path.canonicalize().unwrap_or(path);
                path.pop();
            } else {
                path.push(part);
            }
        }
        Some(path)
    }

    /// The content of a file, less one final newline.
    fn content(&mut self, field: &str, written: Option<String>) -> Option<String> {
        let written = written?;
        let path = self.path(field, &written)?;
        // The path is not printed, in case someone wrote the secret itself in its place.
        let hint = match Path::new(&written).is_relative() && !written.starts_with("~/") {
            true => format!("; a relative path starts from {}", self.folder.display()),
            false => String::new(),
        };
        let bytes = self.inputs.read(&path).map_err(|why| format!("cannot read this file: {why}{hint}"));
        let text = Text::decode(&self.check(field, bytes)?).ok().filter(|text| !text.is_lossy());
        let text = self.check(field, text.ok_or("this file is not UTF-8 text"))?;
        Some(text.as_str().strip_suffix('\n').unwrap_or(text.as_str()).into())
    }

    /// The content of a file that must have some.
    pub fn text(&mut self, field: &str, written: Option<String>) -> Option<String> {
        let content = self.content(field, written)?;
        self.check(field, if content.trim().is_empty() { Err("this file is empty") } else { Ok(content) })
    }

    pub fn secret(&mut self, field: &str, written: Option<String>) -> Option<SecretString> {
        self.text(field, written).map(SecretString::from)
    }

    fn git(&mut self, git: file::Git) -> git::Settings {
        let poll_interval = match git.poll_interval {
            None => Some(POLL_INTERVAL),
            Some(IntOrString::String(word)) if word == "manual" => None,
            Some(written) => {
                let interval = positive_duration(&written).map_err(|why| format!("{why}, or `manual` for no polling"));
                self.check("git.pollInterval", interval)
            }
        };
        let timeout = git.timeout.and_then(|written| self.duration("git.timeout", &written));
        let roots = git.local_roots.iter().enumerate();
        git::Settings {
            poll_interval,
            timeout: timeout.unwrap_or(GIT_TIMEOUT),
            local_roots: roots
                .filter_map(|(index, root)| self.path(&format!("git.localRoots[{index}]"), root))
                .collect(),
            credentials: credentials::resolve(self, git.credentials),
            known_hosts: self.content("git.knownHostsFile", git.known_hosts_file).unwrap_or_default(),
            host_cas: Default::default(),
        }
    }

    fn cache_dir(&mut self, written: Option<String>, namespace: &str) -> Option<PathBuf> {
        if let Some(written) = written {
            return self.path("cacheDir", &written);
        }
        // A shared temporary folder is no fallback: whoever can write the cache decides what we apply.
        let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let folder = named.or_else(|| Some(home()?.join(in_home))).ok_or("must be set, as there is no home folder");
        Some(self.check("cacheDir", folder)?.join("windlass").join(namespace))
    }
}

fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

fn address(written: &IntOrString) -> Result<SocketAddr, &'static str> {
    const ADVICE: &str = "write an IP address and a port, as in 127.0.0.1:8080, or \":8080\" for every interface";
    let IntOrString::String(text) = written else { return Err(ADVICE) };
    let full = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.clone(),
    };
    full.parse().map_err(|_| ADVICE)
}

fn positive_duration(written: &IntOrString) -> Result<Duration, String> {
    let parsed = match written {
        IntOrString::Int(number) => duration::parse(&number.to_string()),
        IntOrString::String(text) => duration::parse(text),
    };
    match parsed {
        Ok(Duration::ZERO) => Err("cannot be zero; write a duration such as 60s".into()),
        parsed => parsed.map_err(|why| why.to_string()),
    }
}

fn level(level: file::Level) -> tracing::Level {
    match level {
        file::Level::Error => tracing::Level::ERROR,
        file::Level::Warn => tracing::Level::WARN,
        file::Level::Info => tracing::Level::INFO,
        file::Level::Debug => tracing::Level::DEBUG,
        file::Level::Trace => tracing::Level::TRACE,
    }
}
