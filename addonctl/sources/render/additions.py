"""Templates that are added to a chart, for what `helm template` does not offer: the revision's number, and notes."""

import json
import re
from typing import NamedTuple

from addonctl.sources.render.output import Files
from addonctl.sources.render.traits import Traits

# Helm runs the deepest template first, and a chart shares one `.Release` with its subcharts.
_NUMBER = f"templates/{'z/' * 40}addonctl-number.yaml"
_NOTES = "templates/addonctl-notes.yaml"
_NOTES_TEMPLATE = b'notes: {{ include (print .Template.BasePath "/NOTES.txt") . | toJson }}\n'


class Separated(NamedTuple):
    files: Files
    notes: str


def templates(traits: Traits, number: int) -> dict[str, bytes]:
    numbered = {_NUMBER: b'{{ $_ := set .Release "Revision" %d }}' % number} if traits.counts and number > 1 else {}
    return numbered | ({_NOTES: _NOTES_TEMPLATE} if traits.notes else {})


def without_notes(files: Files) -> Separated:
    added = [name for name in files if name.partition("/")[2] == _NOTES]
    found = re.search(rb'^notes: (".*")$', files[added[0]], re.MULTILINE) if added else None
    notes = json.loads(found[1]).replace("<no value>", "").strip() if found else ""
    return Separated({name: data for name, data in files.items() if name not in added}, notes)
