# Adds this plugin to the Deployment `windlass`. List this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../server]
configMapGenerator:
  - {name: plugin-patched-helm, files: [plugin.yaml]}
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
              - name: patched-helm
                image: alpine/k8s:1.34.1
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
                  - {name: patched-helm-config, mountPath: /home/argocd/cmp-server/config}
                  - {name: patched-helm-tmp, mountPath: /tmp}
                  # Keeps the daemon's token out of this container.
                  - {name: no-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            volumes:
              - {name: patched-helm-config, configMap: {name: plugin-patched-helm}}
              - {name: patched-helm-tmp, emptyDir: {}}
