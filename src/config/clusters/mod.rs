//! The clusters that apps may name: kubeconfig contexts from the config file, and Argo CD's cluster Secrets.

mod directory;
mod kubeconfig;
mod secret;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub use self::directory::{Directory, NoCluster};
pub use self::kubeconfig::Login;
pub use self::secret::listed;
use super::file;
use super::resolve::Resolver;
use crate::model::cluster::{ClusterScope, Listed};
use crate::model::names::SECRET_TYPE;
use crate::model::tenancy::Namespaces;
use crate::model::{redact, yaml};

#[derive(Debug, Clone, Default)]
pub struct ClusterSettings {
    pub contexts: Vec<ClusterEntry>,
    /// The same, for generators.
    pub listed: Vec<Listed>,
    /// The commands that a Secret may have us run.
    pub exec_providers: Vec<String>,
    /// Where the Clusters of Cluster API are followed.
    pub cluster_api_namespaces: Namespaces,
    /// The same, as written. A namespace that is named outright is trusted with any destination's name.
    pub cluster_api_patterns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ClusterEntry {
    pub scope: Arc<ClusterScope>,
    /// A cluster whose credentials are unusable is still known, so that its apps are told why.
    pub access: Result<Access, String>,
}

/// A kubeconfig's `cluster` and `user`.
#[derive(Clone, Default, PartialEq)]
pub struct Access {
    pub cluster: Value,
    pub user: Value,
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(redact::HIDDEN)
    }
}

pub(super) fn resolve(resolver: &mut Resolver, clusters: file::Clusters) -> ClusterSettings {
    let (mut contexts, mut listed) = (Vec::<ClusterEntry>::new(), Vec::new());
    for (index, written) in clusters.contexts.into_iter().enumerate() {
        let at = format!("clusters.contexts[{index}]");
        let field = format!("{at}.kubeconfigFile");
        let Some(text) = resolver.text(&field, Some(written.kubeconfig_file.clone())) else { continue };
        let path = resolver.path(&field, &written.kubeconfig_file).unwrap_or_default();
        // As on a Secret, by which many sets select every cluster but the daemon's own.
        let labels = written.labels.clone().into_iter().chain([(SECRET_TYPE.into(), "cluster".into())]).collect();
        let clashes = |entry: &ClusterEntry| {
            contexts.iter().any(|it| it.scope.name == entry.scope.name || it.scope.server == entry.scope.server)
        };
        match from_kubeconfig(&text, path.parent().unwrap_or(&path), written) {
            Ok(entry) if clashes(&entry) => resolver.refuse(&at, "an earlier entry has the same name or server"),
            Ok(entry) => {
                let ClusterScope { name, server, .. } = ClusterScope::clone(&contexts.push_mut(entry).scope);
                listed.push(Listed { name, server, labels, ..Default::default() });
            }
            Err(why) => resolver.refuse(&at, why),
        }
    }
    let cluster_api_patterns = clusters.cluster_api_namespaces.unwrap_or_else(|| vec!["*".into()]);
    let namespaces = Namespaces::new(&cluster_api_patterns);
    let cluster_api_namespaces =
        namespaces.map_err(|why| resolver.refuse("clusters.clusterApiNamespaces", why)).unwrap_or_default();
    ClusterSettings {
        contexts,
        listed,
        exec_providers: clusters.exec_providers,
        cluster_api_namespaces,
        cluster_api_patterns,
    }
}

/// A context's name, cluster and user. An error is what the kubeconfig is or has.
fn parts_of(text: &str, context: Option<&str>) -> Result<(String, Value, Value), String> {
    let documents = yaml::documents(text.as_bytes()).map_err(|error| format!("is not valid YAML: {error}"))?;
    let config = documents.into_iter().next().map(|document| document.value).unwrap_or_default();
    let part = |kind: &str, name: &str| {
        let found = config[format!("{kind}s")].as_array().into_iter().flatten().find(|it| it["name"] == name);
        found.map(|it| it[kind].clone()).ok_or_else(|| format!("has no {kind} {name:?}"))
    };
    let name = context.or(config["current-context"].as_str()).unwrap_or_default();
    let context = part("context", name)?;
    let named = |kind: &str| part(kind, context[kind].as_str().unwrap_or_default());
    Ok((name.to_owned(), named("cluster")?, named("user")?))
}

fn from_kubeconfig(text: &str, folder: &Path, written: file::Context) -> Result<ClusterEntry, String> {
    let (name, mut cluster, mut user) =
        parts_of(text, written.context.as_deref()).map_err(|why| format!("its kubeconfigFile {why}"))?;
    let files = ["/client-certificate", "/client-key", "/tokenFile", "/exec/command"];
    for (part, pointers) in [(&mut cluster, &["/certificate-authority"][..]), (&mut user, &files)] {
        for pointer in pointers {
            // A bare command is looked for on PATH.
            if let Some(Value::String(path)) = part.pointer_mut(pointer)
                && (*pointer != "/exec/command" || path.contains('/'))
            {
                *path = folder.join(&*path).to_string_lossy().into();
            }
        }
    }
    let scope = ClusterScope {
        name: written.name.unwrap_or(name),
        server: address(cluster["server"].as_str().unwrap_or_default())?,
        namespaces: written.namespaces,
        cluster_resources: written.cluster_resources,
        project: String::new(),
    };
    Ok(ClusterEntry { scope: scope.into(), access: Ok(Access { cluster, user }) })
}

fn address(server: &str) -> Result<String, String> {
    match server.trim().trim_end_matches('/') {
        "" => Err("it has no `server`".into()),
        server if redact::url_logins(server) != server => Err("its `server` must not hold a login".into()),
        server => Ok(server.to_owned()),
    }
}
