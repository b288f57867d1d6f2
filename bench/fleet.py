"""A monorepo of web apps with four objects each. Of every ten, six are plain, three are overlays and one is a chart."""

import json

from cluster import manifest
from repository import Files
from system import Json

HOME = "argocd"
ARGO = "argoproj.io/v1alpha1"
TEAMS = [f"team-{number}" for number in range(20)]
PATH_HINT = "argocd.argoproj.io/manifest-generate-paths"


def settings(name: str, data: dict[str, str]) -> Json:
    return manifest("v1", "ConfigMap", "", name, data=data)


def workload(name: str) -> list[Json]:
    labels = {"app": name}
    container = {
        "name": "web",
        "image": "registry.example.com/web:1.4.2",
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
    }
    pod = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}}
    deployment = {"replicas": 2, "selector": {"matchLabels": labels}, "template": pod}
    service = {"selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}
    return [
        manifest("v1", "ServiceAccount", "", name),
        manifest("v1", "Service", "", name, spec=service),
        manifest("apps/v1", "Deployment", "", name, spec=deployment),
    ]


def stream(*objects: Json) -> str:
    return "".join(f"---\n{json.dumps(it, indent=1)}\n" for it in objects)


def base(value: str) -> Files:
    return {
        "base/kustomization.yaml": "resources: [workload.yaml, settings.yaml]\n",
        "base/workload.yaml": stream(*workload("web")),
        "base/settings.yaml": stream(settings("web", {"base": value})),
    }


def spec(url: str, path: str, namespace: str, is_tuned: bool) -> Json:
    options = ["Validate=false", "ApplyOutOfSyncOnly=true"] if is_tuned else []
    return {
        "project": "default",
        "source": {"repoURL": url, "targetRevision": "main", "path": path},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
        "syncPolicy": {"automated": {"prune": True, "selfHeal": True}, "syncOptions": options},
    }


class App:
    """Its objects bear its name, and the key `release` of its ConfigMap shows which commit is live."""

    def __init__(self, number: int, tool: str = "plain") -> None:
        self.name, self.team, self.tool = f"app{number}-web", TEAMS[number // 10 % len(TEAMS)], tool
        self.path = f"apps/{self.team}/{self.name}"

    def release(self, value: str) -> Files:
        if self.tool == "helm":
            return {f"{self.path}/values.yaml": stream({"release": value})}
        name = "web" if self.tool == "kustomize" else self.name
        return {f"{self.path}/settings.yaml": stream(settings(name, {"release": value}))}

    def files(self) -> Files:
        if self.tool == "kustomize":
            kustomization = {
                "resources": ["../../../base"],
                "namePrefix": self.name.removesuffix("web"),
                "labels": [{"pairs": {"app": self.name}, "includeSelectors": True}],
                "patches": [{"path": "settings.yaml"}],
            }
            own = {"kustomization.yaml": stream(kustomization)}
        elif self.tool == "helm":
            name = "{{ .Release.Name }}"
            objects = stream(*workload(name), settings(name, {"release": "{{ .Values.release }}"}))
            own = {"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}\n", "templates/all.yaml": objects}
        else:
            own = {"workload.yaml": stream(*workload(self.name))}
        return self.release("0") | {f"{self.path}/{name}": text for name, text in own.items()}

    def application(self, url: str, is_tuned: bool = False) -> Json:
        made = manifest(ARGO, "Application", HOME, self.name, spec=spec(url, self.path, self.team, is_tuned))
        made["metadata"]["annotations"] = {PATH_HINT: "."} if is_tuned else {}
        return made


def plain(count: int) -> list[App]:
    return [App(number) for number in range(count)]


def mixed(count: int) -> list[App]:
    tools = ["plain"] * 6 + ["kustomize"] * 3 + ["helm"]
    return [App(number, tools[number % 10]) for number in range(count)]


def sets(url: str, is_tuned: bool) -> list[Json]:
    """The overlays have a set of their own, so that a tuned contestant's path hints are exact."""

    def one(name: str, hint: str, directories: list[Json]) -> Json:
        template = {
            "metadata": {"name": "{{.path.basename}}", "annotations": {PATH_HINT: hint} if is_tuned else {}},
            "spec": spec(url, "{{.path.path}}", "{{index .path.segments 1}}", is_tuned),
        }
        generator = {"git": {"repoURL": url, "revision": "main", "directories": directories}}
        body = {"goTemplate": True, "generators": [generator], "template": template}
        return manifest(ARGO, "ApplicationSet", HOME, name, spec=body)

    overlays: list[Json] = [{"path": f"apps/*/app*{digit}-web"} for digit in "678"]
    others: list[Json] = [{"path": "apps/*/*"}, *(it | {"exclude": True} for it in overlays)]
    return [one("overlays", ".;/base", overlays), one("others", ".", others)]
