"""Sets the cluster beside git. The objects are read for themselves, whatever the daemon says of them."""

from collections.abc import Iterator

from author import Author
from judge import Content
from manifests import APPLICATIONS, COLLECTIONS, HOOKS, app_of, value_of
from plane import Plane


def differences(plane: Plane, author: Author) -> Iterator[str]:
    live = {}
    for resource, path in COLLECTIONS.items():
        for body in plane.get(f"{path}?labelSelector=soak")["items"]:
            key = f"{resource}/{body['metadata']['name']}"
            live[key] = Content(app_of(body), value_of(key, body))
    wanted = {key: Content(entry.app, str(entry.value)) for key, entry in author.tree.items()}
    for key in sorted(live.keys() | wanted.keys()):
        if live.get(key) != wanted.get(key):
            yield f"{key} is {live.get(key)}, and git has {wanted.get(key)}"
    for app in plane.get(APPLICATIONS)["items"]:
        status = app.get("status", {})
        sync, operation = status.get("sync", {}), status.get("operationState", {})
        errors = [it["message"] for it in status.get("conditions", []) if it["type"].endswith("Error")]
        found = (sync.get("status"), sync.get("revision"), status.get("health", {}).get("status"), errors)
        if found != ("Synced", author.head, "Healthy", []) or operation.get("phase") == "Running":
            yield f"{app['metadata']['name']} is {found}; {operation.get('phase')}: {operation.get('message')}"
    for hook in (it["metadata"] for path in HOOKS.values() for it in plane.get(path)["items"]):
        if hook.get("finalizers"):
            yield f"{hook['name']} still has a finalizer"
