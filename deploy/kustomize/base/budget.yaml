# One Pod may always go, and so may any that is not ready, so a drain is never stuck on this.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: windlass}
