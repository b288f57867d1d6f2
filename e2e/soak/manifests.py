"""The apps, their objects, and the files that stand for them."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from cluster import manifest
from judge import Content
from repository import Files
from system import Json

NAMESPACE = "soak"
APPLICATIONS = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"
COLLECTIONS = {
    "configmaps": f"/api/v1/namespaces/{NAMESPACE}/configmaps",
    "secrets": f"/api/v1/namespaces/{NAMESPACE}/secrets",
    "deployments": f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments",
}
HOOKS = {"jobs": f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs", "pods": f"/api/v1/namespaces/{NAMESPACE}/pods"}
VALUE, HOOK, TRACKING = "soak/value", "soak/hook", "argocd.argoproj.io/tracking-id"
STYLES = ["plain", "hooks", "plugin", "kustomize", "directory"]
PHASES = ["PreSync", "Sync", "PostSync"]

# It prints slowly, so that a kill finds it half way.
PLUGIN = manifest(
    "argoproj.io/v1alpha1",
    "ConfigManagementPlugin",
    "",
    "soak",
    spec={
        "discover": {"fileName": "plugged"},
        "reads": ["."],
        "generate": {"command": ["sh", "-ec", "for file in *.*; do cat $file; echo ---; sleep 0.05; done"]},
    },
)


@dataclass(frozen=True)
class Entry:
    app: str
    value: int
    file: int


# By `<resource>/<name>`.
Tree = Mapping[str, Entry]


def app_names(count: int) -> list[str]:
    return [f"{STYLES[number % len(STYLES)]}-{number}" for number in range(count)]


def style(app: str) -> str:
    return app.partition("-")[0]


def path_of(key: str) -> str:
    resource, name = key.split("/")
    return f"{COLLECTIONS[resource]}/{name}"


def app_of(body: Json) -> str:
    return str(body["metadata"].get("annotations", {}).get(TRACKING, "")).partition(":")[0]


def application(app: str, url: str) -> Json:
    source: Json = {"repoURL": url, "path": app} | ({"directory": {"recurse": True}} if "directory" in app else {})
    # An app that has used up its retries waits for a person, by design.
    retry = {"limit": 100, "backoff": {"duration": "1s", "factor": 2, "maxDuration": "10s"}, "refresh": True}
    spec = {
        "project": "default",
        "source": source,
        "destination": {"server": "https://kubernetes.default.svc", "namespace": NAMESPACE},
        "syncPolicy": {"automated": {"prune": True, "selfHeal": True}, "retry": retry},
    }
    return manifest("argoproj.io/v1alpha1", "Application", "argocd", app, spec=spec)


def payload(key: str, value: str) -> Json:
    """The part of an object that holds its value. It serves as a merge patch too."""
    if key.startswith("deployments/"):
        return {"spec": {"template": {"metadata": {"annotations": {VALUE: value}}}}}
    return {"data": {"value": base64.b64encode(value.encode()).decode() if key.startswith("secrets/") else value}}


def value_of(key: str, body: Json) -> str:
    if key.startswith("deployments/"):
        return str(body["spec"]["template"]["metadata"].get("annotations", {}).get(VALUE, ""))
    text = str(body.get("data", {}).get("value", ""))
    return base64.b64decode(text).decode() if key.startswith("secrets/") else text


def _pod(restart: str) -> Json:
    return {"restartPolicy": restart, "containers": [{"name": "main", "image": "none"}]}


def _object(key: str, entry: Entry) -> Json:
    resource, name = key.split("/")
    version, kind = {"configmaps": ("v1", "ConfigMap"), "secrets": ("v1", "Secret")}.get(
        resource, ("apps/v1", "Deployment")
    )
    body = manifest(version, kind, "", name, **payload(key, str(entry.value)))
    body["metadata"]["labels"] = {"soak": "object"}
    if style(entry.app) == "hooks":
        body["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": str(entry.file % 3)}
    if kind == "Deployment":
        body["spec"] |= {"selector": {"matchLabels": {"of": name}}, "revisionHistoryLimit": 1}
        body["spec"]["template"]["metadata"]["labels"] = {"of": name}
        body["spec"]["template"]["spec"] = _pod("Always")
    return body


def _hook(app: str, phase: str, value: str) -> Json:
    """A Job that stays, and two Pods that go once they have succeeded, one of them with a generated name."""
    name = f"{app}-{phase.lower()}"
    notes = {"argocd.argoproj.io/hook": phase, VALUE: value, HOOK: name}
    if phase != "PreSync":
        notes["argocd.argoproj.io/hook-delete-policy"] = "HookSucceeded"
    metadata = ({"generateName": f"{name}-"} if phase == "Sync" else {"name": name}) | {"annotations": notes}
    if phase != "PreSync":
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _pod("Never")}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {"template": {"spec": _pod("Never")}},
    }


def lay_out(tree: Tree) -> tuple[Files, dict[str, Content]]:
    """The repository's files, and what they ask for, hooks included."""
    folders: dict[str, Files] = defaultdict(dict)
    contents = {key: Content(entry.app, str(entry.value)) for key, entry in tree.items()}
    for key, entry in tree.items():
        # Read as a plain folder, a plugin's app would lose some of its objects, which no guard on emptiness stops.
        ending = "part" if style(entry.app) == "plugin" and entry.file % 2 else "yaml"
        folders[entry.app][f"{entry.file}.{ending}"] = json.dumps(_object(key, entry)) + "\n"
    for app, folder in folders.items():
        if style(app) == "plugin":
            folder["plugged"] = ""
        elif style(app) == "kustomize":
            folder["kustomization.yaml"] = json.dumps({"resources": sorted(folder)})
        elif style(app) == "hooks":
            # So that a hook tells which manifests it runs for.
            digest = hashlib.sha256(json.dumps(folder, sort_keys=True).encode()).hexdigest()[:12]
            for phase in PHASES:
                folder[f"{phase}.yaml"] = json.dumps(_hook(app, phase, digest))
                contents[f"hooks/{app}-{phase.lower()}"] = Content(app, digest)
    return {f"{app}/{name}": text for app, folder in folders.items() for name, text in folder.items()}, contents
