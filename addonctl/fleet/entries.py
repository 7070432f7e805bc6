"""Promise 16: a bad entry in a Fleet stops that addon alone, and a bad `rollout` only rollouts."""

from collections import Counter

from addonctl.model import documents
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet, FleetAddon
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, dig
from addonctl.model.yamlio import Document


def without_toggle(entry: FleetAddon) -> Obj:
    """Its part of a revision. A toggle waits for no rollout."""
    return entry.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={"name", "state_from", "default"}
    )


def of_revision(addon: str, stored: Obj) -> FleetAddon:
    return documents.validate(FleetAddon, Document(stored | {"name": addon}, "the revision's entry", 0))


def read(live: Obj) -> Fleet:
    """A Fleet that a cluster stores. Raises InvalidInput only for what is wrong outside its entries and `rollout`."""
    given, bare = dig(live, "spec", "addons") or [], _with(live, addons=[], rollout={})
    _validated(bare)
    invalid, problem = _invalid_entries(bare, given), invalid_rollout(live)
    by_name = {each["name"]: {"name": each["name"]} if each["name"] in invalid else each for each in given}
    fleet = _validated(_with(bare if problem else live, addons=list(by_name.values())))
    fleet._invalid, fleet._invalid_rollout = invalid, problem
    return fleet


@guard
def invalid_rollout(live: Obj) -> str:
    """It stops rollouts. Toggles and repairs go on."""
    try:
        _validated(_with(live, addons=[]))
    except InvalidInput as error:
        return str(error)
    return ""


@guard
def _invalid_entries(live: Obj, given: list[Obj]) -> dict[str, str]:
    counts = Counter(each["name"] for each in given)
    invalid = {name: "addons lists one name twice." for name, count in counts.items() if count > 1}
    for each in given:
        try:
            _validated(_with(live, addons=[each]))
        except InvalidInput as error:
            invalid[each["name"]] = f"{str(error).replace('spec.addons[0].', '').rstrip('.')}."
    return {name: f'the Fleet\'s entry for "{name}" is invalid: {problem}' for name, problem in invalid.items()}


def _with(live: Obj, **spec: object) -> Obj:
    return live | {"spec": (live.get("spec") or {}) | spec}


def _validated(live: Obj) -> Fleet:
    return documents.validate(Fleet, Document(live, f"Fleet/{live['metadata']['name']}", 0))
