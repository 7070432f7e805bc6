"""Promise 16: a bad entry in a Fleet stops that addon alone."""

from collections import Counter

from addonctl.fleet.providers import provider_for
from addonctl.model import documents, expressions
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, dig
from addonctl.model.yamlio import Document


def check(fleet: Fleet) -> None:
    """Raises InvalidInput for an expression that could never work."""
    provider = provider_for(fleet.spec.clusters, in_cluster=False)
    texts = [*provider.names, provider.secret_namespace, provider.paused, provider.ready]
    for addon in fleet.spec.addons:
        texts += addon.values_from_cluster.values()
        if addon.state_from and addon.state_from.expression:
            texts.append(addon.state_from.expression)
    for text in texts:
        expressions.compiled(text, ("cluster",))


def read(live: Obj) -> Fleet:
    """A Fleet that a cluster stores. Raises InvalidInput only for what is wrong outside its entries."""
    given = dig(live, "spec", "addons") or []
    _with_entries(live, [])
    invalid = _invalid_entries(live, given)
    by_name = {each["name"]: {"name": each["name"]} if each["name"] in invalid else each for each in given}
    fleet = _with_entries(live, list(by_name.values()))
    fleet._invalid = invalid
    return fleet


@guard
def _invalid_entries(live: Obj, given: list[Obj]) -> dict[str, str]:
    counts = Counter(each["name"] for each in given)
    invalid = {name: "addons lists one name twice." for name, count in counts.items() if count > 1}
    for each in given:
        try:
            _with_entries(live, [each])
        except InvalidInput as error:
            invalid[each["name"]] = f"{str(error).replace('spec.addons[0].', '').rstrip('.')}."
    return {name: f'the Fleet\'s entry for "{name}" is invalid: {problem}' for name, problem in invalid.items()}


def _with_entries(live: Obj, entries: list[Obj]) -> Fleet:
    value = live | {"spec": (live.get("spec") or {}) | {"addons": entries}}
    fleet = documents.validate(Fleet, Document(value, f"Fleet/{live['metadata']['name']}", 0))
    check(fleet)
    return fleet
