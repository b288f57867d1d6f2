{{- $name := .Release.Name }}
{{- /* A template cannot be changed, so each version has its own. The old one is pruned once nothing uses it. */}}
{{- $hosts := printf "%s-%s" $name .Values.version }}
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: {{ $name }}
  labels: {addons: standard}
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: {{ $name }}}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerCluster, name: {{ $name }}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerCluster
metadata:
  name: {{ $name }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{ $hosts }}
spec:
  template:
    spec:
      customImage: kindest/node:{{ .Values.version }}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: {{ $name }}
spec:
  replicas: 3
  version: {{ .Values.version }}
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerMachineTemplate, name: {{ $hosts }}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{ $name }}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{ $name }}
spec:
  clusterName: {{ $name }}
  replicas: {{ .Values.workers }}
  selector:
    matchLabels: {pool: {{ $name }}}
  template:
    metadata:
      labels: {pool: {{ $name }}}
    spec:
      clusterName: {{ $name }}
      version: {{ .Values.version }}
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: {{ $name }}}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DockerMachineTemplate, name: {{ $hosts }}}
