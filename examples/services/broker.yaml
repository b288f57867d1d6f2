# An administrator applies this to the daemon's namespace, beside a Secret with the keys username and password.
apiVersion: windlass.dev/v1alpha1
kind: ServiceBroker
metadata:
  name: databases
spec:
  url: https://broker.example.com
  auth:
    basic:
      secretRef: {name: databases-login}
