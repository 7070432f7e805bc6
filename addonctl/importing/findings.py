"""What a draft's rendered objects add to it: its hooks, and the differences that only they show."""

import posixpath
from collections.abc import Sequence

from addonctl.importing import helm
from addonctl.importing.draft import Draft
from addonctl.model.objects import CRD, Obj, Ref, annotations, group_kind_of, hook_events
from addonctl.model.wellknown import RUNNABLE_EVENTS
from addonctl.peers.argocd import APPLICATION
from addonctl.sources.fetch.artifact import Artifact

_OF_ARGO_CD = {
    "argocd.argoproj.io/hook": "Argo CD's own hooks, which addonctl would apply as ordinary objects",
    "argocd.argoproj.io/sync-wave": "sync waves, since addonctl orders objects by kind",
    "argocd.argoproj.io/sync-options": "the sync options of single objects",
}


def add_hooks(draft: Draft, objects: Sequence[Obj] | None, *, is_chart: bool) -> None:
    events = helm.hook_events(draft.record or {}).union(*map(hook_events, objects or ()))
    if is_chart and objects is None and not draft.record:
        draft.lose("the chart's hooks, which only a render shows. Once it renders, plan names those that it skips.")
    draft.spec["hooks"] = [each for each in RUNNABLE_EVENTS if each in events - draft.disabled_hooks]
    if others := sorted(events - set(RUNNABLE_EVENTS)):
        draft.lose(f"the hooks for {', '.join(others)}. addonctl runs only those for an install or an upgrade.")


def add_notes(draft: Draft, objects: Sequence[Obj] | None) -> None:
    """The notes give counts and no names, since a name may be made of a value that is kept back."""
    if draft.forces_namespace:
        moved = [each for each in objects or () if Ref.of(each).namespace not in ("", draft.spec["namespace"])]
        if moved or objects is None:
            draft.lose(
                f"moving objects that name another namespace into {draft.spec['namespace']} "
                f"({len(moved) or 'if there are any'}). Set the namespace in the source."
            )
    for key, what in _OF_ARGO_CD.items() if draft.origin.group_kind == APPLICATION else ():
        if count := sum(key in annotations(each) for each in objects or ()):
            draft.lose(f"{what}. The annotation {key} is on {count} of the objects.")
    if draft.spec.get("crds") == "external" and (objects is None or CRD in map(group_kind_of, objects)):
        draft.notes.append("With crds: external, addonctl writes no CRD: not even one that is among the templates.")


def check_folder(draft: Draft, path: str, artifact: Artifact) -> None:
    if not draft.reads_subfolders and any((posixpath.dirname(name) or ".") != path for name in artifact.files):
        draft.lose(f"leaving out the folders inside {path}. addonctl reads their manifests too.")
