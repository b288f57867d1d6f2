# Every replica serves the page and takes webhooks.
apiVersion: v1
kind: Service
metadata:
  name: windlass
spec:
  type: ClusterIP
  selector: {app.kubernetes.io/name: windlass}
  ports:
    - {name: web, port: 8080, targetPort: web}
