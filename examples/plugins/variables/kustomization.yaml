# Adds this plugin to the Deployment `windlass`. List this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../server]
configMapGenerator:
  - {name: plugin-variables, files: [plugin.yaml]}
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
              - name: variables
                image: busybox:1.37
                command: [/var/run/windlass/bin/windlass, plugin, serve]
                env: [{name: HOME, value: /tmp}]
                # The daemon can use a socket only if it runs as the same user.
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 999
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: {drop: [ALL]}
                volumeMounts:
                  - {name: plugin-server, mountPath: /var/run/windlass/bin, readOnly: true}
                  - {name: plugin-sockets, mountPath: /home/argocd/cmp-server/plugins}
                  - {name: variables-config, mountPath: /home/argocd/cmp-server/config}
                  - {name: variables-tmp, mountPath: /tmp}
                  # Keeps the daemon's token out of this container.
                  - {name: no-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            volumes:
              - {name: variables-config, configMap: {name: plugin-variables}}
              - {name: variables-tmp, emptyDir: {}}
