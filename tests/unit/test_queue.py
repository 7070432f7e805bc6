"""controller/runtime/queue.py."""

import asyncio

from addonctl.controller.runtime.queue import Queue, backoff
from addonctl.controller.runtime.tasks import Tasks
from addonctl.metrics.controller import ControllerMetrics


async def test_workers_are_bounded_and_adds_during_a_pass_count_as_one(monkeypatch):
    monkeypatch.setattr("addonctl.controller.runtime.queue._PATIENCE", 600)
    started, finish = [], asyncio.Event()

    async def work(key, turn):
        async with turn():
            started.append(key)
            await finish.wait()

    async def until_quiet():
        for _ in range(100):
            await asyncio.sleep(0)

    async with Tasks() as tasks:
        queue = Queue("test", work, 2, tasks, ControllerMetrics.of(None))
        for keys in ("abc", "aaacc"):
            for key in keys:
                queue.add(key)
            await until_quiet()
        assert started == ["a", "b"]
        finish.set()
        await until_quiet()
    assert sorted(started) == ["a", "a", "b", "c"]


def test_back_off_doubles_with_jitter_up_to_its_limit():
    for failures, longest in ((0, 1), (3, 8), (99, 30)):
        delays = {backoff(failures, 1, 30) for _ in range(20)}
        assert len(delays) > 1
        assert all(longest * 0.7 <= each <= longest for each in delays)
