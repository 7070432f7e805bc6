"""The labels and annotations that addonctl reads and writes. They are stored, so they never change."""

from dataclasses import dataclass

ADDON_LABEL = "addonctl.dev/addon"
OWNER_LABEL = "addonctl.dev/owner"
INVENTORY_LABEL = "addonctl.dev/inventory"
# On a retired Helm record that lies in another namespace than its release's objects.
RELEASE_NAMESPACE_LABEL = "addonctl.dev/release-namespace"
TOKEN_ANNOTATION = "addonctl.dev/token"
# Asks for new generated values: on an Addon, and followed by the addon's name on a ClusterReport.
REGENERATE_ANNOTATION = "addonctl.dev/regenerate"
REGENERATE_PREFIX = "regenerate.addonctl.dev/"
# Each new value asks for a pass now: on an Addon, a Fleet or a ClusterReport.
RECONCILE_ANNOTATION = "addonctl.dev/reconcile"

HELM_PREFIX = "meta.helm.sh/"
HELM_RELEASE = "meta.helm.sh/release-name"
HELM_NAMESPACE = "meta.helm.sh/release-namespace"
HELM_MANAGED_BY = "app.kubernetes.io/managed-by"
RUNNABLE_EVENTS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade")
HELM_KEEP = "helm.sh/resource-policy"
ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"

# What stops Helm, Argo CD and Flux from deleting a CRD, should one of them meet it later.
KEEP_ANNOTATIONS = {
    HELM_KEEP: "keep",
    ARGO_OPTIONS: "Prune=false,Delete=false",
    FLUX_PRUNE: "disabled",
}


@dataclass(frozen=True, slots=True)
class OwnerLabels:
    """The labels that mark an object as belonging to one addon of one installation."""

    addon: str
    owner: str

    @property
    def labels(self) -> dict[str, str]:
        return {ADDON_LABEL: self.addon, OWNER_LABEL: self.owner}

    @property
    def manager(self) -> str:
        """The field manager. Addons of one installation share it, so a hand-over moves the fields too."""
        return f"addonctl-{self.owner}"
