"""The API server's audit log: the witness of what was written."""

import json
from dataclasses import dataclass
from pathlib import Path

from addonctl.model.objects import Obj

_WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"]


def policy(quiet: list[str]) -> Obj:
    """Log every request without its body, except the reads of the `quiet` users and the server's own."""
    return {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "users": ["system:apiserver"]},
            {"level": "None", "users": quiet, "verbs": ["get", "list", "watch"]},
            {"level": "Metadata"},
        ],
    }


@dataclass(frozen=True, slots=True)
class Request:
    user: str
    verb: str
    resource: str
    namespace: str
    name: str
    code: int
    uri: str

    @property
    def write(self) -> bool:
        """Whether it asked for a change, granted or not."""
        return self.verb in _WRITE_VERBS and "dryRun=All" not in self.uri


class AuditLog:
    """Reads on from where it last stopped."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = path.stat().st_size

    def read(self) -> list[Request]:
        with self._path.open("rb") as file:
            file.seek(self._position)
            lines = [line for line in file if line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        # The first line is a fragment if the log was opened while the server wrote it.
        return [_request(json.loads(line)) for line in lines if line.startswith(b'{"kind":"Event"')]


def _request(event: Obj) -> Request:
    target = event.get("objectRef", {})
    return Request(
        user=event["user"].get("username", ""),
        verb=event["verb"],
        resource="/".join(filter(None, (target.get("resource"), target.get("subresource")))),
        namespace="" if target.get("resource") == "namespaces" else target.get("namespace", ""),
        name=target.get("name", ""),
        code=event.get("responseStatus", {}).get("code", 0),
        uri=event["requestURI"],
    )
