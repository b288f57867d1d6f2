# Windlass, only looking. The API server refuses it every write, whatever its config says.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argocd
resources: [../base]
configMapGenerator:
  - {name: windlass, behavior: replace, files: [windlass.yaml]}
patches:
  - path: role.yaml
  - target: {kind: Deployment, name: windlass}
    patch: |
      - {op: replace, path: /spec/replicas, value: 1}
      - {op: replace, path: /spec/template/metadata/annotations/windlass.dev~1mode, value: observe}
