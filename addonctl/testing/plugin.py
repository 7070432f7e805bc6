"""The pytest plugin. An entry point loads it."""

import asyncio
import os
import threading
from collections.abc import Iterator

import pytest

from addonctl.testing import Sandbox, sandbox


@pytest.fixture
def addonctl_sandbox(monkeypatch: pytest.MonkeyPatch) -> Iterator[Sandbox]:
    """A new control plane for this test. KUBECONFIG names it, and Helm, kubectl and Kustomize are on PATH."""
    # On a loop of its own, so that it serves plain tests, and async ones under any plugin.
    loop, manager = asyncio.new_event_loop(), sandbox()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        running = asyncio.run_coroutine_threadsafe(manager.__aenter__(), loop).result()
        monkeypatch.setenv("KUBECONFIG", str(running.kubeconfig))
        monkeypatch.setenv("PATH", running.path, prepend=os.pathsep)
        yield running
        asyncio.run_coroutine_threadsafe(manager.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
