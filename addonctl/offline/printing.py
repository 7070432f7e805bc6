"""Rendered objects as text that is the same on each run, and holds no secret."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import yaml

from addonctl.model.objects import CRD, SECRET, Obj, Ref
from addonctl.model.redaction import HIDDEN, Redactor
from addonctl.offline.rendering import STAND_IN, Outcome
from addonctl.planner.diff import paths
from addonctl.planner.objects import images
from addonctl.planner.objects.desired import Desired, Wanted

_AMBIGUOUS = re.compile(r"[yYnN]|[-+]?[\d._]+([eE][-+]?\d+)?|0o[0-7]+")
_LONG_WORD = re.compile(r"[A-Za-z0-9+/=]{24,}")
_GENERATED = "(generated)"
# Their values name things, and are no secrets even where a Secret holds the same word.
_NAMING = ("apiVersion", "kind", "name", "namespace", "labels", "matchLabels", "selector")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    """Lines stay lines, for `diff`. Kubernetes reads more words as booleans and numbers than this library does."""
    ambiguous = _AMBIGUOUS.fullmatch(text)
    style = "|" if "\n" in text else '"' if ambiguous else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text.encode(errors="replace").decode(), style)


_Dumper.add_representer(str, _text)


def _wanted(desired: Desired) -> list[Wanted]:
    every = (*desired.objects.values(), *desired.hooks.values(), *desired.namesakes)
    return sorted((each for each in every if not each.implicit), key=lambda each: (each.ref.kind, each.ref))


def objects(outcome: Outcome) -> Iterator[Obj]:
    assert outcome.desired
    addon = outcome.variant.assignment.addon
    redactor = Redactor(_telling(outcome.desired.secrets()) - {addon.name, addon.namespace, STAND_IN})
    for wanted in _wanted(outcome.desired):
        body = _stable(wanted)
        if wanted.ref.group_kind == SECRET:
            body = body | ({"data": dict.fromkeys(body["data"], HIDDEN)} if "data" in body else {})
        yield body if wanted.ref.group_kind == CRD or not redactor.secrets else _scrubbed(body, redactor)


def _telling(secrets: Iterable[str]) -> set[str]:
    """Of a secret that is a whole file, only the long words. Its other lines turn up in any configuration."""
    words = ([each] if "\n" not in each.strip() else _LONG_WORD.findall(each) for each in secrets)
    return {word.strip() for each in words for word in each}


def _stable(wanted: Wanted) -> Obj:
    body = wanted.body
    for path in wanted.generated:
        body = paths.put(body, path, _GENERATED)
    for path in sorted(wanted.unordered, key=len, reverse=True):
        found = paths.get(body, path)
        if isinstance(found, list | str):
            body = paths.put(body, path, sorted(found, key=json.dumps) if isinstance(found, list) else _GENERATED)
    return body


def _scrubbed(node: Any, redactor: Redactor) -> Any:
    if isinstance(node, dict):
        return {key: child if key in _NAMING else _scrubbed(child, redactor) for key, child in node.items()}
    if isinstance(node, list):
        return [_scrubbed(item, redactor) for item in node]
    return redactor.scrub(node) if isinstance(node, str) else node


def as_yaml(outcome: Outcome) -> Iterator[str]:
    for obj in objects(outcome):
        text = yaml.dump(obj, Dumper=_Dumper, width=2**31 - 1, allow_unicode=True)
        yield f"---\n# {ascii(f'{outcome.variant.subject}: {Ref.of(obj)}')[1:-1]}\n{text}"


def images_of(outcomes: Sequence[Outcome]) -> list[tuple[str, str]]:
    """Each image's full name, and where `images` has it pulled from. That is empty where no rule matches."""
    found = set[tuple[str, str]]()
    for outcome in outcomes:
        assert outcome.unmirrored
        rules, secrets = outcome.variant.assignment.addon.spec.images, set(outcome.unmirrored.secrets())
        for wanted in (each for each in _wanted(outcome.unmirrored) if each.ref.group_kind != CRD):
            likely = (each for each in images.elsewhere(wanted.body) if not any(each[1] in text for text in secrets))
            for _, image in (*images.in_pod_templates(wanted.body), *likely):
                mirror = images.mirrored(image, rules)
                found.add((images.normalised(image), "" if mirror == image else mirror))
    return sorted(found)
