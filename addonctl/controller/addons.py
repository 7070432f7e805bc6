"""The `Addon` custom resources: reading them, and writing their status."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from addonctl.controller import events, summaries
from addonctl.controller.home import Home
from addonctl.model import documents
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig, terminating, uid
from addonctl.model.results import AddonResult
from addonctl.model.schema import API_VERSION
from addonctl.model.schemas import ADDON
from addonctl.model.state import State
from addonctl.model.statuses import AddonStatus
from addonctl.model.yamlio import Document

_MOST_LISTED = 20


@dataclass(frozen=True, slots=True)
class Known:
    # For an invalid document, one with its name and no source.
    addon: Addon
    state: State
    version: tuple[str, int]
    problem: str = ""


def build(name: str, spec: Obj, base: Path) -> Addon:
    document = {"apiVersion": API_VERSION, "kind": "Addon", "metadata": {"name": name}, "spec": spec}
    return documents.addon_from(Document(document, f"Addon/{name}", 0), base)


def envelope(live: Obj) -> Obj:
    """All that writing a status needs."""
    meta = {key: live["metadata"][key] for key in ("name", "uid", "resourceVersion", "generation")}
    return {key: live[key] for key in ("apiVersion", "kind")} | {
        "metadata": meta,
        "status": live.get("status", {}),
    }


class Addons:
    def __init__(self, home: Home, base: Path, changed: Callable[[str], None]) -> None:
        self.known: dict[str, Known] = {}
        self.base = base
        self.watch = home.watch(ADDON, self._event)
        self._home, self._changed = home, changed
        self._live: dict[str, Obj] = {}
        self._untold: dict[str, list[events.Told]] = {}

    def _event(self, ref: Ref, live: Obj | None) -> None:
        name = ref.name
        if live is None or terminating(live):
            self._live.pop(name, None)
            self._untold.pop(name, None)
            if self.known.pop(name, None):
                self._changed(name)
            return
        self._live[name] = envelope(live)
        version = uid(live), live["metadata"]["generation"]
        if name in self.known and self.known[name].version == version:
            return
        state = State.UNMANAGED
        with suppress(InvalidInput):
            state = State.from_toggle(dig(live, "spec", "state"))
        try:
            self.known[name] = Known(build(name, live.get("spec") or {}, self.base), state, version)
        except InvalidInput as error:
            # Enabled but without a source, it holds its siblings' prunes as any broken source does.
            standing_in = state if state is State.ENABLED else State.UNMANAGED
            self.known[name] = Known(build(name, {}, self.base), standing_in, version, str(error))
        self._changed(name)

    def report(self, version: object, result: AddonResult) -> None:
        name, summary = result.name, summaries.summary(result, _MOST_LISTED)
        untold = self._untold.setdefault(name, [])
        untold[:] = [*untold, *events.of_writes(result)][-_MOST_LISTED:]

        async def write() -> None:
            live = self._live.get(name)
            if live is None or self.known[name].version != version:
                return
            generation = live["metadata"]["generation"]
            conditions = summaries.conditions(
                summary.phase, summary.message, generation, live["status"].get("conditions", ())
            )
            status = AddonStatus(**dict(summary), observed_generation=generation, conditions=conditions)
            self._home.tell(live, *self._untold.pop(name, ()))
            written = await self._home.write_status(live, status.as_obj())
            if self._live.get(name) is live:
                self._live[name] = envelope(written)

        self._home.later((ADDON, name), write)
