"""Running things side by side."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The results in order. The first error ends the rest and is raised as itself.

    Python 3.11's TaskGroup drops a cancellation that arrives with an error, and leaves the caller marked as cancelled.
    """
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done = (await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION))[0] if tasks else set()
        return [task.result() for task in tasks if task in done]
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


@asynccontextmanager
async def in_background(work: Coroutine[Any, Any, T]) -> AsyncIterator["asyncio.Task[T]"]:
    """A task that ends with the block. Its error is raised only where it is awaited."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


class WideningSlots:
    """Starts with `first` slots, and adds one each `seconds` while callers queue, up to `most`."""

    def __init__(self, first: int, most: int, seconds: float) -> None:
        self._slots, self._unused, self._seconds = asyncio.Semaphore(first), most - first, seconds
        self._queued = 0
        self._timer: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> None:
        if self._slots.locked() and not self._queued:
            self._widen_later()
        self._queued += 1
        try:
            await self._slots.acquire()
        finally:
            self._queued -= 1
            if self._timer and not self._queued:
                self._timer.cancel()

    async def __aexit__(self, *_: object) -> None:
        self._slots.release()

    def _widen_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._seconds, self._widen) if self._unused else None

    def _widen(self) -> None:
        self._unused -= 1
        self._slots.release()
        self._widen_later()


@asynccontextmanager
async def slot(
    slots: asyncio.Semaphore, patience: float, busy: Callable[[], bool] = lambda: False
) -> AsyncIterator[None]:
    """Holds a slot. Work that is not `busy` after each `patience` seconds goes on, and lets the next one in."""
    loop, held = asyncio.get_running_loop(), True
    timer: asyncio.TimerHandle

    def review() -> None:
        nonlocal held, timer
        if busy():
            timer = loop.call_later(patience, review)
        else:
            held = False
            slots.release()

    await slots.acquire()
    timer = loop.call_later(patience, review)
    try:
        yield
    finally:
        timer.cancel()
        if held:
            slots.release()
