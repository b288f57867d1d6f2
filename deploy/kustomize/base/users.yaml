# For people and scripts that come with a Kubernetes token. Nobody is bound to these.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-viewer
rules:
  - {apiGroups: [argoproj.io], resources: [applications, applicationsets, appprojects], verbs: [get, list, watch]}
  - {apiGroups: [windlass.dev], resources: [applicationstates, applicationsetstates], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-operator
rules:
  - {apiGroups: [argoproj.io], resources: [applications, applicationsets, appprojects], verbs: [get, list, watch]}
  - {apiGroups: [windlass.dev], resources: [applicationstates, applicationsetstates], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [applications/logs], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [applications, applications/sync, applicationsets], verbs: [patch]}
  - {apiGroups: [windlass.dev], resources: [applicationstates, applicationsetstates], verbs: [create, patch]}
