"""`addonctl run`."""

import resource
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import NoReturn

from addonctl.cli.settings import Settings
from addonctl.controller.manager import Setup
from addonctl.controller.reconciler.addon import Options
from addonctl.controller.runtime.server import serving
from addonctl.controller.service import Service
from addonctl.engine.connection import Installation
from addonctl.fleet.shards import Shard
from addonctl.kube import kubeconfig
from addonctl.metrics.controller import ControllerMetrics, process_registry
from addonctl.model.errors import InvalidInput


async def run(settings: Settings) -> NoReturn:
    root = settings.source_root.absolute() if settings.source_root else None
    if root and not root.is_dir():
        raise InvalidInput(f"--source-root {root} is not a folder.")
    options = Options(
        Installation(settings.owner, settings.inventory_namespace),
        settings.workers,
        settings.resync,
        settings.request_timeout,
        removal_delay=settings.removal_delay,
    )
    if settings.watch_timeout:
        options = replace(options, watch_window=settings.watch_timeout, drift_window=settings.watch_timeout)
    registry = process_registry()
    setup = Setup(options, Shard.parse(settings.shard), root, ControllerMetrics.of(registry))
    access = kubeconfig.resolve(settings.kubeconfig, settings.context)
    service = Service(access, setup, settings.lease_duration if settings.leader_elect else None)
    # Each kind that is watched on each cluster takes a socket.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with AsyncExitStack() as stack:
        if settings.listen:
            await stack.enter_async_context(serving(settings.listen, registry, service.unready))
        await service.run()
