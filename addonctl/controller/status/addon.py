"""For each `Addon`: writing the status of its last pass on the management cluster."""

from dataclasses import dataclass

from addonctl.controller.informers.caches import Caches
from addonctl.controller.reconciler.addon import PassResult
from addonctl.controller.status import events, summaries
from addonctl.controller.status.writer import StatusWriter
from addonctl.model.statuses import AddonStatus, Summary

_MOST_LISTED = 20


@dataclass(frozen=True, slots=True)
class _Unwritten:
    # Of the document that it speaks of.
    version: str
    summary: Summary
    revision: str
    reconcile: str
    contention: tuple[str, ...]
    notices: list[events.Notice]


class AddonStatusReconciler:
    def __init__(self, caches: Caches, writer: StatusWriter) -> None:
        self._caches, self._writer = caches, writer
        self._unwritten: dict[str, _Unwritten] = {}

    def note(self, passed: PassResult) -> None:
        result, earlier = passed.result, self._unwritten.get(passed.result.name)
        notices = [*(earlier.notices if earlier else ()), *events.of_writes(result)][-_MOST_LISTED:]
        summary, contention = summaries.summary(result, _MOST_LISTED), tuple(map(summaries.cut, passed.contention))
        asked = passed.assignment
        self._unwritten[result.name] = _Unwritten(
            asked.generation, summary, result.revision, asked.reconcile.addon, contention, notices
        )

    async def reconcile(self, name: str) -> None:
        cached, latest = self._caches.addons.cache.get(name), self._unwritten.get(name)
        if cached is None:
            self._unwritten.pop(name, None)
        if cached is None or latest is None or latest.version != cached.version:
            return
        warnings = [*(latest.summary.warnings or ()), *cached.warnings] or None
        live, summary = cached.live, latest.summary.model_copy(update={"warnings": warnings})
        generation, before = live["metadata"]["generation"], live["status"].get("conditions", ())
        conditions = summaries.conditions(summary.phase, summary.message, generation, before)
        status = AddonStatus(
            **dict(summary),
            revision=latest.revision or None,
            last_handled_reconcile=latest.reconcile or None,
            observed_generation=generation,
            conditions=conditions,
        )
        self._writer.record(live, *latest.notices)
        latest.notices.clear()
        if written := await self._writer.write(live, status.as_obj(), latest.contention):
            self._caches.addons.store_written(written, cached)
        if self._unwritten.get(name) is latest:
            del self._unwritten[name]
