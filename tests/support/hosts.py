"""An embedded controller for synchronous tests."""

import asyncio
from contextlib import asynccontextmanager, contextmanager, suppress

import addonctl
from tests.support import planes
from tests.support.api import eventually


class Host:
    def __init__(self):
        self._snapshots = asyncio.Queue()
        # The last result, by cluster and addon.
        self.results = {}

    async def watch(self):
        while True:
            yield await self._snapshots.get()

    def shows(self, *clusters):
        planes.in_background(self._snapshots.put(clusters))

    def reaches(self, cluster, phase, addon="app"):
        try:
            return eventually(lambda: (now := self.results.get((cluster, addon))) and now.phase == phase and now)
        except AssertionError:
            raise AssertionError(f"not {phase}: {self.results.get((cluster, addon))}") from None

    @asynccontextmanager
    async def running(self, addons, **options):
        def note(cluster, result):
            self.results[cluster, result.name] = result

        task = asyncio.create_task(addonctl.Controller(addons, clusters=self, on_result=note, **options).run())
        try:
            yield self
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


@contextmanager
def embedded(w, *addons, **options):
    with planes.entered(Host().running(addons, **{"owner": w.name, "removal_delay": 0.2} | options)) as host:
        yield host


@asynccontextmanager
async def running(w, *addons, **options):
    """A controller with no provider, on the caller's event loop."""
    controller = addonctl.Controller(addons, **{"owner": w.name, "removal_delay": 0.2} | options)
    task = asyncio.create_task(controller.run())
    try:
        yield controller
        assert not task.done(), task.exception()
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
