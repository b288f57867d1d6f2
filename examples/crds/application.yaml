# A CRD and one of its objects, which only the daemon's user may change: see docs/protection.md.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: backups
  namespace: argocd
  annotations:
    windlass.dev/protect: "true"
spec:
  project: default
  source:
    repoURL: https://git.example.com/ops/windlass.git
    targetRevision: HEAD
    path: examples/crds/backups
  destination: {name: in-cluster, namespace: backups}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
