"""What the documents' models share."""

import re
import reprlib
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from addonctl.model import limits
from addonctl.model.errors import InvalidInput

API_VERSION = "addonctl.dev/v1alpha1"

NAME_PATTERN = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
SUBDOMAIN_PATTERN = r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$"
LABEL_KEY_PATTERN = r"^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"
LABEL_VALUE_PATTERN = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$"

# What each pattern asks for, in words, for error messages.
PATTERN_HINTS = {
    NAME_PATTERN: "at most 63 lower-case letters, digits and hyphens",
    SUBDOMAIN_PATTERN: "lower-case letters, digits, hyphens and dots",
    LABEL_KEY_PATTERN: "a valid label key",
    LABEL_VALUE_PATTERN: "a valid label value",
}


def matching(pattern: str, hint: str) -> StringConstraints:
    PATTERN_HINTS[pattern] = hint
    return StringConstraints(pattern=pattern)


def check_name(text: str, what: str) -> str:
    if not re.fullmatch(NAME_PATTERN, text):
        raise InvalidInput(f"{what} must be {PATTERN_HINTS[NAME_PATTERN]}, which {reprlib.repr(text)} is not.")
    return text


Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Subdomain = Annotated[str, StringConstraints(pattern=SUBDOMAIN_PATTERN)]
LabelKey = Annotated[str, StringConstraints(pattern=LABEL_KEY_PATTERN)]
LabelValue = Annotated[str, StringConstraints(pattern=LABEL_VALUE_PATTERN)]
Text = Annotated[str, matching(r"^[^\x00-\x1f]+$", "one line of text")]
Expression = Annotated[str, StringConstraints(min_length=1, max_length=limits.EXPRESSION_CHARS)]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        # So that `model_validate` takes what `model_dump` gives. A file has only the documents' spelling.
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        """A known key with nothing under it is left out, as the API server leaves it out."""
        if not isinstance(data, dict):
            return data
        known = {key for name, field in cls.model_fields.items() for key in (name, field.alias)}
        return {key: value for key, value in data.items() if value is not None or key not in known}

    def _exactly_one(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(map(to_camel, names))}")


class Metadata(Model):
    name: Name = Field(description="The name, which also labels everything that belongs to it.")
    labels: dict[str, str] = Field(default_factory=dict, description="Not read by addonctl.")
    annotations: dict[str, str] = Field(
        default_factory=dict,
        repr=False,
        description="The controller reads `addonctl.dev/reconcile`, and on an `Addon` `addonctl.dev/regenerate`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _without_server_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if key not in SERVER_METADATA}


# What `kubectl get -o yaml` prints and no source should carry.
SERVER_METADATA = frozenset(
    {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "finalizers",
        "generation",
        "managedFields",
        "ownerReferences",
        "resourceVersion",
        "selfLink",
        "uid",
    }
)
