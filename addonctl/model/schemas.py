"""The documents' models as a JSON Schema for editors."""

from typing import Any

from addonctl.model.addon import Addon


def for_editors() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Addon.model_json_schema(by_alias=True),
    }
