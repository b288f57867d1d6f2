{{- /* One Pod may always go, and so may any that is not ready, so a drain is never stuck on this. */}}
{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "windlass.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{ include "windlass.label" . }}
{{- end }}
