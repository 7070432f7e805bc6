"""Server processes that never outlive the one that started them."""

import ctypes
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from addonctl.sandbox.tools import SandboxError

_PR_SET_PDEATHSIG = 1


def free_port() -> int:
    """A port for a server that is yet to start.

    The port is left in TIME_WAIT. For a minute the kernel then gives it to nobody who asks for any port, while a
    server that names it, with the usual SO_REUSEADDR, can listen on it.
    """
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


class Server:
    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        self._name = Path(command[0]).name
        self._log = log
        # On Linux the kernel ends the child even when we are killed outright.
        tie = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL) if sys.platform == "linux" else None
        try:
            with log.open("ab") as output:
                # Its own session keeps Ctrl-C from reaching it before we stop things in order.
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    preexec_fn=tie,
                )
        except OSError as error:
            raise SandboxError(f"cannot start {command[0]}: {error.strerror}.") from None

    def check(self) -> None:
        if self._process.poll() is not None:
            last = "\n".join(self._log.read_text(errors="replace").splitlines()[-3:])
            raise SandboxError(f"{self._name} stopped with code {self._process.returncode}:\n{last}")

    def stop(self) -> None:
        """Its data is thrown away, so there is nothing for a graceful stop to save."""
        self._process.kill()
        self._process.wait()
