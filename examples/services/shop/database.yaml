apiVersion: windlass.dev/v1alpha1
kind: ServiceInstance
metadata:
  name: orders
spec:
  service: postgresql
  plan: small
  parameters:
    connections: 20
---
# It writes the Secret orders-database.
apiVersion: windlass.dev/v1alpha1
kind: ServiceBinding
metadata:
  name: orders-database
spec:
  instanceRef: {name: orders}
