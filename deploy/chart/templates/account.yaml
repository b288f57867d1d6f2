apiVersion: v1
kind: ServiceAccount
{{ include "windlass.metadata" . }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "windlass.name" . }}
  labels:
    {{ include "windlass.label" . }}
rules:
{{- if eq .Values.mode "observe" }}
  - {apiGroups: ['*'], resources: ['*'], verbs: [list, watch]}
  # `get` on every resource would also open pods/exec and nodes/proxy, which run commands.
  - apiGroups: ['']
    resources: [configmaps, namespaces, nodes, persistentvolumeclaims, pods, pods/log, secrets, serviceaccounts, services]
    verbs: [get]
  - apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apps
      - argoproj.io
      - autoscaling
      - batch
      - coordination.k8s.io
      - networking.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - windlass.dev
    resources: ['*']
    verbs: [get]
  # These ask whose a token is and what it may do. Nothing is stored.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- else }}
  # An app may hold any object, roles included. AppProjects narrow what each app may do.
  - {apiGroups: ['*'], resources: ['*'], verbs: ['*']}
  - {nonResourceURLs: ['*'], verbs: ['*']}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "windlass.name" . }}
  labels:
    {{ include "windlass.label" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "windlass.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "windlass.name" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
