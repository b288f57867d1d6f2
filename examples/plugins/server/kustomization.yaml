# What every sidecar needs from the daemon's Deployment: the server's program, and a folder for sockets.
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
            initContainers:
              - name: plugin-server
                image: replaced-below
                command: [windlass, plugin, install, /var/run/windlass/bin]
                securityContext:
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: {drop: [ALL]}
                volumeMounts:
                  - {name: plugin-server, mountPath: /var/run/windlass/bin}
                  - {name: no-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            containers:
              - name: windlass
                volumeMounts:
                  - {name: plugin-sockets, mountPath: /home/argocd/cmp-server/plugins}
            volumes:
              - {name: plugin-server, emptyDir: {}}
              - {name: plugin-sockets, emptyDir: {}}
              - {name: no-token, emptyDir: {}}
replacements:
  - source: {kind: Deployment, name: windlass, fieldPath: 'spec.template.spec.containers.[name=windlass].image'}
    targets:
      - select: {kind: Deployment, name: windlass}
        fieldPaths: ['spec.template.spec.initContainers.[name=plugin-server].image']
