"""Passing the engine's events to a caller's function, which may be async."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from addonctl.concurrency import together

T = TypeVar("T")


async def reporting(
    callback: Callable[..., object] | None, work: Callable[[Callable[..., None]], Coroutine[Any, Any, T]]
) -> T:
    """`work` gets a plain function. What the callback returns is awaited in order, and its error ends the work."""
    pending, done = asyncio.Queue[Awaitable[object] | None](), list[T]()

    def report(*arguments: str) -> None:
        if callback and inspect.isawaitable(returned := callback(*arguments)):
            pending.put_nowait(returned)

    async def run() -> None:
        done.append(await work(report))
        pending.put_nowait(None)

    async def await_each() -> None:
        while (each := await pending.get()) is not None:
            await each

    try:
        await together([run(), await_each()])
    finally:
        while not pending.empty():
            if inspect.iscoroutine(unstarted := pending.get_nowait()):
                unstarted.close()
    return done[0]
