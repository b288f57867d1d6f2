# Every key of the config file, for `windlass run --config FILE`. docs/configuration.md has the details.
#
# Every key is optional. A key that is set here shows its default. A key that is commented out, with no space after
# the `#`, shows an example and has no fixed default. Relative paths start from this file's folder.
# A change takes effect when the file is saved, unless the key is marked (restart).

# Where Applications, AppProjects, their Secrets and argocd-cm live. (restart)
namespace: argocd

# Further namespaces whose Applications are reconciled, as globs or /regular expressions/. (restart)
#applicationNamespaces: ['team-*']

# The address of /metrics, /healthz, /readyz and /api/webhook. ":8080" means every interface. (restart)
listen: 127.0.0.1:8080

# Who may use the page and the API. docs/security.md has the details.
server:
  # Where people reach the page. Other host names are refused. The default is argocd-cm's url and additionalUrls.
  #url: https://windlass.example.com
  #additionalUrls: [https://windlass.internal.example.com]
  # true asks for a sign-in on loopback too.
  requireSignIn: false
  # The key of the cookies: 32 characters or more, the same on every replica.
  #sessionKeyFile: secrets/session-key
  # How long a sign-in holds. The default is as long as the provider's ID token.
  #sessionDuration: 8h
  # With this, the port speaks only HTTPS.
  #tls:
  #  certFile: secrets/tls.crt
  #  keyFile: secrets/tls.key
  # The OpenID provider, at which <url>/auth/callback is registered. The default is argocd-cm's oidc.config.
  #oidc:
  #  issuer: https://id.example.com
  #  clientID: windlass
  #  clientSecretFile: secrets/password
  #  scopes: [openid, profile, email, groups]
  #  caFile: id-ca.pem

# Holds repositories, charts and rendered output, and may be deleted. The default is windlass/<namespace> in your cache
# folder. (restart)
#cacheDir: /var/cache/windlass

# sync, or observe: report, and write nothing to the cluster. (restart)
mode: sync

# standby: one replica does all the work. active: the apps are spread over all of them. (restart)
replicas: standby

log:
  # text or json. (restart)
  format: text
  # error, warn, info, debug or trace.
  level: info

git:
  # The time from one successful poll of a repository to the next, or manual: fetch only on a webhook or a refresh.
  pollInterval: 60s
  # The limit for one listing of refs or one fetch.
  timeout: 90s
  # The folders in which any Application may name a local repository. Those under `applications` need no entry.
  #localRoots: [/srv/git]
  # The keys of SSH servers, in OpenSSH's format.
  #knownHostsFile: known_hosts
  # Each entry has a `url` for one repository, or a `urlPrefix` for many.
  #credentials:
  #  - urlPrefix: https://git.example.com/ops/
  #    username: deploy
  #    passwordFile: secrets/password # a password or an access token
  #  - url: git@git.example.com:ops/platform.git
  #    sshKeyFile: secrets/id_ed25519
  #  - urlPrefix: https://git.internal.example.com/
  #    bearerTokenFile: secrets/token
  #    caFile: secrets/ca.pem
  #    clientCertFile: secrets/client.pem
  #    clientKeyFile: secrets/client.key
  #    insecure: false # true skips the check of the server's certificate or host key
  #    proxy: http://proxy.example.com:3128
  #    noProxy: .cluster.local
  #  - urlPrefix: https://github.example.com/acme/
  #    githubApp:
  #      id: 1234
  #      installationId: 5678 # looked up if left out
  #      privateKeyFile: secrets/app.pem
  #      apiUrl: https://github.example.com/api/v3 # only for GitHub Enterprise

# Helm, Kustomize and Jsonnet. What is not set here comes from argocd-cm, if it is set there.
render:
  # The limit for one render.
  timeout: 90s
  # The memory that a tool may take.
  memoryMiB: 2048
  helm:
    # A path, or a name to look for on PATH.
    #path: helm
    # What a source's helm.version may name. v3 and v4 mean the Helm above unless they are listed.
    #versions:
    #  v3: {path: /opt/helm3/helm}
    # The URL schemes that a value file may have. The default is http and https.
    #valuesFileSchemes: [https, secrets]
  kustomize:
    #path: kustomize
    # Added to every `kustomize build`.
    #buildOptions: [--enable-helm]
    # What a source's kustomize.version may name.
    #versions:
    #  v4.5.7: {path: /opt/kustomize4/kustomize, buildOptions: [--load-restrictor=LoadRestrictionsNone]}
  # What a tool may have beyond its inputs. Whoever can push to a matching app's repository can use all of it.
  #grants:
  #  - tool: kustomize # or helm
  #    projects: [platform] # globs; all projects if left out
  #    apps: ['db-*'] # globs; all apps if left out
  #    env: [SOPS_AGE_KEY_FILE=/etc/sops/age.txt] # a bare NAME has the daemon's own value
  #    paths: [/etc/sops] # may be read and run
  #    execPlugins: [ksops] # '*' allows any program, the repository's own too
  #    network: false

webhook:
  # The secret that pushes to /api/webhook must be signed with.
  #secretFile: secrets/webhook

# docs/notifications.md has the occasions and the guarantees.
notifications:
  # Write Kubernetes Events on Applications and sets.
  events: true
  #slack:
  #  - name: on-call
  #    urlFile: secrets/url
  #    occasions: [held, syncFailed, error, degraded, drift, recovered, deployed]
  #    projects: [production]
  #    apps: ['shop-*']
  #    caFile: secrets/ca.pem
  #webhooks:
  #  - name: audit
  #    urlFile: secrets/url
  #    secretFile: secrets/signing-key # from `openssl rand -base64 32`
  #    occasions: [syncStarted, syncSucceeded, syncFailed, healed]
  #    projects: ['*']
  #    apps: ['*']
  #    caFile: secrets/ca.pem
  #commitStatuses:
  #  - name: gitlab
  #    service: gitlab # or github, gitea
  #    url: https://git.example.com
  #    sshHost: ssh.git.example.com
  #    repositories: [ops/*]
  #    tokenFile: secrets/token
  #    context: windlass/production
  #    projects: ['*']
  #    apps: ['*']
  #    caFile: secrets/ca.pem
  #  - name: github
  #    service: github
  #    repositories: [acme/platform]
  #    githubApp:
  #      id: 1234
  #      installationId: 5678 # looked up if left out
  #      privateKeyFile: secrets/app.pem

plugins:
  # Where sidecars make their sockets. The default is $ARGOCD_PLUGINSOCKFILEPATH, or else this.
  #socketDir: /home/argocd/cmp-server/plugins
  # How many calls one plugin gets at a time.
  concurrency: 4
  # Send a plugin only what an app's manifest-generate-paths names, and not the whole repository.
  sendOnlyGeneratePaths: false
  # The daemon's own Deployment. If set, it gets a sidecar for each ConfigManagementPlugin in the namespace.
  #deployment: windlass

# Other clusters, beside those in Argo CD's cluster Secrets.
clusters:
  # The commands that a cluster Secret may have the daemon run.
  #execProviders: [aws]
  # The namespaces whose Clusters of Cluster API become destinations. Each is a glob, and [] means none.
  clusterApiNamespaces: ['*']
  #contexts:
  #  - kubeconfigFile: secrets/kubeconfig
  #    context: staging-admin # the file's current one if left out
  #    name: staging # what a destination calls it; the context's name if left out
  #    namespaces: [shop] # the whole cluster if left out
  #    labels: {tier: staging} # what a set's cluster generator selects by
  #    clusterResources: false # with a list of namespaces, whether objects that have none are managed too

sync:
  # The limit for one try of a sync, with its waves and hooks. An app's windlass.dev/sync-timeout overrides it.
  timeout: 1h
  # An Application in one wave has to be synced and healthy before the next wave begins.
  waitForChildApps: true

health:
  # Lua checks, laid out as <group>/<Kind>/health.lua. Those in argocd-cm come first, and then these in order.
  #scripts:
  #  - folder: .
  #  - {repoURL: https://git.example.com/ops/checks.git, targetRevision: main, path: health}

# A prune that passes both limits is held until `windlass confirm APP`.
prune:
  # It would take more than this share of the app's objects. 100 turns this hold off.
  holdOverPercent: 50
  # It would take at least this many objects.
  holdAtLeast: 10

applicationSets:
  # A result that drops more than this share of a set's apps, and at least this many, is held for `windlass confirm`.
  holdOverPercent: 50
  holdAtLeast: 5
  # The hosts that generators may ask over HTTP, and the Secrets that they may send there. Each is a glob.
  #allowedHosts: [api.github.com]
  #allowedSecrets: [github-token]
  # What a project that comes from a parameter may be. Any, if left out.
  #allowedProjects: [team-*]
  # Those of applicationNamespaces whose sets are acted on.
  #namespaces: [team-*]
  # Whether * in a git generator's file pattern stays in one folder.
  #newGitFileGlobbing: true
  # Whether a git generator finds folders that start with a dot.
  #includeHiddenDirectories: true

# Brokers, instances and bindings: see docs/services.md. While it is off, it installs and watches nothing.
services:
  enabled: false
  # Those whose instances and bindings are acted on. Each is a glob.
  namespaces: ['*']
  # For one call to a broker.
  timeout: 60s

drift:
  # What a field means that someone added by hand: report, or outOfSync to count it as a difference too.
  additions: report
  # The field managers whose additions are not reported.
  #ignoreManagers: [my-operator]

# Who may change the objects of an app with windlass.dev/protect, besides the daemon and Kubernetes' own controllers.
protection:
  # User names. A final * stands for any rest.
  #controllers: ['system:serviceaccount:cert-manager:*']
  breakGlassGroup: windlass:break-glass

readiness:
  # /readyz waits until these apps are synced and healthy.
  #apps: [platform]

# The roots. The daemon keeps an Application for each. Beside name, labels and annotations, an entry takes every key
# of an Application's spec.
#applications:
#  - name: platform
#    labels: {team: ops}
#    annotations: {example.com/owner: ops}
#    project: default
#    source:
#      repoURL: https://git.example.com/ops/platform.git # or a local repository, such as ./platform
#      targetRevision: main
#      path: apps
#    destination: {namespace: platform}
#    syncPolicy:
#      automated: {prune: true, selfHeal: true}
#      syncOptions: [CreateNamespace=true]
