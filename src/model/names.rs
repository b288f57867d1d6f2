//! The annotations, finalizers and field managers that we read and write. All of them are stored in clusters.

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
pub const REFRESH: &str = "argocd.argoproj.io/refresh";
pub const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
pub const HOOK_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
pub const HELM_HOOK_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
/// Keeps a finished hook in place until its result has been read.
pub const HOOK_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";
pub const PRE_DELETE_FINALIZER: &str = "pre-delete-finalizer.argocd.argoproj.io";
pub const POST_DELETE_FINALIZER: &str = "post-delete-finalizer.argocd.argoproj.io";
pub const GENERATE_PATHS: &str = "argocd.argoproj.io/manifest-generate-paths";
pub const DELETION_APPROVED: &str = "argocd.argoproj.io/deletion-approved";
pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const HOOK: &str = "argocd.argoproj.io/hook";
pub const IGNORE_HEALTH: &str = "argocd.argoproj.io/ignore-healthcheck";
pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Our mark on a CRD, which Argo CD leaves unmarked.
pub const CRD_TRACKING_ID: &str = "windlass.dev/tracking-id";
/// On an Application: which manifests it last synced.
pub const BASELINE: &str = "windlass.dev/baseline";
/// On an Application: the notifications that are yet to be delivered, and what has been said of matters still open.
pub const OUTBOX: &str = "windlass.dev/outbox";
/// On an Application: `v1:` and the server that its status is about. A cluster's name may come to mean another.
pub const CLUSTER: &str = "windlass.dev/cluster";
/// On an Application: the tool of each source and why it was chosen, a line each.
pub const TOOL: &str = "windlass.dev/tool";
/// On an Application: the plugins that have rendered it.
pub const PLUGINS: &str = "windlass.dev/plugins";
/// On an Application: how long its plugins' output is good for.
pub const LIFETIME: &str = "windlass.dev/plugin-lifetime";
/// On an Application, for a moment: the question of `windlass plugin params`, and then its answer.
pub const ANNOUNCE: &str = "windlass.dev/announce";
/// On an Application: the apps that go before it, with commas between.
pub const DEPENDS_ON: &str = "windlass.dev/depends-on";
/// On an Application: in place of the config's `sync.timeout`.
pub const SYNC_TIMEOUT: &str = "windlass.dev/sync-timeout";
/// On an Application: how many bare Machines of one cluster may be out of service at once.
pub const MACHINE_BUDGET: &str = "windlass.dev/machine-budget";
/// On a pool or a Machine: `false` lets its change go ahead of a control plane that is stuck.
pub const AWAIT_CONTROL_PLANE: &str = "windlass.dev/await-control-plane";
/// On an Application: `true` has an admission policy guard its objects.
pub const PROTECT: &str = "windlass.dev/protect";
/// On an Application: the users that may change its objects besides those in the config, with commas between.
pub const PROTECT_EXCEPT: &str = "windlass.dev/protect-except";
/// On such a policy and its binding: a label with the daemon's namespace, and an annotation with the app's id.
pub const PROTECTOR: &str = "windlass.dev/protector";
pub const PROTECTS: &str = "windlass.dev/protects";
/// On a Cluster: `false` keeps it from becoming a destination.
pub const DESTINATION: &str = "windlass.dev/destination";
/// On a cluster Secret that we made: `v1:<namespace>/<name>` of its Cluster.
pub const FROM_CLUSTER: &str = "windlass.dev/from-cluster";
pub const SET_REFRESH: &str = "argocd.argoproj.io/application-set-refresh";
pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
/// The label selector for cluster Secrets.
pub const CLUSTER_SECRETS: &str = "argocd.argoproj.io/secret-type=cluster";
/// In the `info` of a rollout's operation: the fingerprint of the manifests that it is for.
pub const MANIFESTS: &str = "windlass.dev/manifests";
/// On a hook: the run and the phase that made it.
pub const RUN: &str = "windlass.dev/run";
/// The ConfigMap in which the daemon lists its plugins.
pub const PLUGIN_LIST: &str = "windlass-plugins";
/// On an object with random fields: a hash of the inputs that they were drawn for.
pub const INPUTS: &str = "windlass.dev/inputs";
/// On an Application: `report` or `outOfSync`, in place of the config's `drift.additions`.
pub const ADDITIONS: &str = "windlass.dev/additions";
/// On an Application that the config file lists.
pub const FROM_CONFIG: &str = "windlass.dev/from-config";

/// On a ServiceBroker: each new value has its catalog fetched.
pub const RELIST: &str = "windlass.dev/relist";
/// On a broker, an instance or a binding: with `true`, its deletion asks nothing of the broker.
pub const ABANDON: &str = "windlass.dev/abandon";
/// On a binding's Secret: `v1:<the binding's id>:<checksum of the data>`.
pub const BOUND_BY: &str = "windlass.dev/binding";

pub const SERVICE_FINALIZER: &str = "windlass.dev/services";
pub const RESOURCES_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// It may have a suffix, such as `/background`.
pub fn is_resources_finalizer(name: &str) -> bool {
    name.split('/').next() == Some(RESOURCES_FINALIZER)
}

/// Applies what git holds. Every other manager of ours starts with this name too.
pub const MANAGER: &str = "windlass";
/// Writes the daemon's own records: status, state, the Lease and the CRDs.
pub const DAEMON_MANAGER: &str = "windlass-daemon";
pub const CONFIG_MANAGER: &str = "windlass-config";
pub const CLI_MANAGER: &str = "windlass-cli";
pub const PLUGIN_MANAGER: &str = "windlass-plugins";
pub const SET_MANAGER: &str = "windlass-sets";
pub const SERVICE_MANAGER: &str = "windlass-services";
