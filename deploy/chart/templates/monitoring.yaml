{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "windlass.metadata" $ }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{ include "windlass.label" $ }}
  endpoints:
    - port: web
      scheme: {{ ternary "https" "http" $.Values.tls.enabled }}
      interval: {{ .interval }}
      # Keeps an app's own `namespace` label from being renamed.
      honorLabels: true
      {{- if and $.Values.tls.enabled .tlsConfig }}
      tlsConfig: {{- toYaml .tlsConfig | nindent 8 }}
      {{- else if $.Values.tls.enabled }}
      tlsConfig:
        serverName: {{ include "windlass.name" $ }}.{{ $.Release.Namespace }}.svc
        ca: {secret: {name: {{ quote $.Values.tls.secretName }}, key: ca.crt}}
      {{- end }}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "windlass.metadata" . }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "windlass.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{ include "windlass.label" . }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  windlass.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
