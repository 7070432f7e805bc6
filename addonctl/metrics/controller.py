"""The controller's own metrics. Those of the queue, the client and the leader have controller-runtime's shapes."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, ProcessCollector

from addonctl.metrics.addons import AddonMetrics, Registry
from addonctl.model.results import WRITES, AddonResult, Phase, Reason
from addonctl.model.statuses import FleetStatus

M = TypeVar("M")
CONTENT_TYPE = CONTENT_TYPE_LATEST
_SECONDS = (0.01, 0.05, 0.25, 1, 5, 30, 120)
_REPAIRS = ("repaired", "fight")
_FLEET_PHASES = ("ready", "progressing", "blocked", "failed", "paused")


def process_registry() -> Registry:
    registry = Registry()
    ProcessCollector(registry=registry)
    loop = asyncio.get_running_loop()
    tasks = Gauge("addonctl_tasks", "The process's asyncio tasks.", registry=registry)
    tasks.set_function(lambda: len(asyncio.all_tasks(loop)))
    return registry


class ControllerMetrics:
    def __init__(self, registry: Registry) -> None:
        self._addons = AddonMetrics.of(registry)
        by_result = ["addon", "result"]
        self._passes = Counter(
            "addonctl_reconcile", "Passes, by the phase they ended in.", by_result, registry=registry
        )
        self._seconds = Histogram(
            "addonctl_reconcile_duration_seconds",
            "How long passes take.",
            by_result,
            buckets=_SECONDS,
            registry=registry,
        )
        self._repairs = Counter(
            "addonctl_drift_repairs",
            "Objects put back, and fights with another writer.",
            by_result,
            registry=registry,
        )
        self._success = Gauge(
            "addonctl_last_success_timestamp_seconds",
            "When a pass last ended neither failed nor blocked.",
            ["cluster", "addon"],
            registry=registry,
        )
        self._clusters = Gauge(
            "addonctl_fleet_clusters", "A fleet's clusters, by phase.", ["fleet", "phase"], registry=registry
        )
        self._rollouts = Gauge(
            "addonctl_rollout_info", "Each rollout's phase.", ["fleet", "addon", "phase"], registry=registry
        )
        self._updated = Gauge(
            "addonctl_rollout_updated_clusters",
            "Clusters that are ready on the newest revision.",
            ["fleet", "addon"],
            registry=registry,
        )
        self._stalled = Gauge(
            "addonctl_fleet_stalled",
            "1 while a Fleet, or one of its addons, needs a person.",
            ["fleet", "addon", "reason"],
            registry=registry,
        )
        self._held = Gauge(
            "addonctl_removals_held",
            "Clusters whose removal waits for approval.",
            ["fleet", "addon"],
            registry=registry,
        )
        self._requests = _standard(
            registry, Counter, "rest_client_requests", "API requests.", ("code", "method", "host")
        )
        self.leader = _standard(registry, Gauge, "leader_election_master_status", "1 while this replica leads.")
        self.depth = _standard(registry, Gauge, "workqueue_depth", "Keys that wait for a worker.")
        self.adds = _standard(registry, Counter, "workqueue_adds", "Keys added.")
        self.retries = _standard(registry, Counter, "workqueue_retries", "Keys added again after a failure.")
        seconds = partial(Histogram, buckets=_SECONDS)
        self.waited = _standard(registry, seconds, "workqueue_queue_duration_seconds", "How long keys wait.")
        self.worked = _standard(registry, seconds, "workqueue_work_duration_seconds", "How long keys are worked on.")
        # By Fleet: the series that are set.
        self._fleets: dict[str, list[tuple[Gauge, tuple[str, ...]]]] = {}

    @classmethod
    def of(cls, registry: Registry | None) -> "ControllerMetrics":
        """A registry takes each name once, so controllers that follow one another share these."""
        registry = registry or Registry()
        if "_addonctl_controller" not in vars(registry):
            vars(registry)["_addonctl_controller"] = cls(registry)
        shared: ControllerMetrics = vars(registry)["_addonctl_controller"]
        return shared

    def request(self, host: str, method: str, code: str) -> None:
        self._requests.labels(code, method, host).inc()

    def passed(self, cluster: str, result: AddonResult, seconds: float, contended: int) -> None:
        self._addons.record(cluster, result)
        self._passes.labels(result.name, result.phase).inc()
        self._seconds.labels(result.name, result.phase).observe(seconds)
        repairs = sum(each.reason is Reason.DRIFT and each.action in WRITES for each in result.resources)
        # Both start at zero, so that the first of either shows as an increase.
        for word, count in zip(_REPAIRS, (repairs, contended), strict=True):
            self._repairs.labels(result.name, word).inc(count)
        if result.phase not in (Phase.FAILED, Phase.BLOCKED):
            self._success.labels(cluster, result.name).set(time.time())

    def forget(self, cluster: str, addon: str) -> None:
        _remove(self._success, cluster, addon)
        if self._addons.forget(cluster, addon):
            for word in (*Phase, *_REPAIRS):
                for metric in (self._passes, self._seconds, self._repairs):
                    _remove(metric, addon, word)

    def fleet(self, name: str, status: FleetStatus | None) -> None:
        for gauge, labels in self._fleets.pop(name, ()):
            _remove(gauge, name, *labels)
        for gauge, labels, value in self._series_of(status) if status else ():
            gauge.labels(name, *labels).set(value)
            self._fleets.setdefault(name, []).append((gauge, labels))

    def _series_of(self, status: FleetStatus) -> Iterator[tuple[Gauge, tuple[str, ...], int]]:
        yield from ((self._clusters, (phase,), getattr(status, phase)) for phase in _FLEET_PHASES)
        if status.reason:
            yield self._stalled, ("", status.reason), 1
        for each in status.addons:
            yield from ((self._stalled, (each.name, reason), 1) for reason in each.reasons or ())
            if each.rollout:
                yield self._rollouts, (each.name, each.rollout), 1
                yield self._updated, (each.name,), each.updated
                yield self._held, (each.name,), each.held or 0


def _standard(
    registry: Registry, make: Callable[..., M], name: str, meaning: str, labels: Sequence[str] = ("name",)
) -> M:
    """A metric with controller-runtime's name. If the host has one of that name, ours gets a prefix."""
    try:
        return make(name, meaning, labels, registry=registry)
    except ValueError:
        return make(f"addonctl_{name}", meaning, labels, registry=registry)


def _remove(metric: Counter | Gauge | Histogram, *labels: str) -> None:
    with suppress(KeyError):
        metric.remove(*labels)
