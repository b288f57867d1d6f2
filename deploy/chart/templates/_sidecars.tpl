{{/* The containers, volumes and annotations that the value `sidecars` adds to the Pod. */}}
{{- define "windlass.sidecars" -}}
{{- $containers := list }}
{{- $annotations := dict }}
{{- $volumes := list (dict "name" "plugin-server" "emptyDir" dict) (dict "name" "no-token" "emptyDir" dict) }}
{{- /* The API server mounts the daemon's token only where a container has nothing at this path. */}}
{{- $noToken := dict "name" "no-token" "mountPath" "/var/run/secrets/kubernetes.io/serviceaccount" "readOnly" true }}
{{- $server := dict "name" "plugin-server" "mountPath" "/var/run/windlass/bin" }}
{{- range $name, $sidecar := .Values.sidecars }}
  {{- if has $name (list "windlass" "plugin-server") }}
    {{- fail (printf "sidecars.%s: the Pod has a container of that name; choose another" $name) }}
  {{- end }}
  {{- $sockets := dict "name" "plugin-sockets" "mountPath" "/home/argocd/cmp-server/plugins" }}
  {{- $tmp := dict "name" (printf "%s-tmp" $name) "mountPath" "/tmp" }}
  {{- $mounts := list (merge (dict "readOnly" true) $server) $sockets $tmp $noToken }}
  {{- $volumes = append $volumes (dict "name" $tmp.name "emptyDir" dict) }}
  {{- with $sidecar.plugin }}
    {{- /* From an annotation, so that a change rolls the Pod: the server reads the file once. */}}
    {{- $key := printf "sidecar.windlass.dev/%s" $name }}
    {{- $file := dict "apiVersion" "argoproj.io/v1alpha1" "kind" "ConfigManagementPlugin" "metadata" (dict "name" $name) "spec" . }}
    {{- $_ := set $annotations $key (toJson $file) }}
    {{- $item := dict "path" "plugin.yaml" "fieldRef" (dict "fieldPath" (printf "metadata.annotations['%s']" $key)) }}
    {{- $volumes = append $volumes (dict "name" (printf "%s-config" $name) "downwardAPI" (dict "items" (list $item))) }}
    {{- $mounts = append $mounts (dict "name" (printf "%s-config" $name) "mountPath" "/home/argocd/cmp-server/config") }}
  {{- end }}
  {{- $env := list (dict "name" "HOME" "value" "/tmp") }}
  {{- range $sidecar.env }}{{ if eq .name "HOME" }}{{ $env = list }}{{ end }}{{ end }}
  {{- $container := dict "name" $name "command" (list "/var/run/windlass/bin/windlass" "plugin" "serve") }}
  {{- $_ := set $container "securityContext" (deepCopy ($.Values.securityContext | default dict)) }}
  {{- $container = mergeOverwrite $container (omit $sidecar "plugin") }}
  {{- $_ := set $container "env" (concat $env ($sidecar.env | default list)) }}
  {{- $_ := set $container "volumeMounts" (concat $mounts ($sidecar.volumeMounts | default list)) }}
  {{- $containers = append $containers $container }}
{{- end }}
{{- if $containers }}
annotations: {{ toJson $annotations }}
containers: {{ toJson $containers }}
volumes: {{ toJson $volumes }}
initContainers:
  - name: plugin-server
    image: {{ include "windlass.image" . | quote }}
    {{- with .Values.image.pullPolicy }}
    imagePullPolicy: {{ . }}
    {{- end }}
    args: [plugin, install, {{ $server.mountPath }}]
    resources: {{ toJson .Values.resources }}
    securityContext: {{ toJson .Values.securityContext }}
    volumeMounts: {{ toJson (list $server $noToken) }}
{{- end }}
{{- end }}
