"""Label selectors."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from addonctl.model.schema import LabelKey, LabelValue, Model


def matching_all(labels: Mapping[str, str]) -> str:
    """The selector, as text, for objects that have all of these labels."""
    return ",".join(f"{key}={value}" for key, value in labels.items())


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

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Model):
    """A Kubernetes label selector."""

    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict, description="Labels that must all match.")
    match_expressions: list[Requirement] = Field(default_factory=list, description="Conditions that must all hold.")

    def as_text(self) -> str:
        forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
        conditions = (forms[each.operator].format(each.key, ",".join(each.values)) for each in self.match_expressions)
        return ",".join(filter(None, (matching_all(self.match_labels), *conditions)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            each.holds(labels) for each in self.match_expressions
        )
