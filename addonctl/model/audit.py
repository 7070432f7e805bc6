"""What an audit finds. Its JSON is public."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from addonctl.model.objects import CLAIM, Ref

_TOOLS = {"helm": "Helm", "flux": "Flux", "argocd": "Argo CD", "olm": "OLM", "kkp": "KKP"}


class Verdict(StrEnum):
    DESTROYED = "destroyed"
    UNKNOWN = "unknown"
    KEPT = "kept"


@dataclass(frozen=True, slots=True)
class AuditedObject:
    """Without a kind and a name, it stands for objects that the audit cannot see."""

    group: str
    kind: str
    namespace: str
    name: str
    verdict: Verdict
    why: str
    # How many objects a CRD or a Namespace holds, and 1 for any other. None if they cannot be counted.
    resources: int | None = None
    # How many of those the tool did not make.
    others: int | None = None
    # The addon, for an object that is addonctl's.
    addon: str = ""

    def __str__(self) -> str:
        return str(ref_of(self))

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.__slots__} | {"verdict": self.verdict.value}


def ref_of(row: AuditedObject) -> Ref:
    return Ref(row.group, row.kind, row.namespace, row.name)


@dataclass(frozen=True, slots=True)
class Finding:
    """What one act of one tool would do. Without a tool, it tells what could not be read."""

    tool: str
    kind: str
    name: str
    trigger: str
    fix: str
    objects: tuple[AuditedObject, ...]
    # In an audit of a fleet.
    cluster: str = ""

    @property
    def title(self) -> str:
        return f"{_TOOLS[self.tool]} {self.kind} {self.name}" if self.tool else "Not read"

    @property
    def verdict(self) -> Verdict:
        """The worst of its objects'."""
        found = {each.verdict for each in self.objects}
        return next((each for each in Verdict if each in found), Verdict.KEPT)

    def to_dict(self) -> dict[str, Any]:
        told = {key: getattr(self, key) for key in ("tool", "kind", "name", "trigger", "cluster", "fix")}
        return told | {"verdict": self.verdict.value, "objects": [each.to_dict() for each in self.objects]}


def severity(finding: Finding) -> tuple[int, ...]:
    """Certain loss of other people's resources and of claims weighs most, and a tool's own objects least."""
    lost = [each for each in finding.objects if each.verdict is Verdict.DESTROYED]
    unsure = [each for each in finding.objects if each.verdict is Verdict.UNKNOWN]
    return (
        sum(1 if each.others is None or (each.group, each.kind) == CLAIM else each.others for each in lost),
        sum(bool(each.addon) for each in lost),
        sum(each.others or 0 for each in unsure),
        bool(unsure),
        len(lost),
    )


@dataclass(frozen=True, slots=True)
class Audit:
    """The worst finding comes first."""

    findings: tuple[Finding, ...]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    @property
    def ok(self) -> bool:
        """Whether nothing would be destroyed, and nothing is unknown."""
        return all(each.verdict is Verdict.KEPT for each in self.findings)

    def to_dict(self) -> dict[str, Any]:
        """What `audit -o json` prints."""
        return {"findings": [each.to_dict() for each in self.findings]}
