"""Finding one cluster and one user by kubectl's rules.

kubernetes-asyncio's own merge takes the last current-context where kubectl takes the first, and may
rewrite the user's file, so it only ever sees the one context that is chosen here.
"""

import os
import re
import urllib.parse
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from addonctl.model import files, yamlio
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, dig
from addonctl.model.text import IN_A_COMMAND, option

Kubeconfig = bytes | str | os.PathLike[str] | Mapping[str, Any] | None

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# The base64 of a kubeconfig with a server and a token is longer than this.
_SHORTEST_CONTENT = 160
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

# What a kubeconfig from a Secret may hold. Everything else can run a program or read a local file.
_HARMLESS = {
    "cluster": {
        "server",
        "certificate-authority-data",
        "insecure-skip-tls-verify",
        "tls-server-name",
        "proxy-url",
    },
    "user": {"token", "client-certificate-data", "client-key-data", "username", "password"},
}
_IGNORED = {"extensions", "disable-compression"}


class Origin(NamedTuple):
    """The file that a user's section is in, and its name there."""

    file: Path
    user: str


@dataclass(frozen=True, slots=True)
class Access:
    """The `cluster` and `user` sections of one context, with absolute paths."""

    cluster: Obj = field(repr=False)
    user: Obj = field(repr=False)
    origin: Origin | None = field(default=None, compare=False)

    @property
    def server(self) -> str:
        return str(self.cluster["server"]).rstrip("/")

    @property
    def host(self) -> str:
        return urllib.parse.urlsplit(self.server).netloc

    @property
    def address(self) -> str:
        """Two kubeconfigs with the same one lead to the same cluster. By proxy or TLS name, one server may be two."""
        return " ".join([self.server, *(str(self.cluster.get(key, "")) for key in ("proxy-url", "tls-server-name"))])

    @property
    def in_cluster(self) -> bool:
        return self.user.get("tokenFile") == str(_SERVICE_ACCOUNT / "token")

    def as_kubeconfig(self) -> Obj:
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "target", "cluster": self.cluster}],
            "users": [{"name": "target", "user": self.user}],
            "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
            "current-context": "target",
        }


def resolve(kubeconfig: Kubeconfig, context: str | None) -> Access:
    if isinstance(kubeconfig, Mapping):
        return _choose([(dict(kubeconfig), None)], context)
    if isinstance(kubeconfig, bytes):
        return untrusted(kubeconfig, "the kubeconfig", context)
    if not isinstance(kubeconfig, str | os.PathLike | None):
        raise InvalidInput(f"a kubeconfig is a path, bytes or a mapping, and not a {type(kubeconfig).__name__}.")
    variable = os.environ.get("KUBECONFIG")
    listed = [kubeconfig] if kubeconfig is not None else filter(None, (variable or "~/.kube/config").split(os.pathsep))
    # Unlike `Path.exists`, this does not raise for text that is too long for a path.
    if paths := [files.expand_home(each) for each in listed if os.path.exists(os.path.expanduser(each))]:  # noqa: PTH110, PTH111
        return _choose([(parse(files.read(path), str(path)), path.absolute()) for path in paths], context)
    if kubeconfig is not None:
        raise InvalidInput(f"cannot read the kubeconfig: {_no_such_file(os.fspath(kubeconfig))}")
    if "KUBERNETES_SERVICE_HOST" in os.environ and (_SERVICE_ACCOUNT / "token").exists():
        return _in_cluster()
    if variable:
        raise ClusterError(f"there is no kubeconfig where KUBECONFIG says: {_no_such_file(variable)}")
    advice = f'Give {option("kubeconfig")} or set KUBECONFIG, or start a cluster with "addonctl sandbox".'
    raise ClusterError(f"there is no kubeconfig. {advice}")


def _no_such_file(text: str) -> str:
    if may_be_content(text):
        advice = "Save it to a file." if IN_A_COMMAND.get() else "Give content as bytes, decoded from any base64."
        return f"no file has that path. It is not shown, since it may be a kubeconfig's content. {advice}"
    return f"there is no file {text}. Check the path."


@guard
def may_be_content(text: str) -> bool:
    return len(text) > _SHORTEST_CONTENT or bool(re.search(r"[\n{]|: ", text))


def untrusted(content: bytes | Mapping[str, Any], origin: str, context: str | None = None) -> Access:
    config = parse(content, origin) if isinstance(content, bytes) else dict(content)
    contexts = config.get("contexts")
    only = dig(contexts[0], "name") if isinstance(contexts, list) and len(contexts) == 1 else None
    access = _choose([(config | {"current-context": config.get("current-context") or only}, None)], context)
    sections = {}
    for name, section in (("cluster", access.cluster), ("user", access.user)):
        sections[name] = {key: value for key, value in section.items() if key not in _IGNORED}
        if refused := harmful_keys(name, sections[name]):
            raise InvalidInput(
                f"{origin} is refused: its {name} has {', '.join(sorted(map(_key_name, refused)))}. "
                "It may hold only addresses, inline certificates and tokens."
            )
    return Access(sections["cluster"], sections["user"])


@guard
def harmful_keys(name: str, section: Obj) -> set[str]:
    return {key for key, value in section.items() if key not in _HARMLESS[name] or not isinstance(value, str | bool)}


def _key_name(key: object) -> str:
    return key if isinstance(key, str) and re.fullmatch(r"[a-z][-a-zA-Z]{0,29}", key) else "an unknown key"


def parse(data: bytes, origin: str) -> Obj:
    documents = yamlio.parse(data, origin)
    if documents and not isinstance(documents[0].value, dict):
        raise InvalidInput(f"{origin} is not a kubeconfig.")
    return documents[0].value if documents else {}


def provider_config(origin: Origin) -> Obj:
    """The settings of the user's auth provider, as the file has them now."""
    users = parse(files.read(origin.file), str(origin.file)).get("users") or ()
    found = next((each for each in users if dig(each, "name") == origin.user), None)
    return dig(found, "user", "auth-provider", "config") or {}


def _in_cluster() -> Access:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Access(
        {"server": server, "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt")},
        {"tokenFile": str(_SERVICE_ACCOUNT / "token")},
    )


def _choose(configs: list[tuple[Obj, Path | None]], context: str | None) -> Access:
    """Each config comes with its file, if it has one. The first that sets a name wins."""

    def find(kind: str, name: object) -> tuple[Obj, Path | None]:
        for config, file in configs:
            for item in config.get(f"{kind}s") or []:
                if item["name"] == name:
                    return _absolute(item.get(kind) or {}, file.parent if file else Path.cwd()), file
        # Only the caller's own word is quoted. The kubeconfig's could be anything.
        missing = f'{kind} "{name}"' if name is context else f"{kind} by the name that it refers to"
        raise InvalidInput(f'the kubeconfig has no {missing}. See "kubectl config get-contexts".')

    name = context or next((c["current-context"] for c, _ in configs if c.get("current-context")), None)
    if name is None:
        raise InvalidInput(f"the kubeconfig has no current context. Set one, or give {option('context')}.")
    try:
        chosen = find("context", name)[0]
        user, file = find("user", chosen["user"]) if chosen.get("user") else ({}, None)
        cluster = find("cluster", chosen["cluster"])[0]
        if not cluster["server"].startswith(("https://", "http://")):
            cluster["server"] = f"https://{cluster['server']}"
        if "@" in urllib.parse.urlsplit(cluster["server"]).netloc:
            raise TypeError
    except InvalidInput:
        raise
    except (KeyError, TypeError, AttributeError, ValueError):
        raise InvalidInput(
            "the kubeconfig is malformed around its context, or that context's cluster or user."
        ) from None
    if not isinstance(cluster.get("insecure-skip-tls-verify", False), bool):
        # The library would take even the text "false" for true.
        raise InvalidInput("the kubeconfig's insecure-skip-tls-verify must be true or false, without quotes.")
    return Access(cluster, user, Origin(file, chosen["user"]) if file else None)


def _absolute(section: Obj, folder: Path) -> Obj:
    result = {key: value for key, value in section.items() if value not in (None, "")}
    result |= {key: str(folder / result[key]) for key in _PATH_KEYS if key in result}
    if "exec" in result and os.sep in result["exec"]["command"]:
        result["exec"] = result["exec"] | {"command": str(folder / result["exec"]["command"])}
    return result
