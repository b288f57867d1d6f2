# Has probes and scrapes use HTTPS, with the Secret windlass-tls. List it after ../monitoring, and add to the config:
#
#   server:
#     tls: {certFile: tls.crt, keyFile: tls.key}
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: windlass}
      spec:
        template:
          spec:
            containers:
              - name: windlass
                readinessProbe: {httpGet: {scheme: HTTPS}}
                livenessProbe: {httpGet: {scheme: HTTPS}}
  - target: {kind: ServiceMonitor, name: windlass}
    patch: |
      - {op: replace, path: /spec/endpoints/0/scheme, value: https}
      - op: add
        path: /spec/endpoints/0/tlsConfig
        value:
          serverName: windlass.argocd.svc
          ca: {secret: {name: windlass-tls, key: ca.crt}}
