"""Which files of a chart's folder Helm leaves out."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

_ALWAYS = "templates/.?*"


@dataclass(frozen=True, slots=True)
class _Rule:
    parts: tuple[str, ...]
    # A pattern with no slash is for the last part of any path.
    anywhere: bool
    folders_only: bool
    negated: bool

    @classmethod
    def of(cls, line: str) -> "_Rule":
        pattern = line.removeprefix("!").removesuffix("/").replace("[^", "[!")
        return cls(tuple(pattern.removeprefix("/").split("/")), "/" not in pattern, line[-1] == "/", line[0] == "!")

    def ignores(self, path: PurePosixPath, *, is_folder: bool) -> bool:
        """Unlike in Git, a negated rule ignores all that it does not match."""
        parts = path.parts[-1:] if self.anywhere else path.parts
        matches = len(parts) == len(self.parts) and all(map(fnmatchcase, parts, self.parts))
        return (matches and (is_folder or not self.folders_only)) != self.negated


class Rules:
    def __init__(self, content: bytes) -> None:
        lines = (line.strip() for line in (*content.decode("utf-8-sig", "replace").splitlines(), _ALWAYS))
        self._rules = [_Rule.of(line) for line in lines if line and not line.startswith("#")]
        self._folders = {PurePosixPath(): False}

    def ignores(self, path: PurePosixPath) -> bool:
        return self.ignores_folder(path.parent) or any(each.ignores(path, is_folder=False) for each in self._rules)

    def ignores_folder(self, path: PurePosixPath) -> bool:
        if path not in self._folders:
            own = any(each.ignores(path, is_folder=True) for each in self._rules)
            self._folders[path] = own or self.ignores_folder(path.parent)
        return self._folders[path]
