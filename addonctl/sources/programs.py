"""Running Helm and Kustomize: no shell, a time limit, and no process left behind."""

import asyncio
import os
import shutil
import signal
import tempfile
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from addonctl.model import limits
from addonctl.model.errors import SourceError

_MEMORY = Path("/dev/shm")
_STDERR_BYTES = 64 * 1024


class ProgramFailed(SourceError):
    """Its text is the program's own, and may quote a secret."""

    def __init__(self, cause: str, printed: str = "") -> None:
        super().__init__(cause)
        self.printed = printed


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder, in memory where the system has that, since secrets pass through it."""
    parent = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="addonctl-", dir=parent) as folder:
        yield Path(folder)


def locate(name: str, known: Mapping[str, Path]) -> Path:
    if found := known.get(name) or shutil.which(name):
        return Path(found)
    raise SourceError(f'this source needs "{name}", which is not on PATH. Install it, or add it to PATH.')


async def run(program: Path, arguments: Sequence[str], *, env: Mapping[str, str] | None = None) -> bytes:
    process = await _start(program, arguments, env or {})
    assert process.stdout and process.stderr
    errors = asyncio.create_task(_tail(process.stderr))
    try:
        async with asyncio.timeout(limits.RENDER_SECONDS):
            output = bytearray()
            while chunk := await process.stdout.read(limits.MIB):
                output += chunk
                if len(output) > limits.FILE_BYTES:
                    raise SourceError(
                        f"{program.name} printed more than the limit of {limits.FILE_BYTES // limits.MIB} MiB."
                    )
            said = await errors
            code = await process.wait()
    except TimeoutError:
        raise SourceError(f"{program.name} ran past the limit of {limits.RENDER_SECONDS}s.") from None
    finally:
        if process.returncode is None:
            await _kill(process)
        errors.cancel()
    if code:
        cause = _cause(said) or f"{program.name} stopped with code {code}"
        raise ProgramFailed(cause, output.decode(errors="replace"))
    return bytes(output)


async def _start(program: Path, arguments: Sequence[str], env: Mapping[str, str]) -> Process:
    # Helm's variables could point it at another cluster, or make it print values.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HELM_KUBE", "HELM_DEBUG"))}
    variables = inherited | dict(env)
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(
            program, *arguments, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=variables, start_new_session=True
        )
    )
    try:
        return await asyncio.shield(starting)
    except OSError as error:
        raise SourceError(f"cannot run {program}: {error.strerror}.") from None
    except asyncio.CancelledError:
        # Cancelled here, asyncio would kill the program alone, and then wait for its children.
        with suppress(OSError):
            await _kill(await starting)
        raise


async def _kill(process: Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    # Until its pipes are read to their end, the process does not count as finished.
    assert process.stdout
    await process.stdout.read()
    await process.wait()


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(_STDERR_BYTES):
        kept = (kept + chunk)[-_STDERR_BYTES:]
    return kept.decode(errors="replace")


def _cause(said: str) -> str:
    """The error without the warnings before it and the advice on flags after it."""
    return said.split("Error: ", 1)[-1].split("\nUse --debug flag")[0].strip()
