"""Answering the planner's questions until it has none left."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, TypeVar

from addonctl.concurrency import together
from addonctl.engine.connection import ClusterConnection
from addonctl.kube.client import Client
from addonctl.kube.errors import AnswerTooDeep, AnswerTooLarge, ApiError
from addonctl.model.apis import Resource
from addonctl.model.objects import Obj, Ref
from addonctl.model.wellknown import ADDON_LABEL
from addonctl.planner.observed import (
    AllRecords,
    Listing,
    Observed,
    Question,
    Read,
    Records,
    Renders,
    RendersOffline,
    Supply,
    Wants,
)

T = TypeVar("T")
# From this many reads of one kind in one namespace, a list is tried first.
_MANY = 6
_FULL_PAGE = 100


@dataclass(frozen=True, slots=True)
class Observer:
    connection: ClusterConnection
    # What an addon renders, and which objects it renders when `lookup` finds nothing.
    supply: Callable[[str], Awaitable[Supply | None]]
    offline: Callable[[str], Awaitable[frozenset[Ref]]]
    wanted_by: Callable[[str], Awaitable[frozenset[Ref] | None]]

    async def settle(self, observed: Observed, planner: Callable[[], T]) -> T:
        while True:
            observed.unanswered.clear()
            result = planner()
            if not observed.unanswered:
                return result
            groups = defaultdict[object, list[Question]](list)
            for each in observed.unanswered:
                groups[_likeness(each)].append(each)
            # The largest first, since the server takes longest over those.
            await together(self._answer_all(observed, each) for each in sorted(groups.values(), key=len, reverse=True))

    async def _answer_all(self, observed: Observed, questions: list[Question]) -> None:
        reads = [each for each in questions if isinstance(each, Read)]
        if len(reads) >= _MANY:
            observed.answers |= await _by_listing(self.connection.client, reads)
        remaining = [each for each in questions if each not in observed.answers]
        observed.answers.update(zip(remaining, await together(map(self._answer, remaining)), strict=True))

    async def _answer(self, question: Question) -> Any:
        client = self.connection.client
        match question:
            case Read(ref, full, version):
                resource = client.apis.find(ref.group_kind)
                if resource is None:
                    return None
                return await _in_some_version(resource, version, lambda v: client.get(ref, v, metadata_only=not full))
            case Listing():
                return await _listing(client, question)
            case Records(addon):
                return (await self.connection.store.load(addon)).inventory
            case AllRecords():
                return await self.connection.store.of_all_installations()
            case Renders(addon):
                return await self.supply(addon)
            case Wants(addon):
                return await self.wanted_by(addon)
            case RendersOffline(addon):
                return await self.offline(addon)


def _likeness(question: Question) -> object:
    """Reads that one list could answer are alike."""
    if isinstance(question, Read):
        return question.ref.group_kind, question.ref.namespace, question.full, question.version
    return question


async def _by_listing(client: Client, reads: list[Read]) -> dict[Any, Obj | None]:
    """What one page of a list can tell. A complete page proves the others absent; else they are read."""
    first = reads[0]
    resource = client.apis.find(first.ref.group_kind)
    if resource is None or first.version not in (None, *resource.versions):
        return {}
    # Bodies can be large, so those are listed only among addons' objects.
    selector = ADDON_LABEL if first.full else ""
    options: Obj = {"version": first.version, "selector": selector, "metadata_only": not first.full}
    try:
        async with aclosing(client.pages(resource, first.ref.namespace, size=len(reads) * 4 + 100, **options)) as pages:
            page = await anext(pages)
    except (ApiError, AnswerTooDeep, AnswerTooLarge):
        # The list has other addons' objects too, and they are not this one's trouble.
        return {}
    found = {Ref.of(item, resource.group_kind): item for item in page["items"]}
    complete = not (selector or page["metadata"].get("continue"))
    return {each: found.get(each.ref) for each in reads if complete or each.ref in found}


async def _in_some_version(resource: Resource, version: str | None, read: Callable[[str], Awaitable[T]]) -> T:
    """With its conversion webhook dead, a resource can still be read in the version that it is stored in."""
    *earlier, last = [version] if version else resource.versions
    for each in earlier:
        try:
            return await read(each)
        except ApiError as error:
            if error.dead_webhook is None:
                raise
    return await read(last)


async def _listing(client: Client, listing: Listing, attempt: int = 0) -> dict[Ref, Any] | None:
    resource = client.apis.find(listing.group_kind)
    if resource is None or not resource.listable:
        return {}
    try:
        return await _in_some_version(resource, listing.version, lambda v: _list(client, resource, listing, v))
    except ApiError as error:
        if listing.optional and error.lacks_permission:
            return None
        await client.look_again(error, attempt)
    return await _listing(client, listing, attempt + 1)


async def _list(client: Client, resource: Resource, listing: Listing, version: str) -> dict[Ref, Any]:
    options: Obj = {"version": version, "selector": listing.selector, "metadata_only": not listing.full}
    if listing.full:
        options["size"] = _FULL_PAGE
    found = {}
    async for page in client.pages(resource, listing.namespace, **options):
        for item in page["items"]:
            if kept := listing.reduce(item) if listing.reduce else item:
                found[Ref.of(item, resource.group_kind)] = kept
    return found
