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
