"""Which objects the arguments pick, and the name of each one's addon."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from addonctl.model.errors import InvalidInput
from addonctl.model.objects import GroupKind, Ref, digest

_LONGEST = 63


class Pick(NamedTuple):
    """An empty part matches everything."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(filter(None, self))

    @classmethod
    def parse(cls, text: str, kinds: Sequence[GroupKind]) -> "Pick":
        parts, known = text.split("/"), {kind.lower(): kind for _, kind in kinds}
        kind = known[parts.pop(0).lower()] if len(parts) > 1 and parts[0].lower() in known else ""
        if len(parts) > 2 or not all(parts):
            form = f"[KIND/][NAMESPACE/]NAME, where KIND is {' or '.join(known.values())}"
            raise InvalidInput(f'"{text}" is not {form if kinds else "NAMESPACE/RELEASE"}.')
        return cls(kind, "".join(parts[:-1]), parts[-1])

    def matches(self, ref: Ref) -> bool:
        return self.kind in ("", ref.kind) and self.namespace in ("", ref.namespace) and self.name == ref.name


def picked(refs: Collection[Ref], picks: Sequence[Pick]) -> list[Ref]:
    for pick in (pick for pick in picks if not any(map(pick.matches, refs))):
        raise InvalidInput(f'nothing matches "{pick}". Check its kind, namespace and name.')
    return sorted(ref for ref in refs if not picks or any(pick.matches(ref) for pick in picks))


def as_name(*parts: str) -> str:
    """The parts as one valid name of an addon."""
    name = re.sub("[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")
    return name if 0 < len(name) <= _LONGEST else f"{name[: _LONGEST - 9]}-{digest(parts)[:8]}".lstrip("-")


def assign(refs: Collection[Ref]) -> dict[Ref, str]:
    """An object's own name where no other has it. Else it gets its namespace, and then its kind too."""
    names = dict[Ref, str]()
    for detail in range(1, 5):
        wanted = {ref: _name(ref, detail) for ref in refs if ref not in names}
        counts = Counter([*wanted.values(), *names.values()])
        names |= {ref: name for ref, name in wanted.items() if counts[name] == 1}
    return names


def _name(ref: Ref, detail: int) -> str:
    return as_name(ref.name, digest(ref)[:8]) if detail > 3 else as_name(*ref[-detail:])


def of_part(name: str, part: str, taken: Collection[str]) -> str:
    plain = as_name(name, part)
    return as_name(plain, digest([name, part])[:8]) if plain in taken else plain
