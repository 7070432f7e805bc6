"""Ready-made Addon documents. None has a state, so applying one changes nothing until it is enabled."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from addonctl.model.addon import Addon

__all__ = ["load", "names"]

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.yaml"))


def load(name: str) -> "Addon":
    from addonctl.model import documents
    from addonctl.model.errors import InvalidInput

    if name not in names():
        raise InvalidInput(f"{name!r} is not in the catalog, which has: {', '.join(names())}.")
    return documents.load(_FOLDER / f"{name}.yaml")[0]


def document(name: str) -> str:
    return (_FOLDER / f"{name}.yaml").read_text()


def summary(name: str) -> str:
    """Each document's first line is a comment that says what it is."""
    return document(name).splitlines()[0].removeprefix("# ")


def version(name: str) -> str:
    return str(re.findall(r"version: (\S+)", document(name))[0])
