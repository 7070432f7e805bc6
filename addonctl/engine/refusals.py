"""What it means when the server refuses a write, and how to tell a user."""

from collections.abc import Iterable
from contextlib import suppress

from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError, Unreachable
from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.objects import SECRET, Obj, dig
from addonctl.model.redaction import Redactor
from addonctl.planner.diff import unions
from addonctl.planner.objects.desired import Desired
from addonctl.planner.plan import Step, listed


def explain(step: Step, error: ApiError, redactor: Redactor | None) -> str:
    """Promise 12: the server quotes what it refuses."""
    if step.body and step.ref.group_kind == SECRET and not error.lacks_permission and error.dead_webhook is None:
        where = f" for {listed(set(error.fields))}" if error.fields else ""
        return error.explain(f"the server refused it{where}; its text is withheld, since it may quote the Secret")
    # The server quotes a whole pod template when it refuses to change one.
    said = redactor.scrub(error.said) if redactor and not error.lacks_permission else error.said
    return error.explain(said if len(said) < 700 else f"{said[:400]} … {said[-200:]}")


def warnings(step: Step, said: Iterable[str], redactor: Redactor) -> list[str]:
    return [f"the server says of {step.ref}: {redactor.scrub(text).rstrip('.')}." for text in said]


@guard
def resolving_patch(live: Obj, body: Obj, error: ApiError) -> Obj | None:
    """If the server refuses the body only for a field of the live object that it contradicts."""
    excludes = error.status == 422 and any(sign in error.said for sign in ("may not", "Forbidden", "only allowed"))
    return unions.resolving_patch(live, body, error.fields) if excludes else None


def advice(step: Step, error: ApiError) -> str:
    immutable = error.status == 422 and step.live and ("immutable" in error.said or "Forbidden" in error.said)
    return (
        " To replace the object, list it in recreate. One that is kept is never replaced."
        if immutable and not step.recreatable
        else ""
    )


def is_by_own_webhook(step: Step, error: ApiError, desired: Desired) -> bool:
    """Whether a webhook of the addon itself did not answer. It will once its pods run."""
    if error.dead_webhook is None:
        return False
    if error.dead_webhook:
        hooks = (hook for each in desired.objects.values() for hook in each.body.get("webhooks") or ())
        return any(dig(hook, "name") == error.dead_webhook for hook in hooks)
    own = (Resource.of_crd(each.body) for each in desired.crds if each.ref in desired.objects)
    return any(each.group_kind == step.ref.group_kind for each in own)


async def needs_recreating(client: Client, step: Step, error: ApiError, desired: Desired) -> bool:
    return step.recreatable and error.status == 422 and await could_be_created(client, desired.objects[step.ref].body)


@guard
async def could_be_created(client: Client, body: Obj) -> bool:
    """Whether only the old object is in the way. Deleting it would not mend an invalid one."""
    with suppress(Unreachable):
        try:
            await client.create(body, dry_run=True)
        except ApiError as error:
            return error.status == 409
    return False
