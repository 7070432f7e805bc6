"""Helm's record of one revision of a release: a Secret, or with HELM_DRIVER=configmap a ConfigMap."""

import base64
from collections.abc import Mapping

from pydantic_core import from_json

from addonctl.model import compressed
from addonctl.model.objects import SECRET, Obj, Ref, dig, labels

# Helm finds a record by its label "owner". With any other value, the release is hidden from Helm.
OWNER, RETIRED = "helm", "addonctl-retired"
SELECTOR = f"owner={OWNER}"
_GZIP = b"\x1f\x8b"


def latest(records: Mapping[Ref, Obj]) -> dict[tuple[str, str], Ref]:
    """Each release's highest revision, by the records' namespace and the release's name. Metadata is enough."""
    numbered = (ref for ref, live in records.items() if labels(live).get("version", "").isdecimal())
    ascending = sorted(numbered, key=lambda ref: int(labels(records[ref])["version"]))
    return {(ref.namespace, name): ref for ref in ascending if (name := labels(records[ref]).get("name"))}


def decode(ref: Ref, live: Obj) -> Obj:
    """The release as Helm's JSON, which holds secrets. A damaged one raises a ValueError that quotes nothing."""
    try:
        text = dig(live, "data", "release")
        data = base64.b64decode(base64.b64decode(text) if ref.group_kind == SECRET else text)
        release = compressed.read_json(data) if data.startswith(_GZIP) else from_json(data)
    except (TypeError, ValueError):
        release = None
    if not isinstance(release, dict):
        raise ValueError(f"{ref} is not a Helm record that can be read")
    return release
