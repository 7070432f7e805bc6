"""One cluster, as passes need it."""

from dataclasses import dataclass

from addonctl.engine.snapshots import Snapshots
from addonctl.engine.store import Store
from addonctl.kube.client import Client
from addonctl.model.schema import check_name
from addonctl.model.wellknown import OwnerLabels

DEFAULT_OWNER = "default"
DEFAULT_INVENTORY_NAMESPACE = "addonctl-system"


@dataclass(frozen=True, slots=True)
class Installation:
    """One installation of addonctl. Two never touch each other's objects."""

    owner: str = DEFAULT_OWNER
    inventory_namespace: str = DEFAULT_INVENTORY_NAMESPACE

    def __post_init__(self) -> None:
        check_name(self.owner, "the owner")
        check_name(self.inventory_namespace, "the inventory's namespace")

    @property
    def manager(self) -> str:
        """The field manager of everything that it applies."""
        return OwnerLabels("", self.owner).manager


class ClusterConnection:
    def __init__(self, client: Client, installation: Installation, management: Client | None) -> None:
        """`management` is the cluster in which `valuesFrom` and `secretRef` are read."""
        self.client = client
        self.installation = installation
        self.management = management
        self.store = Store(client, installation.inventory_namespace, installation.owner)
        self.discovery = client.discovery

    def snapshots(self, addon: str, fleet: str = "") -> Snapshots:
        return Snapshots(self.client, self.installation.inventory_namespace, self.installation.owner, addon, fleet)
