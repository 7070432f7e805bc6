"""Sandboxes and other servers for synchronous tests, on an event loop in a thread."""

import asyncio
import os
import threading
from contextlib import contextmanager
from functools import cache

from addonctl.sandbox import plane, tools

KUBERNETES = os.environ.get("TEST_KUBERNETES", tools.KUBERNETES)
HELM = os.environ.get("TEST_HELM", tools.HELM)


@cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def in_background(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result()


@cache
def programs():
    return in_background(tools.find((*tools.SERVERS, *tools.CLIENTS), KUBERNETES, HELM))


def path_with_programs():
    folders = dict.fromkeys(str(programs()[name].parent) for name in tools.CLIENTS)
    return os.pathsep.join([*folders, os.environ["PATH"]])


@contextmanager
def entered(manager):
    value = in_background(manager.__aenter__())
    try:
        yield value
    finally:
        in_background(manager.__aexit__(None, None, None))


def sandbox(**options):
    return entered(plane.running(programs(), **options))
