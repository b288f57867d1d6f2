# Two clusters from one chart. A new version in its values.yaml upgrades staging, and then production.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: clusters, namespace: argocd}
spec:
  goTemplate: true
  generators:
    - list:
        elements: [{name: staging}, {name: production}]
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        - matchExpressions: [{key: stage, operator: In, values: [staging]}]
        - matchExpressions: [{key: stage, operator: In, values: [production]}]
  template:
    metadata:
      name: '{{.name}}'
      labels: {stage: '{{.name}}'}
      # The workers wait for the control plane within one sync.
      annotations: {windlass.dev/sync-timeout: 4h}
    spec:
      project: default
      source:
        repoURL: https://git.example.com/ops/windlass.git
        targetRevision: HEAD
        path: examples/machines/cluster
      destination: {name: in-cluster, namespace: clusters}
      syncPolicy:
        automated: {prune: true}
        syncOptions: [CreateNamespace=true]
