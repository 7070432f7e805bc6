"""The `Fleet` document: which clusters, and what toggles each addon on them."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, StrictInt, model_validator

from addonctl.model.schema import Expression, LabelKey, LabelValue, Metadata, Model, Name, Text, matching
from addonctl.model.source import ValuePath

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
Duration = Annotated[str, matching(r"^([0-9]{1,6}[dhms]){1,4}$", "a duration with its unit, such as 90s, 15m or 1h30m")]
Share = Annotated[str, matching(r"^(100|[1-9][0-9]?)%$", "a number, or 1% to 100%")]


def seconds_of(duration: str) -> int:
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)(\D)", duration))


def count_of(limit: int | str, total: int) -> int:
    """A share is rounded up."""
    return limit if isinstance(limit, int) else math.ceil(total * int(limit.removesuffix("%")) / 100)


class Requirement(Model):
    """One condition on a label."""

    key: LabelKey = Field(description="The label.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="As in any Kubernetes selector.")
    values: list[LabelValue] = Field(default_factory=list, description="For `In` and `NotIn`.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError("In and NotIn need values, and the other operators take none")
        return self


class LabelSelector(Model):
    """A Kubernetes label selector."""

    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict, description="Labels that must all match.")
    match_expressions: list[Requirement] = Field(default_factory=list, description="Conditions that must all hold.")

    def as_text(self) -> str:
        forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
        conditions = (forms[each.operator].format(each.key, ",".join(each.values)) for each in self.match_expressions)
        return ",".join((*(f"{key}={value}" for key, value in self.match_labels.items()), *conditions))


class KubeconfigSecret(Model):
    """Where a cluster's kubeconfig is. What is left out comes from the preset."""

    name: Expression | None = Field(default=None, description="CEL over `cluster` for the Secret's name.")
    namespace: Expression | None = Field(
        default=None, description="CEL for its namespace. Default: the cluster object's."
    )
    key: Text | None = Field(
        default=None,
        description="The key, as plain text. Default: the first of `kubeconfig`, `value` and `config` that is there.",
    )


class Clusters(Model):
    """The objects that stand for clusters. addonctl never writes them."""

    provider: Literal["custom", "kkp", "cluster-api", "secrets"] = Field(
        description="`custom`, or a preset of it. Every other key overrides the preset."
    )
    selector: LabelSelector = Field(
        default_factory=LabelSelector,
        description="Default: every cluster; for `secrets`, those with the label `addonctl.dev/cluster`.",
    )
    namespace: Name | None = Field(default=None, description="Look in this namespace only.")
    api_version: Annotated[str, matching(r"^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$", "a group and version")] | None = Field(
        default=None, description="The cluster objects' group and version."
    )
    kind: Text | None = Field(default=None, description="The cluster objects' kind.")
    kubeconfig: KubeconfigSecret = Field(
        default_factory=KubeconfigSecret, description="The Secret with a cluster's kubeconfig."
    )
    paused: Expression | None = Field(default=None, description="CEL: true for a cluster that gets no pass.")
    ready: Expression | None = Field(default=None, description="CEL: true once a cluster can take addons.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.provider == "custom" and not (self.api_version and self.kind and self.kubeconfig.name):
            raise ValueError("a custom provider needs apiVersion, kind and kubeconfig.name")
        return self


class StateFrom(Model):
    """Give one of the three. Whatever is absent or null means unmanaged."""

    annotation: LabelKey | None = Field(default=None, description="An annotation of the cluster object.")
    field: ValuePath | None = Field(default=None, description="A field of the cluster object, as keys joined by dots.")
    expression: Expression | None = Field(
        default=None, description="CEL over `cluster` that gives a boolean, a state or null."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("annotation", "field", "expression")
        return self


class FleetAddon(Model):
    """One addon on the fleet's clusters."""

    name: Name = Field(description="The `Addon`. Its own `state` is ignored here.")
    state_from: StateFrom | None = Field(
        default=None, description="Default: the cluster object's annotation `addonctl.dev/NAME`."
    )
    values_from_cluster: dict[ValuePath, Expression] = Field(
        default_factory=dict,
        description="For each value path, CEL over `cluster`. These win over the addon's values; null leaves them.",
    )


class Rollout(Model):
    """How a change to an `Addon` spreads. A cluster's own toggle does not wait for it."""

    max_in_progress: Annotated[StrictInt, Field(ge=1)] | Share = Field(
        default="10%",
        description="How many clusters change at a time: a number, or a share of the enabled ones, rounded up.",
    )
    max_failures: StrictInt = Field(
        default=1,
        ge=0,
        description="The rollout halts once this many clusters, and at least one, fail on the new revision.",
    )
    progress_deadline: Duration = Field(
        default="15m", description="A cluster that is not ready this long after it got the new revision has failed."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not seconds_of(self.progress_deadline):
            raise ValueError("progressDeadline must be longer than zero")
        return self


class Removal(Model):
    """From how many clusters each addon may be removed. Past that, all its pending removals wait for `approve`."""

    max: Annotated[StrictInt, Field(ge=0)] | Share = Field(
        description="A number of clusters, or a share of all that the Fleet selects, rounded up."
    )
    per: Duration = Field(default="1h", description="How long a removal counts.")


class FleetSpec(Model):
    """Which clusters, and which addons."""

    clusters: Clusters = Field(description="The clusters.")
    addons: list[FleetAddon] = Field(default_factory=list, description="The addons, each with its toggle.")
    rollout: Rollout = Field(default_factory=Rollout, description="How changes spread.")
    removal: Removal | None = Field(default=None, description="Default: toggles may remove without limit.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({addon.name for addon in self.addons}) < len(self.addons):
            raise ValueError("addons lists one name twice")
        return self


class Fleet(Model):
    """Addons on many clusters, each toggled by its cluster's own object."""

    api_version: Literal["addonctl.dev/v1alpha1"] = Field(description="The document's version.")
    kind: Literal["Fleet"] = Field(description="The document's kind.")
    metadata: Metadata = Field(description="The fleet's name.")
    spec: FleetSpec = Field(description="Which clusters, and which addons.")

    # By addon: why its stored entry is invalid. `spec` has only the name of such an entry.
    _invalid: dict[str, str] = PrivateAttr(default_factory=dict)

    @property
    def name(self) -> str:
        return self.metadata.name
