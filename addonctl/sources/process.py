"""Starting a child process at a cost that does not grow with our memory.

uvloop's own way forks, which copies the page tables of a controller that holds a whole fleet. `Popen` does not.
"""

import asyncio
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

_POLL_SECONDS = 0.002
_CHUNK = 64 * 1024


class Process:
    """A child in a process group of its own, and its output."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], inherited: Sequence[int], stdin: int) -> None:
        """`inherited` are file descriptors that it may read."""
        pipe = subprocess.PIPE
        self._child = child = subprocess.Popen(
            command, stdin=stdin, stdout=pipe, stderr=pipe, env=env, pass_fds=inherited, start_new_session=True
        )
        assert child.stdout and child.stderr
        self._pipes = child.stdout, child.stderr
        self.pid, (self.stdout, self.stderr) = child.pid, map(_reader, self._pipes)

    @property
    def returncode(self) -> int | None:
        """None until `wait` has returned, even if the child has exited."""
        return self._child.returncode

    async def wait(self) -> int:
        """For a process whose output has ended, and which is therefore about to exit."""
        while (code := self._child.poll()) is None:
            await asyncio.sleep(_POLL_SECONDS)
        return code

    def close(self) -> None:
        for pipe in self._pipes:
            asyncio.get_running_loop().remove_reader(pipe.fileno())
            pipe.close()


def _reader(pipe: IO[bytes]) -> asyncio.StreamReader:
    """Not by `connect_read_pipe`, with which uvloop closes the descriptor twice, when a thread may have reused it."""
    loop, reader, descriptor = asyncio.get_running_loop(), asyncio.StreamReader(), pipe.fileno()

    def read() -> None:
        with suppress(BlockingIOError):
            if data := os.read(descriptor, _CHUNK):
                reader.feed_data(data)
            else:
                loop.remove_reader(descriptor)
                reader.feed_eof()

    os.set_blocking(descriptor, False)
    loop.add_reader(descriptor, read)
    return reader
