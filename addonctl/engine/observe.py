"""Answering the planner's questions until it has none left."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from addonctl.concurrency import together
from addonctl.engine.target import Batch
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model.apis import Resource
from addonctl.model.errors import SourceError
from addonctl.model.objects import Obj, Ref
from addonctl.model.wellknown import ADDON_LABEL
from addonctl.planner.observed import Listing, Observed, Question, Read, Records, Renders, RendersOffline

T = TypeVar("T")
# From this many reads of one kind in one namespace, a list is tried first.
_MANY = 6
_FULL_PAGE = 100


async def settle(batch: Batch, observed: Observed, planner: Callable[[], T]) -> T:
    while True:
        observed.unanswered.clear()
        result = planner()
        if not observed.unanswered:
            return result
        groups = defaultdict[object, list[Question]](list)
        for each in observed.unanswered:
            alike = (
                (each.ref.group_kind, each.ref.namespace, each.full, each.version) if isinstance(each, Read) else each
            )
            groups[alike].append(each)
        await together(_answer_all(batch, observed, group) for group in groups.values())


async def _answer_all(batch: Batch, observed: Observed, questions: list[Question]) -> None:
    reads = [each for each in questions if isinstance(each, Read)]
    if len(reads) >= _MANY:
        observed.answers |= await _by_listing(batch.target.client, reads)

    async def answer(question: Question) -> None:
        observed.answers[question] = await _answer(batch, question)

    await together(answer(each) for each in questions if each not in observed.answers)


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
    except ApiError:
        return {}
    found = {Ref.of(item, resource.group_kind): item for item in page["items"]}
    complete = not (selector or page["metadata"].get("continue"))
    return {each: found.get(each.ref) for each in reads if complete or each.ref in found}


async def _answer(batch: Batch, question: Question) -> Any:
    client = batch.target.client
    match question:
        case Read(ref, full, version):
            resource = client.apis.find(ref.group_kind)
            if resource is None:
                return None
            return await _in_some_version(resource, version, lambda v: client.get(ref, v, metadata_only=not full))
        case Listing():
            return await _listing(client, question)
        case Records(addon):
            return (await batch.target.store.load(addon)).inventory
        case Renders(addon):
            try:
                product = await batch.product(addon)
            except SourceError:
                return None
            return product.desired.supply(batch.addons[addon].namespace)
        case RendersOffline(addon):
            try:
                return frozenset((await batch.offline(addon)).desired.objects)
            except SourceError:
                # Such a chart needs what it looks up, so it is not one that renders for want of it.
                return frozenset()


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


async def _listing(client: Client, listing: Listing, attempt: int = 0) -> dict[Ref, Any]:
    resource = client.apis.find(listing.group_kind)
    if resource is None or not resource.listable:
        return {}
    try:
        return await _in_some_version(resource, listing.version, lambda v: _list(client, resource, listing, v))
    except ApiError as error:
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
