"""Running a command's coroutine: signals end it in order, and errors become a message and an exit code."""

import asyncio
import gc
import signal
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

import typer
import uvloop

from addonctl.cli import logs
from addonctl.cli.results import Exit, complain
from addonctl.model.errors import AddonctlError, InvalidInput

if TYPE_CHECKING:
    from addonctl.cli.settings import Settings


def run(
    flags: dict[str, Any], command: Callable[["Settings"], Coroutine[Any, Any, int]], *, server: bool = False
) -> None:
    """For a server, a signal is the ordinary way to end."""
    try:
        from addonctl.cli.settings import read
        from addonctl.kube import startup

        startup.shorten()

        if server:
            # Closed connections are cycles, and a server cannot leave them for the end as a command does.
            gc.set_threshold(10_000, 5, 5)
        settings = read(flags)
        logs.start(settings.log_level or ("info" if server else "warning"), settings.log_format)
        code = uvloop.run(_until_signalled(command(settings), server))
    except AddonctlError as error:
        complain(f"addonctl: {error}")
        code = Exit.USAGE if isinstance(error, InvalidInput) else Exit.FAILED
    raise typer.Exit(code)


async def _until_signalled(command: Coroutine[Any, Any, int], server: bool) -> int:
    task, received = asyncio.create_task(command), list[int]()

    def stop(number: int) -> None:
        received.append(number)
        task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        return await task
    except asyncio.CancelledError:
        if server:
            return Exit.DONE
        complain("addonctl: interrupted. Running it again takes up where it stopped.")
        return 128 + received[0]
