//! What an AppProject lets its apps read and write.

use std::sync::Arc;

use crate::config::argocd::Impersonation;
use crate::git::{display_url, normalize_url};
use crate::model::application::ApplicationDestination;
use crate::model::cluster::ClusterScope;
use crate::model::glob::{self, Glob};
use crate::model::key::ResourceKey;
use crate::model::project::{
    AppProject, ApplicationDestinationServiceAccount, ClusterResourceRestrictionItem, GroupKind,
};
use crate::model::tenancy::Namespaces;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{who} does not permit {what}; see its {field}")]
pub struct NotPermitted {
    who: String,
    what: String,
    field: &'static str,
}

/// A project's limits in one cluster.
#[derive(Debug, Clone)]
pub struct Limits {
    pub project: AppProject,
    pub cluster: Arc<ClusterScope>,
    account: Result<Option<String>, NotPermitted>,
}

impl Limits {
    pub fn new(project: AppProject, cluster: Arc<ClusterScope>) -> Self {
        Self { project, cluster, account: Ok(None) }
    }

    /// Has writes made as the first of the project's accounts that matches the destination.
    /// `own` is the app's namespace.
    pub fn impersonating(self, rule: Impersonation, destination: &str, own: &str) -> Self {
        let accounts = &self.project.spec.destination_service_accounts;
        if !rule.enabled.unwrap_or(!accounts.is_empty()) {
            return self;
        }
        let refuse = |what: String| self.verdict(false, || what.clone(), "destinationServiceAccounts").map(|()| None);
        // A bad pattern must not let a later, and perhaps stronger, account match.
        let is_bad = |it: &ApplicationDestinationServiceAccount| {
            glob::check(&it.server).and(glob::check(&it.namespace)).is_err()
        };
        let matches = |it: &&ApplicationDestinationServiceAccount| {
            is_bad(it) || (glob::matches(&it.server, &self.cluster.server) && glob::matches(&it.namespace, destination))
        };
        let account = match accounts.iter().find(matches).map(|it| (is_bad(it), it.default_service_account.trim())) {
            None if rule.is_enforced => refuse(format!("writes, as no account matches the namespace {destination:?}")),
            None => Ok(None),
            Some((true, _)) => refuse("writes, as a pattern is not a valid glob".into()),
            Some((_, name)) if name.is_empty() || name.contains(['!', '*', '[', ']', '{', '}', '\\', '/']) => {
                refuse(format!("writes, as {name:?} is not an account's name"))
            }
            Some((_, name)) => {
                let (namespace, name) =
                    name.split_once(':').unwrap_or((if destination.is_empty() { own } else { destination }, name));
                Ok(Some(format!("system:serviceaccount:{namespace}:{name}")))
            }
        };
        Self { account, ..self }
    }

    /// The user to write as, if it is not the daemon's own.
    pub fn account(&self) -> Result<Option<&str>, NotPermitted> {
        self.account.as_ref().map(Option::as_deref).map_err(Clone::clone)
    }

    /// For an Application that is not in the daemon's namespace.
    pub fn permit_tenant(&self, namespace: &str) -> Result<(), NotPermitted> {
        let permitted = Namespaces::new(&self.project.spec.source_namespaces).is_ok_and(|list| list.has(namespace));
        self.verdict(permitted, || format!("Applications in the namespace {namespace}"), "sourceNamespaces")
    }

    pub fn permit_source(&self, url: &str) -> Result<(), NotPermitted> {
        let normal = normalize_url(url);
        let test = |entry: &str, url: &str| {
            let pattern = normalize_url(entry);
            entry == "*" || pattern == url || Glob::with_separator(&pattern).is_ok_and(|glob| glob.matches(url))
        };
        let repos = || self.project.spec.source_repos.iter().map(|entry| Pattern::new(entry, &normal, test));
        let permitted = repos().any(|pattern| pattern.admits) && !repos().any(|pattern| pattern.denies);
        self.verdict(permitted, || format!("the repository {}", display_url(url)), "sourceRepos")
    }

    pub fn permit_namespace(&self, namespace: &str) -> Result<(), NotPermitted> {
        let judge = |entry: &ApplicationDestination| {
            let name = Pattern::new(&entry.name, &self.cluster.name, glob::matches);
            let server = Pattern::new(&entry.server, &self.cluster.server, glob::matches);
            let place = Pattern::new(&entry.namespace, namespace, glob::matches);
            let admits = (server.admits || name.admits) && place.admits;
            let denies = name.denies || (server.denies && place.admits) || (place.denies && server.admits);
            Pattern { admits, denies: denies && !admits }
        };
        let entries = || self.project.spec.destinations.iter().map(judge);
        let is_own = !self.cluster.project.is_empty() && self.cluster.project == self.project.metadata.name;
        let admits = entries().any(|entry| entry.admits) || (is_own && self.cluster.has_namespace(namespace));
        let cluster =
            || if self.cluster.is_home() { "this cluster".into() } else { format!("cluster {}", self.cluster.name) };
        let permitted = admits && !entries().any(|entry| entry.denies);
        self.verdict(permitted, || format!("the namespace {namespace:?} of {}", cluster()), "destinations")?;
        self.verdict(
            is_own || !self.project.spec.permit_only_project_scoped_clusters,
            cluster,
            "permitOnlyProjectScopedClusters",
        )
    }

    pub fn permit_object(&self, key: &ResourceKey) -> Result<(), NotPermitted> {
        let spec = &self.project.spec;
        if !self.cluster.has(key) {
            let field = if key.namespace.is_empty() { "clusterResources" } else { "namespaces" };
            return Err(NotPermitted { who: format!("cluster {}", self.cluster.name), what: key.to_string(), field });
        }
        let is_kind = |group: &str, kind: &str| glob::matches(group, &key.group) && glob::matches(kind, &key.kind);
        if key.namespace.is_empty() {
            let names = |item: &ClusterResourceRestrictionItem| {
                is_kind(&item.group, &item.kind) && (item.name.is_empty() || glob::matches(&item.name, &key.name))
            };
            self.verdict(
                spec.cluster_resource_whitelist.iter().any(names),
                || key.to_string(),
                "clusterResourceWhitelist",
            )?;
            self.verdict(
                !spec.cluster_resource_blacklist.iter().any(names),
                || key.to_string(),
                "clusterResourceBlacklist",
            )
        } else {
            let names = |item: &GroupKind| is_kind(&item.group, &item.kind);
            let listed = spec.namespace_resource_whitelist.as_ref().is_none_or(|list| list.iter().any(names));
            self.verdict(listed, || key.to_string(), "namespaceResourceWhitelist")?;
            self.verdict(
                !spec.namespace_resource_blacklist.iter().any(names),
                || key.to_string(),
                "namespaceResourceBlacklist",
            )?;
            self.permit_namespace(&key.namespace)
        }
    }

    /// Whether an object that belongs to no app is worth a word.
    pub fn counts_as_orphan(&self, key: &ResourceKey) -> bool {
        let is_standard = matches!(
            (&*key.group, &*key.kind, &*key.name, &*key.namespace),
            ("", "ServiceAccount", "default", _)
                | ("", "ConfigMap", "kube-root-ca.crt", _)
                | ("", "Service", "kubernetes", "default")
                | ("", "Endpoints", ..)
        );
        let fits = |pattern: &str, text: &str| pattern.is_empty() || glob::matches(pattern, text);
        let mut ignored = self.project.spec.orphaned_resources.iter().flat_map(|it| &it.ignore);
        !is_standard
            && self.permit_object(key).is_ok()
            && !ignored.any(|it| {
                glob::matches(&it.group, &key.group) && fits(&it.kind, &key.kind) && fits(&it.name, &key.name)
            })
    }

    /// Fields that restrict no sync, and that nothing acts on or can read.
    pub fn unused_fields(&self) -> impl Iterator<Item = String> {
        let spec = &self.project.spec;
        let fields = [
            (
                "the jwtTokens of roles",
                "this release does not act on",
                spec.roles.iter().any(|it| !it.jwt_tokens.is_empty()),
            ),
            (
                "signatureKeys",
                "sourceIntegrity takes the place of",
                !spec.signature_keys.is_empty() && super::signatures::policies(spec).is_some(),
            ),
        ];
        let notice = |(field, why, _)| format!("project {}: {why} {field}", self.project.metadata.name);
        let faults = crate::rbac::role_faults(&self.project.metadata.name, &spec.roles);
        fields.into_iter().filter(|(.., set)| *set).map(notice).chain(faults)
    }

    fn verdict(&self, permitted: bool, what: impl Fn() -> String, field: &'static str) -> Result<(), NotPermitted> {
        if permitted {
            Ok(())
        } else {
            Err(NotPermitted { who: format!("project {}", self.project.metadata.name), what: what(), field })
        }
    }
}

/// How a glob that may start with `!` stands to one value. A negated one admits all that it does not deny.
struct Pattern {
    admits: bool,
    denies: bool,
}

impl Pattern {
    fn new(pattern: &str, value: &str, matches: impl Fn(&str, &str) -> bool) -> Self {
        match pattern.strip_prefix('!').map(|pattern| matches(pattern, value)) {
            Some(hit) => Self { admits: !hit, denies: hit },
            None => Self { admits: matches(pattern, value), denies: false },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn limits(spec: Value) -> Limits {
        Limits::new(
            serde_json::from_value(json!({"metadata": {"name": "team"}, "spec": spec})).unwrap(),
            Arc::default(),
        )
    }

    #[test]
    fn sources_need_an_allowing_pattern_and_no_denying_one() {
        let team = limits(json!({"sourceRepos": ["https://git.example.com/team/*"]}));
        assert!(team.permit_source("https://git.example.com/Team/web.git").is_ok());
        assert!(team.permit_source("https://git.example.com/team/sub/web").is_err());
        let most = limits(json!({"sourceRepos": ["*", "!https://git.example.com/secret/**"]}));
        assert!(most.permit_source("https://git.example.com/team/web").is_ok());
        assert!(most.permit_source("https://git.example.com/secret/a/b").is_err());
        assert!(limits(json!({})).permit_source("https://git.example.com/team/web").is_err());
    }

    #[test]
    fn objects_are_judged_by_their_own_namespace_and_kind() {
        let team = limits(json!({
            "destinations": [{"server": "*", "namespace": "*"}, {"server": "*", "namespace": "!kube-*"}],
            "namespaceResourceBlacklist": [{"group": "", "kind": "ResourceQuota"}],
            "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "team-*"}],
        }));
        let permits = |kind, namespace, name| team.permit_object(&ResourceKey::new("", kind, namespace, name)).is_ok();
        assert!(permits("ConfigMap", "shop", "a") && permits("Namespace", "", "team-a"));
        assert!(!permits("ConfigMap", "kube-system", "a") && !permits("ResourceQuota", "shop", "a"));
        assert!(!permits("Namespace", "", "other") && !permits("Node", "", "team-a"));
    }

    #[test]
    fn a_cluster_of_the_projects_own_needs_no_entry_and_keeps_its_scope() {
        let scope = |project: &str| ClusterScope {
            server: "https://a".into(),
            namespaces: vec!["shop".into()],
            project: project.into(),
            ..Default::default()
        };
        let permits = |spec: Value, project, namespace| {
            let key = ResourceKey::new("", "ConfigMap", namespace, "a");
            Limits::new(limits(spec).project, scope(project).into()).permit_object(&key).map_err(|it| it.field)
        };
        let open = |only| json!({"destinations": [{"server": "*", "namespace": "*"}], "permitOnlyProjectScopedClusters": only});
        assert_eq!(permits(json!({}), "team", "shop"), Ok(()));
        assert_eq!(permits(json!({}), "other", "shop"), Err("destinations"));
        assert_eq!(permits(open(false), "other", "shop"), Ok(()));
        assert_eq!(permits(open(true), "", "shop"), Err("permitOnlyProjectScopedClusters"));
        assert_eq!(permits(open(false), "", "other"), Err("namespaces"));
        assert_eq!(permits(open(false), "", ""), Err("clusterResources"));
    }

    #[test]
    fn the_first_account_that_matches_is_used() {
        let entry =
            |namespace, account| json!({"server": "*", "namespace": namespace, "defaultServiceAccount": account});
        let team = limits(
            json!({"destinationServiceAccounts": [entry("shop", "a"), entry("s*", "ops:b"), entry("", "c"), entry("bad", "*")]}),
        );
        let account = |enabled, is_enforced, destination| {
            let team = team.clone().impersonating(Impersonation { enabled, is_enforced }, destination, "own");
            team.account().map_or("refused".into(), |it| it.unwrap_or("ours").replace("system:serviceaccount:", ""))
        };
        assert_eq!(
            ["shop", "sale", "", "bad", "other"].map(|it| account(None, true, it)),
            ["shop:a", "ops:b", "own:c", "refused", "refused"]
        );
        assert_eq!([account(Some(false), true, "shop"), account(Some(true), false, "other")], ["ours", "ours"]);
    }

    #[test]
    fn an_empty_whitelist_permits_nothing() {
        let spec =
            json!({"destinations": [{"name": "in-cluster", "namespace": "*"}], "namespaceResourceWhitelist": []});
        assert!(limits(spec).permit_object(&ResourceKey::new("", "ConfigMap", "a", "b")).is_err());
    }
}
