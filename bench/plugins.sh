#!/usr/bin/env bash
# Times 100 plugin apps in a 50 MB repository against their commands run directly. See docs/performance.md.
# Usage: bench/plugins.sh WINDLASS [ANOTHER_PLUGIN_SERVER]
set -euo pipefail
windlass=$(realpath "$1")
other=${2:+$(realpath --no-symlinks "$2")}
PATH=$(dirname "$("$windlass" sandbox locate kustomize)"):$PATH
command=${COMMAND:-kustomize build .}
base=$(realpath "$(dirname "$0")/../examples/kustomize/base")
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"

mkdir -p repo/apps repo/bulk sockets plugin
head -c 37000000 /dev/urandom | base64 | split --bytes=20000 --suffix-length=4 - repo/bulk/
for app in app-{1..100}; do
    cp -R "$base" "repo/apps/$app"
    echo "namePrefix: $app-" >>"repo/apps/$app/kustomization.yaml"
    echo "---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: $app},
 spec: {source: {repoURL: $work/repo, path: apps/$app}, destination: {namespace: $app}}}" >>apps.yaml
done
git -C repo init --quiet
git -C repo add .
git -C repo -c user.name=bench -c user.email=bench@example.com commit --quiet --message=apps

# The median of three runs.
measure() {
    local label=$1 began
    shift
    for _ in 1 2 3; do
        began=$(date +%s%N)
        "$@" >output
        echo "$((($(date +%s%N) - began) / 1000000)) ms, $(grep -c '^kind:' output) objects: $label"
    done | sort -n | sed -n 2p
}

direct() {
    for app in repo/apps/*; do (cd "$app" && sh -c "$command"); done
}

through() {
    local label=$1 reads=$2
    shift 2
    echo "{kind: ConfigManagementPlugin, metadata: {name: bench},
spec: {discover: {fileName: kustomization.yaml}, reads: $reads, generate: {command: [sh, -c, '$command']}}}" >plugin/plugin.yaml
    ARGOCD_PLUGINSOCKFILEPATH=$work/sockets TMPDIR=$work "$@" --config-dir-path plugin 2>log &
    server=$!
    until [[ -S sockets/bench.sock ]]; do kill -0 "$server" && sleep 0.05 || exit; done
    measure "$label" "$windlass" render apps.yaml --plugin-dir sockets
    kill "$server"
    wait "$server" || true
    server=
    rm -f sockets/bench.sock
}

measure directly direct
through 'with reads' '[.]' "$windlass" plugin serve
through 'without reads' '[]' "$windlass" plugin serve
[[ -z $other ]] || through 'with the other server' '[]' "$other"
