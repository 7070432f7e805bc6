"""A KKP addon's template as one for Helm. `_kkp.tpl` has what the new calls need."""

import re
from collections.abc import Iterator
from pathlib import Path

from addonctl.importing import go_templates
from addonctl.importing.go_templates import Call
from addonctl.planner.objects import images

HELPERS = Path(__file__).with_name("_kkp.tpl")
# It ends no line, so that Helm's errors have the line numbers of the original.
_START = '{{ include "kkp.data" . }}'
_CALLS = {
    "Image": Call('include "kkp.image"'),
    "join": Call("list", ' | include "kkp.join"'),
    "semverCompare": Call("list", ' | include "kkp.semverCompare" | eq "true"'),
}
_NOT_IN_HELM = ("env", "expandenv", "getHostByName")


def _call(word: str) -> Call | None:
    return Call(f"hasKey {word.removesuffix('.Has') or '.'}") if word.endswith(".Has") else _CALLS.get(word)


def convert(template: str) -> str:
    return _START + go_templates.rewrite(template, _call)


def chains(template: str) -> set[str]:
    """The fields that it reads, such as Cluster.Network.ProxyMode, each without what it starts at."""
    return {word.partition(".")[2] for word in go_templates.words(template) if word[0] in ".$"} - {""}


def registries(template: str) -> set[str]:
    """Those of the images that it names in calls of `Image`."""
    named = re.findall(r'\bImage\s+\(?(?:printf?\s+)?"([^"\n]+)"', template)
    return {images.normalised(each).partition("/")[0] for each in named}


def losses(template: str) -> Iterator[str]:
    if used := sorted(set(go_templates.words(template)).intersection(_NOT_IN_HELM)):
        yield f"the function {', '.join(used)}, which a chart cannot use. Replace it with a value."
    if re.search(r"^\s*[\"']?helm\.sh/hook[\"']?:", template, re.MULTILINE):
        yield "that objects with the annotation helm.sh/hook are ordinary ones. They are now hooks: remove it."
