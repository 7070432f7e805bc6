"""Ready-made Addon documents. None has a state, so applying one changes nothing until it is enabled."""

import re
from pathlib import Path

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.yaml"))


def document(name: str) -> str:
    return (_FOLDER / f"{name}.yaml").read_text()


def summary(name: str) -> str:
    """Each document's first line is a comment that says what it is."""
    return document(name).splitlines()[0].removeprefix("# ")


def version(name: str) -> str:
    return str(re.findall(r"version: (\S+)", document(name))[0])
