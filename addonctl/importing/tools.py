"""Importing the objects of Flux, Argo CD and KKP. One that fails does not stop the others."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from addonctl import crashes
from addonctl.importing import argocd, flux, kkp_applications, names
from addonctl.importing.cluster import Reader
from addonctl.importing.completion import Completer
from addonctl.importing.draft import Draft
from addonctl.importing.names import Pick
from addonctl.importing.printing import Imported
from addonctl.model.errors import AddonctlError, InvalidInput
from addonctl.model.objects import GroupKind, Obj, Ref
from addonctl.peers.argocd import APPLICATION, home_of
from addonctl.peers.flux import HELM_RELEASE, KUSTOMIZATION
from addonctl.peers.kkp import INSTALLATION

Objects = Mapping[Ref, Obj]


class Tool(NamedTuple):
    kinds: tuple[GroupKind, ...]
    convert: Callable[[Reader, Ref, Objects], Awaitable[list[Draft]]]


class Failure(NamedTuple):
    origin: Ref
    message: str

    def __str__(self) -> str:
        return f"{self.origin} is not imported: {self.message}"


async def _flux(reader: Reader, ref: Ref, found: Objects) -> list[Draft]:
    related = await reader.related(ref, found[ref], flux.references)
    return flux.convert(ref, found[ref], related, await reader.record(flux.release_of(ref, found[ref])))


async def _argocd(reader: Reader, ref: Ref, found: Objects) -> list[Draft]:
    return argocd.convert(ref, found[ref], await reader.labelled_secrets(home_of(ref, found[ref]), argocd.LOGINS))


async def _kkp(reader: Reader, ref: Ref, found: Objects) -> list[Draft]:
    record = await reader.record(kkp_applications.release_of(ref, found[ref]))
    return kkp_applications.convert(ref, found[ref], found, record)


TOOLS = {
    "flux": Tool((HELM_RELEASE, KUSTOMIZATION), _flux),
    "argocd": Tool((APPLICATION,), _argocd),
    "kkp": Tool((kkp_applications.DEFINITION, INSTALLATION), _kkp),
}


async def import_all(
    tool: Tool, completer: Completer, found: Objects, picks: Sequence[Pick]
) -> AsyncIterator[Imported | Failure]:
    assigned, picked = names.assign(found), names.picked(found, picks)
    for ref in picked:
        try:
            for draft in await _drafts(tool, completer.reader, ref, found):
                _add_dependencies(draft, assigned, picked)
                name = names.of_part(assigned[ref], draft.part, assigned.values()) if draft.part else assigned[ref]
                yield await completer.complete(name, draft)
        except Exception as error:
            yield Failure(ref, " ".join(crashes.explain(error, object=str(ref)).splitlines()))


async def _drafts(tool: Tool, reader: Reader, ref: Ref, found: Objects) -> list[Draft]:
    try:
        return await tool.convert(reader, ref, found)
    except AddonctlError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        # No API server has checked an object from a file. The error's own text might quote a value.
        raise InvalidInput(f"a field is missing, or has another type than in the schema of a {ref.kind}.") from None


def _add_dependencies(draft: Draft, assigned: Mapping[Ref, str], picked: Sequence[Ref]) -> None:
    draft.spec["dependsOn"] = [assigned[each] for each in draft.depends_on if each in assigned]
    for each in draft.depends_on:
        if each not in assigned:
            draft.lose(f"the dependency on {each}, which was not found.")
        elif each not in picked:
            draft.notes.append(f'It depends on "{assigned[each]}", so import {each} too.')
