"""A kubeconfig's exec plugin, run as client-go runs it. The library's runner hides what a plugin asks of its user."""

import asyncio
import base64
import json
import os
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from addonctl.kube.kubeconfig import Access
from addonctl.model.objects import Obj, dig

_CLUSTER_KEYS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)


class Issued(NamedTuple):
    token: str | None
    # A client certificate and its key, in PEM.
    pair: tuple[bytes, bytes] | None
    # In seconds since the epoch.
    expires: float | None


async def run(access: Access) -> Issued:
    """Raises ValueError with the cause. That never quotes the plugin's output, which may be a credential."""
    config = access.user["exec"]
    command, interactive = config["command"], _is_interactive(config)
    try:
        process = await asyncio.create_subprocess_exec(
            command,
            *(config.get("args") or ()),
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            env=_environment(access, interactive=interactive),
        )
    except FileNotFoundError:
        hint = " ".join((config.get("installHint") or "").split()).rstrip(".")
        raise ValueError(f'the plugin "{command}" is not installed' + (f". {hint}" if hint else "")) from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise ValueError(f'the plugin "{command}" stopped with code {process.returncode}')
    if (issued := _parse(output, config["apiVersion"])) is None:
        raise ValueError(f'the plugin "{command}" printed no ExecCredential of {config["apiVersion"]}')
    return issued


def _is_interactive(config: Obj) -> bool:
    mode, terminal = config.get("interactiveMode") or "IfAvailable", bool(sys.stdin and sys.stdin.isatty())
    if mode == "Always" and not terminal:
        raise ValueError(f'the plugin "{config["command"]}" has interactiveMode Always, and there is no terminal')
    return terminal and mode != "Never"


def _environment(access: Access, *, interactive: bool) -> dict[str, str]:
    config, spec = access.user["exec"], dict[str, object](interactive=interactive)
    if config.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(access.cluster)
    request = {"apiVersion": config["apiVersion"], "kind": "ExecCredential", "spec": spec}
    own = {each["name"]: each["value"] for each in config.get("env") or ()}
    return {**os.environ, **own, "KUBERNETES_EXEC_INFO": json.dumps(request)}


def _cluster_info(cluster: Obj) -> Obj:
    info = {key: cluster[key] for key in _CLUSTER_KEYS if key in cluster}
    if "certificate-authority-data" not in info and "certificate-authority" in cluster:
        authority = Path(cluster["certificate-authority"]).read_bytes()
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {each["name"]: each.get("extension") for each in cluster.get("extensions") or ()}
    return info | {"config": extensions.get("client.authentication.k8s.io/exec")}


def _parse(output: bytes, version: str) -> Issued | None:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        answer = json.loads(output)
        status, pair, expiry = answer["status"], None, dig(answer, "status", "expirationTimestamp")
        if status.get("clientCertificateData"):
            pair = status["clientCertificateData"].encode(), status["clientKeyData"].encode()
        if answer["apiVersion"] == version and (pair or status["token"]):
            return Issued(status.get("token"), pair, datetime.fromisoformat(expiry).timestamp() if expiry else None)
    return None
