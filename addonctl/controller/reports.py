"""The `ClusterReport`s: writing those of this shard's clusters, and reading all of them."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from pydantic import ValidationError

from addonctl.controller.home import Home
from addonctl.model import wellknown
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import Phase
from addonctl.model.schema import API_VERSION
from addonctl.model.schemas import REPORT
from addonctl.model.statuses import ReportedAddon, ReportStatus

UNREACHABLE = "unreachable"
_WORST_FIRST = (Phase.FAILED, Phase.BLOCKED, Phase.PROGRESSING)
# An install goes through several results in its first moments.
_GATHER_SECONDS = 0.1


def status_of(
    cluster: Ref,
    identity: str,
    fleets: list[str],
    addons: Mapping[str, ReportedAddon],
    phase: str = "",
    message: str = "",
) -> ReportStatus:
    """`phase` is given for a cluster that gets no pass."""
    managed = [each for each in addons.values() if each.phase != Phase.UNMANAGED]
    worst = next((each for bad in _WORST_FIRST for each in managed if each.phase == bad), None)
    if worst and not phase:
        phase, message = worst.phase, f"{worst.name}: {worst.message}".removesuffix(": ")
    return ReportStatus(
        cluster=str(cluster),
        id=identity,
        fleets=fleets,
        phase=phase or (Phase.READY if managed else Phase.UNMANAGED),
        message=message,
        ready=f"{sum(each.phase in (Phase.READY, Phase.REMOVED) for each in managed)}/{len(managed)}",
        addons=[addons[name] for name in sorted(addons)],
    )


class Reports:
    def __init__(self, home: Home, owner: str, changed: Callable[[str], None]) -> None:
        self.stored: dict[str, ReportStatus] = {}
        self.watch = home.watch(REPORT, self._event, selector=f"{wellknown.OWNER_LABEL}={owner}")
        self._home, self._owner, self._changed = home, owner, changed
        self._live: dict[str, Obj] = {}

    def _event(self, ref: Ref, live: Obj | None) -> None:
        self._note(ref.name, live)
        self._changed(ref.name)

    def _note(self, name: str, live: Obj | None) -> None:
        if live is None:
            self._live.pop(name, None)
            self.stored.pop(name, None)
            return
        self._live[name] = {"metadata": {key: live["metadata"][key] for key in ("uid", "resourceVersion")}}
        self.stored[name] = ReportStatus()
        with suppress(ValidationError):
            self.stored[name] = ReportStatus.model_validate(live.get("status") or {})

    def write(self, name: str, wanted: Callable[[], ReportStatus | None]) -> None:
        """`wanted` is asked when the write is due. None deletes the report."""

        async def job() -> None:
            status, live, client = wanted(), self._live.get(name), self._home.client
            if status == self.stored.get(name):
                return
            if status is None:
                assert live
                await client.delete(Ref(*REPORT, "", name), live)
                return
            meta = {"name": name, "labels": {wellknown.OWNER_LABEL: self._owner}}
            body = {"apiVersion": API_VERSION, "kind": REPORT[1], "metadata": meta, "status": status.as_obj()}
            written = await client.apply(body, live, wellknown.OwnerLabels("", self._owner).manager)
            if self._live.get(name) is live:
                self._note(name, written)

        self._home.later((REPORT, name), job, _GATHER_SECONDS)
