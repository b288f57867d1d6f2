apiVersion: v2
name: windlass
description: A small, fast GitOps sync daemon for Kubernetes that reads Argo CD's manifests
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [gitops, argocd]
