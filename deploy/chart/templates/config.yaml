apiVersion: v1
kind: ConfigMap
{{ include "windlass.metadata" . }}
data:
  windlass.yaml: |
    {{- include "windlass.config" . | nindent 4 }}
