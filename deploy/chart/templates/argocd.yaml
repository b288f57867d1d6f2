{{- /* Two controllers on one app undo each other's work. Only install and upgrade can look; `helm template` cannot. */}}
{{- if and (eq .Values.mode "sync") (ne (include "windlass.replicas" .) "0") }}
  {{- $home := include "windlass.home" . }}
  {{- range $kind := list "StatefulSet" "Deployment" }}
    {{- range (lookup "apps/v1" $kind $home "").items }}
      {{- $component := dig "metadata" "labels" "app.kubernetes.io/component" "" . }}
      {{- if and (has $component (list "application-controller" "applicationset-controller")) .spec.replicas }}
        {{- fail (printf "Argo CD is running in %s, and would fight Windlass over its apps. Use --set mode=observe, or first run: kubectl -n %s scale %s/%s --replicas=0" $home $home (lower $kind) .metadata.name) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
