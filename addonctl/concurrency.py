"""Running things side by side."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_SHORTEST_SAMPLE_SECONDS = 0.025


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The results in order. The first error ends the rest and is raised as itself.

    Python 3.11's TaskGroup drops a cancellation that arrives with an error, and leaves the caller marked as cancelled.
    """
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done = (await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION))[0] if tasks else set()
        return [task.result() for task in tasks if task in done]
    except BaseException:
        await cancel_all(tasks)
        raise


async def cancel_all(tasks: Iterable["asyncio.Task[Any]"]) -> None:
    """Returns once they have ended, however they did."""
    listed = list(tasks)
    for task in listed:
        task.cancel()
    await asyncio.gather(*listed, return_exceptions=True)


class _CpuMeter:
    def __init__(self) -> None:
        self._sample, self._was_busy = (time.monotonic(), time.process_time()), False

    def is_busy(self) -> bool:
        """Whether this process has used more than a third of a core since the last sample, which all callers share."""
        now, used = time.monotonic(), time.process_time()
        if (elapsed := now - self._sample[0]) >= _SHORTEST_SAMPLE_SECONDS:
            self._was_busy, self._sample = used - self._sample[1] > elapsed / 3, (now, used)
        return self._was_busy


cpu_is_busy = _CpuMeter().is_busy


class Limiter:
    """Lets `size` callers in at a time.

    A caller that is still inside after `patience` seconds stops counting, unless `busy()` says that the limited
    resource is in use. So work that only waits for a slow peer holds up no other. After `longest` seconds it stops
    counting in any case. With `most`, no more than that many are ever inside.
    """

    def __init__(
        self,
        size: int,
        *,
        patience: float | None = None,
        most: int | None = None,
        busy: Callable[[], bool] = lambda: False,
        longest: float = math.inf,
    ) -> None:
        self._counted = asyncio.Semaphore(size)
        self._inside = asyncio.Semaphore(most or 2**31)
        self._patience, self._busy, self._longest = patience, busy, longest

    @property
    def full(self) -> bool:
        return self._counted.locked() or self._inside.locked()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        loop, counted = asyncio.get_running_loop(), True
        timer: asyncio.TimerHandle | None = None

        def review() -> None:
            nonlocal counted, timer
            if self._patience is not None and self._busy() and loop.time() - entered < self._longest:
                timer = loop.call_later(self._patience, review)
            else:
                counted = False
                self._counted.release()

        async with self._inside:
            await self._counted.acquire()
            entered = loop.time()
            if self._patience is not None:
                timer = loop.call_later(self._patience, review)
            try:
                yield
            finally:
                if timer:
                    timer.cancel()
                if counted:
                    self._counted.release()
