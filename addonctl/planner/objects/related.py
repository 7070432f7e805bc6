"""Promise 15: values that were generated together change together.

A fresh render shows which those are: copies of one value, a value inside another, and a certificate with its key and
its issuer.
"""

from collections.abc import Iterable, Iterator, Mapping

from addonctl.model.guard import guard
from addonctl.model.objects import Ref
from addonctl.planner.diff.paths import Path
from addonctl.planner.objects import certificates, generated

Place = tuple[Ref, Path]
Values = Mapping[Place, object]


def _texts(values: Values) -> dict[Place, str]:
    return {place: generated.plain(value) for place, value in values.items() if generated.is_distinct(value)}


def _groups(values: Values, *, with_copies: bool) -> list[set[Place]]:
    """The places that certificates link, directly or through others."""
    groups: list[tuple[set[Place], set[object]]] = []
    for place, text in _texts(values).items():
        links: set[object] = {*certificates.material(text).links, *([text] if with_copies else ())}
        joined = [group for group in groups if group[1] & links]
        groups = [group for group in groups if not group[1] & links]
        if links:
            groups.append(({place}.union(*(each for each, _ in joined)), links.union(*(each for _, each in joined))))
    return [places for places, _ in groups]


@guard
def renewed_with(named: set[Place], rendered: Values) -> set[Place]:
    """These places, those whose values they contain, and all that must match any of them."""
    if not named:
        return named
    texts = _texts(rendered)
    containers = [texts[place] for place in named & texts.keys()]
    wanted = named | {
        place for place, text in texts.items() if any(generated.contains(each, text) for each in containers)
    }
    return wanted.union(*(group for group in _groups(rendered, with_copies=True) if group & wanted))


@guard
def incomplete_certificates(rendered: Values, in_use: Values, lacking: set[Place]) -> set[Place]:
    """The certificates to renew, since one that must match them is `lacking` and cannot be made alone."""
    groups = _groups(rendered, with_copies=False) if lacking and in_use else ()
    return set[Place]().union(*(each for each in groups if each & lacking and _is_disposable(each, rendered, in_use)))


@guard
def _is_disposable(group: set[Place], rendered: Values, in_use: Values) -> bool:
    """Not if someone has put in a certificate of their own, or could have signed with an authority's key."""
    held = {place: _material(in_use[place]) for place in group & in_use.keys()}
    authorities = frozenset[bytes]().union(*(_material(rendered[place]).authorities for place in group))
    return all(
        found.links and found.names == fresh.names and not fresh.private_keys & authorities
        for place, found in held.items()
        for fresh in [_material(rendered[place])]
    )


def _material(value: object) -> certificates.Material:
    return certificates.material(generated.plain(value) if isinstance(value, str) else "")


def mismatched(rendered: Values, applied: Values) -> Iterator[set[Ref]]:
    """The objects of each group of certificates that match in the render, and not in the cluster."""
    matching = _groups(applied, with_copies=True)
    for group in _groups(rendered, with_copies=False):
        if len(group) > 1 and not any(group <= each for each in matching):
            yield {ref for ref, _ in group}


def lacking(rendered: Values, held: Values) -> Iterator[tuple[Ref, frozenset[str]]]:
    """The hosts that the chart's own certificates should be for by now, and are not."""
    for place, value in held.items():
        fresh = _material(rendered[place])
        if fresh.hosts and (kept := _material(value)).names == fresh.names and fresh.hosts - kept.hosts:
            yield place[0], fresh.hosts - kept.hosts


def containers_of(parts: Iterable[Place], rendered: Values) -> set[Place]:
    texts = _texts(rendered)
    needles = [texts[place] for place in parts if place in texts]
    return {place for place, text in texts.items() if any(generated.contains(text, each) for each in needles)}
