namespace: argocd
mode: observe
listen: ':8080'
cacheDir: /var/cache/windlass
log:
  format: json
render:
  # Well under the container's limit, so that a tool that runs away fails alone.
  memoryMiB: 1024
plugins:
  deployment: windlass
