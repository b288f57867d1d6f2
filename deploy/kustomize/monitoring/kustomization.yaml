# For the Prometheus Operator, whose CRDs have to be installed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [monitor.yaml, rules.yaml]
