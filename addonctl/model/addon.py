"""The `Addon` document. These models are the single source of its schema and its reference page."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, StrictInt, model_validator

from addonctl.model import files
from addonctl.model.objects import API_SERVICE, WEBHOOKS, Obj, Ref
from addonctl.model.objects import labels as labels_of
from addonctl.model.schema import (
    Expression,
    LabelKey,
    LabelValue,
    Metadata,
    Model,
    Name,
    Subdomain,
    Text,
    matching,
)
from addonctl.model.source import ImageRule, Patch, Source, ValuesFrom
from addonctl.model.state import State

if TYPE_CHECKING:
    from addonctl.model.typed import AddonSpecDict, MetadataDict

# A kind that is misspelt would match nothing, and so switch its guard off.
Kind = Annotated[str, matching(r"^[A-Z][A-Za-z0-9]*$", "a kind as objects spell it, such as Deployment")]
HookEvent = Literal["pre-install", "post-install", "pre-upgrade", "post-upgrade"]


class Selector(Model):
    """Objects of one kind. A key that is left out matches everything."""

    kind: Kind = Field(description="The kind.")
    group: str | None = Field(default=None, description='The API group; `""` is the core group.')
    namespace: Name | None = Field(default=None, description="The namespace.")
    name: Text | None = Field(default=None, description="The exact name.")
    labels: dict[LabelKey, LabelValue] = Field(default_factory=dict, description="Labels that the object must carry.")

    def matches(self, ref: Ref, obj: Obj) -> bool:
        return (
            self.kind == ref.kind
            and self.group in (None, ref.group)
            and self.namespace in (None, ref.namespace)
            and self.name in (None, ref.name)
            and self.labels.items() <= labels_of(obj).items()
        )


class IgnoreFields(Selector):
    """Fields that are set when the object is created and left to others from then on."""

    paths: list[Annotated[str, matching(r"^(/[^/]+)+$", "a JSON pointer, such as /data/Corefile")]] = Field(
        description="JSON pointers. `~1` is a slash inside a key, and `*` is every item of a list."
    )


class HealthCheck(Model):
    """CEL over `self`, the live object, for one kind. `metadata`, `spec` and `status` are short for its parts."""

    kind: Kind = Field(description="The kind to check.")
    group: str | None = Field(default=None, description="The API group. Default: any.")
    ready: Expression = Field(
        description="True once the object is ready. Reading a field that is not there yet counts as false."
    )
    failed: Expression | None = Field(default=None, description="True when waiting is of no use.")


class AddonSpec(Model):
    """What to install, and how."""

    state: Annotated[
        State | None, BeforeValidator(State.from_toggle, json_schema_input_type=State | bool | str | None)
    ] = Field(
        default=None,
        description=(
            "`enabled`, `disabled` or `unmanaged`, in any case; `true` and `false` also serve. Absent: unmanaged."
        ),
    )
    namespace: Name | None = Field(
        default=None, description="For objects that name none; created if absent. Default: the addon's name."
    )
    source: Source | None = Field(
        default=None, description="Where the objects come from. Only an enabled addon needs one."
    )
    values: dict[str, Any] = Field(default_factory=dict, repr=False, description="Values for a Helm chart.")
    values_files: list[Text] = Field(
        default_factory=list, description="Files of values, beside the document or inside `git`. All other values win."
    )
    values_from: list[ValuesFrom] = Field(
        default_factory=list, description="Values for a Helm chart, from Secrets and ConfigMaps."
    )
    patches: list[Patch] = Field(default_factory=list, description="Patches for the rendered objects of any source.")
    images: list[ImageRule] = Field(default_factory=list, description="Rewrites the images of all pod templates.")
    when_empty: Literal["error", "skip"] = Field(
        default="error", description="With `skip`, an empty render means not for this cluster, and prunes nothing."
    )
    depends_on: list[Name] = Field(
        default_factory=list,
        description="Addons that must be ready before this one is installed or upgraded, and are removed after it.",
    )
    crds: Literal["manage", "external"] = Field(
        default="manage", description="With `external`, no CRD is created, updated or deleted."
    )
    cleanup: Literal["keep", "deleteUnused"] = Field(
        default="keep",
        description=(
            "With `deleteUnused`, disabling also deletes each CRD that addonctl created and that has no resources."
        ),
    )
    hooks: list[HookEvent] = Field(
        default_factory=list, description="The chart's hook events to run. All others are skipped and reported."
    )
    conflicts_with: list[Selector] = Field(
        default_factory=list, description="Signs of another installation. A match that is not ours blocks the install."
    )
    ignore_fields: list[IgnoreFields] = Field(default_factory=list, description="Fields to leave to others.")
    recreate: list[Selector] = Field(
        default_factory=list,
        description="Objects to delete and create again when the server rejects their update. Never one that is kept.",
    )
    also_remove: list[Selector] = Field(
        default_factory=list,
        description=(
            "Webhook configurations and APIServices, made at run time, to delete with the Service they point at."
        ),
    )
    allow_delete: list[Selector] = Field(
        default_factory=list,
        description=(
            "Objects to delete although they are in use, hold others' keys, carry Argo CD's or Flux's keep annotation, "
            "or have a finalizer or dependents. It never frees what is kept for another reason, such as a CRD."
        ),
    )
    allow_crd_data_loss: list[Subdomain] = Field(
        default_factory=list, description="CRDs whose update may erase values that stored resources hold."
    )
    max_prune_percent: StrictInt = Field(
        default=50,
        ge=0,
        le=100,
        description="A prune of five or more objects that is over this share of the addon blocks.",
    )
    health_checks: list[HealthCheck] = Field(
        default_factory=list, description="Checks that an object must pass beside kstatus' rules."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.state is State.ENABLED and not self.source:
            raise ValueError("an enabled addon needs a source")
        if (self.values or self.values_from or self.values_files) and self.source and not self.source.helm:
            raise ValueError("valuesFiles, values and valuesFrom are for a helm source; use patches for the others")
        removable = [kind for _, kind in (*WEBHOOKS, API_SERVICE)]
        if any(selector.kind not in removable for selector in self.also_remove):
            raise ValueError(f"alsoRemove takes only the kinds {', '.join(removable)}")
        return self


class Addon(Model):
    """One addon: a source, and the state that it should be in."""

    api_version: Literal["addonctl.dev/v1alpha1"] = Field(description="The document's version.")
    kind: Literal["Addon"] = Field(description="The document's kind.")
    metadata: Metadata = Field(description="The addon's name.")
    spec: AddonSpec = Field(default_factory=AddonSpec, description="What to install, and how.")

    # Where relative paths start.
    _base: Path = PrivateAttr(default_factory=Path)

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            apiVersion: Literal["addonctl.dev/v1alpha1"],
            kind: Literal["Addon"],
            metadata: MetadataDict,
            spec: AddonSpecDict = ...,
        ) -> None: ...

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.spec.namespace or self.name

    def to_dict(self) -> dict[str, Any]:
        """The document, as JSON or YAML can hold it. Relative paths become absolute, so it can be saved anywhere."""
        document = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        if (source := self.spec.source) is None or source.git:
            return document
        if source.path:
            key, field = (
                ("helm", "chart") if source.helm else ("manifests" if source.manifests else "kustomize", "path")
            )
            document["spec"]["source"][key][field] = str(self._resolve(source.path))
        if self.spec.values_files:
            document["spec"]["valuesFiles"] = [str(self._resolve(each)) for each in self.spec.values_files]
        return document

    def _resolve(self, path: str) -> Path:
        return (self._base / files.expand_home(path)).absolute()
