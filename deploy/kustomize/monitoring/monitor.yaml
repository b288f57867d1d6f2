apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: windlass
  labels: {app.kubernetes.io/name: windlass}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: windlass}
  endpoints:
    # honorLabels keeps an app's own `namespace` label from being renamed.
    - {port: web, scheme: http, interval: 30s, honorLabels: true}
