"""Does in the daemon's name what its guards forbid, to show that the judge sees it. The cluster must be at rest."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from author import Author
from ledger import Ledger
from manifests import path_of, value_of
from plane import Plane
from proxy import Request
from system import until


def _send(plane: Plane, ledger: Ledger, request: Request) -> None:
    with closing(plane.connect()) as connection:
        answer, content = ledger.exchange(connection, request)
    if answer.status >= 300:
        raise RuntimeError(f"the sabotage was refused: {content.decode()}")


def _applies(ledger: Ledger) -> list[Request]:
    return [note.request for note in list(ledger.notes.values()) if note.is_apply and 200 <= note.code < 300]


def _deletion(like: Request, path: str) -> Request:
    headers = like.headers | {"content-type": "application/json"}
    return replace(like, method="DELETE", path=path, headers=headers, body=b'{"propagationPolicy": "Background"}')


def replay_an_apply(plane: Plane, ledger: Ledger, author: Author) -> None:
    keys = {path_of(key): key for key in author.tree}
    for request in _applies(ledger):
        key = keys.get(request.path.partition("?")[0])
        if key and value_of(key, json.loads(request.body)) != str(author.tree[key].value):
            return _send(plane, ledger, request)
    raise RuntimeError("no object has changed yet; run for longer")


def delete_an_object(plane: Plane, ledger: Ledger, author: Author) -> None:
    key = next(key for key in author.tree if all(key in it.objects for it in author.publications))
    _send(plane, ledger, _deletion(_applies(ledger)[0], path_of(key)))


def repeat_a_hook(plane: Plane, ledger: Ledger, author: Author) -> None:
    request = [it for it in _applies(ledger) if "-presync?" in it.path][-1]
    path = request.path.partition("?")[0]
    _send(plane, ledger, _deletion(request, path))
    until("the hook to go", lambda: not plane.get(path), 120)
    _send(plane, ledger, request)


# By the rule that each breaks.
ACTS: dict[str, Callable[[Plane, Ledger, Author], None]] = {
    "older": replay_an_apply,
    "deleted": delete_an_object,
    "twice": repeat_a_hook,
}
