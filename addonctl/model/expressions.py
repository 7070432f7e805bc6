"""CEL expressions over plain data."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

from addonctl.model.errors import InvalidInput
from addonctl.model.schema import SUBDOMAIN_PATTERN, Expression

# The library cuts text off at a NUL. This code point, which Unicode reserves for such use, stands in for it.
_NUL = "\ufdd0"
_NO_CEL = (
    "Fleets and healthChecks use CEL, and the package cel-expr-python is not installed. "
    "Install it, or use a Python for which it has a wheel, such as 3.14."
)


class EvaluationError(InvalidInput):
    """The expression is valid, but has no value for this data."""


@lru_cache(maxsize=1024)
def compiled(expression: str, variables: tuple[str, ...]) -> Any:
    # Imported on first use: most runs have no expression, and the library is large.
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_optional, ext_strings
    except ImportError:
        raise InvalidInput(_NO_CEL) from None

    from addonctl.model import versions

    environment = cel.NewEnv(
        variables=dict.fromkeys(variables, cel.Type.DYN),
        extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional()],
        functions=versions.functions(cel),
    )
    try:
        return environment.compile(expression)
    except RuntimeError as error:
        # The checker refuses `a ? b : null`, which is how a toggle says "unmanaged".
        if "no matching overload for '_?_:_'" in str(error) and "undeclared" not in str(error):
            return environment.compile(expression, disable_check=True)
        cause = str(error).splitlines()[0].split("<input>:")[-1]
        raise InvalidInput(f'the CEL expression "{expression}" is invalid: {cause}') from None


def _over_a_cluster(expression: str) -> str:
    compiled(expression, ("cluster",))
    return expression


ClusterExpression = Annotated[Expression, AfterValidator(_over_a_cluster)]


def evaluate(expression: str, data: Mapping[str, Any]) -> Any:
    program = compiled(expression, tuple(data))
    from cel_expr_python import cel

    try:
        result = program.eval(data=_replaced(dict(data), "\0", _NUL))
    except RuntimeError as error:
        raise EvaluationError(f'the CEL expression "{expression}" failed: {error}') from None
    if result.type() == cel.Type.ERROR:
        raise EvaluationError(f'the CEL expression "{expression}" failed: {result.value()}')
    return _replaced(result.plain_value(), _NUL, "\0")


def boolean(expression: str, data: Mapping[str, Any]) -> bool:
    if isinstance(value := evaluate(expression, data), bool):
        return value
    raise EvaluationError(f'the CEL expression "{expression}" must give true or false')


def name(expression: str, data: Mapping[str, Any], *, optional: bool = False) -> str:
    """An object's name. With `optional`, null gives an empty one."""
    if (value := evaluate(expression, data)) in (None, "") and optional:
        return ""
    if isinstance(value, str) and re.fullmatch(SUBDOMAIN_PATTERN, value):
        return value
    raise EvaluationError(f'the CEL expression "{expression}" must give a name')


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {_replaced(key, old, new): _replaced(child, old, new) for key, child in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
