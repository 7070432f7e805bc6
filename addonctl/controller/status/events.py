"""Events mark changes, not passes."""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from addonctl.controller.status import summaries
from addonctl.model.objects import Obj
from addonctl.model.results import WRITES, AddonResult, Reason, release_name, written
from addonctl.planner.plan import listed


class Notice(NamedTuple):
    type: str
    reason: str
    message: str


def of_writes(result: AddonResult) -> Iterator[Notice]:
    rows = [each for each in result.resources if each.action in WRITES]
    if rows and all(each.reason is Reason.DRIFT for each in rows):
        yield Notice("Normal", "Repaired", f"drift: {listed(rows)}")
    elif rows:
        release = release_name(result.version, result.revision)
        yield Notice("Normal", "Applied", f"{written(result)}{f' for {release}' * bool(release)}: {listed(rows)}")


def _of_rollout(before: Obj, after: Obj) -> Iterator[Notice]:
    """From two statuses of one addon in a Fleet."""
    release = f"{after['name']} {release_name(after.get('version'), after['revision'])}"
    if after["revision"] != before.get("revision") and (bad := after.get("rolledBackFrom")):
        yield Notice("Warning", "RolledBack", f"{release} takes the place of revision {bad}.")
    elif after["revision"] != before.get("revision") and after["rollout"] != "complete":
        yield Notice("Normal", "RolloutStarted", f"{release} is rolling out.")
    if (waiting := after.get("waiting")) and waiting != before.get("waiting"):
        yield Notice("Normal", "RolloutWaiting", f"{release} {waiting['message']}")
    if after["lastGoodRevision"] == after["revision"] != before.get("lastGoodRevision"):
        yield Notice("Normal", "RolloutComplete", f"{release} is the Fleet's revision now.")


def of_status(before: Obj, after: Obj, contention: Collection[str]) -> Iterator[Notice]:
    """Judged against the stored status, so that a restart repeats nothing."""
    bad = after["phase"] in ("blocked", "failed", "halted")
    if after["phase"] != "progressing" and after["phase"] != before.get("phase"):
        yield Notice(
            "Warning" if bad else "Normal",
            after["phase"].capitalize(),
            after["message"] or f"It is {after['phase']}.",
        )
    earlier = {each["name"]: each for each in before.get("addons", ())}
    for each in (each for each in after.get("addons", ()) if each["revision"]):
        yield from _of_rollout(earlier.get(each["name"], {}), each)
    for key in ("skipped", "kept"):
        known = {(each["object"], each["reason"]) for each in before.get(key, ())}
        if new := [
            f"{each['object']} ({each['reason']})"
            for each in after.get(key, ())
            if (each["object"], each["reason"]) not in known
        ]:
            yield Notice("Normal", key.capitalize(), listed(new))
    for warning in (each for each in after.get("warnings", ()) if each not in before.get("warnings", ())):
        yield Notice("Warning", "Fight" if warning in contention else "Warning", warning)


def body(about: Obj, notice: Notice) -> Obj:
    meta, at = about["metadata"], summaries.now()
    return {
        "apiVersion": "v1",
        "kind": "Event",
        # Where kubectl looks for the events of a cluster-scoped object.
        "metadata": {"name": f"{meta['name']}.{time.time_ns():x}", "namespace": "default"},
        "involvedObject": {
            "apiVersion": about["apiVersion"],
            "kind": about["kind"],
            "name": meta["name"],
            "uid": meta["uid"],
        },
        "type": notice.type,
        "reason": notice.reason,
        "message": summaries.cut(notice.message),
        "source": {"component": "addonctl"},
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": 1,
    }
