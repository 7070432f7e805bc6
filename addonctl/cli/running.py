"""Running a command's coroutine: signals end it in order, and errors become a message and an exit code."""

import asyncio
import gc
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer
import uvloop

from addonctl import crashes
from addonctl.cli import logs
from addonctl.cli.results import Exit, complain
from addonctl.cli.settings import Settings
from addonctl.kube import startup
from addonctl.model.errors import InvalidDocument, InvalidInput
from addonctl.model.text import IN_A_COMMAND


@contextmanager
def reporting() -> Iterator[None]:
    """Around a whole command, so that none ends in a traceback."""
    IN_A_COMMAND.set(True)
    try:
        yield
    except (typer.Exit, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        complain("addonctl: interrupted.")
        raise typer.Exit(128 + signal.SIGINT) from None
    except Exception as error:
        first, *others = error.problems if isinstance(error, InvalidDocument) else [crashes.explain(error)]
        complain(f"addonctl: {first}", *others)
        raise typer.Exit(Exit.USAGE if isinstance(error, InvalidInput) else Exit.FAILED) from None


def run(settings: Settings, command: Coroutine[Any, Any, int], *, server: bool = False) -> NoReturn:
    """For a server, a signal is the ordinary way to end."""
    startup.leave_out_generated_classes()
    if server:
        # Closed connections are cycles, and a server cannot leave them for the end as a command does.
        gc.set_threshold(10_000, 5, 5)
    logs.start(settings.log_level or ("info" if server else "warning"), settings.log_format)
    raise typer.Exit(uvloop.run(_until_signalled(command, server)))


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
