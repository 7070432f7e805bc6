"""The programs that a sandbox runs: from KUBEBUILDER_ASSETS, or installed from conda-forge on first use."""

import asyncio
import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from addonctl.model.errors import AddonctlError, InvalidInput
from addonctl.model.text import option
from addonctl.sources.disk import folder as cache_folder

KUBERNETES = "1.34"
HELM = "4"
SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager")
CLIENTS = ("helm", "kubectl", "kustomize")


class SandboxError(AddonctlError):
    """The sandbox could not be installed or started."""


async def find(needed: Iterable[str], kubernetes: str = KUBERNETES, helm: str = HELM) -> dict[str, Path]:
    """Each needed program's path. With KUBEBUILDER_ASSETS set, only what it and PATH lack is installed."""
    if not re.fullmatch(r"1\.\d{2}", kubernetes):
        raise InvalidInput(f"{option('kubernetes')} takes a minor version, such as {KUBERNETES}.")
    found: dict[str, Path] = {}
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        if not Path(assets).is_dir():
            raise SandboxError(f"KUBEBUILDER_ASSETS is {assets}, which is not a folder. Correct or unset it.")
        for name in needed:
            if path := shutil.which(name, path=assets) or shutil.which(name):
                found[name] = Path(path).absolute()
    if missing := [name for name in needed if name not in found]:
        folder = await _install(kubernetes, helm, missing)
        found |= {name: folder / name for name in missing}
    return found


async def _install(kubernetes: str, helm: str, missing: list[str]) -> Path:
    cache = cache_folder()
    prefix = cache / "sandbox" / f"kubernetes-{kubernetes}-helm-{helm}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    try:
        import rattler
    except ImportError:
        raise SandboxError(
            f"the sandbox needs {', '.join(missing)}. Install addonctl with its extra, as in "
            "\"pip install '.[sandbox]'\" in a clone, or set KUBEBUILDER_ASSETS to a folder that holds them."
        ) from None
    specs = [
        f"kubernetes-server {kubernetes}.*",
        f"kubernetes-client {kubernetes}.*",
        f"kubernetes-helm {helm}.*",
        "etcd",
        "kustomize",
    ]
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / ".lock").open("w") as lock:
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(
                    f"Installing Kubernetes {kubernetes} and Helm {helm} into {prefix} (once)",
                    file=sys.stderr,
                )
                gateway = rattler.Gateway(cache_dir=cache / "conda" / "index")
                machine = rattler.VirtualPackage.detect()
                records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=machine)
                await rattler.install(records, prefix, cache / "conda" / "packages", show_progress=True)
                complete.touch()
    except Exception as error:  # rattler's errors share no base class.
        raise SandboxError(
            f"cannot install the sandbox from conda-forge: {str(error).strip()}. "
            f"Check the network, or set KUBEBUILDER_ASSETS to a folder that holds {', '.join(missing)}."
        ) from None
    return prefix / "bin"
