"""Starting a child process at a cost that does not grow with our memory.

uvloop's own way forks, which copies the page tables of a controller that holds a whole fleet. `Popen` does not.
"""

import asyncio
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO

_POLL_SECONDS = 0.002


class Process:
    """A child and its output. `returncode` is None until `wait` has returned, even if the child has exited."""

    def __init__(self, child: "subprocess.Popen[bytes]", stdout: asyncio.StreamReader, stderr: asyncio.StreamReader):
        self._child, self.pid, self.stdout, self.stderr = child, child.pid, stdout, stderr

    @property
    def returncode(self) -> int | None:
        return self._child.returncode

    async def wait(self) -> int:
        """For a process whose output has ended, and which is therefore about to exit."""
        while (code := self._child.poll()) is None:
            await asyncio.sleep(_POLL_SECONDS)
        return code


async def start(command: Sequence[str], env: Mapping[str, str], inherited: Sequence[int], stdin: int) -> Process:
    """In a process group of its own. `inherited` are file descriptors that it may read."""
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        command, stdin=stdin, stdout=pipe, stderr=pipe, env=env, pass_fds=inherited, start_new_session=True
    )
    assert child.stdout and child.stderr
    return Process(child, await _reader(child.stdout), await _reader(child.stderr))


async def _reader(pipe: IO[bytes]) -> asyncio.StreamReader:
    """The pipe is closed at its end."""
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    return reader
