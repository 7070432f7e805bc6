"""Background tasks that callbacks can start, and that all end with their owner."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NoReturn, Self


class Tasks:
    """Unlike a TaskGroup, it lets a late callback ask for a task while it is closing."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closing = False
        self._error: BaseException | None = None
        self._broken = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing = True
        for task in self._tasks:
            task.cancel()
        while self._tasks:
            await asyncio.wait(self._tasks)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        if self._closing:
            task.cancel()
        return task

    def _ended(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._error = self._error or error
            self._broken.set()

    async def until_one_fails(self) -> NoReturn:
        await self._broken.wait()
        assert self._error
        raise self._error
