"""What other tools ask of Kustomize, as an `Addon`'s patches."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from addonctl.importing.draft import present
from addonctl.importing.secret_values import URL_WITH_PASSWORD
from addonctl.model import yamlio
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig
from addonctl.model.redaction import Redactor, strings_in
from addonctl.planner.objects import images

_IMAGE = re.compile(r"(?P<name>.*?)(:(?P<newTag>[^:/@]+))?(@(?P<digest>.+))?")


def patches(given: Iterable[Obj] | None) -> list[Obj]:
    return [present(patch=each["patch"], target=each.get("target")) for each in given or () if each.get("patch")]


def common_metadata(given: Obj | None) -> list[Obj]:
    """With a target, Kustomize ignores the kind and name in the patch."""
    if not (metadata := present(labels=dig(given, "labels"), annotations=dig(given, "annotations"))):
        return []
    patch = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", **metadata}}
    return [{"patch": json.dumps(patch), "target": {"name": ".*"}}]


def parse_image(text: str) -> Obj:
    """From the form of "kustomize edit set image": [NAME=]IMAGE[:TAG][@DIGEST]."""
    old, _, new = text.rpartition("=")
    parts = _parts(new)
    return parts | {"name": old or parts["name"], "newName": parts["name"]}


def _parts(image: str) -> Obj:
    match = _IMAGE.fullmatch(image)
    return present(**match.groupdict()) if match else {"name": image}


def _replaced(image: str, rules: Sequence[Obj]) -> str:
    for rule in rules:
        if (parts := _parts(image)).get("name") == rule["name"]:
            version = rule if rule.get("newTag") or rule.get("digest") else parts
            marked = (sign + version[key] for sign, key in ((":", "newTag"), ("@", "digest")) if version.get(key))
            image = (rule.get("newName") or parts["name"]) + "".join(marked)
    return image


def image_patches(objects: Iterable[Obj], rules: Sequence[Obj]) -> Iterator[Obj]:
    """An `Addon`'s own `images` keep the tag, so each container whose image changes gets a patch."""
    for obj in objects:
        steps = list[Obj]()
        for path, image in images.in_pod_templates(obj):
            if (new := _replaced(image, rules)) != image:
                # If the source reorders its containers, the test fails rather than another one getting the image.
                item = path[: -1 if path[-1] == "image" else -2]
                name = dig(reduce(_child, item, obj), "name")
                steps += [_step("test", (*item, "name"), name)] * bool(name) + [_step("replace", path, new)]
        if steps:
            ref = Ref.of(obj)
            target = present(group=ref.group, kind=ref.kind, name=ref.name, namespace=ref.namespace)
            yield {"patch": json.dumps(steps), "target": target}


def _child(node: Any, key: Any) -> Any:
    return node[key]


def _step(operation: str, path: Sequence[object], value: object) -> Obj:
    pointer = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)
    return {"op": operation, "path": pointer, "value": value}


def may_hold_a_secret(patch: Obj, secrets: Redactor) -> bool:
    try:
        parts = [each.value for each in yamlio.parse(patch["patch"].encode(), "a patch")]
        kinds = [dig(patch, "target", "kind")] if "target" in patch else [dig(each, "kind") for each in parts]
        # A target's kind is a regular expression, and one that is left out matches all.
        reaches = any(re.fullmatch(kind or ".*", "Secret") for kind in kinds) or "Secret" in patch["patch"].split()
    except (InvalidInput, re.error):
        return True
    if any(map(URL_WITH_PASSWORD.search, strings_in(parts))):
        return True
    return (reaches and bool(re.search(r"\b(data|stringData)\b", patch["patch"]))) or secrets.finds(parts)
