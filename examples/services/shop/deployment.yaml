apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    # After the database and its Secret.
    argocd.argoproj.io/sync-wave: "1"
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: registry.example.com/shop:1.0
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: orders-database, key: uri}
