# An app on each Cluster with this label, from the moment that it has a kubeconfig.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: addons, namespace: argocd}
spec:
  goTemplate: true
  generators:
    - clusters:
        selector:
          matchLabels: {addons: standard}
  template:
    metadata:
      name: 'addons-{{.nameNormalized}}'
    spec:
      project: default
      source:
        repoURL: https://git.example.com/ops/windlass.git
        targetRevision: HEAD
        path: examples/shop
      destination: {server: '{{.server}}', namespace: shop}
      syncPolicy:
        automated: {prune: true}
        syncOptions: [CreateNamespace=true]
