# sync, or observe: report only, under a role that cannot write. Beside a running Argo CD, start with observe.
mode: sync

# No image is published. Build deploy/Dockerfile, and name yours here.
image:
  repository: windlass
  # The chart's appVersion if empty.
  tag: ''
  digest: ''
  pullPolicy: ''
imagePullSecrets: []

# 2 if null, or 1 in observe mode. With `config.replicas: active` they share the apps.
replicaCount: null

# The daemon's config file. The chart sets mode, listen, cacheDir and server.tls, and defaults namespace to the
# release's and plugins.deployment to its own.
config:
  log:
    format: json
  render:
    # Well under the container's limit, so that a tool that runs away fails alone.
    memoryMiB: 1024

# Each key of these Secrets becomes a file beside the config, as for `webhook: {secretFile: KEY}`. They may be absent.
secrets: [windlass-secrets]

tls:
  # Serves HTTPS only, with the Secret's tls.crt and tls.key.
  enabled: false
  secretName: windlass-tls

# Plugins, by container name. Each is a container's fields, and under `plugin` the spec of its plugin.yaml.
sidecars: {}
#  tanka:
#    image: grafana/tanka
#    plugin:
#      discover: {fileName: spec.json}
#      generate: {command: [tk, show, ., --dangerous-allow-redirect]}

rbac:
  # With false, bind the service account to a role of your own.
  create: true
serviceAccount:
  annotations: {}

service:
  type: ClusterIP
  port: 8080
  annotations: {}

podDisruptionBudget:
  enabled: true

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # With TLS. If empty, the certificate has to be for <name>.<namespace>.svc, and from the Secret's ca.crt.
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with the dashboard, for Grafana's sidecar to find.
dashboard:
  enabled: false
  labels: {grafana_dashboard: '1'}

resources:
  requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 2Gi}
  # The CPU limit also sets how many tools run at once, and so their memory.
  limits: {cpu: '2', memory: 2Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 999
  runAsGroup: 999
  fsGroup: 999
  seccompProfile: {type: RuntimeDefault}
# For sidecars too.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

nodeSelector: {kubernetes.io/os: linux}
# What lifts these taints may be an app that Windlass has yet to install.
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
# The node labels to spread over, where that is possible.
spreadOver: [kubernetes.io/hostname]
affinity: {}
priorityClassName: ''
# Default uses the node's resolver, for a cluster whose own DNS is not up yet.
dnsPolicy: ''

podLabels: {}
podAnnotations: {}
# Added to the daemon's container.
env: []
volumeMounts: []
# Added to the Pod.
volumes: []
initContainers: []
