"""What is remembered on disk between runs: charts, parsed CRDs and digests. Never a value or a render."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


def folder() -> Path:
    return Path(os.environ.get("ADDONCTL_CACHE_DIR") or platformdirs.user_cache_path("addonctl")).absolute()


def store(path: Path, data: bytes) -> None:
    """Whole or not at all, since other processes read it."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        partial.write(data)
    Path(partial.name).replace(path)


def recall(name: str) -> bytes:
    with suppress(OSError):
        return (folder() / name).read_bytes()
    return b""


def remember(name: str, data: bytes) -> None:
    """It only saves time, so a cache that cannot be written is no error."""
    with suppress(OSError):
        store(folder() / name, data)
