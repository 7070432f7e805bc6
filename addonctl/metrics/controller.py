"""The controller's own metrics. Those of the queue, the client and the leader have controller-runtime's shapes."""

import asyncio
import time
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, ProcessCollector

from addonctl.metrics.addons import AddonMetrics, Registry
from addonctl.model.results import WRITES, AddonResult, Phase, Reason
from addonctl.model.statuses import FleetStatus

CONTENT_TYPE = CONTENT_TYPE_LATEST
_SECONDS = (0.01, 0.05, 0.25, 1, 5, 30, 120)
_REPAIRS = ("repaired", "fight")
_FLEET_PHASES = ("ready", "progressing", "blocked", "failed", "paused")
_ROLLOUT_PHASES = ("complete", "progressing", "halted")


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
        self._requests = Counter("rest_client_requests", "API requests.", ["code", "method", "host"], registry=registry)
        self.leader = Gauge("leader_election_master_status", "1 while this replica leads.", ["name"], registry=registry)
        self.depth = Gauge("workqueue_depth", "Keys that wait for a worker.", ["name"], registry=registry)
        self.adds = Counter("workqueue_adds", "Keys added.", ["name"], registry=registry)
        self.retries = Counter("workqueue_retries", "Keys added again after a failure.", ["name"], registry=registry)
        self.waited = Histogram(
            "workqueue_queue_duration_seconds",
            "How long keys wait.",
            ["name"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.worked = Histogram(
            "workqueue_work_duration_seconds",
            "How long keys are worked on.",
            ["name"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._fleets: dict[str, list[str]] = {}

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
        for addon in self._fleets.pop(name, ()):
            _remove(self._updated, name, addon)
            for phase in _ROLLOUT_PHASES:
                _remove(self._rollouts, name, addon, phase)
        for phase in _FLEET_PHASES:
            if status:
                self._clusters.labels(name, phase).set(getattr(status, phase))
            else:
                _remove(self._clusters, name, phase)
        for each in (each for each in (status.addons if status else ()) if each.rollout):
            self._fleets.setdefault(name, []).append(each.name)
            self._rollouts.labels(name, each.name, each.rollout).set(1)
            self._updated.labels(name, each.name).set(each.updated)


def _remove(metric: Counter | Gauge | Histogram, *labels: str) -> None:
    with suppress(KeyError):
        metric.remove(*labels)
