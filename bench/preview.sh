#!/usr/bin/env bash
# Times the expansion of 1,000 apps, and the plan of a change to one of them. See docs/performance.md.
# Usage: bench/preview.sh WINDLASS
set -euo pipefail
windlass=$(realpath "$1")
for tool in kustomize helm; do PATH=$(dirname "$("$windlass" sandbox locate "$tool")"):$PATH; done
examples=$(realpath "$(dirname "$0")/../examples")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/repo"
cd "$work/repo"

commit() {
    git add .
    git -c user.name=bench -c user.email=bench@example.com commit --quiet --message="$1"
}

# The median of three runs. The last line of a plan is its summary.
measure() {
    local label=$1 expected=$2 began
    shift 2
    for _ in 1 2 3; do
        began=$(date +%s%N)
        "$@" >../output || [[ $? == 1 ]]
        echo "$((($(date +%s%N) - began) / 1000000)) ms: $label"
        grep --quiet --line-regexp "$expected" ../output
    done | sort -n | sed -n 2p
}

git init --quiet --initial-branch=main
for tool in plain kustomize helm; do
    mkdir "$tool"
    for app in app-{1..1000}; do
        folder=$tool/$app
        case $tool in
        plain) mkdir "$folder" && cp "$examples/kustomize/base/deployment.yaml" "$folder" ;;
        kustomize)
            cp -R "$examples/kustomize/base" "$folder"
            echo 'resources: [deployment.yaml, bench.yaml]' >"$folder/kustomization.yaml"
            ;;
        helm) cp -R "$examples/helm" "$folder" && folder+=/templates ;;
        esac
        echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: bench}, data: {app: $app}}" >"$folder/bench.yaml"
    done
    echo "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: $tool, namespace: argocd}
spec:
  goTemplate: true
  generators: [{git: {repoURL: $PWD, revision: HEAD, directories: [{path: '$tool/*'}]}}]
  template:
    metadata: {name: '{{ .path.basename }}'}
    spec:
      project: default
      source: {repoURL: $PWD, path: '{{ .path.path }}'}
      destination: {name: in-cluster, namespace: '{{ .path.basename | lower }}'}" >"$tool.yaml"
done
commit apps
sed -i 's/app: app-500/app: changed/' {plain,kustomize}/app-500/bench.yaml helm/app-500/templates/bench.yaml
commit change
git gc --quiet

measure 'expand 1,000 apps' '  name: app-1000' "$windlass" expand plain.yaml
# The chart has a random password, which counts as altered too.
for tool in plain kustomize helm; do
    measure "plan a change to one of 1,000 $tool apps" 'Plan: [12] to alter' "$windlass" plan --base HEAD~1 "$tool.yaml"
done
