"""What `helm uninstall` deletes: all that the manifest of the highest revision lists, whoever has it now."""

import base64
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace

from addonctl.model import wellknown, yamlio
from addonctl.model.apis import Apis
from addonctl.model.objects import CONFIG_MAP, SECRET, SERVICE_ACCOUNT, Obj, Ref, annotations, dig, group_kind_of
from addonctl.peers.objects import ClusterObjects, Live, scoped
from addonctl.peers.removal import HOOK_DOUBT, UNNAMED, Fate, Removal, destroyed, judged, kept, unknown

# The namespace of a release's records, and its name.
ReleaseKey = tuple[str, str]

LISTED = destroyed("Helm deletes all that the release's stored manifest lists.")
_ANNOTATED_LATE = destroyed("Helm reads resource-policy from the stored manifest, and only the live object has it.")
_REPLACED = destroyed("It is a delete hook, and Helm deletes the old object before it creates a hook.")
_POLICY = kept("The stored manifest has a resource-policy for it.")
_CRDS_FOLDER = kept("Helm never deletes what comes from a chart's crds/ folder.")
_HOOK = kept("Helm does not delete an install or upgrade hook with its release.")
_FIX = (
    'Annotate {} with "helm.sh/resource-policy: keep" in the chart, and upgrade. '
    "Annotating the live object does not stop an uninstall."
)
# A hook of these kinds runs nothing.
_INERT = (CONFIG_MAP, SECRET, SERVICE_ACCOUNT)
# Blocks that say nothing of an object's identity. A CRD's is most of a manifest, so parsing them would take most time.
_BULK = re.compile(r"^(?:spec|data|rules):[ \t]*\n(?:(?:[ #].*|- .*)?\n)*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Release:
    """All that the audit keeps of a record: objects' names, and no value."""

    # Where its objects are, which need not be where its records are.
    namespace: str = ""
    fates: Mapping[Ref, Fate] = field(default_factory=dict)
    delete_hooks: tuple[Ref, ...] = ()
    # Why its record could not be read.
    problem: str = ""


def release_of(record: Obj, apis: Apis) -> Release:
    """Raises ValueError, LookupError, TypeError or AttributeError for a record that is not as Helm writes it."""
    namespace, fates, delete_hooks = record["namespace"], dict[Ref, Fate](), []
    if not isinstance(namespace, str):
        raise TypeError
    if dig(record, "info", "status") == "uninstalled":
        return Release(namespace)
    for file in dig(record, "chart", "files") or ():
        if re.fullmatch(r"crds/.*\.(ya?ml|json)", file["name"]):
            text = base64.b64decode(file["data"] or "").decode()
            fates |= {ref: _CRDS_FOLDER for ref, _ in _objects(text, namespace, apis)}
    for hook in record.get("hooks") or ():
        on_delete = any(each.endswith("-delete") for each in hook.get("events") or ())
        for ref, _ in _objects(hook["manifest"], namespace, apis):
            fates[ref] = _REPLACED if on_delete and _replaces(hook) else _HOOK
            delete_hooks += [ref] * (on_delete and ref.group_kind not in _INERT and not ref.group.startswith("rbac."))
    for ref, document in _objects(record.get("manifest") or "", namespace, apis):
        fates[ref] = _POLICY if wellknown.HELM_KEEP in annotations(document) and fates.get(ref) != LISTED else LISTED
    return Release(namespace, fates, tuple(delete_hooks))


def _replaces(hook: Obj) -> bool:
    return "before-hook-creation" in (hook.get("delete_policies") or ["before-hook-creation"])


def _objects(text: str, namespace: str, apis: Apis) -> Iterator[tuple[Ref, Obj]]:
    """Each with its document. Helm reads the annotations of a `List`, and not those of its items."""
    try:
        documents = yamlio.parse(_BULK.sub("", f"{text}\n").encode(), "manifest")
    except ValueError:
        # An alias may refer to a block that was left out.
        documents = yamlio.parse(text.encode(), "manifest")
    for document in (each.value for each in documents if each.value):
        for obj in (
            document.get("items") or () if document["kind"].endswith("List") and "items" in document else [document]
        ):
            meta = obj["metadata"]
            name = str(meta.get("name") or meta.get("generateName"))
            yield scoped(apis, *group_kind_of(obj), str(meta.get("namespace") or namespace), name), document


def uninstall(cluster: ClusterObjects, key: ReleaseKey, release: Release) -> Removal:
    name = "/".join(key)
    removal = Removal("helm", "release", name, "uninstall", fix=_FIX)
    if release.problem:
        return replace(removal, doubts={UNNAMED: f"{release.problem}."})
    gone = [
        ref for ref, fate in release.fates.items() if fate == LISTED and ref.group_kind not in cluster.apis.resources
    ]

    def rule(live: Live) -> Fate:
        fate = release.fates[live.ref]
        if fate == LISTED and gone:
            return unknown(f"The uninstall fails for as long as the cluster does not serve {gone[0].kind}.")
        return _ANNOTATED_LATE if fate == LISTED and wellknown.HELM_KEEP in live.annotations else fate

    return replace(
        removal,
        fates=judged(cluster, release.fates, rule),
        doubts=dict.fromkeys(release.delete_hooks, HOOK_DOUBT),
        doubts_fix="Read the hook, or uninstall with --no-hooks.",
    )


def without_records(cluster: ClusterObjects, known: Container[tuple[str, str]]) -> Iterator[Removal]:
    """Releases of which only marks show. `known` has the namespace and name of those that have or had a record."""
    marked = defaultdict[tuple[str, str], list[Ref]](list)
    # Where all records can be seen, what has marks and a keep annotation is what a past uninstall has left.
    unread = SECRET in cluster.unread or CONFIG_MAP in cluster.unread
    for live in cluster.objects.values():
        if (name := live.annotations.get(wellknown.HELM_RELEASE)) and not live.owners:
            key = live.annotations.get(wellknown.HELM_NAMESPACE, ""), name
            marked[key] += [live.ref] * (unread or wellknown.HELM_KEEP not in live.annotations)
    fate = unknown("It has Helm's marks, and the release's record is lost, unreadable or outside the cluster.")
    for key, refs in marked.items():
        if refs and key not in known:
            yield Removal("helm", "release", "/".join(key), "uninstall", dict.fromkeys(refs, fate), _FIX)
