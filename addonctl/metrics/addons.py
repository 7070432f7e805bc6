"""What was done to addons' objects, and how each addon stands now."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from addonctl.model.results import PAST, WRITES, Action, AddonResult, Phase, Reason, ref_of, status_of

Registry = CollectorRegistry

_WRITTEN = {action: PAST[action] for action in sorted(WRITES)}
_LEFT = {action: PAST[action] for action in (Action.SKIP, Action.KEEP)}


@dataclass(frozen=True, slots=True)
class _Series:
    state: str
    phase: str
    # The count of objects, by status and reason.
    counts: tuple[tuple[tuple[str, str], int], ...] = ()
    # Hashes of the skipped and kept objects that were already counted. A fleet has too many to hold whole.
    counted: frozenset[int] = frozenset()
    version: str = ""
    revision: str = ""


class AddonMetrics:
    def __init__(self) -> None:
        # A host may scrape from another thread.
        self._lock = threading.Lock()
        self._totals: dict[str, Counter[tuple[str, ...]]] = {}
        self._series: dict[str, dict[str, _Series]] = {}

    @classmethod
    def of(cls, registry: Registry) -> "AddonMetrics":
        """A registry takes each name once, so all its connections share one collector."""
        if "_addonctl" not in vars(registry):
            vars(registry)["_addonctl"] = cls()
            registry.register(vars(registry)["_addonctl"])
        shared: AddonMetrics = vars(registry)["_addonctl"]
        return shared

    def record(self, cluster: str, result: AddonResult) -> None:
        with self._lock:
            totals = self._totals.setdefault(result.name, Counter())
            before = self._series.setdefault(result.name, {}).get(cluster, _Series("", ""))
            counts, counted = Counter[tuple[str, str]](), set[int]()
            for each in result.resources:
                if each.action in _WRITTEN:
                    totals[_WRITTEN[each.action], each.kind] += 1
                elif each.action in _LEFT and each.reason not in (None, Reason.WAITING):
                    counted.add(mark := hash((ref_of(each), each.action, each.reason)))
                    if mark not in before.counted:
                        totals[_LEFT[each.action], each.kind, str(each.reason)] += 1
                if status := status_of(each):
                    counts[status] += 1
            now = tuple(counts.items())
            # A pass that failed or was blocked early has not seen everything.
            if result.phase in (Phase.FAILED, Phase.BLOCKED) or not result.resources:
                counted |= before.counted
                now = before.counts if result.phase is Phase.FAILED and not result.resources else now
            self._series[result.name][cluster] = _Series(
                result.state, result.phase, now, frozenset(counted), result.version, result.revision
            )

    def forget(self, cluster: str, addon: str) -> bool:
        """Whether that was the addon's last cluster, so that its counters went too."""
        with self._lock:
            self._series.get(addon, {}).pop(cluster, None)
            if self._series.get(addon):
                return False
            self._series.pop(addon, None)
            self._totals.pop(addon, None)
            return True

    def addons_on(self, cluster: str) -> list[str]:
        with self._lock:
            return [addon for addon, clusters in self._series.items() if cluster in clusters]

    def collect(self) -> Iterator[Metric]:
        counters = {
            word: CounterMetricFamily(f"addonctl_resources_{word}", f"Objects {word}.", labels=["addon", "kind"])
            for word in _WRITTEN.values()
        } | {
            word: CounterMetricFamily(
                f"addonctl_resources_{word}",
                f"Objects {word}, counted when this process first sees them so.",
                labels=["addon", "kind", "reason"],
            )
            for word in _LEFT.values()
        }
        resources = GaugeMetricFamily(
            "addonctl_resources", "Objects now, by status.", labels=["cluster", "addon", "status", "reason"]
        )
        info = GaugeMetricFamily(
            "addonctl_addon_info",
            "Each addon's state and phase.",
            labels=["cluster", "addon", "state", "phase"],
        )
        versions = GaugeMetricFamily(
            "addonctl_addon_version_info",
            "The chart version and the revision that each cluster has last received.",
            labels=["cluster", "addon", "version", "revision"],
        )
        with self._lock:
            for addon, totals in self._totals.items():
                for (word, *rest), total in totals.items():
                    counters[word].add_metric([addon, *rest], total)
            for addon, clusters in self._series.items():
                for cluster, series in clusters.items():
                    info.add_metric([cluster, addon, series.state, series.phase], 1)
                    if series.revision:
                        versions.add_metric([cluster, addon, series.version, series.revision], 1)
                    for labels, count in series.counts:
                        resources.add_metric([cluster, addon, *labels], count)
        yield from (*counters.values(), resources, info, versions)

    describe = collect


def drop_metrics(registry: Registry, cluster: str) -> None:
    """Removes the series of a cluster, by the `name` that `connect` was given."""
    metrics = AddonMetrics.of(registry)
    for addon in metrics.addons_on(cluster):
        metrics.forget(cluster, addon)


def exposition(registry: Registry) -> bytes:
    return generate_latest(registry)
