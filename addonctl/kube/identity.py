"""What tells one cluster from another, whatever its address."""

from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model.objects import NAMESPACE, Ref, uid


async def read_uid(client: Client) -> str:
    """The UID of its kube-system. Empty if that may not be read."""
    try:
        found = await client.get(Ref(*NAMESPACE, "", "kube-system"), metadata_only=True)
    except ApiError as error:
        if error.status != 403:
            raise
        found = None
    return uid(found) if found else ""
