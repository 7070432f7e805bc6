"""Reaching a fleet's cluster."""

import base64

from addonctl.fleet.toggles import Membership
from addonctl.kube import kubeconfig
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.model.errors import InvalidInput


async def access_to(management: Client, membership: Membership) -> Access:
    """Raises InvalidInput if the Secret is missing or refused, and ClusterError if it cannot be read."""
    for ref in membership.secrets:
        if (secret := await management.get(ref)) is not None:
            data = secret.get("data") or {}
            for key in (key for key in membership.keys if key in data):
                return kubeconfig.untrusted(base64.b64decode(data[key]), str(ref))
            raise InvalidInput(f"{ref} has no key {' or '.join(membership.keys)}, so there is no kubeconfig.")
    raise InvalidInput(f"its kubeconfig {membership.secrets[0]} does not exist.")
