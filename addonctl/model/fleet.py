"""The `Fleet` document: which clusters, and what toggles each addon on them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, StrictBool, model_validator

from addonctl.model.expressions import ClusterExpression
from addonctl.model.policies import Removal, Rollout
from addonctl.model.schema import LabelKey, Metadata, Model, Name, Subdomain, Text, matching
from addonctl.model.selectors import LabelSelector
from addonctl.model.source import ImageRule, Patch, ValuePath
from addonctl.model.state import State


class KubeconfigSecret(Model):
    """Where a cluster's kubeconfig is. What is left out comes from the preset."""

    name: ClusterExpression | None = Field(default=None, description="CEL over `cluster` for the Secret's name.")
    namespace: ClusterExpression | None = Field(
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
    paused: ClusterExpression | None = Field(default=None, description="CEL: true for a cluster that gets no pass.")
    ready: ClusterExpression | None = Field(default=None, description="CEL: true once a cluster can take addons.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.provider == "custom" and not (self.api_version and self.kind and self.kubeconfig.name):
            raise ValueError("a custom provider needs apiVersion, kind and kubeconfig.name")
        return self


class StateFrom(Model):
    """Give one of the three. Whatever is absent or null means the entry's `default`."""

    annotation: LabelKey | None = Field(default=None, description="An annotation of the cluster object.")
    field: ValuePath | None = Field(default=None, description="A field of the cluster object, as keys joined by dots.")
    expression: ClusterExpression | None = Field(
        default=None, description="CEL over `cluster` that gives a boolean, a state or null."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("annotation", "field", "expression")
        if self.field and self.field.startswith("cluster."):
            raise ValueError('field starts inside the cluster object, so leave "cluster." out. Only CEL has that name')
        return self


class ClusterKeyRef(Model):
    """One key of a Secret or ConfigMap in the management cluster. Give each of name and namespace in one way."""

    namespace: Name | None = Field(default=None, description="The object's namespace.")
    namespace_from: ClusterExpression | None = Field(default=None, description="CEL over `cluster` for the namespace.")
    name: Subdomain | None = Field(default=None, description="The object's name.")
    name_from: ClusterExpression | None = Field(default=None, description="CEL over `cluster` for the name.")
    key: Text = Field(default="values.yaml", description="The key to read.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("namespace", "namespace_from")
        self._exactly_one("name", "name_from")
        return self


class ClusterValuesFrom(Model):
    """As an `Addon`'s `valuesFrom`, and the object may differ from cluster to cluster."""

    secret: ClusterKeyRef | None = Field(default=None, description="Read from a Secret.")
    config_map: ClusterKeyRef | None = Field(default=None, description="Read from a ConfigMap.")
    target_path: ValuePath | None = Field(default=None, description="Set this one value to the key's text.")
    optional: StrictBool = Field(
        default=False, description="Go on when the object or key is absent, or an expression gives null."
    )

    @property
    def ref(self) -> ClusterKeyRef:
        found = self.secret or self.config_map
        assert found
        return found

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("secret", "config_map")
        return self


class Override(Model):
    """What differs on some clusters. Give `selector` or `when`; with both, both must match."""

    selector: LabelSelector | None = Field(default=None, description="The clusters, by their objects' labels.")
    when: ClusterExpression | None = Field(default=None, description="CEL over `cluster` that gives true or false.")
    version: Text | None = Field(default=None, description="Another version, or range, of the addon's remote chart.")
    values: dict[str, Any] = Field(default_factory=dict, repr=False, description="Merged over the entry's values.")
    patches: list[Patch] = Field(default_factory=list, description="Applied after the addon's patches.")
    images: list[ImageRule] = Field(default_factory=list, description="Added to the addon's rules. They win a tie.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.selector is None and self.when is None:
            raise ValueError("give selector or when")
        return self


def _default_state(given: object) -> State:
    if (state := State.from_toggle(given)) is State.DISABLED:
        raise ValueError("cannot be disabled, since an absent toggle is never an order to delete")
    return state


class FleetAddon(Model):
    """One addon on the fleet's clusters."""

    name: Name = Field(description="The `Addon`. Its own `state` is ignored here.")
    state_from: StateFrom | None = Field(
        default=None, description="Default: the cluster object's annotation `addonctl.dev/NAME`."
    )
    default: Annotated[State, BeforeValidator(_default_state, json_schema_input_type=State | bool | str)] = Field(
        default=State.UNMANAGED, description="The state where the toggle is absent or null: `enabled` or `unmanaged`."
    )
    values: dict[str, Any] = Field(default_factory=dict, repr=False, description="Merged over the `Addon`'s values.")
    values_from: list[ClusterValuesFrom] = Field(
        default_factory=list, description="Values from each cluster's own Secrets and ConfigMaps."
    )
    overrides: list[Override] = Field(default_factory=list, description="Each one that matches applies, in order.")
    values_from_cluster: dict[ValuePath, ClusterExpression] = Field(
        default_factory=dict,
        description="For each value path, CEL over `cluster`. These win over all other values; null leaves them.",
    )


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
    # Why its stored `rollout` is invalid. `spec` has the default one then.
    _invalid_rollout: str = PrivateAttr(default="")

    @property
    def name(self) -> str:
        return self.metadata.name

    def entry(self, addon: str) -> FleetAddon | None:
        return next((each for each in self.spec.addons if each.name == addon), None)
