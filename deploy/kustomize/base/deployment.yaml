apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    # A bad config or image then leaves the old Pods at work.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: windlass}
  template:
    metadata:
      labels: {app.kubernetes.io/name: windlass}
      annotations:
        kubectl.kubernetes.io/default-container: windlass
        # A change of mode needs a restart, and this causes one.
        windlass.dev/mode: sync
    spec:
      serviceAccountName: windlass
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {kubernetes.io/os: linux}
      # What lifts these taints may be an app that Windlass has yet to install.
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: windlass}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: windlass
          # No image is published. Build deploy/Dockerfile, and name yours under `images` in an overlay.
          image: windlass:0.1.0
          args: [run, --config, /etc/windlass/windlass.yaml]
          ports:
            - {name: web, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: HTTP}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 2Gi}
            # The CPU limit also sets how many tools run at once, and so their memory.
            limits: {cpu: '2', memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/windlass, readOnly: true}
            - {name: cache, mountPath: /var/cache/windlass}
            - {name: tmp, mountPath: /tmp}
            - {name: plugin-sockets, mountPath: /home/argocd/cmp-server/plugins}
      volumes:
        # One volume, so that the config names a Secret's key as a file beside it.
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: windlass}
              - secret: {name: windlass-secrets, optional: true}
              - secret: {name: windlass-tls, optional: true}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: plugin-sockets, emptyDir: {}}
