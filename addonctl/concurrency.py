"""Running things side by side."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The results in order. The first error ends the rest and is raised as itself, not in a group."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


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
