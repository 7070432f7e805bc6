"""Running Helm, Kustomize, Git and cosign: arguments that stay text, a time limit, and no process left behind."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE

from addonctl.model import limits
from addonctl.model.errors import SourceError
from addonctl.openfiles import exhaustion
from addonctl.sources.process import Process

_STDERR_BYTES = 64 * 1024


class ProgramFailed(SourceError):
    """Its text is the program's own, and may quote a secret."""

    def __init__(self, cause: str, printed: str = "") -> None:
        super().__init__(cause)
        self.printed = printed


@dataclass(slots=True)
class Programs:
    """Where the programs are."""

    # By name. The others are looked for on PATH.
    known: Mapping[str, Path] = field(default_factory=dict)
    # The Helms that have turned out to be of version 3.
    helm_3: set[Path] = field(default_factory=set)

    def locate(self, name: str) -> Path:
        if found := self.known.get(name) or shutil.which(name):
            return Path(found)
        raise SourceError(f'this source needs "{name}", which is not on PATH. Install it, or add it to PATH.')


async def run(
    program: Path,
    arguments: Sequence[str],
    *,
    env: Mapping[str, str | None] | None = None,
    inherited: Sequence[int] = (),
    stdin: int = DEVNULL,
    with_stderr: bool = False,
    largest_file: int | None = None,
) -> bytes:
    """What it prints. `inherited` are file descriptors that it may read. None in `env` takes a variable away."""
    # The shell counts in blocks of 512 bytes.
    limited = ["/bin/sh", "-c", 'ulimit -f "$0" && exec "$@"', str(largest_file // 512)] if largest_file else []
    process = _start([*limited, str(program), *arguments], env or {}, inherited, stdin)
    with closing(process), ExitStack() as stack:
        try:
            stack.enter_context(_ending_with_us(process.pid))
            return await _output(program, process, with_stderr=with_stderr)
        finally:
            if process.returncode is None:
                await _kill(process)


@contextmanager
def _ending_with_us(group: int) -> Iterator[None]:
    """If this process is killed, a shell sees its input end, and kills the program with its children."""
    command = ["/bin/sh", "-c", 'read -r line; kill -s KILL -- "-$0"', str(group)]
    with subprocess.Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.kill()


async def _output(program: Path, process: Process, *, with_stderr: bool) -> bytes:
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
        errors.cancel()
    if code:
        cause = _cause(said) or f"{program.name} stopped with code {code}"
        raise ProgramFailed(cause, output.decode(errors="replace"))
    return bytes(output) + (said.encode() if with_stderr else b"")


def _start(command: Sequence[str], env: Mapping[str, str | None], inherited: Sequence[int], stdin: int) -> Process:
    # Helm's variables could point it at another cluster, or make it print values.
    ours = {k: v for k, v in os.environ.items() if not k.startswith(("HELM_KUBE", "HELM_DEBUG", "KUBECONFIG"))}
    try:
        return Process(command, {k: v for k, v in {**ours, **env}.items() if v is not None}, inherited, stdin)
    except OSError as error:
        raise SourceError(f"cannot run {command[0]}: {exhaustion(error) or error.strerror}".rstrip(".") + ".") from None


async def _kill(process: Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    reaping = asyncio.create_task(_reap(process))
    try:
        await asyncio.shield(reaping)
    finally:
        # Two renders that run out of time together cancel each other here.
        await reaping


async def _reap(process: Process) -> None:
    # Its output ends once its children have gone too.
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
