apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass
---
# An app may hold any object, roles included. AppProjects narrow what each app may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass
rules:
  - {apiGroups: ['*'], resources: ['*'], verbs: ['*']}
  - {nonResourceURLs: ['*'], verbs: ['*']}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass}
subjects:
  - {kind: ServiceAccount, name: windlass}
