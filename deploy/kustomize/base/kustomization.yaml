# Windlass, syncing. Beside a running Argo CD, start with ../observe.
#
# There is no Namespace or CRD here, so that deleting these objects takes no app with them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# To change this, change it in windlass.yaml too, or the daemon still syncs the apps in argocd.
namespace: argocd
labels:
  # Not app.kubernetes.io/instance, which Argo CD may read as its own tracking label.
  - pairs: {app.kubernetes.io/name: windlass}
resources: [account.yaml, users.yaml, deployment.yaml, service.yaml, budget.yaml]
configMapGenerator:
  - name: windlass
    files: [windlass.yaml]
    # The daemon reloads its config, so a change needs no new Pods.
    options: {disableNameSuffixHash: true}
