"""What is kept on disk between runs: downloaded charts and checkpoints. Never a value or a render.

It only saves time. So whatever is missing, damaged or cannot be written is no error.
"""

import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from addonctl.model import limits

# The last two are what earlier releases stored. The sandbox's programs lie beside these, and are not evicted.
_FOLDERS = ("charts", "checkpoints", "crds", "renders")
_PARTIAL = "partial-"
# The folder may be one that has the user's own charts. All of our files are named by a digest.
_OURS = re.compile(rf"[0-9a-f]{{12,}}|{_PARTIAL}")
_ABANDONED_SECONDS = 600
_BLOCK = 4096


def folder() -> Path:
    return Path(os.environ.get("ADDONCTL_CACHE_DIR") or platformdirs.user_cache_path("addonctl")).absolute()


class DiskCache:
    def __init__(self) -> None:
        # Evicting reads every file's size, so it waits until a hundredth of the limit has been written.
        self._until_eviction = 0

    def read(self, name: str) -> bytes:
        path = folder() / name
        try:
            with path.open("rb") as file:
                data = file.read(limits.FILE_BYTES + 1)
        except OSError:
            return b""
        with suppress(OSError):
            os.utime(path)
        return data

    def write(self, name: str, data: bytes) -> None:
        with suppress(OSError):
            _replace(folder() / name, data)
        self._until_eviction -= len(data) + _BLOCK
        if self._until_eviction < 0:
            self._until_eviction = limits.CACHE_BYTES // 100
            _evict(limits.CACHE_BYTES - self._until_eviction)


def _replace(path: Path, data: bytes) -> None:
    """Whole or not at all, since other processes read it."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, partial = tempfile.mkstemp(prefix=_PARTIAL, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _evict(room: int) -> None:
    """Keep the files that were used last, as far as they fit, and none that a killed process began."""
    found = []
    for name in _FOLDERS:
        with suppress(OSError):
            for path in (each for each in (folder() / name).iterdir() if _OURS.match(each.name)):
                with suppress(OSError):
                    found.append((path.stat(), path))
    for stat, path in sorted(found, key=lambda each: -each[0].st_mtime_ns):
        room -= max(stat.st_size, _BLOCK)
        if room < 0 or (path.name.startswith(_PARTIAL) and time.time() - stat.st_mtime > _ABANDONED_SECONDS):
            with suppress(OSError):
                path.unlink()
