{{- $sidecars := include "windlass.sidecars" . | fromYaml }}
{{- $scheme := ternary "HTTPS" "HTTP" .Values.tls.enabled -}}
apiVersion: apps/v1
kind: Deployment
{{ include "windlass.metadata" . }}
spec:
  replicas: {{ include "windlass.replicas" . }}
  strategy:
    type: RollingUpdate
    # A bad config or image then leaves the old Pods at work.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{ include "windlass.label" . }}
  template:
    metadata:
      labels: {{- merge (include "windlass.label" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: windlass
        # The daemon reloads its config, except for the keys that these stand for.
        windlass.dev/mode: {{ .Values.mode }}
        {{- with include "windlass.restartHash" . }}
        windlass.dev/start-config: {{ quote . }}
        {{- end }}
        {{- with merge dict ($sidecars.annotations | default dict) (.Values.podAnnotations | default dict) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "windlass.name" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "dnsPolicy" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - maxSkew: 1
          topologyKey: {{ quote . }}
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{ include "windlass.label" $ }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      {{- end }}
      {{- with concat ($sidecars.initContainers | default list) (.Values.initContainers | default list) }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: windlass
          image: {{ include "windlass.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: [run, --config, /etc/windlass/windlass.yaml]
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: web, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/windlass, readOnly: true}
            - {name: cache, mountPath: /var/cache/windlass}
            - {name: tmp, mountPath: /tmp}
            - {name: plugin-sockets, mountPath: /home/argocd/cmp-server/plugins}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with $sidecars.containers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ include "windlass.name" . }}}
              {{- range append (.Values.secrets | default list) .Values.tls.secretName | uniq }}
              - secret: {name: {{ quote . }}, optional: true}
              {{- end }}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: plugin-sockets, emptyDir: {}}
        {{- with concat ($sidecars.volumes | default list) (.Values.volumes | default list) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
