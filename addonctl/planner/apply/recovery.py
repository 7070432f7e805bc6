"""An addon that runs while its inventory is lost is taken up as installed."""

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.inventory import Inventory
from addonctl.model.objects import CLAIM, CRD, NAMESPACE, SECRET, VOLUME, annotations, labels
from addonctl.planner.diff import fields
from addonctl.planner.objects.desired import Desired
from addonctl.planner.plan import PlanInput

WARNING = "its inventory was lost, so its objects are adopted again and no hook runs for this revision."
# These outlive a removal, so they do not show that the addon is installed.
_KEPT = (NAMESPACE, CRD, CLAIM, VOLUME, SECRET)


@guard
def has_lost_its_inventory(inputs: PlanInput, desired: Desired) -> bool:
    """Whether there is none, although addonctl has written objects of this addon. It matters only for hooks."""
    if inputs.inventory is not None or not desired.hooks:
        return False
    own, apis = inputs.owner_labels, inputs.observed.apis
    refs = (ref for ref, each in desired.objects.items() if ref.group_kind not in _KEPT and not each.keep)
    found = [inputs.observed.get(ref) for ref in refs if ref.group_kind in apis.resources]
    return any(
        labels(live).items() >= own.labels.items()
        and (fields.ours(live, own.manager) or wellknown.TOKEN_ANNOTATION in annotations(live))
        for live in filter(None, found)
    )


def inventory(inputs: PlanInput, desired: Desired) -> Inventory:
    """Which revision was applied last cannot be known, and a hook that runs twice may destroy data."""
    return Inventory(inputs.owner_labels.addon, installed=True, revision=desired.revision)
