"""What a chart may depend on that Helm does not ask the cluster for, and so only the chart's text can tell."""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from addonctl.model import yamlio
from addonctl.model.objects import dig
from addonctl.sources.fetch import chart
from addonctl.sources.fetch.artifact import Artifact

_PROBE = re.compile(rb'APIVersions(?:\.Has\s+"([^"\\]+)")?')
# All capabilities, handed on or printed whole.
_WHOLE = re.compile(rb"\.Capabilities(?![.\w])")
_SECONDS = (b"unixEpoch", b".Unix", b".UTC", b"dateInZone", b"date_in_zone")
_UPGRADES = (b"IsInstall", b"IsUpgrade")
_COUNTS = (b".Revision", b'"Revision"')


@dataclass(frozen=True, slots=True)
class Traits:
    # The APIs whose presence it tests. None: it may test any.
    probes: frozenset[str] | None = frozenset()
    # It may print whole seconds in a fixed zone, which two renders side by side would agree on.
    seconds: bool = False
    # It may tell an install from an upgrade, and one upgrade from the next.
    upgrades: bool = False
    counts: bool = False
    notes: bool = False

    def __or__(self, other: "Traits") -> "Traits":
        probes = None if self.probes is None or other.probes is None else self.probes | other.probes
        return Traits(
            probes,
            self.seconds or other.seconds,
            self.upgrades or other.upgrades,
            self.counts or other.counts,
            self.notes or other.notes,
        )

    def alike(self, number: int) -> range:
        """The numbers of the revisions that render as this one does."""
        if self.counts or (self.upgrades and number == 1):
            return range(number, number + 1)
        return range(2 if self.upgrades else 1, sys.maxsize)


def of(artifact: Artifact, values: Mapping[str, Any]) -> Traits:
    """Any file or value can be a template, through `tpl`. Subcharts that the values switch off are left out."""
    parts, manifests = defaultdict[str, Traits](Traits), dict[str, Any]()
    for name, data in chart.contents(artifact):
        part, _, inner = name.removeprefix("charts/").partition("/") if name.startswith("charts/") else ("", "", name)
        if inner == "Chart.yaml":
            manifests[part] = chart.manifest(data)
        parts[part] |= _of_text(data) | Traits(notes=name == "templates/NOTES.txt" and bool(data.strip()))
    found = _of_text(yamlio.to_json(values))
    for part, traits in parts.items():
        # A linked folder counts for the part that had it first, which may not be the one that uses it.
        switches = () if artifact.links else _switches(part, manifests)
        if not switches or any(dig(values, *each.split(".")) is not False for each in switches):
            found |= traits
    return found


def _of_text(text: bytes) -> Traits:
    if b"{{" not in text:
        return Traits()
    named = _PROBE.findall(text)
    unknown = b"" in named or _WHOLE.search(text)
    probes = None if unknown else frozenset(each.decode(errors="replace") for each in named)
    seconds, upgrades, counts = (any(word in text for word in each) for each in (_SECONDS, _UPGRADES, _COUNTS))
    return Traits(probes, seconds, upgrades, counts)


def _switches(part: str, manifests: Mapping[str, Any]) -> tuple[str, ...]:
    """The first path of the `condition` of each use of a subchart. Empty if Helm might load it regardless."""
    try:
        uses = [each for each in manifests[""]["dependencies"] if each["name"] == manifests[part]["name"]]
        plain = not any("alias" in each for each in uses)
        return tuple(each["condition"].partition(",")[0] for each in uses) if part and plain else ()
    except (LookupError, TypeError, AttributeError):
        return ()
