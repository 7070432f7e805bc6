"""The limit on how deep data may nest. Past it, code that recurses would overflow its stack."""

from collections.abc import Mapping
from typing import Any

from addonctl.model import limits

TOO_DEEP = f"is nested deeper than the limit of {limits.NESTING}"


def too_deep(value: Any) -> bool:
    """Data that contains itself is too deep as well."""
    pending = [(value, 1)] if isinstance(value, Mapping | list | tuple) else []
    while pending:
        node, depth = pending.pop()
        if depth > limits.NESTING:
            return True
        children = node.values() if isinstance(node, Mapping) else node
        pending += [(child, depth + 1) for child in children if isinstance(child, Mapping | list | tuple)]
    return False
