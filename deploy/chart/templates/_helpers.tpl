{{/* It always holds "windlass", which the alert rules look for in the job's name. */}}
{{- define "windlass.name" -}}
{{ ternary .Release.Name (printf "%s-windlass" .Release.Name) (contains "windlass" .Release.Name) }}
{{- end }}

{{/* Not app.kubernetes.io/instance, which Argo CD may read as its own tracking label. */}}
{{- define "windlass.label" -}}
app.kubernetes.io/name: {{ include "windlass.name" . }}
{{- end }}

{{/* Ends within `labels`, so that more can follow. */}}
{{- define "windlass.metadata" -}}
metadata:
  name: {{ include "windlass.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{ include "windlass.label" . }}
{{- end }}

{{/* Where the Applications live. */}}
{{- define "windlass.home" -}}
{{ dig "namespace" .Release.Namespace (.Values.config | default dict) }}
{{- end }}

{{- define "windlass.replicas" -}}
{{ ternary (ternary 1 2 (eq .Values.mode "observe")) .Values.replicaCount (kindIs "invalid" .Values.replicaCount) }}
{{- end }}

{{- define "windlass.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "windlass.config" -}}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- $fixed := dict "mode" .Values.mode "listen" ":8080" "cacheDir" "/var/cache/windlass" }}
{{- range $key, $value := $fixed }}
  {{- if ne (dig $key $value $config | toString) $value }}
    {{- fail (printf "config.%s differs from the chart's %q; remove it%s" $key $value (ternary ", and set the value `mode`" "" (eq $key "mode"))) }}
  {{- end }}
{{- end }}
{{- if hasKey ($config.server | default dict) "tls" }}
  {{- fail "config.server.tls would break the probes; remove it, and set tls.enabled and tls.secretName" }}
{{- end }}
{{- $_ := set $fixed "namespace" (include "windlass.home" .) }}
{{- if .Values.tls.enabled }}
  {{- $_ := set $fixed "server" (dict "tls" (dict "certFile" "tls.crt" "keyFile" "tls.key")) }}
{{- end }}
{{- if and (eq $fixed.namespace .Release.Namespace) (not (hasKey ($config.plugins | default dict) "deployment")) }}
  {{- $_ := set $fixed "plugins" (dict "deployment" (include "windlass.name" .)) }}
{{- end }}
{{- toYaml (mergeOverwrite $config $fixed) }}
{{- end }}

{{/* Empty unless a key that the daemon reads only at its start has been set. */}}
{{- define "windlass.restartHash" -}}
{{- $config := .Values.config | default dict }}
{{- $keys := pick $config "namespace" "applicationNamespaces" "replicas" }}
{{- if ne (dig "format" "text" ($config.log | default dict)) "json" }}
  {{- $_ := set $keys "log" "text" }}
{{- end }}
{{- with $keys }}{{ toJson . | sha256sum | trunc 16 }}{{ end }}
{{- end }}
