"""Temporary files for other programs and libraries. They lie in memory where the system has that."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_MEMORY = Path("/dev/shm")
_PREFIX = "addonctl-scratch-"


def _parent() -> Path:
    return _MEMORY if os.access(_MEMORY, os.W_OK) else Path(tempfile.gettempdir())


class UnnamedFiles(ExitStack):
    """Files for credentials and values. They are in no folder, so not even SIGKILL can leave one behind."""

    def __init__(self) -> None:
        super().__init__()
        self.descriptors: list[int] = []

    def add(self, data: bytes) -> str:
        """The path by which this process reads the file, and any child that inherits `descriptors`."""
        file = self.enter_context(tempfile.TemporaryFile(dir=_parent()))  # noqa: SIM115
        file.write(data)
        file.seek(0)
        self.descriptors.append(file.fileno())
        return f"/dev/fd/{file.fileno()}"


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Raises OSError if another process holds the lock. The kernel ends it with its holder."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def folder() -> Iterator[Path]:
    """A private folder. It is locked while in use, and only gets the name that `sweep` looks for once it is."""
    path = Path(tempfile.mkdtemp(prefix="addonctl-new-", dir=_parent()))
    try:
        with _locked(path):
            path = path.rename(path.with_name(f"{_PREFIX}{os.urandom(8).hex()}"))
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def sweep() -> None:
    """Remove the folders of processes that were killed."""
    with suppress(OSError):
        for path in _parent().glob(f"{_PREFIX}*"):
            with suppress(OSError), _locked(path):
                shutil.rmtree(path)
