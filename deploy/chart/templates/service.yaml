apiVersion: v1
kind: Service
{{ include "windlass.metadata" . }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{ include "windlass.label" . }}
  ports:
    - {name: web, port: {{ .Values.service.port }}, targetPort: web}
