{{- /* For people and scripts that come with a Kubernetes token. Nobody is bound to these. */}}
{{- if .Values.rbac.create }}
{{- range $role := list "viewer" "operator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "windlass.name" $ }}-{{ $role }}
  namespace: {{ include "windlass.home" $ | quote }}
  labels:
    {{ include "windlass.label" $ }}
rules:
  - {apiGroups: [argoproj.io], resources: [applications, applicationsets, appprojects], verbs: [get, list, watch]}
  - {apiGroups: [windlass.dev], resources: [applicationstates, applicationsetstates], verbs: [get, list, watch]}
  {{- if eq $role "operator" }}
  - {apiGroups: [argoproj.io], resources: [applications/logs], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [applications, applications/sync, applicationsets], verbs: [patch]}
  - {apiGroups: [windlass.dev], resources: [applicationstates, applicationsetstates], verbs: [create, patch]}
  {{- end }}
{{- end }}
{{- end }}
